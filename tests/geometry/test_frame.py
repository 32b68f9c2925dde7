"""The canonical frame: however a room is saved, it comes out in the same pose."""

import numpy as np
import pytest
from box_rooms import box_mesh, box_room, building
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import AXES, METRES
from sceneseg.core.scan import Scan
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.geometry.upright import TURNS
from sceneseg.io.read import read_scan
from sceneseg.pipeline.frame import check_frames

ROOM = box_room(spacing=0.04)


def canonical(points, **options):
    return find_frame(Scan(points), **options).to_canonical(points)


def turn(axes, degrees):
    return Rotation.from_euler(axes, degrees, degrees=True).as_matrix()


def shell(count, radius):
    rays = np.random.default_rng(0).normal(size=(count, 3))
    return radius * rays / np.linalg.norm(rays, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def clean():
    return canonical(ROOM.points)


def test_a_clean_room_stands_square_on_its_floor(clean):
    frame = find_frame(ROOM.scan)
    assert frame.assumed == "z up, metres"
    np.testing.assert_array_equal(frame.rotation[2], [0, 0, 1])
    assert np.abs(frame.rotation).max(1).min() > 0.9999
    assert abs(clean[:, 2].min()) < 0.06
    np.testing.assert_allclose(frame.to_file(clean), ROOM.points, atol=1e-12)


@settings(max_examples=10)
@given(st.sampled_from(["z", "y"]), st.sampled_from(list(METRES)), st.floats(0, 360), st.sampled_from([0, 4e6]))
def test_axes_units_heading_and_origin_do_not_matter(clean, up, units, heading, offset):
    saved = (ROOM.points @ turn("z", heading) + offset) @ TURNS[up] / METRES[units]
    frame = find_frame(Scan(saved))
    assert frame.assumed.startswith(f"{up} up, ")
    assert np.linalg.det(frame.rotation) == pytest.approx(1)
    np.testing.assert_allclose(frame.to_canonical(saved), clean, atol=2e-5)


def test_order_duplicates_strays_and_a_sky_change_no_bit():
    order = np.random.default_rng(0).permutation(np.r_[: len(ROOM.points), :5000])
    strays = np.vstack([[[np.nan] * 3, [9e4, 0, 0]], shell(len(order) // 5, 15)])
    messy, frame = find_frame(Scan(np.vstack([ROOM.points[order], strays]))), find_frame(ROOM.scan)
    np.testing.assert_array_equal(messy.rotation, frame.rotation)
    np.testing.assert_array_equal(messy.origin, frame.origin)


@pytest.mark.parametrize("up", [None, "z"])
def test_a_tilt_is_levelled_and_reported(clean, up):
    tilted = ROOM.points @ turn("zx", [35, 20]).T
    frame = find_frame(Scan(tilted), up=up)
    assert frame.assumed == "z up, levelled by 20 degrees, metres"
    np.testing.assert_allclose(frame.to_canonical(tilted), clean, atol=0.01)


def test_without_levelling_the_coordinates_are_the_files_own():
    tilted = ROOM.points @ turn("x", 20)
    np.testing.assert_array_equal(canonical(tilted, up="z", units="m", level=False), tilted)
    np.testing.assert_array_equal(canonical(tilted, level=False), tilted)
    np.testing.assert_array_equal(canonical(tilted, up="y", units="m", level=False)[:, 2], tilted[:, 1])
    assert np.abs(canonical(tilted + 4e6, up="z", units="m", level=False)).max() < 5


def test_options_overrule_what_would_be_found():
    frame = find_frame(ROOM.scan, up=" -Z", units="Inches", level=False)
    assert frame.assumed == "-z up, inches"
    assert frame.scale == 0.0254 and frame.rotation[2, 2] < -0.999


@pytest.mark.parametrize("options", [{"up": "top"}, {"up": 2}, {"units": "yards"}, {"units": -1}, {"units": "nan"}])
def test_unknown_options_list_the_choices(options):
    with pytest.raises(SceneSegError, match=f"{next(iter(options))}: .*Give one of"):
        find_frame(ROOM.scan, **options)


@pytest.mark.parametrize(("columns", "storeys"), [(1, 3), (3, 2)])
def test_a_building_in_metres_is_no_room_in_feet(columns, storeys):
    points = building(columns, storeys, 0.08)[0].points
    assert find_frame(Scan(points)).assumed.startswith("z up, metres")
    assert find_frame(Scan(points @ TURNS["y"] / 0.3048), check=check_frames).assumed.startswith("y up, feet")


def test_a_coarse_mesh_is_judged_by_its_faces():
    parts = [box_mesh((0, 0, 0), (5, 4, 2.5)), box_mesh((1, 1, 0), (2, 3, 0.5)), box_mesh((3, 1, 0), (4, 2, 0.8))]
    vertices = np.vstack([part[0] for part in parts]) @ turn("z", 30) @ TURNS["y"] * 100
    faces = np.vstack([part[1] + 8 * number for number, part in enumerate(parts)])
    assert find_frame(Scan(vertices, None, faces)).assumed == "y up, centimetres"


def test_a_depth_frame_is_levelled_from_its_camera():
    pose = turn("x", -115)  # looks along y and 25 degrees down, with y down in the picture
    rays = np.stack([*np.meshgrid(np.linspace(-0.55, 0.55, 120), np.linspace(-0.4, 0.4, 90)), np.ones((90, 120))], -1)
    rays = rays.reshape(-1, 3)
    outward = rays @ pose.T
    depth = (np.where(outward > 0, [1.2, 3, 1], [-2, -1, -1.4]) / outward).min(1)
    scan = Scan(rays * depth[:, None] * 1000)
    frame = find_frame(scan)
    assert frame.assumed.startswith("-y up, levelled") and frame.scale == 0.001
    assert frame.rotation[2] @ pose[2] > np.cos(np.radians(1.5))
    surface, _ = prepare_surface(scan, frame, spacing=0.02)
    assert (np.vecdot(surface.normals, frame.to_canonical(np.zeros(3)) - surface.xyz) >= 0).all()


@given(st.integers(0, 12), st.tuples(*[st.sampled_from([0, 1e-20, 1, 5000, 1e30])] * 3))
def test_any_handful_of_points_gets_a_finite_frame(count, shape):
    frame = find_frame(Scan(np.random.default_rng(count).random((count, 3)) * shape))
    assert np.isfinite(frame.origin).all()
    np.testing.assert_array_equal(frame.rotation, np.eye(3))


@pytest.mark.parametrize("up", AXES)
def test_a_furnished_room_overrules_the_usual_axis(shared_data, up):
    points = read_scan(shared_data / "rooms/sparse/scene0005_00/scan.ply").points
    assert find_frame(Scan(points @ TURNS[up]), level=False).assumed.startswith(f"{up} up, metres")


@pytest.mark.parametrize(
    ("path", "start"),
    [
        ("rooms/dense/scene0025_00/scan.ply", "z up, metres"),
        ("rooms/sparse/scene0004_00/scan.ply", "z up, levelled by 1"),
        ("formats/bin/scene0448_01.bin", "z up, metres"),
        ("formats/pcd/data__room_scan1.pcd", "z up, metres"),
        ("formats/pcd/pcl__office1.pcd", "-y up"),
        ("formats/obj/classroom_3dscannerapp/textured_output.obj", "y up, metres"),
    ],
)
def test_real_scans(shared_data, path, start):
    frame = find_frame(read_scan(shared_data / path))
    assert frame.assumed.startswith(start) and frame.scale == 1
