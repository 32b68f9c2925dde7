"""What the commands that read a data set share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sceneseg.cli.options import parse_classes

if TYPE_CHECKING:
    from sceneseg.datasets import Dataset

Data = Annotated[Path, Argument(metavar="DATA", help="A folder of labelled.ply files, ScanNet or S3DIS.")]
DataClasses = Annotated[
    list[str] | None,
    Option(
        metavar="NAMES", help="scannet200 for ScanNet's finer labels, or the names of labels that are only numbered."
    ),
]


def open_data(folder: Path, classes: list[str] | None, *, quiet: bool = False) -> "Dataset":
    """Open a data set, and say what it was taken for."""
    from sceneseg.cli.display import count, say
    from sceneseg.datasets import open_dataset

    dataset = open_dataset(folder, parse_classes(classes))
    if quiet:
        return dataset
    kinds = len(dataset.classes)
    say(f"{folder}: {dataset.layout}, {count(len(dataset), 'room')}, {kinds:,} class{'es' * (kinds > 1)}.")
    for note in dataset.notes:
        say(f"note: {note}")
    return dataset
