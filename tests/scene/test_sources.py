"""One generated room gets the labels of its PLY, in whatever way it is given. The shipped network labels it."""

from functools import cache

import captured
import numpy as np
import pytest
import scan_files
import torch
import trimesh
from scipy.spatial import KDTree

import sceneseg
from sceneseg.datasets.synthetic import demo_room
from sceneseg.datasets.synthetic.scanning import look_at
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.render import make_splats, render
from sceneseg.geometry.working import Preparation, prepare
from sceneseg.io.captures.capture import square_pose
from sceneseg.io.ply import write_ply

Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # for row vectors with z up
LENS = (160.0, 160.0, 127.5, 95.5)  # of 256 by 192 pixels, as a phone's depth has


@cache
def room():
    """It has little noise, so that frames drawn from it show the same surfaces."""
    return demo_room().scan


@cache
def walk():
    """Photos from four places around the middle, towards every side, looking down and up."""
    surface = prepare(room(), Preparation(spacing=0.02, frame=captured.IDENTITY)).oriented
    splats, low, high = make_splats(surface), *np.quantile(surface.xyz, [0.01, 0.99], axis=0)
    poses, views = [], []
    for x, y, side, rise in np.ndindex(2, 2, 6, 2):
        eye = np.append(low[:2] + (high - low)[:2] * (0.35 + 0.3 * np.array([x, y])), low[2] + 1.6)
        turn = np.pi / 3 * (side + rise / 2)
        poses.append(square_pose(look_at(eye, eye + np.array([np.cos(turn), np.sin(turn), rise - 0.8]))))
        views.append(render(splats, Camera(poses[-1], np.array(LENS), 256, 192)))
    depths = [np.where(view.points >= 0, view.depth, 0) for view in views]
    return captured.Shots(np.array(poses), [view.image() for view in views], depths)


def ply(path):
    write_ply(
        path, dict(zip(("x", "y", "z", "red", "green", "blue"), [*room().points.T, *room().colors.T], strict=True))
    )
    return path


def in_a_zip(folder):
    return captured.zipped(ply(folder / "export/room.ply").parent, folder / "a.zip")


def e57(folder):
    lens = {"focalLength": LENS[0] / 1e3, "pixelWidth": 1e-3, "pixelHeight": 1e-3}
    shots = list(zip(walk().poses, walk().colors, strict=True))[::4]
    images = [("pinhole", pose @ captured.GL, image, lens) for pose, image in shots]
    return captured.save_e57(folder / "a.e57", room(), images)


def photos():
    shots = zip(walk().poses, walk().colors, walk().depths, strict=True)
    return [sceneseg.Photo(LENS, image=image, depth=depth, pose=pose) for pose, image, depth in shots]


def labels_of(*source, turn=None, **options):
    """The points with z up, and their classes."""
    scene = sceneseg.analyze(*source, quality="fast", device="cpu", **options)
    return scene.scan.points @ (np.eye(3) if turn is None else turn.T), scene.segment().semantic


@pytest.fixture(scope="module")
def agreement(tmp_path_factory):
    """The share of some points that have the class of the PLY's nearest."""
    points, classes = labels_of(ply(tmp_path_factory.mktemp("room") / "room.ply"))
    tree = KDTree(points)
    assert len(np.unique(classes)) > 5 and np.bincount(classes + 1).max() < 0.7 * len(classes)

    def share(others, said):
        distances, nearest = tree.query(others)
        assert np.median(distances) < 0.02 and len(others) > len(points) / 4
        return np.mean(classes[nearest] == said)

    return share


@pytest.mark.parametrize("name", ["draco.glb", "meshopt.glb", "usdz.usdz", "spz.spz", "splat.splat"])
def test_formats(name, agreement, tmp_path):
    write, faces = getattr(scan_files, name.partition(".")[0]), () if name.startswith("sp") else (None,)
    path = write(tmp_path / name, room().points @ Y_UP, room().colors, *faces)
    assert agreement(*labels_of(path, turn=Y_UP)) >= 0.9


@pytest.mark.parametrize(
    "give",
    [
        in_a_zip,
        e57,
        lambda _: (room().points, room().colors),
        lambda _: torch.tensor(np.hstack([room().points, room().colors / 255])),
        lambda _: trimesh.PointCloud(room().points, room().colors),
    ],
    ids=["zip", "e57 with photos", "pair", "tensor", "trimesh"],
)
def test_the_same_rows(give, agreement, tmp_path):
    assert agreement(*labels_of(give(tmp_path))) >= 0.9


@pytest.mark.parametrize(("layout", "turn"), [("scanner_app", Y_UP), ("record3d", Y_UP), ("arkitscenes", np.eye(3))])
def test_captures(layout, turn, agreement, tmp_path, monkeypatch):
    monkeypatch.setattr(captured, "MATRIX", np.array([[LENS[0], 0, LENS[2]], [0, LENS[1], LENS[3]], [0, 0, 1]]))
    world = np.eye(4)
    world[:3, :3] = turn.T
    path = captured.WRITERS[layout](tmp_path, walk().posed(world @ walk().poses))
    assert agreement(*labels_of(path, turn=turn)) >= 0.9


def test_frames_in_memory(agreement):
    assert agreement(*labels_of(frames=photos())) >= 0.9


def test_a_lone_depth_frame():
    depth = walk().depths[0]
    _, classes = labels_of(frames=[sceneseg.Photo(LENS, depth=depth)])
    assert (classes.reshape(depth.shape)[depth > 0] >= 0).mean() > 0.5
