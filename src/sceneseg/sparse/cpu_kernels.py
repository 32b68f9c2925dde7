"""Serial numba kernels over ranges of tiles. A tile is a run of outputs whose inputs and sums stay in cache.

Numba's cache watches only this file: after changing `simd.py`, touch this one.
"""

from typing import NamedTuple

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.sparse.simd import ROWS, WIDTH, add_outer_products, add_products


class Tiles(NamedTuple):
    """A table as lists of pairs. Each offset's list is padded to a multiple of ROWS with pairs for a spare row."""

    size: int  # outputs in a tile, and the number of the spare row
    inputs: np.ndarray  # int32 [tiles, capacity]: the distinct input rows that a tile reads
    counts: np.ndarray  # int32 [tiles]: how many there are
    sources: np.ndarray  # uint16 [tiles, capacity]: places in `inputs`
    targets: np.ndarray  # uint16 [tiles, capacity]: outputs, counted from the tile's first
    bounds: np.ndarray  # int32 [tiles, K + 1]: where each offset's pairs begin


@njit(cache=True, nogil=True)
def list_pairs(start: int, stop: int, rows: np.ndarray, inputs: int, tiles: Tiles) -> None:
    """Fill `tiles`. The inner loops have no branches, which would be mispredicted half the time."""
    places = np.zeros(inputs, np.int32)  # 1 + an input's place among those of all tiles so far
    found = np.empty(tiles.size, np.int32)
    listed = 0
    for tile in range(start, stop):
        sources, targets, distinct = tiles.sources[tile], tiles.targets[tile], tiles.inputs[tile]
        earlier, pairs = listed, 0
        for offset in range(len(rows)):
            tiles.bounds[tile, offset] = pairs
            column, count = rows[offset, tile * tiles.size : (tile + 1) * tiles.size], 0
            for target in range(len(column)):
                found[np.uintp(count)] = column[target]
                targets[np.uintp(pairs + count)] = target
                count += column[target] >= 0
            for pair in range(count):
                row = np.uintp(found[pair])
                new = places[row] <= earlier
                distinct[np.uintp(listed - earlier)] = row
                listed += new
                places[row] = max(places[row], listed * new)
                sources[np.uintp(pairs + pair)] = places[row] - earlier - 1
            pairs += count
            while pairs % ROWS:
                sources[pairs], targets[pairs] = 0, tiles.size
                pairs += 1
        tiles.bounds[tile, len(rows)] = pairs
        tiles.counts[tile] = listed - earlier


