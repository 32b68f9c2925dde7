"""Generated rooms as training examples. This runs in worker processes, and does not import torch."""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import CLASSES, STUFF, generate_room
from sceneseg.training.example import Example, make_example

SPACING = 0.02
THINNED, COLORLESS, FLOORLESS, TOPLESS = 0.42, 0.12, 0.05, 0.15  # shares of the rooms
FEWEST_POINTS = 20_000  # that thinning leaves


def use_one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):  # a spawned worker imports its parent's main module
        torch.set_num_threads(1)


def degraded(room: Room, rng: np.random.Generator) -> Room:
    """The room as it may reach us: perhaps thinned, without colour, or with its floor or its top cut away."""
    points, count = room.scan.points, len(room.scan)
    kept = np.ones(count, bool)
    if rng.random() < THINNED:
        share = np.exp(rng.uniform(np.log(0.12), np.log(0.7)))
        kept &= rng.random(count) < max(share, FEWEST_POINTS / count)
        points = points + rng.normal(0, rng.uniform(0, 0.003), points.shape)
    if rng.random() < FLOORLESS:
        kept &= ~np.isin(room.semantic, [CLASSES.index("floor"), CLASSES.index("rug")])
    if rng.random() < TOPLESS:
        kept &= points[:, 2] < rng.uniform(1.9, 2.4)
    colors = None if room.scan.colors is None or rng.random() < COLORLESS else room.scan.colors[kept]
    return replace(room, scan=Scan(points[kept], colors), semantic=room.semantic[kept], instance=room.instance[kept])


def generated_example(seed: int) -> Example:
    return make_example(degraded(generate_room(seed), np.random.default_rng([seed, 1])), SPACING, STUFF)


def deliver(seed: int, folder: Path) -> Path:
    """Leave a room's example in the run's private folder. Through a pipe, it would stall the training thread."""
    path = folder / str(seed)
    path.write_bytes(pickle.dumps(generated_example(seed), pickle.HIGHEST_PROTOCOL))
    return path


def collect(path: Path) -> Example:
    with path.open("rb") as file:
        example = pickle.load(file)
    path.unlink()
    return example
