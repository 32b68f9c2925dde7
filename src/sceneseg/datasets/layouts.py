"""Recognising a data set from its folder, with its splits and descriptions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import resolve_classes
from sceneseg.datasets.benchmarks import LABELS_200
from sceneseg.datasets.converted import open_mmdetection3d, open_pointcept, open_votenet
from sceneseg.datasets.dataset import SPLITS, Dataset, Entry
from sceneseg.datasets.descriptions import find_descriptions, find_paraphrases, reworded
from sceneseg.datasets.face_labels import open_matterport, open_replica
from sceneseg.datasets.infos import Info, find_infos
from sceneseg.datasets.listing import Listing, read_text
from sceneseg.datasets.own import open_own
from sceneseg.datasets.room import Description, Room
from sceneseg.datasets.s3dis import VALIDATION_AREA, area_of, open_s3dis
from sceneseg.datasets.scannet import open_scannet

_SPLIT_FOLDERS = {**{name: name for name in SPLITS}, "validation": "val", "scans_test": "test"}


def open_dataset(folder: str | PathLike[str], classes: str | Iterable[str] | None = None) -> Dataset:
    """The labelled rooms under `folder`, in any known layout. Each is read when it is asked for.

    `classes` is "scannet200" for ScanNet's finer labels, or the names of labels that the files only number.
    """
    listing = Listing.of(Path(folder).expanduser())
    dataset = _recognise(listing, None if classes is None else resolve_classes(classes))
    name, uses = Counter(entry.name for entry in dataset.entries).most_common(1)[0]
    if uses > 1:
        first, second, *_ = (entry.path for entry in dataset.entries if entry.name == name)
        raise SceneSegError(f"{first} and {second} are both the room {name}. Give a folder that has only one of them.")

    infos = find_infos(listing) if dataset.labels.ids else {}
    described = find_descriptions(listing) if dataset.labels.ids else {}
    listed = {name: info.split for name, info in infos.items()} | _listed(listing)
    paraphrases = find_paraphrases(listing)
    entries = []
    for entry in dataset.entries:
        read = partial(_read, entry, infos.get(entry.name), described.get(entry.name, []), paraphrases)
        entries.append(replace(entry, read=read, split=listed.get(entry.name) or _implied_split(entry, listing.folder)))
    return replace(dataset, entries=tuple(entries))


def _recognise(listing: Listing, classes: Sequence[str] | None) -> Dataset:
    """A converted ScanNet often lies beside the raw one. It is preferred only for its superpoints, on 20 classes."""
    openers = [open_scannet, open_mmdetection3d, open_pointcept, open_votenet, open_s3dis, open_own]
    openers += [open_replica, open_matterport]
    if tuple(classes or ()) != LABELS_200.classes and any(p.parent.name == "super_points" for p in listing.files):
        openers.insert(0, open_mmdetection3d)
    for opener in openers:
        if (dataset := opener(listing, classes)) is not None:
            return dataset
    kinds = Counter(path.suffix or path.name for path in listing.files).most_common(4)
    found = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds) or "no files"
    raise SceneSegError(
        f"{listing.folder} has no labelled rooms in a known layout (it has {found}). Give a folder of labelled.ply "
        "files, Replica, Matterport3D, or ScanNet or S3DIS: raw, or as Pointcept, VoteNet or mmdetection3d "
        "prepare them."
    )


def _listed(listing: Listing) -> dict[str, str]:
    """Each room's split, from files that list names. A room that two of them list is held out."""
    splits: dict[str, str] = {}
    for split in SPLITS:
        for path in listing.near(f"scannetv2_{split}.txt") or listing.near(f"{split}.txt"):
            splits |= {line.strip(): split for line in read_text(path).splitlines()}
    return splits


def _implied_split(entry: Entry, folder: Path) -> str | None:
    if area := area_of(entry.name):
        return "val" if area == VALIDATION_AREA else "train"
    parts = entry.path.absolute().parts[len(folder.absolute().parts) :]
    return next((_SPLIT_FOLDERS[part] for part in parts if part in _SPLIT_FOLDERS), None)


def _read(entry: Entry, info: Info | None, described: list[Description], paraphrases: Mapping[str, list[str]]) -> Room:
    room = entry.read()
    if info:
        room = info.with_pseudo_masks(room)
        if info.descriptions:  # the authors' own selection from ScanRefer
            described = [*info.descriptions, *(each for each in described if each.source != "scanrefer")]
    return replace(room, descriptions=reworded([*room.descriptions, *described], paraphrases))
