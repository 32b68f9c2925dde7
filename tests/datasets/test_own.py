"""Our own labelled.ply, also as CloudCompare leaves it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from labelled import CLASSES, box_room, write_own
from numpy.testing import assert_array_equal

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.datasets import open_dataset
from sceneseg.io.ply import read_ply, write_ply

ROOM = box_room()


def resave(path, edit=lambda columns: None, rename=str):
    """Float labels, shuffled rows, shifted coordinates and no comments. Returns each new row's old one."""
    order = np.random.default_rng(0).permutation(len(ROOM.scan))
    columns = {name: np.array(v, "f4" if "scalar" in name else v.dtype) for name, v in read_ply(path).vertex.items()}
    columns["x"] = columns["x"].astype(float) + 500_000
    edit(columns)
    write_ply(path, {rename(name): values[order] for name, values in columns.items()})
    return order


@pytest.mark.parametrize(
    "rename", [str, lambda name: name.replace("scalar_", "scalar_scalar_"), lambda name: name.replace("_s", "_S")]
)
def test_labels_survive_cloudcompare(rename, tmp_path):
    reviewed = ROOM.scan.points[:, 0] < 1
    write_own(tmp_path / "kitchen", replace(ROOM, reviewed=reviewed))
    order = resave(tmp_path / "kitchen/labelled.ply", rename=rename)
    dataset = open_dataset(tmp_path)
    [room] = dataset
    assert (room.name, room.classes, dataset.stuff, room.upright) == ("kitchen", CLASSES, ("wall", "floor"), True)
    assert room.descriptions == ROOM.descriptions
    for ours, theirs in ((room.semantic, ROOM.semantic), (room.instance, ROOM.instance), (room.reviewed, reviewed)):
        assert_array_equal(ours, theirs[order])


def test_classes_are_joined_by_name(tmp_path):
    write_own(tmp_path / "train/a", ROOM)
    write_own(tmp_path / "val/b", replace(ROOM, classes=("Floor", "valve", "table", "chair")))
    (tmp_path / "val/b/objects.json").unlink()  # the PLY's own comments then name them
    (tmp_path / "val/b/labelled.ply").rename(tmp_path / "val/b/plant room.ply")
    dataset = open_dataset(tmp_path)
    [room] = dataset.split("val")
    assert (dataset.classes, room.name, room.up) == ((*CLASSES, "valve"), "val/b/plant room", None)
    assert_array_equal(room.semantic, np.array([1, 4, 3, 2, -1])[ROOM.semantic])


@pytest.mark.parametrize(("metres", "units"), [(0.001, "mm"), (0.37, 0.37)])
def test_the_saved_axes_hold_until_the_cloud_is_scaled(metres, units, tmp_path):
    to_file = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    scan = Scan(ROOM.scan.points @ to_file / metres, ROOM.scan.colors)
    write_own(tmp_path, replace(ROOM, scan=scan), Frame(np.zeros(3), to_file, metres))
    resave(tmp_path / "labelled.ply")
    assert [(room.up, room.units) for room in open_dataset(tmp_path)] == [("y", units)]
    resave(tmp_path / "labelled.ply", lambda columns: columns.update({axis: columns[axis] / 1000 for axis in "xyz"}))
    assert [(room.up, room.units) for room in open_dataset(tmp_path)] == [(None, None)]


def test_painting_a_class_splits_or_ends_an_object(tmp_path):
    top = (ROOM.instance == 0) & (ROOM.scan.points[:, 2] > 0.7)

    def paint(columns):
        columns["scalar_semantic"][top] = 3
        columns["scalar_semantic"][ROOM.instance == 1] = 0
        columns["scalar_semantic"][ROOM.instance == 2] = columns["scalar_instance"][ROOM.instance == 2] = np.nan

    order = resave(write_own(tmp_path, ROOM) / "labelled.ply", paint)
    expected = np.where(top, 4, np.where(np.isin(ROOM.instance, [1, 2]), -1, ROOM.instance))
    assert_array_equal(open_dataset(tmp_path)[0].instance, expected[order])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda columns: columns.pop("scalar_semantic"), "no scalar_semantic field"),
        (lambda columns: columns["scalar_semantic"].put(0, 9), "class 9, but names only classes 0 to 3"),
        (lambda columns: columns["scalar_semantic"].put(0, 1.5), "not whole numbers, such as 1.5"),
    ],
)
def test_broken_labels_are_named(edit, message, tmp_path):
    resave(write_own(tmp_path, ROOM) / "labelled.ply", edit)
    with pytest.raises(SceneSegError, match=rf"labelled\.ply.*{message}"):
        open_dataset(tmp_path)[0]


def test_a_results_exported_objects_are_not_rooms(tmp_path):
    (write_own(tmp_path, ROOM) / "objects").mkdir()
    (tmp_path / "objects/000_chair.ply").write_bytes((tmp_path / "labelled.ply").read_bytes())
    assert [room.name for room in open_dataset(tmp_path)] == [tmp_path.name]


def test_what_is_ambiguous_is_refused(tmp_path):
    resave(write_own(tmp_path, ROOM) / "labelled.ply")
    summary = json.loads((tmp_path / "objects.json").read_text())
    (tmp_path / "objects.json").write_text(json.dumps(summary | {"format_version": 2}))
    with pytest.raises(SceneSegError, match="newer sceneseg"):
        open_dataset(tmp_path)
    (tmp_path / "objects.json").unlink()
    with pytest.raises(SceneSegError, match="without naming them"):
        open_dataset(tmp_path)
    assert_array_equal(np.bincount(open_dataset(tmp_path, CLASSES)[0].semantic + 1), np.bincount(ROOM.semantic + 1))
    (tmp_path / "fixed.ply").write_bytes((tmp_path / "labelled.ply").read_bytes())
    with pytest.raises(SceneSegError, match="two versions of one room"):
        open_dataset(tmp_path, CLASSES)
