"""Replica (Straub et al. 2019) and Matterport3D (Chang et al. 2017) as downloaded: meshes with labelled faces."""

import csv
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from sceneseg.core.errors import SceneSegError
from sceneseg.core.segments import look_up
from sceneseg.datasets.benchmarks import LABELS_20, choose_labels
from sceneseg.datasets.dataset import Dataset, Entry, LabelSet, without_stuff
from sceneseg.datasets.listing import Listing, read_json, read_text
from sceneseg.datasets.room import Room
from sceneseg.io.checks import FormatError, library, reading
from sceneseg.io.ply import read_ply
from sceneseg.io.read import read_scan

# The 48 classes of objects in Replica's eight benchmark rooms, and their wall, floor and ceiling.
_REPLICA = """
    basket, bed, bench, bin, blanket, blinds, book, bottle, box, bowl, camera, cabinet, candle, chair, clock, cloth,
    comforter, cushion, desk, desk organizer, door, indoor plant, lamp, monitor, nightstand, panel, picture, pillar,
    pillow, pipe, plant stand, plate, pot, sculpture, shelf, sofa, stool, switch, table, tablet, tissue paper,
    tv screen, tv stand, vase, vent, wall plug, window, rug, wall, floor, ceiling
"""
REPLICA = LabelSet(tuple(name.strip() for name in _REPLICA.split(",")))
MATTERPORT = LabelSet((*LABELS_20.classes, "ceiling"))  # OpenScene's 21
_MATTERPORT_IDS = (*(LABELS_20.ids or ()), 22)  # NYU40's


def _by_vertex(path: Path, column: str, relabel: np.ndarray | None = None) -> np.ndarray:
    """int [N]: the commonest value of a property among each vertex's faces, after `relabel`; -1 for none."""
    ply = read_ply(path)
    with reading(path):
        if column not in ply.scalars.get("face", {}):
            raise FormatError(f"its faces have no {column}. Give the mesh as the data set has it.")
        corners, values = next(iter(ply.lists["face"].values())), ply.scalars["face"][column].astype(np.int64).clip(-1)
        if relabel is not None and values.max(initial=0) >= len(relabel) - 1:
            raise FormatError(f"it has the {column} {values.max()}, which the table of categories lacks.")
    values = np.repeat(values if relabel is None else relabel[values], corners.counts) + 1
    shape = len(ply.vertex["x"]), values.max(initial=0) + 1
    return sparse.coo_array((np.ones(len(values)), (corners.values, values)), shape).tocsr().argmax(1) - 1


def open_replica(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    """ROOM/habitat/mesh_semantic.ply. Rooms are named as NICE-SLAM's frames are: room_0 is room0."""
    entries = []
    for path in listing.named("mesh_semantic.ply"):
        name = "".join(path.absolute().parents[1].name.rsplit("_", 1))
        entries.append(Entry(name, path, partial(_read_replica, name, path)))
    if not entries:
        return None
    return Dataset(listing.folder, "Replica", choose_labels(classes, "Replica", REPLICA), tuple(entries))


def _read_replica(name: str, path: Path) -> Room:
    scan, info = read_scan(path), path.with_name("info_semantic.json")
    content, instance = read_json(info), _by_vertex(path, "object_id")
    with reading(info), library("Replica's list of objects"):
        kinds = {item["id"]: item["class_name"].replace("-", " ") for item in content["objects"]}
    numbers = {kind: number for number, kind in enumerate(REPLICA.classes)}
    labels = [numbers.get(kinds.get(number, ""), -1) for number in range(instance.max() + 1)]
    semantic = look_up(np.array(labels, np.int32), instance)
    return Room(name, scan, REPLICA.classes, semantic, without_stuff(instance, semantic, REPLICA))


def open_matterport(listing: Listing, classes: Sequence[str] | None) -> Dataset | None:
    """HOUSE/region_segmentations/regionN.ply, with category_mapping.tsv. A room is named HOUSE_regionN."""
    paths = [path for path in listing.named("region*.ply") if path.absolute().parent.name == "region_segmentations"]
    if not paths:
        return None
    if not (tables := listing.near("category_mapping.tsv")):
        raise SceneSegError(f"{listing.folder} lacks category_mapping.tsv. Copy it there from Matterport3D's metadata.")
    with reading(tables[0]), library("Matterport3D's table of categories"):
        ids = [int(row["nyu40id"] or 0) for row in csv.DictReader(read_text(tables[0]).splitlines(), delimiter="\t")]
    labels = np.array([-1, *(_MATTERPORT_IDS.index(k) if k in _MATTERPORT_IDS else -1 for k in ids), -1])
    entries = []
    for path in paths:
        name = f"{path.absolute().parents[1].name}_{path.stem}"
        entries.append(Entry(name, path, partial(_read_region, name, path, labels)))
    return Dataset(listing.folder, "Matterport3D", choose_labels(classes, "Matterport3D", MATTERPORT), tuple(entries))


def _read_region(name: str, path: Path, labels: np.ndarray) -> Room:
    scan, semantic = read_scan(path), _by_vertex(path, "category_id", labels).astype(np.int32)
    instance = without_stuff(_by_vertex(path, "segment_id"), semantic, MATTERPORT)
    return Room(name, scan, MATTERPORT.classes, semantic, instance)
