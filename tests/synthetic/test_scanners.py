"""Every kind of scanner, on one small room whose surfaces are known."""

import numpy as np
import pytest

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.synthetic import generate_room, materials
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.generate import scanner_of
from sceneseg.datasets.synthetic.plan import Placed, Plan
from sceneseg.datasets.synthetic.scanners import SCANNERS
from sceneseg.datasets.synthetic.scanning import Stage, tripod
from sceneseg.datasets.synthetic.shape import Shape
from sceneseg.datasets.synthetic.stock import Thing

RED, BLUE = materials.plain((0.7, 0.1, 0.1)), materials.plain((0.1, 0.1, 0.7))


def room_with_a_box(seed):
    plan = Plan(Dice(seed), np.array([(0, 0), (3, 0), (3, 3), (0, 3)], float), 2.4)
    plan.add(Thing("box", Shape().box(0.6, 0.6, (0, 0.6), RED)), (0.6, 0.6, 0, 0))
    plan.things.append(Placed("wall", Shape().box((0, 3), (0, 3), (0, 2.4), BLUE)))
    return plan


@pytest.mark.parametrize("name", SCANNERS)
def test_points_lie_on_the_thing_that_labels_and_colours_them(name):
    plan = room_with_a_box(0)
    stage = Stage(plan)
    cloud = SCANNERS[name][0](plan, stage)
    on_box = stage.owners[cloud.faces] == 0
    from_box = np.abs(np.abs(cloud.points - (0.6, 0.6, 0.3)).max(1) - 0.3)
    from_walls = np.abs(np.minimum(cloud.points, (3, 3, 2.4) - cloud.points)).min(1)
    assert on_box.sum() > 200 and (~on_box).sum() > 2000
    assert np.quantile(from_box[on_box], 0.9) < 0.07 and np.quantile(from_walls[~on_box], 0.9) < 0.07
    lit = cloud.colors.any(1)
    assert np.mean((cloud.colors[:, 0] > cloud.colors[:, 2])[lit] == on_box[lit]) > 0.97


def test_a_lone_laser_is_blind_under_its_tripod():
    plan = room_with_a_box(1)
    plan.standing_places = lambda count, margin: np.full((count, 2), 1.8)
    cloud = tripod(plan, Stage(plan), count=1, side=200)
    floor = cloud.points[cloud.points[:, 2] < 0.02]
    assert 0.6 < np.linalg.norm(floor[:, :2] - 1.8, axis=1).min() < 1.0


def test_seeds_meet_every_scanner_at_its_share():
    chosen = [scanner_of(seed) for seed in range(3000)]
    for name, (_, share) in SCANNERS.items():
        assert chosen.count(name) / len(chosen) == pytest.approx(share, abs=0.03)


def test_an_unknown_scanner_is_refused_with_the_choices():
    with pytest.raises(SceneSegError, match="depth frame"):
        generate_room(0, scanner="sonar")
