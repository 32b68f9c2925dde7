"""The page in Chromium, used as a person would."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from box_rooms import IDENTITY
from known_scene import ROOM, TRUE, KnownScene, labelled
from labelled_rooms import two_boxes
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from two_rooms import two_rooms

from sceneseg import Editor, SceneSegError, load_result, read_scan
from sceneseg.viewer.server import Server
from sceneseg.viewer.session import Session

NAME = "<img src=x onerror=alert(1)>"
FLAGS = (
    "--use-angle=swiftshader --enable-unsafe-swiftshader --disable-gpu-compositing --disable-quic --no-first-run "
    "--disable-sync --disable-background-networking --disable-component-update"
)
COMMAND = sys.executable, "-c", "from sceneseg.cli.app import main; main()"
PATIENCE = 90_000  # milliseconds; the first run compiles kernels, and WebGL is drawn in software
CABINET, STOOL, TABLE, PICTURE = map(ROOM.middle_of, TRUE)
JOINED = [("table", TRUE["table"] | TRUE["stool"]), ("cabinet", TRUE["cabinet"])]  # and the picture is missed


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=chromium, args=FLAGS.split()))
        browser.close()


class Tab:
    def __init__(self, page, url):
        self.page, self.url, self.errors = page, url, []
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on(
            "request", lambda request: request.url.removeprefix("blob:").startswith(url) or self.errors.append(request)
        )
        page.set_default_timeout(PATIENCE)
        page.goto(url)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def wait(self):
        self["body:not([aria-busy=true])"].wait_for()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def button(self, name):
        self.page.get_by_role("button", name=re.compile(f"^{name}")).first.click()
        self.wait()

    def choose(self, number):
        self[f'#objects [data-id="{number}"]'].click()
        self.wait()

    def enter(self, selector, text):
        self[selector].fill(text)
        self.press("Enter")

    def look(self, eye, target):
        self.page.evaluate("async (pose) => (await import('./camera.js')).camera.flyTo(...pose)", [eye, target])

    def place(self, point):
        """Where a point of the scan is in the window."""
        script = "async (point) => (await import('./camera.js')).camera.project(point)"
        x, y = self.page.evaluate(script, [float(value) for value in point])
        box = self["#scan"].bounding_box()
        return box["x"] + x, box["y"] + y

    def click(self, point, key=None):
        with self.holding(key):
            self.page.mouse.click(*self.place(point))

    def drag(self, *points, key=None):
        with self.holding(key):
            self.page.mouse.move(*self.place(points[0]))
            self.page.mouse.down()
            for point in points[1:]:
                self.page.mouse.move(*self.place(point))
            self.page.mouse.up()

    @contextmanager
    def holding(self, key):
        if key:
            self.page.keyboard.down(key)
        yield
        if key:
            self.page.keyboard.up(key)
        self.wait()

    def pixels(self, point, reach=3):
        x, y = self.place(point)
        shot = self.page.screenshot(clip={"x": x - reach, "y": y - reach, "width": 2 * reach, "height": 2 * reach})
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int).reshape(-1, 3)

    def pink(self, point):
        """The share of the pixels around a point that show the selection."""
        red, green, blue = self.pixels(point).T
        return ((red > green + 25) & (blue > green + 25)).mean()

    def says(self, text):
        expect(self["#message"]).to_contain_text(text)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def visit(browser, stack):
    """Opens a tab. Afterwards no tab has had an error, or asked another server for anything."""
    tabs = []

    def visit(url, ready=True):
        page = stack.enter_context(browser.new_page(viewport={"width": 1000, "height": 560}, reduced_motion="reduce"))
        tabs.append(tab := Tab(page, url))
        if ready:
            expect(tab["#next"]).to_be_enabled()
        return tab

    yield visit
    assert not [error for tab in tabs for error in tab.errors]


@pytest.fixture
def view(visit, stack):
    """Starts a viewer, and gives a tab and the editor."""

    def view(source):
        editor = Editor(source)
        session = Session(editor.scan, IDENTITY, "<b>room.ply", lambda: editor)
        server = stack.enter_context(Server(session, port=0))
        session.open()
        session.wait()
        return visit(server.url), editor

    return view


def from_above(tab):
    tab.look([1.8, 1.4, 6], [1.8, 1.45, 0])


def mask_of(editor, name):
    [item] = [item for item in editor.items if item.name == name]
    return item.mask


def test_a_piece_of_wall_is_never_all_walls(view):
    tab, editor = view(labelled(JOINED))
    tab.look([1.2, 2.5, 1.5], [1.2, 0, 1.5])
    tab.click([1.15, 0, 1.45])
    expect(tab["#review"]).to_have_text("a proposal")
    assert tab.pink([1.15, 0, 1.45]) > 0.9
    tab.press("Escape")
    assert tab.pink([1.15, 0, 1.45]) == 0
    tab.click([1.15, 0, 1.45])
    tab.click([2, 0, 1.5], "Shift")
    tab.click([2, 0, 1.5], "Control")
    tab.enter("#name", NAME)
    assert TRUE["picture"][editor.result.reviewed].mean() > 0.9
    piece = mask_of(editor, NAME)
    expect(tab["#tags .selected"]).to_contain_text(NAME)
    assert tab["img"].count() == tab["h1 b"].count() == 0

    tab.enter("#name", "wall")
    tab.enter("#name", "poster")
    assert np.array_equal(mask_of(editor, "poster"), piece)
    tab.button("Merge")
    tab.click([2, 0, 1.5])
    tab.says("That is no object")
    tab.press("Escape")
    tab.enter("#name", "map")
    tab.press("Control+z")  # straight after Enter in the Name box
    tab.says("Undone: rename poster to map")
    expect(tab["#name"]).to_have_value("poster")


def test_brush_lasso_and_box_part_what_the_model_joined(view):
    tab, editor = view(KnownScene(JOINED))
    from_above(tab)
    tab.click(TABLE)
    tab.click(CABINET, "Control")
    tab.says("That is not on table 0")
    assert editor.result.reviewed is None

    tab.press("l", "4")
    for corner in ([2.4, 0.4, 0.3], [3.3, 0.4, 0.3], [3.3, 1.2, 0.3], [2.4, 1.2, 0.3]):
        tab.click(corner)
    tab["#through"].check()
    tab.press("Enter")
    tab.says(f"Split off table 2. Give it a name. Took {TRUE['stool'].sum()} points from table 0.")
    assert editor.result.reviewed is None
    tab.enter("#name", "stool")
    assert np.array_equal(mask_of(editor, "stool"), TRUE["stool"])

    tab.press("t", "b", "5")
    expect(tab["#through"]).not_to_be_checked()
    tab.drag([2.2, 1.7, 0.74], STOOL)
    tab.says("Left alone, as reviewed")
    new = mask_of(editor, "object")
    assert new[TRUE["table"]].any() and not new[TRUE["stool"]].any()
    tab.press("x")
    tab.drag([1.3, 1.45, 0.74], [2.7, 2.3, 0.74], key="Control")
    assert not mask_of(editor, "object")[TRUE["table"]].any()
    tab.button("Next")
    expect(tab["#tools [aria-pressed=true]"]).to_contain_text("Select")


def test_tabs_share_the_labels_and_nothing_else(view, visit):
    one, editor = view(KnownScene())
    two = visit(one.url)
    one.choose(0)
    one["#name"].fill("chest")
    two.choose(1)
    two.button("Merge")
    one.press("Enter")
    expect(two['#objects [data-id="0"]']).to_contain_text("chest")
    expect(two["#name"]).to_have_value("stool")
    two.choose(2)  # a choice in the list completes the merge
    assert [item.name for item in editor.result.objects] == ["chest", "stool", "picture"]
    two.button("Undo")
    expect(one['#objects [data-id="2"]']).to_be_visible()


def test_the_selection_shows_through_and_what_is_hidden_is_said(view):
    def shows_the_room():
        stage = tab["#stage"].bounding_box()
        corners = map(tab.place, [(0, 0, 0), (3.6, 0, 2), (0, 2.9, 2), (3.6, 2.9, 0)])
        return all(0 < x - stage["x"] < stage["width"] and 0 < y - stage["y"] < stage["height"] for x, y in corners)

    tab, _ = view(KnownScene())
    assert shows_the_room()
    expect(tab["#tags"]).to_contain_text("table")
    tab.choose(0)
    assert tab.pink(CABINET - [0, 0, 0.1]) > 0.9
    tab.choose(2)
    tab.look([2, 7, 2.2], [2, 1.85, 0.74])
    assert 0.3 < tab.pink(TABLE) < 0.6
    expect(tab["#tags span"]).to_have_text(["table 2"])
    from_above(tab)
    tab["#cut"].press("Home")  # down to the floor
    assert tab.pink(TABLE) > 0.9

    tab.look([2, 7, 2.2], [2, 12, 2])
    tab.press("Escape")
    tab.button("Whole room")
    assert shows_the_room()
    tab.page.get_by_label("table", exact=True).uncheck()
    tab.button("Photo")
    expect(tab["#hidden-note"]).to_contain_text("Hidden: table.")
    expect(tab["#tags"]).not_to_contain_text("table")
    tab.button("Only table")
    expect(tab["#hidden-note"]).to_contain_text("Only table shown.")
    expect(tab.page.get_by_label("table", exact=True)).to_be_checked()
    expect(tab["#tags span"]).to_have_text(["table"])


def many_stools():
    """42 of them, then a table."""
    x, y, z = ROOM.points.T
    tiles = [("stool", (z < 0.02) & (x // 0.4 == i) & (y // 0.4 == j)) for i in range(1, 8) for j in range(1, 7)]
    return labelled([*tiles, ("table", TRUE["table"])])


def test_the_list_follows_the_scene_and_filters(view):
    tab, _ = view(many_stools())
    from_above(tab)
    row = tab['#objects [data-id="42"]']
    expect(row).not_to_be_in_viewport()
    tab.click(TABLE)
    expect(row).to_be_in_viewport()
    expect(row).to_contain_text(re.compile(r"42table1\.\d\d \S 0\.\d\d \S 0\.\d\d80%"))
    expect(tab["#objects .group"].first).to_contain_text("m²")
    tab["#filter"].fill("7")
    expect(tab["#objects [data-id]"]).to_have_count(2)  # with the selection
    assert not re.search(r"\.\d{3}", tab["body"].inner_text())
    facts, name = tab["#facts"].bounding_box(), tab["#name"].bounding_box()
    assert facts["y"] + facts["height"] <= name["y"] and not tab["#name"].get_attribute("title")  # nothing covers them


def test_a_search_opens_at_its_best_match_and_next_goes_on_after_a_deletion(view):
    tab, _ = view(many_stools())
    matches = tab["#matches li"]
    tab.enter("#sentence", "stools")
    matches.nth(19).click()
    expect(matches.first).not_to_be_in_viewport()
    tab.enter("#sentence", "stool")
    expect(matches.first).to_be_in_viewport()
    tab.choose(20)
    tab.press("Delete", "n")
    expect(tab["#subject"]).to_have_text("stool 21")
    tab.press("Enter")
    tab.says("Accepted stool 21.")
    expect(tab["#subject"]).to_have_text("stool 22")


def test_an_edit_is_drawn_and_listed_without_touching_the_rest(view):
    def is_green(point):
        red, green, _ = tab.pixels(point).mean(0)
        return green > red + 20

    tab, _ = view(KnownScene())
    from_above(tab)
    tab["#names"].uncheck()
    tab.button("Reviewed")
    tab.click(TABLE)
    untouched = tab['#objects [data-id="0"]'].element_handle()
    tab.page.evaluate("""() => {
        const gl = document.querySelector("#scan").getContext("webgl2");
        window.sent = 0;
        for (const name of ["bufferData", "bufferSubData"]) {
            const send = gl[name].bind(gl);
            gl[name] = (...values) => {
                sent += values.find(ArrayBuffer.isView).length;
                send(...values);
            };
        }
    }""")
    tab.enter("#name", "desk")
    tab.press("Escape")
    assert is_green(TABLE) and not is_green(CABINET - [0, 0, 0.01])
    assert 0 < tab.page.evaluate("sent") < len(ROOM.points) / 2 and untouched.evaluate("(row) => row.isConnected")
    expect(tab["#objects .name"]).to_have_text(["cabinet", "stool", "desk", "picture", "wall", "floor"])
    tab.button("Undo")
    assert not is_green(TABLE)


def test_rooms_and_openings_are_shown(view):
    tab, _ = view(two_rooms())
    expect(tab["#objects .group"]).to_contain_text(["bedroom 0 · 12", "kitchen 1 · 7.5"])
    tab["#rooms"].check()
    expect(tab["#tags .room"]).to_contain_text(["bedroom", "kitchen"])
    expect(tab["#tags .opening"]).to_have_count(3)
    expect(tab["#tags"]).to_contain_text(re.compile(r"window 1\.[34]\d m"))
    assert (abs(tab.pixels([1.7, 3, 0.9], reach=6) - [242, 193, 78]).max(1) < 20).any()  # the window's lower edge


def test_search_vocabulary_and_export(view, tmp_path):
    tab, _ = view(KnownScene())
    tab.enter("#sentence", "the stool")
    tab.says("1 found")
    stage = tab["#stage"].bounding_box()
    assert abs(tab.place([2.8, 0.8, 0.22])[0] - stage["x"] - stage["width"] / 2) < 15
    tab.button("Export it")
    with tab.page.expect_download() as download:
        tab.button("Labelled points or mesh")
    assert download.value.suggested_filename == "b_room-stool_1.ply"
    download.value.save_as(tmp_path / "stool.ply")
    assert np.array_equal(read_scan(tmp_path / "stool.ply").points, ROOM.points[TRUE["stool"]])
    tab.enter("#classes", "stool, table")
    tab.says("Nothing was named cabinet, picture")
    expect(tab["#message"]).to_have_class("warning")


def test_everything_is_reviewed_only_when_it_is(view):
    result = labelled(JOINED)
    tab, editor = view(replace(result, semantic=np.where(TRUE["picture"], -1, result.semantic).astype(np.int32)))
    tab.press(*["Enter"] * 5)
    expect(tab["#subject"]).to_have_text("All unlabelled")
    expect(tab["#tally"]).to_have_text("4 of 5 reviewed")
    tab.press("Delete", "n")
    tab.says("Everything is reviewed")
    assert editor.result.reviewed.all()


def test_a_mesh_is_shown_with_its_texture(view):
    result = two_boxes()
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:32, :, 0] = stripes[32:, :, 2] = 255  # red above blue
    corners = result.scan.points[result.scan.faces]
    low, high = corners[:12].min((0, 1)), corners[:12].max((0, 1))
    uv = ((corners - low) / (high - low))[..., :2].astype(np.float32)
    texture = replace(result.scan.texture, images=(stripes,), image=np.zeros(len(uv), int), uv=uv)
    tab, _ = view(replace(result, scan=replace(result.scan, texture=texture)))
    tab.button("Photo")
    tab["#names"].uncheck()
    tab.page.wait_for_function(
        "() => performance.getEntriesByType('resource').some((r) => r.name.includes('textures'))"
    )
    middle = (low + high) / 2
    tab.look([middle[0], middle[1] - 0.1, high[2] + 4], middle.tolist())
    assert abs(tab.pixels(low + (high - low) * [0.5, 0.75, 1]) - [255, 0, 0]).max() < 8
    assert abs(tab.pixels(low + (high - low) * [0.5, 0.25, 1]) - [0, 0, 255]).max() < 8


def test_a_failed_download_is_reported_and_can_be_tried_again(visit, stack):
    def make_editor():
        if errors:
            raise errors.pop()
        return Editor(KnownScene())

    errors = [SceneSegError("Cannot download the image model.")]
    session = Session(ROOM.scan, IDENTITY, "room", make_editor)
    tab = visit(stack.enter_context(Server(session, port=0)).url, ready=False)
    expect(tab["#banner"]).to_contain_text("Analysing")
    session.open()
    expect(tab["#banner"]).to_contain_text("Cannot download the image model.")
    tab.button("Try again")
    expect(tab["#tally"]).to_have_text("0 of 6 reviewed")
    expect(tab["#banner"]).to_be_hidden()


def test_the_command_keeps_an_undo_through_a_kill_and_saves_when_its_terminal_closes(visit, stack, tmp_path):
    def start():
        line = [*COMMAND, "view", str(tmp_path), "--port=0"]
        process = stack.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        url = process.stdout.readline().removeprefix("Open ").strip()
        assert url.startswith("http://127.0.0.1:")
        return visit(url), process

    labelled(JOINED).save(tmp_path)
    tab, process = start()
    tab.choose(1)
    tab.button("Delete")
    tab.button("Save")
    tab.says("Saved in")
    tab.button("Undo")
    process.kill()
    expect(tab["#banner"]).to_contain_text("does not answer")
    tab.page.close()
    assert [item.name for item in load_result(tmp_path).objects] == ["table", "cabinet"]
    subprocess.run([*COMMAND, "export", tmp_path, "-o", tmp_path / "exported.csv"], check=True)
    assert "cabinet" in (tmp_path / "exported.csv").read_text()

    tab, process = start()
    tab.button("Redo")
    tab.says("Redone: delete cabinet")
    tab.button("Undo")
    tab.choose(0)
    tab.enter("#name", "bench")
    process.send_signal(signal.SIGHUP)
    assert process.wait(120) == 0
    assert "bench" in (tmp_path / "objects.csv").read_text()
