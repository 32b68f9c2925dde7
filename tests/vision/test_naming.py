"""Naming, with a network and an image model whose answers are set by each test."""

import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from painted_blocks import CHAIR, CUP, FURNISHED, ROOM, Block, build
from scipy import sparse
from tiny_image_model import write_image_model

from sceneseg.core.errors import SceneSegError
from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import DEFAULT, SCANNET200
from sceneseg.geometry.measures import measure
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.naming import namer as namer_module
from sceneseg.pipeline.naming.labelling import decide
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.encoder import unit
from sceneseg.vision.prompts import embed_prompts
from sceneseg.vision.sheets import Embeddings

CLASSES = ("wall", "floor", "ceiling", "chair", "table", "couch", "door", "object")
TRANSLATIONS = {"stuhl": "chair", "boden": "floor"}


class Eyes:
    """Stands for the image model: each superpoint looks like the name given for it. Unlike texts are unrelated."""

    checkpoint = SimpleNamespace(fingerprint="eyes")

    def __init__(self, surface, objects, names):
        self.encoder = self
        self.parts = embed_prompts(self, names) * surface.sizes[:, None]
        self.objects = objects

    def embed_texts(self, texts):
        for word, meaning in TRANSLATIONS.items():
            texts = [text.replace(word, meaning) for text in texts]
        return np.float32([np.random.default_rng(zlib.crc32(text.encode())).normal(size=512) for text in texts])

    def embed(self, masks):
        return Embeddings(np.float32(unit(masks @ self.parts)), np.zeros(masks.shape[0], np.float32))

    embed_closely = embed
    of_objects = property(lambda self: self.embed(self.objects.masks))
    of_superpoints = property(lambda self: self.embed(np.eye(len(self.parts))))

    def centered(self, embeddings):
        return 0.5 * embeddings.vectors


def scene(blocks=FURNISHED, said=None, seen=None, quality=0.8):
    """The surface, its objects, its eyes and each superpoint's true name. `said` and `seen` rename blocks."""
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
    objects = Segments.from_owner(owner, np.full(owner.max() + 1, quality, np.float32), CLASSES, probabilities)
    return surface, objects, Eyes(surface, objects, [(seen or {}).get(name, name) for name in truth]), truth


def blind(surface, objects, **options):
    return Namer(surface, objects, Appearance(surface, objects, image_model="/no/such/model"), **options)


def names_of(naming):
    return np.array([*naming.classes, "-"])[naming.semantic]


def test_default_names_include_what_the_network_cannot_say():
    *parts, truth = scene()
    named = Namer(*parts).name_objects(None)
    assert named.classes == DEFAULT
    np.testing.assert_array_equal(names_of(named), truth)
    assert sorted(named.classes[label] for label in named.labels) == ["chair", "cup", "table"]
    np.testing.assert_array_equal(named.owner >= 0, np.isin(truth, ["chair", "cup", "table"]))
    np.testing.assert_array_equal(named.labels[named.owner[named.owner >= 0]], named.semantic[named.owner >= 0])
    assert (np.diff(named.scores) <= 0).all() and 0.4 < named.scores[-1] <= 0.8


@pytest.mark.parametrize("classes", [["chair"], ["door", "chair"], ["horse", "chair", "bed"]])
def test_a_short_list_leaves_the_rest_out(classes):
    *parts, truth = scene()
    named = Namer(*parts).name_objects(classes)
    np.testing.assert_array_equal(names_of(named), np.where(truth == "chair", "chair", "-"))
    assert 0.5 < named.scores.item() <= 0.8


def test_a_list_that_matches_nothing():
    named = Namer(*scene()[:3]).name_objects(["structure"])
    assert (named.semantic == -1).all() and (named.owner == -1).all() and len(named.labels) == 0


def test_ids_do_not_depend_on_the_vocabulary():
    surface, objects, eyes, _ = scene()
    for classes in (None, ["cup"], ["table", "cup"]):
        named = Namer(surface, objects, eyes).name_objects(classes)
        assert len(named) and (named.dense() == objects.dense()[named.ids]).all()


def test_fine_names_fall_to_coarse_ones_in_the_callers_spelling():
    *parts, truth = scene(seen={"chair": "office chair"})
    for classes, expected in ((["Chairs"], "Chairs"), (["chair", "Desk_Chair"], "Desk_Chair")):
        assert set(names_of(Namer(*parts).name_objects(classes))[truth == "chair"]) == {expected}


@pytest.mark.parametrize("name", ["centrifuge", "red chair"])
def test_a_name_that_only_the_image_model_knows(name):
    *parts, truth = scene(seen={"chair": name})
    named = Namer(*parts).name_objects(["chair", "table", name])
    np.testing.assert_array_equal(names_of(named) == name, truth == "chair")


