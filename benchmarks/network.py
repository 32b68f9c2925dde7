"""The `paper` network stage by stage, beside the plain path, spconv and `nn.MultiheadAttention`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines import PlainDecoder, SpconvUNet, spconv_name
from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg import analyze, read_scan
from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import renumber
from sceneseg.geometry.devices import on_device
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.network.decoder import Answer
from sceneseg.network.inputs import SMALLEST_GRID, Batch, Cloud, make_batch
from sceneseg.network.model import load_model
from sceneseg.network.unet import UNet
from sceneseg.papers.uniseg3d import inference as paper
from sceneseg.pipeline.masks.encoding import Encoded
from sceneseg.sparse import build_pyramid, use_backend

GRID = 0.25  # metres: the given superpoints are the cells of this grid


@torch.no_grad()
def run(workspace: Workspace, meter: Meter) -> None:
    model, scan = load_model(workspace.paper_folder, workspace.device), read_scan(workspace.scan_file())
    cells = np.nan_to_num((scan.points - np.nanmin(scan.points, 0)) // GRID).astype(np.int64)
    superpoints = renumber(cells @ [1 << 40, 1 << 20, 1])
    working = analyze(scan, model=model, superpoints=superpoints).working
    surface, frame = working.surface, working.frame
    meter.heading(f"The paper network: {len(scan):,} points, {len(surface.sizes):,} given superpoints")

    def segment(given: np.ndarray | None) -> None:
        workspace.empty_cache()
        analyze(scan, model=model, superpoints=given).segment()

    def prepare() -> Surface:
        with on_device(workspace.device):
            return prepare_surface(scan, frame, spacing=None, normals=False)[0]

    meter.warm("points to masks, superpoints included", lambda: paper.panoptic(paper.encode(model, prepare())))
    meter.warm("  of which superpoints", prepare)
    meter.warm("points to masks, superpoints given", lambda: paper.panoptic(paper.encode(model, surface)))
    cloud, encoded = Cloud.of(surface, model.device), paper.encode(model, surface)
    batch = meter.warm("voxels, features and maps", lambda: make_batch([cloud], model.config.architecture))
    operations = _decoder(meter, encoded)
    meter.warm("post-processing", lambda: paper.panoptic(encoded))
    operations += _backbone(meter, model.network.backbone, batch)
    meter.warm("analyze + segment", lambda: segment(superpoints), operations=operations)
    meter.warm("analyze + segment, superpoints included", lambda: segment(None))


def _difference(actual: Tensor, expected: Tensor) -> str:
    return f"differs from ours by {float((actual - expected).norm() / expected.norm()):.0e}"


def _operations(work: Callable[[], object]) -> int:
    """Those of the matrix products of the plain path, which multiplies only voxels that exist."""
    with use_backend("reference"), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def _backbone(meter: Meter, unet: UNet, batch: Batch) -> int:
    voxels = batch.pyramid[0].voxels
    x, y, z = (voxels[:, 1:].amax(0) + 1).clamp(min=SMALLEST_GRID).tolist()

    def forward() -> Tensor:
        return unet(batch.features, build_pyramid(voxels, len(batch.pyramid), (x, y, z)))

    operations = _operations(forward)
    features = meter.warm(f"backbone, maps included ({len(voxels):,} voxels)", forward, operations=operations)
    ours = meter.last
    with use_backend("reference"):
        note = _difference(forward(), features)
        meter.warm("  baseline: plain PyTorch", forward, operations=operations, ours=ours, note=note)
    if (library := spconv_name(meter.device)) is None:
        print("    baseline: spconv is not installed")
        return operations
    rival = partial(SpconvUNet(unet, library), batch.features, voxels, (x, y, z))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on several CPU threads, spconv's values are a few percent wrong
    note = _difference(rival(), features)
    torch.set_num_threads(threads)
    meter.warm(f"  baseline: {library}", rival, operations=operations, ours=ours, note=note)
    return operations


def _decoder(meter: Meter, encoded: Encoded) -> int:
    network, memory = encoded.model.network, encoded.memory
    queries = network.unified_queries(memory, torch.arange(memory.sizes.shape[1], device=memory.sizes.device)[None])
    plain = partial(PlainDecoder(network.decoder), memory.features[0], queries.features[0])

    def decode() -> Answer:
        return network.decoder(network.decoder.make_memory(memory.features, memory.sizes, memory.centers), queries)[0]

    def heads() -> list[Tensor]:
        classes = [head(answer, memory) for head in (network.instance_head, network.semantic_head)]
        return [*classes, network.predict_iou(answer)]

    operations = _operations(plain)
    answer = meter.warm("decoder", decode, operations=operations)
    note = _difference(plain(), answer.masks[0])
    meter.warm("  baseline: nn.MultiheadAttention", plain, operations=operations, ours=meter.last, note=note)
    meter.warm("heads", heads, operations=_operations(heads))
    return operations + _operations(heads)
