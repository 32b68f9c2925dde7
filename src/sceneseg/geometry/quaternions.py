"""Quaternions as matrices, for readers that would otherwise import SciPy for this alone."""

import numpy as np


def rotation_matrices(quaternions: np.ndarray) -> np.ndarray:
    """float64 [k, 3, 3], from [k, 4] (w, x, y, z) of any length: I + 2 (w C + C C) / |q|^2, with C v = (x, y, z) x v.

    A quaternion of zeros gives no turn.
    """
    cross = np.cross(np.eye(3), quaternions[:, None, 1:])
    squares = np.square(quaternions).sum(1)[:, None, None]
    return np.eye(3) + 2 * (quaternions[:, :1, None] * cross + cross @ cross) / np.where(squares == 0, 1, squares)