def test_a_word_of_the_same_meaning_takes_the_thing_and_its_kinds():
    *parts, truth = scene(seen={"chair": "office chair"})
    named = names_of(Namer(*parts).name_objects(["Stuhl", "Boden"]))
    np.testing.assert_array_equal(named, np.select([truth == "chair", truth == "floor"], ["Stuhl", "Boden"], "-"))


@pytest.mark.parametrize(("word", "thing"), [("seat", "chair"), ("bin", "trash can"), ("cushion", "pillow")])
def test_the_default_models_texts_relate_words_that_no_table_does(word, thing):
    surface, objects, _, truth = scene()
    objects = replace(objects, classes=tuple(thing if name == "chair" else name for name in CLASSES))
    masks = np.array([truth == "chair", truth == "table"])
    [by_word, by_name], [other, _] = blind(surface, objects, known_need_images=False).name_probabilities(
        masks, [word, thing]
    )
    assert by_word > 0.7 * by_name and by_word > 3 * other


def test_a_thing_of_unclear_kind_is_an_object():
    surface, objects, eyes, truth = scene()
    eyes.parts[truth == "cup"] = 0
    assert set(names_of(Namer(surface, objects, eyes).name_objects(None))[truth == "cup"]) == {"object"}
    named = names_of(Namer(surface, objects, eyes).name_objects(["chair", "clutter"]))
    np.testing.assert_array_equal(named == "clutter", np.isin(truth, ["table", "cup"]))


def test_specks_and_doubtful_masks_keep_their_class_and_are_not_listed():
    speck = Block("cup", (3, 0.5, 0.7), (3.02, 0.52, 0.72))
    surface, objects, eyes, truth = scene([ROOM, CHAIR, speck])
    assert surface.sizes[truth == "cup"].sum() < 12
    assert Namer(surface, objects, eyes).name_objects(["chair", "cup"]).labels.tolist() == [0]
    doubtful = Namer(surface, replace(objects, scores=objects.scores / 200), eyes).name_objects(["chair"])
    assert not len(doubtful) and (doubtful.semantic[truth == "chair"] == 0).all()


def test_scannet200_counts_the_ceiling_as_an_object():
    *parts, truth = scene()
    named = Namer(*parts).name_objects(SCANNET200)
    [ceiling] = named.dense()[named.labels == SCANNET200.index("ceiling")]
    np.testing.assert_array_equal(ceiling, truth == "ceiling")
    assert len(set(named.ids)) == len(named) == 4


def test_size_decides_when_nothing_else_does():
    wardrobe = Block("big", (0.1, 2.5, 0), (1.2, 3.1, 2))
    surface, objects, eyes, truth = scene([ROOM, wardrobe, CUP])
    eyes.parts[:] = 0
    masks = np.array([truth == "big", truth == "cup"])
    odds = Namer(surface, objects, eyes).name_probabilities(masks, ["wardrobe", "cup"])
    assert odds[0, 0] > 3 * odds[1, 0] and odds[1, 1] > 3 * odds[0, 1]


def test_in_a_scan_that_is_no_room_only_the_images_make_a_name_likely():
    surface, objects, eyes, truth = scene()
    eyes.parts[truth == "table"] = 0
    masks = np.array([truth == "chair", truth == "table"])
    outside = Namer(surface, objects, eyes, is_room=False).name_probabilities(masks, ["chair", "table"]).diagonal()
    assert outside[0] > 0.9 and outside[1] < 0.1
    assert Namer(surface, objects, eyes).name_probabilities(masks, ["table"])[1] > 3 * outside[1]


def test_in_a_scan_that_is_no_room_the_ground_stays_floor():
    surface, objects, eyes, truth = scene()
    ground = truth == "floor"
    eyes.parts[ground] = embed_prompts(eyes, ["plant"]) + 6 * embed_prompts(eyes, ["gravel"])
    floor, plant = Namer(surface, objects, eyes, is_room=False).name_probabilities(ground[None], ["floor", "plant"])[0]
    assert floor > plant


def test_a_doubtful_thing_is_left_out_of_a_short_list_but_named_from_a_long_one():
    def label(classes):
        probabilities = np.float32([[0.35] + [0] * (len(classes) - 1)])
        return decide(probabilities, np.float32([0.65]), np.ones(1), classes, np.zeros(len(classes), bool), True).labels

    assert label(["door", "chair"]) == -1
    assert label(["door", *DEFAULT[4:23]]) == 0


def test_a_fast_analysis_loads_the_image_model_only_for_new_names():
    surface, objects, _, truth = scene()
    namer = blind(surface, objects, known_need_images=False)
    for classes in (None, SCANNET200):
        named = names_of(namer.name_objects(classes))
        assert all((named[truth == name] == name).all() for name in ("wall", "floor", "chair"))
    with pytest.raises(SceneSegError, match="/no/such/model"):
        namer.name_objects(["chair", "centrifuge"])


