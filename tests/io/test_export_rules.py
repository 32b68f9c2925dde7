import csv
import json
import re
import signal
from dataclasses import replace

import laspy
import numpy as np
import pytest
from box_rooms import IDENTITY
from labelled_rooms import two_boxes
from two_rooms import CLASSES, two_rooms

from sceneseg import Result, Scan, SceneSegError, read_scan
from sceneseg.io.exports import FORMATS
from sceneseg.io.ply import write_ply

RESULT = two_rooms(scores={2: 0.3})  # of the bed
NAMES = np.array(CLASSES)[RESULT.semantic]
KITCHEN = RESULT.scan.points[:, 0] > 4.07


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({"classes": "tables, floor"}, np.isin(NAMES, ["table", "floor"])),
        ({"classes": ["cabinet"]}, NAMES == "wardrobe"),
        ({"classes": "s3dis", "structure_only": True}, np.isin(NAMES, ["wall", "floor", "ceiling", "door", "window"])),
        ({"min_score": 0.5}, NAMES != "bed"),
        ({"structure_only": True}, np.isin(NAMES, ["wall", "floor", "ceiling", "door", "window"])),
        ({"rooms": "Kitchen", "classes": "ceiling, bed, cup"}, KITCHEN & np.isin(NAMES, ["ceiling", "cup"])),
        ({"rooms": [0, "1"]}, NAMES != ""),
    ],
)
def test_filters_choose_rows(filters, kept, tmp_path):
    scan = read_scan(RESULT.export(tmp_path / "part.ply", **filters))
    np.testing.assert_array_equal(scan.points, RESULT.scan.points[kept])
    written = {name.removeprefix("scalar_"): values for name, values in scan.fields.items()}
    np.testing.assert_array_equal(written["instance"], RESULT.instance[kept])


def test_filters_keep_the_ids_and_measures_of_the_whole(tmp_path):
    part, whole = json.loads(RESULT.export(tmp_path / "a.json", rooms=1).read_text()), RESULT.to_dict()
    assert part["rooms"] == whole["rooms"][1:] and part["objects"] == [o for o in whole["objects"] if o["room"] == 1]
    assert {opening["wall"] for opening in part["openings"]} <= {wall["id"] for wall in part["walls"]}
    assert {relation["subject"] for relation in part["relations"]} == {item["id"] for item in part["objects"]}
    plan = RESULT.export(tmp_path / "a.svg", rooms=1, classes="stove").read_text("utf-8")
    assert ">Kitchen<" in plan and ">stove<" in plan and "Bedroom" not in plan and "table" not in plan


def test_a_filtered_mesh_keeps_its_faces_and_texture(tmp_path):
    scan = read_scan(two_boxes().export(tmp_path / "a.glb", classes="box"))
    assert len(scan.faces) == 12 and scan.points.max() == 1 and scan.texture is not None


def test_filters_that_are_refused(tmp_path):
    for filters, cause in [
        ({"classes": "horse"}, "no class 'horse'"),
        ({"rooms": "attic"}, r"0 \(bedroom\), 1 \(kitchen\)"),
        ({"rooms": -1}, "no room -1"),
        ({"min_score": 50}, "from 0 to 1"),
        ({"rooms": 1, "classes": "bed"}, "No point"),
    ]:
        with pytest.raises(SceneSegError, match=cause):
            RESULT.export(tmp_path / "a.ply", **filters)
    assert not list(tmp_path.iterdir())


def test_tables_name_rooms_and_hold_no_float_noise(tmp_path):
    turns = np.radians(np.linspace(-180, 180, len(RESULT.objects)) + 43.2)
    axes = [np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]]) for c, s in zip(np.cos(turns), np.sin(turns), strict=True)]
    boxes = [replace(o.box, axes=a, size=np.float32(o.box.size)) for o, a in zip(RESULT.objects, axes, strict=True)]
    result = two_rooms(boxes=boxes)
    for name in ("a.csv", "a.json"):
        assert not re.search(r"\.\d{9}", result.export(tmp_path / name).read_text())
    rows = {row["name"]: row for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())}
    assert (rows["stove"]["room"], rows["stove"]["room_name"], rows["stove"]["heading_deg"]) == ("1", "kitchen", "43.2")


