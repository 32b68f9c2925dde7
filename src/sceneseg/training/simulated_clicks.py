"""A person who corrects masks, simulated in order to collect examples for `Corrector`'s model."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sceneseg.pipeline.masks.correction import Clicks, Corrector, decide
from sceneseg.pipeline.masks.perceptron import Perceptron, as_table
from sceneseg.training.example import majority

CORRECTIONS = 4
CARELESS = 0.35  # the share of clicks that land anywhere in the deeper half of the error, not at its deepest
# The shares of objects of which one side of a plane is meant, or a natural part, or the union with a neighbour.
CUT, PART, JOINED = 0.14, 0.12, 0.12
_GOOD_ENOUGH = 0.95  # IoU
_FEWEST_POINTS = 60
_ROWS = 100  # examples kept of each correction


def examples(
    corrector: Corrector,
    objects: np.ndarray,
    count: int,
    model: Perceptron | None,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Inputs [R, inputs] and right answers (bool [R]) of each correction of `count` objects, under `model`.

    `objects` is the true object of each working point, or -1. Without a model, the network's own answer is taken.
    """
    owner, sizes = majority(corrector.pieces, objects, len(corrector.sizes)), corrector.sizes
    points = np.bincount(owner + 1, sizes)[1:]
    known = np.flatnonzero(points >= _FEWEST_POINTS)
    order = np.argsort(rng.exponential(size=len(known)) / np.sqrt(points[known]))  # larger ones need more clicks
    for number in known[order[:count]]:
        meant = _meant(corrector, owner, number, rng)
        piece = place_click(corrector.centers, np.zeros_like(meant), meant, rng)
        state = Clicks(np.zeros_like(meant))
        for _ in range(CORRECTIONS + 1):
            flips = np.zeros(0, int)
            if state.mask[piece] != (wanted := bool(meant[piece])):
                near, features = corrector.describe(state, piece, wanted)
                distances = np.linalg.norm(corrector.centers[near] - corrector.centers[piece], axis=1)
                odds = sizes[near] / (distances + 0.15) ** 1.5
                kept = np.argsort(rng.exponential(size=len(near)) / odds)[:_ROWS]
                if state.positive or np.array_equal(meant, owner == number):  # one click cannot ask for a redrawn one
                    yield as_table(features)[kept], meant[near[kept]] == wanted
                flips = near[decide(state, features, model) if model else features["network"] > 0]
            state = corrector.apply(state, piece, wanted, flips)
            if sizes @ (state.mask & meant) > _GOOD_ENOUGH * (sizes @ (state.mask | meant)):
                break
            piece = place_click(corrector.centers, state.mask, meant, rng)


def _meant(corrector: Corrector, owner: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """bool [U]: an object, or sometimes a part of it or its union with a neighbour. People draw bounds in many ways."""
    centers, whole, luck = corrector.centers, owner == number, rng.random()
    if luck < CUT + PART:
        if luck < CUT:
            along = centers @ rng.normal(size=3) ** 3  # mostly near an axis
        else:
            seed = rng.choice(corrector.superpoints[whole])
            along = dijkstra(corrector.steps, indices=seed).clip(max=1e3)[corrector.superpoints]
        return whole & (along <= np.quantile(along[whole], rng.uniform(0.15, 0.7)))
    others = np.flatnonzero((owner >= 0) & ~whole)
    if luck < CUT + PART + JOINED and len(others):
        gaps = KDTree(centers[whole]).query(centers[others], distance_upper_bound=0.15)[0]
        if len(touching := others[np.isfinite(gaps)]):
            return whole | (owner == owner[rng.choice(touching)])
    return whole


def place_click(centers: np.ndarray, mask: np.ndarray, meant: np.ndarray, rng: np.random.Generator) -> int:
    """A piece deep in what was missed or in what is too much."""
    pieces, depths = [], []
    for error in (meant & ~mask, mask & ~meant):
        if error.any():
            inside = centers[error]
            around = ~error & ((centers > inside.min(0) - 0.5) & (centers < inside.max(0) + 0.5)).all(1)
            pieces.append(np.flatnonzero(error))
            depths.append(KDTree(centers[around], balanced_tree=False).query(inside)[0].clip(max=2))
    wrong, depth = np.concatenate(pieces), np.concatenate(depths)
    return int(rng.choice(wrong[depth >= depth.max() / 2]) if rng.random() < CARELESS else wrong[depth.argmax()])
