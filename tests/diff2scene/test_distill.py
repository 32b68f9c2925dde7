import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from captured import room_scan
from tiny_sam import ANY_MASK, NAMES, ColorTeacher
from tiny_training import dataset_of, write_small_default
from typer.testing import CliRunner

import sceneseg
from sceneseg.cli.app import app
from sceneseg.core.errors import SceneSegError
from sceneseg.datasets import Description, Room
from sceneseg.evaluation.diff2scene import candidates
from sceneseg.evaluation.run import evaluate
from sceneseg.papers.diff2scene.ensemble import Ensemble
from sceneseg.papers.diff2scene.minkunet import MinkUNet
from sceneseg.papers.diff2scene.student import Part, load_student
from sceneseg.papers.diff2scene.teachers import TeacherSettings, load_teacher
from sceneseg.sparse import use_backend, voxelize
from sceneseg.training.distill import distill, mask_distillation
from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL
from sceneseg.vision.teachers import SalientMasks

SMALL = ["network.voxel=0.12", "network.width=0.1", "schedule.batch=2", "schedule.rate=0.02", "data.held_out=0.25"]
UPRIGHT = {"up": "z", "units": "m", "level": False}


@pytest.fixture(scope="module")
def trained(capture, tmp_path_factory):
    folder, teacher = tmp_path_factory.mktemp("distilled"), ColorTeacher()
    scan = room_scan()[0]
    np.save(folder / "scan.npy", np.hstack([scan.points, scan.colors]))
    with pytest.MonkeyPatch.context() as patch:
        for module in ("training.distill", "papers.diff2scene.segmenter"):
            patch.setattr(f"sceneseg.{module}.load_teacher", lambda *_: teacher)
        patch.setattr("sceneseg.network.folder.DEFAULT_FOLDER", write_small_default(folder / "default"))

        def run(out=folder / "model", steps=60, **options):
            return distill(capture, out, scan=folder / "scan.npy", steps=steps, settings=SMALL, device="cpu", **options)

        yield SimpleNamespace(folder=folder / "model", teacher=teacher, outcome=run(), run=run)


def test_minkunet_has_the_published_layers():
    def block(inputs, outputs):
        return 27 * (inputs + outputs) * outputs + 4 * outputs + (inputs != outputs) * (inputs + 2) * outputs

    resamplers = [(32, 32), (32, 32), (64, 64), (128, 128), (256, 128), (128, 128), (128, 96), (96, 96)]
    stages = [(32, 32), (32, 64), (64, 128), (128, 256), (256, 128), (192, 128), (128, 96), (128, 96)]
    expected = 125 * 3 * 32 + 64 + sum((8 * a + 2) * b for a, b in resamplers) + 96 * 768
    expected += sum(block(a, b) + block(b, b) for a, b in stages)
    with torch.device("meta"):
        assert sum(p.numel() for p in MinkUNet(3, 768).parameters()) == expected


def test_minkunet_keeps_scenes_apart_and_agrees_with_the_reference():
    torch.manual_seed(0)
    network = MinkUNet(3, 4, [8] * 8).eval()
    voxels, _ = voxelize(torch.cat([torch.randint(2, (600, 1)), torch.randint(20, (600, 3))], 1))
    features, first = torch.randn(len(voxels), 3), voxels[:, 0] == 0
    with torch.no_grad():
        both = network(features, voxels)
        with use_backend("reference"):
            torch.testing.assert_close(network(features[first], voxels[first]), both[first])


def test_the_loss_sums_one_minus_each_masks_cosine():
    logits = torch.tensor([[0.0, 0, 0, 0], [50, -50, -50, -50], [50, -50, -50, -50]])
    salient = torch.tensor([[1.0, 0, 0, 0], [0.3, 0, 0, 0], [0, 1, 1, 0]])
    assert mask_distillation(logits, salient).item() == pytest.approx(0.5 + 0 + 1)


def test_geometric_masks_learn_to_match_the_teacher_on_held_out_photos(trained):
    outcome = trained.outcome
    assert (outcome.steps, outcome.photos, outcome.held_out) == (60, 9, 3)
    assert outcome.before.cosine < 0.6 and outcome.after.cosine > 0.8
    assert outcome.before.iou < 0.4 and outcome.after.iou > 0.6


def test_a_stopped_run_resumes_to_the_same_weights_without_teaching_again(trained, tmp_path, monkeypatch):
    class StoppedError(Exception):
        pass

    def stop(step, figures):
        if step == 2:
            raise StoppedError

    trained.run(tmp_path / "whole", 4)
    monkeypatch.setattr("sceneseg.training.loop.LOG_SECONDS", -1)
    with pytest.raises(StoppedError):
        trained.run(tmp_path / "broken", 4, watch=stop)
    monkeypatch.setenv("SCENESEG_CACHE", str(tmp_path / "empty"))
    calls = trained.teacher.calls
    trained.run(tmp_path / "broken", 4)
    assert trained.teacher.calls == calls
    torch.testing.assert_close(*(load_student(tmp_path / name).state_dict() for name in ("whole", "broken")))


def test_geometric_masks_are_inner_products_with_the_features(trained):
    student, cells = load_student(trained.folder), torch.randint(12, (200, 3)).unique(dim=0)
    cells -= cells.amin(0)
    colors, embeddings = torch.randint(256, (len(cells), 3), dtype=torch.uint8), torch.eye(5)[:2]
    [logits] = student([Part(cells.numpy() * 0.12001, colors.numpy(), embeddings.numpy())])
    voxels, inverse = voxelize(torch.nn.functional.pad(cells, (1, 0)))
    features = student.unet((colors / 127.5 - 1)[inverse.argsort()], voxels)[inverse]
    classifiers = torch.nn.functional.normalize(embeddings - student.center)
    torch.testing.assert_close(logits, classifiers @ features.T + student.bias, atol=1e-4, rtol=1e-4)


