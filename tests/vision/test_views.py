import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from painted_blocks import CHAIR, FURNISHED, ROOM, TABLE, Block, build, shifted

from sceneseg.core.segments import membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.measures import contacts, measure
from sceneseg.geometry.render import BACKGROUND, make_splats, render
from sceneseg.geometry.views import ViewPlanner, background_tiles

SURFACE, BLOCKS = build(FURNISHED)
SPLATS = make_splats(SURFACE)
places = st.tuples(*[st.floats(-5, 5)] * 3).map(np.array)


def blocks_shown(points, surface=SURFACE, blocks=BLOCKS):
    return np.where(points >= 0, blocks[surface.superpoints[points]], -1)


def cast_rays(camera, blocks):
    """The exact depth and block of each pixel, for a camera inside the room."""
    rows, columns = np.mgrid[: camera.height, : camera.width]
    fx, fy, cx, cy = camera.intrinsics
    rays = np.stack([(columns - cx) / fx, (rows - cy) / fy, np.ones_like(rows)], -1) @ camera.pose[:3, :3].T
    depths = []
    for block in blocks:
        ends = np.sort([(np.array(corner) - camera.position) / rays for corner in (block.low, block.high)], 0)
        enter, leave = ends[0].max(-1), ends[1].min(-1)
        depths.append(leave if block.inward else np.where((enter < leave) & (enter > 0), enter, np.inf))
    return np.min(depths, 0), np.argmin(depths, 0)


@given(places, places)
def test_a_camera_is_upright_and_centres_its_target(position, target):
    target = target + np.array([0, 0, 11])
    camera = Camera.looking_at(position, target, 1.0, 50)
    rotation = camera.pose[:3, :3]
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(3), atol=1e-8)
    assert np.linalg.det(rotation) > 0 and rotation[2, 0] == 0 and rotation[2, 1] <= 0
    np.testing.assert_allclose(camera.project(target[None])[0], [[24.5, 24.5]], atol=1e-5)


def test_a_crop_moves_pixels_as_pillow_does():
    camera = Camera.looking_at(np.zeros(3), np.array([1, 0, 0]), 1.0, 100)
    point = np.array([[2, 0.3, -0.2]])
    moved = camera.cropped((20, 40, 70, 90), 200, 100).project(point)[0]
    np.testing.assert_allclose(moved + 0.5, (camera.project(point)[0] + 0.5 - [20, 40]) * [4, 2])


@pytest.mark.parametrize("position", [(0.3, 2.9, 1.6), (3.7, 0.3, 1.2), (2, 0.2, 2.2)])
def test_rendering_matches_ray_casting(position):
    camera = Camera.looking_at(np.array(position), np.array([1.9, 1.5, 0.5]), 1.2, 96).cropped((0, 9, 96, 81), 120, 90)
    view = render(SPLATS, camera)
    depth, blocks = cast_rays(camera, FURNISHED)
    assert (view.points >= 0).all()
    assert (blocks_shown(view.points) == blocks).mean() > 0.95
    assert np.median(np.abs(view.depth - depth)) < 0.005
    assert (view.image() == np.array([block.color for block in FURNISHED])[blocks]).all(-1).mean() > 0.92
    rows, columns = np.mgrid[:90, :120]
    assert np.abs(camera.project(SURFACE.xyz[view.points.ravel()])[0] - np.c_[columns.ravel(), rows.ravel()]).mean() < 1


def test_a_camera_can_stand_behind_a_wall():
    camera = Camera.looking_at(np.array([1.06, -2, 0.5]), np.array([1.06, 1, 0.5]), 0.6, 33)
    assert blocks_shown(render(SPLATS, camera).points)[16, 16] == 0
    assert blocks_shown(render(SPLATS, camera, see_through=2.7).points)[16, 16] == 1


def test_sparse_parts_close_up_and_empty_space_is_background():
    kept = (np.random.default_rng(0).random(len(SURFACE.xyz)) < 0.15) | (SURFACE.xyz[:, 0] < 2)
    thinned = Surface(SURFACE.xyz[kept], SURFACE.rgb[kept], SURFACE.normals[kept], SURFACE.superpoints[kept], 0.04)
    position = np.array([1.5, 1.6, 1.6])
    view = render(make_splats(thinned), Camera.looking_at(position, np.array([4, 1.6, 1.6]), 0.5, 64))
    assert (view.points >= 0).mean() > 0.9
    assert np.abs(view.image().astype(int) - 200).max() < 8
    away = render(SPLATS, Camera.looking_at(np.array([6, 1, 1]), np.array([9, 1, 1]), 0.5, 64))
    assert (away.points == -1).all() and (away.image() == BACKGROUND).all()


