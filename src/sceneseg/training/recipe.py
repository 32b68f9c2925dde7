"""Training settings. The defaults of each class are what produced the UniSeg3D paper's figures."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Schedule:
    """The run lasts `minutes` if given, else `steps` if given, else `epochs`."""

    epochs: int = 512
    steps: int | None = None
    minutes: float | None = None
    batch: int = 4  # scenes for each process
    optimizer: Literal["adamw", "muon"] = "adamw"
    rate: float = 1e-4
    weight_decay: float = 0.05
    clip: float = 10.0  # the largest gradient norm
    power: float = 0.9  # of the polynomial decay
    decay_each_epoch: bool = True  # else at every step
    warmup: float = 0.0  # share of the run
    validate_every: int = 16  # epochs
    validate_last: int = 16  # the last epochs are each validated
    save_seconds: float = 60.0
    precision: Literal["no", "bf16", "fp16", "auto"] = "no"  # auto: bf16 where the device has it
    seed: int = 1


@dataclass(frozen=True)
class Augmentation:
    turn: float = 1.0  # the chance of any heading; otherwise a multiple of a right angle
    tilt: float = 0.0  # radians, standard deviation
    flip: bool = False
    scale: tuple[float, float] = (0.8, 1.2)
    stretch: float = 0.0  # each axis is also scaled by up to this share
    shift: float = 0.1  # metres, standard deviation; the floor is believed to stay where it was
    elastic: float = 0.5  # the chance of distortion
    elastic_passes: tuple[tuple[float, float], ...] = ((0.12, 0.8), (0.4, 3.2))  # grain and magnitude, metres
    roughen: float = 0.0  # the largest magnitude of smooth noise on the normals
    color_jitter: float = 0.0
    color_drop: float = 0.0


@dataclass(frozen=True)
class Sampling:
    """How a scene's queries and prompts are drawn."""

    crop: int | None = None  # train on parts of rooms with this many superpoints
    query_share: tuple[float, float] = (0.5, 1.0)
    most_queries: int = 3500
    balance: float = 0.0  # 0 samples superpoints evenly; 1 gives every object as many queries
    clicks: bool = True
    texts: bool = True
    most_prompts: int | None = None  # of each kind
    first_click: Literal["center", "anywhere"] = "center"
    follow_ups: int = 0  # corrective clicks, at most
    redrawn: float = 0.0  # the share of corrected objects that are meant as a half, or together with a neighbour


@dataclass(frozen=True)
class Losses:
    """Weights of the terms; zero turns one off."""

    # "inside": the release's rule. "hungarian": the paper's text. "every": each query answers for its own object.
    matching: Literal["inside", "hungarian", "every"] = "inside"
    deep_supervision: bool = True
    instance_class: float = 0.5
    no_object: float = 0.1  # the weight of "no object" within the class term
    bce: float = 1.0
    dice: float = 4.0
    early_dice: float = 1.0  # on the prediction sets before the last
    by_size: float = 0.0  # superpoints weigh their point count to this power
    pseudo: float = 0.1
    iou: float = 0.1
    semantic: float = 0.2
    stuff: float = 1.0  # the weight of stuff within the semantic term, to make up for `Sampling.balance`
    unlabelled_is_none: bool = False  # else unlabelled points are left out of the semantic term
    vote: float = 0.0  # for architectures with `spatial`
    click: float = 0.1
    text: float = 0.1
    inter_task: float = 0.1  # the paper's lambda, which scales the next four
    contrastive: float = 1.0
    ranking: float = 1.0
    click_to_generic: float = 1.0
    click_to_text: float = 1.0
    contrastive_scale: float = 2.659  # at the start; the paper's temperature of 0.07 would be 14.29


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule = Schedule()
    augmentation: Augmentation = Augmentation()
    sampling: Sampling = Sampling()
    losses: Losses = Losses()


PAPER = Recipe()
PAPER_SECOND_STAGE = Recipe(Schedule(epochs=40, rate=1e-7, weight_decay=5e-5, validate_last=40))
PRETRAIN = Recipe(
    Schedule(
        steps=4000, batch=24, optimizer="muon", rate=2.5e-3, decay_each_epoch=False, warmup=0.03, precision="auto"
    ),
    Augmentation(
        turn=0.5,
        tilt=0.012,
        flip=True,
        scale=(0.88, 1.12),
        stretch=0.08,
        shift=0.03,
        elastic=0.7,
        elastic_passes=((0.1, 0.1), (0.4, 0.35)),
        roughen=1.5,
        color_jitter=0.3,
        color_drop=0.12,
    ),
    Sampling(
        query_share=(1.0, 1.0),
        most_queries=512,
        balance=0.5,
        most_prompts=24,
        first_click="anywhere",
        follow_ups=4,
        redrawn=0.3,
    ),
    Losses(
        matching="every",
        instance_class=0.0,
        bce=15.0,
        dice=3.0,
        by_size=0.5,
        pseudo=0.0,
        iou=2.0,
        semantic=2.0,
        stuff=2.5,
        unlabelled_is_none=True,
        vote=2.0,
        click=0.5,
        text=0.1,
        inter_task=0.0,
    ),
)
FINE_TUNE = replace(
    PRETRAIN,
    schedule=replace(PRETRAIN.schedule, steps=1000, batch=1, rate=7e-4),
    sampling=replace(PRETRAIN.sampling, crop=600, most_queries=256, balance=0.8, most_prompts=6, follow_ups=2),
    losses=replace(PRETRAIN.losses, semantic=5.0),  # the classes are what is new
)
# Pretraining that goes on from a trained model on a CPU: parts of rooms in small batches, at a low rate.
CONTINUE = replace(
    PRETRAIN,
    schedule=replace(PRETRAIN.schedule, steps=700, batch=4, rate=4e-4, warmup=0.01, weight_decay=0.01),
    augmentation=replace(PRETRAIN.augmentation, color_drop=0.04),
    sampling=replace(PRETRAIN.sampling, crop=600, most_queries=288, balance=0.6, most_prompts=6, follow_ups=2),
    losses=replace(PRETRAIN.losses, semantic=3.0, click=0.3),
)
