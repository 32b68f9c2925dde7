"""The shipped models on generated rooms, through the public API; and the examples of the README and the manual."""

import pickle
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from captured import MATRIX, room_scan, shots, write_flat
from tiny_sam import ColorTeacher
from typer.testing import CliRunner

import sceneseg
from sceneseg.cli.app import app
from sceneseg.core.vocabulary import match_classes
from sceneseg.datasets.synthetic import demo_room, generate_room
from sceneseg.io.ply import write_ply
from sceneseg.pipeline.language.sentence_model import load_sentence_model
from sceneseg.vision.encoder import load_encoder

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored_by_0_1"
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
WITH_PHOTOS = ("captures.md", "diff2scene.md")  # their room.ply is the room that the test capture shows


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "", "sh", "bash")).replace("\\\n", " ").splitlines()
    return [shlex.split(line.partition(" > ")[0], comments=True)[1:] for line in lines if line.startswith("sceneseg ")]


def save_ply(path, scan):
    columns = [*scan.points.T, *scan.colors.T]
    write_ply(path, dict(zip(("x", "y", "z", "red", "green", "blue"), columns, strict=True)))


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(scope="module")
def real_models():
    try:
        return load_encoder().checkpoint.folder, load_sentence_model().folder
    except sceneseg.SceneSegError as error:
        pytest.skip(f"the pretrained models are not to be had: {error}")


@pytest.fixture(scope="module")
def room():
    return demo_room()


@pytest.fixture
def workspace(room, real_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_ply(tmp_path / "room.ply", room.scan)


@pytest.mark.parametrize("seed", [None, 3])
def test_the_shipped_model_finds_and_names_a_rooms_furniture(real_models, room, seed):
    room = room if seed is None else generate_room(seed, scanner="structured light")
    result = sceneseg.analyze(room.scan).segment("scannet200")
    truth = np.array([*match_classes(room.classes, result.classes), -1])[room.semantic]
    large = [mask for mask in room.instance == np.arange(room.instance.max() + 1)[:, None] if mask.sum() > 1000]
    assert np.mean([max(iou(mask, item.mask) for item in result.objects) > 0.5 for mask in large]) > 0.7
    assert np.mean((result.semantic == truth)[truth >= 0]) > 0.75


def test_the_image_model_names_what_the_network_has_no_class_for(real_models, room):
    scene = sceneseg.analyze(room.scan)
    assert not {"Zimmerpflanze", "Pferd"} & set(scene.segmenter.config.classes)
    plants = room.semantic == room.classes.index("plant")
    named = [item for item in scene.segment(["Zimmerpflanze", "Pferd"]).objects if item.score > 0.3]
    assert {item.name for item in named} == {"Zimmerpflanze"} and plants[named[0].indices].mean() > 0.8
    assert named[0].embedding @ scene.embed("a potted plant") > named[0].embedding @ scene.embed("a sofa")
    assert scene.find("the elephant") == []


@pytest.mark.parametrize(("text", "name"), [("la porte", "door"), ("el sofá", "sofa"), ("ventana", "window")])
def test_a_name_in_another_language_finds_the_same_thing(real_models, room, text, name):
    scene = sceneseg.analyze(room.scan)
    assert scene.find(text)[0].id in [item.id for item in scene.find(name)]


def test_an_answer_of_find_has_the_id_and_room_that_segment_gives(real_models, room):
    scene = sceneseg.analyze(room.scan)
    [listed] = [item for item in scene.segment().objects if item.name == "sofa"]
    found = pickle.loads(pickle.dumps(scene.find("sofa")[0]))
    assert (found.id, found.room) == (listed.id, listed.room) and found.room is not None


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_python_runs(page, workspace, room, monkeypatch):
    """What a page leaves to its reader, such as a scan or an imported model, is stood in for."""
    names = {"sceneseg": sceneseg}
    for model in ("imported", "uniseg3d"):
        shutil.copytree(STORED / "paper", model)
    shutil.copytree(STORED / "rooms", "scannet/val")
    shutil.copy("room.ply", "flat.ply")
    shutil.copy(STORED / "rooms/boxes/labelled.ply", "scene.ply")
    boxes = sceneseg.read_scan("scene.ply")
    names |= {"segments": np.arange(len(boxes)) // 50, "points": room.scan.points, "colors": room.scan.colors}
    names["table"] = np.hstack([room.scan.points, room.scan.colors])
    if page in WITH_PHOTOS:
        save_ply("room.ply", room_scan()[0])
        shutil.copytree(STORED / "distilled", "distilled")
        Path("capture").mkdir()
        write_flat(Path("capture"), taken := shots())
        monkeypatch.setattr("sceneseg.papers.diff2scene.segmenter.load_teacher", lambda *_: ColorTeacher())
        names |= dict(zip(("fx", "fy", "cx", "cy"), MATRIX[[0, 1, 0, 1], [0, 1, 2, 2]], strict=True))
        names |= {"recording": list(zip(taken.colors, taken.depths, taken.poses, strict=True))}
        names["metres"] = taken.depths[0]
    else:
        names["scene"] = sceneseg.analyze("room.ply")
        names["result"] = names["scene"].segment()
    if "trimesh" in "".join(blocks(page, "python")):
        names["trimesh"] = pytest.importorskip("trimesh")
        names["result"].export("room.glb")
    for code in blocks(page, "python"):
        exec(re.sub(r".*open3d.*", "", code), names)  # Open3D is no dependency; tests/io covers its objects


@pytest.mark.parametrize("words", [words for page in PAGES for words in commands(page)], ids=" ".join)
def test_every_command_in_the_manual_parses(words):
    group = typer.main.get_command(app)
    group.commands[words[0]].make_context(words[0], words[1:])


def test_the_readmes_commands_run(workspace):
    for words in commands("README.md"):
        if words[0] != "view":  # it serves until it is stopped
            assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert "sofa" in {item.name for item in sceneseg.load_result("out").objects}


@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        ("inventory", [], r"room, \d+\.\d square metres\n(.*\n)*  1 x sofa"),
        ("robot_queries", ["go to the sofa", "bring me the elephant"], r"sofa: sofa \d+ at .*\n.*elephant: not here"),
        ("label_and_train", ["sofa", "hot seat"], r"hot seat: [\d,]+ points"),
    ],
)
def test_an_example_gives_its_answer(script, arguments, expected, workspace, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, "room.ply", *arguments])
    runpy.run_path(ROOT / "examples" / f"{script}.py")
    assert re.search(expected, capsys.readouterr().out)


def test_links_between_pages_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), f"{page} links to {target}"
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, f"{page} links to {target}#{anchor}"