@pytest.mark.parametrize("name", ["room.csv", "room.ply", "room.las", "room.npz"])
@pytest.mark.parametrize("change", ["none", "rows removed", "moved"])
def test_the_scan_is_known_by_its_points_and_never_replaced(name, change, tmp_path):
    path, points = tmp_path / name, RESULT.scan.points[::20]
    if name == "room.csv":
        np.savetxt(path, points, delimiter=",", header="x,y,z", comments="")
    elif name == "room.npz":
        np.savez(path, points=points)
    elif name == "room.ply":
        write_ply(path, dict(zip("xyz", points.T, strict=True)))
    else:
        data = laspy.create()
        data.x, data.y, data.z = points.T
        data.write(path)
    before, points = path.read_bytes(), read_scan(path).points
    points = {"none": points, "rows removed": points[100:], "moved": points + 5}[change]
    nothing = np.full(len(points), -1)
    result = Result.from_labels(Scan(points), IDENTITY, [], nothing, nothing)  # which does not know its source
    for overwrite in (False, True):
        with pytest.raises(SceneSegError, match="the scan itself") as refusal:
            result.export(path, overwrite=overwrite)
        assert "overwrite" not in str(refusal.value) and path.read_bytes() == before


@pytest.mark.parametrize("name", ["a.ply", "a.laz", "a.glb", "a.csv"])
def test_an_earlier_export_of_the_same_points_may_be_replaced(name, tmp_path):
    before = RESULT.export(tmp_path / name).read_bytes()
    assert RESULT.export(tmp_path / name, min_score=0.5, overwrite=True).read_bytes() != before


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "embeddings"])
def test_a_failed_write_gives_a_message_and_leaves_nothing(name, tmp_path):
    resource = pytest.importorskip("resource")
    if name == "ifc":
        pytest.importorskip("ifcopenshell")
    whole = RESULT.export(tmp_path / f"whole{FORMATS[name][0][0]}", format=name)
    size = max(file.stat().st_size for file in (whole.iterdir() if whole.is_dir() else [whole]))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        for share in (0.3, 0.9999) if name in ("ply", "las", "laz") else (0.9,):
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(size * share), limits[1]))  # writes fail as on a full disk
            with pytest.raises(SceneSegError, match="Cannot write"):
                RESULT.export(tmp_path / f"part{FORMATS[name][0][0]}", format=name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == [whole]


@pytest.mark.parametrize("faces", [None, np.arange(255).reshape(-1, 3)])
def test_glb_colours_are_linear_and_lose_no_tone(faces, tmp_path):
    points, labels = np.random.default_rng(0).random((256, 3)), np.zeros(256, int)
    points[:, 0], colors = np.arange(256), np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)
    path = Result.from_labels(Scan(points, colors, faces), IDENTITY, ["box"], labels, labels).export(tmp_path / "a.glb")
    data = path.read_bytes()
    end = 20 + int.from_bytes(data[12:16], "little")
    tree = json.loads(data[20:end])
    accessor = tree["accessors"][tree["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"]]
    start = end + 8 + tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
    assert accessor["componentType"] == 5123 and accessor["normalized"]
    assert np.frombuffer(data, "<u2", 4, start + 8 * 128) / 65535 == pytest.approx([0.2159] * 3 + [1], abs=1e-4)
    np.testing.assert_array_equal(read_scan(path).colors, colors)


@pytest.mark.parametrize("name", ["two_extra_records.las", "metres_with_height_in_feet.las"])
def test_awkward_las_files_come_back_as_they_were(name, shared_data, tmp_path):
    scan = read_scan(shared_data / "cases/files" / name)
    nothing = np.full(len(scan), -1)
    again = read_scan(Result.from_labels(scan, IDENTITY, [], nothing, nothing).export(tmp_path / name))
    np.testing.assert_array_equal(again.points, scan.points)
    for field in ("first", "second") if "extra" in name else ():
        np.testing.assert_array_equal(laspy.read(tmp_path / name)[field], scan.fields[field])
