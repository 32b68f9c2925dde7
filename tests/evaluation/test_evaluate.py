"""The protocols on answers that are known, and the command on a small model."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from labelled import CLASSES, IDENTITY, box_room, write_own, write_scannet
from numpy.testing import assert_array_equal
from pytest import approx
from tiny_training import SMALL, dataset_of, write_small_default
from typer.testing import CliRunner

from sceneseg.cli.app import app
from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.datasets import Description, open_dataset
from sceneseg.datasets.benchmarks import LABELS_20, LABELS_200
from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.case import Case
from sceneseg.evaluation.prompted import true_class_probability
from sceneseg.evaluation.run import TASKS, analyze_room, evaluate
from sceneseg.network.config import ONEFORMER3D, ModelConfig
from sceneseg.network.model import Model, save_model
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.result import Result

ROOM = box_room()
TOP = ROOM.scan.points[:, 2] > 0.6  # a third of a chair


class Answers:
    """A scene whose answers are `said`. Its first click misses an object's top, and its superpoints cut there too."""

    def __init__(self, said):
        self.said, self.frame = said, IDENTITY
        config = SimpleNamespace(classes=(), inference="default")
        self.segmenter = SimpleNamespace(model=SimpleNamespace(config=config))
        self.working = SimpleNamespace(rows=np.arange(len(TOP)), row_superpoints=np.where(TOP, 0, ROOM.superpoints))

    def segment(self, classes):
        return Result.from_labels(ROOM.scan, IDENTITY, classes, self.said.semantic, self.said.instance)

    def click(self, positive, negative=()):
        [row] = np.flatnonzero((ROOM.scan.points == positive[0]).all(1))
        return SimpleNamespace(mask=(ROOM.instance == ROOM.instance[row]) & (~TOP | (len(positive) > 1)), score=0.5)

    def find(self, text):
        return [SimpleNamespace(mask=(ROOM.instance == 0) & ~TOP)] if "chair" in text else []


def scores(task, room=ROOM, said=ROOM, labels=None):
    labels = labels or LabelSet(CLASSES)
    scorer = TASKS[task](labels)
    scorer.add(Case(room, labels, Answers(said)))
    return scorer.scores()


@pytest.mark.parametrize("task", ["semantic", "instance", "panoptic"])
def test_the_truth_scores_one(task):
    assert set(scores(task).figures.values()) == {1}


@pytest.mark.parametrize("task", ["semantic", "instance", "panoptic"])
def test_unlabelled_points_are_ignored_in_benchmarks_and_background_in_users_data(task):
    said, own = replace(ROOM, semantic=np.where(ROOM.instance == 3, 3, ROOM.semantic)), LabelSet(CLASSES, None, False)
    assert set(scores(task, said=said).figures.values()) == {1}
    assert min(scores(task, said=said, labels=own).figures.values()) < 0.95
    assert set(scores(task, replace(ROOM, reviewed=ROOM.instance != 3), said, own).figures.values()) == {1}


def test_scannet200_groups():
    names = ["wall", "floor", "chair", "dumbbell"]  # a head and base class; a tail and novel one
    semantic = np.array([*map(LABELS_200.classes.index, names), -1])[ROOM.semantic]
    room = replace(ROOM, classes=LABELS_200.classes, semantic=semantic)
    said = replace(room, semantic=np.where(ROOM.instance == 2, 5, semantic))
    figures = scores("instance", room, said, LABELS_200).figures | scores("semantic", room, said, LABELS_200).figures
    expected = {"map": 0.5, "map_head": 1, "map_tail": 0, "map_base": 1, "map_novel": 0, "miou": 0.75, "miou_tail": 0}
    assert {name: figures[name] for name in expected} == expected
    assert np.isnan(figures["map_common"])


def test_clicks_are_scored_on_true_and_on_snapped_boundaries():
    chair = (~TOP[ROOM.instance == 0]).mean()
    assert chair == 0.6 + 1 / 15
    click, refine = scores("click"), scores("refine")
    assert (click.counts, click.figures["miou"]) == ({"objects": 3}, approx((2 * chair + 1) / 3))
    assert (click.figures["paper_miou"], click.figures["paper_ap"], click.figures["ap50"]) == (1, 1, 1)
    assert click.figures["ap"] == approx((4 + 6 / 9) / 10)  # above the chairs' IoU, only the last of three is a hit
    assert (refine.figures["iou1"], refine.figures["iou15"]) == (approx(click.figures["miou"]), 1)
    assert (refine.counts["noc65"], refine.counts["noc80"]) == (1, approx(5 / 3))
    figures = scores("click-distance").figures
    assert figures["miou@0.0"] == figures["miou@1.0"] == figures["miou@random"] == click.figures["miou"]


