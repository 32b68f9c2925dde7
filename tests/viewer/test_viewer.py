"""The viewer's actions and what they draw, without a browser."""

import io
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from box_rooms import IDENTITY, box_mesh
from known_scene import ROOM, TRUE, KnownScene

from sceneseg import Editor, Scan
from sceneseg.core.frame import Frame
from sceneseg.io.exports import FORMATS
from sceneseg.viewer.app import Viewer
from sceneseg.viewer.panels import CLICK_MODES
from sceneseg.viewer.points import display_points

DOWN = np.array([0.0, 0, -1])


@pytest.fixture
def viewer(tmp_path):
    viewer = Viewer(ROOM.scan, IDENTITY, "<b>room</b>.ply", port=0)
    viewer.start(lambda: Editor(KnownScene(), tmp_path))
    yield viewer
    viewer.close()


def act(action, *arguments):
    """Through the viewer's queue, as from a page. A direct call would race with the redraws that it sets off."""
    action.__self__.submit(action, *arguments).result()


def click(viewer, name, mode=None):
    origin = ROOM.middle_of(name) - 5 * DOWN if name else np.full(3, 50.0)
    act(viewer.click, origin, DOWN, mode)


def test_clicks_select_refine_merge_and_split(viewer):
    click(viewer, "table")
    assert viewer.selected.name == viewer.panels.name.value == "table"
    click(viewer, "stool", CLICK_MODES[1])
    assert np.array_equal(viewer.selected.mask, TRUE["table"] | TRUE["stool"])
    act(viewer.change, "Split")
    click(viewer, "stool")
    assert np.array_equal(viewer.selected.mask, TRUE["stool"])
    act(viewer.change, "Merge")
    click(viewer, None)
    assert "Merge cancelled" in viewer.panels.status.content
    act(viewer.change, "Merge")
    click(viewer, "cabinet")
    assert np.array_equal(viewer.selected.mask, TRUE["stool"] | TRUE["cabinet"])
    click(viewer, None)
    assert viewer.selected is None and len(viewer.editor.result.objects) == 3


def test_what_is_hidden_or_cut_off_cannot_be_clicked(viewer):
    rows = viewer.canvas.points.rows
    act(viewer.toggle, "table")
    assert np.array_equal(~viewer.canvas.visible, TRUE["table"][rows] | (ROOM.points[rows, 2] > 2.1))
    click(viewer, "table")
    assert not viewer.editor.result.objects[2].mask[viewer.selected.indices].any()
    viewer.panels.only.value = "stool"
    viewer.wait()
    act(viewer.search, "")
    assert np.array_equal(viewer.canvas.visible, TRUE["stool"][rows])


def test_search_heats_its_matches_and_an_empty_one_clears_them(viewer):
    act(viewer.search, "the stool")
    assert viewer.selected.name == "stool" and viewer.panels.coloring.value == "search heat"
    act(viewer.search, "  ")
    assert viewer.selected is None and viewer.panels.coloring.value == "class"


def test_names_and_errors_reach_the_page_as_text(viewer):
    click(viewer, "table")
    act(viewer.rename, "<img src=x>")
    viewer.submit(viewer.search, "x" * 2000).result()
    assert "Shorten it" in viewer.panels.status.content
    act(viewer.search, "<script>")
    for html in (viewer.panels.legend.content, viewer.panels.status.content):
        assert "&lt;" in html and "<img" not in html and "<script" not in html


def test_the_review_loop_ends(viewer):
    for _ in viewer.editor.items:
        act(viewer.next_object)
        act(viewer.rename, viewer.panels.name.value)
    act(viewer.next_object)
    assert viewer.editor.result.reviewed.all() and "Everything is reviewed" in viewer.panels.status.content


def test_every_format_downloads(viewer):
    files = {}
    client = SimpleNamespace(send_file_download=lambda name, content, **_: files.update({name: content}))
    for name in FORMATS:
        act(viewer.download, name, client)
    assert len(files) == len(FORMATS) and all(files.values()) and not any("<" in name for name in files)
    assert len(zipfile.ZipFile(io.BytesIO(list(files.values())[-1])).namelist()) >= len(TRUE)


def test_a_large_scan_far_from_the_origin_is_thinned_and_stays_exact():
    origin = np.array([5e5, 4e6, 100])
    scan = Scan(np.vstack([ROOM.points + origin, [[np.nan] * 3]]))
    points = display_points(scan, frame := Frame(origin, np.eye(3), 1.0), budget=3000)
    assert 1000 < len(points.xyz) <= 3000
    assert np.abs(frame.to_file(points.xyz) - scan.points[points.rows]).max() < 1e-5


def test_a_coarse_mesh_is_filled_and_a_ray_hits_its_near_side():
    vertices, faces = box_mesh((0, 0, 0), (1, 1, 1))
    points = display_points(Scan(vertices, faces=faces), IDENTITY)
    hit = points.hit(np.array([0.5, 0.4, 3]), DOWN, np.ones(len(points.xyz), bool))
    assert np.allclose(points.xyz[hit], [0.5, 0.4, 1], atol=0.03)
