"""`sceneseg train`, from the folder of rooms to the folder of the model."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled import CLASSES, box_room, write_own, write_scannet
from released import OpenClipText, backbone_shapes, random_tensors, write_tokenizer
from tiny_training import SMALL, SMALL_SETTINGS, box_dataset, dataset_of, write_classes_only, write_small_default
from typer.testing import CliRunner

import sceneseg
from sceneseg.cli.app import app
from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.datasets import Description, open_dataset, synthetic
from sceneseg.evaluation.prompts import iou
from sceneseg.network.decoder import Answer
from sceneseg.network.model import read_model
from sceneseg.papers.uniseg3d import sam3d
from sceneseg.training import background, replay
from sceneseg.training.example import make_example
from sceneseg.training.start import Origin, adapted_model
from sceneseg.training.state import STATE
from sceneseg.training.train import make_plan, train, validate

ROOM = box_room()
GENERATED = ("wall", "floor", "office chair", "table", "lamp")


def command(*arguments):
    result = CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return write_small_default(tmp_path_factory.mktemp("start"))


def test_one_class_without_object_labels_is_enough(start, tmp_path):
    valves = np.where(ROOM.instance == 3, 2, -1)
    write_classes_only(tmp_path / "data/room.ply", replace(ROOM, classes=("wall", "pump", "Valve"), semantic=valves))
    arguments = tmp_path / "data", "-o", tmp_path / "model", "--from", start, "--steps", 80
    arguments += "--set", "schedule.rate=5e-3", "--set", "run.freeze_norms=false"  # as it starts untrained
    said = command(*arguments)
    assert "Training 100%  step 80" in said
    assert float(re.search(r"on the training rooms.*\n +Valve +([\d.]+)\nWrote .* Use it", said)[1]) > 80

    after = read_model(tmp_path / "model")
    assert (after.config.classes, after.config.stuff, after.config.taught_classes) == (("Valve",), (), ("Valve",))
    [valve] = sceneseg.analyze(ROOM.scan, model=after.folder, up="z", units="m").segment().objects
    assert (valve.name, iou(valve.mask, valves >= 0) > 0.8) == ("Valve", True)
    left = sorted(path.name for path in after.folder.iterdir())
    assert left == ["config.json", "logs", "model.safetensors", "training-state.pt"]

    assert "Going on from step 80" in command(*arguments)
    assert read_model(after.folder).digest == after.digest
    with pytest.raises(SceneSegError, match="other data or settings"):
        command(*arguments, "--set", "schedule.seed=2")


def test_new_heads_start_by_saying_what_the_old_ones_did(tmp_path):
    old = ("wall", "couch", "office chair", "armchair", "table", "lamp", "bed")
    new = ("chair", "Sofas", "coffee table", "wall")
    answer = Answer(torch.randn(1, 9, SMALL["width"]), None)

    def probabilities(model, head):
        return getattr(model.network, head)(answer, None).softmax(2)[0]

    start = read_model(write_small_default(tmp_path, old))
    model = adapted_model(start, dataset_of([replace(ROOM, classes=new)]), tmp_path)
    again = adapted_model(model, dataset_of([replace(ROOM, classes=("sofa", "chair"))]), tmp_path)
    for ours, head, groups in [
        (model, "semantic_head", [[2, 3], [1], [4], [0], [5, 6, 7]]),
        (again, "semantic_head", [[1], [2, 3], [0, 4, 5, 6, 7]]),
    ]:
        expected = torch.stack([probabilities(start, head)[:, group].sum(1) for group in groups], 1)
        torch.testing.assert_close(probabilities(ours, head), expected)


def test_the_saved_model_is_averaged_with_the_first_unless_a_class_is_new(start, tmp_path):
    first = read_model(start).network.backbone.stem
    for name, share in (("table", 0.5), ("valve", 0)):
        dataset = dataset_of([replace(ROOM, classes=(*CLASSES[:3], name))])
        train(dataset, tmp_path / name, origin=Origin(start), steps=2, settings=["run.keep_start=0.5"])
        last = torch.load(tmp_path / name / STATE)["objective"]["network.backbone.stem"]
        assert (last - first).abs().max() > 1e-4
        torch.testing.assert_close(read_model(tmp_path / name).network.backbone.stem, last.lerp(first, share))


def test_generated_rooms_are_replayed_in_the_datas_classes(start, tmp_path, monkeypatch):
    generated = replace(box_room(1), semantic=np.array([*map(synthetic.CLASSES.index, GENERATED)])[ROOM.semantic])
    seeds = []
    monkeypatch.setattr(replay, "generate_room", lambda seed: seeds.append(seed) or generated)
    room = replay.replayed_room(7, ("valve", "chair"))
    assert (room.semantic == np.where(ROOM.semantic == 2, 1, -1)).all()
    assert (room.reviewed == np.isin(ROOM.semantic, [0, 1, 2])).all()
    assert not replay.can_replay(("wall", "valve"))
    train(dataset_of([ROOM]), tmp_path, origin=Origin(start), steps=15)
    assert seeds == [7, 0]


def test_synonyms_that_a_model_keeps_apart_stay_apart(tmp_path):
    classes = ("column", "pillar", "chair", "table")
    start = read_model(write_small_default(tmp_path, classes))
    model = adapted_model(start, dataset_of([replace(ROOM, classes=classes)]), tmp_path)
    torch.testing.assert_close(model.network.state_dict(), start.network.state_dict())


def test_unreviewed_labels_are_never_read(start, tmp_path):
    reviewed = np.isin(ROOM.instance, [0, 2]) | (ROOM.semantic == 1)
    digests = []
    for name, (semantic, instance) in {"right": (ROOM.semantic, ROOM.instance), "wrong": (3, 0)}.items():
        labels = np.where(reviewed, ROOM.semantic, semantic), np.where(reviewed, ROOM.instance, instance)
        write_own(tmp_path / name, replace(ROOM, semantic=labels[0], instance=labels[1], reviewed=reviewed))
        train(open_dataset(tmp_path / name), tmp_path / f"{name}-model", origin=Origin(start), steps=3)
        model = read_model(tmp_path / f"{name}-model")
        digests.append(model.digest)
    assert digests[0] == digests[1]
    assert model.config.classes == CLASSES[1:]
    assert torch.equal(model.network.backbone.norm.running_var, read_model(start).network.backbone.norm.running_var)


def test_what_resembles_no_reviewed_object_is_background():
    room = replace(ROOM, classes=("valve", "table"), semantic=np.zeros_like(ROOM.semantic), reviewed=ROOM.instance == 0)
    example = make_example(room, None, ())
    truth = np.zeros(len(example.sizes), int)
    truth[ROOM.superpoints] = ROOM.semantic % 5  # a first model that is right, and says "none" to the fourth box
    alike = background.lookalikes([(example, truth)], room.classes, CLASSES)
    assert alike.tolist() == [False, False, True, True, False]
    completed = background.with_background(example, truth, alike)
    assert (completed.known[ROOM.superpoints] == ~np.isin(ROOM.instance, [1, 2])).all()
    assert (completed.semantic[ROOM.superpoints] == np.where(ROOM.instance == 0, 0, -1)).all()


def test_held_out_rooms_choose_the_model(start, tmp_path):
    dataset, scores, said = box_dataset(3, ["train", "val", "test"]), [], []
    settings = ["schedule.rate=2e-2", "run.freeze_norms=false", "run.keep_start=0.1"]
    watch = {"watch": lambda step, figures: scores.append(figures.get("validation")), "say": said.append}
    train(dataset, tmp_path, origin=Origin(start), steps=12, settings=settings, **watch)
    scores = [score for score in scores if score is not None]
    assert said[:2] == [
        "Rooms: 1 to train on, 1 to validate on. Classes: wall, floor, chair, table.",
        "IoU in percent, on the validation rooms:",
    ]
    assert len(scores) == 4
    assert len(set(scores)) > 1
    best = read_model(tmp_path)
    best.network.eval()
    assert validate(best, dataset.split("val")) == pytest.approx(max(scores))


def test_the_papers_two_stages_and_then_new_classes(tmp_path):
    write_scannet(tmp_path / "data", "scene0001_00", ROOM)
    backbone = random_tensors(backbone_shapes(SMALL["channels"], SMALL["blocks"]))
    torch.save({"model": backbone}, tmp_path / "sstnet.pth")
    torch.save(OpenClipText(outputs=24).as_openclip_saves_it(), tmp_path / "clip.bin")
    files = ["--backbone", tmp_path / "sstnet.pth", "--text-encoder", tmp_path / "clip.bin"]
    files += ["--tokenizer", write_tokenizer(tmp_path / "tokenizer.json")]
    short = ["--steps", 1, "--set", "losses.pseudo=0", "--set", "schedule.batch=1"]
    small = [f"--set={setting}" for setting in SMALL_SETTINGS]
    assert "no descriptions" in command(
        tmp_path / "data", "-o", tmp_path / "a", "--recipe=paper", *files, *short, *small
    )
    command(tmp_path / "data", "-o", tmp_path / "b", "--recipe=paper-second-stage", "--from", tmp_path / "a", *short)
    write_own(tmp_path / "own", replace(ROOM, classes=("wall", "floor", "chair", "photo")))
    command(tmp_path / "own", "-o", tmp_path / "c", "--from", tmp_path / "b", "--steps", 1)

    first, second, third = (read_model(tmp_path / name) for name in "abc")
    assert (first.config.classes, first.config.inference, first.config.spacing) == (SCANNET20, "paper", None)
    stem = backbone["input_conv.0.weight"].flatten(1, 3).permute(1, 2, 0)
    assert (first.network.backbone.stem - stem).abs().max().item() == pytest.approx(1e-4, rel=0.05)
    assert (second.network.backbone.stem - first.network.backbone.stem).abs().max().item() == pytest.approx(
        1e-7, rel=0.1
    )
    assert Path(third.text_encoder) == third.folder / "text_encoder"
    assert torch.equal(third.network.semantic_head.table[:3], first.network.semantic_head.table[[0, 1, 4]])
    assert third.network.instance_head.table.norm(dim=2).flatten().tolist() == pytest.approx([1, 1])


def test_settings():
    changes = ["schedule.rate=.5", "augmentation.scale=1,1.5", "augmentation.elastic_passes=[[1,2]]", "run.nr3d=True"]
    changes += ["losses.matching=hungarian", "sampling.crop=9", "sampling.crop=none", "schedule.precision=no"]
    plan = make_plan("paper", None, [*changes, "architecture.channels=(8, 16)", "run.paraphrases=false"])
    recipe = plan.recipe
    assert (recipe.schedule.rate, recipe.losses.matching, recipe.sampling.crop) == (0.5, "hungarian", None)
    assert (recipe.augmentation.scale, recipe.augmentation.elastic_passes) == ((1, 1.5), ((1, 2),))
    assert plan.architecture.channels == (8, 16)
    sentences = Description(0, "", "nr3d"), Description(0, "", "scanrefer", paraphrase=True)
    assert [plan.reads(each) for each in sentences] == [True, False]
    assert [make_plan("paper", None, []).reads(each) for each in sentences] == [False, True]


def test_every_setting_in_the_manual_exists():
    manual = (Path(__file__).parents[2] / "docs/training.md").read_text()
    settings = re.findall(r"\b(?:schedule|augmentation|sampling|losses|run|architecture)\.\w+=[\w.,-]+", manual)
    assert len(settings) > 15
    make_plan("paper", None, settings)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("losses.contrastiv=0", "Did you mean losses.contrastive"),
        ("batch=2", "Did you mean schedule.batch"),
        ("schedule.batch=0", "a whole number above 0, not '0'"),
        ("schedule.batch=1.5", "a whole number"),
        ("schedule.batch=true", "a whole number"),
        ("schedule.batch", "a whole number"),
        ("schedule.rate=nan", "a number from 0"),
        ("schedule.rate=-1", "a number from 0"),
        ("sampling.clicks=0", "true or false"),
        ("losses.matching=greedy", "one of inside, hungarian, every"),
        ("augmentation.scale=1", r"\[a number above 0, a number above 0\]"),
    ],
)
def test_a_wrong_setting_is_named(setting, message):
    with pytest.raises(SceneSegError, match=message):
        make_plan("paper", None, [setting])


def test_mistakes_stop_the_run_before_it_writes(start, tmp_path):
    write_own(tmp_path / "data", ROOM)
    write_own(tmp_path / "unreviewed", replace(ROOM, reviewed=np.zeros(len(ROOM.scan), bool)))
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pth")
    for data, arguments, message in [
        ("data", ["--recipe", "papers"], "fine-tune, paper"),
        ("data", ["--recipe", "teach", "--steps", 5], "takes no --steps"),
        ("data", ["--recipe", "paper-second-stage"], "--from"),
        ("data", ["--recipe", "paper", "--backbone", tmp_path / "other.pth"], r"other\.pth has no input_conv"),
        ("data", ["--from", start, "--backbone", tmp_path / "other.pth"], "for a new network"),
        ("data", ["--from", start, "--set", "architecture.layers=1"], "not a setting of this run"),
        ("unreviewed", ["--from", start], "no labelled point that was reviewed"),
    ]:
        with pytest.raises(SceneSegError, match=message):
            command(tmp_path / data, "-o", tmp_path / "model", *arguments)
    assert not (tmp_path / "model").exists()
    for recipe in ("teach", "fine-tune"):
        with pytest.raises(SceneSegError, match="already holds a model"):
            command(tmp_path / "data", "-o", start, "--from", start, "--recipe", recipe)
        with pytest.raises(SceneSegError, match="Cannot write"):
            command(tmp_path / "data", "-o", tmp_path / "other.pth", "--from", start, "--recipe", recipe)


def test_pseudo_masks_come_from_sam3d(tmp_path, monkeypatch):
    shown, figures = [], {}

    def fourth_box(surface, sam, photos):
        shown.append((sam.name, photos))
        return np.where(ROOM.instance == 3, 5, -1)

    monkeypatch.setattr(sam3d, "pseudo_masks", fourth_box)
    settings = [*SMALL_SETTINGS, "architecture.prompts=false", "architecture.class_head=linear", "run.sam_model=Mine"]
    train(dataset_of([ROOM]), tmp_path, "paper", steps=2, settings=settings, watch=lambda _, f: figures.update(f))
    assert shown == [("Mine", None)]
    assert figures["pseudo"] > 0


def test_pretraining_on_generated_rooms(tmp_path):
    small = ["schedule.batch=1", "sampling.crop=60"]
    arguments = ["pretrain", "-o", str(tmp_path), "--steps=2", "--workers=1", *(f"--set={text}" for text in small)]
    assert "after 2 steps" in CliRunner().invoke(app, arguments, catch_exceptions=False).output
    config = read_model(tmp_path).config
    assert (config.classes, config.taught) == (synthetic.CLASSES, ())
