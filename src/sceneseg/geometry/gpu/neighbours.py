"""The twin of the neighbour search."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sceneseg.geometry.cells import BITS
from sceneseg.geometry.gpu.batches import padded_batches, row_batches
from sceneseg.geometry.neighbours import COUNT

_LEVELS = 1 << 24  # a squared distance within the radius is counted in this many steps
_NONE = _LEVELS << 32


def search_nearest(xyz: Tensor, radii: Sequence[float]) -> tuple[Tensor, Tensor]:
    indices = torch.arange(len(xyz), dtype=torch.int32, device=xyz.device)[:, None].repeat(1, COUNT)
    reach = xyz.new_zeros(len(xyz))
    columns = torch.arange(9, device=xyz.device)
    around = ((columns // 3 - 1) << 2 * BITS) + ((columns % 3 - 1) << BITS) - 1  # the lowest of three cells along z
    for radius in radii:
        if not len(pending := (reach == 0).nonzero()[:, 0]):
            break
        keys, unit = _cell_keys(xyz, radius), _LEVELS / radius**2
        ranked, order = keys.sort()
        for batch in row_batches(len(pending), len(around)):
            lowest = keys[pending[batch], None] + around
            stops = torch.searchsorted(ranked, lowest + 3)
            ends = (stops - torch.searchsorted(ranked, lowest)).cumsum(1)
            for rows, width in padded_batches(ends[:, -1].clamp(min=COUNT)):
                points = pending[batch][rows]
                nearest = _rank(xyz, points, _candidates(order, points, stops[rows], ends[rows], width), unit)
                is_found = nearest < _NONE
                indices[points] = torch.where(is_found, nearest & 0xFFFFFFFF, points[:, None]).int()
                reach[points] = is_found[:, -1] * ((nearest[:, -1] >> 32) + 1) / unit
    return indices, reach


def _cell_keys(xyz: Tensor, size: float) -> Tensor:
    x, y, z = ((axis.double() / size + 2 ** (BITS - 1)).clamp(1, 2**BITS - 2).long() for axis in xyz.T)
    return x << 2 * BITS | y << BITS | z


def _candidates(order: Tensor, points: Tensor, stops: Tensor, ends: Tensor, width: int) -> Tensor:
    """[b, width]: nine spans of `order` side by side, padded with the `points` [b] themselves.

    The spans stop at `stops` [b, 9] in `order`, and at `ends` in the result.
    """
    slots = torch.arange(width, device=order.device).repeat(len(points), 1)
    spans = torch.searchsorted(ends, slots, right=True)
    places = (stops - ends).gather(1, spans.clamp(max=8)) + slots
    return torch.where(spans < 9, order[places.clamp(max=len(order) - 1)], points[:, None])


def _rank(xyz: Tensor, points: Tensor, others: Tensor, unit: float) -> Tensor:
    """int64 [b, COUNT]: the nearest `others`, as the squared distance above and the index, for ties, below."""
    x, y, z = ((axis[others] - axis[points, None]).square() for axis in xyz.T)
    levels = ((x + y + z) * unit).clamp(max=_LEVELS).long()
    return torch.where(others == points[:, None], _NONE, levels << 32 | others).topk(COUNT, largest=False).values
