"""Cutting work into batches, so that temporary tensors stay small whatever the size of the scan."""

from collections.abc import Iterator

import torch
from torch import Tensor

BATCH = 1 << 24  # elements in a temporary tensor


def row_batches(count: int, width: int) -> list[slice]:
    """Slices that cover `count` rows of `width` elements."""
    step = max(BATCH // width, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def padded_batches(widths: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Rows of like `widths` [n], with the greatest width among them. Waits for the device once."""
    ranked, order = widths.sort(descending=True)
    ranked, start = ranked.cpu(), 0
    while start < len(order):
        width = int(ranked[start])
        rows = order[start : start + max(BATCH // width, 1)]
        yield rows, width
        start += len(rows)


def ragged_batches(counts: Tensor, width: int) -> Iterator[tuple[Tensor, Tensor]]:
    """All pairs i, j with j < counts[i], for rows of `width` elements. Waits for the device once."""
    ends = counts.cumsum(0)
    for batch in row_batches(int(counts.sum()), width):
        places = torch.arange(batch.start, batch.stop, device=counts.device)
        owners = torch.searchsorted(ends, places, right=True)
        yield owners, places - ends[owners] + counts[owners]
