"""How labels hold up when a room is saved differently, or scanned worse.

    python -m benchmarks.robustness [FOLDER...] [--only VARIANT...]

Each variant is compared with the clean room on the rows that they share. Nothing is told to `analyze`.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.rooms import Score, read_rooms, room_parser
from sceneseg import Scan, analyze, read_scan
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.cells import thin
from sceneseg.geometry.upright import TURNS
from sceneseg.io.columns import to_colors

Variant = tuple[Scan, np.ndarray] | None  # a scan, and the clean row behind each of its rows (-1 for false points)


def _moved(scan: Scan, points: np.ndarray) -> Variant:
    return replace(scan, points=points), np.arange(len(scan))


def _chosen(scan: Scan, rows: np.ndarray) -> tuple[Scan, np.ndarray]:
    """Some rows as a bare cloud."""
    return Scan(scan.points[rows], None if scan.colors is None else scan.colors[rows]), rows


def _with_false_points(scan: Scan, points: np.ndarray, like: np.ndarray) -> Variant:
    colors = None if scan.colors is None else np.vstack([scan.colors, scan.colors[like]])
    return Scan(np.vstack([scan.points, points]), colors, scan.faces), np.r_[: len(scan), np.full(len(points), -1)]


def y_up_millimetres(scan: Scan) -> Variant:
    return _moved(scan, (1000 * scan.points @ TURNS["y"]).astype(np.float32).astype(np.float64))


def survey(scan: Scan) -> Variant:
    """UTM coordinates, with 16-bit colour."""
    colors = None if scan.colors is None else to_colors(scan.colors.astype(np.uint16) * 257)
    return _moved(replace(scan, colors=colors), scan.points + np.array([512_345.678, 4_181_234.567, 86.4]))


def survey_to_the_millimetre(scan: Scan) -> Variant:
    """As a LAS file holds them."""
    return _moved(scan, (scan.points + np.array([512_345.678, 4_181_234.567, 86.4])).round(3))


def shuffled(scan: Scan) -> Variant:
    """With colour from 0 to 1."""
    order = np.random.default_rng(0).permutation(len(scan))
    colors = None if scan.colors is None else to_colors(scan.colors[order] / np.float32(255))
    return Scan(scan.points[order], colors, None if scan.faces is None else np.argsort(order)[scan.faces]), order


def strays(scan: Scan) -> Variant:
    return _with_false_points(scan, np.array([[np.nan] * 3, [90_000, 0, 0]]), np.zeros(2, int))


def semicolon_csv(scan: Scan) -> Variant:
    """Six decimals, and no faces."""
    columns = [scan.points] if scan.colors is None else [scan.points, scan.colors]
    header = ";".join("xyzrgb"[: 3 * len(columns)])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "room.csv", np.hstack(columns), "%.6f", ";", header=header, comments="")
        return read_scan(path), np.arange(len(scan))


def turned(scan: Scan) -> Variant:
    return _moved(scan, Rotation.from_euler("z", 73, degrees=True).apply(scan.points))


def tilted(scan: Scan) -> Variant:
    return _moved(scan, Rotation.from_euler("x", 20, degrees=True).apply(scan.points))


def no_colour(scan: Scan) -> Variant:
    return Scan(scan.points, None, scan.faces), np.arange(len(scan))


def tripod(scan: Scan) -> Variant:
    """Beyond 1.5 m from a station in the middle, density falls with the square of the distance."""
    distances = np.linalg.norm(find_frame(scan).to_canonical(scan.points) - [0, 0, 1.4], axis=1)
    return _chosen(scan, np.flatnonzero(np.random.default_rng(0).random(len(scan)) * distances**2 < 1.5**2))


def ghosts(scan: Scan) -> Variant:
    """The room's reflection in a mirror on one wall, and scattered returns through a window in the opposite one."""
    frame, random = find_frame(scan), np.random.default_rng(0)
    xyz = frame.to_canonical(scan.points)
    (left, right), eye = np.nanquantile(xyz[:, 0], [0.02, 0.98]), np.array([0, 0, 1.4])
    image = xyz * [-1, 1, 1] + [2 * right, 0, 0]
    crossing = (image - eye) * (right / image[:, :1])
    seen = np.flatnonzero((np.abs(crossing[:, 1:]) < 0.6).all(1) & (image[:, 0] > right + 0.1))[::2]
    panes = random.uniform([left, -0.7, -0.5], [left, 0.7, 0.7], (len(scan) // 100, 3))
    outside = eye + panes * random.uniform(1.2, 5, (len(panes), 1))
    like = np.r_[seen, random.integers(len(scan), size=len(panes))]
    return _with_false_points(scan, frame.to_file(np.vstack([image[seen], outside])), like)


def decimated(scan: Scan) -> Variant:
    """A tenth of the vertices, by clustering them. Only for meshes."""
    if scan.faces is None:
        return None
    xyz, size = find_frame(scan).to_canonical(scan.points).astype(np.float32), 0.02
    while (cells := thin(xyz, size)[0]).max() >= len(scan) // 10:
        size *= 1.05
    cloud, rows = _chosen(scan, np.unique(cells, return_index=True)[1])
    faces = cells[scan.faces]
    return replace(cloud, faces=np.unique(faces[(faces != np.roll(faces, 1, 1)).all(1)], axis=0)), rows


_SAVED = (y_up_millimetres, survey, survey_to_the_millimetre, shuffled, strays, semicolon_csv, turned, tilted)
VARIANTS: dict[str, Callable[[Scan], Variant]] = {
    make.__name__: make for make in (*_SAVED, no_colour, tripod, ghosts, decimated)
}


def main() -> None:
    parser = room_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(VARIANTS), default=list(VARIANTS), metavar="VARIANT")
    given = parser.parse_args()
    options = {"model": given.model, "device": given.device, "quality": given.quality}
    scores: dict[str, tuple[Score, Score]] = {}
    equal = defaultdict(list)
    for room in read_rooms(given.folders, 3):
        clean = analyze(room.scan, **options).segment(room.classes)
        for name in given.only:
            if variant := VARIANTS[name](room.scan):
                scan, sources = variant
                result, rows = analyze(scan, **options).segment(room.classes), np.flatnonzero(sources >= 0)
                before, after = scores.setdefault(name, (Score(room.classes), Score(room.classes)))
                before.add(room, sources[rows], clean, sources[rows])
                after.add(room, sources[rows], result, rows)
                equal[name].append(100 * np.mean(result.semantic[rows] == clean.semantic[sources[rows]]))
                print(f"{room.name} {name}: {equal[name][-1]:.1f}% equal; {result.frame.assumed}", flush=True)
    print(f"\n{'':26}{'% equal':>9}{'at worst':>9}{'mIoU':>9}{'clean':>9}{'AP50':>9}{'clean':>9}")
    for name, (before, after) in scores.items():
        figures = np.mean(equal[name]), min(equal[name]), after.miou, before.miou, after.ap50, before.ap50
        print(f"{name:26}" + "".join(f"{figure:9.1f}" for figure in figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("SCENESEG_CACHE", cache)
        main()
