"""One room, written in every layout, must read back the same."""

import json
import pickle

import numpy as np
import pytest
import torch
from labelled import IN_SCANNET20, NYU40, SCANNET200_IDS, box_room, scannet_ids, write_mmdetection3d, write_scannet
from numpy.testing import assert_allclose, assert_array_equal

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SCANNET20, SCANNET200
from sceneseg.datasets import Description, open_dataset
from sceneseg.datasets.benchmarks import GROUPS_200, LABELS_20, LABELS_200

ROOM, NAME = box_room(), "scene0001_00"
TABLE = "id,raw_category,nyu40id\n1,wall,1\n2,chair,5\n3,floor,2\n4,tables,7\n10,office chair,5\n9999,dragon,40\n"


def write_pointcept(folder, name, room, **labels):
    (folder / name).mkdir(parents=True)
    arrays = {"coord": room.scan.points.astype("f4"), "color": room.scan.colors, "instance": scannet_ids(room)}
    for stem, array in (arrays | (labels or {"segment20": IN_SCANNET20[room.semantic]})).items():
        np.save(folder / name / f"{stem}.npy", array)


def write_votenet(folder, name, room):
    np.save(folder / f"{name}_vert.npy", np.hstack([room.scan.points, room.scan.colors]).astype("f4"))
    np.save(folder / f"{name}_sem_label.npy", NYU40[room.semantic].astype("u4"))
    np.save(folder / f"{name}_ins_label.npy", (scannet_ids(room) + 1).astype("u4"))


WRITERS = {
    "ScanNet": write_scannet,
    "Pointcept": write_pointcept,
    "VoteNet": write_votenet,
    "mmdetection3d": write_mmdetection3d,
}


def names(room):
    return np.array([*room.classes, "none"])[room.semantic]


@pytest.mark.parametrize("layout", WRITERS)
def test_scannet_in_each_layout(layout, tmp_path):
    WRITERS[layout](tmp_path, NAME, ROOM)
    dataset = open_dataset(tmp_path)
    [room] = dataset
    assert (dataset.layout, dataset.classes, dataset.stuff, room.name) == (layout, SCANNET20, ("wall", "floor"), NAME)
    assert_array_equal(room.scan.points, ROOM.scan.points)
    assert_array_equal(room.scan.colors, ROOM.scan.colors)
    assert_array_equal(names(room), names(ROOM))
    assert_array_equal(room.instance, ROOM.instance)


@pytest.mark.parametrize("table", [False, True])
def test_raw_scannet200_with_and_without_its_table(table, tmp_path):
    write_scannet(tmp_path / "scans", NAME, ROOM)
    if table:
        (tmp_path / "scannetv2-labels.combined.tsv").write_text(TABLE.replace(",", "\t"))
        next(tmp_path.rglob("*.labels.ply")).unlink()
        assert_array_equal(names(open_dataset(tmp_path / "scans")[0]), names(ROOM))
    dataset = open_dataset(tmp_path / "scans", "scannet200")
    assert (dataset.classes, dataset.stuff, bool(dataset.notes)) == (SCANNET200, ("wall", "floor"), not table)
    assert_array_equal(names(dataset[0]), np.where(ROOM.instance == 1, "office chair", names(ROOM)))


def test_objects_that_are_listed_twice_keep_their_first_id(tmp_path):
    write_scannet(tmp_path, NAME, ROOM)
    path = next(tmp_path.rglob("*.aggregation.json"))
    groups = json.loads(path.read_text())["segGroups"]
    path.write_text(json.dumps({"segGroups": groups + [g | {"objectId": g["objectId"] + 6} for g in groups]}))
    assert_array_equal(open_dataset(tmp_path)[0].instance, ROOM.instance)


def test_scannet200_ids_are_told_from_nyu40(tmp_path):
    write_mmdetection3d(tmp_path / "fine", NAME, ROOM, np.append(SCANNET200_IDS[:-1], 1163))
    assert_array_equal(names(open_dataset(tmp_path / "fine")[0]), np.where(ROOM.semantic < 0, "object", names(ROOM)))
    write_mmdetection3d(tmp_path / "coarse", NAME, ROOM)
    with pytest.raises(SceneSegError, match="not labelled with those classes"):
        open_dataset(tmp_path / "coarse", "scannet200")


