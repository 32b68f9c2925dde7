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
from sceneseg.network.model import Model, read_model, save_model
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.training.class_head import fit_class_head
from sceneseg.training.generated import degraded
from sceneseg.training.objective import Objective
from sceneseg.training.pretrain import CONFIG, grown
from sceneseg.training.recipe import PAPER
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


def test_fitting_the_head_learns_a_new_class_and_hardly_moves_the_old_ones():
    torch.manual_seed(0)
    model = Model(TINY, UniSeg3D(TINY).requires_grad_(False))
    head, pipe = model.network.semantic_head, CLASSES.index("pipe")
    head.out.weight[:8] = 3 * torch.eye(8, 16)
    classes = torch.cat([torch.arange(8).repeat(50), torch.full((20,), pipe)])
    hidden = 4 * torch.eye(16)[classes.clamp(max=15)] + 0.2 * torch.randn(len(classes), 16)
    before = head.out.weight.clone()
    fit_class_head(model, hidden, classes, first_new=99, stuff_weight=1)
    assert torch.equal(head(Answer(hidden[None], None), None)[0].argmax(1), classes)
    moved = (head.out.weight - before).norm(dim=1)
    assert moved[:99].max() < 0.1 * moved[pipe]
