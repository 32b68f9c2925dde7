"""MinkUNet18A (Choy et al. 2019), as OpenScene and Diff2Scene use it, on our sparse convolution."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sceneseg.network.layers import Norm, kernel
from sceneseg.sparse import KernelMap, build_pyramid, convolve, submanifold_map

PLANES = (32, 64, 128, 256, 128, 128, 96, 96)  # four stages down, four up; the stem is as wide as the first
LEVELS = 5


class NormedConv(nn.Module):
    """Convolution, then norm."""

    def __init__(self, offsets: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.norm = kernel(offsets, inputs, outputs), Norm(outputs)

    def forward(self, x: Tensor, kernel_map: KernelMap) -> Tensor:
        return self.norm(convolve(x, self.weight, kernel_map))


class Block(nn.Module):
    """A post-activation residual block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = NormedConv(27, inputs, outputs), NormedConv(27, outputs, outputs)
        projection = () if inputs == outputs else (nn.Linear(inputs, outputs, bias=False), Norm(outputs))
        self.shortcut = nn.Sequential(*projection)

    def forward(self, x: Tensor, kernel_map: KernelMap) -> Tensor:
        return (self.second(self.first(x, kernel_map).relu_(), kernel_map) + self.shortcut(x)).relu_()


class Stage(nn.Module):
    """A change of resolution to `middle` channels, the join with `skip` channels, and two blocks."""

    def __init__(self, inputs: int, middle: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.resample = NormedConv(8, inputs, middle)
        self.blocks = nn.ModuleList([Block(middle + skip, outputs), Block(outputs, outputs)])

    def forward(self, x: Tensor, across: KernelMap, same: KernelMap, skip: Tensor | None = None) -> Tensor:
        x = self.resample(x, across).relu_()
        x = x if skip is None else torch.cat([x, skip], 1)
        for block in self.blocks:
            x = block(x, same)
        return x


class MinkUNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, planes: Sequence[int] = PLANES) -> None:
        super().__init__()
        widths = [planes[0], *planes]
        self.stem = NormedConv(125, inputs, widths[0])
        self.down = nn.ModuleList(Stage(widths[i], widths[i], 0, widths[i + 1]) for i in range(4))
        self.up = nn.ModuleList(Stage(widths[i], widths[i + 1], widths[7 - i], widths[i + 1]) for i in range(4, 8))
        self.final = nn.Linear(widths[-1], outputs, bias=False)

    def hidden(self, features: Tensor, voxels: Tensor) -> Tensor:
        """[V, planes[-1]], the input of `final`, for `voxels` [V, 4] from `voxelize`."""
        pyramid = build_pyramid(voxels, LEVELS)
        x, skips = self.stem(features, submanifold_map(voxels, 5)).relu_(), []
        for depth, stage in enumerate(self.down):
            skips.append(x)
            x = stage(x, pyramid[depth].down, pyramid[depth + 1].same)
        for level, stage in zip(pyramid[-2::-1], self.up, strict=True):
            x = stage(x, level.up, level.same, skips.pop())
        return x

    def forward(self, features: Tensor, voxels: Tensor) -> Tensor:
        return self.final(self.hidden(features, voxels))
