"""The training loop that every model shares, on accelerate."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sceneseg.core import progress
from sceneseg.core.errors import SceneSegError, require
from sceneseg.training.losses import Term
from sceneseg.training.optimizer import make_optimizer
from sceneseg.training.recipe import Schedule
from sceneseg.training.state import RunState, load_state, save_state

LOG_SECONDS = 2.0


@dataclass(frozen=True)
class Draw:
    """One sample of a batch. Both fields depend on the seed and the sample's place in the run alone."""

    index: int
    rng: np.random.Generator


@dataclass(frozen=True)
class Job:
    objective: nn.Module  # a batch to a dict of named `Term`s, which are summed
    size: int  # samples in an epoch
    batch: Callable[[int, Sequence[Draw], torch.device], Any]  # step, samples, device
    export: Callable[[], None]  # write the model for use
    identity: str  # a run resumes only from state with the same identity: a key of its data and settings
    validate: Callable[[], float] | None = None  # higher is better; with it, only the best model is exported


Watcher = Callable[[int, dict[str, float]], None]  # step, figures


def fit(job: Job, schedule: Schedule, folder: Path, *, device: str | None = None, watch: Watcher | None = None) -> int:
    """Train to the end of `schedule`, going on from the state in `folder` if there is one. Returns the steps taken."""
    accelerator, place = _accelerator(folder, device)
    half = _half_precision(schedule.precision, place)
    scaler = torch.amp.GradScaler(place.type, enabled=half == torch.float16)
    job.objective.to(place)
    trainable = [parameter for parameter in job.objective.parameters() if parameter.requires_grad]
    optimizer = make_optimizer(trainable, schedule, bf16=half == torch.bfloat16)
    state = load_state(folder, job.identity, job.objective, optimizer, scaler)
    objective = accelerator.prepare_model(job.objective)
    clock = _Clock(schedule, job.size, accelerator.num_processes)
    accelerator.init_trackers("logs")
    accelerator.wait_for_everyone()
    save = partial(save_state, folder, job.identity, job.objective, optimizer, scaler, state)
    if accelerator.is_main_process and not state.step:  # marks the folder as this run's before any model is in it
        save()

    def batch(step: int) -> Any:
        return job.batch(step, draws(step, job.size, schedule, accelerator), place)

    upcoming = batch(state.step) if clock.share(state) < 1 else None
    last = saved = logged = time.monotonic()
    while (share := clock.share(state)) < 1:
        rate = clock.rate(state)
        for group in optimizer.param_groups:
            group["lr"] = rate
        objective.train()
        with torch.autocast(place.type, half, enabled=half is not None):
            terms = objective(upcoming)
        values = batch_means(terms, accelerator)
        scaler.scale(values.sum()).backward()
        scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(trainable, schedule.clip)
        upcoming = batch(state.step + 1)  # prepared while the device is still busy

        now = time.monotonic()
        shared = torch.cat([values.detach(), values.new_tensor([now - last, now - saved])])
        *means, elapsed, unsaved = accelerator.reduce(shared, "mean").tolist()
        if not math.isfinite(sum(means)):
            raise SceneSegError(
                f"The loss became non-finite at step {state.step + 1}. What {folder} holds is from before that. "
                "Try a lower learning rate or full precision."
            )
        if scaler.is_enabled() or torch.isfinite(norm):
            scaler.step(optimizer)
            scaler.update()
        optimizer.zero_grad()
        state.step, state.seconds, last = state.step + 1, state.seconds + elapsed, now

        figures = {"loss": sum(means), **dict(zip(terms, means, strict=True)), "rate": rate}
        finished = clock.share(state) >= 1
        due = finished or unsaved > schedule.save_seconds
        validating = job.validate is not None and (finished or clock.validates(state.step))
        if accelerator.is_main_process and (due or validating):
            figures |= _keep(job, state, validating)
            save()
        if due or validating:
            accelerator.wait_for_everyone()
            saved = time.monotonic()
        if accelerator.is_main_process and (due or validating or now - logged > LOG_SECONDS):
            logged = now
            accelerator.log(figures, state.step)
            progress.report("Training", 1000 if finished else int(1000 * share), 1000)
            if watch:
                watch(state.step, figures)
    for tracker in accelerator.trackers:
        tracker.finish()
    job.objective.eval()
    return state.step


