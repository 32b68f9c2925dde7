"""Fit the small models in `weights/masks` to a network's answers on generated rooms.

    python -m sceneseg.training.mask_models MODEL [--rooms 40] [--output FOLDER]

A network makes few mistakes on the kind of room that it was trained on, and teaches little there. MODEL is therefore
best one that has never seen today's generator. The shipped files come from the default model of release 0.1.0.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch import nn

from sceneseg.core.progress import track
from sceneseg.core.scan import Scan
from sceneseg.core.segments import membership
from sceneseg.core.surface import Surface
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import generate_room
from sceneseg.network.model import Model, load_model
from sceneseg.pipeline.masks import rating
from sceneseg.pipeline.masks.candidates import find_candidates
from sceneseg.pipeline.masks.correction import Corrector
from sceneseg.pipeline.masks.encoding import Encoded, encode
from sceneseg.pipeline.masks.evidence import Evidence
from sceneseg.pipeline.masks.grouping import Choice
from sceneseg.pipeline.masks.perceptron import FOLDER, Perceptron
from sceneseg.training.example import majority, prepare_room
from sceneseg.training.generated import FEWEST_POINTS, SPACING
from sceneseg.training.simulated_clicks import examples

STRETCH = 0.12  # the spread of the logarithm of each axis's scale
KEPT = 0.15, 0.5  # the least and greatest share of points that thinning leaves
COLORLESS = 0.2  # of the rooms
JITTER = 0.006  # metres, the most
_WIDTH, _BATCH, _RATE, _DECAY = 64, 256, 5e-3, 0.05
_SOFTNESS = 0.02  # an IoU this near a threshold is partly on both sides


@dataclass(frozen=True, eq=False)
class Sample:
    """A room's G true objects, and what a network says of it."""

    encoded: Encoded
    evidence: Evidence
    objects: np.ndarray  # int [n]: the object of each working point, or -1

    def ious(self, masks: sparse.csr_array) -> np.ndarray:
        """[K]: each mask's best IoU with a true object."""
        surface = self.evidence.surface
        truth = membership(self.objects, self.objects.max() + 1) @ membership(surface.superpoints, masks.shape[1]).T
        shared = (masks @ truth.T).toarray()
        return (shared / ((masks @ surface.sizes)[:, None] + truth.sum(1) - shared)).max(1, initial=0)


def distorted(room: Room, seed: int) -> tuple[Surface, np.ndarray]:
    """The room stretched, shaken, recoloured and, for an odd seed, thinned; and the object of each working point."""
    rng, count = np.random.default_rng([seed, seed % 2]), len(room.scan)
    kept = np.arange(count)
    if seed % 2:
        kept = np.sort(rng.choice(count, min(count, int(max(FEWEST_POINTS, count * rng.uniform(*KEPT)))), False))
    points = room.scan.points[kept] * np.exp(rng.normal(0, STRETCH, 3))
    points += rng.normal(0, rng.uniform(0, JITTER), points.shape)
    colors = room.scan.colors
    colors = None if rng.random() < COLORLESS or colors is None else colors[kept][:, rng.permutation(3)]
    _, surface, rows = prepare_room(replace(room, scan=Scan(points, colors)), SPACING)
    return surface, majority(rows[rows >= 0], room.instance[kept][rows >= 0], len(surface.xyz))


def make_sample(surface: Surface, objects: np.ndarray, model: Model) -> Sample:
    encoded = encode(model, surface)
    return Sample(encoded, Evidence.of(encoded), objects)


@torch.enable_grad()
def fit_perceptron(inputs: np.ndarray, targets: np.ndarray, *, steps: int, noise: float) -> Perceptron:
    """Minimise the cross-entropy with `targets` [K, outputs]. `noise` is added to the standardised `inputs`."""
    torch.manual_seed(0)
    mean, spread = inputs.mean(0, dtype=np.float64), inputs.std(0, dtype=np.float64) + 0.01
    x, y = torch.tensor((inputs - mean) / spread).float(), torch.tensor(targets).float()
    layers = [nn.Linear(*pair) for pair in pairwise((x.shape[1], _WIDTH, _WIDTH, y.shape[1]))]
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=steps)
    for batch in torch.randint(len(x), (steps, _BATCH)):
        logits = network(x[batch] + noise * torch.randn(_BATCH, x.shape[1]))
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, y[batch]).backward()
        optimizer.step()
        schedule.step()
    arrays = [torch.cat([layer.weight.T, layer.bias[None]]).detach().numpy() for layer in layers]
    arrays[0][:-1] /= spread[:, None]
    arrays[0][-1] -= mean @ arrays[0][:-1]
    return Perceptron(arrays)


def fit_rating(samples: Sequence[Sample], steps: int = 1500) -> Perceptron:
    found = [(sample, masks) for sample in samples if (masks := find_candidates(sample.evidence)).shape[0]]
    inputs = np.vstack([rating.describe(sample.evidence, masks) for sample, masks in found])
    ious = np.concatenate([sample.ious(masks) for sample, masks in found])
    targets = (1 + np.tanh((ious[:, None] - rating.IOUS) / (2 * _SOFTNESS))) / 2
    return fit_perceptron(inputs, targets, steps=steps, noise=0.3)


def fit_clicks(samples: Sequence[Sample], rater: Perceptron, objects: int = 16, steps: int = 6000) -> Perceptron:
    """In rounds: each corrects masks with the model of the one before, and so meets that model's own mistakes."""
    rng, found = np.random.default_rng(0), list[tuple[np.ndarray, np.ndarray]]()
    model = None
    for turn, part in enumerate((samples[::8], samples[1::3], [*samples[::3], *samples[2::3]])):
        for sample in part:
            masks = find_candidates(sample.evidence)
            if masks.shape[0]:
                corrector = Corrector(
                    sample.encoded, Choice(sample.evidence, masks, rater(rating.describe(sample.evidence, masks)))
                )
                found += examples(corrector, sample.objects, objects, model, rng)
        inputs, answers = (np.concatenate(column) for column in zip(*found, strict=True))
        model = fitted = fit_perceptron(inputs, answers[:, None], steps=steps // 3 ** (2 - turn) + 10, noise=0.1)
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--rooms", type=int, default=40)
    parser.add_argument("--output", type=Path, default=FOLDER)
    given = parser.parse_args()
    model, seeds = load_model(given.model, "cpu"), track(range(given.rooms), "Reading generated rooms")
    samples = [make_sample(*distorted(generate_room(seed), seed), model) for seed in seeds]
    rater = fit_rating(samples)
    clicks = fit_clicks(samples, rater)
    rater.save(given.output / "rating.safetensors")
    clicks.save(given.output / "clicks.safetensors")


if __name__ == "__main__":
    main()
