"""The numba backend: arranges maps and weights for the kernels, and spreads tiles over threads. Sums in float32."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sceneseg.core.parallel import run_ranges, thread_count, thread_map
from sceneseg.sparse import cpu_kernels, morton
from sceneseg.sparse.cpu_kernels import Tiles
from sceneseg.sparse.kernel_map import Neighbours
from sceneseg.sparse.simd import PACKED_PRODUCTS, ROWS, WIDTH

TILE = 256  # outputs whose sums for one panel fit the first-level cache
BLOCK = 4  # voxels along a side of the blocks in which neighbours are looked up
_NOTHING = np.empty((0, 0), np.float32)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()


def _packs(x: Tensor) -> bool:
    return PACKED_PRODUCTS and x.dtype == torch.bfloat16 and x.shape[1] % 2 == 0


def _bits(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().view(torch.uint16).numpy()


def _activated(x: Tensor, norm: tuple[Tensor, Tensor]) -> Tensor:
    out = torch.empty(x.shape, dtype=torch.bfloat16)
    run_ranges(cpu_kernels.activate_bfloat16, len(x), _bits(x), _array(torch.stack(norm)), _bits(out), grain=8192)
    return out


def _arrange_tiles(rows: Tensor) -> Tiles:
    offsets, outputs = rows.shape
    size = min(TILE, np.iinfo(np.uint16).max // offsets, max(TILE // 4, outputs // thread_count() + 1))
    count, capacity = -(-outputs // size), offsets * (size + ROWS)
    tiles = Tiles(
        size,
        inputs=np.empty((count, capacity), np.int32),
        counts=np.empty(count, np.int32),
        sources=np.empty((count, capacity), np.uint16),
        targets=np.empty((count, capacity), np.uint16),
        bounds=np.empty((count, offsets + 1), np.int32),
    )
    run_ranges(cpu_kernels.list_pairs, count, rows.numpy(), int(rows.max()) + 1, tiles, grain=16)
    return tiles


def forward(
    x: Tensor,
    weight: Tensor,
    neighbours: Neighbours,
    residual: Tensor | None = None,
    norm: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """The norm is applied as a tile's inputs are gathered, and the residual as its outputs are written."""
    tiles, c_out = neighbours.layout(_arrange_tiles), weight.shape[2]
    weight = pad(weight, (0, -c_out % WIDTH)) if c_out % WIDTH else weight
    out = torch.empty(neighbours.rows.shape[1], c_out, dtype=torch.float32)
    panels = weight.unflatten(2, (-1, WIDTH)).permute(2, 0, 1, 3)
    if packed := _packs(x):
        x, norm = x if norm is None else _activated(x, norm), None
        operands = _bits(x).view(np.float32), _bits(panels.unflatten(2, (-1, 2)).mT).view(np.float32)[..., 0]
    else:
        operands = _array(x), _array(panels)
    arrays = (
        *operands,
        _NOTHING if norm is None else _array(torch.stack(norm)),
        _NOTHING if residual is None else _array(residual),
        out.numpy(),
    )
    run_ranges(cpu_kernels.forward, len(tiles.counts), tiles, *arrays, int(tiles.counts.max()), packed, grain=1)
    return out.to(x.dtype)


def weight_gradient(x: Tensor, gradient: Tensor, neighbours: Neighbours) -> Tensor:
    """float32 [K, c_in, c_out]. Each thread sums a fixed share of the tiles, so the result is repeatable."""
    tiles, c_in, c_out = neighbours.layout(_arrange_tiles), x.shape[1], gradient.shape[1]
    count, kernel = len(tiles.counts), cpu_kernels.packed_weight_gradient if _packs(x) else cpu_kernels.weight_gradient
    arrays = [_bits(tensor) if _packs(x) else _array(tensor) for tensor in (x, gradient)]
    parts = min(thread_count(), count)
    shape = parts, -(-c_out // WIDTH), len(neighbours.rows), -(-c_in // ROWS), ROWS, WIDTH
    sums = torch.zeros(shape, dtype=torch.float32)

    def add(part: int) -> None:
        span = count * part // parts, count * (part + 1) // parts
        kernel(*span, tiles, *arrays, sums[part].numpy(), int(tiles.counts.max()))

    thread_map(add, range(parts))
    return sums.sum(0).flatten(2, 3).permute(1, 2, 0, 3).flatten(2)[:, :c_in, :c_out]


@cache
def _steps(size: int) -> np.ndarray:
    """uint8 [size³, BLOCK³, 2]: which of the 27 blocks around, and which cell of it, lies at an offset from a cell."""
    offsets, cells = (np.indices((side,) * 3).reshape(3, -1) for side in (size, BLOCK))
    blocks, places = np.divmod(offsets[:, :, None] - size // 2 + cells[:, None, :], BLOCK)
    steps = np.ravel_multi_index(tuple(blocks + 1), (3,) * 3), np.ravel_multi_index(tuple(places), (BLOCK,) * 3)
    return np.stack(steps, 2).astype(np.uint8)


def find_neighbours(voxels: Tensor, size: int) -> Tensor:
    """As `morton.search_neighbours`, but without searching: the neighbours of blocks lead to those of their voxels."""
    if len(voxels) < 128 or size // 2 > BLOCK:
        return morton.search_neighbours(voxels, size)
    blocks = np.empty_like(voxels.int().numpy(), order="C")
    block, cell = np.empty((2, len(voxels)), np.int32)
    count = cpu_kernels.find_blocks(voxels.int().contiguous().numpy(), BLOCK, blocks, block, cell)
    around = find_neighbours(torch.from_numpy(blocks[:count]), 3).remainder_(count + 1).T.contiguous()
    members = np.full((count + 1, BLOCK**3), -1, np.int32)
    members[block, cell] = np.arange(len(voxels))
    rows = torch.empty(size**3, len(voxels), dtype=torch.int32)
    arrays = block, cell, around.numpy(), members, _steps(size), rows.numpy()
    run_ranges(cpu_kernels.look_up_neighbours, len(voxels), *arrays, grain=8192)
    return rows
