"""Shapes, floor plans and the placing of furniture."""

from pathlib import Path

import numpy as np
import pytest

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.synthetic import CLASSES, clutter, materials, shell
from sceneseg.datasets.synthetic.assets import DEFAULT_PACK, load_assets
from sceneseg.datasets.synthetic.classes import RESEMBLES
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.layout import KINDS, furnish
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.shape import Shape
from sceneseg.datasets.synthetic.stock import RECIPES, Thing

GREY = materials.plain((0.5, 0.5, 0.5))
ELL = np.array([(0, 0), (4, 0), (4, 2), (2, 2), (2, 4), (0, 4)], float)


def crate(width=1.0, depth=1.0, height=1.0):
    return Thing("box", Shape().box(width, depth, (0, height), GREY))


@pytest.mark.parametrize("name", RECIPES)
def test_recipes_give_finite_pieces_of_a_room_s_size_on_the_ground(name):
    assert name in CLASSES
    for seed in range(5):
        shape = RECIPES[name](Dice(seed))
        assert 0.07 < shape.size.max() < 3.5
        assert -0.08 < shape.bounds[0, 2] < (0.5 if name == "sink" else 0.2)  # a sink may hang on the wall


@pytest.mark.parametrize(
    ("kind", "needed"),
    [("bedroom", "bed"), ("kitchen", "counter"), ("bathroom", "toilet"), ("office", "desk"), ("living room", "couch")],
)
def test_rooms_nearly_always_hold_their_main_piece(kind, needed):
    plans = [furnish(Dice(seed), load_assets(), kind) for seed in range(8)]
    assert sum(any(thing.name == needed for thing in plan.things) for plan in plans) >= 7


@pytest.mark.parametrize("kind", KINDS)
def test_furniture_is_named_and_inside_the_room(kind):
    plan = furnish(Dice(1), load_assets(), kind)
    assert {"wall", "floor", "ceiling"} < {thing.name for thing in plan.things} <= set(CLASSES)
    standing = [thing for thing in plan.things if thing.name in ("chair", "table", "desk", "bed", "trash can", "couch")]
    assert plan.contains(np.reshape([thing.shape.bounds.mean(0) for thing in standing], (-1, 3))).all()


def test_things_may_touch_but_not_overlap_or_leave_the_plan():
    plan = Plan(Dice(0), ELL, 2.5)
    assert plan.area == 12
    assert plan.try_add(crate(), (0.5, 0.5, 0, 0))
    assert not plan.try_add(crate(), (1.3, 0.5, 0, 0))
    assert not plan.try_add(crate(), (1.6, 1, 0, np.pi / 4))  # its corner reaches the first
    assert not plan.try_add(crate(), (3, 3, 0, 0))  # in the notch
    assert not plan.try_add(crate(), (1.8, 3, 0, 0))  # through a wall
    assert not plan.try_add(crate(height=2.6), (3, 1, 0, 0))
    assert plan.try_add(crate(), (1.5, 0.5, 0, 0))
    assert plan.try_add(crate(), (0.5, 0.5, 1, 0))


def test_a_thing_rests_on_top_and_needs_a_free_place_there():
    d, table = Dice(0), crate(1, 1, 0.7)
    assert clutter.rest(d, table, crate(0.3, 0.3, 0.1), (0.2, 0.2))
    assert table.children[0].position == pytest.approx((0.2, 0.2, 0.7))
    assert not clutter.rest(d, table, crate(0.3, 0.3, 0.1), (0.25, 0.2))
    assert not clutter.rest(d, table, crate(0.3, 0.3, 0.1), (-0.5, 0))


def test_every_packed_model_is_freely_licensed_and_credited():
    page = (Path(__file__).parents[2] / "docs" / "synthetic.md").read_text("utf-8")
    for name, models in load_assets().items():
        assert name.removeprefix("seated ") in CLASSES
        for model in models:
            assert model.credit["licence"] in ("CC0 1.0", "CC BY 3.0", "CC BY 3.0 US")
            assert model.credit["author"] in " ".join(page.split())
            assert model.faces.max() == len(model.vertices) - 1


@pytest.mark.parametrize("content", [None, b"", b"not a pack", b"PK\x03\x04 cut short"])
def test_a_bad_pack_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "pack.npz").write_bytes(content)
    with pytest.raises(SceneSegError, match=r"pack\.npz is not a furniture pack"):
        load_assets(tmp_path / "pack.npz")


def test_a_pack_without_material_numbers_still_loads(tmp_path):
    with np.load(DEFAULT_PACK) as pack:
        np.savez(tmp_path / "pack.npz", **{name: pack[name] for name in pack if name != "parts"})
    chair = load_assets(tmp_path / "pack.npz")["chair"][0]
    assert len(np.unique(chair.parts)) == len(np.unique(chair.colors, axis=0))
    assert len(chair.shape(Dice(0), repaint=True).arrays()[2]) == len(chair.faces)


def test_textures_are_baked_into_the_faces():
    assert all(
        len(np.unique(model.colors, axis=0)) > 4 * (model.parts.max() + 1) for model in load_assets()["seated person"]
    )


def test_every_later_class_resembles_an_earlier_one():
    first = CLASSES.index("object") + 1
    assert set(RESEMBLES) == set(CLASSES[first:]) and set(RESEMBLES.values()) <= set(CLASSES[:first])


def test_a_pipe_has_its_radius():
    start, stop = np.array([(0, 1, 2), (3, 2, 0.5)])
    offsets = Shape().pipe([start, stop], 0.1, GREY).arrays()[0] - start
    distances = np.linalg.norm(np.cross(offsets, stop - start), axis=1) / np.linalg.norm(stop - start)
    assert set(distances.round(6)) == {0, 0.1}


def test_a_pier_is_a_column_and_the_corner_of_a_notch_is_not():
    pier = [(0, 0), (1, 0), (1, 0.3), (1.5, 0.3), (1.5, 0)]
    plan = Plan(Dice(0), np.array([*pier, *ELL[1:]]), 2.5)
    shell.add_shell(plan, GREY, tiled=False)
    [column] = [thing for thing in plan.things if thing.name == "column"]
    np.testing.assert_allclose(column.shape.bounds, [(1, 0, 0), (1.5, 0.3, 2.5)], atol=0.06)
