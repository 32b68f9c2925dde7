"""`analyze` and `Scene`, with tiny random models: what is checked is the way between the user's rows and the tasks."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from box_rooms import box_mesh, box_room, building
from parity import seeded_checkpoint
from tiny_image_model import WIDTH, write_image_model

import sceneseg
from sceneseg import SceneSegError
from sceneseg.core.scan import Scan
from sceneseg.core.segments import Segments
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.geometry import working
from sceneseg.geometry.upright import TURNS
from sceneseg.network.config import DEFAULT, PAPER, ModelConfig
from sceneseg.network.model import Model
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.papers.uniseg3d import inference
from sceneseg.papers.uniseg3d.tensor_names import convert
from sceneseg.pipeline.masks import encoding, grouping, tiling
from sceneseg.vision.appearance import Appearance

ROOM = box_room(spacing=0.05)
CLASSES, STUFF = ("wall", "floor", "cabinet", "table"), ("wall", "floor")
TINY = {"channels": (16, 16), "blocks": 1, "width": 16, "heads": 2, "layers": 1, "hidden": 16, "text_width": WIDTH}


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    write_image_model(folder := tmp_path_factory.mktemp("image"))
    return folder


def tiny_model(architecture, text_encoder, *rule):
    torch.manual_seed(0)
    config = ModelConfig(replace(architecture, **TINY), CLASSES, STUFF, str(text_encoder), "none", "none", *rule)
    return Model(config, UniSeg3D(config).eval())


@pytest.fixture(scope="module")
def options(image_model):
    return {
        "model": tiny_model(DEFAULT, image_model, "default", 0.02, ()),
        "image_model": image_model,
        "quality": "fast",
    }


@pytest.fixture
def brown_is_cabinet(monkeypatch):
    """In place of the untrained network's objects: in each tile, one cabinet, made of all that is brown."""

    def group(encoded):
        surface = encoded.surface
        color = (
            np.stack([np.bincount(surface.superpoints, channel) for channel in surface.rgb.T], 1)
            / surface.sizes[:, None]
        )
        brown = np.abs(color - [140, 90, 40]).max(1) < 25
        sure, count = np.eye(4, dtype=np.float32), int(brown.any())
        return Segments.from_owner(brown.astype(int) - 1, np.ones(count, np.float32), CLASSES, sure[2 * brown])

    monkeypatch.setattr(grouping, "group", group)


def trusting(options):
    model = options["model"]
    return options | {"model": Model(replace(model.config, taught=None), model.network)}


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail(f"{name} was called"))


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_labels_and_boxes_come_back_in_the_users_rows_axes_and_units(options, brown_is_cabinet):
    offset = np.array([7e8, 0, 4e9])
    points = np.vstack([[np.nan] * 3, ROOM.points @ TURNS["y"] * 1000 + offset, offset + 9e7])
    scene = sceneseg.analyze(Scan(points, np.pad(ROOM.colors, ((1, 1), (0, 0)))), **trusting(options))
    result = scene.segment(["Wall", "CABINET"])
    [cabinet] = result.objects
    assert (result.classes, cabinet.name) == (["Wall", "CABINET"], "CABINET")
    assert iou(cabinet.mask[1:-1], ROOM.instance == 0) > 0.9
    np.testing.assert_array_equal(result.instance == cabinet.id, cabinet.mask)
    assert (result.semantic[cabinet.mask] == 1).all() and (result.semantic[[0, -1]] == -1).all()
    np.testing.assert_allclose(cabinet.box.size, [1, 0.5, 0.9], atol=0.15)
    np.testing.assert_allclose(cabinet.box.center - offset, [250, 450, -800], atol=60)
    assert scene.suggest_names(cabinet)[0][0] == scene.suggest_names(cabinet.mask, count=1)[0][0] == "cabinet"
    np.testing.assert_array_equal(scene.find("the cabinet")[0].indices, cabinet.indices)


def test_embeddings_are_computed_when_needed_and_survive_saving(options, brown_is_cabinet, tmp_path):
    scene = sceneseg.analyze(ROOM.scan, **trusting(options))
    result = scene.segment()
    [cabinet] = result.objects
    assert cabinet.embedding_at_hand is None and pickle.loads(pickle.dumps(cabinet)).embedding is None
    with pytest.raises(SceneSegError, match="without embeddings"):
        sceneseg.load_result(result.save(tmp_path / "bare")).export(tmp_path / "none.npz")

    with np.load(result.export(tmp_path / "embeddings.npz")) as exported:
        assert (exported["ids"].tolist(), exported["names"].tolist()) == ([cabinet.id], ["cabinet"])
        np.testing.assert_array_equal(exported["embeddings"], [cabinet.embedding])
    np.testing.assert_array_equal(
        sceneseg.load_result(result.save(tmp_path / "out")).objects[0].embedding, cabinet.embedding
    )
    text = scene.embed("a red mug")
    assert text.dtype == cabinet.embedding.dtype == np.float32 and text.shape == cabinet.embedding.shape
    np.testing.assert_allclose(np.linalg.norm([text, cabinet.embedding], axis=1), 1, atol=1e-5)
    [found] = scene.find("cabinet")
    assert found.id == cabinet.id and found.embedding @ cabinet.embedding > 0.999


