"""Training on a data set: teaching a model its classes, fine-tuning to them, or the UniSeg3D paper's recipe."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError, require
from sceneseg.core.surface import Surface
from sceneseg.datasets import Dataset, Description, Room
from sceneseg.evaluation.metrics import mean
from sceneseg.evaluation.run import evaluate
from sceneseg.io.writing import staging
from sceneseg.network.config import PAPER as PAPER_ARCHITECTURE
from sceneseg.network.config import Architecture
from sceneseg.network.model import Model, pick_device, read_model, save_model
from sceneseg.training.example import prepare_room
from sceneseg.training.job import segmentation_job
from sceneseg.training.loop import Job, Watcher, fit
from sceneseg.training.recipe import FINE_TUNE, PAPER, PAPER_SECOND_STAGE, Recipe
from sceneseg.training.replay import averaging, can_replay
from sceneseg.training.scores import report, score_model
from sceneseg.training.settings import assign
from sceneseg.training.start import (
    Origin,
    adapted_model,
    new_model,
    read_backbone,
    reads_text,
    relatives,
    write_text_encoder,
)
from sceneseg.training.state import STATE, holds_run, read_state
from sceneseg.training.store import Store
from sceneseg.training.supply import PseudoMasks, Supply
from sceneseg.training.survey import Survey, survey
from sceneseg.training.teach import teach

RECIPES = ("teach", "fine-tune", "paper", "paper-second-stage")
_GPU_FINE_TUNE = ("schedule.batch=4", "sampling.crop=3000")
_VALIDATIONS = 4  # in a fine-tuning run
_STEPS_FOR_A_ROOM = 15  # a short run does not wait for more generated rooms than it can use
_DEFAULT_OF_0_1 = "b4caf72274c15e49f409d5a1ebef0124f619a8f3"  # the digest of that release's default model
_FEW_ROOMS = 10
_PATIENCE = timedelta(hours=12)  # of the processes that wait while others prepare rooms or validate
_FIGURES = {"miou": "semantic", "map": "instance", "pq": "panoptic"}  # and the task that gives each


@dataclass(frozen=True)
class Run:
    """The settings that are not the recipe's. The defaults are the paper's."""

    freeze_norms: bool = False  # keep the backbone's statistics, which a small batch would spoil
    background: bool = False  # let the first model tell background among unreviewed points
    replay: int = 0  # generated rooms to mix in, at most
    keep_start: float = 0.0  # the share of the first weights in the model that is saved, given few rooms
    nr3d: bool = False  # train on Nr3D's descriptions too
    paraphrases: bool = True
    choose_by: Literal["mean", "miou", "map", "pq"] = "mean"  # the validation figure of the model that is kept
    validation_rooms: int | None = None
    sam_model: str | None = None  # the name or folder of the SAM that makes pseudo masks


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    run: Run
    architecture: Architecture

    def reads(self, description: Description) -> bool:
        run, used = self.run, self.recipe.sampling.texts and self.architecture.prompts
        return used and (run.nr3d or description.source != "nr3d") and (run.paraphrases or not description.paraphrase)


def train(
    dataset: Dataset,
    folder: str | Path,
    recipe: str | None = None,
    origin: Origin | None = None,
    *,
    steps: int | None = None,
    settings: Iterable[str] = (),
    frames: Path | None = None,
    device: str | None = None,
    watch: Watcher | None = None,
    say: Callable[[str], None] = lambda remark: None,
) -> int:
    """Train into `folder`, or go on with the same run there. Returns the steps taken; teaching takes none.

    Args:
        recipe: one of `RECIPES`. By default "teach", unless only "fine-tune" fits the other arguments.
        settings: changes to it, each as `section.key=value`.
        frames: a folder of each room's posed photos, for pseudo masks. Without it, views are rendered.
        say: receives what the user should know about the run, and last its score.
    """
    folder, origin = Path(folder), origin or Origin()
    start = _read_start(recipe or "teach", origin)
    changes = [*([f"schedule.steps={steps}"] if steps is not None else []), *settings]
    obstacle = _obstacle_to_teaching(start, folder, bool(changes or frames))
    if recipe == "teach" and obstacle:
        raise SceneSegError(f"--recipe teach {obstacle}. Use --recipe fine-tune.")
    if start and recipe in (None, "teach") and not obstacle:
        start.network.to(pick_device(device)).eval()
        teach(dataset, folder, start, say)
        return 0
    return _train_network(dataset, folder, recipe or "fine-tune", origin, start, changes, frames, device, watch, say)


def _obstacle_to_teaching(start: Model | None, folder: Path, has_settings: bool) -> str | None:
    if start is None or start.config.inference == "paper":
        return "needs a model of the default kind"
    if has_settings:
        return "takes no --steps, --set or --frames"
    if (folder / STATE).exists():
        return f"cannot go on with the run in {folder}"
    return "runs in one process" if int(os.environ.get("WORLD_SIZE", "1")) > 1 else None


def _train_network(
    dataset: Dataset,
    folder: Path,
    recipe: str,
    origin: Origin,
    start: Model | None,
    changes: list[str],
    frames: Path | None,
    device: str | None,
    watch: Watcher | None,
    say: Callable[[str], None],
) -> int:
    on_gpu = pick_device(device).type == "cuda"
    plan = make_plan(recipe, start, changes, on_gpu=on_gpu)
    if frames and not plan.recipe.losses.pseudo:
        raise SceneSegError("--frames is for pseudo masks, which this run does not use. Leave it out.")
    backbone = read_backbone(origin.backbone, plan.architecture) if origin.backbone else None
    processes = require("accelerate", "train").PartialState(cpu=not on_gpu, timeout=_PATIENCE)
    say = say if processes.is_main_process else lambda remark: None
    if processes.is_main_process:
        with staging(folder):  # it can be written to
            pass

    data = survey(dataset, plan.run.validation_rooms, say)
    if recipe == "fine-tune":
        plan = make_plan(recipe, start, [*_validation_times(plan, data, processes), *changes], on_gpu=on_gpu)
    first = start.digest if start else content_key(origin.text_encoder, *(t.numpy() for t in (backbone or {}).values()))
    identity, earlier = (
        content_key("train", plan, data.key, key, bool(frames), processes.num_processes)
        for key in (first, _DEFAULT_OF_0_1)
    )
    outlived = origin.model in (None, "default") and holds_run(folder, earlier)  # its first weights no longer ship
    identity = earlier if outlived else identity
    resumed = read_state(folder, identity)
    if processes.is_main_process and not resumed and reads_text(plan.architecture):
        write_text_encoder(start, origin, folder)
    processes.wait_for_everyone()

    torch.manual_seed(plan.recipe.schedule.seed)
    if outlived:
        model = read_model(folder)
    elif start:
        model = adapted_model(start, data.training, folder)
    else:
        model = new_model(plan.architecture, data.training, origin, backbone, folder)
    supply = _supply(plan, data, model, start, Store(folder, identity), frames, processes)
    _announce(say, plan, supply, resumed["state"]["step"] if resumed else 0)
    done = fit(_job(plan, supply, start, folder, identity), plan.recipe.schedule, folder, device=device, watch=watch)
    if processes.is_main_process:
        supply.store.clear()
        report(score_model(folder, data, device), data, folder, say)
    return done


def _read_start(recipe: str, origin: Origin) -> Model | None:
    """The model that the run starts from; None for a new network."""
    if recipe not in RECIPES:
        raise SceneSegError(f"--recipe: {recipe!r} is not known. Give one of {', '.join(RECIPES)}.")
    if recipe == "paper" and origin.model is None:
        return None
    if origin.backbone or origin.text_encoder or origin.tokenizer:
        raise SceneSegError(
            "--backbone, --text-encoder and --tokenizer are for a new network: --recipe paper, without --from."
        )
    is_papers = recipe.startswith("paper")
    start = read_model(origin.model) if origin.model or not is_papers else None
    if is_papers and (start is None or start.config.inference != "paper"):
        raise SceneSegError(
            f"--recipe {recipe} goes on from a model of --recipe paper, or an imported one. Give it as --from."
        )
    return start


def make_plan(name: str, start: Model | None, settings: Iterable[str], *, on_gpu: bool = False) -> Plan:
    """A recipe by its name, fitted to the model that it starts from, with the user's changes."""
    recipe, run = PAPER_SECOND_STAGE if name == "paper-second-stage" else PAPER, Run()
    if name == "fine-tune":
        recipe, run = (
            FINE_TUNE,
            Run(freeze_norms=True, background=True, replay=24, keep_start=0.1, nr3d=True, validation_rooms=20),
        )
        settings = [*(_GPU_FINE_TUNE if on_gpu else ()), *settings]
        if start and start.config.inference == "paper":  # its inference needs the heads that the paper's losses train
            run = replace(run, replay=0)
            schedule = replace(FINE_TUNE.schedule, optimizer="adamw", rate=PAPER.schedule.rate)
            sampling = replace(PAPER.sampling, crop=FINE_TUNE.sampling.crop)
            recipe = replace(PAPER, schedule=schedule, sampling=sampling, losses=replace(PAPER.losses, pseudo=0.0))
    sections = vars(recipe) | {"run": run} | ({} if start else {"architecture": PAPER_ARCHITECTURE})
    sections = assign(sections, settings)
    architecture = start.config.architecture if start else sections.pop("architecture")
    run = sections.pop("run")
    return Plan(Recipe(**sections), run, architecture)


