"""Ordinary files and captures with a quirk each, from the reference data."""

import laspy
import numpy as np
import pytest
from captured import IDENTITY

from sceneseg import SceneSegError, read_scan
from sceneseg.geometry.working import Preparation, prepare
from sceneseg.io.captures import load_photos, open_capture

THE_400 = "row_column.xyz points3D.txt wrapped_rows.ply decimal_comma.ply vendor_user_id.las camera_markers.glb"


def test_files(shared_data):
    folder = shared_data / "cases/files"
    truth = np.load(folder / "truth.npz")

    def read(name):
        return read_scan(folder / name)

    for name in [*THE_400.split(), "padding_count0.pcd", "excel_unicode.txt"]:
        scan = read(name)
        assert len(scan) == (418 if "markers" in name else 400)
        np.testing.assert_allclose(scan.points[:400], truth["points"][:400], atol=1e-5, err_msg=name)
        if name in THE_400:
            np.testing.assert_array_equal(scan.colors[:400], truth["colors"][:400], name)
    np.testing.assert_allclose(read("quantized_positions.glb").points, truth["mesh_points"], atol=1e-3)
    for name in ("texture_transform.glb", "texture_16k.obj", "linear_colors.glb"):
        assert (np.abs(read(name).colors - truth["mesh_colors"].astype(int)).max(1) <= 1).mean() > 0.98, name
    for name in ("gltfpack_style.glb", "emissive_only.glb"):
        assert (read(name).colors.argmax(1) == 1).all(), name
    assert np.ptp(read("metres_with_height_in_feet.las").points[:, 2]) == pytest.approx(2.4, abs=0.03)
    for name, count in {"splat_invisible.ply": 2000, "unflagged_zeros.e57": 4000}.items():
        hidden = np.isnan(read(name).visible().points[:, 0])
        assert hidden[-count:].all() and hidden.sum() == count
    assert read("version_5.pcd").points.tolist() == [[1, 2, 3], [4, 5, 6]]
    np.testing.assert_array_equal(
        read("PDAL__version_1.0.las").points, laspy.read(folder / "PDAL__version_1.0.las").xyz
    )
    assert {"first", "second"} <= set(read("two_extra_records.las").fields)
    assert "no colour" in read("no_colour.las").notes[0]
    floor = read("L_floor.obj")
    a, b, c = floor.points[floor.faces.T]
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == 12
    with pytest.raises(SceneSegError, match=r"float32 has put y on a grid of 0\.5"):
        read("utm_float32.ply")


def test_captures(shared_data):
    folder = shared_data / "cases/captures"
    surface = prepare(read_scan(folder / "room.ply"), Preparation(spacing=0.02, frame=IDENTITY)).oriented
    for path in sorted(path for path in folder.iterdir() if path.is_dir()):
        capture = open_capture(path)
        assert capture.has_depth == (path.name != "colmap_two_models")
        assert any(capture.frames[0].lens.distortion) == ("distortion" in path.name)
        assert len(load_photos(capture, IDENTITY, surface).frames) == 12, path.name
        for frame in capture.frames:
            assert frame.picture(frame.lens.camera(frame.pose, 64)).std() > 10


def test_real_phone_exports(shared_data):
    draco = read_scan(shared_data / "wild/multiscan_00106_05_draco.glb")
    assert len(draco.faces) > 500_000 and 2 < np.ptp(draco.points[:, 1]) < 3.5
    chair = read_scan(shared_data / "captures/3dscannerapp")
    assert chair.notes == ("fused from 14 depth frames",) and chair.up == "y"
