"""Check and time the geometry's twins and the Triton kernels on a real GPU: `python -m benchmarks.gpu_kernels`."""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sceneseg import Scan, read_scan
from sceneseg.datasets.synthetic import generate_room
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.devices import on_device
from sceneseg.geometry.gpu import dispatch
from sceneseg.geometry.gpu.examples import record_calls
from sceneseg.geometry.neighbours import CELL
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.geometry.render import clay
from sceneseg.sparse import KernelMap, Level, build_pyramid, convolve, gpu, use_backend, voxelize
from sceneseg.sparse.self_check import TOLERANCE
from sceneseg.vision.pooling import Patches, attend

# Level, map, input and output channels.
LAYERS = [
    (0, "same", 9, 64),
    (0, "same", 64, 64),
    (0, "same", 128, 64),
    (0, "down", 64, 64),
    (0, "up", 64, 64),
    (1, "same", 64, 64),
    (2, "same", 96, 96),
    (2, "same", 192, 96),
    (3, "same", 128, 128),
]
CHOICES = {
    "stages": (3, 5, 7),
    "rows": (64, 128),
    "warps": (4, 8),
    "window": (12, 15, 20),
    "gradient_stages": (3, 5, 7),
    "pairs": (32, 64, 128),
    "parts": (32, 64, 128),
}


def rough_boxes(voxels: int, device: str) -> Tensor:
    """[N, 4] coordinates on the noisy faces of tilted boxes, with about as many neighbours as a scan's voxels."""
    boxes = 1 + voxels // 20_000
    points = torch.rand(boxes, 3 * voxels // boxes, 3, device=device) - 0.5
    points /= points.abs().amax(2, keepdim=True)
    turns = torch.linalg.qr(torch.eye(3) + 0.1 * torch.randn(boxes, 3, 3))[0].to(device)
    points = points @ turns * (voxels / boxes / 32) ** 0.5 + 0.2 * torch.randn_like(points)
    batch = torch.arange(boxes, device=device)[:, None, None].expand(-1, points.shape[1], 1)
    return torch.cat([batch, (points - points.min()).long()], 2).flatten(0, 1)


def milliseconds(work: Callable[[], object], repeats: int = 10) -> float:
    """The median of three batches, after a warm-up; launch overhead is included."""
    work()
    times = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1000 / repeats)
    return sorted(times)[1]


class Layer:
    """One convolution on random values."""

    def __init__(self, kernel_map: KernelMap, c_in: int, c_out: int, dtype: torch.dtype) -> None:
        self.map = kernel_map
        shapes = (kernel_map.inputs, c_in), (kernel_map.offsets, c_in, c_out), (kernel_map.outputs, c_out)
        self.tensors = [torch.randn(shape, device=kernel_map.forward.rows.device, dtype=dtype) for shape in shapes]

    def forward(self) -> Tensor:
        return convolve(self.tensors[0], self.tensors[1], self.map)

    def step(self, dtype: torch.dtype | None = None) -> tuple[Tensor, ...]:
        """The output and both gradients."""
        x, weight, gradient = (tensor.detach().to(dtype) for tensor in self.tensors)
        out = convolve(x.requires_grad_(), weight.requires_grad_(), self.map)
        return out.detach(), *torch.autograd.grad(out, (x, weight), gradient)

    def error(self) -> float:
        actual = self.step()
        with use_backend("reference"):
            expected = self.step(torch.float64)
        return float(torch.stack([(a - b).norm() / b.norm() for a, b in zip(actual, expected, strict=True)]).max())


def kernel_milliseconds(layer: Layer) -> float:
    """The device's time for both kernels, replayed from a graph so that the host's speed plays no part."""
    x, _, gradient = layer.tensors
    layer.step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        layer.forward()
        gpu.weight_gradient(x, gradient, layer.map.forward)
    return milliseconds(graph.replay)


def layers_of(pyramid: list[Level], dtype: torch.dtype) -> list[Layer]:
    return [Layer(getattr(pyramid[level], kind), c_in, c_out, dtype) for level, kind, c_in, c_out in LAYERS]


