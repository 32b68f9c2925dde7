import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from voxel_sets import all_maps, assert_matches_reference, random_voxels

triton = pytest.importorskip("triton")

from sceneseg.sparse import gpu, reference, self_check, triton_kernels  # noqa: E402

TYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}


def test_kernels_in_the_interpreter():
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("interpreted_kernels.py")]
    run = subprocess.run(command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.filterwarnings("error:The Triton convolution")
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("c_in", "c_out"), [(6, 32), (64, 64), (192, 96)])
def test_kernels_on_a_gpu(monkeypatch, dtype, c_in, c_out):
    monkeypatch.setattr(gpu, "tuning", gpu.Tuning(grouped_from=100_000))  # between the sizes of these tables
    for kernel_map in all_maps(random_voxels(0, count=9000, side=31).cuda(), extent=(31, 31, 31)).values():
        assert_matches_reference("triton", kernel_map, c_in, c_out, dtype, self_check.TOLERANCE[dtype])


def compile_for(capability, kernel, options, dtype):
    constants = {name: value for name, value in options.items() if name.isupper()}
    signature = dict.fromkeys(kernel.arg_names, "*i32")
    for name in kernel.arg_names:
        if name in constants:
            signature[name] = "constexpr"
        elif name in ("outputs", "offsets", "has_residual", "c_in", "c_out"):
            signature[name] = "i32"
        elif name in ("x", "weight", "residual", "gradient", "out"):
            signature[name] = "*fp32" if name == "out" and "PAIRS" in options else f"*{TYPES[dtype]}"
    aligned = {(param.num,): [["tt.divisibility", 16]] for param in kernel.params if not param.do_not_specialize}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
    return triton.compile(source, target, {name: options[name] for name in options.keys() - constants})


@pytest.mark.parametrize(("capability", "shared_kb"), [(90, 227), (86, 99)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_widest_kernels_compile_and_fit_shared_memory(capability, shared_kb, dtype):
    for kernel, options in (
        (triton_kernels.forward, gpu.forward_options(128, 128, dtype)),
        (triton_kernels.weight_gradient, gpu.gradient_options(128, 128, dtype)),
    ):
        assert compile_for(capability, kernel, options, dtype).metadata.shared <= shared_kb * 1024


def slightly_wrong(function):
    return lambda *arguments: function(*arguments) * 1.01


def not_a_number(function):
    return lambda *arguments: function(*arguments) * torch.nan


def crashing(function):
    return lambda *arguments: 1 / 0


@pytest.mark.parametrize("fault", [slightly_wrong, not_a_number, crashing])
@pytest.mark.parametrize("broken", ["forward", "weight_gradient"])
def test_a_faulty_kernel_warns_and_gives_way_to_the_reference(monkeypatch, request, broken, fault):
    for name in ("forward", "weight_gradient"):
        right = getattr(reference, name)
        monkeypatch.setattr(gpu, name, fault(right) if name == broken else right)
    self_check.triton_is_right.cache_clear()
    request.addfinalizer(self_check.triton_is_right.cache_clear)
    with pytest.warns(UserWarning, match="using plain PyTorch"):
        assert_matches_reference("triton", all_maps(random_voxels(0))["same"], 4, 8)
