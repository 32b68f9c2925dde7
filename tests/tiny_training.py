"""Data sets of box rooms, and networks small enough to train on them in seconds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from labelled import CLASSES, box_room

from sceneseg.datasets.dataset import Dataset, Entry, LabelSet
from sceneseg.network.config import DEFAULT, ModelConfig
from sceneseg.network.model import Model, save_model
from sceneseg.network.uniseg3d import UniSeg3D

SMALL = {"voxel": 0.1, "channels": (16, 16, 16), "blocks": 1, "width": 32, "heads": 2, "layers": 2, "hidden": 32}
SMALL_SETTINGS = [f"architecture.{key}={value}" for key, value in SMALL.items()]


def with_pseudo_mask(room):
    """The box that is none of the classes becomes a pseudo mask, and is not described."""
    return replace(room, pseudo=np.where(room.instance == 3, 0, -1), descriptions=room.descriptions[:3])


def dataset_of(rooms, splits=None):
    entries = [
        Entry(room.name, Path(room.name), lambda room=room: room, split)
        for room, split in zip(rooms, splits or [None] * len(rooms), strict=True)
    ]
    return Dataset(Path("boxes"), "test", LabelSet(rooms[0].classes), tuple(entries))


def box_dataset(count=2, splits=None):
    return dataset_of([with_pseudo_mask(box_room(seed)) for seed in range(count)], splits)


def write_small_default(folder, classes=CLASSES):
    """An untrained model of the default kind."""
    torch.manual_seed(0)
    stuff = tuple(name for name in classes if name in ("wall", "floor"))
    config = ModelConfig(replace(DEFAULT, **SMALL), classes, stuff, None, "nothing", "none", "default", 0.02, ())
    save_model(Model(config, UniSeg3D(config)), folder)
    return folder


def write_classes_only(path, room):
    """A PLY with `scalar_semantic` and no objects, as an annotation tool saves it."""
    columns = ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue", "float scalar_semantic"]
    header = ["ply", "format ascii 1.0", *(f"comment class {k} {name}" for k, name in enumerate(room.classes))]
    header += [f"element vertex {len(room.scan)}", *(f"property {column}" for column in columns), "end_header"]
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([room.scan.points, room.scan.colors, room.semantic])
    np.savetxt(path, rows, "%.6g", header="\n".join(header), comments="")
