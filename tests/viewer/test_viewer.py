"""What is drawn, what a camera sees of it, and the page's requests, without a browser."""

import base64
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from box_rooms import IDENTITY, box_mesh
from known_scene import ROOM, TRUE, KnownScene, labelled
from labelled_rooms import two_boxes

from sceneseg import Editor, Scan, load_result, read_scan
from sceneseg.cli.viewing import _make_session
from sceneseg.core.frame import Frame
from sceneseg.core.options import Options
from sceneseg.io.exports import FORMATS
from sceneseg.viewer import sight
from sceneseg.viewer.actions import Actions, View
from sceneseg.viewer.downloads import alone
from sceneseg.viewer.drawing import make_drawing
from sceneseg.viewer.session import Session

ABOVE = {"eye": [2.0, 1.84, 6], "target": [2.0, 1.85, 0], "width": 800, "height": 600, "cut": 9, "hidden": []}
TABLE, AROUND_TABLE = {"id": 2}, [[1.3, 1.4, 0.74], [2.7, 1.4, 0.74], [2.7, 2.3, 0.74], [1.3, 2.3, 0.74]]


def places(points, view=ABOVE):
    return (View.read({"view": view}).camera.project(np.array(points, float))[0] + 0.5).tolist()


def opened(make_editor, frame=IDENTITY):
    session = Session(ROOM.scan, frame, "room.ply", make_editor)
    session.open()
    session.wait()
    actions = Actions(session)
    actions.run("state", {})
    return actions


@pytest.fixture
def actions():
    return opened(lambda: Editor(KnownScene()))


def lasso(actions, mode, corners=AROUND_TABLE, item=None, **request):
    request = {"mode": mode, "corners": places(corners), "radius": 0, "view": ABOVE, "item": item} | request
    answer = actions.run("stroke", request)
    assert answer["tone"] == "good", answer["message"]
    return next(each for each in actions.session.editor.items if each.id == answer["select"]["id"]).mask


def test_a_stroke_takes_what_is_seen_unless_it_reaches_behind(actions):
    x, y, z = ROOM.points.T
    under_table = (abs(x - 2) < 0.5) & (abs(y - 1.85) < 0.25) & (z < 0.1)
    seen = lasso(actions, "new")
    assert seen[TRUE["table"]].all() and seen[under_table].mean() < 0.05 and not seen[TRUE["stool"]].any()
    assert lasso(actions, "new", through=True)[under_table].all()


@pytest.mark.parametrize("view", [ABOVE | {"cut": 0.5}, ABOVE | {"hidden": [2]}])
def test_a_stroke_passes_what_is_cut_off_or_hidden(actions, view):
    for through in (False, True):
        mask = lasso(actions, "new", view=view, through=through)
        assert mask.sum() > 400 and not mask[TRUE["table"]].any()


@pytest.mark.parametrize(("mode", "is_left"), [("remove", False), ("keep", True), ("split", True)])
def test_a_lasso_cuts_through_a_superpoint(actions, mode, is_left):
    mask = lasso(actions, mode, [[1.3, 1.4, 0.74], [2, 1.4, 0.74], [2, 2.3, 0.74], [1.3, 2.3, 0.74]], TABLE)
    clear = abs(ROOM.points[:, 0] - 2) > 0.02
    assert np.array_equal(mask[clear], (TRUE["table"] & ((ROOM.points[:, 0] < 2) == is_left))[clear])


def test_a_brush_takes_a_band(actions):
    metres = 5.26 / View.read({"view": ABOVE}).camera.intrinsics[0]
    mask = lasso(actions, "new", [[1.7, 1.85, 0.74], [2.3, 1.85, 0.74]], radius=20)
    distances = np.linalg.norm(ROOM.points - ROOM.points.clip([1.7, 1.85, 0.74], [2.3, 1.85, 0.74]), axis=1) / metres
    assert mask[distances < 18].all() and not mask[(distances > 22) & TRUE["table"]].any()


@pytest.mark.parametrize("number", range(4))
def test_an_object_is_shown_from_inside_the_room_with_nothing_before_it(actions, number):
    outside = ABOVE | {"eye": [2, -6, 1], "cut": 1.0}
    view = outside | actions.run("focus", {"item": {"id": number}, "view": outside})
    tags = {tag["id"]: tag for tag in actions.run("tags", {"view": view})["tags"]}
    assert tags[number]["area"] > 10_000 and view["eye"][0] > 0 and view["eye"][1] > 0
    [place] = places([tags[number]["at"]], view)
    assert actions.run("click", {"mode": "select", "place": place, "view": view})["select"] == {"id": number}


def test_a_thing_under_a_table_is_seen_from_the_side():
    discs = make_drawing(ROOM.scan, IDENTITY).discs
    own = np.linalg.norm(discs.xyz - [2, 1.85, 0], axis=1) < 0.15
    eye, target = sight.best_view(discs, np.ones(len(own), bool), own, 1.3)
    disc = sight.disc_at(discs, np.ones(len(own), bool), sight.page_camera(eye, target, 400, 300), np.array([200, 150]))
    assert np.linalg.norm(discs.xyz[disc] - target) < 0.25


