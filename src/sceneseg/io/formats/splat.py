"""Gaussian splats in the `.splat` format of web viewers, and what all splat formats share."""

from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, truncated
from sceneseg.io.columns import to_bytes

_HARMONIC = 0.28209479177387814  # the constant spherical harmonic
_ROW = np.dtype([("position", "<f4", 3), ("scale", "<f4", 3), ("color", "u1", 4), ("rotation", "u1", 4)])


def base_colors(harmonics: np.ndarray) -> np.ndarray:
    """uint8, from the coefficients of the constant spherical harmonic."""
    return to_bytes(0.5 + _HARMONIC * harmonics)


def gaussian_fields(
    opacity: np.ndarray, log_scales: np.ndarray | None, rotations: np.ndarray | None
) -> dict[str, np.ndarray]:
    """The columns of a splat PLY, from opacity [N] (0 to 1), [N, 3] and quaternions [N, 4] (w, x, y, z)."""
    opacity = opacity.clip(1e-4, 1 - 1e-4)
    fields = {"opacity": np.log(opacity / (1 - opacity))}
    for name, table in (("scale", log_scales), ("rot", rotations)):
        fields |= {} if table is None else {f"{name}_{index}": column for index, column in enumerate(table.T)}
    return {name: column.astype(np.float32) for name, column in fields.items()}


def with_largest_part(others: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Unit quaternions [N, 4], from their three smaller parts [N, 3] and the `place` [N] of the largest."""
    is_largest = np.arange(4) == place[:, None]
    quaternions = np.empty((len(place), 4), np.float32)
    quaternions[~is_largest] = others.ravel()
    quaternions[is_largest] = np.sqrt((1 - np.square(others).sum(1)).clip(0))
    return quaternions


def read(path: Path) -> Scan:
    count, rest = divmod(path.stat().st_size, _ROW.itemsize)
    check_count(count)
    if rest:
        raise truncated(f"its last row of {_ROW.itemsize} bytes is cut short")
    rows = np.frombuffer(path.read_bytes(), _ROW)
    rotations = (rows["rotation"].astype(np.float32) - 128) / 128
    # The format has no header, but its sizes are never negative.
    sound = (rows["scale"] >= 0).all(1) & (np.abs(rows["position"]) < 1e9).all(1)
    if sound.mean() < 0.9:
        raise FormatError("it does not hold rows of Gaussian splats. Give it the extension of its real format.")
    fields = gaussian_fields(rows["color"][:, 3] / 255, np.log(rows["scale"].clip(1e-9)), rotations)
    return Scan(rows["position"], rows["color"][:, :3], fields=fields)
