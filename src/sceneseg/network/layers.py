"""The sparse layers that U-Nets are made of."""

import torch
from torch import Tensor, distributed, nn

from sceneseg.sparse import KernelMap, convolve


class Norm(nn.BatchNorm1d):
    """BatchNorm over voxels. In distributed training the statistics cover every process, on any device."""

    def forward(self, x: Tensor) -> Tensor:
        alone = not (distributed.is_available() and distributed.is_initialized()) or distributed.get_world_size() == 1
        if not self.training or (alone and len(x) > 1):
            return super().forward(x)
        values = x.double()
        sums = torch.cat([values.sum(0), values.square().sum(0), values.new_full((1,), len(x))])
        if not alone:
            from torch.distributed.nn.functional import all_reduce

            sums = all_reduce(sums)
        count = sums[-1].detach()
        mean, mean_square = (sums[:-1] / count).chunk(2)
        variance = (mean_square - mean.square()).clamp(min=0)
        with torch.no_grad():
            running_mean, running_variance = self._statistics()
            running_mean.lerp_(mean.float(), self.momentum or 0.0)
            running_variance.lerp_((variance * count / (count - 1).clamp(min=1)).float(), self.momentum or 0.0)
        scale, shift = self._affine(mean.float(), variance.float())
        return (x * scale + shift).to(x.dtype)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The scale and shift that the norm amounts to at inference."""
        return self._affine(*self._statistics())

    def _statistics(self) -> tuple[Tensor, Tensor]:
        return self.get_buffer("running_mean"), self.get_buffer("running_var")

    def _affine(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        scale = self.weight * torch.rsqrt(variance + self.eps)
        return scale, self.bias - mean * scale


def kernel(offsets: int, inputs: int, outputs: int) -> nn.Parameter:
    """Convolution weights [offsets, inputs, outputs], initialised as torch's dense convolutions are."""
    bound = (offsets * inputs) ** -0.5
    return nn.Parameter(torch.empty(offsets, inputs, outputs).uniform_(-bound, bound))


class ActivatedConv(nn.Module):
    """Norm, ReLU, convolution: one fused call at inference."""

    def __init__(self, offsets: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm = Norm(inputs, eps=1e-4)
        self.weight = kernel(offsets, inputs, outputs)

    def forward(self, x: Tensor, kernel_map: KernelMap, residual: Tensor | None = None) -> Tensor:
        if self.training or torch.is_grad_enabled():
            return convolve(self.norm(x).relu_(), self.weight, kernel_map, residual=residual)
        scale, shift = self.norm.folded()
        return convolve(x, self.weight, kernel_map, scale=scale, shift=shift, residual=residual)
