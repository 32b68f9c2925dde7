"""The canonical frame: metres, z up, near the origin."""

from dataclasses import dataclass

import numpy as np

from sceneseg.scan import Scan


@dataclass(frozen=True, eq=False)
class Frame:
    """canonical = scale * (point - origin) @ rotation.T"""

    origin: np.ndarray  # float64 [3], in the file's coordinates
    rotation: np.ndarray  # float64 [3, 3]
    scale: float  # metres per unit of the file
    assumed: str = ""  # one line for the user: what was guessed

    def to_canonical(self, points: np.ndarray) -> np.ndarray:
        return self.scale * (np.asarray(points, np.float64) - self.origin) @ self.rotation.T

    def to_file(self, xyz: np.ndarray) -> np.ndarray:
        return np.asarray(xyz, np.float64) / self.scale @ self.rotation + self.origin


def find_frame(scan: Scan, up: str | None = None, units: str | None = None, level: bool = True) -> Frame:
    """The canonical frame of a scan."""
    return Frame(np.zeros(3), np.eye(3), 1.0, "z up, metres")
