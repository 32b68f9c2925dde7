"""Coordinates that were rounded to a coarse grid, as survey coordinates are when they are saved as float32."""

import numpy as np

from sceneseg.io.checks import FormatError

_SAMPLE = 20_000
_LEAST_ROWS = 100  # fewer may lie on a grid by design
_COARSE = 1 / 50  # of a scan's height: about 5 cm in a room


def check_precision(points: np.ndarray) -> None:
    """Refuse `points` [N, 3] if an axis is on a coarse grid that its distance from the origin explains."""
    sample = points[:: len(points) // _SAMPLE + 1]
    sample = sample[np.isfinite(sample).all(1) & sample.any(1)]
    if len(sample) < _LEAST_ROWS:
        return
    low, middle, high = np.quantile(sample, [0.01, 0.5, 0.99], axis=0, method="nearest")
    height = max((high - low).min(), (high - low).max() / 50)
    if not 1000 * height < np.abs(middle).max() < 1e30:
        return
    steps = [np.diff(np.unique(column)).min(initial=np.inf) for column in sample.T]
    for axis, step, distance in zip("xyz", steps, np.abs(middle).clip(1), strict=True):
        if not np.inf > step > max(_COARSE * height, 3 * min(steps)):
            continue
        digits = np.floor(np.log10(distance)) + 1 - np.log10(step)
        causes = {"float32": abs(step / np.spacing(np.float32(distance)) - 1) < 0.25}
        causes |= {f"text with {count} digits": abs(digits - count) < 0.01 for count in (6, 7, 8)}
        if cause := next((name for name, fits in causes.items() if fits), None):
            raise FormatError(
                f"its precision is lost: near {distance:,.0f}, {cause} has put {axis} on a grid of {step:.2g}. "
                "Export it again from the original, as LAS, E57 or doubles, or shifted to the origin."
            )
