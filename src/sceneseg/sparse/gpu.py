"""The Triton backend: arranges a map for the kernels, without waiting for the device, and launches them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from sceneseg.sparse import reference, triton_kernels
from sceneseg.sparse.kernel_map import Neighbours

ALIGN = 32  # channels are padded to a multiple of this


@dataclass(frozen=True)
class Tuning:
    """Fixed launch settings, so that a run compiles a handful of kernels. `benchmarks/gpu_kernels.py` tunes them."""

    rows: int = 128  # outputs in a tile
    window: int = 15  # log2 of the outputs among which tiles are chosen; a small window stays in cache
    grouped_from: int = 1 << 21  # entries in a table
    warps: int = 4
    stages: int = 3
    pairs: int = 64  # pairs in one step of the weight gradient
    parts: int = 64  # most programs that share an offset's pairs
    gradient_warps: int = 4
    gradient_stages: int = 5


tuning = Tuning()


class Tiles(NamedTuple):
    """Outputs grouped so that the members of a tile use much the same offsets. All int32."""

    sources: Tensor  # [tiles, K, rows]: input rows, or -1, for each entry of `used`
    used: Tensor  # [tiles, K]: a tile's offsets, those that it uses first
    counts: Tensor  # [tiles]: how many it uses
    order: Tensor  # [tiles * rows]: output rows; those past the last are padding


class Pairs(NamedTuple):
    """Every (input, output) pair, offset by offset. All int32."""

    sources: Tensor
    targets: Tensor
    bounds: Tensor  # [K + 1]


def arrange_tiles(rows: Tensor) -> Tiles:
    """A small table is left in its order: grouping it would take the host longer than it saves the device."""
    if rows.numel() >= tuning.grouped_from:
        return group_tiles(rows)
    sources = pad(rows, (0, -rows.shape[1] % tuning.rows), value=-1).view(len(rows), -1, tuning.rows).transpose(0, 1)
    tiles, offsets, _ = sources.shape
    numbers = torch.arange(max(offsets, tiles * tuning.rows), dtype=torch.int32, device=rows.device)
    used = numbers[:offsets].expand(tiles, -1).contiguous()
    return Tiles(sources.contiguous(), used, rows.new_full((tiles,), offsets), numbers[: tiles * tuning.rows])


def group_tiles(rows: Tensor) -> Tiles:
    rows = pad(rows, (0, -rows.shape[1] % tuning.rows), value=-1)
    offsets, outputs = rows.shape
    numbers = torch.arange(max(offsets, outputs), dtype=torch.int32, device=rows.device)
    pattern = ((rows[:31] >= 0) << numbers[: min(offsets, 31), None]).sum(0)
    pattern ^= pattern >> 1  # with the next lines, a rank in Gray code order: neighbours in it differ in few offsets
    for shift in (2, 4, 8, 16):
        pattern ^= pattern >> shift
    order = pattern.add_(numbers[:outputs] >> tuning.window, alpha=1 << 31).argsort(stable=True)
    sources = rows.index_select(1, order).view(offsets, -1, tuning.rows).transpose(0, 1)
    active = sources.amax(2) >= 0
    used = active.byte().argsort(dim=1, descending=True, stable=True)
    sources = sources.gather(1, used[:, :, None].expand_as(sources))
    return Tiles(sources.contiguous(), used.int().contiguous(), active.sum(1, dtype=torch.int32), order.int())


def list_pairs(rows: Tensor) -> Pairs:
    present = rows >= 0
    places = torch.nonzero_static(present.flatten(), size=rows.numel(), fill_value=0)[:, 0]  # sized without a wait
    bounds = pad(present.sum(1).cumsum(0, dtype=torch.int32), (1, 0))
    return Pairs(rows.flatten()[places], (places % rows.shape[1]).int(), bounds)


def _width(channels: int) -> int:
    """The block that covers the channels with least waste; the widest on a tie."""
    return 32 if channels == 32 else min((128, 64), key=lambda width: -channels % width)


def _precision(dtype: torch.dtype) -> str:
    """Three tensor-core products give float32's accuracy. Half types ignore this."""
    return "tf32x3" if dtype == torch.float32 else "tf32"


def forward_options(c_in: int, c_out: int, dtype: torch.dtype) -> dict[str, Any]:
    """What the forward kernel is compiled for, given padded channel counts."""
    width = _width(c_out)
    return {
        "ROWS": tuning.rows,
        "DEPTH": 64 if c_in % 64 == 0 and dtype != torch.float32 else 32,
        "WIDTH": width,
        "PRECISION": _precision(dtype),
        "num_warps": max(tuning.warps, tuning.rows * width // 2048),
        "num_stages": tuning.stages,
    }


def gradient_options(c_in: int, c_out: int, dtype: torch.dtype) -> dict[str, Any]:
    """What the weight gradient's kernel is compiled for, given padded channel counts."""
    width = min(_width(c_in), _width(c_out), 256 // dtype.itemsize)
    return {
        "PAIRS": tuning.pairs * 2 // dtype.itemsize,
        "WIDTH": width,
        "PRECISION": _precision(dtype),
        "num_warps": max(tuning.gradient_warps, width // 16),
        "num_stages": tuning.gradient_stages,
    }


def _padded(values: Tensor, axes: int = 1) -> Tensor:
    """Contiguous, with the last `axes` axes filled with zeros to a multiple of ALIGN."""
    margins = [margin for axis in range(axes) for margin in (0, -values.shape[-1 - axis] % ALIGN)]
    return (pad(values, margins) if any(margins) else values).contiguous()


def forward(
    x: Tensor,
    weight: Tensor,
    neighbours: Neighbours,
    residual: Tensor | None = None,
    norm: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """The norm is a pass of its own: inside the kernel it would be repeated for every neighbour."""
    channels, outputs = weight.shape[2], neighbours.rows.shape[1]
    x, weight = _padded(x if norm is None else reference.activate(x, *norm)), _padded(weight, 2)
    offsets, c_in, c_out = weight.shape
    tiles, options = neighbours.layout(arrange_tiles), forward_options(c_in, c_out, x.dtype)
    out = x.new_empty(outputs, c_out)
    added = out if residual is None else _padded(residual)
    grid = (len(tiles.counts) * -(-c_out // options["WIDTH"]),)
    with torch.cuda.device_of(x):
        triton_kernels.forward[grid](
            x, weight, added, out, *tiles, outputs, offsets, int(residual is not None), c_in, c_out, **options
        )
    return out if channels == c_out else out[:, :channels].contiguous()


def weight_gradient(x: Tensor, gradient: Tensor, neighbours: Neighbours) -> Tensor:
    """float32 [K, c_in, c_out]."""
    left, right = _padded(x), _padded(gradient)
    (offsets, outputs), c_in, c_out = neighbours.rows.shape, left.shape[1], right.shape[1]
    options = gradient_options(c_in, c_out, x.dtype)
    parts = min(tuning.parts, 1 + outputs // 2048)
    out = x.new_empty(parts, offsets, c_in, c_out, dtype=torch.float32)
    grid = (-(-c_in // options["WIDTH"]) * -(-c_out // options["WIDTH"]), offsets, parts)
    with torch.cuda.device_of(x):
        triton_kernels.weight_gradient[grid](left, right, out, *neighbours.layout(list_pairs), c_in, c_out, **options)
    return out.sum(0)[:, : x.shape[1], : gradient.shape[1]]
