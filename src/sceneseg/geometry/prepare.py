"""From a scan as it was saved to the working copy that models read."""

import numpy as np

from sceneseg.errors import SceneSegError
from sceneseg.geometry.cells import renumber, thin
from sceneseg.geometry.frame import Frame
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.rows import shades, true_colors, valid_rows
from sceneseg.geometry.sampling import coarse_faces, face_area, sample_faces
from sceneseg.geometry.segmentator import segment_cloud, segment_mesh
from sceneseg.geometry.superpoints import compact_superpoints, orient
from sceneseg.geometry.surface import Surface
from sceneseg.scan import Scan

CELL = 0.02  # metres: the scale at which normals are estimated when every row is kept
MAX_WORKING_POINTS = 20_000_000
_CHUNK = 1 << 20


def prepare_surface(
    scan: Scan, frame: Frame, *, spacing: float | None, superpoints: np.ndarray | None = None
) -> tuple[Surface, np.ndarray]:
    """The working copy of a scan, and each row's working point (int32 [N]; -1 for NaN rows and far outliers).

    `spacing` thins the scan to one point for each cell of that size, and fills large faces with points. None keeps
    every valid row, in order, and uses ScanNet's superpoints. `superpoints` [N] replaces those that would be found.
    """
    valid = valid_rows(scan.points)
    if not valid.any():
        raise SceneSegError(f"{scan.source or 'The scan'} has no point with finite coordinates. Export it again.")
    xyz, rgb = _canonical(scan.points, valid, frame), true_colors(scan, valid)
    shade = shades(scan, valid) if rgb is None else None
    faces = _valid_faces(scan, valid)
    given = None if superpoints is None else np.asarray(superpoints)[valid]
    rows = np.full(len(scan), -1, np.int32)
    if spacing is None:
        rows[valid] = np.arange(len(xyz))
        return _whole_surface(xyz, rgb, shade, faces, given), rows

    paint = rgb if rgb is not None else shade[:, None] if shade is not None else np.empty((len(xyz), 0), np.uint8)
    count = len(xyz)
    if faces is not None and given is None:
        xyz, paint = _fill_faces(xyz, paint, faces, spacing)
    cells, (xyz, paint) = thin(xyz, spacing, paint)
    rows[valid] = cells[:count]
    rgb, shade = None if rgb is None else paint, None if shade is None else paint[:, 0]
    near = find_neighbours(xyz, spacing)
    normals, patches = orient(xyz, rgb, near)
    if given is None:
        labels = compact_superpoints(xyz, rgb, normals, patches, near)
    else:
        labels = np.zeros(len(xyz), np.int32)
        np.maximum.at(labels, cells, renumber(given))
        labels = renumber(labels)
    return Surface(xyz, rgb, normals, labels, near.spacing, shade), rows


def _canonical(points: np.ndarray, valid: np.ndarray, frame: Frame) -> np.ndarray:
    """float32 [n, 3], converted in chunks so that no second float64 copy of a large scan is made."""
    chunks = (slice(start, start + _CHUNK) for start in range(0, len(points), _CHUNK))
    return np.concatenate([frame.to_canonical(points[c].compress(valid[c], 0)).astype(np.float32) for c in chunks])


def _valid_faces(scan: Scan, valid: np.ndarray) -> np.ndarray | None:
    """The faces whose corners are all valid, numbered among the valid rows."""
    if scan.faces is None:
        return None
    faces = scan.faces if valid.all() else (np.cumsum(valid) - 1)[scan.faces[valid[scan.faces].all(1)]]
    return faces if len(faces) else None


def _fill_faces(xyz: np.ndarray, paint: np.ndarray, faces: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and their paint, followed by samples of the large faces."""
    faces = coarse_faces(xyz, faces, 2.5 * spacing)
    samples = sample_faces(np.hstack([xyz, paint]), faces, 1.4 * spacing)
    return np.vstack([xyz, samples[:, :3]]), np.vstack([paint, samples[:, 3:].round().astype(np.uint8)])


def _whole_surface(
    xyz: np.ndarray,
    rgb: np.ndarray | None,
    shade: np.ndarray | None,
    faces: np.ndarray | None,
    given: np.ndarray | None,
) -> Surface:
    """Every point, with the normals of a thinned copy."""
    cells, (thinned,) = thin(xyz, CELL)
    near = find_neighbours(thinned, CELL)
    normals, _ = orient(thinned, None, near)
    if given is not None:
        labels = renumber(given)
    elif faces is not None:
        labels = segment_mesh(xyz, faces)
    else:
        labels = segment_cloud(thinned, normals, near)[cells]
    return Surface(xyz, rgb, normals[cells], labels, near.spacing, shade)
