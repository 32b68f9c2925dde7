"""Other projects' files, against the counts in their headers and against other readers."""

import laspy
import numpy as np
import pye57
import pytest
import trimesh
from pypcd4 import PointCloud

from sceneseg import read_scan


def files(shared_data, *patterns):
    found = sorted(path for pattern in patterns for path in (shared_data / "formats").glob(pattern))
    assert found
    return found


def test_one_survey_reads_alike_in_four_formats(shared_data):
    las, *others = map(
        read_scan, files(shared_data, "*/*with-color.las", "*/*with-color.ptx", "*/*autzen*", "*/*extrabytes*")
    )
    for other in others:
        np.testing.assert_array_equal(other.colors, las.colors)
    np.testing.assert_allclose(others[-1].points, las.points, atol=1e-6, rtol=0)


def test_las(shared_data):
    for path in files(shared_data, "las/*"):
        heights = 0.304800609601219 if "copc" in path.name else 1  # it declares metres, and heights in US feet
        np.testing.assert_array_equal(read_scan(path).points, laspy.read(path).xyz * [1, 1, heights])


def test_pcd(shared_data):
    for path in files(shared_data, "pcd/*"):
        cloud, scan = PointCloud.from_path(path), read_scan(path)
        np.testing.assert_allclose(scan.points, cloud.numpy(cloud.fields[:3]), atol=1e-7)
        if "rgb" in cloud.fields:
            np.testing.assert_array_equal(scan.colors, PointCloud.decode_rgb(cloud.pc_data["rgb"].copy()))


def test_e57(shared_data):
    for path in files(shared_data, "e57/*"):
        with pye57.E57(str(path)) as file:
            parts = [file.read_scan(index, ignore_missing_fields=True) for index in range(file.scan_count)]
        expected = np.vstack([np.stack([part[f"cartesian{axis}"] for axis in "XYZ"], 1) for part in parts])
        points = read_scan(path).points
        np.testing.assert_allclose(points[np.isfinite(points).all(1)], expected, atol=1e-9)


def test_ply_and_glb(shared_data):
    pytest.importorskip("trimesh", "5", "the reference: older versions merge the vertices of a PLY")
    for path in files(shared_data, "ply/Open3D*", "ply/*ascii*", "ply/*suzanne*", "glb/*"):
        options = {"fix_texture": False} if path.suffix == ".ply" else {}
        expected = trimesh.load_scene(path, process=False, **options).dump()
        np.testing.assert_allclose(read_scan(path).points, np.vstack([part.vertices for part in expected]), 1e-6, 1e-6)
    first, *others = map(read_scan, files(shared_data, "ply/happly*"))
    for other in others:
        np.testing.assert_allclose(other.points, first.points)
        np.testing.assert_array_equal(other.faces, first.faces)


def test_obj_has_a_row_for_each_vertex_line(shared_data):
    for path in files(shared_data, "obj/*/*.obj"):
        expected = [line.split()[1:] for line in path.read_text().splitlines() if line.startswith("v ")]
        np.testing.assert_array_equal(read_scan(path).points, np.array(expected, float))
