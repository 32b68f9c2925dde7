"""Training UniSeg3D as a job for the loop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sceneseg.network.inputs import Cloud
from sceneseg.network.model import Model, save_model
from sceneseg.training.crop import crop
from sceneseg.training.example import Example
from sceneseg.training.loop import Draw, Job
from sceneseg.training.objective import Objective
from sceneseg.training.recipe import Recipe
from sceneseg.training.targets import Embed, Targets, draw_targets

Fetch = Callable[[Draw, torch.device], tuple[Example, Cloud]]


def segmentation_job(
    model: Model,
    recipe: Recipe,
    fetch: Fetch,
    size: int,
    folder: Path,
    *,
    identity: str,
    embed: Embed | None = None,
    validate: Callable[[], float] | None = None,
    half: bool = False,
    freeze_norms: bool = False,
) -> Job:
    """`fetch` gives one of `size` examples, whose classes are the model's; `half` exports in float16."""

    def scene(draw: Draw, device: torch.device) -> tuple[Example, Cloud, np.random.Generator]:
        example, cloud = fetch(draw, device)
        if recipe.sampling.crop and len(example.sizes) > recipe.sampling.crop:
            example = crop(example, recipe.sampling.crop, draw.rng, recipe.sampling.balance)
            cloud = replace(Cloud.of(example.surface, device), floor=cloud.floor)
        return example, cloud, draw.rng

    def batch(step: int, draws: Sequence[Draw], device: torch.device) -> Targets:
        rounds = np.random.default_rng([recipe.schedule.seed, 2, step]).integers(recipe.sampling.follow_ups + 1)
        return draw_targets([scene(draw, device) for draw in draws], model.config, recipe, embed, int(rounds))

    def export() -> None:
        save_model(model, folder, half=half)

    objective = Objective(model.network, recipe.losses, freeze_norms=freeze_norms)
    return Job(objective, size, batch, export, identity, validate)
