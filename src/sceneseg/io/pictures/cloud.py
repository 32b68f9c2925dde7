"""The thinned, squared-up copy of a result that pictures are drawn from."""

from dataclasses import dataclass, fields, replace

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels
from sceneseg.core.scan import Scan
from sceneseg.core.vocabulary import canonical
from sceneseg.geometry.cells import cell_keys, sort_into_runs
from sceneseg.geometry.floors import UPWARD, find_floors
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.normals import estimate_normals
from sceneseg.geometry.rows import is_flat, to_shades, valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces

CUT_HEIGHT = 2.2  # metres above the floor: over doors, under ceilings
_MAX_ROWS = 2_000_000
_CELLS_ACROSS = 520
_NOISE = 0.015  # metres; finer cells would show a depth camera's noise, and no more of the room
_CLAY = (192, 186, 176)
_OVERLAP = 1.25  # a disc's radius over the distance between neighbours


@dataclass(frozen=True, eq=False)
class Cloud:
    """Discs in metres, z up, with the walls along x and y."""

    xyz: np.ndarray  # float32 [n, 3]
    normals: np.ndarray  # float32 [n, 3], of either sign
    radii: np.ndarray  # float32 [n]
    rgb: np.ndarray  # uint8 [n, 3]
    semantic: np.ndarray  # int32 [n]
    instance: np.ndarray  # int32 [n]

    def __len__(self) -> int:
        return len(self.xyz)

    def where(self, kept: np.ndarray) -> "Cloud":
        return Cloud(*(getattr(self, part.name).compress(kept, 0) for part in fields(self)))

    def is_class(self, classes: list[str], *names: str) -> np.ndarray:
        return np.array([canonical(name) in names for name in classes] + [False])[self.semantic]


@dataclass(frozen=True, eq=False)
class Storey:
    cloud: Cloud  # without its ceiling
    floor: float  # its height


def picture_cloud(result: Labels) -> tuple[Cloud, Frame]:
    """The cloud, and the frame that it is in."""
    scan = result.scan
    valid = valid_rows(scan.visible().points, scan.faces)
    rows = np.flatnonzero(valid)
    if len(rows) > _MAX_ROWS:  # at random: a stride would draw stripes on a scanner's grid
        rows = rows[np.sort(np.random.default_rng(0).integers(len(rows), size=_MAX_ROWS))]
    frame, low, high = _centred_frame(scan.points[rows[:: len(rows) // 20_000 + 1]], result.frame)
    across = float((high - low).max())
    cell = max(across / _CELLS_ACROSS, min(across / 300, _NOISE), 1e-4)
    parts = [frame.to_canonical(scan.points[rows]), _paint(scan, rows), result.semantic[rows], result.instance[rows]]
    if scan.faces is not None:
        parts = [np.concatenate(pair) for pair in zip(parts, _face_samples(result, valid, frame, cell), strict=True)]
    xyz = parts[0].astype(np.float32)
    inside = np.flatnonzero(((xyz >= low) & (xyz <= high)).all(1))
    order, bounds = sort_into_runs(cell_keys(xyz[inside], cell))
    kept = inside[np.minimum.reduceat(order, bounds[:-1])]
    xyz = xyz[kept]
    near = find_neighbours(xyz, cell)
    radii = np.minimum(_OVERLAP * np.sqrt(near.areas), 3 * near.spacing).clip(cell).astype(np.float32)
    return Cloud(xyz, estimate_normals(xyz, near.indices), radii, *(part[kept] for part in parts[1:])), frame


def _centred_frame(points: np.ndarray, frame: Frame) -> tuple[Frame, np.ndarray, np.ndarray]:
    """`frame` centred on the scan, with its longer side along x, and bounds in it that leave out strays."""

    def bulk(frame: Frame, margin: float) -> tuple[np.ndarray, np.ndarray]:
        xyz = frame.to_canonical(points)
        low, high = np.quantile(xyz, [0.005, 0.995], 0, method="nearest")
        slack = margin * (high - low).max() + 1e-3
        return low - slack, high + slack

    low, high = bulk(frame, 0.02)
    x, y, z = frame.rotation
    rotation = frame.rotation if (high - low)[0] >= (high - low)[1] else np.array([y, -x, z])
    frame = replace(frame, origin=frame.to_file((low + high) / 2), rotation=rotation)
    return frame, *bulk(frame, 0.08)


def _paint(scan: Scan, rows: np.ndarray) -> np.ndarray:
    """uint8 [n, 3]: true colours, else laser intensity, else clay."""
    if scan.colors is not None and not is_flat(rgb := scan.colors[rows]):
        return rgb
    shade = None if scan.intensity is None else to_shades(scan.intensity[rows])
    return ((np.ones(len(rows)) if shade is None else 0.4 + shade / 400)[:, None] * _CLAY).astype(np.uint8)


def _face_samples(result: Labels, valid: np.ndarray, frame: Frame, cell: float) -> list[np.ndarray]:
    """Positions, colours and labels spread over the faces that are larger than a cell."""
    scan = result.scan
    assert scan.faces is not None and result.face_semantic is not None and result.face_instance is not None
    xyz = frame.to_canonical(scan.points).astype(np.float32)
    whole = np.flatnonzero(valid[scan.faces] @ np.ones(3, np.uint8) == 3)
    large, lengths = large_faces(xyz, scan.faces[whole], 2 * cell)
    step = cell * max(1, np.sqrt(count_samples(lengths, 4 * cell) * 16 / (_MAX_ROWS + 16 * len(large))))
    owners, weights = sample_faces(lengths, step)
    faces = whole[large[owners]]
    rgb = scan.colors_at(faces, weights)
    if rgb is None or scan.colors is None or (scan.texture is None and is_flat(scan.colors)):
        rgb = np.full((len(faces), 3), _CLAY, np.uint8)
    places = (weights[:, None] @ xyz[scan.faces[faces]])[:, 0]
    return [places, rgb, result.face_semantic[faces], result.face_instance[faces]]


def split_storeys(cloud: Cloud, classes: list[str]) -> list[Storey]:
    """The storeys from the top down, each with its ceiling lifted off. What is no room stays whole."""
    height, floors = cloud.xyz[:, 2], _floor_heights(cloud, classes)
    open_sky = ~cloud.is_class(classes, "ceiling")
    kept = [open_sky & (height > floor - 0.3) & (height < floor + CUT_HEIGHT) for floor in floors]
    for mask, above in zip(kept[1:], floors, strict=False):
        mask &= height < above - 0.3
    has_walls = np.mean(np.abs(cloud.normals[:, 2]) < 0.5) > 0.15
    if not has_walls or min(mask.sum() for mask in kept) == 0 or sum(mask.sum() for mask in kept) < 0.35 * len(cloud):
        return [Storey(cloud, floors[-1])]
    return [Storey(cloud.where(mask), floor) for mask, floor in zip(kept, floors, strict=True)]


def _floor_heights(cloud: Cloud, classes: list[str]) -> list[float]:
    """From the top down. These normals have no sign, so only labels tell a floor from a ceiling."""
    upward = cloud.is_class(classes, "floor") & (np.abs(cloud.normals[:, 2]) > UPWARD)
    return find_floors(cloud.xyz[:, 2], upward, (cloud.radii / _OVERLAP) ** 2)[::-1].tolist()
