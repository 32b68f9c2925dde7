"""From a scan as it was saved to the working copy that models read."""

from dataclasses import replace

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import renumber, thin
from sceneseg.geometry.neighbours import CELL, Neighbours, find_neighbours, keep_areas
from sceneseg.geometry.rows import is_flat, to_shades, valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces
from sceneseg.geometry.segmentator import segment_cloud, segment_mesh
from sceneseg.geometry.superpoints import compact_superpoints, orient
from sceneseg.geometry.upright import camera_axis

MAX_WORKING_POINTS = 15_000_000
MAX_MESH_AREA = 6_000  # square metres: what that many points cover
MAX_REACH = 10_000.0  # metres from the frame's origin; float32 still holds millimetres there
_CHUNK = 1 << 20


def prepare_surface(
    scan: Scan, frame: Frame, *, spacing: float | None, superpoints: np.ndarray | None = None, normals: bool = True
) -> tuple[Surface, np.ndarray]:
    """The working copy of a scan, and each row's working point (int32 [N]; -1 for NaN rows and far outliers).

    `spacing` thins the scan to one point for each cell of that size, and fills large faces with points. None keeps
    every valid row, in order, and uses ScanNet's superpoints. `superpoints` [N] replaces those that would be found.
    Without `normals`, they are left at zero unless the superpoints need them: `with_normals` adds them later.
    """
    valid = valid_rows(scan.points, scan.faces)
    if not valid.any():
        raise SceneSegError(f"{_title(scan)} has no point with finite coordinates. Export it again.")
    xyz = _canonical(scan, valid, frame)
    given = None if superpoints is None else renumber(np.asarray(superpoints)[valid])
    rows = np.full(len(scan), -1, np.int32)
    if spacing is None:
        rows[valid] = np.arange(len(xyz))
        return _whole_surface(scan, valid, xyz, given, normals), rows
    some = scan.points[np.flatnonzero(valid)[:: len(xyz) // _CHUNK + 1]]
    eye = frame.to_canonical(np.zeros(3)) if scan.faces is None and camera_axis(some) else None
    surface, rows[valid] = _thinned_surface(scan, valid, xyz, given, spacing, eye)
    return surface, rows


def has_normals(surface: Surface) -> bool:
    return bool(surface.normals[0].any())


def with_normals(surface: Surface) -> Surface:
    """The same surface, with normals if it was prepared without."""
    if has_normals(surface):
        return surface
    cells, _, near, normals = _thinned_normals(surface.xyz)
    return replace(surface, normals=normals[cells], spacing=near.spacing)


def _title(scan: Scan) -> str:
    return str(scan.source or "The scan")


def _check_count(scan: Scan, count: int) -> None:
    if count > MAX_WORKING_POINTS:
        raise SceneSegError(
            f"{_title(scan)} needs {count:,} working points or more, and the limit is {MAX_WORKING_POINTS:,}. "
            "Cut it into parts or, if its size was misjudged, give its units (--units)."
        )


def _check_area(scan: Scan, corners: np.ndarray) -> None:
    """`corners` [F, 3, 3] are those of the faces that would be filled with points."""
    sides = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    if (area := np.linalg.norm(sides, axis=1).sum(dtype=np.float64) / 2) > MAX_MESH_AREA:
        raise SceneSegError(
            f"{_title(scan)} has {area:,.0f} square metres of faces, and the limit is {MAX_MESH_AREA:,}. "
            "Cut it into parts or, if its size was misjudged, give its units (--units)."
        )


def _canonical(scan: Scan, valid: np.ndarray, frame: Frame) -> np.ndarray:
    """float32 [n, 3], converted in chunks so that no second float64 copy of a large scan is made."""
    parts = []
    for start in range(0, len(scan), _CHUNK):
        part = frame.to_canonical(scan.points[start : start + _CHUNK].compress(valid[start : start + _CHUNK], 0))
        if not np.abs(part).max(initial=0) <= MAX_REACH:
            raise SceneSegError(
                f"{_title(scan)} reaches more than {MAX_REACH / 1000:.0f} km from its middle, which is the limit. "
                "Cut out the rooms or, if its size was misjudged, give its units (--units)."
            )
        parts.append(part.astype(np.float32))
    return np.concatenate(parts)


def _valid_faces(scan: Scan, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the faces whose corners are all valid, and those corners [F, 3] among the valid rows."""
    faces = np.empty((0, 3), np.int32) if scan.faces is None else scan.faces
    if not len(faces) or valid.all():
        return np.arange(len(faces)), faces
    numbers = np.flatnonzero(valid[faces].all(1))
    return numbers, (np.cumsum(valid) - 1)[faces[numbers]]


def _shades(scan: Scan, valid: np.ndarray) -> np.ndarray | None:
    return None if scan.intensity is None else to_shades(scan.intensity[valid])


def _thinned_surface(
    scan: Scan, valid: np.ndarray, xyz: np.ndarray, given: np.ndarray | None, spacing: float, eye: np.ndarray | None
) -> tuple[Surface, np.ndarray]:
    """The surface, and the working point of each valid row."""
    count, shades = len(xyz), _shades(scan, valid)
    colors = np.zeros((count, 3), np.uint8) if scan.colors is None else scan.colors.compress(valid, 0)
    if scan.faces is not None and given is None:
        xyz, colors = _fill_faces(scan, valid, xyz, colors, spacing)
    extra = [shades[:, None]] if shades is not None and len(xyz) == count else []
    cells, (xyz, colors, *extra) = thin(xyz, spacing, colors, *extra)
    _check_count(scan, len(xyz))
    rgb = None if is_flat(colors) else colors
    near = find_neighbours(xyz, spacing)
    normals, patches = orient(xyz, rgb, near, eye)
    if given is None:
        labels = compact_superpoints(xyz, rgb, normals, patches, near)
    else:
        labels = np.zeros(len(xyz), np.int32)
        np.maximum.at(labels, cells, given)
        labels = renumber(labels)
    shade = extra[0][:, 0] if extra and rgb is None else None
    surface = Surface(xyz, rgb, normals, labels, near.spacing, shade)
    if spacing == CELL:
        keep_areas(surface, near)
    return surface, cells[:count]


def _fill_faces(
    scan: Scan, valid: np.ndarray, xyz: np.ndarray, colors: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and their colours, followed by samples of the large faces."""
    numbers, faces = _valid_faces(scan, valid)
    large, lengths = large_faces(xyz, faces, 2.5 * spacing)
    step = 1.4 * spacing  # leaves the cells about as full as a scanner does
    _check_area(scan, xyz[faces[large]])
    _check_count(scan, count_samples(lengths, step))
    owners, weights = sample_faces(lengths, step)
    samples = np.einsum("sk,skc->sc", weights, xyz.take(faces[large[owners]], 0))
    painted = scan.colors_at(numbers[large[owners]], weights)
    return np.vstack([xyz, samples]), np.vstack(
        [colors, np.zeros(samples.shape, np.uint8) if painted is None else painted]
    )


def _thinned_normals(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, Neighbours, np.ndarray]:
    """Each point's cell, and the cells' points, neighbours and normals."""
    cells, (thinned,) = thin(xyz, CELL)
    near = find_neighbours(thinned, CELL)
    return cells, thinned, near, orient(thinned, None, near)[0]


def _whole_surface(scan: Scan, valid: np.ndarray, xyz: np.ndarray, labels: np.ndarray | None, normals: bool) -> Surface:
    _check_count(scan, len(xyz))
    colors = None if scan.colors is None else scan.colors.compress(valid, 0)
    rgb = None if colors is None or is_flat(colors) else colors
    shade = _shades(scan, valid) if rgb is None else None
    _, faces = _valid_faces(scan, valid)
    if labels is None and len(faces) and _is_welded(faces, len(xyz)):
        labels = segment_mesh(xyz, faces)
    if labels is not None:
        surface = Surface(xyz, rgb, np.zeros_like(xyz), labels, CELL, shade)
        return with_normals(surface) if normals else surface
    cells, thinned, near, found = _thinned_normals(xyz)
    return Surface(xyz, rgb, found[cells], segment_cloud(thinned, found, near)[cells], near.spacing, shade)


def _is_welded(faces: np.ndarray, vertices: int) -> bool:
    """Whether the faces share their corners, so that their edges say what touches what. A surface has twice as many
    faces as vertices, and loose triangles have a third as many."""
    return len(faces) > vertices
