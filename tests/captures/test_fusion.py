from dataclasses import replace

import numpy as np
import pytest
from captured import GL, distance_to_room, paint, shots, write_flat
from scipy.spatial import KDTree

from sceneseg.core.errors import SceneSegError
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.io.captures import fuse_capture, load_photos, open_capture
from sceneseg.io.read import read_scan

TAKEN = shots(16)


def test_the_cloud_lies_on_the_room_in_its_colours(tmp_path):
    scan = fuse_capture(write_flat(tmp_path, TAKEN))
    distances = distance_to_room(scan.points)
    assert np.quantile(distances.min(1), 0.98) < 0.012
    assert np.median(np.abs(scan.colors - paint(scan.points, distances.argmin(1)).astype(int))) < 4
    assert (scan.up, scan.units, len(scan.viewpoints)) == ("z", "m", 16)
    frame = open_capture(tmp_path).frames[3]
    measured = frame.lens.camera(frame.pose, 1000).unproject(TAKEN.depths[3], 4)
    assert np.quantile(KDTree(scan.points).query(measured)[0], 0.9) < 0.02


def test_noise_is_averaged_away(tmp_path):
    rng, taken = np.random.default_rng(0), shots(1)
    depths = [taken.depths[0] + rng.normal(0, 0.015, taken.depths[0].shape) for _ in range(12)]
    scan = fuse_capture(
        write_flat(
            tmp_path,
            replace(
                taken, poses=taken.poses + rng.normal(0, 1e-6, (12, 4, 4)), colors=taken.colors * 12, depths=depths
            ),
        )
    )
    assert distance_to_room(scan.points).min(1).mean() < 0.006


@pytest.mark.parametrize(
    ("poses", "divisor", "note"),
    [(np.linalg.inv(TAKEN.poses), 1000, "inverted"), (TAKEN.poses @ GL, 1000, "OpenGL"), (TAKEN.poses, 5000, "5,000")],
)
def test_conventions_are_corrected_without_a_scan(poses, divisor, note, tmp_path):
    scan = fuse_capture(write_flat(tmp_path, TAKEN.posed(poses), divisor))
    assert np.quantile(distance_to_room(scan.points).min(1), 0.98) < 0.012
    assert note in scan.notes[-1]


def test_up_comes_from_the_cameras(tmp_path):
    turn = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    assert fuse_capture(write_flat(tmp_path, TAKEN.posed(turn @ TAKEN.poses))).up == "-y"


def test_frames_that_cannot_be_fused_are_refused(tmp_path):
    depths = [depth * (1 + 0.4 * (k % 2)) for k, depth in enumerate(TAKEN.depths)]
    with pytest.raises(SceneSegError, match="contradict each other"):
        fuse_capture(write_flat(tmp_path / "a", replace(TAKEN, depths=depths)))
    with pytest.raises(SceneSegError, match="no depth images"):
        fuse_capture(write_flat(tmp_path / "b", replace(TAKEN, depths=None)))


@pytest.mark.parametrize(
    ("name", "frames", "skipped"),
    [
        ("scene0448_01", 25, 2),
        ("scene0707_00", 3, 0),
        ("redkitchen", 31, 0),
        ("tum_freiburg1_rpy", 5, 0),
        ("redwood", 5, 0),
    ],
)
def test_real_captures_fuse_without_corrections(name, frames, skipped, shared_data):
    capture = open_capture(shared_data / "captures" / name)
    assert (len(capture.frames), capture.skipped.total()) == (frames, skipped)
    scan = fuse_capture(capture)
    assert 1 < np.ptp(scan.points, axis=0).max() < 12
    assert not any("corrected" in note for note in scan.notes)


def test_real_frames_fit_their_own_room_only(shared_data):
    scan = read_scan(shared_data / "formats/bin/scene0448_01.bin")
    frame = find_frame(scan)
    surface, _ = prepare_surface(scan, frame, spacing=0.02)
    assert len(load_photos(shared_data / "captures/scene0448_01", frame, surface).cameras) == 25
    for other in ("scene0000_00", "scene0707_00"):
        with pytest.raises(SceneSegError, match="do not fit"):
            load_photos(shared_data / "captures" / other, frame, surface)
