"""ScanNet as it is downloaded: a folder for each scan, with its mesh, segments and objects."""

import csv
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.benchmarks import LABELS_200, SCANNET, choose_labels
from sceneseg.datasets.dataset import Dataset, Entry, LabelSet, checked_column, without_stuff
from sceneseg.datasets.listing import Listing, read_json, read_text
from sceneseg.datasets.room import Room
from sceneseg.io.checks import library, reading
from sceneseg.io.ply import read_ply
from sceneseg.io.read import read_scan

MESH, VERTEX_LABELS = "_vh_clean_2.ply", "_vh_clean_2.labels.ply"
SEGMENTS, OBJECTS = "_vh_clean_2.0.010000.segs.json", ".aggregation.json"
TABLE = "scannetv2-labels.combined.tsv"

Classify = Callable[[str], int]  # an object's raw name to its class, or -1


def open_scannet(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    if not (meshes := listing.named(f"*{MESH}")):
        return None
    labels, notes = choose_labels(classes, "ScanNet", *SCANNET), []
    classify: Classify | None = None
    if tables := listing.near(TABLE):
        classify = _read_table(tables[0], labels)
    elif labels is LABELS_200:
        classify = _by_spelling
        notes.append(
            f"{TABLE} is not in {listing.folder}, so objects get their ScanNet200 class by name. A few rare names "
            "are then unlabelled: add the table for the benchmark's exact labels."
        )
    entries = []
    for mesh in meshes:
        name = mesh.name.removesuffix(MESH)
        labelled = any((mesh.parent / f"{name}{suffix}").exists() for suffix in (OBJECTS, VERTEX_LABELS))
        entries.append(Entry(name, mesh, partial(_read, mesh, name, labels, classify, labelled), labelled=labelled))
    return Dataset(listing.folder, "ScanNet", labels, tuple(entries), tuple(notes))


def _read_table(path: Path, labels: LabelSet) -> Classify:
    rows = csv.DictReader(read_text(path).splitlines(), delimiter="\t")
    with reading(path), library("ScanNet's label table"):
        ids = {row["raw_category"]: int(row["id" if labels is LABELS_200 else "nyu40id"]) for row in rows}
    classes = dict(zip(ids, labels.indices(np.array(list(ids.values()))).tolist(), strict=True))
    return lambda name: classes.get(name, -1)


def _by_spelling(name: str) -> int:
    """Synonyms are left out, because the benchmark keeps some of them apart."""
    forms = (name, name.removesuffix("s"), name.removesuffix("es"), name.removesuffix("ves") + "f")
    return next((LABELS_200.classes.index(form) for form in forms if form in LABELS_200.classes), -1)


def _read(mesh: Path, name: str, labels: LabelSet, classify: Classify | None, labelled: bool) -> Room:
    scan = read_scan(mesh)
    semantic = instance = np.full(len(scan), -1, np.int32)
    if labelled:
        instance, objects, names = _read_objects(mesh.parent / f"{name}{SEGMENTS}", mesh.parent / f"{name}{OBJECTS}")
        instance = checked_column(mesh.parent / f"{name}{SEGMENTS}", instance, len(scan))
        if classify:
            semantic = np.array([*map(classify, names), -1], np.int32)[objects]
        else:
            semantic = labels.indices(_read_nyu40(mesh.parent / f"{name}{VERTEX_LABELS}", len(scan)))
    return Room(name, scan, labels.classes, semantic, without_stuff(instance, semantic, labels))


def _read_objects(segments_path: Path, objects_path: Path) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each vertex's object id and its place in the list of objects (both -1 for none), and the objects' raw names."""
    stored, listed = read_json(segments_path), read_json(objects_path)
    with reading(segments_path), library("a ScanNet segmentation"):
        segments, places = np.unique(np.array(stored["segIndices"], np.int64), return_inverse=True)
    with reading(objects_path), library("a ScanNet aggregation"):
        groups = [(int(g["objectId"]), str(g["label"]), np.array(g["segments"], int)) for g in listed["segGroups"]]
    owners, seen = np.full(len(segments), -1), set()
    for place, (number, _, members) in enumerate(groups):
        if not np.isin(members, segments).all():
            raise SceneSegError(
                f"{objects_path}: object {number} is made of segments that {segments_path.name} does not have. "
                "Download both files of this scan again."
            )
        if members.tobytes() not in seen:  # a few scans list all of their objects twice
            seen.add(members.tobytes())
            owners[np.searchsorted(segments, members)] = place
    ids = np.array([*(group[0] for group in groups), -1])
    return ids[owners[places]], owners[places], [group[1] for group in groups]


def _read_nyu40(path: Path, rows: int) -> np.ndarray:
    if not path.exists():
        raise SceneSegError(f"{path} is missing, and so is {TABLE}. Add either: one of them must name the classes.")
    vertex = read_ply(path).vertex
    if "label" not in vertex:
        raise SceneSegError(f"{path} has no `label` property. Download it again.")
    return checked_column(path, vertex["label"], rows)
