"""The canonical frame: metres, z up, near the origin."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sceneseg.core.errors import SceneSegError

AXES = ("z", "y", "x", "-z", "-y", "-x")
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
UNIT_NAMES = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "ft": "feet", "in": "inches"}
_NO_ROOM = (
    "this is no room, and the models know only rooms, so names are unsure. "
    "Its up axis and units are assumed: if they are wrong, give --up and --units"
)
_ESTIMATED = (
    "no unit fits it, so its scale is estimated from the sizes of things, and lengths may be off by 20%. "
    "If you know a length, give --units and the metres in one unit"
)


@dataclass(frozen=True, eq=False)
class Frame:
    """canonical = scale * (point - origin) @ rotation.T"""

    origin: np.ndarray  # float64 [3], in the file's coordinates
    rotation: np.ndarray  # float64 [3, 3]
    scale: float  # metres per unit of the file
    assumed: str = ""  # one line for the user: what was guessed
    estimated: bool = False  # whether `scale` is an estimate from the sizes of things, and no known unit
    is_room: bool = True  # False for an object, a landscape or anything else without the floor and walls of a room

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know beside `assumed`."""
        return (_NO_ROOM,) * (not self.is_room) + (_ESTIMATED,) * self.estimated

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


def check_units(units: str | float | None) -> str | float | None:
    """One of `METRES`, the metres in any other unit, or None to find it."""
    name = str(units).strip().lower().replace("meter", "metre")
    name = {word: short for short, word in UNIT_NAMES.items()}.get(name, name)
    if units is None or name == "auto":
        return None
    with suppress(ValueError):
        metres = METRES.get(name) or float(name)
        if 0 < metres < np.inf:
            return next((short for short, known in METRES.items() if known == metres), metres)
    raise SceneSegError(
        f"units: {units!r} is not known. Give one of {', '.join(METRES)}, or the metres in one unit, such as 0.37."
    )


def metres_in(units: str | float) -> float:
    """The length of a unit that `check_units` has passed."""
    return METRES[units] if isinstance(units, str) else units


def unit_name(units: str | float) -> str:
    return UNIT_NAMES[units] if isinstance(units, str) else f"units of {units:.4g} m"
