import json

import laspy
import numpy as np
import pytest
import trimesh
from box_rooms import IDENTITY, box_room
from labelled_rooms import CLASSES, true_result, two_boxes
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from sceneseg import Result, Scan, SceneSegError, load_result, read_scan
from sceneseg.core.frame import Frame
from sceneseg.core.palette import point_colors
from sceneseg.io.exports import FORMATS

ROOM = box_room(spacing=0.08)
UTM = Frame(np.array([500_000.0, 5_400_000.0, 100.0]), np.eye(3), 1.0)
WKT = 'PROJCS["Site",GEOGCS["G",UNIT["degree",0.017]],PARAMETER["false_easting",0],UNIT["US survey foot",0.3048]]'


def assert_same_las(exported, original):
    assert exported.header.version == original.header.version
    for name in ("scales", "offsets"):
        np.testing.assert_array_equal(getattr(exported.header, name), getattr(original.header, name))
    for name in original.point_format.dimension_names:
        np.testing.assert_array_equal(exported[name], original[name], name)

    def records(data):
        every = [*data.header.vlrs, *(data.header.evlrs or [])]
        return [r.record_data_bytes() for r in every if r.user_id not in ("copc", "sceneseg", "LASF_Spec")]

    assert records(exported) == records(original)


@pytest.mark.parametrize(
    ("version", "point_format", "suffix"), [("1.2", 3, "las"), ("1.4", 8, "laz"), ("1.4", 6, "las")]
)
def test_las_keeps_attributes_and_coordinate_system_through_a_saved_folder(version, point_format, suffix, tmp_path):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = [0.001] * 3, UTM.origin
    header.add_extra_dim(laspy.ExtraBytesParams("echo width", "3i2"))
    header.add_extra_dim(laspy.ExtraBytesParams("height", "u2", scales=[0.01], offsets=[5]))
    data, random = laspy.LasData(header), np.random.default_rng(0)
    data.x, data.y, data.z = UTM.to_file(ROOM.points).T
    for dimension in list(header.point_format.standard_dimensions)[3:]:
        data[dimension.name] = random.integers(0, min(dimension.max, 65535) + 1, len(data))
    data["echo width"], data["height"] = random.integers(-9, 9, (len(data), 3)), 5 + ROOM.points[:, 2].clip(0)
    if version == "1.4":
        data.evlrs = VLRList([WktCoordinateSystemVlr(WKT)])
    else:
        data.vlrs.append(WktCoordinateSystemVlr(WKT))
    data.write(tmp_path / "in.las")
    scan = read_scan(tmp_path / "in.las")
    assert scan.units == "ft"
    result = load_result(true_result(ROOM, scan, UTM).save(tmp_path / "out"))
    exported = laspy.read(result.export(tmp_path / f"out.{suffix}"))
    assert exported.header.are_points_compressed == (suffix == "laz")
    assert_same_las(exported, laspy.read(tmp_path / "in.las"))
    np.testing.assert_array_equal(exported["instance"], ROOM.instance)

    again = true_result(ROOM, read_scan(tmp_path / f"out.{suffix}"), UTM)
    painted = laspy.read(again.export(tmp_path / "painted.las", colors="class"))
    np.testing.assert_array_equal(painted.red // 256, point_colors(result)[:, 0])
    assert list(painted.point_format.extra_dimension_names) == ["echo width", "height", "semantic", "instance", "score"]


def test_las_from_another_format_keeps_millimetres_beside_a_far_outlier(tmp_path):
    points = UTM.to_file(ROOM.points)
    points[0], points[1] = np.nan, points[1] + 90_000
    intensity = np.linspace(-1, 1, len(points), dtype=np.float32)
    scan = Scan(points, ROOM.colors, intensity=intensity, fields={"Classification": np.full(len(points), 6.0)})
    result = true_result(ROOM, scan, UTM, reviewed=ROOM.instance == 0)
    data = laspy.read(result.export(tmp_path / "a.laz"))
    np.testing.assert_allclose(data.xyz, points[1:], atol=1e-4, rtol=0)
    np.testing.assert_array_equal(data["semantic"], result.semantic[1:])
    np.testing.assert_array_equal(data["reviewed"], result.reviewed[1:])
    np.testing.assert_array_equal(data["input_intensity"], intensity[1:])
    assert set(data.classification) == {6}
    assert json.loads(data.vlrs.get_by_id("sceneseg")[0].record_data)["classes"] == CLASSES


def test_real_las_files_come_back_unchanged(shared_data, tmp_path):
    for path in sorted((shared_data / "formats/las").iterdir()):
        scan = read_scan(path)
        labels = np.zeros(len(scan), int)
        result = Result.from_labels(scan, IDENTITY, ["ground"], labels, labels - 1)
        assert_same_las(laspy.read(result.export(tmp_path / path.name)), laspy.read(path))


def test_one_file_for_each_object_under_a_safe_name(tmp_path):
    result = true_result(ROOM, classes=[*CLASSES[:3], "../../up", "a/b:c", "???", "Stühle"])
    result.export(tmp_path / "parts")
    names = ["000_up", "001_a_b_c", "002_object", "003_Stühle", "class0_wall", "class1_floor"]
    assert sorted(path.stem for path in tmp_path.rglob("*.ply")) == names
    stool = read_scan(tmp_path / "parts/001_a_b_c.ply")
    np.testing.assert_array_equal(stool.points, ROOM.points[ROOM.instance == 1])
    np.testing.assert_array_equal(stool.colors, ROOM.colors[ROOM.instance == 1])
    with pytest.raises(SceneSegError, match="another export"):
        true_result(ROOM).export(tmp_path / "parts", overwrite=True)


def centre_colors(scan):
    """Each face's centre and the colour there, in sorted order."""
    colors = scan.colors_at(np.arange(len(scan.faces)), np.full((len(scan.faces), 3), 1 / 3))
    return sorted(np.hstack([scan.points[scan.faces].mean(1).round(4) + 0.0, colors]).tolist())


def test_objects_of_a_mesh_keep_faces_and_texture(tmp_path):
    result = two_boxes()
    parts = [read_scan(path) for path in sorted(result.export(tmp_path / "parts").glob("*.ply"))]
    assert [len(part.faces) for part in parts] == [12, 12]
    assert centre_colors(parts[0]) + centre_colors(parts[1]) == centre_colors(result.scan)


def test_glb_is_y_up_with_named_textured_nodes(tmp_path):
    result = two_boxes()
    scan = read_scan(result.export(tmp_path / "a.glb"))
    assert sorted(trimesh.load_scene(tmp_path / "a.glb").graph.nodes_geometry) == ["box 0", "cabinet 1"]
    scan.points[:] = scan.points[:, [0, 2, 1]] * [1, -1, 1]
    assert centre_colors(scan) == centre_colors(result.scan)


def test_glb_is_in_metres_and_keeps_survey_precision(tmp_path):
    frame = Frame(np.array([5e8, 1e5, 5.4e9]), np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), 0.001)
    points = frame.to_file(ROOM.points)
    scan = read_scan(true_result(ROOM, Scan(points), frame).export(tmp_path / "a.glb"))
    np.testing.assert_allclose(np.sort(scan.points, 0), np.sort(points, 0) / 1000, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "embeddings"])
def test_an_export_repeats_exactly_and_replaces_nothing_else_unasked(name, tmp_path):
    path = tmp_path / f"export{FORMATS[name][0][0]}"
    make = true_result if name in ("plan", "dxf", "ifc") else two_boxes
    for _ in range(2):
        make().export(path, format=name)
    edited = min(path.iterdir()) if path.is_dir() else path
    edited.write_text("edited")
    with pytest.raises(SceneSegError, match="--overwrite"):
        make().export(path, format=name)
    assert edited.read_text() == "edited" and list(tmp_path.iterdir()) == [path]
    make().export(path, format=name, overwrite=True)
    assert edited.read_bytes() != b"edited"


def test_exports_that_are_refused(tmp_path):
    result = true_result(ROOM, read_scan(true_result(ROOM).export(tmp_path / "in.ply")))
    for name, keywords, cause in [
        ("in.ply", {"overwrite": True}, "the scan itself"),
        ("a.rvt", {}, "cannot export .rvt"),
        ("a.ply", {"format": "las"}, "must end in .las"),
        ("a.ply", {"colors": "pink"}, "one of true, class, object"),
    ]:
        with pytest.raises(SceneSegError, match=cause):
            result.export(tmp_path / name, **keywords)
