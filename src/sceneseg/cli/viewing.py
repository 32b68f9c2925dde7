"""What `sceneseg view` does between its start and Ctrl-C."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.cli.display import progress_bars, say, say_scan
from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.options import Options
from sceneseg.core.progress import stage
from sceneseg.core.scan import Scan
from sceneseg.editing import Editor
from sceneseg.geometry.canonical import find_frame
from sceneseg.io.folder import LABELS, finish_save
from sceneseg.io.read import read_scan
from sceneseg.io.writing import staging
from sceneseg.pipeline.frame import check_frames
from sceneseg.result import load_result
from sceneseg.viewer.server import Server
from sceneseg.viewer.session import Session

if TYPE_CHECKING:
    from sceneseg.scene import Scene


def serve(
    path: Path,
    analysis: Options,
    classes: list[str] | None,
    out: Path | None,
    host: str,
    port: int | None,
    overwrite: bool,
) -> None:
    session = _make_session(path, analysis, classes, out, overwrite)
    for name in ("SIGTERM", "SIGHUP"):  # closing the terminal stops it as Ctrl-C does, unless under nohup
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with Server(session, host, port) as server:
        print(f"Open {server.url}", flush=True)
        if not server.is_private:
            say(f"note: anyone who can reach {host} can see and edit this scan. Forwarding the port by SSH is safer.")
        session.open()
        with suppress(KeyboardInterrupt):
            _say_opened(session)
            while True:
                time.sleep(1)
    if session.editor.unsaved:  # if the scan could not be analysed, this raises the reason
        say(f"Saved the result in {session.editor.save(overwrite=overwrite)}.")


def _make_session(
    path: Path, analysis: Options, classes: list[str] | None, out: Path | None, overwrite: bool
) -> Session:
    finish_save(path)
    is_result = (path / LABELS).is_file()
    if is_result and classes:
        raise SceneSegError(f"--classes needs a scan, and {path} is a result. Use Name again on the page.")
    analysis = analysis.checked()
    with progress_bars(), stage("Reading"):
        saved = load_result(path) if is_result else None
        scan = saved.scan if saved else read_scan(path)
        named = path if path.stem.strip(".") else path.resolve()
        folder = out or (path if saved else named.with_name(f"{named.stem}_labels"))
        finish_save(folder)
        axes = analysis.up, analysis.units, analysis.level
        known = saved.frame if saved else _saved_frame(folder, scan) if axes == (None, None, True) else None
        frame = known or find_frame(scan, *axes, check_frames)
    with staging(folder):  # better to learn now than at the first edit that it cannot be written
        say_scan(scan, frame.assumed, scan.notes + frame.notes)

    def analyze() -> "Scene":
        from sceneseg.scene import Scene

        return Scene(scan, analysis, frame=known)

    def make_editor() -> Editor:
        return Editor(saved or analyze(), folder, classes=classes)

    return Session(scan, frame, path.resolve().name, make_editor, analyze, overwrite=overwrite)


def _saved_frame(folder: Path, scan: Scan) -> Frame | None:
    """The frame of the folder's result, if that is of this scan. A new guess might be worse."""
    with suppress(SceneSegError):
        earlier = load_result(folder)
        if np.array_equal(earlier.scan.points, scan.points, equal_nan=True):
            return earlier.frame
    return None


def _say_opened(session: Session) -> None:
    if not session.is_open:
        return say(f"error: {session.failure} The page can try again. Stop with Ctrl-C.")
    editor = session.editor
    said = editor.scan.notes + session.listing.drawing.frame.notes
    later = [note for note in editor.scene.notes if note not in said] if editor.scene else []
    for note in later + editor.notes:
        say(f"note: {note}")
    say(f"Ready. Edits are kept in {editor.folder}. Stop with Ctrl-C.")
