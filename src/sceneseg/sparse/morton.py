"""Morton keys: sorted by them, near voxels are near in memory and a parent's children are consecutive."""

from functools import cache

import torch
from torch import Tensor

AXIS_BITS = 16
SIDE = 1 << AXIS_BITS  # voxels along an axis
BATCH_SHIFT = 3 * AXIS_BITS
BATCHES = 1 << 12
OUTSIDE = 1 << 60  # makes any key negative, and seven times it still fits int64


@cache
def spread_bits(device: torch.device) -> Tensor:
    """int64 [SIDE]: each number with two zero bits inserted between its bits."""
    with torch.inference_mode(False):
        numbers = torch.arange(SIDE)
        return torch.stack([(numbers >> bit & 1) << 3 * bit for bit in range(AXIS_BITS)]).sum(0).to(device)


def encode(voxels: Tensor) -> Tensor:
    """int64 [V] keys of [V, 4] (batch, x, y, z). The lowest three bits are the offset within the parent."""
    x, y, z = spread_bits(voxels.device)[voxels[:, 1:].T]
    return (voxels[:, 0].long() << BATCH_SHIFT).add_(x, alpha=4).add_(y, alpha=2).add_(z)


def search_neighbours(voxels: Tensor, size: int) -> Tensor:
    """int32 [size³, V]: the row at each offset from each of the sorted voxels, or -1. Never waits for the device."""
    keys = encode(voxels)
    steps = torch.arange(-(size // 2), size // 2 + 1, device=voxels.device)
    moved = voxels[:, 1:].T[:, None, :] + steps[:, None]  # [3, size, V]
    inside = moved.clamp(0, SIDE - 1)
    x, y, z = spread_bits(voxels.device)[inside].masked_fill_(inside != moved, -OUTSIDE)
    x = (voxels[:, 0].long() << BATCH_SHIFT).add(x, alpha=4)
    wanted = (x[:, None].add(y, alpha=2)[:, :, None] + z).flatten(0, 2).contiguous()
    rows = torch.searchsorted(keys, wanted, out_int32=True).clamp_(max=len(keys) - 1)
    return rows.masked_fill_(keys[rows] != wanted, -1)
