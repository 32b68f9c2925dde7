"""UniSeg3D's sparse U-Net."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sceneseg.network.layers import ActivatedConv, Norm, kernel
from sceneseg.sparse import KernelMap, Level, convolve


class Block(nn.Module):
    """A pre-activation residual block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = ActivatedConv(27, inputs, outputs)
        self.second = ActivatedConv(27, outputs, outputs)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: Tensor, kernel_map: KernelMap) -> Tensor:
        return self.second(self.first(x, kernel_map), kernel_map, residual=self.shortcut(x))


class Stage(nn.Module):
    """One level of the U, holding the levels below it."""

    def __init__(self, channels: Sequence[int], blocks: int) -> None:
        super().__init__()
        width = channels[0]
        self.head = nn.ModuleList(Block(width, width) for _ in range(blocks))
        if len(channels) > 1:
            self.down = ActivatedConv(8, width, channels[1])
            self.inner = Stage(channels[1:], blocks)
            self.up = ActivatedConv(8, channels[1], width)
            self.tail = nn.ModuleList(Block(width if index else 2 * width, width) for index in range(blocks))

    def forward(self, x: Tensor, pyramid: Sequence[Level]) -> Tensor:
        level = pyramid[0]
        for block in self.head:
            x = block(x, level.same)
        if len(pyramid) > 1:
            x = torch.cat([x, self.up(self.inner(self.down(x, level.down), pyramid[1:]), level.up)], 1)
            for block in self.tail:
                x = block(x, level.same)
        return x


class UNet(nn.Module):
    def __init__(self, inputs: int, channels: Sequence[int], blocks: int) -> None:
        super().__init__()
        self.stem = kernel(27, inputs, channels[0])
        self.top = Stage(channels, blocks)
        self.norm = Norm(channels[0], eps=1e-4)

    def forward(self, features: Tensor, pyramid: Sequence[Level]) -> Tensor:
        """[V, inputs] to [V, channels[0]]."""
        return self.norm(self.top(convolve(features, self.stem, pyramid[0].same), pyramid)).relu_()
