"""One training step of the default model, beside the plain PyTorch convolution."""

import numpy as np
import torch

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg.datasets.synthetic import demo_room
from sceneseg.network.inputs import Cloud
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.sparse import use_backend
from sceneseg.training.example import make_example
from sceneseg.training.objective import Objective
from sceneseg.training.pretrain import CONFIG
from sceneseg.training.recipe import FINE_TUNE, PRETRAIN
from sceneseg.training.targets import draw_targets

FOLLOW_UP_CLICKS = 2


def run(workspace: Workspace, meter: Meter) -> None:
    device = torch.device(workspace.device)
    recipe = FINE_TUNE if device.type == "cpu" else PRETRAIN
    example = make_example(demo_room(), CONFIG.spacing, CONFIG.stuff)
    cloud = Cloud.of(example.surface, device)
    objective = Objective(UniSeg3D(CONFIG), recipe.losses).to(device)
    optimizer = torch.optim.AdamW(objective.parameters(), recipe.schedule.rate, fused=True)

    def step() -> None:
        """Augmentation, maps, forward, losses, backward and update, always with the same random draws."""
        scenes = [(example, cloud, np.random.default_rng(seed)) for seed in range(recipe.schedule.batch)]
        targets = draw_targets(scenes, CONFIG, recipe, None, FOLLOW_UP_CLICKS)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            terms = objective(targets)
        torch.stack([term.values for term in terms.values()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(objective.parameters(), recipe.schedule.clip)
        optimizer.step()
        optimizer.zero_grad()

    meter.heading(f"Training the default model: {recipe.schedule.batch} x {len(cloud.xyz):,} points")
    meter.warm("a step", step)
    with use_backend("reference"):
        meter.warm("  baseline: plain PyTorch", step, ours=meter.last)
