"""One writer for each export, and the rules for what an export may replace."""

import filecmp
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import get_args

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import Labels
from sceneseg.core.palette import Coloring, point_colors
from sceneseg.core.scan import Scan
from sceneseg.io.exports.selection import Selection, select
from sceneseg.io.writing import refuse_input, staging

# Each format's extensions, the module of `sceneseg.io` that writes it, and the function there.
FORMATS = {
    "ply": ((".ply",), "exports.ply", "write_labelled"),
    "las": ((".las",), "exports.las", "write"),
    "laz": ((".laz",), "exports.las", "write"),
    "glb": ((".glb",), "exports.glb", "write"),
    "json": ((".json",), "exports.tables", "write_json"),
    "csv": ((".csv",), "exports.tables", "write_csv"),
    "embeddings": ((".npz",), "exports.embeddings", "write"),
    "plan": ((".svg", ".png"), "exports.plan", "write"),
    "dxf": ((".dxf",), "exports.dxf", "write"),
    "ifc": ((".ifc",), "exports.ifc", "write"),
    "preview": ((".png",), "pictures.preview", "write"),
    "objects": (("",), "exports.ply", "write_objects"),
}
_POINT_FORMATS = ("ply", "las", "laz", "glb", "objects")


def choose_format(path: Path, name: str | None) -> str:
    """`name` if it suits `path`; else the first format with the extension of `path`."""
    suffix = path.suffix.lower()
    if name is None:
        name = next((name for name, (suffixes, *_) in FORMATS.items() if suffix in suffixes), None)
        if name is None:
            known = " ".join(dict.fromkeys(ending for endings, *_ in FORMATS.values() for ending in endings if ending))
            raise SceneSegError(f"{path}: cannot export {suffix}. Use {known} or a folder for one file per object.")
    if name not in FORMATS:
        raise SceneSegError(f"There is no export format {name!r}. Use one of {', '.join(FORMATS)}.")
    if name != "objects" and suffix not in FORMATS[name][0]:
        raise SceneSegError(f"{path}: the name of a {name} export must end in {' or '.join(FORMATS[name][0])}.")
    return name


def export(
    result: Labels, path: Path, name: str | None, colors: Coloring, selection: Selection, overwrite: bool
) -> None:
    """Write beside `path`, then rename. A file that is already there and differs stays, unless `overwrite`."""
    name = choose_format(path, name)
    _, module, function = FORMATS[name]
    if colors not in get_args(Coloring):
        raise SceneSegError(f"Colours must be one of {', '.join(get_args(Coloring))}, not {colors!r}.")
    scan = result.scan
    refuse_input([path], scan.source)
    if colors != "true" and name in _POINT_FORMATS:
        result = replace(result, scan=replace(scan, colors=point_colors(result, colors), texture=None))
    result = select(result, selection, cut_scan=name in (*_POINT_FORMATS, "preview"))
    with staging(path if name == "objects" else path.parent) as stage:
        draft = stage / f"draft{path.suffix}"
        getattr(import_module(f"sceneseg.io.{module}"), function)(result, draft)
        moves = {path / file.name: file for file in draft.iterdir()} if draft.is_dir() else {path: draft}
        refuse_input(moves, scan.source)
        for target, file in moves.items():
            if target.exists() and not filecmp.cmp(file, target, shallow=False):
                _check_replaceable(target, scan, overwrite)
        if name == "objects":
            _check_leftovers(path, moves.keys() | {stage})
        for target, file in moves.items():
            file.replace(target)


def _check_replaceable(target: Path, scan: Scan, overwrite: bool) -> None:
    from sceneseg.io.exports.guard import refuse_scan

    if target.is_dir():
        raise SceneSegError(f"{target} is a folder, which is in the way. Choose another name.")
    refuse_scan(target, scan)
    if not overwrite:
        raise SceneSegError(f"{target} exists and differs. Choose another name, or pass --overwrite.")


def _check_leftovers(folder: Path, written: set[Path]) -> None:
    """Objects of an earlier export would pass for objects of this one."""
    if stale := next((file for file in sorted(folder.glob("[0-9][0-9][0-9]*_*.ply")) if file not in written), None):
        raise SceneSegError(f"{stale} is from another export of objects. Empty {folder}, or choose another folder.")