def draws(step: int, size: int, schedule: Schedule, accelerator: Any) -> list[Draw]:
    """This process's part of a step's batch. Every epoch is a fresh shuffle."""
    first = (step * accelerator.num_processes + accelerator.process_index) * schedule.batch
    return [
        Draw(
            int(np.random.default_rng([schedule.seed, 0, place // size]).permutation(size)[place % size]),
            np.random.default_rng([schedule.seed, 1, place]),
        )
        for place in range(first, first + schedule.batch)
    ]


def batch_means(terms: dict[str, Term], accelerator: Any) -> Tensor:
    """This process's share of each term, such that the mean over processes is the mean over the joined batch."""
    present = torch.stack([term.present for term in terms.values()]).sum(1).float()
    scenes = accelerator.reduce(present, "sum").clamp(min=1)
    return torch.stack([term.values.float() for term in terms.values()]).sum(1) / scenes * accelerator.num_processes


def _keep(job: Job, state: RunState, validating: bool) -> dict[str, float]:
    """Export the model: the best one so far where there is validation, else the latest."""
    tensors = [tensor for tensor in job.objective.state_dict().values() if tensor.is_floating_point()]
    if not torch.stack([tensor.isfinite().all() for tensor in tensors]).all():
        raise SceneSegError(f"The weights became non-finite at step {state.step}. The saved model is from before that.")
    if not (validating and job.validate):
        if state.best is None:
            job.export()
        return {}
    job.objective.eval()
    score = job.validate()
    if state.best is None or score > state.best:
        job.export()
        state.best = score if math.isfinite(score) else None
    return {"validation": score}


class _Clock:
    """Where a run is in its schedule."""

    def __init__(self, schedule: Schedule, size: int, processes: int) -> None:
        self.schedule = schedule
        self.epoch = math.ceil(size / (schedule.batch * processes))  # steps
        self.steps = schedule.epochs * self.epoch if schedule.steps is None else schedule.steps

    def share(self, state: RunState) -> float:
        minutes = self.schedule.minutes
        return state.seconds / (60 * minutes) if minutes else state.step / self.steps

    def rate(self, state: RunState) -> float:
        schedule, share = self.schedule, self.share(state)
        decayed = share
        if schedule.decay_each_epoch and not schedule.minutes:
            decayed = (state.step - state.step % self.epoch) / self.steps
        warmth = min(1.0, 0.02 + share / schedule.warmup) if schedule.warmup else 1.0
        return schedule.rate * warmth * (1 - decayed) ** schedule.power

    def validates(self, step: int) -> bool:
        epochs, within = divmod(step, self.epoch)
        closing = not self.schedule.minutes and self.steps - step < self.schedule.validate_last * self.epoch
        return within == 0 and (closing or epochs % self.schedule.validate_every == 0)


def _half_precision(precision: str, place: torch.device) -> torch.dtype | None:
    """The type that autocast computes in; None for float32. Only a GPU is given float16."""
    on_gpu = place.type == "cuda"
    if precision == "auto":
        from sceneseg.sparse.simd import PACKED_PRODUCTS

        native = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else PACKED_PRODUCTS
        precision = "bf16" if native else "no"
    return {"bf16": torch.bfloat16, "fp16": torch.float16 if on_gpu else None}.get(precision)


def _accelerator(folder: Path, device: str | None) -> tuple[Any, torch.device]:
    """Accelerate, and the device to train on.

    Accelerate keeps its first precision and device for the life of a process, while runs in one process may differ.
    So it only joins the processes and writes the logs.
    """
    accelerate = require("accelerate", "train")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if on_gpu and device not in (None, "auto", "cuda"):
        torch.cuda.set_device(device)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles anew for every shape, and no two batches are alike
    accelerator = accelerate.Accelerator(
        cpu=accelerate.PartialState(cpu=not on_gpu).device.type == "cpu",
        device_placement=False,
        mixed_precision="no",
        log_with="tensorboard",
        project_dir=folder,
        # Norm keeps its statistics equal across processes, and some heads have no loss in some recipes.
        kwargs_handlers=[
            accelerate.DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
        ],
    )
    return accelerator, torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
