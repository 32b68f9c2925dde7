"""The one convolution operator, over every backend."""

from torch import Tensor

from sceneseg.sparse import reference
from sceneseg.sparse.kernel_map import KernelMap


def convolve(x, weight, kernel_map: KernelMap, *, scale=None, shift=None, residual=None) -> Tensor:
    if scale is not None:
        x = reference.activate(x, scale, shift)
    return reference.forward(x, weight, kernel_map.forward, residual)
