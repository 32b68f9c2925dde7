"""The viewer: it turns clicks and buttons into calls of an `Editor`, and shows what results.

Every tab shows the same state. Actions run one at a time, in the order in which they arrive.
"""

import shutil
import tempfile
import traceback
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import viser

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import SceneObject
from sceneseg.core.palette import UNLABELLED, class_colors
from sceneseg.core.progress import listening
from sceneseg.core.scan import Scan
from sceneseg.editing import Editor
from sceneseg.io.exports import FORMATS
from sceneseg.io.pictures.cloud import CUT_HEIGHT
from sceneseg.io.writing import file_stem, printable
from sceneseg.viewer.canvas import HEAT, REVIEWED, Canvas, Style
from sceneseg.viewer.panels import CHECKED, CHOSEN, CLICK_MODES, EVERYTHING, PLAIN, Panels, legend, paragraph
from sceneseg.viewer.points import display_points
from sceneseg.viewer.server import LocalServer

if TYPE_CHECKING:
    from sceneseg.scene import Scene

Client = viser.ClientHandle | None
_MODES: dict[Any, str | None] = {None: None, "shift": CLICK_MODES[1], "cmd/ctrl": CLICK_MODES[2], "alt": CLICK_MODES[2]}
_HEAT = "search heat"


class Viewer:
    """Shows a scan at once. `start` then gives it labels to edit."""

    def __init__(
        self, scan: Scan, frame: Frame, title: str, *, host: str = "127.0.0.1", port: int | None = None
    ) -> None:
        points = display_points(scan, frame)
        self.title, self.server = title, LocalServer(host, port, printable(title))
        self.canvas = Canvas(self.server, points, frame)
        self._editor: Editor | None = None
        self.selected: SceneObject | None = None
        self.matches: list[SceneObject] = []
        self._hidden: frozenset[str] = frozenset()
        self._awaited: str | None = None  # "Merge" or "Split", while it waits for its click
        self._usual_coloring = "class"
        self._worker, self._namer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        low, high = np.floor(20 * points.xyz[:, 2].min()) / 20, np.ceil(20 * points.xyz[:, 2].max() + 1) / 20
        ceiling = self.canvas.high[2]
        cut = max(ceiling - 0.45, self.canvas.low[2] + CUT_HEIGHT - 0.1)
        heights = float(low), float(high), float(round(20 * min(cut, high)) / 20)
        self.panels = Panels(self.server.gui, heights, lambda item, event: self.submit(self.choose, item, event.client))
        self._connect()
        self.panels.say("Analysing the scan. You can look around meanwhile.")
        self._draw()

    @property
    def editor(self) -> Editor:
        if self._editor is None:
            raise SceneSegError("The scan is still being analysed. You can look around meanwhile.")
        return self._editor

    def start(
        self, make: Callable[[], Editor], analyze: "Callable[[], Scene] | None" = None, *, overwrite: bool = False
    ) -> None:
        """Run `make`, showing its progress. `analyze` is for a saved result, if the user asks for the model."""
        with listening(self._report):
            editor = make()
        self._analyze, self._overwrite = analyze, overwrite
        self.submit(self._begin, editor).result()

    def wait(self) -> None:
        """Return when everything that is queued has been done."""
        for executor in (self._worker, self._namer):
            executor.submit(int).result()

    def close(self) -> None:
        """Finish the actions under way, and stop."""
        self._worker.shutdown()
        self._namer.shutdown(cancel_futures=True)
        self.server.stop()

    def submit(self, action: Callable[..., None], *arguments: object) -> Future:
        """Queue an action. What goes wrong in it is shown on the page."""

        def run() -> None:
            try:
                with listening(self._report):
                    action(*arguments)
            except Exception as error:
                if not isinstance(error, SceneSegError):
                    traceback.print_exc()
                self.panels.say(str(error) or repr(error), "bad")
                if self._editor is not None:  # another program's edits may have come in
                    self._select(self.selected)
            self.panels.progress.visible = self._editor is None
            self.server.flush()

        return self._worker.submit(run)

    def _on(self, action: Callable[..., None], *readers: Callable[[Any], object]) -> Callable[[Any], Coroutine]:
        """A callback that reads the action's arguments as the event arrives, and queues it."""

        async def callback(event: Any) -> None:
            with suppress(RuntimeError):  # the viewer is closing
                self.submit(action, *(read(event) for read in readers))

        return callback

    def _connect(self) -> None:
        panels, on = self.panels, self._on
        client, value = (lambda event: event.client), (lambda event: event.target.value)
        for modifier in _MODES:
            ray = (lambda e: np.array(e.ray_origin)), (lambda e: np.array(e.ray_direction))
            self.server.scene.on_click(modifier=modifier)(on(self.click, *ray, lambda e: _MODES[e.modifier]))  # type: ignore[arg-type]
        panels.search.on_submit(on(self.search, lambda _: panels.query.value))
        for event in (panels.naming.on_submit, panels.accept.on_click):
            event(on(self.rename, lambda _: panels.name.value))
        panels.actions.on_click(on(self.change, value))
        panels.history.on_click(on(self.step, value))
        panels.next.on_click(on(self.next_object, client))
        panels.load.on_click(on(self.load_model))
        for control in (panels.coloring, panels.height, panels.boxes, panels.names, panels.only):
            control.on_update(on(self._restyle))
        panels.hide.on_update(on(self.toggle, value))
        panels.vocabulary.on_submit(on(self.set_classes, lambda _: panels.classes.value))
        panels.save.on_click(on(self.save))
        panels.download.on_click(on(self.download, lambda _: panels.format.value, client))
        add = self.server.gui.add_command
        add("Undo", hotkey="Z", modifier="cmd/ctrl").on_trigger(on(self.step, lambda _: "Undo"))
        add("Redo", hotkey="Z", modifier="cmd/ctrl+shift").on_trigger(on(self.step, lambda _: "Redo"))

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._editor is None or total > 1:
            self.panels.progress.value, self.panels.progress.visible = 100 * done / total if total > 1 else 100, True
            self.panels.say(f"{stage}... You can look around meanwhile.")

    def _begin(self, editor: Editor) -> None:
        self._editor, panels = editor, self.panels
        panels.work.visible, panels.load.visible = True, editor.scene is None and self._analyze is not None
        panels.coloring.value = self._usual_coloring
        panels.destination.content = paragraph(
            f"Edits are kept in {editor.folder} as you make them. Saving puts the whole result there, as does stopping "
            "the viewer. The train command reads it, and learns from what you have reviewed."
        )
        ready = "Drag to turn, right-drag to move, scroll to zoom."
        panels.say(" ".join(editor.notes) or ready, "bad" if editor.notes else "plain")
        self._select(self.selected)
        self._namer.submit(editor.warm_up)

    # Actions

    def click(self, origin: np.ndarray, direction: np.ndarray, mode: str | None = None) -> None:
        """A click along a ray of the canonical frame. `mode` is one of `CLICK_MODES`; by default the chosen one."""
        editor, item, awaited, self._awaited = self.editor, self.selected, self._awaited, None
        mode, hit = mode or self.panels.mode.value, self.canvas.points.hit(origin, direction, self.canvas.visible)
        if hit is None:
            self.panels.say("Nothing is there." + (f" {awaited} cancelled." if awaited else ""))
            return self._select(item if awaited or mode != CLICK_MODES[0] else None)
        point = self.canvas.frame.to_file(self.canvas.points.xyz[hit])
        if item is None or (mode == CLICK_MODES[0] and not awaited):
            self._select(editor.pick(point))
            self.panels.say("Shift-click what is missing. Ctrl-click what does not belong. Then accept or rename it.")
        elif awaited == "Merge":
            self._edited(editor.merge(item, editor.pick(point)), "Merged.")
        elif awaited == "Split":
            self._edited(editor.split(item, point)[0], "Split off. Name this part.")
        else:
            adding = mode == CLICK_MODES[1]
            refined = editor.refine(item, **{"add" if adding else "remove": [point]})
            change = len(refined.indices) - len(item.indices)
            self._edited(refined, f"{'Added' if adding else 'Removed'} {abs(change):,} points.")

    def choose(self, item: SceneObject | None, client: Client = None) -> None:
        self._awaited = None
        self._select(item)
        if item is not None and client is not None:
            self.canvas.fly_to(item, client)

    def search(self, sentence: str) -> None:
        panels = self.panels
        panels.say("Searching...")
        self.matches = self.editor.find(sentence) if sentence.strip() else []
        if panels.coloring.value != _HEAT:
            self._usual_coloring = panels.coloring.value
        panels.coloring.value = _HEAT if self.matches else self._usual_coloring
        self.choose(next(iter(self.matches), None))
        if self.matches:
            panels.say(f"{len(self.matches)} found; the best is red. An empty search shows everything again.", "good")
        else:
            panels.say(f'Nothing here fits "{sentence}".' if sentence.strip() else "Type a word or a sentence.")

    def rename(self, name: str) -> None:
        if self.selected is not None:
            item = self.editor.rename(self.selected, name)
            self._edited(item, f"Accepted as {item.name}.")

    def change(self, action: str) -> None:
        if self.selected is None:
            return
        if action == "Delete":
            self.editor.delete(self.selected)
            return self._edited(None, "Deleted. Undo brings it back.")
        self._awaited = action
        wanted = "the object to merge it with" if action == "Merge" else "the part of it to split off"
        self.panels.say(f"Now click {wanted}, or empty space to cancel.", "ask")

    def step(self, which: str) -> None:
        title = self.editor.undo() if which == "Undo" else self.editor.redo()
        if title is None:
            return self.panels.say(f"Nothing to {which.lower()}.")
        kept = [item for item in self.editor.items if self.selected and item.id == self.selected.id]
        self._edited(kept[0] if kept else None, f"{'Undone' if which == 'Undo' else 'Redone'}: {title}.")

    def next_object(self, client: Client = None) -> None:
        items = self._listed()
        start = next((k + 1 for k, item in enumerate(items) if self.selected and item.id == self.selected.id), 0)
        waiting = [item for item in items[start:] + items[:start] if not self.editor.is_reviewed(item)]
        if not waiting:
            return self.panels.say("Everything is reviewed. Save it in the Export tab.", "good")
        self.choose(waiting[0], client)
        self.panels.say("Is it right? Accept it, rename it, or correct its outline.")

    def toggle(self, name: str) -> None:
        """Hide a class or show it again. The list's first entry is only its heading."""
        if name != EVERYTHING:
            self._hidden ^= {name}
            self.panels.hide.value = EVERYTHING
            self._restyle()

    def set_classes(self, text: str) -> None:
        if self.editor.scene is None:
            self.load_model()
        self.panels.say("Naming...")
        self.editor.set_classes(text.strip() or None)
        self._edited(None, f"Named with {len(self.editor.result.classes)} classes.")

    def load_model(self) -> None:
        if self._analyze is not None and self.editor.scene is None:
            self.panels.say("Analysing the scan...")
            self.editor.scene, self.panels.load.visible = self._analyze(), False
            self.editor.warm_up()
            self.panels.say("The model now helps with clicks, names and search.", "good")

    def save(self) -> None:
        self.panels.say("Saving...")
        self.panels.say(f"Saved in {self.editor.save(overwrite=self._overwrite)}.", "good")

    def download(self, format: str, client: Client) -> None:
        """Send an export to the browser, which may be on another machine."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{file_stem(Path(self.title).stem)}-labelled{FORMATS[format][0][0]}")
            if self.editor.result.export(path, format=format).is_dir():
                path = Path(shutil.make_archive(str(path), "zip", path))
            (client or self.server).send_file_download(path.name, path.read_bytes(), save_immediately=True)
        self.panels.say(f"Sent {path.name} to your browser.", "good")

    # Showing

    def _edited(self, item: SceneObject | None, message: str) -> None:
        if self.panels.coloring.value == _HEAT:
            self.panels.coloring.value = self._usual_coloring
        self.matches, self._awaited = [], None
        self.panels.say(message, "good")
        self._select(item)

    def _select(self, item: SceneObject | None) -> None:
        """Show the selection first, as the user waits for it, then bring everything else up to date."""
        self.selected, panels = item, self.panels
        self._highlight()
        panels.selection.visible, panels.help.visible = item is not None, item is None
        if item is None:
            panels.mode.value = CLICK_MODES[0]
        else:
            state = "reviewed" if self.editor.is_reviewed(item) else "not reviewed" if item.id != -1 else "a proposal"
            size = " x ".join(f"{side:.2f}" for side in item.box.size)
            panels.summary.content = paragraph(f"Selected: {len(item.indices):,} points, {size} m, {state}", lines=2)
            panels.name.value = item.name
        self._draw()
        self._list()
        if item is not None:
            self._namer.submit(self._suggest, item)

    def _highlight(self) -> None:
        self.canvas.highlight(
            self.selected, tint=self.selected not in self.matches or self.panels.coloring.value != _HEAT
        )

    def _suggest(self, item: SceneObject) -> None:
        if item is self.selected:
            names = [name for name in self.editor.suggest_names(item) if name != item.name][:4]
            if item is self.selected:
                self.panels.suggest(names, self._on(self.rename, lambda event: event.target.value))

    def _restyle(self) -> None:
        self._draw()
        if self._editor is not None:
            self._highlight()
            self._list()

    @property
    def _style(self) -> Style:
        panels = self.panels
        only = None if panels.only.value == EVERYTHING else panels.only.value
        marks = panels.boxes.value, panels.names.value, self.selected is not None
        return Style(panels.coloring.value, panels.height.value, self._hidden, only, *marks)

    def _draw(self) -> None:
        if self._editor is None:
            return self.canvas.draw(None, self._style)
        panels, result = self.panels, self._editor.result
        present = sorted({item.name for item in self._editor.items} - {EVERYTHING}, key=str.casefold)
        if panels.only.options != (EVERYTHING, *present):
            panels.only.options = panels.hide.options = (EVERYTHING, *present)
        self.canvas.draw(result, self._style, self.matches)
        palette = dict(zip(result.classes, class_colors(result).tolist(), strict=False))
        by_class = [(name + " (hidden)" * (name in self._hidden), palette.get(name, UNLABELLED)) for name in present]
        entries: dict[str, list] = {
            "class": [*by_class, ("unlabelled", UNLABELLED)],
            "reviewed": [("reviewed", REVIEWED), ("not yet", (200, 200, 200))],
            _HEAT: list(zip(("poor match", "fair", "best"), HEAT.tolist(), strict=True)),
        }
        panels.legend.content = legend(entries.get(panels.coloring.value, []))

    def _listed(self) -> list[SceneObject]:
        style = self._style
        return [item for item in self.editor.items if style.shows(item.name)]

    def _list(self) -> None:
        def row(item: SceneObject, label: str) -> tuple[str, tuple[int, int, int], SceneObject]:
            chosen = self.selected is not None and (item is self.selected or item.id == self.selected.id != -1)
            return label, CHOSEN if chosen else CHECKED if item.id in checked else PLAIN, item

        def label(item: SceneObject) -> str:
            score = "\N{CHECK MARK}" if item.id in checked else f"{item.score:.0%}" if item.id >= 0 else "all"
            return f"{item.name[:20]} · {score} · {item.box.size[0]:.2f} x {item.box.size[2]:.2f} m"

        items = self.editor.items
        checked = {item.id for item in items if self.editor.is_reviewed(item)}
        self.panels.tally.content = paragraph(f"{len(checked)} of {len(items)} reviewed")
        self.panels.objects.show([row(item, label(item)) for item in self._listed()])
        ranked = enumerate(self.matches, 1)
        self.panels.matches.show([row(item, f"{rank}. {item.name[:28]} · {item.score:.0%}") for rank, item in ranked])
