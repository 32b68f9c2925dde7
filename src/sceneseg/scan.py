"""A scan as the user saved it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Scan:
    """Every row of a file, in its order, units and axes."""

    points: np.ndarray  # float64 [N, 3]; rows may be NaN
    colors: np.ndarray | None = None  # uint8 [N, 3]
    faces: np.ndarray | None = None  # int [F, 3], rows of `points`
    normals: np.ndarray | None = None  # float32 [N, 3], as stored: perhaps zero, NaN or flipped
    intensity: np.ndarray | None = None  # float32 [N], on any scale
    source: Path | None = None

    def __len__(self) -> int:
        return len(self.points)
