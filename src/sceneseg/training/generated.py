"""Generated rooms as training examples. This runs in worker processes, and does not import torch."""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import STUFF, generate_room
from sceneseg.training.example import Example, make_example

SPACING = 0.02


def use_one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):  # a spawned worker imports its parent's main module
        torch.set_num_threads(1)


def generated_examples(seed: int) -> list[Example]:
    """A room as it was scanned, and a thinned or colourless copy, whose normals and superpoints differ."""
    room, rng = generate_room(seed), np.random.default_rng([seed, 1])
    count, kind = len(room.scan), rng.random()
    kept = (
        min(count, max(20_000, int(count * np.exp(rng.uniform(np.log(0.12), np.log(0.7)))))) if kind < 0.75 else count
    )
    poorer = _subset(room, np.sort(rng.choice(count, kept, replace=False)), colored=kind < 0.6)
    return [make_example(variant, SPACING, STUFF) for variant in (room, poorer)]


def deliver(seed: int, folder: Path) -> Path:
    """Leave a room's examples in the run's private folder. Through a pipe, they would stall the training thread."""
    path = folder / str(seed)
    path.write_bytes(pickle.dumps(generated_examples(seed), pickle.HIGHEST_PROTOCOL))
    return path


def collect(path: Path) -> list[Example]:
    with path.open("rb") as file:
        examples = pickle.load(file)
    path.unlink()
    return examples


def _subset(room: Room, rows: np.ndarray, *, colored: bool) -> Room:
    colors = room.scan.colors[rows] if colored and room.scan.colors is not None else None
    scan = Scan(room.scan.points[rows], colors)
    return replace(room, scan=scan, semantic=room.semantic[rows], instance=room.instance[rows])
