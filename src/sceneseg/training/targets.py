"""A batch of scenes with its queries, prompts and targets.

B scenes, M superpoints, G objects, Q unified queries, P clicked objects, T sentences. Padding is -1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sceneseg.network.config import ModelConfig
from sceneseg.network.inputs import Batch, Cloud, make_batch
from sceneseg.training.augment import augment
from sceneseg.training.example import Example
from sceneseg.training.recipe import Recipe, Sampling

Embed = Callable[[Sequence[str]], np.ndarray]  # sentences to float32 [T, text width]


@dataclass(frozen=True, eq=False)
class Targets:
    batch: Batch
    rounds: int  # of follow-up clicks
    owner: Tensor  # [B, M]
    pseudo: Tensor  # [B, M]
    semantic: Tensor  # [B, M]
    weights: Tensor  # float32 [B, M]: averaging one over the known superpoints, zero elsewhere
    neighbours: Tensor  # [B, M, k]
    distances: Tensor  # float32 [B, M, k], jittered so that follow-up clicks vary
    labels: Tensor  # [B, G], index into the instance head
    pseudo_ids: Tensor  # [B, most pseudo masks]
    queries: Tensor  # [B, Q], superpoints
    clicked: Tensor  # [B, P], objects
    clicks: Tensor  # [B, P], the superpoint of the first click
    budgets: Tensor  # [B, P], follow-up clicks allowed
    partners: Tensor  # [B, P], an object that is meant together with the clicked one
    cuts: Tensor  # float32 [B, P, 3]: where not zero, the normal of a plane that halves the clicked object
    described: Tensor  # [B, T], objects
    sentences: Tensor  # float32 [B, T, text width]


def draw_targets(
    scenes: Sequence[tuple[Example, Cloud, np.random.Generator]],
    config: ModelConfig,
    recipe: Recipe,
    embed: Embed | None,
    rounds: int,
) -> Targets:
    """Augment and join scenes. Each draws from its own generator, so that its prompts are the same in any batch."""
    draws = [_draw(example, config, recipe, embed, rounds, rng) for example, _, rng in scenes]
    clouds = [augment(cloud, e.middle, e.reach, recipe.augmentation, rng) for e, cloud, rng in scenes]
    batch = make_batch(clouds, config.architecture)
    on_superpoints = {"owner", "pseudo", "semantic", "weights", "neighbours", "distances"}
    tensors = {
        name: _pad([draw[name] for draw in draws], batch.sizes.shape[1] if name in on_superpoints else 1)
        for name in draws[0]
    }
    return Targets(batch, rounds, **{name: t.to(batch.sizes.device, non_blocking=True) for name, t in tensors.items()})


def _pad(arrays: Sequence[np.ndarray], least: int) -> Tensor:
    real = arrays[0].dtype.kind == "f"
    shape = (len(arrays), max(least, *map(len, arrays)), *arrays[0].shape[1:])
    padded = np.zeros(shape, np.float32) if real else np.full(shape, -1, np.int64)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(padded)


def _draw(
    example: Example, config: ModelConfig, recipe: Recipe, embed: Embed | None, rounds: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    sampling, prompts = recipe.sampling, config.architecture.prompts
    weights = example.known * example.sizes.astype(np.float32) ** recipe.losses.by_size
    clicked, clicks = _first_clicks(example, sampling, rng) if sampling.clicks and prompts else np.zeros((2, 0), int)
    chosen = np.zeros(0, int)
    sentences = np.zeros((0, config.architecture.text_width), np.float32)
    if sampling.texts and prompts and embed and example.sentences:
        shuffled = rng.permutation(len(example.sentences))
        first = np.sort(np.unique(example.described[shuffled], return_index=True)[1])
        chosen = shuffled[first][: sampling.most_prompts]
        sentences = embed([example.sentences[index] for index in chosen])
    budgets = np.minimum(rng.integers(0, 3 * rounds + 1, len(clicked)), rounds)
    partners, cuts = _redraw(example, clicked, (budgets >= 2) * sampling.redrawn, rng)
    return {
        "owner": example.owner,
        "pseudo": example.pseudo,
        "semantic": example.semantic,
        "weights": weights * example.known.sum() / max(weights.sum(), 1),
        "neighbours": example.neighbours,
        "distances": example.distances * rng.uniform(0.7, 1.3, (len(weights), 1)),
        "labels": np.searchsorted(config.things, example.classes),
        "pseudo_ids": np.arange(example.pseudo.max() + 1),
        "queries": sample_queries(example, sampling, rng),
        "clicked": clicked,
        "clicks": clicks,
        "budgets": budgets,
        "partners": partners,
        "cuts": cuts,
        "described": example.described[chosen],
        "sentences": sentences,
    }


def sample_queries(example: Example, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
    """Known superpoints, without replacement."""
    known = np.flatnonzero(example.known)
    count = min(max(int(rng.uniform(*sampling.query_share) * len(known)), 1), sampling.most_queries)
    groups = np.where(example.owner >= 0, example.owner, -2 - example.semantic)[known]
    _, group, members = np.unique(groups, return_inverse=True, return_counts=True)
    return known[np.argsort(rng.exponential(size=len(known)) * members[group] ** sampling.balance)[:count]]


def _redraw(
    example: Example, clicked: np.ndarray, chances: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """People draw an object's bounds in many ways, so the network must learn to follow clicks against its own view."""
    beside = example.owner[example.neighbours[:, rng.integers(4)]]
    touching = (example.owner >= 0) & (beside >= 0) & (beside != example.owner)
    partners = np.full(len(example.classes), -1)
    partners[example.owner[touching]] = beside[touching]
    luck = rng.random(len(clicked))
    cuts = rng.normal(size=(len(clicked), 3)) ** 3  # mostly near an axis
    return np.where(luck < chances / 2, partners[clicked], -1), cuts * (luck > 1 - chances / 2)[:, None]


def _first_clicks(example: Example, sampling: Sampling, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Objects, and the superpoint on which each is clicked."""
    if sampling.first_click == "center":
        objects = rng.permutation(np.flatnonzero((example.central >= 0).all(1)))[: sampling.most_prompts]
        return objects, example.central[objects, rng.integers(example.central.shape[1], size=len(objects))]
    order = np.argsort(rng.exponential(size=len(example.owner)) / example.sizes)  # as a random point would fall
    objects, first = np.unique(example.owner[order], return_index=True)
    # Larger objects come first more often; they are the ones that need correcting.
    chosen = np.argsort(first * rng.exponential(size=len(first)) ** 2)
    chosen = chosen[objects[chosen] >= 0][: sampling.most_prompts]
    return objects[chosen], order[first[chosen]]
