"""Implicit-GEMM kernels. Channel counts are multiples of 32, and every array is contiguous."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["outputs", "offsets", "has_residual"])
def forward(
    x: tl.tensor,  # [inputs, c_in]
    weight: tl.tensor,  # [offsets, c_in, c_out]
    residual: tl.tensor,  # [outputs, c_out]; read only if `has_residual`
    out: tl.tensor,  # [outputs, c_out]
    sources: tl.tensor,  # [tiles, offsets, ROWS]; this and the next three are a `Tiles`
    used: tl.tensor,
    counts: tl.tensor,
    order: tl.tensor,
    outputs: tl.tensor,
    offsets: tl.tensor,
    has_residual: tl.tensor,
    c_in: tl.tensor,
    c_out: tl.tensor,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """One program computes WIDTH channels of a tile of outputs, visiting only the offsets that the tile uses."""
    blocks = tl.cdiv(c_out, WIDTH)
    tile = tl.program_id(0) // blocks
    columns = tl.program_id(0) % blocks * WIDTH + tl.arange(0, WIDTH)
    lanes = tl.arange(0, ROWS)
    chunks = c_in // DEPTH
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    # Offsets and input channels share one loop, so that its loads are pipelined throughout.
    for step in range(tl.load(counts + tile) * chunks):
        slot = tile.to(tl.int64) * offsets + step // chunks
        channels = step % chunks * DEPTH + tl.arange(0, DEPTH)
        source = tl.load(sources + slot * ROWS + lanes)
        offset = tl.load(used + slot)
        left = tl.load(x + source.to(tl.int64)[:, None] * c_in + channels[None, :], source[:, None] >= 0, other=0.0)
        matrix = weight + (offset * c_in + channels[:, None]) * c_out
        right = tl.load(matrix + columns[None, :], columns[None, :] < c_out, other=0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    rows = tl.load(order + tile * ROWS + lanes)
    places = rows.to(tl.int64)[:, None] * c_out + columns[None, :]
    inside = (rows[:, None] < outputs) & (columns[None, :] < c_out)
    total += tl.load(residual + places, inside & (has_residual != 0), other=0.0).to(tl.float32)
    tl.store(out + places, total.to(out.dtype.element_ty), inside)


@triton.jit
def weight_gradient(
    x: tl.tensor,  # [inputs, c_in]
    gradient: tl.tensor,  # [outputs, c_out]
    out: tl.tensor,  # float32 [parts, offsets, c_in, c_out]
    sources: tl.tensor,  # this and the next two are a `Pairs`
    targets: tl.tensor,
    bounds: tl.tensor,
    c_in: tl.tensor,
    c_out: tl.tensor,
    PAIRS: tl.constexpr,
    WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """One program sums a square of one offset's matrix over one part of its pairs. No atomics, so it is repeatable."""
    blocks = tl.cdiv(c_out, WIDTH)
    rows = tl.program_id(0) // blocks * WIDTH + tl.arange(0, WIDTH)
    columns = tl.program_id(0) % blocks * WIDTH + tl.arange(0, WIDTH)
    offset, part = tl.program_id(1), tl.program_id(2)
    begin, end = tl.load(bounds + offset), tl.load(bounds + offset + 1)
    share = tl.cdiv(end - begin, tl.num_programs(2) * PAIRS) * PAIRS
    begin += part * share
    end = tl.minimum(end, begin + share)
    total = tl.zeros((WIDTH, WIDTH), tl.float32)
    for start in range(begin, end, PAIRS):
        pairs = start + tl.arange(0, PAIRS)
        live = pairs < end
        source = tl.load(sources + pairs, live, other=0).to(tl.int64)
        target = tl.load(targets + pairs, live, other=0).to(tl.int64)
        left = tl.load(x + source[:, None] * c_in + rows[None, :], live[:, None] & (rows[None, :] < c_in), other=0.0)
        right = tl.load(
            gradient + target[:, None] * c_out + columns[None, :], live[:, None] & (columns[None, :] < c_out), other=0.0
        )
        total = tl.dot(tl.trans(left), right, total, input_precision=PRECISION)
    matrix = out + (part * tl.num_programs(1) + offset).to(tl.int64) * c_in * c_out
    inside = (rows[:, None] < c_in) & (columns[None, :] < c_out)
    tl.store(matrix + rows[:, None] * c_out + columns[None, :], total, inside)