def test_scores_mix_both_kinds_of_mask_and_average_over_photos():
    surface = SimpleNamespace(xyz=np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [2.1, 0, 0], [9, 0, 0]]))
    ensemble = Ensemble(SimpleNamespace(surface=surface), None, ColorTeacher())
    kinds = np.array([[1], [2]])
    ensemble.lessons = [
        SalientMasks(np.array([0, 1]), np.array([[255, 51], [0, 102]], np.uint8), kinds, kinds),
        SalientMasks(np.array([1, 2]), np.array([[0, 0], [51, 255]], np.uint8), kinds, kinds),
    ]
    ensemble.geometric = [np.array([[204, 255], [0, 0]], np.uint8), np.array([[255, 0], [0, 51]], np.uint8)]
    np.testing.assert_allclose(ensemble.relevance("the cabinet"), [0.9, (0.6 + 0.5) / 2, 0, 0, 0], atol=1e-6)
    names = ["cabinet", "stool"]
    assert ensemble.label(names, 1.0, closed=True)[0].tolist() == [0, 1, 1, 1, 1]
    assert ensemble.label(names, 0.5, closed=True)[0].tolist() == [0, 0, 1, 1, 1]
    assert ensemble.label(["stool"], 0.5)[0].tolist() == [-1, -1, 0, 0, -1]


def test_analyze_labels_a_scan_with_a_distilled_model(trained, capture):
    scan, boxes = room_scan()
    scene = sceneseg.analyze(scan, frames=capture, model=trained.folder, **UPRIGHT)
    result = scene.segment(NAMES)
    assert (result.semantic == boxes)[scan.points[:, 2] < 1.4].mean() > 0.85
    assert all((result.semantic[item.mask] == NAMES.index(item.name)).all() for item in result.objects)
    assert (scene.segment(["stool"]).semantic[boxes == 1] == -1).mean() > 0.9
    with pytest.raises(SceneSegError, match="Give --frames"):
        sceneseg.analyze(scan, model=trained.folder)


def test_a_model_whose_teacher_has_changed_is_refused(trained, capture, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "model")
    settings = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(settings | {"space": "other"}))
    with pytest.raises(SceneSegError, match="another image model"):
        sceneseg.analyze(room_scan()[0], frames=capture, model=folder)


def test_evaluate_scores_the_ablations_and_grounding(trained, capture):
    scan, boxes = room_scan()
    described = (Description(0, "the cabinet", "nr3d", False, (1,)), Description(2, "the stool", "nr3d", False, (3,)))
    room = Room("room", scan, tuple(NAMES), boxes, boxes - 1, (*described, Description(1, "the stool")))
    report = evaluate(dataset_of([room]), ["ablation", "ground"], model=trained.folder, frames=capture)
    figures = report.tasks["ablation"].figures
    assert min(figures[f"miou@{name}"] for name in ("salient", "geometric", "ensemble")) > 0.5
    assert figures["miou@salient"] != figures["miou@geometric"]
    assert report.tasks["ground"].figures["accuracy@K=10"] == 0.5
    with pytest.raises(SceneSegError, match="distilled"):
        evaluate(dataset_of([replace(room, descriptions=())]), ["ablation"])


def test_candidates_hold_the_target_and_its_distractors():
    chosen = candidates(3, [5, 7], range(30), 10, seed=1)
    assert chosen[:3] == [3, 5, 7] and len(set(chosen)) == 10
    assert candidates(3, [5, 7], range(30), 15, seed=1)[:10] == chosen
    assert sorted(candidates(1, [2], range(4), 10, seed=1)) == [0, 1, 2, 3]


def test_the_command_distils_from_frames_alone(capture, sam_folder, clip_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("sceneseg.vision.sam.LIGHT", ANY_MASK)
    monkeypatch.setattr("sceneseg.training.distill.load_teacher", load_teacher)
    settings = [*SMALL, "data.photos=4", f"teacher.sam_model={sam_folder}", f"teacher.image_model={clip_folder}"]
    words = ["distill", str(capture), "-o", str(tmp_path), "--steps", "2", "--device", "cpu"]
    done = CliRunner().invoke(app, [*words, *(f"--set={setting}" for setting in settings)], catch_exceptions=False)
    assert "3 to train on, 1 held out" in done.output and "Agreement with the teacher" in done.output
    assert load_student(tmp_path).config.teacher["image_model"] == str(clip_folder)
    (tmp_path / "training-state.pt").unlink()
    with pytest.raises(SceneSegError, match="already holds a model"):
        distill(capture, tmp_path)
    with pytest.raises(SceneSegError, match="does not exist"):
        distill(capture, tmp_path / "new", teacher="absent.pth")


def test_a_model_keeps_the_image_model_that_it_was_distilled_from(trained, monkeypatch):
    monkeypatch.delenv("SCENESEG_IMAGE_MODEL", raising=False)
    assert load_student(trained.folder).config.teacher["image_model"] == DEFAULT_IMAGE_MODEL
    assert TeacherSettings.stored({"name": "sam", "image_model": ""}).image_model == "google/siglip-base-patch16-224"
