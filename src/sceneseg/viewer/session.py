"""What all pages of one viewer share: the scan as it is drawn, its editor, and the work that runs in the background.

Nothing about a page is kept here. Its selection, tool and camera come with each of its requests.
"""

import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.progress import listening
from sceneseg.core.scan import Scan
from sceneseg.editing import Editor
from sceneseg.viewer import sight
from sceneseg.viewer.downloads import list_formats
from sceneseg.viewer.drawing import make_drawing
from sceneseg.viewer.listing import Json, Listing, rounded

if TYPE_CHECKING:
    from sceneseg.scene import Scene

_HEADROOM = 0.45  # metres under the ceiling at which the scan is first cut
_DOOR = 2.1  # metres above the floor, under which it is not


def explain(error: Exception) -> str:
    """An error's text for the page. The terminal gets the traceback of one that was not meant for users."""
    if isinstance(error, SceneSegError):
        return str(error)
    traceback.print_exception(error)
    return f"Unexpected {type(error).__name__}: {error}"


class Session:
    """Shows a scan at once. `open` then gives it labels to edit.

    `make_editor` may take long. `analyze` is for a saved result, if the user asks for the model.
    """

    def __init__(
        self,
        scan: Scan,
        frame: Frame,
        title: str,
        make_editor: Callable[[], Editor],
        analyze: "Callable[[], Scene] | None" = None,
        *,
        overwrite: bool = False,
    ) -> None:
        self.title, self.overwrite, self._make_editor, self._analyze = title, overwrite, make_editor, analyze
        self.model_lock = threading.RLock()  # long work with the model, one at a time; edits do not wait for it
        self.failure = ""  # why there are no labels
        self._editor: Editor | None = None
        self._trouble = ""  # what went wrong in the background
        self._sent_to_save: object = None  # the latest overlay for which a save was started unasked
        self._progress: tuple[str, float | None] | None = "Analysing the scan", None
        self._background = ThreadPoolExecutor(1)
        self._show(scan, frame)

    def _show(self, scan: Scan, frame: Frame) -> None:
        self.listing, self._drawing_key = Listing(make_drawing(scan, frame)), uuid.uuid4().hex

    @property
    def is_open(self) -> bool:
        return self._editor is not None

    @property
    def editor(self) -> Editor:
        if self._editor is None:
            raise SceneSegError(self.failure or "The scan is still being analysed. You can look around meanwhile.")
        return self._editor

    def open(self) -> None:
        """Make the editor. If that fails, `failure` says why, and it may be tried again."""
        with self.model_lock:
            if self._editor is not None:
                return
            self.failure = ""
            try:
                with self.working("Analysing the scan"):
                    editor = self._make_editor()
            except Exception as error:
                self.failure = explain(error)
                return
            shown, frame = self.listing.drawing.frame, editor.state.overlay.base.frame
            if not np.allclose(shown.scale / frame.scale * shown.rotation, frame.rotation, atol=0.01):
                self._show(editor.scan, frame)  # the analysis has found a better frame
            self._editor = editor
        self.later(self._warm_up)
        self.later(self.find_rooms)
        self.keep_folder_current()

    @contextmanager
    def working(self, stage: str) -> Iterator[None]:
        """Long work, whose progress every page shows."""

        def report(name: str, done: int, total: int) -> None:
            self._progress = name, done / total if total > 1 else None

        with self.model_lock, listening(report):
            self._progress = stage, None
            try:
                yield
            finally:
                self._progress = None

    def later(self, job: Callable[[], object]) -> None:
        def run() -> None:
            try:
                job()
            except Exception as error:
                self._trouble = explain(error)

        with suppress(RuntimeError):  # the viewer is closing
            self._background.submit(run)

    def wait(self) -> None:
        """Return when the background work has been done."""
        self._background.submit(int).result()

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _warm_up(self) -> None:
        drawing = self.listing.drawing
        camera = sight.page_camera(drawing.high + 1, drawing.low, 8, 8)
        dot = sight.Stroke(np.ones((1, 2)), 1)
        sight.under_stroke(drawing.xyz[:1], dot, camera, drawing.discs, np.zeros(len(drawing.discs.xyz), bool))
        with self.model_lock:
            self.editor.warm_up()

    def find_rooms(self) -> None:
        self.listing.structure = self.editor.result.structure

    def load_model(self) -> None:
        with self.working("Analysing the scan"):
            if self.editor.scene is None and self._analyze is not None:
                self.editor.scene = self._analyze()
                self.editor.warm_up()

    def save(self) -> None:
        self.editor.save(overwrite=self.overwrite)
        self._trouble = ""

    def keep_folder_current(self) -> None:
        """Save once the folder lacks the automatic labels. With those, its file of edits keeps it up to date."""
        state = self.editor.state
        if state.folder is not None and state.lacks_base and self._sent_to_save is not state.overlay:
            self._sent_to_save = state.overlay
            self.later(self.save)

    def describe(self) -> Json:
        """What a page needs once, before it asks for the vertices."""
        drawing = self.listing.drawing
        heights = drawing.discs.xyz[:, 2]
        return {
            "key": self._drawing_key,
            "title": self.title,
            "assumed": drawing.frame.assumed,
            "vertices": len(drawing.vertices),
            "batches": drawing.batches,
            "low": rounded(drawing.low),
            "high": rounded(drawing.high),
            "heights": rounded(np.array([heights.min(), heights.max()])),
            "cut": round(float(max(drawing.high[2] - _HEADROOM, drawing.low[2] + _DOOR)), 2),
            "field": float(sight.FIELD),
            "formats": list_formats(),
        }

    def state(self, version: int) -> Json:
        """What has changed for a page that has the labels of `version`."""
        state: Json = {"key": self._drawing_key, "progress": self._progress, "failure": self.failure, "notes": []}
        if (editor := self._editor) is None:
            return state
        with editor.state.lock:
            try:
                editor.state.refresh()
            except SceneSegError as error:
                state["notes"] = [str(error)]
            self.listing.update(editor.state.overlay)
            journal = editor.state.journal
            return state | {
                "labels": self.listing.since(version),
                "undo": journal.done[-1].title if journal.done else None,
                "redo": journal.undone[-1].title if journal.undone else None,
                "unsaved": editor.unsaved,
                "folder": str(editor.folder or ""),
                "vocabulary": editor.state.vocabulary,
                "canLoadModel": editor.scene is None and self._analyze is not None,
                "notes": state["notes"] + editor.notes + [self._trouble] * bool(self._trouble),
            }
