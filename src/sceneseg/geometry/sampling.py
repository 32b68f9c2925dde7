"""Points on the faces of a mesh that are too large for their corners to stand for them."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def _fill(corners: np.ndarray, step: float, samples: np.ndarray) -> int:
    """Count the samples of each triangle, and write those that fit in `samples`.

    They lie in rows along the edge from corner 0 to corner 1, which is the longest, so that slivers cost little.
    """
    count = 0
    for f in range(len(corners)):
        base = side = along = 0.0
        for c in range(3):
            u, v = corners[f, 1, c] - corners[f, 0, c], corners[f, 2, c] - corners[f, 0, c]
            base, side, along = base + u * u, side + v * v, along + u * v
        rows = int(np.sqrt(max(side - along * along / base, 0.0)) / step) + 1
        for row in range(rows):
            up = (row + 0.5) / rows
            columns = int(np.sqrt(base) * (1 - up) / step) + 1
            for column in range(columns if count + columns <= len(samples) else 0):
                across = (column + 0.5) / columns
                for c in range(corners.shape[2]):
                    on_base = (1 - across) * corners[f, 0, c] + across * corners[f, 1, c]
                    samples[count + column, c] = (1 - up) * on_base + up * corners[f, 2, c]
            count += columns
    return count


def coarse_faces(xyz: np.ndarray, faces: np.ndarray, longest: float) -> np.ndarray:
    """The faces with an edge over `longest`, each turned so that its longest edge comes first."""
    edges = xyz[np.roll(faces, -1, 1)] - xyz[faces]
    lengths = np.einsum("fec,fec->fe", edges, edges)
    coarse = (lengths > longest**2) @ np.ones(3, bool)
    return np.take_along_axis(faces[coarse], (lengths[coarse].argmax(1)[:, None] + np.arange(3)) % 3, 1)


def face_area(xyz: np.ndarray, faces: np.ndarray) -> float:
    a, b, c = xyz[faces.T].astype(np.float64)
    return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)


def sample_faces(vertices: np.ndarray, faces: np.ndarray, step: float) -> np.ndarray:
    """float32 [S, c]: the rows of `vertices` [n, c], which start with xyz, blended over `coarse_faces`."""
    corners = vertices[faces].astype(np.float32)
    samples = np.empty(
        (_fill(corners, step, np.empty((0, vertices.shape[1]), np.float32)), vertices.shape[1]), np.float32
    )
    _fill(corners, step, samples)
    return samples
