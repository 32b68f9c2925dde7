"""The simulated camera and its fusion, against shapes whose answers are known."""

import numpy as np
import pytest

from sceneseg.datasets.synthetic import materials, sensor
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.fusion import fuse
from sceneseg.datasets.synthetic.plan import Placed, Plan
from sceneseg.datasets.synthetic.scanning import Stage, ghosts, look_at
from sceneseg.datasets.synthetic.shape import Shape, turn

RED, BLUE = materials.plain((0.8, 0.1, 0.1)), materials.plain((0.1, 0.1, 0.8))
SQUARE = np.array([(-2, -2), (2, -2), (2, 2), (-2, 2)], float)


def plan_of(**shapes):
    plan = Plan(Dice(0), SQUARE, 2.5)
    plan.things += [Placed(name, shape) for name, shape in shapes.items()]
    return plan


def photograph(stage, eye, target, reach=9.0):
    pose = look_at(np.array(eye, float), np.array(target, float))
    return stage.photograph(pose, 140.0, np.zeros((120, 160), np.float32), reach, 0.05)


@pytest.mark.parametrize("seed", range(4))
def test_rasterising_matches_ray_casting_even_for_triangles_that_reach_behind_the_camera(seed):
    corners = np.random.default_rng(seed).normal((0, 0, 1.5), 1.5, (25, 3, 3)).astype(np.float32)
    inverse, seen = np.zeros((30, 40), np.float32), np.full((30, 40), -1, np.int32)
    sensor.rasterise(corners.reshape(-1, 3), np.arange(75, dtype=np.int32).reshape(-1, 3), 30.0, inverse, seen)

    rows, columns = np.indices(seen.shape).reshape(2, -1)
    rays = np.stack([(columns - 19.5) / 30, (rows - 14.5) / 30, np.ones(len(rows))])
    weights = np.linalg.solve(corners.transpose(0, 2, 1).astype(float), rays[None])
    nearness = np.where((weights >= 0).all(1), weights.sum(1), 0)
    assert (corners[..., 2].min(1) < 0).any()
    assert np.isclose(inverse.ravel(), nearness.max(0), rtol=1e-3).mean() > 0.995
    assert (seen.ravel() == np.where(nearness.max(0) > 0, nearness.argmax(0), -1)).mean() > 0.995


def test_fusion_recovers_the_seen_surfaces_with_their_owners_and_colours():
    stage = Stage(plan_of(floor=Shape().box(4, 4, (-0.1, 0), BLUE), box=Shape().box(0.6, 0.6, (0, 0.5), RED)))
    frames = [photograph(stage, turn(yaw) @ (1.5, 0, 1.5), (0, 0, 0.2)) for yaw in np.arange(12) * np.pi / 6]
    cloud = fuse(frames, np.array([(-1, -1, -0.1), (1, 1, 1)]), turn(0.4), 0.02, 0.05, 0.5)
    owner, reach = stage.owners[cloud.faces], np.abs(cloud.points[:, :2]).max(1)

    top, floor = reach < 0.22, (reach > 0.45) & (reach < 0.9)
    assert top.sum() > 400 and floor.sum() > 5000
    assert np.abs(cloud.points[top, 2] - 0.5).max() < 0.004  # and no floor under the box
    assert np.abs(cloud.points[floor, 2]).max() < 0.004
    assert (owner[top] == 1).all() and (owner[floor] == 0).all()
    assert (cloud.colors[top].argmax(1) == 0).all() and (cloud.colors[floor].argmax(1) == 2).all()
    assert cloud.normals[top | floor, 2].min() > 0.9


def test_clear_and_distant_surfaces_give_no_return():
    def returns(material, reach):
        stage = Stage(plan_of(window=Shape().box(9, (2, 2.1), 9, material)))
        return photograph(stage, (0, 0, 0), (0, 1, 0), reach).depth

    assert returns(RED, 3.0) == pytest.approx(2, abs=1e-4)
    assert not returns(RED, 1.9).any()
    assert not returns(materials.plain((1, 1, 1), dropout=1), 3.0).any()


def test_window_matching_keeps_a_slope_and_loses_a_thin_pole():
    slope = np.tile(np.linspace(2, 3, 40, dtype=np.float32), (30, 1))
    depth, matched = slope.copy(), np.zeros_like(slope)
    depth[:, 20] = 1
    sensor.match_windows(depth, 1, 0.5, matched)
    assert matched[1:-1, 1:18] == pytest.approx(slope[1:-1, 1:18], abs=1e-5)
    assert not matched[:, 20].any()


def test_mirror_ghosts_are_reflections_behind_the_wall():
    plan = plan_of(mirror=Shape().box(3, (-2, -1.97), (0.2, 2.2), RED))
    points = np.random.default_rng(0).uniform((-2, -2, 0), (2, 2, 2.5), (5000, 3))
    false, sources = ghosts(plan, points)
    assert len(false) > 50 and (false[:, 1] < -2).all()
    assert false == pytest.approx(points[sources] * (1, -1, 1) - (0, 4, 0), abs=0.03)
