"""A data set's examples, made once and kept on disk for the length of a run."""

import shutil
from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.files import atomic_path
from sceneseg.core.surface import Surface
from sceneseg.training.example import Example

Arrays = dict[str, np.ndarray]
FOLDER = ".examples"
_IN_MEMORY = 32


def pack(example: Example) -> Arrays:
    values = {
        field.name: getattr(record, field.name) for record in (example, example.surface) for field in fields(record)
    }
    del values["surface"]
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def unpack(arrays: Arrays) -> Example:
    values: dict = arrays | {"spacing": float(arrays["spacing"]), "sentences": tuple(arrays["sentences"].tolist())}

    def build(kind: type) -> Any:
        return kind(**{field.name: values.get(field.name) for field in fields(kind)})

    values["surface"] = build(Surface)
    return build(Example)


class Store:
    """Named sets of arrays in the model's folder. The shared cache would evict a large data set as it is read."""

    def __init__(self, folder: Path, identity: str) -> None:
        """`identity` stands for the data, the settings and the release, so that nothing stale is ever read."""
        self._folder, self._identity = folder / FOLDER, identity
        self.load = lru_cache(_IN_MEMORY)(self._load)

    def ensure(self, name: str, make: Callable[[], Arrays]) -> None:
        if not self._path(name).exists():
            arrays = make()
            with atomic_path(self._path(name)) as temporary:
                np.savez(temporary, allow_pickle=False, **arrays)

    def clear(self) -> None:
        """The examples are the user's scans, which must not travel with the model."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _load(self, name: str) -> Arrays:
        with np.load(self._path(name)) as stored:
            return dict(stored)

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._identity}-{name}.npz"
