"""The small fitted models that rate masks and correct them. `sceneseg.training.mask_models` fits them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import expit

from sceneseg.core.files import atomic_path

FOLDER = Path(__file__).parents[2] / "weights" / "masks"

Features = dict[str, np.ndarray]  # a column [K] for each named input


def as_table(features: Mapping[str, np.ndarray]) -> np.ndarray:
    """float32 [K, inputs], in the order of their names."""
    return np.stack([features[name] for name in sorted(features)], 1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Linear layers with ReLU between them and a sigmoid at the end."""

    layers: list[np.ndarray]  # float32 [inputs + 1, outputs]; the last row is the bias

    def __call__(self, table: np.ndarray) -> np.ndarray:
        """[K, outputs] from [K, inputs]."""
        for layer in self.layers[:-1]:
            table = np.maximum(table @ layer[:-1] + layer[-1], 0)
        return expit(table @ self.layers[-1][:-1] + self.layers[-1][-1])

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(save({str(i): np.ascontiguousarray(layer) for i, layer in enumerate(self.layers)}))


@cache
def shipped(name: str) -> Perceptron:
    arrays = load_file(FOLDER / f"{name}.safetensors")
    return Perceptron([arrays[str(index)] for index in range(len(arrays))])
