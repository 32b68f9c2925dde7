import os
import platform
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from voxel_sets import all_maps, assert_matches_reference, dense_convolution, random_voxels, relative_error

from sceneseg.sparse import build_pyramid, convolve, use_backend, voxelize

KINDS = ["same", "wide", "down", "up"]
backends = pytest.mark.parametrize("backend", ["reference", "numba"])


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@backends
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("side", [10, 11])
def test_values_and_gradients_match_dense_convolution(backend, kind, side):
    voxels, extent = random_voxels(side, 700, side), (side,) * 3
    kernel_map, coarse = all_maps(voxels, extent)[kind], build_pyramid(voxels, 2, extent)[1].voxels
    grids = {"down": (voxels, coarse, side), "up": (coarse, voxels, side // 2)}.get(kind, (voxels, voxels, side))
    x = torch.randn(kernel_map.inputs, 5, requires_grad=True)
    weight = torch.randn(kernel_map.offsets, 5, 7, requires_grad=True)
    gradient = torch.randn(kernel_map.outputs, 7)
    with use_backend(backend):
        outputs = convolve(x, weight, kernel_map), dense_convolution(kind, x, weight, *grids)
    results = [(out, *torch.autograd.grad(out, (x, weight), gradient)) for out in outputs]
    for actual, expected in zip(*results, strict=True):
        assert relative_error(actual, expected) < 1e-5


@given(st.sampled_from(KINDS), st.integers(1, 1500), st.integers(3, 16), st.integers(1, 70), st.integers(1, 70))
def test_numba_matches_the_reference_at_any_size(kind, count, side, c_in, c_out):
    kernel_map = all_maps(random_voxels(count, count, side))[kind]
    assert_matches_reference("numba", kernel_map, c_in, c_out)
    assert_matches_reference("numba", kernel_map, 2 * c_in, c_out, torch.bfloat16, tolerance=1e-2)


def test_threads_change_no_output_bit(monkeypatch):
    voxels, results = random_voxels(0, 30_000, 40), []
    x, weight = torch.randn(len(voxels), 8), torch.randn(27, 8, 8, requires_grad=True)
    for threads in (1, 3, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        out = convolve(x, weight, build_pyramid(voxels, 1)[0].same)
        results.append((out, torch.autograd.grad(out, weight, x)[0]))
    assert torch.equal(results[0][0], results[1][0])
    assert relative_error(results[1][1], results[0][1]) < 1e-5
    assert torch.equal(results[1][1], results[2][1])


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="compiles for an older x86 processor")
def test_the_kernel_is_right_with_narrow_vectors():
    code = (
        "from voxel_sets import *; from sceneseg.sparse import simd; assert simd.WIDTH == 16;"
        "assert_matches_reference('numba', all_maps(random_voxels(0, 900))['same'], 20, 37)"
    )
    target = {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | target, check=True)


@backends
@pytest.mark.parametrize("training", [False, True])
def test_norm_and_residual_equal_the_separate_steps(backend, training):
    same = all_maps(random_voxels(0))["same"]
    x, residual, weight = torch.randn(6, same.inputs).T, torch.randn(9, same.inputs).T, torch.randn(9, 6, 27)
    weight, (scale, shift) = weight.permute(2, 1, 0), torch.randn(2, 6, requires_grad=True)
    with use_backend(backend), torch.set_grad_enabled(training):
        fused = convolve(x, weight, same, scale=scale, shift=shift, residual=residual)
        separate = convolve((x * scale + shift).relu(), weight, same) + residual
    assert relative_error(fused, separate) < 1e-6
    if training:
        assert relative_error(*(torch.autograd.grad(out.sum(), scale)[0] for out in (fused, separate))) < 1e-5


@pytest.mark.parametrize("channels", [2, 64, 70])
def test_a_fused_norm_rounds_bfloat16_as_torch_does(channels):
    same = all_maps(random_voxels(0))["same"]
    x, weight = torch.randn(same.inputs, channels).bfloat16(), torch.randn(27, channels, 9)
    scale, shift = torch.randn(2, channels)
    with torch.no_grad():
        fused = convolve(x, weight, same, scale=scale, shift=shift)
        separate = convolve((x * scale + shift).relu().bfloat16(), weight, same)
    assert relative_error(fused.float(), separate.float()) < 5e-3


@backends
def test_a_nan_reaches_only_its_neighbours(backend):
    same = all_maps(random_voxels(0))["same"]
    x = torch.ones(same.inputs, 4).index_fill(0, torch.tensor(0), torch.nan)
    with use_backend(backend), torch.no_grad():
        out = convolve(x, torch.ones(27, 4, 4), same, scale=torch.ones(4), shift=torch.ones(4))
    assert torch.equal(out.isnan().any(1), (same.forward.rows == 0).any(0))


@backends
def test_autocast_lowers_the_output_but_not_the_gradients(backend):
    same = all_maps(random_voxels(0))["same"]
    x, weight = torch.randn(same.inputs, 8, requires_grad=True), torch.randn(27, 8, 8, requires_grad=True)
    with use_backend(backend), torch.autocast("cpu", torch.bfloat16):
        low = convolve(x, weight, same, residual=x)
    full = convolve(x, weight, same, residual=x)
    assert low.dtype == torch.bfloat16
    gradients = [torch.autograd.grad(out.float().square().sum(), (x, weight)) for out in (low, full)]
    for actual, expected in zip(*gradients, strict=True):
        assert actual.dtype == torch.float32
        assert relative_error(actual, expected) < 2e-2


@backends
def test_a_level_with_no_voxels_gives_zeros(backend):
    fine, coarse = build_pyramid(voxelize(torch.tensor([[0, 2, 2, 2]]))[0], 2, (3, 3, 3))
    x = torch.ones(1, 4, requires_grad=True)
    with use_backend(backend):
        deep = convolve(convolve(x, torch.ones(8, 4, 4), fine.down), torch.ones(27, 4, 4), coarse.same)
        out = convolve(deep, torch.ones(8, 4, 4), fine.up)
    assert out.tolist() == torch.autograd.grad(out.sum(), x)[0].tolist() == [[0] * 4]


@pytest.mark.parametrize("name", ["x", "weight", "scale", "residual"])
def test_a_wrong_shape_is_refused_before_any_kernel_reads_it(name):
    same = all_maps(random_voxels(0))["same"]
    rows = torch.ones(same.inputs, 4)
    tensors = {"x": rows, "weight": torch.ones(27, 4, 4), "scale": rows[0], "shift": rows[0], "residual": rows}
    with pytest.raises(ValueError, match=f"Expected {name}"):
        convolve(kernel_map=same, **tensors | {name: tensors[name][1:]})
