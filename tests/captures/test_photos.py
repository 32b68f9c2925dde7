import json
from dataclasses import replace

import numpy as np
import pytest
from captured import GL, IDENTITY, WRITERS, pixel_rays, room_surface, save, shots, stored, trace, walk, write_flat
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.segments import membership
from sceneseg.geometry.coverage import covering, thumbnail_splats
from sceneseg.geometry.views import ViewPlanner
from sceneseg.geometry.visibility import Sights
from sceneseg.io.captures import load_photos, open_capture
from sceneseg.io.captures.sources import File
from sceneseg.training.example import majority

POSES = shots().poses
Z_TO_Y = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
MOVE = np.eye(4)
MOVE[:3] = np.column_stack([Rotation.from_euler("z", 0.7).as_matrix(), [2, -1, 0.3]])


def load(folder, frame=IDENTITY, colored=True):
    surface = room_surface()[0]
    return load_photos(folder, frame, surface if colored else replace(surface, rgb=None))


def assert_true_to_the_room(photos, count=12):
    """Whatever was corrected or turned, each camera traces the image and the depth that come with it."""
    assert len(photos.cameras) == count
    for index, camera in enumerate(photos.cameras):
        columns, rows = np.meshgrid(np.arange(camera.width), np.arange(camera.height))
        rays = (np.dstack([columns, rows]) - camera.intrinsics[2:]) / camera.intrinsics[:2]
        depth, image, _ = trace(camera.pose, np.dstack([rays, np.ones(rows.shape)]))
        assert np.abs(photos.image(index) - image.astype(int)).mean() < 4
        if (measured := photos.depth(index)) is not None:
            assert np.median(np.abs(measured - depth)) < 0.002


def test_frames_that_fit_are_left_as_they_are(tmp_path):
    photos = load(write_flat(tmp_path, shots()))
    assert_true_to_the_room(photos)
    assert photos.notes == ("looking at 12 of 12 frames (numbered frames)",)


@pytest.mark.parametrize("has_depth", [True, False])
@pytest.mark.parametrize(
    ("poses", "note"),
    [
        (np.linalg.inv(POSES), "poses inverted"),
        (POSES @ GL, "OpenGL"),
        (np.linalg.inv(POSES @ GL), "poses inverted; camera axes"),
        (Z_TO_Y @ POSES, "y up to z up"),
    ],
)
def test_other_conventions_are_corrected_and_reported(poses, note, has_depth, tmp_path):
    photos = load(write_flat(tmp_path, replace(shots(), poses=poses, depths=shots().depths if has_depth else None)))
    assert_true_to_the_room(photos)
    assert note in photos.notes[-1]


def test_inverted_poses_are_corrected_in_a_layout_with_opengl_axes(tmp_path):
    photos = load(WRITERS["transforms"](tmp_path, shots().posed(np.linalg.inv(POSES @ GL) @ GL)))
    assert_true_to_the_room(photos)
    assert photos.notes[-1] == "corrected the frames: poses inverted"


@pytest.mark.parametrize("divisor", [5000, 4000, 6553.5])
def test_another_depth_scale_is_corrected(divisor, tmp_path):
    photos = load(write_flat(tmp_path, shots(), divisor))
    assert_true_to_the_room(photos)
    assert f"divided by {divisor:,}" in photos.notes[-1]


def test_a_layouts_own_alignment_is_tried(tmp_path):
    moved = shots().posed(np.linalg.inv(MOVE) @ POSES)
    scannet, polycam = write_flat(tmp_path / "a", moved), WRITERS["polycam"](tmp_path / "b", moved)
    (scannet / "scene0001_00.txt").write_text("axisAlignment = " + " ".join(map(str, MOVE.ravel())))
    (polycam / "mesh_info.json").write_text(json.dumps({"alignmentTransform": MOVE.T.ravel().tolist()}))
    nerf = WRITERS["transforms"](tmp_path / "c", moved, applied_transform=np.linalg.inv(MOVE)[:3].tolist())
    for folder in (scannet, polycam, nerf):
        assert_true_to_the_room(load(folder))


@pytest.mark.parametrize("pose_unit", [1, 1000])
def test_a_scan_in_millimetres_far_from_the_origin(pose_unit, tmp_path):
    frame = Frame(np.array([4e8, 5e9, 1e5]), MOVE[:3, :3], 0.001)
    poses = POSES.copy()
    poses[:, :3, :3], poses[:, :3, 3] = frame.rotation.T @ POSES[:, :3, :3], frame.to_file(POSES[:, :3, 3]) / pose_unit
    assert_true_to_the_room(load(write_flat(tmp_path, shots().posed(poses)), frame))


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_photos_are_turned_upright(quarters, tmp_path):
    photos = load(write_flat(tmp_path, shots(roll=quarters * np.pi / 2)))
    assert_true_to_the_room(photos)
    assert all(camera.pose[2, 1] < -0.8 for camera in photos.cameras)