def _validation_times(plan: Plan, data: Survey, processes: Any) -> list[str]:
    """Settings that validate a few times in the run, however short its epochs are."""
    schedule = plan.recipe.schedule
    epoch = math.ceil(len(data.training) / (schedule.batch * processes.num_processes))
    epochs = schedule.epochs if schedule.steps is None else schedule.steps / epoch
    return [f"schedule.validate_every={math.ceil(epochs / _VALIDATIONS)}", "schedule.validate_last=0"]


def _supply(
    plan: Plan, data: Survey, model: Model, start: Model | None, store: Store, frames: Path | None, processes: Any
) -> Supply:
    guesser = start if plan.run.background and any(summary.partial for summary in data.summaries) else None
    if guesser:
        guesser.network.to(processes.device).eval()
    masks = _pseudo_masks(plan, data, model, frames, str(processes.device))
    replayed = plan.run.replay if can_replay(model.config.classes) else 0
    if plan.recipe.schedule.steps:
        replayed = min(replayed, plan.recipe.schedule.steps // _STEPS_FOR_A_ROOM)
    wanted = plan.reads if model.text_encoder else lambda _: False
    return Supply(data, model, store, processes, wanted, masks, guesser, replayed)


def _pseudo_masks(plan: Plan, data: Survey, model: Model, frames: Path | None, device: str) -> PseudoMasks | None:
    """SAM3D, unless its loss is off or the data set brings its own masks."""
    if not plan.recipe.losses.pseudo or any(summary.has_pseudo_masks for summary in data.summaries):
        return None
    from sceneseg.io.captures import load_photos
    from sceneseg.papers.uniseg3d.sam3d import pseudo_masks
    from sceneseg.vision.sam import load_sam

    folders = {e.name: data.training.photos_of(e.name, frames) for e in data.training.entries} if frames else {}

    def masks(room: Room, surface: Surface) -> np.ndarray:
        photos = None
        if frames:
            frame, _, _ = prepare_room(room, model.config.spacing)
            photos = load_photos(folders[room.name], frame, surface)
        return pseudo_masks(surface, load_sam(plan.run.sam_model, device), photos)

    return masks


def _job(plan: Plan, supply: Supply, start: Model | None, folder: Path, identity: str) -> Job:
    model, data, size = supply.model, supply.data, len(supply.data.training)
    # The first weights count for less as the data grows, and for nothing where a class is new to them.
    knows = start is not None and all(relatives(model.config.classes, start.config.classes))
    current = averaging(model, plan.run.keep_start * min(1, _FEW_ROOMS / size) if knows else 0)
    job = segmentation_job(
        model,
        plan.recipe,
        supply.fetch,
        size,
        folder,
        identity=identity,
        embed=supply.embed,
        freeze_norms=plan.run.freeze_norms,
    )
    return replace(
        job,
        export=lambda: save_model(current(), folder),
        validate=(lambda: validate(current(), data.validation, plan.run.choose_by)) if len(data.validation) else None,
    )


def validate(model: Model, rooms: Dataset, choose_by: str = "mean") -> float:
    """One figure of the model, or the mean of mIoU, mAP and PQ."""
    figures = _FIGURES if choose_by == "mean" else {choose_by: _FIGURES[choose_by]}
    scores = evaluate(rooms, figures.values(), model=model, check=False)
    return mean([scores.tasks[task].figures[name] for name, task in figures.items()])


def _announce(say: Callable[[str], None], plan: Plan, supply: Supply, step: int) -> None:
    data, classes = supply.data, supply.model.config.classes
    names = ", ".join(classes[:8]) + (f" and {len(classes) - 8:,} more" if len(classes) > 8 else "")
    say(f"Rooms: {len(data.training):,} to train on, {len(data.validation):,} to validate on. Classes: {names}.")
    if (
        plan.recipe.losses.inter_task
        and plan.recipe.sampling.texts
        and plan.architecture.prompts
        and not supply.sentences
    ):
        say("note: no descriptions were found, so the text query is not trained.")
    if step:
        say(f"Going on from step {step:,}.")
