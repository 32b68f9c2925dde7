import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from box_rooms import IDENTITY, box_room, building
from labelled_rooms import CLASSES, true_result, two_boxes

from sceneseg import Result, Scan, SceneSegError, load_result, read_scan
from sceneseg.core.frame import Frame
from sceneseg.core.palette import class_colors
from sceneseg.io import folder as folder_module
from sceneseg.io.folder import FILES
from sceneseg.io.pictures.cloud import picture_cloud, split_storeys
from sceneseg.io.pictures.preview import draw_preview
from sceneseg.io.ply import read_ply, write_ply

ROOM = box_room(spacing=0.08)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def plain():
    return true_result(ROOM)


@pytest.fixture
def saved(plain, tmp_path):
    return plain.save(tmp_path / "out")


def test_objects_follow_from_the_labels():
    result = true_result(ROOM, scores={1: 0.25}, names={2: "Desk"})
    assert [(o.id, o.name, o.score) for o in result.objects] == [
        (0, "cabinet", 1), (1, "stool", 0.25), (2, "Desk", 1), (3, "picture", 1),
    ]  # fmt: skip
    assert all(np.array_equal(o.mask, ROOM.instance == o.id) for o in result.objects)
    np.testing.assert_allclose(result.objects[0].box.size, [1, 0.5, 0.9], atol=0.05)


def test_labels_that_do_not_fit_are_refused():
    with pytest.raises(SceneSegError, match="`semantic` must run from -1 to 0"):
        Result.from_labels(Scan(np.zeros((2, 3))), IDENTITY, ["a"], [0, 1], [0, 0])
    with pytest.raises(SceneSegError, match="`instance` must be 2 whole numbers"):
        Result.from_labels(Scan(np.zeros((2, 3))), IDENTITY, ["a"], [0, 0], [0])


def test_faces_take_the_label_of_most_corners_and_may_hold_an_object_alone():
    scan = Scan(np.eye(4, 3), faces=np.array([[0, 1, 2], [0, 3, 1]]))
    labels = np.array([0, 1, 1, 0])
    assert Result.from_labels(scan, IDENTITY, "ab", labels, labels).face_instance.tolist() == [1, 0]
    result = Result.from_labels(scan, IDENTITY, "abc", labels, labels, face_semantic=[2, 0], face_instance=[7, 0])
    assert (result.objects[-1].id, result.objects[-1].name, result.objects[-1].box.size[2]) == (7, "c", 1)


def test_the_earlier_of_two_overlapping_objects_wins(plain):
    big = replace(plain.objects[1], indices=np.arange(len(plain.scan)))
    result = Result.from_objects(plain.scan, IDENTITY, [plain.objects[3], big])
    np.testing.assert_array_equal(result.instance, np.where(ROOM.instance == 3, 3, 1))
    assert [item.id for item in result.objects] == [3, 1]
    twice = Result.from_objects(plain.scan, IDENTITY, [plain.objects[3], replace(big, id=3)])
    np.testing.assert_array_equal(twice.instance, np.where(ROOM.instance == 3, 0, 1))


def test_a_folder_restores_everything_to_the_last_bit(tmp_path):
    frame = Frame(np.array([5e8, 5.4e9, 1e5]), np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), 0.001, "y up, mm")
    points = frame.to_file(ROOM.points)
    points[5], points[6] = np.nan, points[6] + 9e7
    fields = {"gps time": np.arange(len(points)) / 7, "instance": np.arange(len(points))}
    scan = Scan(points, ROOM.colors, intensity=np.ones(len(points), np.float32), fields=fields)
    result = true_result(ROOM, scan, frame, reviewed=ROOM.instance == 2, names={0: "Schrank"}, scores={0: 0.3})
    loaded = load_result(result.save(tmp_path))
    assert sorted(contents(tmp_path)) == sorted(FILES)
    for name in ("semantic", "instance", "reviewed", "classes"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(result, name))
    np.testing.assert_array_equal(loaded.scan.points, points)
    np.testing.assert_array_equal(loaded.scan.colors, ROOM.colors)
    assert list(loaded.scan.fields) == ["gps_time", "input_instance"]
    assert (loaded.frame.assumed, loaded.objects[0].name, loaded.objects[0].score) == ("y up, mm", "Schrank", 0.3)
    before = contents(tmp_path)
    assert contents(loaded.save(tmp_path)) == before
    cabinet = json.loads(before["objects.json"])["objects"][0]["box"]
    np.testing.assert_allclose(cabinet["size"], [1, 0.5, 0.9], atol=0.05)
    np.testing.assert_allclose(cabinet["center"], frame.to_file([0.25, 0.8, 0.45]), atol=30, rtol=0)


