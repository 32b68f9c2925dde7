"""Recognising a capture from its files. Each module's `matches` is quick, and its `read` decodes no frame."""

from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import cast

from sceneseg.core.errors import SceneSegError
from sceneseg.io.archive import as_folder
from sceneseg.io.captures.capture import Capture, usable
from sceneseg.io.captures.layouts import (
    arkitscenes,
    colmap,
    e57,
    numbered,
    polycam,
    record3d,
    replica,
    scanner_app,
    sens,
    stray,
    transforms,
    tum,
)
from sceneseg.io.checks import UNPOSED, FormatError, library, reading

# Where a folder holds two, the first wins: nerfstudio keeps COLMAP's files, and ScanNet's export its .sens.
_LAYOUTS = (transforms, polycam, stray, scanner_app, record3d, arkitscenes, replica, tum, numbered, sens, colmap, e57)
_KNOWN = (
    "3D Scanner App, Polycam, Record3D, Stray Scanner, ARKitScenes, ScanNet, 7-Scenes, TUM, Redwood, Replica, "
    "transforms.json, COLMAP, E57"
)
_DEEPEST = 3


def open_capture(path: str | PathLike[str]) -> Capture:
    """The capture in a folder or a zip, in the only folder inside that holds one, or in a file of its own."""
    found = find_captures(path)
    if len(found) > 1:
        raise SceneSegError(f"{path}: it holds {len(found):,} captures. Give one of them, such as {found[0]}.")
    with reading(found[0]), library("a capture in the layout that its files suggest"):
        return usable(cast("ModuleType", layout_of(found[0])).read(found[0]))


def find_captures(path: str | PathLike[str]) -> list[Path]:
    """`path` if it is a capture, else the captures in the folders below it. There is at least one."""
    path = path if isinstance(path, Path) else Path(path)
    with reading(path):
        path.expanduser().stat()
        if found := search(as_folder(path.expanduser())):
            return found
        raise FormatError(f"it holds no photos with poses in a known layout ({_KNOWN}). If they have none: {UNPOSED}")


def layout_of(path: Path) -> ModuleType | None:
    return next((layout for layout in _LAYOUTS if layout.matches(path)), None)


def search(path: Path, depth: int = _DEEPEST) -> list[Path]:
    """`find_captures`, which may find none."""
    if layout_of(path):
        return [path]
    if not depth or not path.is_dir():
        return []
    inner = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "__MACOSX"))]
    found = [capture for entry in inner if entry.is_dir() for capture in search(entry, depth - 1)]
    return found + [entry for entry in inner if entry.suffix == ".sens"]
