import json
from dataclasses import replace

import numpy as np
import pytest
from captured import HEIGHT, MATRIX, WIDTH, WRITERS, pixel_rays, save, shots, trace, write_flat
from PIL import Image

from sceneseg.core.errors import SceneSegError
from sceneseg.io.captures import find_captures, open_capture
from sceneseg.io.captures.lens import Lens


@pytest.mark.parametrize("layout", WRITERS)
def test_every_layout_gives_the_same_frames(layout, tmp_path):
    taken = shots()
    capture = open_capture(WRITERS[layout](tmp_path, taken))
    assert not capture.skipped
    assert capture.has_depth == (layout != "colmap_text")
    np.testing.assert_allclose(capture.poses, taken.poses, atol=1e-5)
    for frame, image, depth in zip(capture.frames, taken.colors, taken.depths, strict=True):
        camera = frame.lens.camera(frame.pose, 1000)
        np.testing.assert_allclose(camera.intrinsics, MATRIX[[0, 1, 0, 1], [0, 1, 2, 2]])
        assert np.abs(frame.picture(camera) - image.astype(int)).mean() < 4
        if capture.has_depth:
            read = frame.distances(camera) * capture.depth_unit
            assert (read > 0).mean() > 0.9
            assert np.quantile(np.abs(read - depth)[read > 0], 0.95) < (0.04 if layout == "scannet" else 0.001)


@pytest.mark.parametrize(
    ("extra", "bend"),
    [
        ({"k1": -0.2}, lambda r: r * (1 - 0.2 * r**2)),
        ({"camera_model": "OPENCV_FISHEYE", "k1": 0.05}, lambda r: np.arctan(r) * (1 + 0.05 * np.arctan(r) ** 2)),
    ],
)
def test_distortion_is_undone(extra, bend, tmp_path):
    taken, rays, radii = shots(), pixel_rays(), np.linspace(0, 1.25, 500)
    bent = np.linalg.norm(rays[..., :2], axis=2, keepdims=True).clip(1e-9)
    rays[..., :2] *= np.interp(bent, bend(radii), radii) / bent
    depth, image, _ = trace(taken.poses[0], rays)
    one = replace(taken, poses=taken.poses[:1], colors=[image], depths=[depth])
    [frame] = open_capture(WRITERS["transforms"](tmp_path, one, **extra)).frames
    straightened = frame.distances(frame.lens.camera(frame.pose, 1000)) / 1000
    assert np.abs(straightened - taken.depths[0]).mean() < 0.25 * np.abs(depth - taken.depths[0]).mean()


def test_tangential_and_rational_terms_follow_opencv():
    lens = Lens(1, 1, 0, 0, 1, 1, (0.1, 0.2, 0.01, 0.02, 0.3, 0.4, 0.5, 0.6))
    radial = (1 + 0.1 * 0.25 + 0.2 * 0.25**2 + 0.3 * 0.25**3) / (1 + 0.4 * 0.25 + 0.5 * 0.25**2 + 0.6 * 0.25**3)
    expected = 0.3 * radial + 0.0024 + 0.0086, 0.4 * radial + 0.0057 + 0.0048
    np.testing.assert_allclose(lens.distort(np.array(0.3), np.array(0.4)), expected)


@pytest.mark.parametrize("scale", [0.5, 4])
def test_intrinsics_for_another_resolution_are_rescaled(scale, tmp_path):
    write_flat(tmp_path, shots(2))
    fx, cx, cy = 100 * scale, (WIDTH * scale - 1) / 2, (HEIGHT * scale - 1) / 2
    (tmp_path / "intrinsic.txt").write_text(f"\ufeff{fx}, {fx}, {cx}, {cy}\r\n")
    frame = open_capture(tmp_path).frames[0]
    np.testing.assert_allclose(frame.lens.camera(frame.pose, 32).intrinsics, [25, 25, 15.5, 11.5])


def test_column_major_poses_are_transposed(tmp_path):
    taken = shots(3)
    capture = open_capture(write_flat(tmp_path, taken.posed(taken.poses.transpose(0, 2, 1))))
    np.testing.assert_allclose(capture.poses, taken.poses, atol=1e-9)


