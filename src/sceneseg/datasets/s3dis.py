"""S3DIS as it is downloaded: Area_N/ROOM/Annotations/CLASS_K.txt, a file of x y z r g b rows for each object."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.datasets.benchmarks import S3DIS, choose_labels
from sceneseg.datasets.dataset import Dataset, Entry, without_stuff
from sceneseg.datasets.listing import Listing
from sceneseg.datasets.room import Room
from sceneseg.io.checks import library, reading
from sceneseg.io.read import as_scan

VALIDATION_AREA = 5
# The release has a stray control character in the middle of a row, in Area 5's hallway 6.
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\r\n")
_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))


def area_of(name: str) -> int | None:
    """The number of a folder or room that is named after one of S3DIS's areas."""
    found = re.match(r"Area_(\d)(_|$)", name)
    return int(found[1]) if found else None


def open_s3dis(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    rooms = defaultdict(list)
    for path in listing.named("*_*.txt"):
        if (place := path.absolute().parent).name == "Annotations":
            rooms[place.parent].append(path)
    if not rooms:
        return None
    entries = []
    for folder, files in rooms.items():
        name = f"{folder.parent.name}_{folder.name}" if area_of(folder.parent.name) else folder.name
        entries.append(Entry(name, folder, partial(_read, name, folder, files)))
    return Dataset(listing.folder, "S3DIS", choose_labels(classes, "S3DIS", S3DIS), tuple(entries))


def _read(name: str, folder: Path, files: Sequence[Path]) -> Room:
    objects = []
    for path in files:
        with reading(path), library("rows of x y z r g b"):
            rows = path.read_bytes().translate(_TO_SPACES).decode().splitlines()
            objects.append(np.loadtxt(rows, usecols=range(6), ndmin=2))
    kinds = [path.stem.rpartition("_")[0] for path in files]
    classes = np.array([S3DIS.classes.index(kind if kind in S3DIS.classes else "clutter") for kind in kinds], np.int32)
    table, instance = np.concatenate(objects), np.repeat(np.arange(len(files)), [len(rows) for rows in objects])
    scan = as_scan(Scan(table[:, :3], table[:, 3:].clip(0, 255).astype(np.uint8), source=folder))
    return Room(name, scan, S3DIS.classes, classes[instance], without_stuff(instance, classes[instance], S3DIS))
