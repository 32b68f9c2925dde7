"""What `analyze` is given, as a checked scan, photos and superpoints."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import StrPath
from sceneseg.core.photo import Photo
from sceneseg.core.scan import Scan
from sceneseg.geometry.views import Photos
from sceneseg.geometry.working import WorkingCopy
from sceneseg.io.checks import library, reading
from sceneseg.io.read import as_scan

Source = Any  # a path, a `Scan`, or what `io.objects.scan_from_object` takes
Frames = StrPath | Photo | Sequence[Photo] | Photos


def _listed(frames: Frames | None) -> Sequence[Photo] | None:
    if isinstance(frames, Photo):
        return [frames]
    return frames if isinstance(frames, list | tuple) else None


def open_scan(source: Source | None, frames: Frames | None) -> Scan:
    """The scan or, without one, the fused depth images of `frames`."""
    if isinstance(source, Photo) or (isinstance(source, list | tuple) and source and isinstance(source[0], Photo)):
        raise SceneSegError("Give photos as frames: analyze(frames=[Photo(...), ...]).")
    if source is not None:
        return as_scan(source)
    from sceneseg.io.captures import fuse_capture, memory

    if (photos := _listed(frames)) is not None:
        return replace(memory.scan_of(memory.capture_of(photos)), source=None)
    if not isinstance(frames, str | PathLike):
        raise SceneSegError("Give a scan, or a folder of posed RGB-D frames (--frames, or frames= in Python).")
    return fuse_capture(frames)


def open_photos(frames: Frames | None, working: WorkingCopy) -> tuple[Photos | None, tuple[str, ...]]:
    """The photos in the canonical frame, and notes on how they were read. By default, those that came with the scan."""
    if frames is None and working.scan.capture is not None:
        try:
            return open_photos(working.scan.capture, working)
        except SceneSegError as error:  # nobody asked for them, and the scan is good without
            return None, (f"its photos are not used: {str(error).removeprefix(f'{working.scan.capture}: ')}",)
    listed = _listed(frames)
    if listed is None and not isinstance(frames, str | PathLike):
        return cast("Photos | None", frames), ()
    from sceneseg.io.captures import load_photos, memory, open_capture

    capture = open_capture(cast("StrPath", frames)) if listed is None else memory.capture_of(listed)
    if not capture.frames:  # depth alone
        return None, ()
    photos = load_photos(capture, working.frame, working.oriented)
    return photos, photos.notes


def open_superpoints(superpoints: StrPath | ArrayLike | None, count: int) -> np.ndarray | None:
    """int64 [count], from an array or a .npy file."""
    if superpoints is None:
        return None
    if isinstance(superpoints, str | PathLike):
        path = Path(superpoints)
        with reading(path), path.open("rb") as file, library("a .npy file"):
            superpoints = np.lib.format.read_array(file)
    given = np.asarray(superpoints)
    if given.shape != (count,) or given.dtype.kind not in "iu":
        raise SceneSegError(
            f"superpoints: give {count:,} integers, one for each row, not {given.dtype} {list(given.shape)}."
        )
    return given.astype(np.int64)