def test_taught_classes_need_no_images():
    surface, objects, _, truth = scene()
    namer = blind(surface, objects, taught=CLASSES)
    np.testing.assert_array_equal(names_of(namer.name_objects(None)), np.where(truth == "cup", "object", truth))
    named = namer.name_objects(["sofa", "Tables"])
    np.testing.assert_array_equal(names_of(named), np.where(truth == "table", "Tables", "-"))
    assert namer.suggest_names(truth == "chair")[0][0] == "chair"
    with pytest.raises(SceneSegError, match="/no/such/model"):
        namer.name_objects(["table", "cup"])


def test_taught_classes_are_not_spoiled_beside_the_usual_ones():
    surface, objects, eyes, truth = scene(seen={"chair": "wardrobe", "floor": "rug"})
    objects = replace(objects, classes=tuple("unit 7" if name == "chair" else name for name in CLASSES))
    named = Namer(surface, objects, eyes, taught=("unit 7", "floor")).name_objects(None)
    assert set(named.classes) == {*DEFAULT, "unit 7"}
    np.testing.assert_array_equal(names_of(named), np.where(truth == "chair", "unit 7", truth))


def test_probabilities_depend_on_neither_the_other_names_nor_the_blocks(monkeypatch):
    *parts, truth = scene(seen={"chair": "office chair"})
    masks = np.array([truth == "chair", truth == "table", truth == "nothing"])
    names, namer = ["chair", "office chair", "horse", "table"], Namer(*parts)
    together, relevance = namer.name_probabilities(masks, names), namer.relevance("table")
    np.testing.assert_allclose(together, [[1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]], atol=0.03)
    np.testing.assert_array_equal(relevance > 0.5, truth == "table")
    monkeypatch.setattr(namer_module, "_CELLS_AT_ONCE", 2000)
    alone = np.hstack([namer.name_probabilities(masks, [name]) for name in names])
    np.testing.assert_allclose(together, alone, atol=1e-5)
    np.testing.assert_allclose(namer.relevance("table"), relevance, atol=1e-5)
    suggested = namer.suggest_names(masks[0], count=3)
    assert len(suggested) == 3 and suggested[0][0] == "office chair"
    assert namer.suggest_names(masks[2]) == []


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_views_are_encoded_once_and_keyed_on_the_colours(tmp_path, family):
    surface, objects, _, truth = scene()
    model = write_image_model(tmp_path, family, size=192)
    masks = sparse.csr_array(np.array([truth == "chair", truth == "table", truth == "nothing"]), dtype=np.float32)
    first = Appearance(surface, objects, image_model=model)
    vectors = first.embed(masks).vectors
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 0], atol=0.01)
    close = first.embed_closely(masks[:2]).vectors

    again = Appearance(surface, objects, image_model=model)
    np.testing.assert_array_equal(again.embed_closely(masks[[1]]).vectors, close[1:])
    np.testing.assert_allclose(again.embed(masks[[1]]).vectors, vectors[1:2], atol=0.01)
    assert "planner" not in vars(again)
    repainted = Surface(surface.xyz, 255 - surface.rgb, surface.normals, surface.superpoints, surface.spacing)
    assert np.abs(Appearance(repainted, objects, image_model=model).embed(masks).vectors - vectors).max() > 0.05


def test_a_second_run_needs_no_tower(tmp_path, monkeypatch):
    surface, objects, *_ = scene()
    model = write_image_model(tmp_path)
    first = Namer(surface, objects, Appearance(surface, objects, image_model=model)).name_objects(None)
    for tower in ("image_tower", "text_tower"):
        monkeypatch.setattr(f"sceneseg.vision.encoder.Encoder.{tower}", property(lambda _: pytest.fail("loaded")))
    second = Namer(surface, objects, Appearance(surface, objects, image_model=model)).name_objects(None)
    np.testing.assert_array_equal(second.semantic, first.semantic)
    np.testing.assert_array_equal(second.embeddings, first.embeddings)


@pytest.mark.parametrize("count", [1, 3, 400])
@pytest.mark.parametrize("owned", [False, True])
def test_a_handful_of_colourless_points(tmp_path, count, owned):
    xyz = np.random.default_rng(0).random((count, 3), np.float32)
    surface = Surface(xyz, None, unit(xyz), np.zeros(count, np.int32), 0.05)
    probabilities = np.eye(len(CLASSES), dtype=np.float32)[[3 * owned]]
    owner, quality = np.array([owned - 1], np.int32), np.ones(int(owned), np.float32)
    objects = Segments.from_owner(owner, quality, CLASSES, probabilities)
    appearance = Appearance(surface, objects, image_model=write_image_model(tmp_path))
    named = Namer(surface, objects, appearance).name_objects(None)
    assert named.semantic.shape == (1,) and np.isfinite(named.scores).all()
    assert set(named.owner[named.owner >= 0]) == set(range(len(named.labels)))
