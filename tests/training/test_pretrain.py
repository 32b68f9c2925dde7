"""Going on from a pretrained model, and the rooms that pretraining meets."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled import box_room

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets import open_dataset
from sceneseg.datasets.synthetic import CLASSES
from sceneseg.network.decoder import Answer
from sceneseg.network.heads import ObjectHead
from sceneseg.network.model import Model, read_model, save_model
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.training.generated import degraded
from sceneseg.training.object_head import fit_head
from sceneseg.training.objective import Objective
from sceneseg.training.pretrain import CONFIG, grown, pretrain
from sceneseg.training.recipe import CONTINUE, PAPER
from sceneseg.training.train import train

TINY = replace(CONFIG, architecture=replace(CONFIG.architecture, channels=(16, 16), width=16, layers=1, hidden=16))


@pytest.mark.parametrize("prototypes", [1, 2])
def test_a_model_of_the_first_release_gains_the_later_classes_and_keeps_its_answers(tmp_path, prototypes):
    config = replace(TINY, classes=CLASSES[:99], architecture=replace(TINY.architecture, prototypes=prototypes))
    save_model(Model(config, UniSeg3D(config, paper_heads=True)), tmp_path)
    old = read_model(tmp_path)
    new = grown(old)
    answer = Answer(torch.randn(1, 50, 16), None)
    before, after = (model.network.semantic_head(answer, None)[0] for model in (old, new))
    torch.testing.assert_close(after[:, [*range(99), -1]], before)
    assert after.shape[1] == len(CLASSES) + 1 and (after[:, 99:-1].amax(1) < before.amax(1)).all()
    assert old.network.has_text_query
    assert not any(name.startswith(("instance_head", "text_adapter")) for name in new.network.state_dict())


def test_a_model_of_other_classes_is_refused():
    config = replace(TINY, classes=("wall", "floor", "ceiling", "valve"))
    with pytest.raises(SceneSegError, match="not trained on the generator's classes"):
        grown(Model(config, UniSeg3D(config)))


def test_a_loss_for_a_head_that_the_model_lacks_is_refused():
    with pytest.raises(SceneSegError, match="instance_class"):
        Objective(UniSeg3D(TINY), PAPER.losses)


def test_a_degraded_room_keeps_each_point_s_labels():
    room, sizes = box_room(0), set()
    room = replace(room, instance=np.arange(len(room.scan)))
    for seed in range(40):
        poorer = degraded(room, np.random.default_rng(seed))
        np.testing.assert_allclose(poorer.scan.points, room.scan.points[poorer.instance], atol=0.02)
        np.testing.assert_array_equal(poorer.semantic, room.semantic[poorer.instance])
        sizes.add((len(poorer.scan), poorer.scan.colors is None))
    assert len(sizes) > 2


def test_a_run_goes_on_after_the_default_model_that_it_started_from_was_replaced(tmp_path, monkeypatch):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored_by_0_1", tmp_path / "stored")
    first = read_model(stored / "start")
    save_model(Model(first.config, UniSeg3D(first.config)), tmp_path / "newer")
    monkeypatch.setattr("sceneseg.network.folder.DEFAULT_FOLDER", tmp_path / "newer")
    monkeypatch.setattr("sceneseg.training.train._DEFAULT_OF_0_1", first.digest)
    settings = ["schedule.rate=5e-3", "schedule.precision=no", "schedule.save_seconds=1e-9"]
    settings += ["run.freeze_norms=false", "run.replay=0", "run.keep_start=0"]
    said = []
    train(open_dataset(stored / "rooms"), stored / "stopped", steps=6, settings=settings, device="cpu", say=said.append)
    assert "Going on from step 3." in said


def test_the_object_head_learns_what_the_queries_cannot_tell():
    torch.manual_seed(0)
    head, classes = ObjectHead(TINY.architecture, 3, 32), torch.arange(2).repeat(300)
    description = torch.randn(len(classes), len(head.mean))
    description[:, -11:] += 3 * classes[:, None]
    pooled = torch.tensor([0.2, 0.2, 0.6]).log().expand(len(classes), 3)
    fit_head(head, (description[:400], pooled[:400], classes[:400], torch.ones(400)))
    assert torch.equal(head(description[400:], pooled[400:]).argmax(1), classes[400:])


def test_a_run_ends_with_an_object_head_that_is_saved_and_later_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr("sceneseg.training.pretrain.HEAD_ROOMS", (1, 2))
    monkeypatch.setattr("sceneseg.training.pretrain.DRAWS_FOR_A_ROOM", 1)
    schedule = replace(CONTINUE.schedule, steps=2, batch=1, precision="no")
    recipe = replace(CONTINUE, schedule=schedule, sampling=replace(CONTINUE.sampling, crop=60))
    pretrain(tmp_path, start="default", recipe=recipe, workers=1, device="cpu")
    model, written = read_model(tmp_path), (tmp_path / "model.safetensors").read_bytes()
    assert model.config.object_head and (model.network.object_head.spread != 1).all()
    assert not hasattr(grown(model).network, "object_head")
    pretrain(tmp_path, start="default", recipe=recipe, workers=1, device="cpu")
    assert (tmp_path / "model.safetensors").read_bytes() == written
