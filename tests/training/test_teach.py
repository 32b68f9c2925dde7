"""Teaching the default model a class that no generator has, on rooms of boxes."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from labelled import box_room
from numpy.testing import assert_allclose, assert_array_equal
from tiny_training import dataset_of, write_classes_only
from typer.testing import CliRunner

import sceneseg
from sceneseg.cli.app import app
from sceneseg.core.errors import SceneSegError
from sceneseg.core.scan import Scan
from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.prompts import iou
from sceneseg.network.model import read_model
from sceneseg.pipeline.masks.taught import grouped, shifted
from sceneseg.training import teach
from sceneseg.training.kernel_fit import Samples, fit_correction
from sceneseg.training.start import Origin, adapted_model
from sceneseg.training.survey import survey
from sceneseg.training.train import train

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def plant_room(seed, name="Zone Valve"):
    """A box room whose yellow box is the only labelled thing."""
    room = box_room(seed)
    return replace(room, classes=(name,), semantic=np.where(room.instance == 3, 0, -1), superpoints=None)


def own_data(rooms, splits=None):
    return replace(dataset_of(rooms, splits), labels=LabelSet(rooms[0].classes, benchmark=False))


def analyzed(room, model):
    return sceneseg.analyze(room.scan, model=model, up="z", units="m", quality="fast")


def taught(data, folder, start=None):
    said = []
    train(data, folder, origin=Origin(start), say=said.append)
    return "\n".join(said)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teach")
    for seed in range(3):
        write_classes_only(folder / f"rooms/{seed}.ply", plant_room(seed))
    arguments = ["train", str(folder / "rooms"), "-o", str(folder / "model")]
    return folder / "model", arguments, CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_a_new_class_is_listed_in_a_new_room_and_spoils_no_other(run):
    model, _, said = run
    assert float(re.search(r"left out in turn:\n +Zone Valve +0.0 -> +([\d.]+)\nWrote .* Use it", said)[1]) > 70
    room = plant_room(7)
    before, scene = analyzed(room, None).segment(), analyzed(room, model)
    after = scene.segment()
    assert after.classes == ["Zone Valve", *before.classes]
    [valve] = [item for item in after.objects if item.name == "Zone Valve"]
    assert iou(valve.mask, room.semantic == 0) > 0.7
    others = ~valve.mask & (before.semantic >= 0)
    assert np.mean(after.semantic[others] - 1 == before.semantic[others]) > 0.98
    assert_array_equal(after.instance[others], before.instance[others])
    assert_array_equal(scene.segment(["floor", "zone valve"]).semantic == 1, after.semantic == 0)


def test_the_network_is_untouched_and_the_command_can_be_repeated(run):
    folder, arguments, said = run
    model, first = read_model(folder), read_model()
    state = model.network.state_dict()
    assert all(torch.equal(state[name], value) for name, value in first.network.state_dict().items())
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).output == said
    assert read_model(folder).digest == model.digest != first.digest
    with pytest.raises(SceneSegError, match="already holds a model"):
        taught(own_data([plant_room(0, "pump")]), folder)
    assert not adapted_model(model, own_data([plant_room(0)]), folder).config.corrections


def striped(seed):
    """A box room with a blue stripe on its wall, which the network takes for wall."""
    room = box_room(seed)
    stripe = (room.semantic == 0) & (np.abs(room.scan.points[:, 2] - 1) < 0.1)
    scan = Scan(room.scan.points, np.where(stripe[:, None], (0, 190, 255), room.scan.colors).astype(np.uint8))
    return replace(room, scan=scan, classes=("dado",), semantic=np.where(stripe, 0, -1), superpoints=None)


def test_a_second_class_joins_the_first_and_a_part_of_the_wall_becomes_an_object(run, tmp_path):
    said = taught(own_data([striped(0), striped(1)], ["train", "val"]), tmp_path, run[0])
    assert "on the validation rooms:\n  dado" in said
    room = striped(7)
    masks = {item.name: item.mask for item in analyzed(room, tmp_path).segment(["dado", "Zone Valve"]).objects}
    assert iou(masks["dado"], room.semantic == 0) > 0.6
    assert iou(masks["Zone Valve"], room.instance == 3) > 0.7


def test_a_run_that_learned_nothing_says_so(tmp_path):
    rooms = [plant_room(seed) for seed in range(2)]
    specks = [np.where(np.arange(len(room.scan)) % 97, -1, 0) for room in rooms]
    said = taught(own_data([replace(room, semantic=s) for room, s in zip(rooms, specks, strict=True)]), tmp_path)
    assert "it learned nothing" in said
    assert "Use it" not in said


def test_one_reviewed_object_is_enough_and_other_labels_are_never_read(tmp_path):
    room, weights = plant_room(0), []
    for name, semantic in {"right": room.semantic, "wrong": np.zeros_like(room.semantic)}.items():
        said = taught(own_data([replace(room, semantic=semantic, reviewed=room.instance == 3)]), tmp_path / name)
        assert "IoU of reviewed points in percent, on the training rooms" in said
        weights.append(read_model(tmp_path / name).network.corrections[0].weights)
    assert torch.equal(*weights)
    assert iou(analyzed(room, tmp_path / "right").segment().semantic == 0, room.semantic == 0) > 0.7


def test_classes_that_a_result_lists_without_an_example_are_not_taught(tmp_path):
    room = plant_room(0)
    room = replace(room, classes=("sofa", *room.classes, "lamp"), semantic=np.where(room.semantic == 0, 1, -1))
    taught(own_data([room]), tmp_path)
    assert read_model(tmp_path).config.taught_classes == ("Zone Valve",)


def test_clutter_is_no_class_to_learn(tmp_path):
    with pytest.raises(SceneSegError, match="a name of its own"):
        taught(own_data([plant_room(0, "clutter")]), tmp_path)


def test_rare_classes_are_among_the_rooms_that_are_read(monkeypatch):
    room = box_room()
    rooms = [replace(room, name=str(k), semantic=room.semantic.clip(max=3 if k == 4 else 2)) for k in range(6)]
    monkeypatch.setattr(teach, "MOST_ROOMS", 2)
    assert [entry.name for entry in teach._chosen_rooms(survey(dataset_of(rooms), None, print)).entries] == ["0", "4"]


def test_shifts_keep_a_distribution_and_none_changes_nothing():
    rng = np.random.default_rng(0)
    before = grouped(rng.dirichlet(np.full(7, 0.2), 50)[:, :6], [0, 0, 1, -1, 2, -1, 3], 4)
    for is_taught in rng.random((6, 4)) < 0.5:
        assert_allclose(shifted(before, np.zeros((50, 4)), is_taught), before, atol=1e-6)
        after = shifted(before, rng.normal(0, 9, (50, 4)), is_taught)
        assert after.min() >= 0
        assert_allclose(after.sum(1), 1)


@pytest.mark.parametrize("rows", [400, 30_000])
def test_unreviewed_lookalikes_are_no_counterexamples_and_far_things_are_left_alone(rows):
    kinds = np.arange(rows) % 20
    features = (np.eye(20)[kinds] + np.random.default_rng(0).normal(0, 0.03, (rows, 20))).astype(np.float32)
    reviewed = (kinds == 0) & (np.arange(rows) < rows / 4)
    counts = np.column_stack([reviewed, np.zeros(rows)])
    fit = fit_correction(Samples(features, np.tile([0.0, 1.0], (rows, 1)), counts, np.ones(rows), ~reviewed))
    chances = shifted(np.tile([0.0, 1.0], (rows, 1)), fit.shifts(features), np.array([True]))[:, 0]
    assert_array_equal(chances > 0.5, kinds == 0)
    assert_allclose(fit.shifts(features + 3), 0, atol=1e-6)