@njit(cache=True, nogil=True)
def _scratch(size: int) -> np.ndarray:
    """Zeros that begin on a cache line."""
    values = np.zeros(size + 16, np.float32)
    return values[-np.intp(values.ctypes.data) % 64 // 4 :]


@njit(cache=True, nogil=True)
def _gather(local: np.ndarray, x: np.ndarray, rows: np.ndarray, norm: np.ndarray) -> None:
    """Copy rows of x, through relu(x * norm[0] + norm[1]) unless `norm` is empty."""
    depth = x.shape[1]
    for place in range(len(rows)):
        row, begin = np.uintp(rows[place]), np.uintp(place * depth)
        if len(norm):
            for channel in range(depth):
                value = x[row, channel] * norm[0, channel] + norm[1, channel]
                local[begin + np.uintp(channel)] = np.float32(0) if value < 0 else value
        else:
            for channel in range(depth):
                local[begin + np.uintp(channel)] = x[row, channel]


@njit(cache=True, nogil=True)
def activate_bfloat16(start: int, stop: int, x: np.ndarray, norm: np.ndarray, out: np.ndarray) -> None:
    """relu(x * norm[0] + norm[1]) for the uint16 bits of bfloat16 values, which are the upper halves of float32."""
    for row in range(np.uintp(start), np.uintp(stop)):
        for channel in range(x.shape[1]):
            value = np.uint32(x[row, channel] << 16).view(np.float32) * norm[0, channel] + norm[1, channel]
            bits = np.float32(0 if value < 0 else value).view(np.uint32)
            out[row, channel] = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # to the nearest, ties to even


@njit(cache=True, nogil=True)
def _flush(sums: np.ndarray, residual: np.ndarray, out: np.ndarray, start: int, stop: int, column: int) -> None:
    """Write one panel of a tile, adding `residual` unless it is empty, and clear the sums."""
    width = min(WIDTH, out.shape[1] - column)
    for row in range(stop - start):
        for lane in range(width):
            place = np.uintp(start + row), np.uintp(column + lane)
            value = sums[np.uintp(row * WIDTH + lane)]
            out[place] = value + residual[place] if len(residual) else value
    sums[:] = 0


@njit(cache=True, nogil=True)
def forward(
    start: int,
    stop: int,
    tiles: Tiles,
    x: np.ndarray,  # [inputs, c_in]
    panels: np.ndarray,  # [c_out / WIDTH, K, c_in, WIDTH]
    norm: np.ndarray,  # [2, c_in], or empty
    residual: np.ndarray,  # [outputs, c_out], or empty
    out: np.ndarray,  # [outputs, c_out]
    most: int,  # the largest of tiles.counts
    packed: bool,  # x and panels hold two bfloat16 input channels in each value
) -> None:
    depth = x.shape[1]
    local, sums = _scratch(most * depth), _scratch((tiles.size + 1) * WIDTH)
    for tile in range(start, stop):
        sources, targets, bounds = tiles.sources[tile], tiles.targets[tile], tiles.bounds[tile]
        _gather(local, x, tiles.inputs[tile, : tiles.counts[tile]], norm)
        for panel in range(len(panels)):
            for offset in range(panels.shape[1]):
                matrix = panels[panel, offset]
                for pair in range(bounds[offset], bounds[offset + 1], ROWS):
                    add_products(sums, local, depth, matrix, sources, targets, pair, packed)
            _flush(sums, residual, out, tile * tiles.size, min((tile + 1) * tiles.size, len(out)), panel * WIDTH)


@njit(cache=True, nogil=True)
def weight_gradient(
    start: int,
    stop: int,
    tiles: Tiles,
    x: np.ndarray,  # [inputs, c_in]
    gradient: np.ndarray,  # [outputs, c_out]
    panels: np.ndarray,  # [c_out / WIDTH, K, c_in / ROWS, ROWS, WIDTH], added to; rows past c_in are meaningless
    most: int,
) -> None:
    depth, no_norm = x.shape[1], np.empty((0, 0), np.float32)
    local, y = _scratch(most * depth + ROWS), _scratch((tiles.size + 1) * WIDTH)
    for tile in range(start, stop):
        bounds = tiles.bounds[tile]
        _gather(local, x, tiles.inputs[tile, : tiles.counts[tile]], no_norm)
        for panel in range(len(panels)):
            for target in range(min(tiles.size, len(gradient) - tile * tiles.size)):
                for lane in range(min(WIDTH, gradient.shape[1] - panel * WIDTH)):
                    y[target * WIDTH + lane] = gradient[tile * tiles.size + target, np.uintp(panel * WIDTH + lane)]
            for offset in range(panels.shape[1]):
                sources, targets = tiles.sources[tile, bounds[offset] :], tiles.targets[tile, bounds[offset] :]
                count = bounds[offset + 1] - bounds[offset]
                for block in range(panels.shape[2] if count else 0):
                    add_outer_products(
                        panels[panel, offset, block], local[block * ROWS :], depth, y, sources, targets, count, False
                    )


@njit(cache=True, nogil=True)
def _pack(packed: np.ndarray, stride: int, values: np.ndarray, rows: np.ndarray, count: int) -> None:
    """Interleave each two of the first `count` `rows` of bfloat16 `values`. Row -1 is zeros."""
    for place in range(count // 2):
        low, high, begin = rows[2 * place], rows[2 * place + 1], np.uintp(place * stride)
        mask = np.uint32(0xFFFF * (low >= 0) + 0xFFFF0000 * (high >= 0))
        low, high = np.uintp(max(low, 0)), np.uintp(max(high, 0))
        for channel in range(values.shape[1]):
            both = np.uint32(values[low, channel]) | np.uint32(np.uint32(values[high, channel]) << np.uint32(16))
            packed[begin + np.uintp(channel)] = np.uint32(both) & mask


@njit(cache=True, nogil=True)
def packed_weight_gradient(
    start: int, stop: int, tiles: Tiles, x: np.ndarray, gradient: np.ndarray, panels: np.ndarray, most: int
) -> None:
    """As `weight_gradient`, for the uint16 bits of bfloat16 values. Each product takes two pairs."""
    depth, width, room = panels.shape[2] * ROWS, len(panels) * WIDTH, tiles.size + ROWS
    left, right = _scratch(room * depth), _scratch(room * width)
    left_bits, right_bits = left.view(np.uint32), right.view(np.uint32)
    inputs, outputs = np.empty(room, np.int32), np.empty(room, np.int32)
    steps = np.arange(room)
    right_steps = steps * len(panels)
    for tile in range(start, stop):
        for offset in range(panels.shape[1]):
            first = tiles.bounds[tile, offset]
            count = tiles.bounds[tile, offset + 1] - first
            for pair in range(count):
                target = tiles.targets[tile, first + pair]
                real = target < tiles.size
                inputs[pair] = tiles.inputs[tile, tiles.sources[tile, first + pair]] if real else -1
                outputs[pair] = tile * tiles.size + target if real else -1
            _pack(left_bits, depth, x, inputs, count)
            _pack(right_bits, width, gradient, outputs, count)
            for panel in range(len(panels) if count else 0):
                for block in range(panels.shape[2]):
                    rows, columns = left[block * ROWS :], right[panel * WIDTH :]
                    sums = panels[panel, offset, block]
                    add_outer_products(sums, rows, depth, columns, steps, right_steps, count // 2, True)


@njit(cache=True, nogil=True)
def find_blocks(voxels: np.ndarray, side: int, blocks: np.ndarray, block: np.ndarray, cell: np.ndarray) -> int:
    """List the blocks, of a power-of-two side, that sorted voxels occupy; note each voxel's block and cell."""
    count = 0
    for voxel in range(len(voxels)):
        batch, x, y, z = voxels[voxel, 0], voxels[voxel, 1], voxels[voxel, 2], voxels[voxel, 3]
        moved = (x ^ voxels[voxel - 1, 1]) | (y ^ voxels[voxel - 1, 2]) | (z ^ voxels[voxel - 1, 3])
        if voxel == 0 or moved >= side or batch != voxels[voxel - 1, 0]:
            blocks[count, 0], blocks[count, 1], blocks[count, 2], blocks[count, 3] = (
                batch,
                x // side,
                y // side,
                z // side,
            )
            count += 1
        block[voxel], cell[voxel] = count - 1, ((x & side - 1) * side + (y & side - 1)) * side + (z & side - 1)
    return count


@njit(cache=True, nogil=True)
def look_up_neighbours(
    start: int,
    stop: int,
    block: np.ndarray,  # int32 [V]: each voxel's block
    cell: np.ndarray,  # int32 [V]: its place in the block
    around: np.ndarray,  # int32 [blocks, 27]: the blocks around a block; the last is empty
    members: np.ndarray,  # int32 [blocks + 1, cells]: voxel rows, or -1
    steps: np.ndarray,  # uint8 [K, cells, 2]: the block around, and the cell in it, at an offset from a cell
    rows: np.ndarray,  # int32 [K, V]
) -> None:
    for first in range(start, stop, 1024):
        for offset in range(len(rows)):
            for voxel in range(np.uintp(first), np.uintp(min(first + 1024, stop))):
                place = np.uintp(cell[voxel])
                other = np.uintp(around[np.uintp(block[voxel]), steps[offset, place, 0]])
                rows[offset, voxel] = members[other, steps[offset, place, 1]]
