"""What release 0.1.0 stored must open whole in every later one. The files are never written again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from captured import room_scan, shots, write_flat
from numpy.testing import assert_array_equal
from tiny_sam import NAMES, ColorTeacher

import sceneseg
from sceneseg.datasets import open_dataset
from sceneseg.network.model import load_model, read_model, save_model
from sceneseg.training.start import Origin
from sceneseg.training.train import train

STORED = Path(__file__).with_name("stored_by_0_1")
ANSWERS = np.load(STORED / "answers.npz")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def boxes():
    scan = sceneseg.read_scan(STORED / "rooms/boxes/labelled.ply")
    return sceneseg.Scan(scan.points, scan.colors)


@pytest.mark.parametrize("model", ["tuned", "paper"])
def test_a_model_answers_as_it_did(model):
    result = sceneseg.analyze(boxes(), model=STORED / model, up="z", units="m").segment()
    assert result.classes == ["wall", "floor", "chair", "table"]
    assert np.mean(result.semantic == ANSWERS[f"{model}_semantic"]) > 0.97
    before = ANSWERS[f"{model}_instance"]
    for mask in before == np.arange(before.max() + 1)[:, None]:
        assert max((mask & item.mask).sum() / (mask | item.mask).sum() for item in result.objects) > 0.9


def test_a_tuned_model_still_averages_its_three_grids(tmp_path):
    save_model(read_model(STORED / "tuned"), tmp_path)
    assert [read_model(folder).config.grids for folder in (STORED / "tuned", tmp_path, STORED / "paper")] == [3, 3, 1]


def test_features_cached_for_three_grids_are_not_used_for_one():
    model = load_model(STORED / "tuned", "cpu")
    single = replace(model, config=replace(model.config, grids=1))
    scenes = (sceneseg.analyze(STORED / "rooms/boxes/labelled.ply", model=each) for each in (model, single))
    three, one = (scene.segmenter.objects.probabilities for scene in scenes)
    assert np.abs(three - one).max() > 0.01


def test_a_distilled_model_labels_its_room(tmp_path, monkeypatch):
    monkeypatch.setattr("sceneseg.papers.diff2scene.segmenter.load_teacher", lambda *_: ColorTeacher())
    scan, truth = room_scan()
    frames = write_flat(tmp_path, shots())
    scene = sceneseg.analyze(scan, frames=frames, model=STORED / "distilled", up="z", units="m", level=False)
    geometric = scene.segment(NAMES, balance=0, closed=True).semantic
    assert (geometric == truth)[scan.points[:, 2] < 1.4].mean() > 0.8


def test_a_result_opens(stored):
    result = sceneseg.load_result(stored / "result")
    assert_array_equal(result.semantic, ANSWERS["tuned_semantic"])
    assert_array_equal(result.instance, ANSWERS["tuned_instance"])
    assert [item.name for item in result.objects] == ["chair", "chair", "table"]
    result.save(stored / "result")  # its files still count as sceneseg's own


@pytest.mark.parametrize("source", ["result", "scan"])
def test_edits_open_with_those_after_the_last_save(stored, source):
    if source == "scan":
        opened = sceneseg.analyze(boxes(), model=STORED / "tuned", up="z", units="m")
    else:
        opened = sceneseg.load_result(stored / "edited")
    editor = sceneseg.Editor(opened, stored / "edited")
    reviewed = ANSWERS["edited_reviewed"]
    assert_array_equal(editor.result.reviewed, reviewed)
    names = np.array([*editor.result.classes, ""])[editor.result.semantic]
    assert_array_equal(names[reviewed], np.append(ANSWERS["edited_classes"], "")[ANSWERS["edited_semantic"]][reviewed])
    assert editor.redo() == "rename table to crate"


def test_descriptions_open():
    [room] = open_dataset(STORED / "rooms")
    assert [(each.instance, each.text) for each in room.descriptions] == list(
        enumerate(["a red chair", "a chair", "a table"])
    )


def test_a_stopped_run_goes_on(stored):
    settings = ["schedule.rate=5e-3", "schedule.precision=no", "schedule.save_seconds=1e-9"]
    settings += ["run.freeze_norms=false", "run.replay=0", "run.keep_start=0"]
    said = []
    data, origin = open_dataset(stored / "rooms"), Origin(stored / "start")
    steps = train(data, stored / "stopped", origin=origin, steps=6, settings=settings, device="cpu", say=said.append)
    assert steps == 6 and "Going on from step 3." in said