def test_bad_frames_are_skipped_and_counted(tmp_path):
    write_flat(tmp_path, shots())
    save(tmp_path / "00001.txt", np.full((4, 4), -np.inf))
    save(tmp_path / "00002.txt", np.zeros((4, 4)))
    (tmp_path / "00003.txt").write_text("1 0 0")
    for name in ("00004.txt", "00005.jpg", "00006.png"):
        (tmp_path / name).unlink()
    (tmp_path / "._00007.jpg").write_bytes(b"macOS")
    capture = open_capture(tmp_path)
    np.testing.assert_allclose(capture.poses, shots().poses[[0, 7, 8, 9, 10, 11]], atol=1e-9)
    reasons = {"with no finite pose": 3, "with no colour image": 1, "with no depth": 1}
    assert capture.skipped == reasons | {"whose pose is not a rotation and a shift": 1}


def test_a_redwood_frame_that_is_gone_does_not_shift_the_poses(tmp_path):
    WRITERS["redwood"](tmp_path, shots())
    for name in ("color/00000.jpg", "depth/00000.png", "color/00004.jpg", "depth/00004.png"):
        (tmp_path / name).unlink()
    np.testing.assert_allclose(open_capture(tmp_path).poses, np.delete(shots().poses, [0, 4], 0), atol=1e-9)


def test_a_cut_sens_file_keeps_its_whole_frames(tmp_path):
    [path] = WRITERS["sens"](tmp_path, shots()).iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    capture = open_capture(path)
    assert (len(capture.frames), capture.skipped.total()) == (11, 1)


def test_the_original_nerf_layout_needs_only_an_angle(tmp_path):
    save(tmp_path / "train/r_0.png", shots().colors[0])
    frames = [{"file_path": "./train/r_0", "transform_matrix": np.eye(4).tolist()}]
    (tmp_path / "transforms_train.json").write_text(json.dumps({"camera_angle_x": np.pi / 2, "frames": frames}))
    [frame] = open_capture(tmp_path).frames
    np.testing.assert_allclose(frame.lens.camera(frame.pose, 1000).intrinsics, [64, 64, 63.5, 47.5])


def test_several_captures_are_listed_but_not_mixed(tmp_path):
    folders = [write_flat(tmp_path / "scans" / name, shots(2)) for name in "ab"]
    assert find_captures(tmp_path) == folders
    with pytest.raises(SceneSegError, match="2 captures"):
        open_capture(tmp_path)


@pytest.mark.parametrize(
    ("layout", "file", "content", "message"),
    [
        ("flat", "intrinsic.txt", None, "no camera intrinsics"),
        ("flat", "intrinsic.txt", b"1 2 3", "3x3 camera matrix"),
        ("flat", "intrinsic.txt", b"0 0 64 48", "not usable"),
        ("tum", "groundtruth.txt", None, "groundtruth.txt is missing"),
        ("tum", "groundtruth.txt", b"", "with no finite pose"),
        ("transforms", "transforms.json", b'{"frames": [', "not valid JSON"),
        ("transforms", "transforms.json", b'{"frames": []}', "lists no frames"),
        ("transforms", "transforms.json", b'{"frames": [{}], "camera_model": "EQUIRECTANGULAR"}', "not supported"),
        ("colmap_binary", "sparse/0/images.bin", b"\xff" * 20, "images.bin ends early"),
        ("colmap_text", "sparse/cameras.txt", b"7 FOV 128 96 1 1 1 1 1", "image_undistorter"),
        ("sens", "scene0001_00.sens", b"\4\0\0\0" + b"\xff" * 400, "truncated"),
        ("stray", "rgb.mp4", b"not a video", "rgb.mp4"),
        ("replica", "room0/traj.txt", b"1 2 3", "16 numbers"),
    ],
)
def test_a_broken_capture_is_refused_with_the_cause(layout, file, content, message, tmp_path):
    WRITERS[layout](tmp_path, shots(2))
    (tmp_path / file).unlink()
    if content is not None:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(SceneSegError, match=message) as error:
        open_capture(tmp_path)
    assert str(tmp_path) in str(error.value)


def test_what_is_no_capture_is_refused(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "0001.jpg")
    (tmp_path / "export.zip").write_bytes(b"PK")
    for name, message in {"": "known layout", "export.zip": "not a zip", "absent": "no such file"}.items():
        with pytest.raises(SceneSegError, match=message):
            open_capture(tmp_path / name)
