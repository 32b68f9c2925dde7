"""The viewer, from a page's message to the arrival of the answer at its socket. Drawing it is the browser's work."""

import statistics
import time

import msgspec
import numpy as np
import viser
import zstandard
from websockets.sync.client import ClientConnection, connect

import sceneseg
from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg.viewer.app import Viewer
from sceneseg.viewer.panels import TONES

_CLICKS = 8
_SENTENCES = ("the worn chair by the window", "a plush lamp on a table", "the largest oak cabinet in the corner")


def run(workspace: Workspace, meter: Meter) -> None:
    for size in workspace.sizes:
        scene = sceneseg.analyze(workspace.scan_file(size), model=workspace.model, device=workspace.device)
        meter.heading(f"The viewer, {size} scan: {len(scene.scan):,} points")
        viewer = meter.first("thin the scan and start serving", lambda s=scene: Viewer(s.scan, s.frame, "scan", port=0))
        try:
            viewer.start(lambda s=scene: sceneseg.Editor(s, workspace.new_folder()))
            address, protocol = viewer.server.url.replace("http", "ws"), f"viser-v{viser.__version__}"
            with connect(address, subprotocols=[protocol], proxy=None, max_size=None) as page:
                _time_actions(viewer, page, meter, size == "usual")
        finally:
            viewer.close()


def _time_actions(viewer: Viewer, page: ClientConnection, meter: Meter, has_targets: bool) -> None:
    def report(name: str, seconds: list[float], target: str) -> None:
        note = f"slowest {max(seconds) * 1000:.0f} ms" + f"; target: {target}" * has_targets
        meter.row(name, statistics.median(seconds), None, note=note)

    camera = {"wxyz": (1, 0, 0, 0), "position": (0, 0, 9), "look_at": (0, 0, 0), "up_direction": (0, 1, 0), "fov": 1}
    _send(page, "ViewerCameraMessage", near=0.1, far=99, image_height=720, image_width=1280, **camera)
    shown = viewer.canvas.points.xyz[viewer.canvas.visible]
    owned = viewer.editor.result.instance[viewer.canvas.points.rows[viewer.canvas.visible]] >= 0
    targets = np.random.default_rng(0).choice(shown[owned] if owned.any() else shown, (_CLICKS, 2)).tolist()
    clicks: dict[str | None, list[float]] = {None: [], "shift": []}
    for pair in targets:
        for (x, y, _), modifier in zip(pair, clicks, strict=True):
            ray = {"ray_origin": (x, y, 50), "ray_direction": (0, 0, -1), "screen_pos": [(0.5, 0.5)]}
            start = _settle(viewer, page)
            _send(page, "ScenePointerMessage", event_type="click", modifier=modifier, **ray)
            clicks[modifier].append(_await(page, b"/selected_box") - start)
        viewer.submit(viewer.step, "Undo")
    report("a click that selects", clicks[None], "150 ms")
    report("a click that refines, saved to disk", clicks["shift"], "150 ms")
    searches = []
    for sentence in _SENTENCES:
        viewer.panels.query.value = sentence
        start = _settle(viewer, page)
        _send(page, "GuiFormSubmitMessage", uuid=viewer.panels.search._impl.uuid)
        searches.append(_await(page, b"found; the best", b"Nothing here fits") - start)
    report("a new sentence", searches, "700 ms")


def _send(page: ClientConnection, kind: str, **fields: object) -> None:
    page.send(msgspec.msgpack.encode({"type": kind, **fields}))


def _settle(viewer: Viewer, page: ClientConnection) -> float:
    """Wait until all that earlier actions sent has arrived, and return the time."""
    viewer.wait()
    viewer.panels.say(mark := f"mark {time.perf_counter()}")
    return _await(page, mark.encode())


def _await(page: ClientConnection, *marks: bytes) -> float:
    """The time at which a message with one of `marks` arrives. Each packet has two lengths, then zstd data."""
    while True:
        packet = page.recv(120, decode=False)
        arrived, length = time.perf_counter(), int.from_bytes(packet[8:16], "little")
        messages = zstandard.decompress(packet[16 : 16 + length])
        if TONES["bad"].encode() in messages:
            raise RuntimeError(f"The viewer reported an error: {messages[:2000]!r}")
        if any(mark in messages for mark in marks):
            return arrived
