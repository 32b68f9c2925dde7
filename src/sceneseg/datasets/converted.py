"""ScanNet and S3DIS as other projects preprocess them: Pointcept, VoteNet and mmdetection3d."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.scan import Scan
from sceneseg.core.vocabulary import resolve_classes
from sceneseg.datasets.benchmarks import LABELS_20, LABELS_200, NYU40_CLASSES, S3DIS, SCANNET, choose_labels
from sceneseg.datasets.dataset import Dataset, Entry, LabelSet, checked_column, without_stuff
from sceneseg.datasets.listing import Listing, read_text
from sceneseg.datasets.room import Room
from sceneseg.datasets.s3dis import area_of
from sceneseg.io.checks import FormatError, library, reading
from sceneseg.io.read import as_scan

_SAMPLED_ROOMS = 20  # read to tell ScanNet200's ids from NYU40's


def _read_array(path: Path) -> np.ndarray:
    """A .npy file, or mmdetection3d's bare int64 labels."""
    with reading(path), path.open("rb") as file, library("an array"):
        return np.lib.format.read_array(file) if path.suffix == ".npy" else np.fromfile(file, "<i8")


def _read_column(path: Path, rows: int, limit: int = 2**31 - 1) -> np.ndarray:
    return checked_column(path, _read_array(path), rows, limit)


def open_pointcept(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    """A folder for each room: coord.npy, color.npy, instance.npy, and segment20.npy, segment200.npy or segment.npy."""
    if not (folders := [path.parent for path in listing.named("coord.npy")]):
        return None
    by_area = bool(area_of(folders[0].absolute().parent.name))
    if listing.named("segment20.npy") or listing.named("segment200.npy") or not listing.named("segment.npy"):
        labels = choose_labels(classes, "Pointcept", *SCANNET)
        file = f"segment{len(labels.classes)}.npy"
    else:
        file, labels = "segment.npy", _named_labels(listing, classes, by_area)
    entries = []
    for folder in folders:
        place = folder.absolute()
        name = f"{place.parent.name}_{place.name}" if by_area else place.name
        labelled = any(folder.glob("segment*.npy"))
        read = partial(_read_pointcept, folder, name, labels, folder / file if labelled else None)
        entries.append(Entry(name, folder, read, labelled=labelled))
    return Dataset(listing.folder, "Pointcept", labels, tuple(entries))


def _named_labels(listing: Listing, classes: Sequence[str] | None, by_area: bool) -> LabelSet:
    """The names of labels that are only numbered."""
    if classes is None and (lists := listing.near("classes.txt")):
        classes = resolve_classes([line.strip() for line in read_text(lists[0]).splitlines() if line.strip()])
    if classes is None and not by_area:
        raise SceneSegError(
            f"{listing.folder} numbers its classes without naming them. List the names in order, one on each line, "
            "in a classes.txt there, or give them as --classes."
        )
    return S3DIS if classes is None else LabelSet(tuple(classes))


def _read_pointcept(folder: Path, name: str, labels: LabelSet, semantic_path: Path | None) -> Room:
    colors = _read_array(folder / "color.npy") if (folder / "color.npy").exists() else None
    scan = as_scan(Scan(_read_array(folder / "coord.npy"), colors, source=folder))
    semantic = instance = np.full(len(scan), -1, np.int32)
    if semantic_path:
        semantic = _read_column(semantic_path, len(scan), len(labels.classes))
    if (folder / "instance.npy").exists():
        instance = _read_column(folder / "instance.npy", len(scan))
    return Room(name, scan, labels.classes, semantic, without_stuff(instance, semantic, labels))


def open_votenet(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    """NAME_vert.npy beside NAME_sem_label.npy, NAME_ins_label.npy and perhaps NAME_sp_label.npy."""
    names = {path.name.removesuffix("_vert.npy"): path for path in listing.named("*_vert.npy")}
    rooms = {
        name: (path, *(path.with_name(f"{name}_{kind}_label.npy") for kind in ("sem", "ins", "sp")))
        for name, path in names.items()
        if not name.endswith("_aligned")
    }
    return _open_tables(listing, classes, "VoteNet", rooms, _read_array)


def open_mmdetection3d(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    """NAME.bin in each of points/, semantic_mask/, instance_mask/ and perhaps super_points/."""
    kinds = ("semantic_mask", "instance_mask", "super_points")
    rooms = {
        path.stem: (path, *(path.parents[1] / kind / path.name for kind in kinds))
        for path in listing.named("*.bin")
        if path.parent.name == "points"
    }
    return _open_tables(listing, classes, "mmdetection3d", rooms, _read_points)


def _read_points(path: Path) -> np.ndarray:
    with reading(path):
        values = np.fromfile(path, "<f4")
        if len(values) % 6:
            raise FormatError("it is not rows of six float32 numbers, x y z r g b. Convert the scan again.")
    return values.reshape(-1, 6)


def _open_tables(
    listing: Listing,
    classes: Sequence[str] | None,
    layout: str,
    rooms: Mapping[str, tuple[Path, ...]],
    read_points: Callable[[Path], np.ndarray],
) -> Dataset | None:
    """`rooms` gives the files of each room's points, classes, objects and superpoints."""
    if not rooms:
        return None
    if area_of(next(iter(rooms))):
        labels = choose_labels(classes, layout, S3DIS)
    else:
        sampled = [files[1] for files in rooms.values() if files[1].exists()][:_SAMPLED_ROOMS]
        fine = any(_read_array(path).max(initial=0) > NYU40_CLASSES for path in sampled)
        labels = choose_labels(classes, layout, *([LABELS_200] if fine else [LABELS_20] if sampled else SCANNET))
    entries = [
        Entry(name, files[0], partial(_read_table, name, files, labels, read_points), labelled=files[1].exists())
        for name, files in rooms.items()
    ]
    return Dataset(listing.folder, layout, labels, tuple(entries))


def _read_table(name: str, files: Sequence[Path], labels: LabelSet, read_points: Callable[[Path], np.ndarray]) -> Room:
    points_path, semantic_path, instance_path, superpoints_path = files
    table = read_points(points_path)
    if table.ndim != 2:
        raise SceneSegError(f"{points_path} holds {list(table.shape)} numbers, where rows of x y z r g b are needed.")
    scan = as_scan(Scan(table[:, :3], table[:, 3:6] if table.shape[1] >= 6 else None, source=points_path))
    semantic = instance = np.full(len(scan), -1, np.int32)
    if semantic_path.exists() and labels.ids:
        limit = NYU40_CLASSES + 1 if labels is LABELS_20 else 2**31 - 1
        semantic = labels.indices(_read_column(semantic_path, len(scan), limit))
    elif semantic_path.exists():
        semantic = _read_column(semantic_path, len(scan), len(labels.classes))
    if instance_path.exists():
        instance = (_read_column(instance_path, len(scan)) - 1).clip(min=-1)  # stored from 1, with 0 for none
    room = Room(name, scan, labels.classes, semantic, without_stuff(instance, semantic, labels))
    return replace(room, superpoints=_read_column(superpoints_path, len(scan))) if superpoints_path.exists() else room
