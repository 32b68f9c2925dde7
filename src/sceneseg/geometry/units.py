"""A scan's unit of length, from the sizes that rooms and furniture have."""

import numpy as np

from sceneseg.core.frame import METRES
from sceneseg.geometry.axes import Sketch
from sceneseg.geometry.upright import LEVEL, storeys

_USUAL = {"m": 0.0, "mm": -1.5, "cm": -2.0, "ft": -2.5}  # log odds in a file; inches cannot be told from centimetres
_DECLARED = 6.0  # added for the unit that the file declares


def _fit(length: float, usual: float, below: float, above: float) -> float:
    """The log likelihood of a length, given how far (as logarithms) it tends to stray below and above the usual."""
    error = np.log(max(length, 1e-30) / usual)
    return -2.5 * float(np.log1p((error / (above if error > 0 else below)) ** 2 / 4))


def _heights(view: Sketch) -> tuple[float, float | None]:
    """The height of the lowest storey, and that of the seats and tables in it, if there are any."""
    bottom, top = storeys(view)[0]
    z = view.xyz[np.abs(view.normals[:, 2]) > LEVEL, 2] - bottom
    raised = z[(z > max(2 * view.cell, 0.1 * (top - bottom))) & (z < 0.6 * (top - bottom))]
    return top - bottom, float(np.median(raised)) if len(raised) > max(0.04 * len(z), 20) else None


def rank_units(view: Sketch, declared: str | None) -> list[tuple[str, float]]:
    """Units and their log odds, likeliest first, for a sketch with z up."""
    low, high = np.quantile(view.xyz, [0.005, 0.995], 0)
    width = float(np.linalg.norm(high - low))
    height, furniture = _heights(view)
    odds = {}
    for unit, usual in _USUAL.items():
        scale = METRES[unit]
        odds[unit] = usual + _DECLARED * (unit == declared) + _fit(width * scale, 7.0, 0.8, 0.9)
        if height > 0.02 * width:
            odds[unit] += _fit(height * scale, 2.5, 0.4, 0.3)
        if furniture is not None:
            odds[unit] += _fit(furniture * scale, 0.65, 0.45, 0.35)
    return sorted(odds.items(), key=lambda item: -item[1]) if width > 0 else [(declared or "m", 0.0)]
