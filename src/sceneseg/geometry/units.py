"""A scan's unit of length, from how large it looks and which units files have."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.frame import metres_in

TOLERANCE = np.log(1.2)  # a log scale this near to the true one is right: names do not suffer
_USUAL = {"m": 0.84, "mm": 0.06, "cm": 0.04, "ft": 0.04, "in": 0.02}  # of the files that have a unit
_MISDECLARED = 0.15  # how much less likely every scale is if the file declares another
_UNITLESS_MEAN, _UNITLESS_SPREAD = np.log(0.7), 1.6  # of the log scales of scans without a unit
# The frame network's error in the log scale of a room, then of anything else, beyond what generated scans taught it:
_USUAL_ERRORS = np.array([0.07, 0.3])  # a normal deviation,
_GROSS_ERRORS, _GROSS_SHARES = np.array([0.7, 1.5]), np.array([0.02, 0.7])  # and a Laplace one for a share of scans


@dataclass(frozen=True)
class Scale:
    units: str | float  # a name in `METRES`, or the metres in one unit
    estimated: bool  # whether that is no known unit
    chance: float  # that it is within TOLERANCE of the truth


def with_errors(chances: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """The densities [2, S] at `log_scales` [S], from the frame network's `chances` [2, S] of room and no room."""
    gaps, densities = np.abs(log_scales[:, None] - log_scales), []
    for row, usual, gross, share in zip(chances, _USUAL_ERRORS, _GROSS_ERRORS, _GROSS_SHARES, strict=True):
        laplace = np.exp(-np.sqrt(2) * gaps / gross) / (np.sqrt(2) * gross)
        densities.append(row @ ((1 - share) * _normal(gaps, usual) + share * laplace))
    return np.array(densities)


def _normal(errors: np.ndarray, deviation: float) -> np.ndarray:
    return np.exp(-0.5 * (errors / deviation) ** 2) / (np.sqrt(2 * np.pi) * deviation)


def rank_scales(
    density: np.ndarray, log_scales: np.ndarray, declared: str | float | None, unitless: float
) -> list[Scale]:
    """Each unit and the best estimate, likeliest first.

    `density` [S] is that of the scan's `log_scales` [S] (metres in a unit) by its looks alone. The prior has a point
    mass at each unit, and spreads the share `unitless` log-normally.
    """
    doubt = _MISDECLARED if declared else 1
    priors: dict[str | float, float] = {name: doubt * (1 - unitless) * usual for name, usual in _USUAL.items()}
    priors |= {declared: 1.0} if declared else {}
    places = np.log([metres_in(units) for units in priors])
    beyond = np.abs(places - places.clip(log_scales[0], log_scales[-1]))
    masses = np.array(list(priors.values())) * np.interp(places, log_scales, density) / (1 + beyond) ** 8
    step = log_scales[1] - log_scales[0]
    free = doubt * unitless * _normal(log_scales - _UNITLESS_MEAN, _UNITLESS_SPREAD) * density * step
    total = masses.sum() + free.sum()

    def around(place: float) -> np.ndarray:
        """[S]: the share of each step that lies within TOLERANCE."""
        return np.clip((TOLERANCE - np.abs(log_scales - place)) / step + 0.5, 0, 1)

    def chance(place: float) -> float:
        return float((masses[np.abs(places - place) < TOLERANCE].sum() + free @ around(place)) / total)

    ranked = [(mass, Scale(units, False, chance(at))) for units, mass, at in zip(priors, masses, places, strict=True)]
    if free.any():
        near = around(log_scales[np.convolve(free, np.ones(int(2 * TOLERANCE / step)), "same").argmax()]) * free
        place = float(near @ log_scales / near.sum())
        ranked.append((near.sum(), Scale(float(f"{np.exp(place):.3g}"), True, chance(place))))
    return [scale for _, scale in sorted(ranked, key=lambda entry: -entry[0])]
