"""What `analyze` is given, as a checked scan, photos and superpoints."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import StrPath
from sceneseg.core.scan import Scan
from sceneseg.geometry.views import Photos
from sceneseg.geometry.working import WorkingCopy
from sceneseg.io.checks import library, reading
from sceneseg.io.read import as_scan

Source = StrPath | Scan | np.ndarray


def open_scan(source: Source | None, frames: StrPath | Photos | None) -> Scan:
    """The scan or, without one, the fused depth images of `frames`."""
    if source is not None:
        return as_scan(source)
    if not isinstance(frames, str | PathLike):
        raise SceneSegError("Give a scan, or a folder of posed RGB-D frames (--frames, or frames= in Python).")
    from sceneseg.io.captures import fuse_capture

    return fuse_capture(frames)


def open_photos(frames: StrPath | Photos | None, working: WorkingCopy) -> tuple[Photos | None, tuple[str, ...]]:
    """The photos in the canonical frame, and notes on how they were read."""
    if not isinstance(frames, str | PathLike):
        return frames, ()
    from sceneseg.io.captures import load_photos

    photos = load_photos(frames, working.frame, working.oriented)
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