def test_a_textured_mesh_is_restored(tmp_path):
    result = two_boxes()
    loaded = load_result(result.save(tmp_path))
    np.testing.assert_array_equal(loaded.face_instance, np.repeat([0, 1], 12))
    np.testing.assert_array_equal(loaded.scan.texture.images[0], result.scan.texture.images[0])
    assert read_ply(tmp_path / "labelled.ply").vertex["x"].dtype == np.float32


def test_segmenting_an_export_again_drops_its_old_labels(tmp_path):
    true_result(ROOM, reviewed=np.ones(len(ROOM.points), bool)).save(tmp_path / "a")
    true_result(ROOM, read_scan(tmp_path / "a/labelled.ply")).save(tmp_path / "b")
    assert list(read_ply(tmp_path / "b/labelled.ply").vertex)[6:] == [
        "scalar_semantic",
        "scalar_instance",
        "scalar_score",
    ]


def test_names_stay_text_in_the_table(tmp_path):
    names = ["=cmd|' /C calc'!A0", 'a,"b"\nend_header', "x;@SUM(1)", "Stühle"]
    true_result(ROOM, classes=[*CLASSES[:3], *names]).save(tmp_path)
    with (tmp_path / "objects.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert [row["name"] for row in table] == [f"'{names[0]}", 'a,"b" end_header', "x;'@SUM(1)", "Stühle"]
    assert abs(float(table[0]["heading_deg"]) - 90) < 2
    assert [item.name for item in load_result(tmp_path).objects] == names


@pytest.mark.parametrize("name", FILES)
def test_edits_are_replaced_only_on_request(name, plain, saved):
    original = contents(saved)
    if name == "labels.npz":
        np.savez(saved / name, **dict(np.load(saved / name)) | {"semantic": plain.semantic * 0})
    else:
        (saved / name).write_bytes(original[name] + b"\n")
    edited = contents(saved)
    with pytest.raises(SceneSegError, match=f"{name} was changed"):
        plain.save(saved)
    assert contents(saved) == edited
    assert contents(plain.save(saved, overwrite=True)) == original


def test_reviewed_labels_give_way_only_to_reviewed_labels_of_the_same_scan(plain, saved):
    true_result(ROOM, reviewed=ROOM.instance == 1).save(saved)
    true_result(ROOM, reviewed=ROOM.instance >= 1).save(saved)
    for other in (plain, true_result(ROOM, Scan(ROOM.points + 1), reviewed=ROOM.instance == 1)):
        with pytest.raises(SceneSegError, match="reviewed"):
            other.save(saved)


def test_the_input_and_strangers_files_are_never_replaced(plain, saved, tmp_path):
    with pytest.raises(SceneSegError, match="the scan itself"):
        true_result(ROOM, read_scan(saved / "labelled.ply")).save(saved, overwrite=True)
    (tmp_path / "objects.csv").write_text("mine")
    with pytest.raises(SceneSegError, match="not part of a result"):
        plain.save(tmp_path)
    with pytest.raises(SceneSegError, match="is a file"):
        plain.save(tmp_path / "objects.csv" / "out")


def test_a_full_disk_leaves_the_old_result_or_nothing(plain, saved, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    before = contents(saved)
    monkeypatch.setattr(folder_module, "_write_npz", full)
    for folder in (saved, tmp_path / "new" / "out"):
        with pytest.raises(SceneSegError, match="No space"):
            two_boxes().save(folder)
    assert contents(saved) == before and not (tmp_path / "new").exists()


@pytest.mark.parametrize("renamed", range(5))
def test_a_killed_save_gives_the_old_result_or_the_new(saved, tmp_path, renamed):
    old, new = contents(saved), contents(two_boxes().save(saved / ".partial-1"))
    for name in FILES[1:][:renamed]:
        (saved / ".partial-1" / name).replace(saved / name)
    load_result(saved)
    assert contents(saved) == (new if renamed else old)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_file_that_is_cut_short_is_noticed(saved, name, share):
    record, content = folder_module.read_record(saved), (saved / name).read_bytes()
    assert folder_module.is_complete(saved, record)
    (saved / name).write_bytes(content[: int(share * len(content))])
    assert not folder_module.is_complete(saved, record)
    if name in FILES[:2]:
        with pytest.raises(SceneSegError, match=r"cut short|damaged"):
            load_result(saved)
    else:
        assert name in load_result(saved).scan.notes[0]


def test_parts_of_two_results_are_refused(saved, tmp_path):
    other = true_result(ROOM, classes=CLASSES[::-1]).save(tmp_path / "other")
    (other / "labelled.ply").replace(saved / "labelled.ply")
    with pytest.raises(SceneSegError, match="different results"):
        load_result(saved)


def test_a_result_remembers_its_scan(plain, tmp_path):
    scan = plain.export(tmp_path / "room.ply")
    loaded = load_result(true_result(ROOM, read_scan(scan)).save(tmp_path / "out"))
    with pytest.raises(SceneSegError, match="the scan itself"):
        loaded.export(scan, overwrite=True)


def test_labels_edited_in_cloudcompare_are_loaded(plain, saved):
    kept = np.random.default_rng(0).permutation(len(plain.scan))[:-50]
    columns = {name: values[kept] for name, values in read_ply(saved / "labelled.ply").vertex.items()}
    columns["scalar_semantic"] = np.where(columns["scalar_instance"] == 1, 5, columns["scalar_semantic"]).astype("f4")
    write_ply(saved / "labelled.ply", columns)
    loaded = load_result(saved)
    np.testing.assert_array_equal(loaded.instance, plain.instance[kept])
    assert [item.name for item in loaded.objects] == ["cabinet", "table", "table", "picture"]
    write_ply(saved / "labelled.ply", {axis: columns[axis] for axis in "xyz"})
    with pytest.raises(SceneSegError, match="without its scalar_semantic"):
        load_result(saved)


def test_folders_that_cannot_be_loaded(saved, tmp_path):
    with pytest.raises(SceneSegError, match="is not a result"):
        load_result(tmp_path)
    np.savez(saved / "labels.npz", format_version=2)
    with pytest.raises(SceneSegError, match="newer sceneseg"):
        load_result(saved)
    (saved / "labels.npz").write_bytes(b"PK\x03\x04 cut")
    with pytest.raises(SceneSegError, match="damaged"):
        load_result(saved)


@pytest.mark.parametrize(
    "points", [np.zeros((1, 3)), np.eye(2, 3), np.ones((10, 3)), ROOM.points * [1, 1, 0], ROOM.points * [0, 0, 1]]
)
@pytest.mark.parametrize("label", [-1, 0])
def test_degenerate_scans_are_saved_and_drawn(points, label, tmp_path):
    labels = np.full(len(points), label)
    result = Result.from_labels(Scan(points), IDENTITY, ["floor"][: label + 1], labels, labels)
    assert len(load_result(result.save(tmp_path)).objects) == label + 1
    assert result.rooms == result.walls == result.openings == []
    with pytest.raises(SceneSegError, match="No room was found"):
        result.export(tmp_path / "plan.png")


def test_the_preview_shows_every_object_under_a_ceiling_and_behind_walls(monkeypatch):
    monkeypatch.setattr("sceneseg.io.pictures.preview._TALLEST", 820)
    result = true_result(box_room(spacing=0.04, ceiling=True))
    page = np.asarray(draw_preview(result), np.float32)
    labels = page[100:-90:2, page.shape[1] // 2 :: 2].reshape(-1, 3) + 1
    hues = labels / labels.sum(1, keepdims=True)
    for color in class_colors(result)[3:6] + 1.0:
        assert (np.abs(hues - color / color.sum()).max(1) < 0.01).sum() > 500


def test_storeys_are_drawn_apart():
    result = true_result(building(columns=1, spacing=0.08)[0])
    upper, lower = split_storeys(picture_cloud(result)[0], result.classes)
    assert upper.floor - lower.floor == pytest.approx(2.7, abs=0.02)
    assert (set(lower.cloud.instance), set(upper.cloud.instance)) == ({-1, 0, 1, 2, 3}, {-1, 4, 5, 6, 7})


def test_classes_that_occur_have_distinct_colours_and_common_ones_keep_theirs():
    def colors(classes):
        rows = np.arange(len(classes))
        return class_colors(Result.from_labels(Scan(np.zeros((len(rows), 3))), IDENTITY, classes, rows, rows * 0 - 1))

    many = colors(["Sofa", "couch", *(f"thing {i}" for i in range(58))])
    assert len(np.unique(many, axis=0)) == 61
    assert many[0].tolist() == colors(["wall", "sofa"])[1].tolist()
