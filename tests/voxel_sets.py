"""Small voxel sets, and convolution on a dense grid to compare with."""

import torch
from torch.nn import functional

from sceneseg.sparse import build_pyramid, convolve, submanifold_map, use_backend, voxelize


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


def all_maps(voxels, extent=None):
    level = build_pyramid(voxels, 2, extent)[0]
    return {"same": level.same, "down": level.down, "up": level.up, "wide": submanifold_map(voxels, 5)}


def assert_matches_reference(backend, kernel_map, c_in, c_out, dtype=torch.float32, tolerance=1e-5):
    """The output, every gradient and the fused inference path, against the reference in float64."""
    generator, device = torch.Generator().manual_seed(c_in), kernel_map.forward.rows.device
    outputs = (kernel_map.outputs, c_out)
    shapes = (kernel_map.inputs, c_in), (kernel_map.offsets, c_in, c_out), outputs, outputs, (c_in,), (c_in,)
    tensors = [torch.randn(shape, generator=generator).to(device, dtype) for shape in shapes]

    def run(name, precision):
        x, weight, residual, gradient, scale, shift = (tensor.to(precision).clone() for tensor in tensors)
        with use_backend(name):
            with torch.no_grad():
                fused = convolve(x, weight, kernel_map, scale=scale, shift=shift, residual=residual)
            leaves = [tensor.requires_grad_() for tensor in (x, weight, residual)]
            out = convolve(x, weight, kernel_map, residual=residual)
        return fused, out, *torch.autograd.grad(out, leaves, gradient)

    names = "fused", "output", "input gradient", "weight gradient", "residual gradient"
    for name, actual, expected in zip(names, run(backend, dtype), run("reference", torch.float64), strict=True):
        assert (actual.dtype, actual.shape) == (dtype, expected.shape), name
        assert relative_error(actual, expected) < tolerance, name
