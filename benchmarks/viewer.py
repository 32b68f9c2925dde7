"""The viewer, from a page's request to the arrival of the whole answer. Drawing it is the browser's work."""

import http.client
import json
import statistics
import time

import numpy as np

import sceneseg
from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg.viewer.server import Server
from sceneseg.viewer.session import Session

_OBJECTS = 8
_SENTENCES = ("the worn chair by the window", "a plush lamp on a table", "the largest oak cabinet in the corner")
_CANVAS = {"width": 1280, "height": 900, "hidden": []}
_MIDDLE = np.array([640.0, 450.0])


class Page:
    """Sends what the viewer's page sends, and times the answers."""

    def __init__(self, server: Server) -> None:
        self._connection, self._version = http.client.HTTPConnection(*server.server_address[:2]), 0
        self.seconds: dict[str, list[float]] = {}

    def ask(self, row: str, action: str, **request: object) -> dict:
        body, start = json.dumps(request | {"version": self._version}), time.perf_counter()
        self._connection.request("POST", f"/api/{action}", body, {"Content-Type": "application/json"})
        answer = json.load(self._connection.getresponse())
        self.seconds.setdefault(row, []).append(time.perf_counter() - start)
        if answer.get("tone") == "bad":
            raise RuntimeError(f"The viewer reported an error: {answer['message']}")
        self._version = (answer["state"].get("labels") or {}).get("version", self._version)
        return answer


def run(workspace: Workspace, meter: Meter) -> None:
    for size in workspace.sizes:
        scene = sceneseg.analyze(workspace.scan_file(size), model=workspace.model, device=workspace.device)
        editor = sceneseg.Editor(scene, workspace.new_folder())
        editor.save()
        meter.heading(f"The viewer, {size} scan: {len(scene.scan):,} points")
        session = meter.first("thin the scan", lambda s=scene, e=editor: Session(s.scan, s.frame, "scan", lambda: e))
        with Server(session, port=0) as server:
            session.open()
            session.wait()
            page = Page(server)
            edit_objects(page, session)
            for sentence in _SENTENCES:
                page.ask("a new sentence", "find", sentence=sentence)
        for name, seconds in page.seconds.items():
            meter.row(name, statistics.median(seconds), None, note=f"slowest {max(seconds) * 1000:.0f} ms")


def edit_objects(page: Page, session: Session) -> None:
    """Go to the largest objects in turn, and select, brush and click each."""
    drawing = session.describe()
    items = page.ask("the first labels", "state")["state"]["labels"]["items"]
    overview = _CANVAS | {
        "eye": (np.array(drawing["high"]) + 3).tolist(),
        "target": drawing["low"],
        "cut": drawing["cut"],
    }
    line = (_MIDDLE + np.linspace([-150, -100], [150, 250], 40)).tolist()
    for entry in sorted((entry for entry in items if entry["id"] >= 0), key=lambda entry: -entry["points"])[:_OBJECTS]:
        item = {"id": entry["id"]}
        found = page.ask("find a clear view", "focus", item=item, view=overview)
        view = overview | {name: found[name] for name in ("eye", "target", "cut")}
        page.ask("place the names", "tags", view=view)
        page.ask("a click that selects", "click", mode="select", place=_MIDDLE.tolist(), view=view)
        page.ask("a brush stroke, saved to disk", "stroke", item=item, mode="add", corners=line, radius=20, view=view)
        page.ask("an undo", "undo")
        page.ask("a click that refines, saved to disk", "click", item=item, mode="add", place=line[-1], view=view)
        page.ask("an undo", "undo")
