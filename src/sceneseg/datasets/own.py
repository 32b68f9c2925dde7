"""Folders of sceneseg's own labelled PLY files, as they were saved or after another program has saved them again."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import AXES
from sceneseg.core.labels import group_rows
from sceneseg.core.scan import Scan
from sceneseg.core.vocabulary import MAX_CLASSES, resolve_classes, spelling_key
from sceneseg.datasets.dataset import Dataset, Entry, LabelSet, checked_column, without_stuff
from sceneseg.datasets.descriptions import read_own_descriptions
from sceneseg.datasets.listing import Listing, read_json
from sceneseg.datasets.room import Room
from sceneseg.io.checks import library, reading
from sceneseg.io.columns import column_key, named_unit
from sceneseg.io.folder import CLOUD, FORMAT_VERSION, LABELS, OBJECTS, finish_save, header_classes, read_header
from sceneseg.io.journal import PATTERN
from sceneseg.io.read import read_scan
from sceneseg.result import load_result

_SAME_HEIGHT = 0.05  # metres


def open_own(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    """Files may have different classes, which are joined by name. `classes` names those of files that do not say."""
    for path in listing.named(CLOUD):
        finish_save(path.parent)
    headers = {path: _read_header(path) for path in listing.named("*.[pP][lL][yY]")}
    results = {path.parent for path in headers if path.name == CLOUD}
    # The labelled files in a result's subfolders are its objects, exported one by one.
    others = {path for path in headers if _has_labels(headers[path]) and results.isdisjoint(path.parent.parents)}
    clouds = [path for path in headers if path.name == CLOUD or path in others]
    if not clouds:
        return None
    _refuse_copies(clouds)
    summaries = {path: _read_summary(path) for path in clouds}
    own = {path: _class_names(path, summaries[path], headers[path], classes) for path in clouds}
    own |= {path: load_result(path.parent).classes for path in clouds if _has_edits(path)}
    joined: dict[str, str] = {}
    for name in classes or chain.from_iterable(own.values()):
        joined.setdefault(spelling_key(name), name)
    labels = LabelSet(tuple(resolve_classes(joined.values())), benchmark=False)
    entries = []
    for path in clouds:
        place = path.relative_to(listing.folder)
        name = (place.parent if path.name == CLOUD else place.with_suffix("")).as_posix()
        name = listing.folder.resolve().name if name == "." else name
        entries.append(Entry(name, path, partial(_read, path, name, own[path], labels, summaries[path])))
    return Dataset(listing.folder, "labelled PLY", labels, tuple(entries))


def _read_header(path: Path) -> bytes:
    with reading(path):
        return read_header(path)


def _field(column: str) -> str:
    """A column's name without the `scalar_` that CloudCompare puts before it, at times more than once."""
    return re.sub("^(scalar)+", "", column_key(column))


def _has_labels(header: bytes) -> bool:
    lines = header.decode(errors="replace").splitlines()
    return any(line.startswith("property") and _field(line.split()[-1]) == "semantic" for line in lines)


def _refuse_copies(clouds: Sequence[Path]) -> None:
    known = set(clouds)
    for path in clouds:
        if path.name != CLOUD and path.with_name(CLOUD) in known:
            raise SceneSegError(
                f"{path.parent} has both {CLOUD} and {path.name}, which may be two versions of one room. "
                "Keep the one to learn from, and move the other away."
            )


