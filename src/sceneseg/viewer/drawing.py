"""What the page draws: a mesh with its textures, or else a thinned copy of the scan as discs."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.geometry.cells import cell_keys, number_runs, sort_into_runs
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.normals import estimate_normals
from sceneseg.geometry.rows import is_flat, to_shades, valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces

MAX_DISCS = 600_000  # as many as a laptop's browser turns smoothly
MAX_TRIANGLES = 2_000_000
_FINEST = 0.008  # metres between discs
_OVERLAP = 0.9  # a disc's radius over the distance between neighbours
_LIGHT = np.array([0.3, 0.5, 0.81], np.float32)
_CLAY = np.array([215, 211, 205])
# As the page reads it. `shade` keeps shapes readable under a flat colour; a disc has its radius in `uv`.
VERTEX = np.dtype([("xyz", "<f4", 3), ("uv", "<f4", 2), ("rgb", "u1", 3), ("shade", "u1")])


@dataclass(frozen=True, eq=False)
class Discs:
    """In the canonical frame, which is near the origin and so safe in 32-bit floats."""

    xyz: np.ndarray  # float32 [n, 3]
    radii: np.ndarray  # float32 [n], metres
    rows: np.ndarray  # int [n], the row whose label each shows

    def where(self, kept: np.ndarray) -> "Discs":
        """Those with the indices `kept`."""
        return Discs(self.xyz.take(kept, 0), self.radii[kept], self.rows[kept])


@dataclass(frozen=True, eq=False)
class Drawing:
    frame: Frame
    xyz: np.ndarray  # float32 [N, 3], every row in the canonical frame; NaN for those that are not drawn
    discs: Discs  # they decide what hides what, also where the page draws triangles
    vertices: np.ndarray  # VERTEX [v]
    rows: np.ndarray  # int [v], the row whose label each vertex shows
    triangles: np.ndarray  # uint32 [F, 3], in the order of their textures; empty if discs are drawn
    batches: list[tuple[int, int]]  # each run of triangles: its texture or -1, and its length
    images: tuple[np.ndarray, ...]
    low: np.ndarray  # float [3], the corners of a box around nearly all of the scan
    high: np.ndarray

    def jpeg(self, index: int) -> bytes:
        Image.fromarray(self.images[index]).save(content := io.BytesIO(), "JPEG", quality=92)
        return content.getvalue()


def make_drawing(scan: Scan, frame: Frame, max_discs: int = MAX_DISCS) -> Drawing:
    valid = valid_rows(scan.visible().points, scan.faces)
    xyz = np.where(valid[:, None], frame.to_canonical(scan.points), np.nan).astype(np.float32)
    faces = None if scan.faces is None else np.flatnonzero(valid[scan.faces].all(1))
    discs, vertices = _discs(scan, xyz, np.flatnonzero(valid), faces, max_discs)
    low, high = np.quantile(discs.xyz[:: len(discs.xyz) // 50_000 + 1], [0.002, 0.998], axis=0)
    if scan.faces is not None and faces is not None and len(faces) <= MAX_TRIANGLES:
        in_faces = np.bincount(scan.faces[faces].ravel(), minlength=len(scan)) > 0
        if in_faces.sum() > 0.9 * valid.sum():  # else it is a cloud with a few faces
            images = scan.texture.images if scan.texture else ()
            return Drawing(frame, xyz, discs, *_mesh(scan, xyz, faces), images, low, high)
    return Drawing(frame, xyz, discs, vertices, discs.rows, np.empty((0, 3), np.uint32), [], (), low, high)


def _colors(scan: Scan, rows: np.ndarray) -> np.ndarray | None:
    return None if scan.colors is None or is_flat(scan.colors[rows]) else scan.colors[rows]


def _discs(
    scan: Scan, all_xyz: np.ndarray, rows: np.ndarray, faces: np.ndarray | None, most: int
) -> tuple[Discs, np.ndarray]:
    """At most `most` discs that close the surface, and their vertices."""
    if len(rows) > 4 * most:
        rows = np.sort(np.random.default_rng(0).choice(rows, 4 * most, replace=False))
    xyz, rgb = all_xyz[rows], _colors(scan, rows)
    if faces is not None:
        more_xyz, more_rows, more_rgb = _face_points(scan, all_xyz, faces, most)
        xyz, rows = np.vstack([xyz, more_xyz]), np.append(rows, more_rows)
        rgb = None if rgb is None or more_rgb is None else np.vstack([rgb, more_rgb])
    cell = min(_FINEST, max(float(np.ptp(xyz, axis=0).max()) / 300, 1e-4))
    while len(kept := np.unique(cell_keys(xyz, cell), return_index=True)[1]) > most:
        cell *= max(np.sqrt(len(kept) / most), 1.1)
    xyz, rows = xyz[kept], rows[kept]
    near = find_neighbours(xyz, cell)
    radii = _OVERLAP * np.sqrt(near.areas).clip(cell, 3 * max(cell, near.spacing))
    shade = 0.62 + 0.38 * np.abs(estimate_normals(xyz, near.indices) @ _LIGHT)
    vertices = np.zeros(len(xyz), VERTEX)
    vertices["xyz"], vertices["uv"], vertices["shade"] = xyz, radii[:, None], 255 * shade.clip(0, 1)
    if rgb is not None:
        vertices["rgb"] = rgb[kept]
    else:
        laser = None if scan.intensity is None else to_shades(scan.intensity[rows])
        vertices["rgb"] = (shade if laser is None else shade * (0.5 + laser / 510))[:, None] * _CLAY
    return Discs(xyz, radii.astype(np.float32), rows), vertices


def _face_points(
    scan: Scan, xyz: np.ndarray, whole: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Points spread over a mesh's large faces, each standing for the nearest corner."""
    assert scan.faces is not None
    large, lengths = large_faces(xyz, scan.faces[whole], 6 * _FINEST)
    step = 3 * _FINEST
    step *= max(1, np.sqrt(count_samples(lengths, 10 * step) * 100 / (2 * most + 100 * len(large))))
    owners, weights = sample_faces(lengths, step)
    faces = whole[large[owners]]
    corners = scan.faces[faces]
    nearest = corners[np.arange(len(faces)), weights.argmax(1)]
    return (weights[:, None] @ xyz[corners])[:, 0], nearest, scan.colors_at(faces, weights)


