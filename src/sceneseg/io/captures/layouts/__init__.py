"""Recognising a capture from its files. Each module's `matches` is quick, and its `read` decodes no frame."""

from os import PathLike
from pathlib import Path
from types import ModuleType

from sceneseg.io.captures.capture import Capture, usable
from sceneseg.io.captures.layouts import colmap, numbered, polycam, replica, sens, stray, transforms, tum
from sceneseg.io.checks import FormatError, library, reading

# Where a folder holds two, the first wins: nerfstudio keeps COLMAP's files, and ScanNet's export its .sens.
_LAYOUTS = (transforms, polycam, stray, replica, tum, numbered, sens, colmap)
_KNOWN = "ScanNet (.sens or exported), 7-Scenes, TUM, Redwood, Replica, transforms.json, COLMAP, Stray Scanner, Polycam"
_DEEPEST = 3


def open_capture(path: str | PathLike[str]) -> Capture:
    """The capture in a folder, in the only folder inside it that holds one, or in a .sens or transforms file."""
    found = find_captures(path)
    if len(found) > 1:
        with reading(Path(path)):
            raise FormatError(f"it holds {len(found):,} captures. Give one of them, such as {found[0]}.")
    with reading(found[0]), library("a capture in the layout that its files suggest"):
        return usable(_layouts(found[0])[0].read(found[0]))


def find_captures(path: str | PathLike[str]) -> list[Path]:
    """`path` if it is a capture, else the captures in the folders below it. There is at least one."""
    path = Path(path).expanduser()
    with reading(path):
        path.stat()
        if found := _search(path, _DEEPEST):
            return found
        if path.suffix.lower() == ".zip":
            raise FormatError("it is a zip archive. Unpack it, and give the folder.")
        raise FormatError(f"it holds no photos with poses in a known layout. These are known: {_KNOWN}.")


def _layouts(path: Path) -> list[ModuleType]:
    return next(([layout] for layout in _LAYOUTS if layout.matches(path)), [])


def _search(path: Path, depth: int) -> list[Path]:
    if _layouts(path):
        return [path]
    if not depth or not path.is_dir():
        return []
    inner = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "__MACOSX"))]
    found = [capture for entry in inner if entry.is_dir() for capture in _search(entry, depth - 1)]
    return found + [entry for entry in inner if entry.suffix == ".sens"]