def _read_summary(cloud: Path) -> dict[str, Any]:
    """The objects.json beside a cloud; empty if there is none."""
    if not (path := cloud.with_name(OBJECTS)).exists():
        return {}
    summary = read_json(path)
    with reading(path), library("sceneseg's list of objects"):
        newer = int(summary.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION
        if not all(isinstance(name, str) and spelling_key(name) for name in summary.get("classes", ())):
            raise ValueError("its classes are not names")
    if newer:
        raise SceneSegError(f"{path} was written by a newer sceneseg.")
    return summary


def _class_names(path: Path, summary: dict, header: bytes, given: Sequence[str] | None) -> Sequence[str]:
    choices = [summary.get("classes"), header_classes(header)]
    # An objects.json is about labelled.ply. Any other file is first taken at its own word.
    names = next(filter(None, choices if path.name == CLOUD else choices[::-1]), given)
    if not names or len(names) > MAX_CLASSES:
        raise SceneSegError(
            f"{path} numbers its classes without naming them. Put the {OBJECTS} that was saved with it beside it, "
            "or give the names in order as --classes."
        )
    return names


def _has_edits(cloud: Path) -> bool:
    """Whether it is part of a result with a file of edits, which may be later than the cloud."""
    return cloud.name == CLOUD and cloud.with_name(LABELS).is_file() and any(cloud.parent.glob(PATTERN))


def _read_fields(path: Path, classes: Sequence[str]) -> tuple[Scan, dict[str, np.ndarray], Sequence[str]]:
    """The scan, its columns of labels, and the classes that they number."""
    if not _has_edits(path):
        scan = read_scan(path)
        return scan, {_field(column): values for column, values in scan.fields.items()}, classes
    result = load_result(path.parent)
    fields = {"semantic": result.semantic, "instance": result.instance}
    if result.reviewed is not None:
        fields["reviewed"] = result.reviewed.astype(np.uint8)
    return replace(result.scan, source=path, texture=None), fields, result.classes


def _read(path: Path, name: str, own_classes: Sequence[str], labels: LabelSet, summary: dict) -> Room:
    scan, fields, own_classes = _read_fields(path, own_classes)
    if "semantic" not in fields:
        raise SceneSegError(f"{path} has no scalar_semantic field. Save it again with all of its fields.")
    reviewed = checked_column(path, fields["reviewed"], len(scan)) > 0 if "reviewed" in fields else None
    stored = checked_column(path, fields["semantic"], len(scan))
    if stored.max() >= len(own_classes):
        raise SceneSegError(
            f"{path} has points of class {stored.max()}, but names only classes 0 to {len(own_classes) - 1}. "
            f'Add the missing names to "classes" in {OBJECTS}.'
        )
    numbers = {spelling_key(text): number for number, text in enumerate(labels.classes)}
    semantic = np.array([*(numbers.get(spelling_key(text), -1) for text in own_classes), -1], np.int32)[stored]
    instance = checked_column(path, fields.get("instance", np.full(len(scan), -1)), len(scan))
    up, units = _saved_axes(scan, instance, summary)
    instance = _one_class_each(without_stuff(instance, semantic, labels), semantic, reviewed)
    beside = path.with_name("descriptions.json")
    descriptions = read_own_descriptions(beside) if summary and beside.exists() else ()
    scan = replace(scan, fields={})
    return Room(name, scan, labels.classes, semantic, instance, descriptions, up=up, units=units, reviewed=reviewed)


def _one_class_each(instance: np.ndarray, semantic: np.ndarray, reviewed: np.ndarray | None) -> np.ndarray:
    """Rows that were given another class than most of their object become an object of their own."""
    instance, free = instance.copy(), int(instance.max()) + 1
    for rows in group_rows(instance if reviewed is None else np.where(reviewed, instance, -1)).values():
        classes, counts = np.unique(semantic[rows], return_counts=True)
        for other in np.delete(classes, counts.argmax()):
            instance[rows[semantic[rows] == other]], free = free, free + 1
    return instance


def _saved_axes(scan: Scan, instance: np.ndarray, summary: dict) -> tuple[str | None, str | float | None]:
    """The up axis and units that objects.json records, if its objects still have their heights along it.

    A cloud may have been shifted since. If it was turned or scaled, its frame is found anew.
    """
    try:
        up, scale = np.array(summary["up"], float).reshape(3), float(summary["metres_per_unit"])
        heights = {int(item["id"]): float(item["box"]["size"][2]) for item in summary["objects"]}
    except (KeyError, TypeError, ValueError, IndexError):
        return None, None
    levels = scan.points @ up * scale
    kept = [
        abs(np.ptp(levels[rows]) - heights[number]) < _SAME_HEIGHT
        for number, rows in group_rows(np.where(np.isfinite(levels), instance, -1)).items()
        if number in heights
    ]
    if 2 * sum(kept) <= len(kept):
        return None, None
    along = np.concatenate([up[::-1], -up[::-1]])  # in the order of AXES
    return AXES[along.argmax()] if along.max() > 0.9 else None, named_unit(scale)
