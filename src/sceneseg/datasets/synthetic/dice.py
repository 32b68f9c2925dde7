"""Seeded random choices, in the short form that furniture recipes need."""

import random
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Dice:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(str(seed))  # an integer would lose its sign
        self.arrays = np.random.default_rng(self._random.getrandbits(64))

    def __call__(self, low: float, high: float) -> float:
        return self._random.uniform(low, high)

    def around(self, spread: float) -> float:
        return self._random.gauss(0, spread)

    def angle(self) -> float:
        return self(-np.pi, np.pi)

    def count(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return self._random.randint(low, high)

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def pick(self, *options: T) -> T:
        return self._random.choice(options)

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def waves(self, points: np.ndarray, wavelength: float, count: int = 6) -> np.ndarray:
        """A smooth random field of about unit spread at `points` [..., D]."""
        vectors = self.arrays.normal(0, 4 / wavelength, (points.shape[-1], count)).astype(np.float32)
        phases = self.arrays.uniform(0, 2 * np.pi, count).astype(np.float32)
        return np.sin(points.astype(np.float32) @ vectors + phases) @ np.full(count, (2 / count) ** 0.5, np.float32)
