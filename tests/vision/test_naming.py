"""Naming, with a network and an image model whose answers are set by each test."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from painted_blocks import CHAIR, CUP, FURNISHED, ROOM, TABLE, Block, build
from scipy import sparse
from tiny_image_model import write_image_model

from sceneseg.core.errors import SceneSegError
from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import DEFAULT
from sceneseg.geometry.measures import measure
from sceneseg.pipeline.naming import Namer
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.encoder import unit
from sceneseg.vision.prompts import prompts

CLASSES = ("wall", "floor", "ceiling", "chair", "table", "couch", "door", "object")


class Eyes:
    """Stands for the image model: each superpoint looks, faintly, like the name given for it."""

    def __init__(self, surface, names):
        self.encoder = self
        looks = {name: unit(self.embed_texts(prompts(name)).sum(0)) for name in set(names)}
        self.parts = np.array([looks[name] for name in names]) * surface.sizes[:, None]

    def look(self, owner):
        return self

    def embed_texts(self, texts):
        return np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(size=2048) for text in texts])

    def photographed(self, masks):
        return np.zeros(masks.shape[0])

    def logits(self, masks, targets, views):
        return 20 * unit(masks @ self.parts) @ targets.T


def scene(blocks=FURNISHED, said=None, seen=None, quality=0.8):
    """The surface, its grouping, its eyes and each superpoint's true name. `said` and `seen` rename blocks."""
    surface, of = build(blocks)
    up = measure(surface).facings[:, 2]
    shell = np.where(up > 0.5, "floor", np.where(up < -0.5, "ceiling", "wall"))
    truth = np.where(of == 0, shell, np.array([block.name for block in blocks])[of])
    answers = [(said or {}).get(name, name) for name in truth]
    heads = [CLASSES.index(name if name in CLASSES else "object") for name in answers]
    probabilities = (0.92 * np.eye(len(CLASSES))[heads] + 0.01).astype(np.float32)
    things = np.array(heads) > 2
    owner = np.full(len(of), -1, np.int32)
    owner[things] = np.unique(of[things], return_inverse=True)[1]
    grouping = Segments.from_owner(owner, np.full(owner.max() + 1, quality, np.float32), CLASSES, probabilities)
    return surface, grouping, Eyes(surface, [(seen or {}).get(name, name) for name in truth]), truth


def names_of(naming):
    return np.array([*naming.classes, "-"])[naming.semantic]


def test_default_names_include_what_the_network_cannot_say():
    *parts, truth = scene()
    named = Namer(*parts, trusted=False).name_objects(None)
    assert named.classes == DEFAULT
    np.testing.assert_array_equal(names_of(named), truth)
    assert sorted(named.classes[label] for label in named.labels) == ["chair", "cup", "table"]
    np.testing.assert_array_equal(named.owner >= 0, np.isin(truth, ["chair", "cup", "table"]))
    np.testing.assert_array_equal(named.labels[named.owner[named.owner >= 0]], named.semantic[named.owner >= 0])
    assert (np.diff(named.scores) <= 0).all() and 0.7 < named.scores[-1] <= 0.8


@pytest.mark.parametrize("classes", [["chair"], ["door", "chair"], ["horse", "chair", "bed"]])
def test_a_short_list_leaves_the_rest_out(classes):
    *parts, truth = scene()
    named = Namer(*parts, trusted=False).name_objects(classes)
    np.testing.assert_array_equal(names_of(named), np.where(truth == "chair", "chair", "-"))
    assert named.scores == pytest.approx([0.8], abs=0.01)


def test_a_list_that_matches_nothing():
    named = Namer(*scene()[:3], trusted=False).name_objects(["structure"])
    assert (named.semantic == -1).all() and (named.owner == -1).all() and len(named.labels) == 0


def test_fine_names_fall_to_coarse_ones_in_the_callers_spelling():
    *parts, truth = scene(seen={"chair": "office chair"})
    for classes, expected in ((["Chairs"], "Chairs"), (["chair", "Desk_Chair"], "Desk_Chair")):
        assert set(names_of(Namer(*parts, trusted=False).name_objects(classes))[truth == "chair"]) == {expected}


@pytest.mark.parametrize("name", ["centrifuge", "red chair"])
def test_a_name_that_only_the_image_model_knows(name):
    *parts, truth = scene(seen={"chair": name})
    named = Namer(*parts, trusted=False).name_objects(["chair", "table", name])
    np.testing.assert_array_equal(names_of(named) == name, truth == "chair")


def test_size_decides_when_nothing_else_does():
    wardrobe = Block("big", (0.1, 2.5, 0), (1.2, 3.1, 2))
    surface, grouping, eyes, truth = scene([ROOM, wardrobe, CUP])
    eyes.parts[:] = 0
    masks = np.array([truth == "big", truth == "cup"])
    odds = Namer(surface, grouping, eyes, trusted=False).name_probabilities(masks, ["wardrobe", "cup"])
    assert odds[0, 0] > 100 * odds[0, 1] and odds[1, 1] > 100 * odds[1, 0]


