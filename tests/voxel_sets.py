"""Small voxel sets, and convolution on a dense grid to compare with."""

import torch
from torch.nn import functional

from sceneseg.sparse import voxelize


def random_voxels(seed, count=300, side=9, batches=2):
    generator = torch.Generator().manual_seed(seed)
    batch = torch.randint(batches, (count, 1), generator=generator)
    return voxelize(torch.cat([batch, torch.randint(side, (count, 3), generator=generator)], 1))[0]


def dense_convolution(kind, x, weight, inputs, outputs, side):
    """`kind` is "same", "down" or "up"; `side` is the size of the input grid."""
    size = round(len(weight) ** (1 / 3))
    grid = x.new_zeros(int(inputs[:, 0].max()) + 1, side, side, side, x.shape[1])
    grid = grid.index_put(tuple(inputs.T.long()), x).movedim(4, 1)
    kernel = weight.unflatten(0, (size, size, size)).permute(4, 3, 0, 1, 2)
    if kind == "up":
        out = functional.conv_transpose3d(grid, kernel.transpose(0, 1), stride=2, output_padding=1)
    else:
        out = (
            functional.conv3d(grid, kernel, stride=2)
            if kind == "down"
            else functional.conv3d(grid, kernel, padding="same")
        )
    return out.movedim(1, 4)[tuple(outputs.T.long())]


def relative_error(actual, expected):
    return float((actual.detach().double() - expected.detach()).norm() / expected.detach().double().norm())
