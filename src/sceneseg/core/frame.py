"""The canonical frame: metres, z up, near the origin."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.errors import SceneSegError

AXES = ("z", "y", "x", "-z", "-y", "-x")
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
UNIT_NAMES = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "ft": "feet", "in": "inches"}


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


def check_axis(up: str | None) -> str | None:
    """One of `AXES`, or None to find it."""
    name = str(up).strip().lower().removeprefix("+")
    if up is not None and name not in (*AXES, "auto"):
        raise SceneSegError(f"up: {up!r} is not an axis. Give one of {', '.join(AXES)}.")
    return name if name in AXES else None


def check_units(units: str | None) -> str | None:
    """One of `METRES`, or None to find it."""
    name = str(units).strip().lower().replace("meter", "metre")
    name = {word: short for short, word in UNIT_NAMES.items()}.get(name, name)
    if units is not None and name not in (*METRES, "auto"):
        raise SceneSegError(f"units: {units!r} is not known. Give one of {', '.join(METRES)}.")
    return name if name in METRES else None
