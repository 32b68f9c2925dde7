import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from box_rooms import box_room
from captured import shots, write_flat
from labelled_rooms import CLASSES, true_result

import sceneseg
from sceneseg.cli.display import print_objects, progress_bars
from sceneseg.cli.viewing import _make_session
from sceneseg.core.matches import Matches
from sceneseg.core.options import Options
from sceneseg.core.progress import track
from sceneseg.io.folder import FILES
from sceneseg.scene import Scene


def test_help_imports_nothing_heavy():
    script = "import sys; from sceneseg.cli.app import app; app(['segment', '--help'], standalone_mode=False)"
    script += "; print(sorted({'numpy', 'torch', 'numba', 'PIL'} & set(sys.modules)))"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--units" in shown and shown.endswith("[]\n")


def test_segment_saves_what_the_library_gives(run, write_room, analysis):
    write_room("room.npy")
    Path("names.txt").write_text("\ufeffwall\r\n\r\nMy Table\r\n", "utf-8")
    ran = run("segment", "room.npy", "-o", "out", "--classes", "names.txt", "--classes", "floor, lamp", "--json")
    expected = sceneseg.Scene("room.npy", analysis).segment(["wall", "My Table", "floor", "lamp"])
    assert not ran.failed and expected.frame.assumed in ran.err
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(FILES)
    assert json.loads(ran.out) == json.loads(Path("out/objects.json").read_text())
    assert json.loads(ran.out)["classes"] == expected.classes
    np.testing.assert_array_equal(np.load("out/labels.npz")["semantic"], expected.semantic)


def test_options_reach_analyze(run, write_room, monkeypatch):
    def analyze(scan, options):
        seen.update(vars(options))
        raise sceneseg.SceneSegError("stop")

    seen = {}
    write_room("room.npy")
    np.save("groups.npy", np.arange(3))
    monkeypatch.setattr("sceneseg.scene.Scene", analyze)
    run("find", "room.npy", "lamp", "--up", "-y", "--units", "mm", "--no-level", "--superpoints", "groups.npy")
    assert (seen["up"], seen["units"], seen["level"], seen["superpoints"]) == ("-y", "mm", False, "groups.npy")


def test_click_takes_negative_coordinates(run, write_room, analysis):
    room = write_room("room.npy")
    on, off = (room.middle_of(name) - [5, 5, 0] for name in ("stool", "table"))
    ran = run("click", "room.npy", ",".join(map(str, on)), "-n", ",".join(map(str, off)), "-o", "out", "--json")
    expected = sceneseg.Scene("room.npy", analysis).click([on], negative=[off])
    assert [item["points"] for item in json.loads(ran.out)["objects"]] == [len(expected.indices)]
    np.testing.assert_array_equal(sceneseg.load_result("out").objects[0].mask, expected.mask)


def test_find_lists_matches_or_says_that_there_are_none(run, write_room, monkeypatch):
    objects = true_result(write_room("room.npy")).objects
    monkeypatch.setattr(Scene, "find", lambda _, sentence: Matches(objects if sentence == "some things" else []))
    table = run("find", "room.npy", "some", "things", "--top", "2").out.splitlines()
    assert [line.split()[1] for line in table] == ["name", "cabinet", "stool"]
    nothing = run("find", "room.npy", "a horse", "--json", "-o", "out")
    assert not nothing.failed and json.loads(nothing.out)["objects"] == [] and "Nothing fits" in nothing.err


def test_demo_segments_a_generated_room(run, monkeypatch):
    monkeypatch.setattr("sceneseg.datasets.synthetic.demo_room", lambda: box_room(spacing=0.08))
    assert "sceneseg find" in run("demo", "--classes", "wall,floor").err
    assert len(sceneseg.load_result("sceneseg-demo").scan) == len(box_room(spacing=0.08).points)


def test_export_writes_each_output_but_not_over_its_source(run):
    true_result().save("out")
    assert not run("export", "out", "-o", "a.laz", "-o", "parts", "--colors", "object").failed
    assert len(np.unique(sceneseg.read_scan("a.laz").colors, axis=0)) == 6
    assert Path("parts/001_stool.ply").is_file()
    assert "never replaced" in run("export", "out", "-o", "out/labelled.ply", "--overwrite").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("segment absent.ply -o out", "absent.ply: no such file"),
        ("segment cut.npy -o out", "cut.npy: the file is truncated"),
        ("segment room.npy -o out --up sideways", "sideways"),
        ("segment room.npy -o out --superpoints cut.npy", "cut.npy"),
        ("segment room.npy -o out --classes absent.txt", "absent.txt: no such file"),
        ("segment room.npy -o out --workers 2", "--ray"),
        ("segment room.npy cut.npy -o out --frames .", "one scan"),
        ("segment room.npy cut.npy -o out --model absent", "not a model"),
        ("segment room.npy -o cut.npy", "cut.npy is a file"),
        ("click room.npy 1,2 -o out", "X,Y,Z"),
        ("export . -o out.las", "not a result"),
        pytest.param(f"segment room.npy -o {'x' * 300}", "x" * 300, id="a name that is too long"),
    ],
)
def test_bad_input_gives_one_message_and_no_result(words, cause, run, write_room):
    write_room("room.npy")
    Path("cut.npy").write_bytes(Path("room.npy").read_bytes()[:999])
    ran = run(*words.split())
    assert ran.failed and cause in ran.err and len(ran.err.splitlines()) == 1
    assert not ran.out and not Path("out").exists()


def test_names_stay_text_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    name = "[/bold]\x1b]0;x\a:smile:"
    with progress_bars():
        list(track([1, 2], name))
    print_objects(true_result(classes=[*CLASSES[:3], name, *CLASSES[4:]]).objects)
    out, err = capsys.readouterr()
    assert "[/bold] ]0;x :smile:" in out and "[/bold] ]0;x" in err and "\x1b]0" not in out + err


def test_a_name_that_the_terminal_cannot_encode_is_escaped(run, write_room, monkeypatch):
    write_room("room.npy")
    monkeypatch.setattr("sceneseg.scene.Scene.find", lambda *_: Matches(true_result(classes=["\u6905"] * 9).objects))
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert not run("find", "room.npy", "chair").failed
    assert b"\\u6905" in terminal.buffer.getvalue()


def test_view_takes_a_capture_for_a_scan(tmp_path):
    (tmp_path / "kitchen").mkdir()
    session = _make_session(write_flat(tmp_path / "kitchen", shots()), Options(up="z", units="m"), None, None, False)
    shown = session.describe()
    assert sorted(np.subtract(shown["high"], shown["low"])[:2]) == pytest.approx([3, 3.6], abs=0.2)
