"""Captures as the scan itself, in memory, inside an E57, and in the layouts that real tools leave behind."""

import json
import shutil
from fractions import Fraction

import numpy as np
import pytest
import torch
from captured import (
    FOCAL,
    GL,
    HEIGHT,
    IDENTITY,
    MATRIX,
    WIDTH,
    WRITERS,
    distance_to_room,
    room_scan,
    room_surface,
    save_e57,
    shots,
    trace,
)
from labelled_rooms import true_result
from scan_files import COLORS, POINTS, colmap_points, ply
from scipy.spatial.transform import Rotation

from sceneseg import Photo, SceneSegError, read_scan
from sceneseg.geometry.working import Preparation, prepare
from sceneseg.io.captures import load_photos, open_capture
from sceneseg.io.captures.conventions import Y_TO_Z
from sceneseg.io.inputs import open_photos, open_scan
from sceneseg.io.read import is_capture

LENS = MATRIX[[0, 1, 0, 1], [0, 1, 2, 2]]


def photos_of(scan, frames=None):
    return open_photos(frames, prepare(scan, Preparation(spacing=0.04, frame=IDENTITY)))


def assert_the_room(scan):
    assert np.quantile(distance_to_room(scan.points[::20]).min(1), 0.95) < 0.02


def test_a_capture_folder_is_a_scan_with_its_photos(tmp_path):
    WRITERS["scanner_app"](tmp_path, shots())
    for index in range(1, 12, 2):
        (tmp_path / f"frame_{index:05}.jpg").unlink()
    scan = read_scan(tmp_path)
    assert_the_room(scan)
    assert is_capture(tmp_path) and scan.notes == ("fused from 12 depth frames",) and scan.colors.sum(1).min() > 100
    assert len(photos_of(scan)[0].cameras) == 6


def test_a_capture_gives_the_scan_that_came_with_it(tmp_path):
    WRITERS["colmap_binary"](tmp_path, shots(3))
    shutil.rmtree(tmp_path / "stereo")
    with pytest.raises(SceneSegError, match="no depth and no scan"):
        read_scan(tmp_path)
    colmap_points(tmp_path / "sparse/0/points3D.bin")
    true_result().export(tmp_path / "out/labelled.ply")  # an earlier run's result is not its scan
    np.testing.assert_array_equal(read_scan(tmp_path).colors, COLORS)
    ply(tmp_path / "fused.ply")
    scan = read_scan(tmp_path)
    assert scan.source == tmp_path / "fused.ply" and len(scan) == len(POINTS)
    photos, [note] = photos_of(scan)
    assert photos is None and "do not fit" in note


def test_frames_in_memory():
    taken = shots()
    frames = [
        Photo(MATRIX, image=torch.tensor(image / 255).permute(2, 0, 1), depth=torch.tensor(depth), pose=pose)
        for image, depth, pose in zip(taken.colors, taken.depths, taken.poses, strict=True)
    ]
    assert_the_room(scan := open_scan(None, frames))
    photos, _ = photos_of(scan, frames)
    np.testing.assert_array_equal(photos.image(3), taken.colors[3])
    bare = [Photo(LENS, depth=frame.depth, pose=frame.pose) for frame in frames]
    assert_the_room(scan := open_scan(None, bare))
    assert scan.colors is None and photos_of(scan, bare)[0] is None
    flat = [Photo(LENS, image=frame.image, pose=frame.pose) for frame in frames]
    assert len(photos_of(room_scan()[0], flat)[0].cameras) == 12


def test_a_lone_frame_has_a_row_for_each_pixel():
    image, depth = shots().colors[0], shots().depths[0].copy()
    depth[0, :2] = 0, np.nan
    scan = open_scan(None, frames := [Photo(LENS, image=image, depth=depth)])
    np.testing.assert_allclose(scan.points[2:, 2], depth.ravel()[2:], rtol=1e-6)
    np.testing.assert_array_equal(scan.colors, image.reshape(-1, 3))
    assert np.isnan(scan.points[:2]).all() and (scan.up, scan.units) == ("-y", "m")
    assert len(photos_of(scan, frames)[0].cameras) == 1


DEPTH = np.ones((HEIGHT, WIDTH))


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([], "empty"),
        ([DEPTH], "sceneseg.Photo"),
        ([Photo(LENS)], "neither"),
        ([Photo(LENS, depth=DEPTH)] * 2, "no pose"),
        ([Photo(LENS[:3], depth=DEPTH)], "intrinsics"),
        ([Photo(LENS, depth=DEPTH, pose=np.eye(3))], "4 by 4"),
        ([Photo(LENS, depth=np.uint16(2000 * DEPTH))], "metres"),
        ([Photo(LENS, depth=0 * DEPTH)], "no depth"),
        ([Photo(LENS, image=DEPTH)], "no depth"),
    ],
)
def test_bad_frames_are_refused(frames, cause):
    with pytest.raises(SceneSegError, match=cause):
        open_scan(None, frames)