def test_a_page_gets_only_what_has_changed(actions):
    def numbers(text):
        return np.frombuffer(base64.b64decode(text), "<u4")

    first = actions.run("state", {})["state"]["labels"]
    assert actions.run("state", {"version": first["version"]})["state"]["labels"] is None
    actions.run("rename", {"item": TABLE, "name": "desk"})
    later = actions.run("delete", {"item": {"id": 1}, "version": first["version"]})["state"]["labels"]
    assert [entry["name"] for entry in later["items"]] == ["desk"] and later["ids"] == [0, 2, 3, -2, -3]
    assert "rooms" in first and "rooms" not in later
    codes = numbers(first["codes"]).copy()
    codes[numbers(later["at"])] = numbers(later["codes"])
    assert np.array_equal(codes, numbers(actions.run("state", {})["state"]["labels"]["codes"]))
    assert (TRUE["table"] | TRUE["stool"])[actions.session.listing.drawing.rows[numbers(later["at"])]].all()
    restored = actions.run("undo", {"version": later["version"]})["state"]["labels"]
    assert restored["items"] == [first["items"][1]] and restored["ids"] == first["ids"]


def test_every_format_is_described(actions):
    formats = actions.session.describe()["formats"]
    assert [each["name"] for each in formats] == list(FORMATS)
    assert all(len(each["text"].split()) > 3 for each in formats)


def test_the_folder_loads_as_the_viewer_shows_it_without_a_save(tmp_path):
    actions = opened(lambda: Editor(KnownScene(), tmp_path))
    for name, request in [("rename", {"item": TABLE, "name": "desk"}), ("vocabulary", {"classes": "stool"})]:
        actions.run(name, request)
        actions.session.wait()
        assert [item.name for item in load_result(tmp_path).objects] == [
            item.name for item in actions.session.editor.result.objects
        ]


def test_the_scan_is_drawn_again_in_the_frame_that_the_analysis_finds():
    actions = opened(lambda: Editor(KnownScene()), replace(IDENTITY, scale=0.3))
    assert actions.session.describe()["high"][2] > 2.3


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "embeddings"])  # these labels have none
def test_every_format_can_be_downloaded(actions, format):
    if format == "ifc":
        pytest.importorskip("ifcopenshell")
    name, content = actions.download({"format": format})
    assert name.startswith("room-labelled.") and len(content) > 100
    assert format != "objects" or "002_table.ply" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def test_a_textured_object_is_exported_alone(tmp_path):
    result = two_boxes()
    single = alone(result, result.objects[1])
    assert len(single.scan.faces) == len(single.scan.texture.uv) == 12 and [item.id for item in single.objects] == [1]
    assert len(read_scan(single.export(tmp_path / "one.glb")).faces) == 12


def test_a_mesh_is_drawn_as_its_triangles_with_their_places_in_the_texture():
    scan = two_boxes().scan
    drawing, order = make_drawing(scan, IDENTITY), np.argsort(scan.texture.image, kind="stable")
    assert np.array_equal(drawing.rows[drawing.triangles], scan.faces[order])
    assert np.array_equal(drawing.vertices["uv"][drawing.triangles], scan.texture.uv[order])


def test_a_large_face_can_be_clicked_far_from_its_corners():
    vertices, faces = box_mesh((0, 0, 0), (2, 2, 2))
    discs = make_drawing(Scan(vertices, faces=faces), IDENTITY).discs
    camera = sight.page_camera(np.array([1, 0.99, 6]), np.array([1, 1, 0]), 400, 300)
    disc = sight.disc_at(discs, np.ones(len(discs.xyz), bool), camera, np.array([200, 150]))
    np.testing.assert_allclose(discs.xyz[disc], [1, 1, 2], atol=0.05)


def test_survey_coordinates_and_bad_rows_are_drawn_near_the_origin():
    frame = Frame(np.array([5e5, 5.4e6, 100]), np.eye(3), 1.0)
    points = frame.to_file(ROOM.points)
    points[3] = np.nan
    discs = make_drawing(Scan(points), frame, max_discs=3000).discs
    assert 1000 < len(discs.rows) <= 3000 and 3 not in discs.rows
    np.testing.assert_allclose(discs.xyz, ROOM.points[discs.rows], atol=1e-5)


def test_the_page_lists_rooms():
    labels = opened(lambda: Editor(labelled(list(TRUE.items())))).run("state", {})["state"]["labels"]
    [room] = labels["rooms"]
    assert room["area"] == pytest.approx(3.6 * 2.9, abs=0.4) and labels["items"][2]["room"] == 0


@pytest.mark.parametrize("opened_as", ["out", "room.npy"])
def test_the_command_never_guesses_a_saved_frame_again(tmp_path, monkeypatch, opened_as):
    frame, scan = replace(IDENTITY, scale=0.37), Scan(ROOM.points / 0.37)
    np.save(tmp_path / "room.npy", scan.points)
    replace(labelled([], scan), frame=frame).save(tmp_path / "out")
    scales = []
    monkeypatch.setattr("sceneseg.scene.Scene", lambda *_, frame: scales.append(frame.scale) or KnownScene())
    session = _make_session(tmp_path / opened_as, Options(), None, tmp_path / "out", False)
    session.open()
    session.load_model()
    session.close()
    assert scales == [0.37] and session.describe()["high"][2] == pytest.approx(2.4, abs=0.05)
