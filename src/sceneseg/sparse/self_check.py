"""GPU kernels are compiled on the user's machine, for a card we may never have seen, so they are checked there."""

from functools import cache, partial

import torch

from sceneseg.geometry.twins import is_right
from sceneseg.sparse import reference
from sceneseg.sparse.kernel_map import Neighbours

TOLERANCE = {torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1.5e-2}  # relative to the result's norm


@cache
def triton_is_right(device: torch.device, dtype: torch.dtype, c_in: int, c_out: int, *, gradient: bool) -> bool:
    """Whether the forward kernel, or the weight gradient's, matches the reference for this shape. Warns if not."""
    find_error = partial(_error, device, dtype, c_in, c_out, gradient)
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        return is_right(f"The Triton convolution on {device} in {dtype}", find_error, TOLERANCE[dtype], "plain PyTorch")


def _error(device: torch.device, dtype: torch.dtype, c_in: int, c_out: int, gradient: bool) -> float:
    """On a table with full, patchy and empty offsets and a ragged last tile, against the reference in float64."""
    from sceneseg.sparse import gpu

    generator = torch.Generator().manual_seed(0)
    inputs, outputs, density = 211, 2100 if gradient else 300, torch.tensor([0.5, 0.0, 1.0, 0.02, 0.3])[:, None]
    rows = torch.randint(inputs, (len(density), outputs), generator=generator, dtype=torch.int32)
    rows[torch.rand(rows.shape, generator=generator) >= density] = -1
    rows = rows.to(device)
    neighbours = Neighbours(rows, {gpu.arrange_tiles: gpu.group_tiles(rows)})  # as a large table would be
    x, weight, y = (
        torch.randn(shape, generator=generator).to(device, dtype)
        for shape in ((inputs, c_in), (len(rows), c_in, c_out), (outputs, c_out))
    )
    if gradient:
        actual = gpu.weight_gradient(x, y, neighbours)
        expected = reference.weight_gradient(x.double(), y.double(), neighbours)
    else:
        actual = gpu.forward(x, weight, neighbours, y)
        expected = reference.forward(x.double(), weight.double(), neighbours, y.double())
    return float((actual - expected).norm() / expected.norm())
