"""Matrix products in the narrowest numbers that the hardware multiplies natively. Emulating them is slower."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from sceneseg.network import cpu_inference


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
        weight = torch.cat(list(weights)).float()
        self.scales = _largest(weight)[:, 0] / 127
        self.packed = torch.ops.onednn.qlinear_prepack(weight.div_(self.scales[:, None]).round_().to(torch.int8), None)
        self.zeros, self.bias = torch.zeros(len(weight), dtype=torch.long), torch.cat(list(biases)).to(dtype)

    def __call__(self, x: Tensor) -> Tensor:
        dtype = self.bias.dtype
        rows = x.to(dtype).reshape(-1, x.shape[-1])
        steps = _largest(rows) / 126
        # oneDNN has fast kernels for unsigned input only.
        levels = (rows / steps).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)
        sums = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, sums, steps, out=sums).reshape(*x.shape[:-1], -1)


@cache
def _int8_works() -> bool:
    """`Int8Product` calls private operators of torch, which any release may change."""
    weight = torch.linspace(-1, 1, 64).reshape(8, 8)
    try:
        product = Int8Product([weight], [torch.zeros(8)], torch.float32)(weight)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return torch.allclose(product, weight @ weight.T, atol=0.1)


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-12)
