"""What `sceneseg view` does between its start and Ctrl-C."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sceneseg.cli.display import progress_bars, say, say_scan
from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import check_axis, check_units
from sceneseg.core.options import Options
from sceneseg.core.progress import stage
from sceneseg.editing import Editor
from sceneseg.geometry.canonical import find_frame
from sceneseg.io.read import read_scan
from sceneseg.io.writing import staging
from sceneseg.result import load_result
from sceneseg.viewer.app import Viewer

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
    if path.is_dir() and classes:
        raise SceneSegError(f"--classes needs a scan, and {path} is a result. Change the vocabulary in the View tab.")
    with progress_bars(), stage("Reading"):
        saved = load_result(path) if path.is_dir() else None
        scan = saved.scan if saved else read_scan(path)
        axes = check_axis(analysis.up), check_units(analysis.units), analysis.level
        frame = saved.frame if saved else find_frame(scan, *axes)
    folder = out or (path if saved else path.with_name(f"{path.stem}_labels"))
    with staging(folder):  # better to learn now than at the first edit that it cannot be written
        say_scan(scan, frame.assumed, scan.notes)
    viewer = Viewer(scan, frame, path.resolve().name, host=host, port=port)

    def analyse() -> "Scene":
        from sceneseg.scene import Scene

        return Scene(scan, analysis)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print(f"Open {viewer.server.url}", flush=True)
        if not viewer.server.is_private:
            say(f"note: anyone who can reach {host} can see and edit this scan. Forwarding the port by SSH is safer.")
        viewer.start(
            lambda: Editor(saved or analyse(), folder, classes=classes),
            analyse,
            overwrite=overwrite,
        )
        later = [note for note in viewer.editor.scene.notes if note not in scan.notes] if viewer.editor.scene else []
        for note in later + viewer.editor.notes:
            say(f"note: {note}")
        say(f"Ready. Edits are kept in {folder}. Stop with Ctrl-C.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)
    finally:
        viewer.close()
    if viewer.editor.unsaved:
        say(f"Saved the result in {viewer.editor.save(overwrite=overwrite)}.")