@pytest.mark.parametrize(("has_depth", "colored"), [(True, True), (False, True), (False, False)])
def test_only_frames_that_fit_are_accepted(has_depth, colored, tmp_path):
    taken = shots() if has_depth else replace(shots(), depths=None)
    assert len(load(write_flat(tmp_path / "right", taken), colored=colored).cameras) > 8
    shifted = POSES.copy()
    shifted[:, :3, 3] += [0.3, 0.3, 0]
    for name, poses in {"shifted": shifted, "mixed": np.roll(POSES, 2, 0), "far": MOVE @ MOVE @ MOVE @ POSES}.items():
        with pytest.raises(SceneSegError, match=f"{name}: its frames do not fit the scan.*another room"):
            load(write_flat(tmp_path / name, taken.posed(poses)), colored=colored)


def test_single_bad_frames_are_left_out_and_counted(tmp_path):
    write_flat(tmp_path, shots())
    save(tmp_path / "00002.png", stored(shots().depths[2] + 0.4))
    save(tmp_path / "00003.png", stored(0 * shots().depths[2]))
    (tmp_path / "00004.jpg").write_bytes((tmp_path / "00004.jpg").read_bytes()[:900])
    photos = load(tmp_path)
    assert_true_to_the_room(photos, 9)
    assert photos.notes[1] == "skipped frames: 1 that do not fit the scan; 1 with no depth; 1 with a damaged image"


def test_the_key_follows_the_content_and_not_the_place(tmp_path):
    first, second = (write_flat(tmp_path / name, shots()) for name in "ab")
    assert load(first).key == load(second).key
    save(second / "00003.jpg", shots().colors[3] // 2)
    assert load(first).key != load(second).key


def test_the_sharpest_of_like_frames_is_chosen(tmp_path):
    taken, order = shots(), np.repeat(np.arange(12), 3)
    blurred = [np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(2))) for image in taken.colors]
    colors = [taken.colors[k] if index % 3 == k % 3 else blurred[k] for index, k in enumerate(order)]
    photos = load(write_flat(tmp_path, replace(taken, poses=POSES[order], colors=colors, depths=None)))
    assert [int(frame.color.path.stem) for frame in photos.frames] == [3 * k + k % 3 for k in range(12)]


def test_a_long_recording_decodes_few_frames(tmp_path, monkeypatch):
    capture = open_capture(write_flat(tmp_path, shots()))
    decoded, original = [], File.open
    monkeypatch.setattr(File, "open", lambda self: decoded.append(self) or original(self))
    photos = load(replace(capture, frames=tuple(frame for frame in capture.frames for _ in range(400))))
    assert len(photos.cameras) == 12
    assert len(decoded) < 100


def test_a_few_chosen_photos_cover_more_than_the_first_few(tmp_path):
    surface, lens = room_surface()[0], open_capture(write_flat(tmp_path, shots(1))).frames[0].lens
    poses = walk(60)[[0, 1, 2, 3, 4, 5, 20, 40]]
    chosen = covering(surface, thumbnail_splats(surface), [lens.camera(pose, 64) for pose in poses], 3)
    assert {6, 7} < set(chosen)


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_photo_shows_the_points_in_its_line_of_sight(has_depth, tmp_path):
    surface = room_surface()[0]
    photos = load(write_flat(tmp_path, shots() if has_depth else replace(shots(), depths=None)))
    seen, camera = Sights(surface, photos).of(2), photos.cameras[2]
    pixels, distances = camera.project(surface.xyz)
    inner = np.flatnonzero((distances > 0) & ((pixels > 5) & (pixels < [122, 90])).all(1))
    local = (surface.xyz[inner] - camera.position) @ camera.pose[:3, :3]
    gaps = distances[inner] - trace(camera.pose, local / local[:, 2:])[0]
    assert np.isin(inner[gaps < 0.01], seen.points).mean() > 0.9
    assert (gaps > 0.3).sum() > 50
    assert np.isin(inner[gaps > 0.3], seen.points).mean() < 0.05
    assert (
        np.median(np.abs(seen.sample(photos.image(2).transpose(2, 0, 1)).T - surface.rgb[seen.points].astype(int))) < 4
    )


def test_objects_are_cut_out_of_photos_and_rendered_where_only_glimpsed(tmp_path):
    surface, boxes = room_surface()
    owner = majority(surface.superpoints, boxes, len(surface.sizes)) - 1
    photos = load(write_flat(tmp_path, shots(48)))
    shown = np.array([(trace(frame.pose, pixel_rays())[2] == 1).mean() for frame in photos.frames])
    glimpse = np.where(shown > 0.002, shown, 1).argmin()
    frames = tuple(photos.frames[index] for index in (glimpse, *np.flatnonzero(shown == 0)))
    planner = ViewPlanner(surface, replace(photos, frames=frames))
    renderings, crops = planner.plan(membership(owner, owner.max() + 1)[:2], np.array([3, 3]))
    assert {shot.photo for shot in renderings} == {None}
    assert 1 <= len(crops) <= 3
    for shot in crops:
        left, top, right, bottom = map(round, shot.box)
        stool = trace(shot.camera.pose, pixel_rays())[2] == 2
        assert stool[top:bottom, left:right].sum() > 0.95 * stool.sum()
        assert stool[top:bottom, left:right].mean() > 2 * stool.mean()