def test_each_source_of_descriptions_is_scored_apart():
    more = Description(0, "the chair", "nr3d"), Description(2, "a chair, wrongly", "nr3d", paraphrase=True)
    found = scores("refer", replace(ROOM, descriptions=ROOM.descriptions + more))
    assert found.counts == {"descriptions": 4, "descriptions@nr3d": 1}
    expected = {"miou": 1 / 6, "acc50": 1 / 4, "paper_miou": 1 / 4, "miou@nr3d": 2 / 3}
    assert {name: found.figures[name] for name in expected} == approx(expected)


def paper_model(classes):
    """It calls every mask a chair, and every superpoint a table or, failing that, the floor."""
    torch.manual_seed(0)
    config = ModelConfig(replace(ONEFORMER3D, **SMALL), classes, ("wall", "floor"), None, "", "")
    network = UniSeg3D(config).eval().requires_grad_(False)
    network.instance_head.out.bias[config.things.index(classes.index("chair"))] = 5
    network.semantic_head.out.bias[[classes.index("table"), classes.index("floor")]] = torch.tensor([20.0, 10])
    return Model(config, network)


def test_a_paper_model_follows_the_papers_protocol_in_any_class_order():
    scene = analyze_room(ROOM, paper_model(CLASSES[::-1]))
    case = Case(ROOM, LabelSet(CLASSES), scene)
    assert_array_equal(scene.working.row_superpoints, ROOM.superpoints)
    assert set(case.said_semantic) == {3}
    classes, objects = case.said_segments
    assert_array_equal(classes, np.where(objects >= 0, 2, 1))
    assert len(case.detections) > len(scene.segment().objects)
    assert true_class_probability(case, 0, 2) > 0.9 > 0.1 > true_class_probability(case, 0, 3)


def run(*arguments):
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_command_prints_tables_or_json_of_the_validation_rooms(tmp_path):
    classes = (*CLASSES[:3], "[red]table")
    for seed, split in enumerate(["train", "val"]):
        write_own(tmp_path / "data" / split / "room", replace(box_room(seed), classes=classes, descriptions=()))
    config = write_small_default(tmp_path / "model", classes) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"trusted": True, "taught": None}))
    report = json.loads(run(tmp_path / "data", "--model", tmp_path / "model", "--json"))
    assert (report["format_version"], report["rooms"], list(report["classes"])) == (1, ["val/room"], list(classes))
    assert report["figures"]["semantic"]["miou"] == approx(
        np.mean([c["iou"] for c in report["classes"].values()]), abs=0.01
    )
    assert (report["classes"]["wall"]["ap"], report["figures"]["click"]["objects"]) == (None, 3)
    tables = run(tmp_path / "data", "--model", tmp_path / "model")
    assert all(
        text in tables for text in ("[red]table", "paper's protocol", f"{report['figures']['click']['miou']:.1f}")
    )


def test_submission_files_of_test_scans(tmp_path):
    write_scannet(tmp_path / "data/scans_test", "scene0707_00", ROOM, labelled=False)
    save_model(model := paper_model(SCANNET20), tmp_path / "model")
    arguments = tmp_path / "data", "--model", tmp_path / "model"
    with pytest.raises(SceneSegError, match="no labelled rooms"):
        run(*arguments)
    run(*arguments, "--submission", tmp_path / "out")
    assert (tmp_path / "out/semantic/scene0707_00.txt").read_text() == "7\n" * len(ROOM.scan)
    proposals = analyze_room(open_dataset(tmp_path / "data")[0], model).proposals()
    lines = (tmp_path / "out/instance/scene0707_00.txt").read_text().splitlines()
    assert len(lines) == len(proposals) > 0
    for line, item in list(zip(lines, proposals, strict=True))[::50]:
        path, number, score = line.split(" ")
        assert (int(number), float(score)) == (LABELS_20.ids[SCANNET20.index(item.name)], approx(item.score, 1e-5))
        assert_array_equal(np.loadtxt(tmp_path / "out/instance" / path), item.mask)
    with pytest.raises(SceneSegError, match="exists already"):
        run(*arguments, "--submission", tmp_path / "out")


def test_mistakes_are_named_before_a_model_is_loaded(tmp_path):
    dataset = dataset_of([ROOM, box_room(1)])
    for arguments, message in [
        ({"tasks": ["semantics"]}, "'semantics' is not known"),
        ({"submission": tmp_path}, "every vertex of ScanNet's meshes"),
        ({"frames": tmp_path}, "room0 is not a folder"),
    ]:
        with pytest.raises(SceneSegError, match=message):
            evaluate(dataset, model="absent", **arguments)
