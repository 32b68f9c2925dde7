"""A folder of labelled rooms, read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import is_stuff
from sceneseg.datasets.room import Room

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path  # the file or folder that holds its points
    read: Callable[[], Room]
    split: str | None = None
    labelled: bool = True  # a benchmark's test rooms are not


@dataclass(frozen=True)
class LabelSet:
    classes: tuple[str, ...]
    ids: tuple[int, ...] | None = None  # ScanNet's number for each class
    benchmark: bool = True  # unlabelled points are ignored. In users' own data they are none of the classes

    @property
    def stuff(self) -> tuple[str, ...]:
        """The classes without objects. ScanNet200 counts ceilings as objects."""
        return tuple(name for name in self.classes if is_stuff(name) and not (self.ids and name == "ceiling"))

    @property
    def things(self) -> np.ndarray:
        """bool [C]"""
        return ~np.isin(self.classes, self.stuff)

    def indices(self, ids: np.ndarray) -> np.ndarray:
        """The class of each of ScanNet's numbers; -1 for a number outside the set."""
        known = np.array(self.ids)
        places = np.searchsorted(known, ids).clip(max=len(known) - 1)
        return np.where(known[places] == ids, places, -1)


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Room]):
    """Indexing reads a room from its files, and checks it."""

    folder: Path
    layout: str
    labels: LabelSet
    entries: tuple[Entry, ...]
    notes: tuple[str, ...] = ()  # what the user should know about how it was read

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels.classes

    @property
    def stuff(self) -> tuple[str, ...]:
        return self.labels.stuff

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Room:  # type: ignore[override]
        return self.entries[index].read()

    def __iter__(self) -> Iterator[Room]:
        return (entry.read() for entry in self.entries)

    def where(self, wanted: Callable[[Entry], bool]) -> Self:
        return replace(self, entries=tuple(filter(wanted, self.entries)))

    def split(self, name: str) -> Self:
        """The rooms of "train", "val" or "test", or "all"."""
        if name not in (*SPLITS, "all"):
            raise SceneSegError(f"split: {name!r} is not known. Give {', '.join(SPLITS)} or all.")
        return self.where(lambda entry: name in ("all", entry.split))

    def spread(self, most: int | None) -> Self:
        """At most so many rooms, evenly spaced through the list."""
        if most is None or most >= len(self):
            return self
        return replace(self, entries=tuple(self.entries[k * len(self) // most] for k in range(most)))

    def photos_of(self, name: str, frames: Path) -> Path:
        """A room's posed photos: the folder of its name in `frames` or, for a single room, `frames` itself."""
        if (frames / name).is_dir():
            return frames / name
        if len(self) == 1 and frames.exists():
            return frames
        raise SceneSegError(f"frames: {frames / name} is not a folder. Give one with a folder of photos for each room.")

    def with_classes(self, classes: Sequence[str]) -> Self:
        """The same rooms with only some of their classes. The points of the others become unlabelled."""
        labels = LabelSet(tuple(classes), benchmark=self.labels.benchmark)
        numbers = np.array([*(classes.index(name) if name in classes else -1 for name in self.classes), -1], np.int32)

        def read(entry: Entry) -> Room:
            room = entry.read()
            return replace(room, classes=labels.classes, semantic=numbers[room.semantic])

        return replace(self, labels=labels, entries=tuple(replace(e, read=partial(read, e)) for e in self.entries))


def checked_column(path: Path, values: np.ndarray, rows: int, limit: int = 2**31 - 1) -> np.ndarray:
    """int32 [rows]: whole numbers under `limit`, with -1 for any negative one or NaN."""
    values = np.asarray(values)
    if values.shape not in ((rows,), (rows, 1)) or values.dtype.kind not in "biuf":
        raise SceneSegError(
            f"{path} holds {values.dtype} {list(values.shape)}, but its scan has {rows:,} points, which need one "
            "number each. The labels may belong to another version of the scan: export both again."
        )
    values = np.nan_to_num(values.reshape(rows).astype(np.float64), nan=-1).clip(min=-1)
    whole = values.round()
    if (broken := np.abs(values - whole) > 0.01).any():
        raise SceneSegError(
            f"{path} has labels that are not whole numbers, such as {values[broken][0]:.3f}. "
            "They may have been interpolated: resample labels by their nearest neighbour."
        )
    if whole.max() >= limit:
        raise SceneSegError(f"{path} has the label {whole.max():.0f}, where they run up to {limit - 1}. Correct it.")
    return whole.astype(np.int32)


def without_stuff(instance: np.ndarray, semantic: np.ndarray, labels: LabelSet) -> np.ndarray:
    """Object ids, with -1 on the rows of stuff classes."""
    return np.where(np.append(labels.things, True)[semantic], instance, -1)
