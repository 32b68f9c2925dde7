"""The tensor twins of `geometry`, run on the CPU, and on a GPU where there is one, against their references."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
import torch
from box_rooms import box_room
from scipy.spatial import KDTree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sceneseg.core.scan import Scan
from sceneseg.geometry import devices
from sceneseg.geometry.cells import thin
from sceneseg.geometry.gpu import batches, dispatch
from sceneseg.geometry.gpu.dispatch import TOLERANCE, TWINS, mismatch, run_twin, to_device
from sceneseg.geometry.gpu.examples import nested_boxes, record_calls
from sceneseg.geometry.neighbours import COUNT, find_neighbours
from sceneseg.geometry.twins import handled_by
from sceneseg.geometry.working import Preparation, prepare

RANDOM = np.random.default_rng(0)
BOXES, COLORS = nested_boxes(3000, seed=1)
CLOUDS = {
    "boxes": BOXES,
    "far from the origin": nested_boxes(2000, seed=2)[0] + np.float32([300, -200, 10]),
    "sparse": 6 * nested_boxes(1000, seed=3)[0],
    "volume": RANDOM.uniform(0, 0.3, (1500, 3)),
    "plane": RANDOM.uniform(0, 0.6, (900, 3)) * [1, 1, 0],
    "line": RANDOM.uniform(0, 3, (100, 1)) * [1, 0, 0],
    "lone points": RANDOM.uniform(0, 20, (15, 3)),
    "five points": RANDOM.uniform(0, 0.1, (5, 3)),
    "one point": np.ones((1, 3)),
}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
# The most waits for the device in a call on `BOXES`. The others wait once or twice for each radius, round or stride.
WAITS = {"estimate_normals": 0, "rank_edges": 0, "refine": 1, "settle_votes": 1, "touching": 2, "cut_by_grid": 2}
WAITS |= {"draw_thumbnails": 4}


@cache
def calls_on(cloud):
    return record_calls(CLOUDS[cloud].astype(np.float32), COLORS[: len(CLOUDS[cloud])])


def call_of(name):
    return next(call for call in calls_on("boxes") if call.func.__name__ == name)


class Watch(TorchDispatchMode):
    """Counts the operations whose result the host must wait for, and notes the largest tensor."""

    def __init__(self):
        super().__init__()
        self.waits = self.largest = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, result)) if isinstance(leaf, torch.Tensor)]
        assert not any(tensor.is_meta for tensor in tensors), f"{operation} ignores the device of the inputs"
        if "index" in operation.__name__:
            self.waits += isinstance(args[1], list) and any(i is not None and i.dtype == torch.bool for i in args[1])
        else:
            self.waits += bool({torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & {*operation.tags})
        self.largest = max([self.largest, *(tensor.numel() for tensor in tensors)])
        return result


def watched(call):
    """A tensor that is made without naming a device lands on "meta", as it would on the host beside a GPU."""
    arguments = [to_device(argument, "cpu") for argument in call.args]
    with torch.device("meta"), Watch() as watch:
        TWINS[call.func.__name__](*arguments, **call.keywords)
    return watch


@pytest.fixture
def cpu_as_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_find_gpu", lambda name: None if name == "cpu" else "cpu")
    monkeypatch.setattr(dispatch, "twin_is_right", cache(dispatch.twin_is_right.__wrapped__))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("cloud", CLOUDS)
def test_each_twin_matches_its_reference(cloud, device):
    assert {call.func.__name__ for call in calls_on(cloud)} == set(TWINS)
    for call in calls_on(cloud):
        actual, expected = run_twin(call, device), call()
        if call.func.__name__ == "draw_thumbnails" and cloud in ("plane", "line"):
            # Discs in one plane are at one depth, so any of those that overlap at a pixel may show.
            discs = call.args[0].discs[np.argsort(call.args[0].points)]
            ours, theirs = (discs[np.searchsorted(np.sort(call.args[0].points), shown)] for shown in (actual, expected))
            overlap = np.linalg.norm(ours[..., :3] - theirs[..., :3], axis=2) <= ours[..., 6] + theirs[..., 6]
            actual = np.where(overlap & (actual >= 0) & (expected >= 0), expected, actual)
        assert mismatch(actual, expected) <= TOLERANCE, call.func.__name__


@pytest.mark.parametrize("device", DEVICES)
def test_neighbours_on_a_lattice_are_the_nearest_whichever_way_ties_fall(device):
    _, (xyz,) = thin(np.mgrid[:12, :12, :3].reshape(3, -1).T.astype(np.float32) * np.float32(0.03), 0.02)
    with handled_by(partial(run_twin, device=device)):
        found = np.linalg.norm(xyz[find_neighbours(xyz, 0.02).indices] - xyz[:, None], axis=2)
    np.testing.assert_allclose(found, KDTree(xyz).query(xyz, COUNT + 1)[0][:, 1:], atol=1e-6)


@pytest.mark.parametrize("name", TWINS)
def test_a_twin_keeps_to_its_device_and_seldom_waits_for_it(name):
    assert watched(call_of(name)).waits <= WAITS.get(name, 20)


@pytest.mark.parametrize("name", TWINS)
def test_small_batches_bound_the_temporaries_and_change_nothing(name, monkeypatch):
    call = call_of(name)
    whole = run_twin(call, "cpu")
    monkeypatch.setattr(batches, "BATCH", 8000)
    assert mismatch(run_twin(call, "cpu"), whole) == 0
    given = max(np.size(leaf) for leaf in tree_leaves((call.args, whole)))
    assert watched(call).largest <= max(batches.BATCH, 3 * given)


@pytest.mark.parametrize("options", [{"spacing": 0.02}, {}, {"normals": False, "superpoints": np.zeros(6000, int)}])
def test_a_scan_prepared_on_a_gpu_is_as_on_the_cpu(options, cpu_as_gpu, monkeypatch):
    room, used = box_room(), []
    near = np.argsort(np.linalg.norm(room.points, axis=1))[:6000]
    scan = Scan(room.points[near] + np.random.default_rng(0).normal(0, 0.002, (6000, 3)), room.colors[near])
    plain = prepare(scan, Preparation("z", "m", level=False, **options)).oriented
    monkeypatch.setattr(dispatch, "twin_is_right", lambda name, device: not used.append(name))
    ours = prepare(scan, Preparation("z", "m", level=False, device="cuda", **options)).oriented
    assert {"search_nearest", "estimate_normals", "refine", "cast_rays", "settle_votes"} <= set(used)
    assert (np.vecdot(ours.normals, plain.normals) > 0.999).mean() > 0.99
    shared = np.unique([ours.superpoints, plain.superpoints], axis=1, return_counts=True)[1]
    assert np.sort(shared)[-len(plain.sizes) :].sum() > 0.97 * len(plain.xyz)


def test_every_twin_passes_its_first_check(cpu_as_gpu):
    assert all(dispatch.twin_is_right(name, "cpu") for name in TWINS)


def out_of_memory(found):
    raise torch.OutOfMemoryError


@pytest.mark.parametrize(
    "fault",
    [
        lambda found: (found[0].roll(1, 1), found[1]),
        lambda found: (found[0], 1.01 * found[1]),
        lambda found: (found[0], found[1] * torch.nan),
        lambda found: (found[0][1:], found[1]),
        lambda found: 1 / 0,
        out_of_memory,
    ],
)
def test_a_faulty_twin_warns_and_gives_way_to_the_cpu(fault, cpu_as_gpu, monkeypatch):
    right, (xyz, _) = TWINS["search_nearest"], call_of("search_nearest").args
    monkeypatch.setitem(TWINS, "search_nearest", lambda *arguments: fault(right(*arguments)))
    with pytest.warns(UserWarning, match="search_nearest on cpu .* using the CPU"), devices.on_device("cuda"):
        found = find_neighbours(xyz, 0.02)
    np.testing.assert_array_equal(found.indices, find_neighbours(xyz, 0.02).indices)
    np.testing.assert_array_equal(found.areas, find_neighbours(xyz, 0.02).areas)


@pytest.mark.parametrize(
    ("name", "cards", "expected"),
    [("auto", 2, "cuda"), ("cuda:1", 2, "cuda:1"), ("cuda:2", 2, None), ("mps", 2, None), ("cuda", 0, None)],
)
def test_twins_run_only_on_a_cuda_device_that_exists(name, cards, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    assert devices._find_gpu(name) == expected


def test_choosing_the_cpu_imports_neither_torch_nor_numba():
    script = (
        "import sys, sceneseg.scene; from sceneseg.geometry.devices import on_device; on_device('cpu').__enter__();"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
