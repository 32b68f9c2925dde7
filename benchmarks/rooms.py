"""Labelled rooms for the benchmarks of accuracy, and their scores."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sceneseg import Result, read_scan
from sceneseg.core.vocabulary import SCANNET20, is_stuff
from sceneseg.datasets import Room, open_dataset
from sceneseg.datasets.synthetic import generate_room
from sceneseg.evaluation.metrics import Confusion, Detection, InstanceAP, mean

FIRST_SEED = 1_000_000_000  # far from those of training


def room_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, help="labelled rooms; by default they are generated")
    parser.add_argument("--model")
    parser.add_argument("--device")
    parser.add_argument("--quality", default="default")
    return parser


def read_rooms(folders: list[Path], generated: int) -> Iterator[Room]:
    """Data sets, or folders of `scan.ply` and `truth.npz` (`semantic20`, `instance`); with none, generated rooms."""
    for folder in folders:
        if (folder / "truth.npz").exists():
            with np.load(folder / "truth.npz") as truth:
                yield Room(
                    folder.name, read_scan(folder / "scan.ply"), SCANNET20, truth["semantic20"], truth["instance"]
                )
        else:
            yield from open_dataset(folder)
    yield from (generate_room(FIRST_SEED + number) for number in range(0 if folders else generated))


class Score:
    """Semantic mIoU, and the AP of objects at IoU 0.5 whatever their names, over several rooms. In percent."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self._things = np.array([*(not is_stuff(name) for name in classes), False])
        self._semantic, self._objects = Confusion(len(classes)), InstanceAP([True])

    def add(self, room: Room, sources: np.ndarray, result: Result, rows: np.ndarray | slice = slice(None)) -> None:
        """Score the `rows` of a result, which stand for the rows `sources` of the room."""
        semantic, said = room.semantic[sources], result.instance[rows]
        self._semantic.add(semantic, result.semantic[rows])
        found = [Detection(0, item.score, np.flatnonzero(said == item.id)) for item in result.objects]
        self._objects.add(np.where(self._things[semantic], 0, -1), room.instance[sources], found)

    @property
    def miou(self) -> float:
        return 100 * mean(self._semantic.iou()[self._semantic.present()])

    @property
    def ap50(self) -> float:
        return 100 * mean(self._objects.at(0.5))