@pytest.mark.parametrize("projection", ["pinhole", "spherical", "cylindrical"])
def test_the_photos_in_an_e57(projection, tmp_path):
    if projection == "pinhole":
        lens = {"focalLength": FOCAL / 1e3, "pixelWidth": 1e-3, "pixelHeight": FOCAL / 1e3 / LENS[1]}
        lens |= {"principalPointX": LENS[2] + 0.5, "principalPointY": LENS[3] + 0.5}
        images = [
            (projection, pose @ GL, image, lens) for pose, image in zip(shots(6).poses, shots(6).colors, strict=True)
        ]
    else:
        pose, step = np.eye(4), 2 * np.pi / 400
        pose[:3, :3], pose[:3, 3] = Rotation.from_euler("z", 1).as_matrix(), (1.8, 1.5, 1.3)
        azimuth, rise = np.meshgrid((199.5 - np.arange(400)) * step, (99.5 - np.arange(200)) * step)
        lens = {"pixelWidth": step, "pixelHeight": step}
        lens |= (
            {"radius": 0.5, "pixelHeight": step / 2, "principalPointY": 100.0} if projection == "cylindrical" else {}
        )
        rays = np.dstack([np.cos(azimuth), np.sin(azimuth), np.tan(rise) if projection == "spherical" else rise])
        images = [(projection, pose, trace(pose, rays)[1], lens)]
    photos, notes = photos_of(read_scan(save_e57(tmp_path / "a.e57", room_scan()[0], images)))
    assert notes == ("looking at 6 of 6 frames (E57)",)
    for index, camera in enumerate(photos.cameras):
        pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)))
        rays = np.pad(
            (pixels - camera.intrinsics[2:]) / camera.intrinsics[:2], ((0, 0), (0, 0), (0, 1)), constant_values=1
        )
        assert np.median(np.abs(photos.image(index) - trace(camera.pose, rays)[1].astype(int))) <= 2


def test_a_correction_does_not_tie_with_itself(tmp_path):
    taken = shots()
    WRITERS["transforms"](tmp_path, taken.posed(Y_TO_Z.T @ taken.poses), applied_transform=Y_TO_Z.T[:3].tolist())
    photos = load_photos(tmp_path, IDENTITY, room_surface()[0])
    np.testing.assert_allclose([frame.pose for frame in photos.frames], taken.poses, atol=1e-9)


@pytest.mark.parametrize("path", ["./images/000", "images\\000.jpg", "C:\\Users\\me\\room\\images\\000.jpg"])
def test_transforms_paths_and_packed_distortion(path, tmp_path):
    file = WRITERS["transforms"](tmp_path, shots(1), distortion_params=[1, 2, 3, 0, 5, 6]) / "transforms.json"
    file.write_text(file.read_text().replace('"./images/000.jpg"', json.dumps(path)))
    [frame] = open_capture(tmp_path).frames
    assert frame.lens.distortion == (1, 2, 5, 6, 3)


def test_colmap_s_largest_model_and_dense_workspace(tmp_path):
    WRITERS["colmap_binary"](dense := tmp_path / "room/dense/1", shots(6))
    WRITERS["colmap_binary"](small := tmp_path / "small", shots(2))
    for source, target in (
        (small / "sparse/0", "sparse/0"),
        (dense / "sparse/0", "sparse/1"),
        (dense / "images", "images_4"),
    ):
        shutil.copytree(source, tmp_path / "room" / target)
    capture = open_capture(tmp_path / "room")
    assert (len(capture.frames), capture.has_depth) == (6, False)
    for file in (dense / "sparse/0").iterdir():
        file.rename(dense / "sparse" / file.name)
    capture = open_capture(tmp_path / "room")
    assert (len(capture.frames), capture.has_depth) == (6, True)


def test_polycam_frames_without_a_corrected_copy_are_corrected_too(tmp_path):
    folder = WRITERS["polycam"](tmp_path, shots(6)) / "keyframes"
    shutil.copytree(folder / "corrected_images", folder / "images")
    for file in sorted(folder.glob("corrected_*/9999[5-8].*")):
        file.unlink()
    np.testing.assert_allclose(open_capture(tmp_path).poses, shots(6).poses, atol=1e-9)


def test_a_video_frame_before_time_zero(tmp_path):
    import av

    taken = shots(6)
    WRITERS["stray"](tmp_path, taken)
    with av.open(str(tmp_path / "rgb.mp4"), "w") as video:
        stream = video.add_stream("libx264", 30, options={"crf": "10"}, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p")
        for index, image in enumerate(taken.colors):
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts, frame.time_base = index - 1, Fraction(1, 30)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    for frame, image in zip(open_capture(tmp_path).frames, taken.colors, strict=True):
        assert np.abs(frame.picture(frame.lens.camera(frame.pose, 1000)) - image.astype(int)).mean() < 4
