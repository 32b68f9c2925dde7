"""The viewer over HTTP: the request, the edit, its write to the disk, and the whole answer. The browser is left out."""

import http.client
import json
import time
from collections import defaultdict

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
        self.answers: dict[str, list[tuple[float, int]]] = defaultdict(list)  # seconds and bytes, by row

    def ask(self, row: str, action: str, **request: object) -> dict:
        body, start = json.dumps(request | {"version": self._version}), time.perf_counter()
        self._connection.request("POST", f"/api/{action}", body, {"Content-Type": "application/json"})
        content = self._connection.getresponse().read()
        answer = json.loads(content)
        self.answers[row].append((time.perf_counter() - start, len(content)))
        if answer.get("tone") == "bad":
            raise RuntimeError(f"The viewer reported an error: {answer['message']}")
        self._version = (answer["state"].get("labels") or {}).get("version", self._version)
        return answer

    def edit(self, row: str, action: str, **request: object) -> None:
        """Make an edit and undo it. One that changes nothing is not counted."""
        if self.ask(row, action, **request).get("edited"):
            self.ask("an undo", "undo")
        else:
            self.answers[row].pop()

    def report(self, meter: Meter) -> None:
        for row, answers in self.answers.items():
            if answers:
                seconds, sizes = np.array(answers).T
                note = f"slowest of {len(answers)}: {seconds.max() * 1000:.0f} ms; largest {sizes.max() / 1000:,.1f} kB"
                meter.row(row, float(np.median(seconds)), None, note=note)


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
            click_surfaces(page, session)
            for sentence in _SENTENCES:
                page.ask("a new sentence", "find", sentence=sentence)
        page.report(meter)


def edit_objects(page: Page, session: Session) -> None:
    """Go to the largest objects in turn, and select, brush, lasso and click each."""
    drawing = session.describe()
    items = page.ask("the first labels", "state")["state"]["labels"]["items"]
    overview = _CANVAS | {
        "eye": (np.array(drawing["high"]) + 3).tolist(),
        "target": drawing["low"],
        "cut": drawing["cut"],
    }
    line = (_MIDDLE + np.linspace([-150, -100], [150, 250], 40)).tolist()
    square = (_MIDDLE + 200 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])).tolist()
    for entry in sorted((entry for entry in items if entry["id"] >= 0), key=lambda entry: -entry["points"])[:_OBJECTS]:
        item = {"id": entry["id"]}
        found = page.ask("find a clear view", "focus", item=item, view=overview)
        view = overview | {name: found[name] for name in ("eye", "target", "cut")}
        page.ask("place the names", "tags", view=view)
        page.ask("a click that selects", "click", mode="select", place=_MIDDLE.tolist(), view=view)
        adding = {"item": item, "mode": "add", "view": view}
        page.edit("a brush stroke, saved to disk", "stroke", corners=line, radius=20, **adding)
        page.edit("a lasso, saved to disk", "stroke", corners=square, radius=0, **adding)
        page.edit("a click that refines, saved to disk", "click", place=line[-1], **adding)


def click_surfaces(page: Page, session: Session) -> None:
    """Click walls and floors, where there is no object to select and the model proposes one."""
    owners = session.listing.disc_owners
    hidden = np.unique(owners[owners >= 0]).tolist()
    for point in np.random.default_rng(0).choice(session.listing.drawing.discs.xyz[owners < 0], _OBJECTS).tolist():
        x, y, z = point
        view = _CANVAS | {"eye": [x, y - 0.5, z + 2], "target": point, "cut": z + 0.01, "hidden": hidden}
        page.ask("a click that proposes", "click", mode="select", place=_MIDDLE.tolist(), view=view)