def test_s3dis_raw_and_converted(tmp_path):
    kinds = ["chair_1", "chair_2", "table_1", "stairs_1", "wall_1", "floor_1"]
    for area in ("Area_1", "Area_5"):
        (folder := tmp_path / "raw" / area / "office_1/Annotations").mkdir(parents=True)
        for number, kind in enumerate(kinds):
            rows = np.hstack([ROOM.scan.points, ROOM.scan.colors])[scannet_ids(ROOM) == number]
            np.savetxt(folder / f"{kind}.txt", rows, "%.4f")
        (folder / "wall_1.txt").write_bytes((folder / "wall_1.txt").read_bytes().replace(b" ", b"\x10", 1))
        segment = np.array([2, 1, 8, 7, 12])[ROOM.semantic][:, None]
        write_pointcept(tmp_path / "converted" / area, "office_1", ROOM, segment=segment)
    for kind in ("raw", "converted"):
        dataset = open_dataset(tmp_path / kind)
        [room] = dataset.split("val")
        assert (room.name, len(dataset.split("train")), len(dataset.stuff)) == ("Area_5_office_1", 1, 3)
        assert sorted(names(room)) == sorted(np.where(ROOM.semantic < 0, "clutter", names(ROOM)))
        assert sorted(np.unique(room.instance, return_counts=True)[1]) == sorted(np.bincount(ROOM.instance + 1))
        assert_allclose(room.scan.points.mean(0), ROOM.scan.points.mean(0), atol=1e-4)


def test_numbered_labels_need_names(tmp_path):
    write_pointcept(tmp_path, "hall", ROOM, segment=ROOM.semantic)
    with pytest.raises(SceneSegError, match=r"classes\.txt"):
        open_dataset(tmp_path)
    with pytest.raises(SceneSegError, match=r"segment\.npy has the label 3"):
        open_dataset(tmp_path, ["a", "b"])[0]
    (tmp_path / "classes.txt").write_text("\n".join(ROOM.classes))
    assert_array_equal(names(open_dataset(tmp_path)[0]), names(ROOM))


def test_splits_come_from_lists_and_folders(tmp_path):
    for name in ("scene0001_00", "scene0002_00", "scene0003_00"):
        write_scannet(tmp_path / "scans", name, ROOM)
    write_scannet(tmp_path / "scans_test", "scene0707_00", ROOM, labelled=False)
    (tmp_path / "meta_data").mkdir()
    (tmp_path / "meta_data/scannetv2_train.txt").write_text("scene0001_00\r\nscene0002_00\r\n")
    (tmp_path / "meta_data/scannetv2_val.txt").write_text("scene0002_00\n")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = [(entry.split, entry.labelled) for entry in open_dataset(tmp_path).entries]
    assert found == [("train", True), ("val", True), (None, True), ("test", False)]
    assert [room.name for room in open_dataset(tmp_path / "scans").split("val")] == ["scene0002_00"]


def test_descriptions_and_paraphrases(tmp_path):
    write_scannet(tmp_path, NAME, ROOM)
    records = [{"scene_id": NAME, "object_id": "1", "description": "the blue chair ", "paraphrases": ["a blue seat"]}]
    records.append({"scene_id": "scene0002_00", "object_id": "0", "description": "elsewhere"})
    for name in ("ScanRefer_filtered.json", "ScanRefer_filtered_train.json"):
        (tmp_path / name).write_text(json.dumps(records))
    (tmp_path / "nr3d.csv").write_text(
        f'scan_id,target_id,utterance,stimulus_id\n{NAME},0,"red, tall",{NAME}-chair-2-0-1\n'
    )
    (tmp_path / "paraphrases.json").write_text(json.dumps({"red, tall": ["tall and red"]}))
    assert open_dataset(tmp_path)[0].descriptions == (
        Description(1, "the blue chair", "scanrefer"),
        Description(1, "a blue seat", "scanrefer", paraphrase=True),
        Description(0, "red, tall", "nr3d", distractors=(1,)),
        Description(0, "tall and red", "nr3d", paraphrase=True, distractors=(1,)),
    )


