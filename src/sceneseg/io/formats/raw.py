"""Headerless .bin files of float32 rows, as in KITTI and MMDetection3D. The values show how long a row is."""

from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, truncated
from sceneseg.io.columns import scan_from_table
from sceneseg.io.guessing import has_color_bits

_WIDTHS = range(3, 11)
_LEAST_GAIN = 0.02
_SAMPLE = 2520 * 20  # values; a multiple of every width


def read(path: Path) -> Scan:
    size = path.stat().st_size
    check_count(size // 4 // _WIDTHS[-1])
    values = np.frombuffer(path.read_bytes(), "<f4", size // 4)
    sample = values[:_SAMPLE]
    packed = has_color_bits(sample)
    magnitudes = np.abs(sample[np.isfinite(sample) & (sample != 0) & ~packed])
    wild = np.count_nonzero((magnitudes > 1e9) | (magnitudes < 1e-20))
    if len(sample) < 3 or wild > 0.02 * len(sample) or packed.sum() > len(sample) / 4:
        raise FormatError("it does not hold rows of float32 coordinates. Export it as PLY.")
    width = _row_width(sample, size)
    if size % (4 * width):
        raise truncated(f"its last row of {width} float32 values is cut short")
    check_count(size // 4 // width)
    return scan_from_table(values.reshape(-1, width))


def _row_width(sample: np.ndarray, size: int) -> int:
    """The width whose columns differ most in the level and spread of their values' ranks."""
    ranked = np.sort(sample)
    ranks = (np.searchsorted(ranked, sample, "left") + np.searchsorted(ranked, sample, "right")) / len(sample)

    def cost(width: int) -> float:
        columns = np.arange(len(ranks)) % width
        sizes = np.bincount(columns)
        left = [np.var(values - (np.bincount(columns, values) / sizes)[columns]) for values in (ranks, abs(ranks - 1))]
        # Each further column must explain more than chance would, and more than a scan's own regularities do.
        return np.log(np.add(left, 1e-12)).sum() + width * max(2 * np.log(len(ranks)) / len(ranks), _LEAST_GAIN)

    best = min([1, *(width for width in _WIDTHS if 4 * width <= len(sample))], key=cost)
    fitting = [width for width in (3, 4, 6) if size % (4 * width) == 0]
    if best == 1 and len(fitting) != 1:
        raise FormatError("its values do not show how many belong to each point. Save it as .npy, which has a shape.")
    return fitting[0] if best == 1 else best