def test_without_colour_the_faces_of_a_box_differ():
    surface, _ = build([TABLE], colored=False)
    view = render(make_splats(surface), Camera.looking_at(np.array([4.5, 4, 2]), np.array([2.6, 2, 0.4]), 0.7, 64))
    shown = view.points >= 0
    greys = [np.median(view.image()[shown & (surface.normals[view.points, axis] > 0.5)]) for axis in range(3)]
    assert np.diff(np.sort(greys)).min() > 15


def test_measures_follow_turned_boxes_and_storeys():
    surface, blocks = build(FURNISHED + shifted(FURNISHED, (0, 0, 2.7)))
    turn = np.array([[0.7071, 0.7071, 0], [-0.7071, 0.7071, 0], [0, 0, 1]], np.float32)
    turned = Surface(surface.xyz @ turn, None, surface.normals @ turn, surface.superpoints, surface.spacing)
    parts = measure(turned).of(membership(blocks, 8))
    np.testing.assert_allclose(parts.sizes[[2, 6]], [[1.2, 0.8, 0.72]] * 2, atol=0.01)
    np.testing.assert_allclose(parts.ground, [0] * 4 + [2.7] * 4, atol=0.01)
    assert parts.areas[0] == pytest.approx(2 * (4 * 3.2 + 7.2 * 2.4), rel=0.25)
    touch = (membership(blocks, 8) @ contacts(turned) @ membership(blocks, 8).T).toarray() > 0
    assert touch[2, 3] and touch[0, 1] and not touch[1, 2] and not touch[0, 4]


def test_objects_fill_their_views_from_several_sides_on_every_storey():
    surface, blocks = build(FURNISHED + shifted(FURNISHED, (0, 0, 2.7)))
    planner, things = ViewPlanner(surface), np.array([1, 2, 3, 5, 6, 7])
    for block, shots in zip(things, planner.plan(membership(blocks, 8)[things], np.full(6, 4)), strict=True):
        shares = [(blocks_shown(planner.take(shot, 48).points, surface, blocks) == block).mean() for shot in shots]
        assert len(shots) == 4 and min(shares) > (0.005 if block % 4 == 3 else 0.12)
        ways = np.array([shot.camera.pose[:3, 2] for shot in shots])
        assert (ways @ ways.T).min() < 0.5


def test_the_background_is_seen():
    planner, tiles = ViewPlanner(SURFACE), background_tiles(SURFACE, BLOCKS - 1)
    assert not tiles[:, BLOCKS > 0].nnz
    points = np.array([planner.take(shot, 48).points for [shot] in planner.plan(tiles, np.ones(tiles.shape[0], int))])
    assert np.isin(np.flatnonzero(BLOCKS == 0), SURFACE.superpoints[points[points >= 0]]).mean() > 0.9


class ChairPhotos:
    """Two photos of the chair, in which it is yellow. Someone stands before the left half of the second."""

    key = "chair"

    def __init__(self):
        positions = np.array([[2.2, 0.3, 1.4], [0.4, 2.3, 1.4]])
        cameras = [Camera.looking_at(position, np.array([1.06, 1.06, 0.4]), 0.9, 160) for position in positions]
        self.cameras = [camera.cropped((0, 20, 160, 140), 160, 120) for camera in cameras]
        self.blocks = [ROOM, Block("chair", CHAIR.low, CHAIR.high), TABLE]

    def image(self, index):
        image = np.array([(9, 9, 9), (255, 255, 0), (9, 9, 9)], np.uint8)[
            cast_rays(self.cameras[index], self.blocks)[1]
        ]
        image[:, : 80 * index] = 0
        return image

    def depth(self, index):
        depth = cast_rays(self.cameras[index].resized(80, 60), self.blocks)[0].astype(np.float32)
        depth[:, : 40 * index] = 0.5
        return depth


def test_photos_come_first_and_renderings_fill_in():
    planner = ViewPlanner(SURFACE, ChairPhotos())
    chair, cup = planner.plan(membership(BLOCKS, 4)[[1, 3]], np.array([4, 4]))
    assert {shot.photo for shot in chair} == {0, 1} and {shot.photo for shot in cup} == {None}
    views = [planner.take(shot, 64) for shot in chair]
    on_chair = np.concatenate([view.image[blocks_shown(view.points) == 1] for view in views])
    assert len(on_chair) > 1000 and (on_chair[:, :2] > 200).all(1).mean() > 0.85