def test_a_second_run_comes_from_the_cache_unless_the_content_changed(options, monkeypatch):
    first = sceneseg.analyze(ROOM.scan, **options)
    with monkeypatch.context() as patch:
        forbid(patch, working, "prepare_surface")
        forbid(patch, encoding, "encode_cloud")
        second = sceneseg.analyze(np.column_stack([ROOM.points, ROOM.colors]), **options)
    assert (second.frame.assumed, second.frame.scale) == ("z up, metres", 1.0)
    np.testing.assert_array_equal(second.segmenter.objects.probabilities, first.segmenter.objects.probabilities)
    np.testing.assert_array_equal(second.segment().semantic, first.segment().semantic)
    for scan, more in ((Scan(ROOM.points, 255 - ROOM.colors), {}), (ROOM.scan, {"up": "-z"})):
        other = sceneseg.analyze(scan, **options, **more).working.surface
        assert not np.array_equal(other.rgb, first.working.surface.rgb)


def test_clicks_are_obeyed_and_need_no_image_model(options, monkeypatch):
    forbid(monkeypatch, Appearance, "__init__")
    scene = sceneseg.analyze(ROOM.scan, **options)
    for wanted, refused in np.random.default_rng(0).choice(len(ROOM.points), (10, 2)):
        found = scene.click(ROOM.points[wanted], negative=[tuple(ROOM.points[refused])])
        assert found.mask[wanted] and not found.mask[refused]
        assert found.name in CLASSES and (np.diff(found.indices) > 0).all()
    assert scene.click([ROOM.middle_of("table") + np.array([0, 0, 0.2])]).mask[ROOM.instance == 2].any()


@pytest.mark.parametrize(
    ("clicks", "message"),
    [
        ([(1, 1, 50)], "m from the scan"),
        ([(1e300, 1, 1)], "m from the scan"),
        ([(1, np.nan, 0)], "finite"),
        ([(1, 1)], r"\(x, y, z\)"),
        ("1,1,0", r"\(x, y, z\)"),
        ([], "at least one"),
        (np.zeros((1000, 3)), "too many"),
    ],
)
def test_bad_clicks_say_what_is_wrong(options, clicks, message):
    with pytest.raises(SceneSegError, match=message):
        sceneseg.analyze(ROOM.scan, **options).click(clicks)


@pytest.mark.parametrize(
    "bad",
    [{"up": "w"}, {"units": "ell"}, {"quality": "best"}, {"superpoints": [1, 2]}, {"frames": "/no/such/folder"}],
)
def test_bad_options_are_refused_before_any_work(options, bad, monkeypatch):
    forbid(monkeypatch, working, "find_frame")
    with pytest.raises(SceneSegError, match=f"{next(iter(bad))}|no/such"):
        sceneseg.analyze(ROOM.scan, **options | bad)


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("count", [1, 2, 10, 2000])
def test_a_few_points_or_a_lone_plane_give_a_valid_result(options, image_model, count, paper):
    points = np.random.default_rng(0).random((count, 3)) * [1, 1, count < 2000]
    scene = sceneseg.analyze(points, **options | ({"model": tiny_model(PAPER, image_model)} if paper else {}))
    for classes in (None, ["chair", "floor"]):
        result = scene.segment(classes)
        assert result.semantic.shape == (count,) and result.semantic.max() < len(result.classes)
        assert {item.id for item in result.objects} == set(result.instance) - {-1}
    for item in (scene.click(points[0]), *scene.proposals(), *scene.find("a chair")):
        assert item.mask.shape == (count,) and np.isfinite([item.score, *item.box.size, *item.box.center]).all()
    assert scene.find("  ") == scene.suggest_names(np.zeros(count, bool)) == []


def test_the_faces_of_a_coarse_mesh_are_labelled(options, brown_is_cabinet):
    (shell, faces), (cabinet, _) = box_mesh((0, 0, 0), (2.5, 2, 2.2)), box_mesh((1, 1, 0.1), (1.8, 1.5, 0.9))
    colors = np.repeat(np.uint8([[220, 220, 220], [140, 90, 40]]), 8, 0)
    scan = Scan(np.vstack([shell, cabinet]), colors, np.vstack([faces, faces + 8]))
    result = sceneseg.analyze(scan, **trusting(options)).segment(["cabinet"])
    np.testing.assert_array_equal(result.face_instance, np.repeat([-1, 0], 12))
    np.testing.assert_allclose(result.objects[0].box.size, [0.8, 0.5, 0.8], atol=0.02)


