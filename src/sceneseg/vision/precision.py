"""Matrix products in the narrowest numbers that the hardware multiplies natively. Emulating them is slower."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from sceneseg.core.jit import njit
from sceneseg.network import cpu_inference

_ZERO = 128  # oneDNN has fast kernels for unsigned input only
_LEAST_BITS = 0x2B800000  # those of 2 ** -40, which keeps the step of a row of zeros above zero


@dataclass(frozen=True)
class Precision:
    dtype: torch.dtype
    int8: bool = False  # for the products inside the image tower's layers

    @classmethod
    def fastest(cls, device: torch.device) -> "Precision":
        if device.type != "cpu":
            return cls(torch.float16)
        has: dict = getattr(torch.cpu, "get_capabilities", dict)() if torch.backends.mkldnn.is_available() else {}
        # Without VNNI, sums of 8-bit products saturate.
        int8 = bool(has.get("avx512_vnni") or has.get("avx_vnni")) and _int8_works()
        return cls(torch.bfloat16 if has.get("avx512_bf16") else torch.float32, int8)


class Product:
    """x @ weight.T + bias, for one or more layers that read the same x."""

    def __init__(
        self, weights: Sequence[Tensor], biases: Sequence[Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.weight = torch.cat([weight.flatten(1).to(device, dtype) for weight in weights])
        self.bias = torch.cat(list(biases)).to(device, dtype) if biases else None

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.to(self.weight.dtype).reshape(1, -1, x.shape[-1])
        return cpu_inference.linear(rows, self.weight, self.bias).reshape(*x.shape[:-1], -1)


class Int8Product:
    """The same in 8 bits on oneDNN. Each token has its own scale, because a few are far larger than the rest."""

    def __init__(self, weights: Sequence[Tensor], biases: Sequence[Tensor], dtype: torch.dtype) -> None:
        levels, steps = quantize(torch.cat(list(weights)).float())
        self.packed = torch.ops.onednn.qlinear_prepack(levels.bitwise_xor_(_ZERO).view(torch.int8), None)
        self.scales, self.zeros = steps[:, 0], torch.zeros(len(levels), dtype=torch.long)
        self.bias = torch.cat(list(biases)).to(dtype)

    def __call__(self, x: Tensor) -> Tensor:
        dtype = self.bias.dtype
        levels, steps = quantize(x.reshape(-1, x.shape[-1]))
        sums = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, sums, steps.to(dtype), out=sums).reshape(*x.shape[:-1], -1)


@cache
def _int8_works() -> bool:
    """`Int8Product` calls private operators of torch, which any release may change."""
    weight = torch.linspace(-1, 1, 64).reshape(8, 8)
    try:
        product = Int8Product([weight], [torch.zeros(8)], torch.float32)(weight)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return torch.allclose(product, weight @ weight.T, atol=0.1)


def quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    """uint8 levels [R, C] and float32 steps [R, 1], such that float32 or bfloat16 `rows` = (levels - 128) * steps."""
    levels, steps = torch.empty(rows.shape, dtype=torch.uint8), torch.empty(len(rows), 1)
    bits = rows.contiguous().view(torch.uint16 if rows.dtype == torch.bfloat16 else torch.uint32)
    _quantize(bits.numpy(), levels.numpy(), steps.numpy())
    return levels, steps


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _quantize(bits: np.ndarray, levels: np.ndarray, steps: np.ndarray) -> None:
    """One pass, where torch takes six. A bfloat16 is the upper half of a float32, and magnitudes sort as integers."""
    shift = np.uint32(32 - 8 * bits.itemsize)
    for row in range(len(bits)):
        largest = np.uint32(_LEAST_BITS)
        for column in range(bits.shape[1]):
            largest = max(largest, np.uint32((bits[row, column] << shift) & 0x7FFFFFFF))
        exact = np.float32(np.uint32(largest).view(np.float32) / 126)
        step = np.uint32(exact.view(np.uint32) & 0xFFFF0000).view(np.float32)  # a bfloat16, at most 1/128 finer
        steps[row, 0], inverse = step, np.float32(1) / step
        for column in range(bits.shape[1]):
            value = np.uint32(bits[row, column] << shift).view(np.float32)
            levels[row, column] = np.int32(value * inverse + np.float32(_ZERO + 0.5))
