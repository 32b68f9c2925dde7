"""Every call of the Python API, on each size of scan."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import sceneseg
from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg.editing.editor import Editor

EXPORTS = ("labels.laz", "labels.glb", "plan.svg")


def run(workspace: Workspace, meter: Meter) -> None:
    analyze = partial(sceneseg.analyze, model=workspace.model, device=workspace.device)
    meter.heading("The API in a new process, small scan")
    scene = meter.first("first analyze, loading the network", partial(analyze, workspace.scan_file("small")))
    meter.first("first segment, loading the image model", scene.segment)
    meter.first("first sentence, loading the text model", lambda: scene.find("the striped harpsichord"))
    for size in workspace.sizes:
        workspace.empty_cache()
        _scan(workspace, meter, size, partial(analyze, workspace.scan_file(size)))


def _scan(workspace: Workspace, meter: Meter, size: str, analyze: Callable[[], sceneseg.Scene]) -> None:
    meter.heading(f"The API, {size} scan: {len(sceneseg.read_scan(workspace.scan_file(size))):,} points")
    meter.first("file to named objects", lambda: analyze().segment())
    scene = meter.first("analyze, from the disk cache", analyze)
    result = meter.first("segment, from the disk cache", scene.segment)
    _prompts(meter, scene, size)
    _edits(meter, Editor(scene, workspace.new_folder()), scene.scan.points)
    _files(meter, result, workspace.new_folder())


def _prompts(meter: Meter, scene: sceneseg.Scene, size: str) -> None:
    points = scene.scan.points[np.isfinite(scene.scan.points).all(1)]
    point, rng = points[len(points) // 2], np.random.default_rng(list(size.encode()))
    nearby = points[np.argsort(np.square(points - point).sum(1))[:5000:1000]]
    meter.first("segment with another vocabulary", lambda: scene.segment("scannet200"))
    meter.first("proposals", scene.proposals)
    meter.warm("a click", lambda: scene.click(rng.choice(points, 1)))
    clicked = meter.warm("three clicks and two negative ones", lambda: scene.click(nearby[:3], negative=nearby[3:]))
    meter.first("suggest names for a clicked object", lambda: scene.suggest_names(clicked))
    meter.warm(
        "a new sentence, with a noun never embedded",
        lambda: scene.find(f"the red {''.join(rng.choice(list('aeioklmnt'), 9))} by the window"),
    )
    meter.warm("a sentence of known words", lambda: scene.find("the chair by the window"))


def _edits(meter: Meter, editor: Editor, points: np.ndarray) -> None:
    """What the viewer does for each gesture, with the write to disk and without the drawing."""
    if largest := max(editor.result.objects, key=lambda item: len(item.indices), default=None):
        point = points[largest.indices[0]]
        item = meter.first("edit: rename", lambda: editor.rename(largest, "sideboard"))
        meter.first("edit: split", lambda: editor.split(item, point))
        meter.first("edit: undo", editor.undo)


def _files(meter: Meter, result: sceneseg.Result, folder: Path) -> None:
    meter.first("save", lambda: result.save(folder / "out"))
    meter.first("load_result", lambda: sceneseg.load_result(folder / "out"))
    for name in EXPORTS:
        meter.first(f"export {name}", partial(result.export, folder / name))
    for name in EXPORTS[:2]:
        meter.first(f"read {name}", partial(sceneseg.read_scan, folder / name))