def test_the_authors_infos_file(tmp_path):
    write_mmdetection3d(tmp_path, NAME, ROOM)
    masks = torch.zeros(2, ROOM.superpoints.max() + 1, dtype=torch.bool)
    masks[1, ROOM.superpoints[ROOM.instance == 3]] = True
    texts = {"2": {"text": ["a low table"], "text_token": [torch.zeros(77)], "label_id": 4}}
    record = {"lidar_points": {"lidar_path": f"{NAME}.bin"}, "text_info": texts, "sam3d_pseudo_sp_masks": masks}
    (path := tmp_path / "uniseg3d_infos_train.pkl").write_bytes(pickle.dumps({"data_list": [record]}))
    [room] = open_dataset(tmp_path).split("train")
    assert room.descriptions == (Description(2, "a low table", "scanrefer"),)
    assert_array_equal(room.pseudo, np.where(ROOM.instance == 3, 1, -1))
    path.write_bytes(pickle.dumps({"data_list": [record | {"sam3d_pseudo_sp_masks": masks[:, 1:]}]}))
    with pytest.raises(SceneSegError, match=r"uniseg3d_infos_train\.pkl has pseudo masks over"):
        open_dataset(tmp_path)[0]


@pytest.mark.parametrize(
    ("layout", "file"),
    [
        ("ScanNet", "*.segs.json"),
        ("ScanNet", "*.labels.ply"),
        ("Pointcept", "segment20.npy"),
        ("Pointcept", "instance.npy"),
        ("VoteNet", "*_sem_label.npy"),
        ("mmdetection3d", "instance_mask/*.bin"),
    ],
)
def test_labels_of_another_scan_are_named(layout, file, tmp_path):
    for folder, room in (("ours", ROOM), ("other", box_room(step=0.07))):
        (tmp_path / folder).mkdir()
        WRITERS[layout](tmp_path / folder, NAME, room)
    path = next((tmp_path / "other").rglob(file)).replace(next((tmp_path / "ours").rglob(file)))
    with pytest.raises(SceneSegError, match=f"{path.name}.*{len(ROOM.scan):,} points"):
        open_dataset(tmp_path / "ours")[0]


def test_folders_that_are_not_data_sets(tmp_path):
    with pytest.raises(SceneSegError, match="does not exist"):
        open_dataset(tmp_path / "absent")
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(SceneSegError, match=r"known layout \(it has 1 \.jpg\)"):
        open_dataset(tmp_path)
    for split in ("train", "val"):
        write_pointcept(tmp_path / split, NAME, ROOM)
    with pytest.raises(SceneSegError, match=f"are both the room {NAME}"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("layout", "classes"), [("scannet", 20), ("scannet", 200), ("pointcept", 20), ("pointcept", 200), ("votenet", 20)]
)
def test_real_rooms(layout, classes, shared_data):
    [room] = open_dataset(shared_data / "native" / layout, f"scannet{classes}")
    truth = np.load(next(shared_data.glob(f"rooms/*/{room.name}/truth.npz")))
    stuff = np.isin(names(room), ["wall", "floor"])
    assert_array_equal(room.semantic, truth[f"semantic{classes}"])
    assert_array_equal(room.instance, np.where(stuff, -1, truth["instance"]))


def test_label_sets_are_the_benchmarks(shared_data):
    tables = {}
    for name in ("scannet200_constants", "scannet200_splits", "open3dis_base_novel"):
        tables |= json.loads((shared_data / f"tables/{name}.json").read_text())
    assert (list(LABELS_20.ids), list(LABELS_200.ids)) == (tables["VALID_CLASS_IDS_20"], tables["VALID_CLASS_IDS_200"])
    for group, indices in GROUPS_200.items():
        [theirs] = [value for key, value in tables.items() if key.startswith(f"{group.upper()}_C")]
        assert {SCANNET200[index] for index in indices} == set(theirs)


def test_a_missing_file_is_not_called_damaged(tmp_path):
    write_scannet(tmp_path, NAME, ROOM)
    next(tmp_path.rglob("*.segs.json")).unlink()
    with pytest.raises(SceneSegError, match=r"segs\.json: no such file"):
        open_dataset(tmp_path)[0]