def test_a_door_left_in_the_wall_is_recovered():
    door = Block("door", (1.2, 0.3, 0), (2, 0.34, 2))
    *parts, truth = scene([ROOM, door, TABLE], said={"door": "wall"})
    unsure = parts[1].probabilities
    unsure[truth == "door"] = 0.8 * unsure[truth == "door"] + 0.2 * np.eye(len(CLASSES))[CLASSES.index("door")]
    named = Namer(*parts, trusted=False).name_objects(["wall", "door"])
    assert len(named.labels) == 1
    np.testing.assert_array_equal(named.owner == 0, truth == "door")
    np.testing.assert_array_equal(names_of(named) == "wall", truth == "wall")


def test_halves_of_a_sofa_are_joined_but_chairs_in_a_row_are_not():
    halves = [Block("couch", (x, 2, 0), (x + 1, 2.92, 0.84)) for x in (1, 2)]
    chairs = [CHAIR, Block("chair", (1.32, 0.8, 0), (1.84, 1.32, 0.84))]
    named = Namer(*scene([ROOM, *halves, *chairs], quality=0.5)[:3], trusted=False).name_objects(["sofa", "chair"])
    assert sorted(named.labels) == [0, 1, 1]


def test_a_trusted_network_needs_no_images_for_its_own_classes():
    surface, grouping, _, truth = scene()
    blind = Appearance(surface, image_model="/no/such/model")
    named = Namer(surface, grouping, blind, trusted=True).name_objects(None)
    np.testing.assert_array_equal(names_of(named), np.where(truth == "cup", "object", truth))
    named = Namer(surface, grouping, blind, trusted=True).name_objects(["sofa", "Tables"])
    np.testing.assert_array_equal(names_of(named), np.where(truth == "table", "Tables", "-"))
    assert Namer(surface, grouping, blind, trusted=True).suggest_names(truth == "chair")[0][0] == "chair"
    with pytest.raises(SceneSegError, match="/no/such/model"):
        Namer(surface, grouping, blind, trusted=True).name_objects(["table", "cup"])


def test_a_trusted_networks_own_odd_class_survives_beside_new_names():
    surface, grouping, eyes, truth = scene(seen={"chair": "wall"})
    eyes.parts[truth == "chair"] = 0
    classes = tuple("unit 7" if name == "chair" else name for name in CLASSES)
    grouping = replace(grouping, classes=classes)
    named = names_of(Namer(surface, grouping, eyes, trusted=True).name_objects(["Unit_7", "cup"]))
    assert set(named[truth == "chair"]) == {"Unit_7"} and set(named[truth == "cup"]) == {"cup"}


def test_probabilities_of_names_do_not_depend_on_the_other_names():
    *parts, truth = scene(seen={"chair": "office chair"})
    masks = np.array([truth == "chair", truth == "table", truth == "nothing"])
    names = ["chair", "office chair", "horse", "table"]
    together = Namer(*parts, trusted=False).name_probabilities(masks, names)
    alone = np.hstack([Namer(*parts, trusted=False).name_probabilities(masks, [name]) for name in names])
    np.testing.assert_allclose(together, alone, atol=1e-5)
    np.testing.assert_allclose(together, [[1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]], atol=0.02)
    suggested = Namer(*parts, trusted=False).suggest_names(masks[0], count=3)
    assert len(suggested) == 3 and suggested[0][0] == "office chair"
    assert Namer(*parts, trusted=False).suggest_names(masks[2]) == []


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_views_are_encoded_once_and_keyed_on_the_colours(tmp_path, family):
    surface, grouping, _, truth = scene()
    options = {"image_model": write_image_model(tmp_path, family), "quality": "fast"}
    masks = np.array([truth == "chair", truth == "table", truth == "nothing"])
    first = Appearance(surface, **options).look(grouping.owner)
    np.testing.assert_allclose(np.linalg.norm(first.embed(masks), axis=1), [1, 1, 0], atol=1e-5)
    np.testing.assert_allclose(first.embed(sparse.csr_array(masks[1:2])), first.embed(masks)[1:2], atol=0.01)

    again = Appearance(surface, **options)
    scores = again.look(grouping.owner).score(masks, ["red", "chair"])
    assert "photographer" not in vars(again) and not scores[2].any()
    np.testing.assert_array_equal(scores, first.score(masks, ["red", "chair"]))
    repainted = Surface(surface.xyz, 255 - surface.rgb, surface.normals, surface.superpoints, surface.spacing)
    assert np.abs(Appearance(repainted, **options).look(grouping.owner).embed(masks) - first.embed(masks)).max() > 0.05


@pytest.mark.parametrize("count", [1, 3, 400])
@pytest.mark.parametrize("owned", [False, True])
def test_a_handful_of_colourless_points(tmp_path, count, owned):
    xyz = np.random.default_rng(0).random((count, 3), np.float32)
    surface = Surface(xyz, None, unit(xyz), np.zeros(count, np.int32), 0.05)
    probabilities = np.eye(len(CLASSES), dtype=np.float32)[[3 * owned]]
    owner, quality = np.array([owned - 1], np.int32), np.ones(int(owned), np.float32)
    grouping = Segments.from_owner(owner, quality, CLASSES, probabilities)
    appearance = Appearance(surface, image_model=write_image_model(tmp_path), quality="fast")
    named = Namer(surface, grouping, appearance, trusted=False).name_objects(None)
    assert named.semantic.shape == (1,) and np.isfinite(named.scores).all()
    assert set(named.owner[named.owner >= 0]) == set(range(len(named.labels)))