def _mesh(
    scan: Scan, xyz: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[tuple[int, int]]]:
    """Vertices, their rows, triangles and batches. A row gives one vertex for each of its places in a texture."""
    assert scan.faces is not None
    images, uv = np.full(len(faces), -1), np.zeros((3 * len(faces), 2), np.float32)
    if scan.texture is not None:
        faces = faces[np.argsort(scan.texture.image[faces], kind="stable")]
        images, uv = scan.texture.image[faces], np.nan_to_num(scan.texture.uv[faces]).astype(np.float32).reshape(-1, 2)
    corners = scan.faces[faces].ravel()
    places = number_runs(*sort_into_runs(uv.view(np.int64).ravel()))
    order, bounds = sort_into_runs(corners.astype(np.int64) << 32 | places)
    first = order[bounds[:-1]]
    rows, vertices = corners[first], np.zeros(len(first), VERTEX)
    rgb = _colors(scan, rows)
    vertices["xyz"], vertices["uv"], vertices["rgb"] = xyz[rows], uv[first], _CLAY if rgb is None else rgb
    vertices["shade"] = 255 * (rgb is None)  # whether its own colour needs light too
    batches = list(zip(*(part.tolist() for part in np.unique(images, return_counts=True)), strict=True))
    return vertices, rows, number_runs(order, bounds).astype(np.uint32).reshape(-1, 3), batches
