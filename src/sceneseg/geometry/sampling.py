"""Points on the faces of a mesh that are too large for their corners to stand for them."""

import numpy as np

from sceneseg.core.jit import njit

_COUNTLESS = 1_000_000_000  # samples: counting stops past this, so that refusing a huge mesh is quick


@njit(cache=True, nogil=True)
def _fill(lengths: np.ndarray, step: float, owners: np.ndarray, weights: np.ndarray) -> int:
    """Count the samples of each triangle, and write those that there is room for.

    They lie in rows along the longest edge, so that slivers cost little.
    """
    count = 0
    for f in range(len(lengths)):
        if count > _COUNTLESS:
            break
        a = 0 if lengths[f, 0] >= max(lengths[f, 1], lengths[f, 2]) else 1 if lengths[f, 1] >= lengths[f, 2] else 2
        b, c = (a + 1) % 3, (a + 2) % 3
        along = (lengths[f, a] + lengths[f, c] - lengths[f, b]) / 2
        rows = int(np.sqrt(max(lengths[f, c] - along * along / lengths[f, a], 0.0)) / step) + 1
        for row in range(rows):
            up = (row + 0.5) / rows
            columns = int(np.sqrt(lengths[f, a]) * (1 - up) / step) + 1
            for column in range(columns if count + columns <= len(owners) else 0):
                across, i = (column + 0.5) / columns, count + column
                owners[i], weights[i, a], weights[i, b], weights[i, c] = (
                    f,
                    (1 - up) * (1 - across),
                    (1 - up) * across,
                    up,
                )
            count += columns
    return count


def large_faces(xyz: np.ndarray, faces: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the faces with an edge over `longest`, and their squared edges [F, 3], from each corner on."""
    edges = xyz.take(np.roll(faces, -1, 1), 0) - xyz.take(faces, 0)
    lengths = np.einsum("fec,fec->fe", edges, edges)
    large = np.flatnonzero((lengths > longest**2) @ np.ones(3, bool))
    return large, lengths[large].astype(np.float64)


def count_samples(lengths: np.ndarray, step: float) -> int:
    """How many points `sample_faces` would make."""
    return _fill(lengths, step, np.empty(0, np.int64), np.empty((0, 3), np.float32))


def sample_faces(lengths: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Points at most `step` apart on faces with the squared edges `lengths`: their faces [S] and weights [S, 3]."""
    count = count_samples(lengths, step)
    owners, weights = np.empty(count, np.int64), np.empty((count, 3), np.float32)
    _fill(lengths, step, owners, weights)
    return owners, weights