def test_a_building_is_tiled_and_clicks_reach_their_tiles(options, brown_is_cabinet, monkeypatch):
    monkeypatch.setattr(tiling, "MAX_TILE_SUPERPOINTS", 500)
    house, _ = building(2, 2, 0.07)
    scene = sceneseg.analyze(house.scan, **trusting(options))
    assert len(scene.segmenter.network.tiles) >= 4
    result = scene.segment(["wall", "cabinet"])
    assert iou(result.semantic == 1, (house.instance >= 0) & (house.instance % 4 == 0)) > 0.85
    for row in np.random.default_rng(0).choice(len(house.points), 8):
        found = scene.click(house.points[row])
        assert found.mask[row] and found.box.size[2] < 3
    assert scene.click(house.points[[0, -1]], house.points[[50]]).mask[[0, -1, 50]].tolist() == [True, True, False]
    scores = [item.score for item in scene.proposals()]
    assert scores == sorted(scores, reverse=True)


def test_the_papers_results_through_the_api(shared_data, monkeypatch):
    expected = np.load(shared_data / "parity/uniseg3d-expected.npz")
    config = ModelConfig(PAPER, tuple(SCANNET20), STUFF, "stand-in", "seeded", "none")
    network, table = UniSeg3D(config).eval(), torch.tensor(expected["class_table"])
    tables = {"semantic_head.table": table, "instance_head.table": table[2:]}
    network.load_state_dict(convert(seeded_checkpoint(shared_data)) | tables)
    forbid(monkeypatch, Appearance, "__init__")
    given, path = expected["superpoints"], shared_data / "rooms/dense/scene0000_00/scan.ply"
    scene = sceneseg.analyze(path, model=Model(config, network), superpoints=given, up="z", units="m", level=False)

    result, things = scene.segment(), expected["panoptic_instance"][given]
    np.testing.assert_array_equal(result.semantic, expected["semantic"][given])
    np.testing.assert_array_equal(result.instance >= 0, things >= 2)
    assert len(set(zip(result.instance[things >= 2], things[things >= 2], strict=True))) == len(result.objects)
    proposals = scene.proposals()
    np.testing.assert_array_equal([item.mask for item in proposals], expected["instance_masks"][:, given])
    assert [item.name for item in proposals] == [SCANNET20[2 + label] for label in expected["instance_labels"]]
    for row, mask in zip(expected["click_points"], expected["click_masks"], strict=True):
        np.testing.assert_array_equal(scene.click(scene.scan.points[row]).mask, mask[given])
    for embedding, mask in zip(expected["sentence_embeddings"], expected["text_masks"], strict=True):
        probabilities = inference.refer(scene.segmenter.network.encoded[0], embedding)
        monkeypatch.setattr(scene.segmenter, "refer", lambda _, found=probabilities: found)
        assert [item.indices.tolist() for item in scene.find("it")] == [np.flatnonzero(mask[given]).tolist()] * int(
            mask.any()
        )


@pytest.mark.parametrize(("scale", "offset", "units"), [(1, (512_345.678, 4_181_234.5, 86), "m"), (1000, 0, "mm")])
def test_a_copy_rounded_to_the_millimetre_has_the_same_working_copy(scale, offset, units):
    points = ROOM.points + np.random.default_rng(0).normal(0, 0.003, ROOM.points.shape)
    rounded = (points + offset).round(3) * scale
    clean = working.prepare(Scan(points, ROOM.colors), working.Preparation("z", "m", spacing=0.02))
    copy = working.prepare(Scan(rounded, ROOM.colors), working.Preparation("z", units, spacing=0.02))
    assert (clean.rows == copy.rows).mean() > 0.999
    np.testing.assert_allclose(clean.surface.xyz[clean.rows], copy.surface.xyz[copy.rows], atol=2e-5)


@pytest.mark.parametrize("units", [0.37, "0.37"])
def test_any_number_is_a_unit(options, units):
    frame = sceneseg.analyze(ROOM.points / 0.37, **options | {"units": units}).frame
    assert (frame.scale, frame.estimated) == (0.37, False) and "0.37 m" in frame.assumed


def test_a_given_frame_is_used_without_guessing(options, monkeypatch):
    first = sceneseg.analyze(ROOM.points / 0.0254, **options | {"units": "in"})
    forbid(monkeypatch, working, "find_frame")
    second = sceneseg.Scene(first.scan, replace(first.options, units=None), frame=first.frame)
    assert second.frame.scale == 0.0254
    assert second.working.surface.digest == first.working.surface.digest