def report(voxels: Tensor, dtype: torch.dtype) -> bool:
    """Print a line for each layer, and return whether all were right."""
    print(f"\n{dtype}; times in ms; a step is forward and both gradients")
    print(f"{'layer':22}{'rows':>8}{'error':>9}{'forward':>9}{'plain':>8}{'step':>8}{'plain':>8}{'TFLOP/s':>9}")
    right = True
    for (level, kind, c_in, c_out), layer in zip(LAYERS, layers_of(build_pyramid(voxels, 5), dtype), strict=True):
        error, forward, step = layer.error(), milliseconds(layer.forward), milliseconds(layer.step)
        with use_backend("reference"):
            plain_forward, plain_step = milliseconds(layer.forward, 1), milliseconds(layer.step, 1)
        rate = 2 * int((layer.map.forward.rows >= 0).sum()) * c_in * c_out / forward / 1e9
        right &= error <= TOLERANCE[dtype]
        print(
            f"{f'level {level} {kind} {c_in}>{c_out}':22}{layer.map.outputs:8}{error:9.1e}"
            f"{forward:9.3f}{plain_forward:8.2f}{step:8.3f}{plain_step:8.2f}{rate:9.1f}",
            flush=True,
        )
    return right


def report_maps(coords: Tensor, voxels: Tensor) -> None:
    def arrange() -> None:
        for level in build_pyramid(voxels, 5):
            for kernel_map in filter(None, (level.same, level.down, level.up)):
                kernel_map.forward.layout(gpu.arrange_tiles)
                kernel_map.forward.layout(gpu.list_pairs)

    print(
        f"\nvoxelize {len(coords):,} points {milliseconds(lambda: voxelize(coords), 3):.2f} ms; "
        f"pyramid {milliseconds(lambda: build_pyramid(voxels, 5), 3):.2f} ms, "
        f"with the layouts that training needs {milliseconds(arrange, 3):.2f} ms",
        flush=True,
    )


def tune(voxels: Tensor, dtype: torch.dtype, seconds: float) -> None:
    """Change one setting at a time, keeping what is right and faster, until the time is up."""

    def cost() -> float:
        layers = layers_of(build_pyramid(voxels, 5), dtype)
        layers = [layers[1], layers[5], layers[8]]
        right = all(layer.error() <= TOLERANCE[dtype] for layer in layers[1:])
        return sum(map(kernel_milliseconds, layers)) if right else float("inf")

    deadline, best, least = time.monotonic() + seconds, gpu.tuning, cost()
    print(f"\n{least:.3f} ms with {best}")
    for name, value in ((name, value) for name, values in CHOICES.items() for value in values):
        if value != getattr(best, name) and time.monotonic() < deadline:
            gpu.tuning = replace(best, **{name: value})
            print(f"{(spent := cost()):.3f} ms with {name}={value}", flush=True)
            if spent < 0.98 * least:
                best, least = gpu.tuning, spent
    gpu.tuning = best
    print(f"best: {least:.3f} ms with {best}", flush=True)


def report_rival(voxels: Tensor) -> None:
    """One layer on spconv-triton, which tunes itself on first use. Both sides reuse their maps."""
    import spconv_triton.pytorch as spconv

    ours = Layer(build_pyramid(voxels, 1)[0].same, 64, 64, torch.float16)
    x, _, gradient = ours.tensors
    theirs = spconv.SubMConv3d(64, 64, 3, bias=False, indice_key="same").to(x.device, x.dtype)
    batches, *shape = (voxels.amax(0) + 1).tolist()
    mapped = theirs(spconv.SparseConvTensor(x, voxels, shape, batches)).replace_feature(x.detach().requires_grad_())

    def step() -> object:
        return torch.autograd.grad(theirs(mapped).features, (mapped.features, theirs.weight), gradient)

    print(
        f"\nlevel 0 same 64>64, float16: forward {milliseconds(ours.forward):.3f} ms, spconv-triton "
        f"{milliseconds(lambda: theirs(mapped)):.3f}; step {milliseconds(ours.step):.3f}, "
        f"spconv-triton {milliseconds(step):.3f}"
    )


