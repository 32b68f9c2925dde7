"""Run by test_triton.py in a process of its own: the interpreter must be chosen before Triton is imported."""

import pytest
import torch
from triton.runtime import interpreter
from voxel_sets import all_maps, assert_matches_reference, random_voxels

from sceneseg.sparse import convolution, gpu, self_check

pytestmark = pytest.mark.filterwarnings("error:The Triton convolution")


@pytest.fixture(autouse=True)
def _loop_bounds(monkeypatch):
    """The interpreter reads a loop bound with int(array), which numpy 2.4 refuses for one-element vectors."""
    patch = interpreter._patch_lang_tensor

    def patch_index(tensor, scope):
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_index)


@pytest.mark.parametrize(
    ("kind", "c_in", "c_out", "dtype"),
    [
        ("same", 6, 32, torch.float32),
        ("same", 128, 64, torch.float16),
        ("down", 96, 160, torch.float32),
        ("up", 128, 96, torch.float16),
        ("wide", 3, 5, torch.float16),
    ],
)
@pytest.mark.parametrize("grouped_from", [0, 1 << 30])
def test_kernels_match_the_reference(monkeypatch, kind, c_in, c_out, dtype, grouped_from):
    monkeypatch.setattr(gpu, "tuning", gpu.Tuning(grouped_from=grouped_from))
    monkeypatch.setattr(convolution, "triton_is_right", lambda *_, **__: True)
    kernel_map = all_maps(random_voxels(0, count=40 if kind == "wide" else 170, side=7), extent=(7, 7, 7))[kind]
    assert_matches_reference("triton", kernel_map, c_in, c_out, dtype, self_check.TOLERANCE[dtype])


@pytest.mark.parametrize("gradient", [False, True])
def test_right_kernels_pass_their_own_check(gradient):
    assert self_check.triton_is_right(torch.device("cpu"), torch.float16, 64, 32, gradient=gradient)


def test_tiles_skip_the_offsets_that_they_do_not_use():
    tiles = gpu.group_tiles(all_maps(random_voxels(0, count=9000, side=30))["up"].forward.rows)
    assert tiles.counts.sum() <= len(tiles.counts) + 8
