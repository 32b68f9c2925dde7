"""The whole loop in a real browser, against `sceneseg view` with the shipped network."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from known_scene import ROOM, TRUE
from playwright.sync_api import expect, sync_playwright
from tiny_image_model import write_image_model

from sceneseg import load_result, read_scan
from sceneseg.network.model import DEFAULT_FOLDER

NAME = "<img src=x onerror=alert(1)>"
FLAGS = (
    "--use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update"
)
PATIENCE = 180_000  # milliseconds; the first run compiles kernels, and WebGL is drawn in software


@pytest.fixture
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=chromium, args=FLAGS.split()))
        browser.close()


@contextmanager
def viewing(browser, *arguments):
    """A page on a new `sceneseg view`, and that process. It is killed afterwards, as by a crash."""
    line = [sys.executable, "-c", "from sceneseg.cli.app import main; main()", "view", *map(str, arguments), "--port=0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().removeprefix("Open ").strip()
            assert url.startswith("http://127.0.0.1:")
            with browser.new_page(viewport={"width": 1000, "height": 600}) as page:
                page.set_default_timeout(PATIENCE)
                page.goto(url)
                expect(page.get_by_text("Drag to turn")).to_be_visible()
                yield page, process
        finally:
            process.kill()


def field(page, label):
    return page.locator(f"xpath=//label[.='{label}']/following::input[1]")


def enter(page, label, text, answer):
    field(page, label).fill(text[:-1])
    page.keyboard.type(f"{text[-1]}\n")  # faster than viser sends keystrokes
    expect(page.get_by_text(answer)).to_be_visible()


def press(page, button, answer):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_text(answer)).to_be_visible()


def click(page, offset, answer, *keys):
    """Click `offset` pixels from the middle of the 3D view, and return the size of what is then selected."""
    canvas = page.locator("canvas[data-engine]")
    box = canvas.bounding_box()
    before = page.get_by_text("Selected:").inner_text()
    canvas.click(position={"x": box["width"] / 2 + offset[0], "y": box["height"] / 2 + offset[1]}, modifiers=keys)
    expect(page.get_by_text(answer)).to_be_visible()
    expect(page.get_by_text("Selected:")).not_to_have_text(before)
    return int(re.search(r"[\d,]+", page.get_by_text("Selected:").inner_text())[0].replace(",", ""))


def test_label_crash_restart_and_export(browser, tmp_path):
    scan, model = tmp_path / "room.npy", shutil.copytree(DEFAULT_FOLDER, tmp_path / "model")
    np.save(scan, np.hstack([ROOM.points, ROOM.colors]))
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"trusted": True}))  # so that it names without images
    image_model = write_image_model(tmp_path / "image")
    options = "--up=z", "--units=m", "--no-level", "--quality=fast", "--image-model", image_model

    with viewing(browser, scan, "--model", model, *options) as (page, _):
        enter(page, "Search", "the floor", "1 found")
        on_table, on_floor = (0, -18), (-60, 45)
        table = click(page, on_table, "Shift-click what is missing.")
        grown = click(page, on_floor, "Added", "Shift")
        refined = click(page, on_floor, "Removed", "Control")
        assert table < grown > refined
        enter(page, "Name", NAME, f"Accepted as {NAME}")
        press(page, "Undo", "Undone: rename")
        expect(field(page, "Name")).not_to_have_value(NAME)
        press(page, "Redo", "Redone: rename")
        with browser.new_page(viewport={"width": 1000, "height": 300}) as second:
            second.goto(page.url)
            expect(field(second, "Name")).to_have_value(NAME)
        assert page.locator("img[src=x]").count() == 0

    with viewing(browser, scan, *options) as (page, process):  # under another model
        expect(page.get_by_text(re.compile(r"^1 of \d+ reviewed"))).to_be_visible()
        page.get_by_role("button", name=NAME[:20]).click()
        expect(page.get_by_text(f"Selected: {refined:,} points")).to_be_visible()
        page.get_by_role("tab", name="Export").click()
        with page.expect_download() as download:
            press(page, "Download", "Sent room-labelled.ply")
        download.value.save_as(tmp_path / "download.ply")
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0

    result = load_result(tmp_path / "room_labels")
    [item] = [item for item in result.objects if item.name == NAME]
    assert len(item.indices) == refined and item.mask[TRUE["table"]].mean() > 0.5
    assert np.array_equal(result.reviewed, item.mask)
    fields = read_scan(tmp_path / "download.ply").fields
    assert np.array_equal(fields["scalar_reviewed"], item.mask)
    assert np.array_equal(fields["scalar_instance"], result.instance)