def report_twins(scan: Scan, device: str) -> bool:
    """Print a line for each call of a twin on this scan, and return whether all were right."""
    frame = find_frame(scan)
    surface, _ = prepare_surface(scan, frame, spacing=CELL)
    print(f"\n{len(surface.xyz):,} working points; times in ms, copies included; {torch.get_num_threads()} CPU threads")
    print(f"{'twin':42}{'differing':>10}{'GPU':>9}{'CPU':>9}")
    right = True
    noise = np.random.default_rng(0).normal(0, 0.001, surface.xyz.shape).astype(np.float32)  # breaks exact ties
    for call in record_calls(surface.xyz + noise, clay(surface.normals, None) if surface.rgb is None else surface.rgb):
        twin = partial(dispatch.run_twin, call, device)
        share = dispatch.mismatch(twin(), call())
        right &= share <= dispatch.TOLERANCE
        print(f"{call.func.__name__:42}{share:10.1e}{milliseconds(twin, 3):9.2f}{milliseconds(call, 1):9.2f}")

    def prepare(spacing: float | None, name: str) -> None:
        with on_device(name):
            prepare_surface(scan, frame, spacing=spacing)

    for title, spacing in (("prepare for the default network", CELL), ("prepare for the paper network", None)):
        print(f"{title:52}" + "".join(f"{milliseconds(partial(prepare, spacing, d), 1):9.2f}" for d in (device, "cpu")))
    return right


def report_pooling(device: str) -> bool:
    """4,096 masks, each in 8 of 64 sheets of SigLIP base's shape."""
    random = np.random.default_rng(0)
    shapes = {"logits": (64, 196, 12), "values": (64, 196, 768), "residual": (64, 768)}
    arrays = {name: random.uniform(-4, 0, shape).astype(np.float16) for name, shape in shapes.items()}
    arrays["residual"] = arrays["residual"].astype(np.float32)
    mix = sparse.csr_array(sparse.kron(sparse.eye_array(4096), np.full((1, 8), 1 / 8)), dtype=np.float32)
    shares = sparse.random_array((mix.shape[1], 196), density=0.02, format="csr", dtype=np.float32, rng=random)
    images = random.integers(64, size=mix.shape[1])
    ours, plain = (
        partial(attend, Patches.from_arrays(arrays, torch.device(name)), images, shares, mix)
        for name in (device, "cpu")
    )
    share = dispatch.mismatch(ours()[0].cpu().numpy(), plain()[0].numpy())
    print(f"{'masked pooling':42}{share:10.1e}{milliseconds(ours, 3):9.2f}{milliseconds(plain, 1):9.2f}", flush=True)
    return share <= dispatch.TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scan", help="a scan for the geometry's twins; by default a generated room")
    parser.add_argument("--voxels", type=int, default=500_000)
    parser.add_argument("--dtypes", nargs="+", default=["bfloat16"], choices=["bfloat16", "float16", "float32"])
    parser.add_argument("--tune", type=float, nargs="?", const=30, metavar="SECONDS", help="search launch settings")
    parser.add_argument("--no-rival", action="store_true", help="skip spconv-triton, whose first call is slow")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("no CUDA device was found")
    torch.manual_seed(0)
    dtypes = [getattr(torch, name) for name in options.dtypes]
    coords = rough_boxes(options.voxels, "cuda")
    voxels = voxelize(coords)[0]
    neighbours = float((build_pyramid(voxels, 1)[0].same.forward.rows >= 0).sum() / len(voxels))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; {neighbours:.1f} neighbours a voxel")
    right = [report(voxels, dtype) for dtype in dtypes]
    report_maps(coords, voxels)
    scan = read_scan(options.scan) if options.scan else generate_room(3).scan
    right += [report_twins(scan, "cuda"), report_pooling("cuda")]
    print(
        "All results match the reference." if all(right) else "WRONG RESULTS: see the errors and the differing shares.",
        flush=True,
    )
    if options.tune:
        tune(voxels, dtypes[0], options.tune)
    if not options.no_rival and find_spec("spconv_triton"):
        report_rival(voxels)
    return int(not all(right))


if __name__ == "__main__":
    warnings.filterwarnings(
        "error", "(?s).*; using (plain PyTorch|the CPU)"
    )  # else the fallback would be timed in its place
    sys.exit(main())
