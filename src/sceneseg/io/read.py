"""The way in: a file, an array or a hand-built `Scan` becomes a checked `Scan`."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, reading
from sceneseg.io.columns import scan_from_table, to_colors
from sceneseg.io.mesh import checked_faces

# The module of `sceneseg.io.formats` that reads each extension.
READERS = {
    ".ply": "ply", ".pcd": "pcd", ".las": "las", ".laz": "las", ".e57": "e57", ".obj": "obj", ".glb": "gltf",
    ".gltf": "gltf", ".xyz": "text", ".xyzrgb": "text", ".xyzn": "text", ".pts": "text", ".csv": "text", ".tsv": "text",
    ".txt": "text", ".asc": "text", ".ptx": "ptx", ".npy": "arrays", ".npz": "arrays", ".bin": "raw",
}  # fmt: skip
# What a file's first bytes show it to be, and the extensions under which that is expected.
_SIGNATURES = {
    (b"ply\n", b"ply\r"): ("a PLY file", ".ply"),
    (b"LASF",): ("a LAS or LAZ file", ".las", ".laz"),
    (b"ASTM-E57",): ("an E57 file", ".e57"),
    (b"glTF",): ("a GLB file", ".glb"),
    (b"# .PCD",): ("a PCD file", ".pcd"),
    (b"\x93NUMPY",): ("a NumPy array", ".npy"),
    (b"PK\x03\x04",): ("a zip archive", ".npz"),
    (b"\x89PNG", b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1"): ("an image",),
    (b"%PDF-",): ("a PDF document",),
    (b"<!DOCTYPE", b"<!doctype", b"<html"): ("a web page, perhaps from a failed download",),
}


def read_scan(path: str | PathLike[str]) -> Scan:
    """Every row of a scan file, in its order, units and axes. The extension names the format."""
    path = Path(path)
    with reading(path), np.errstate(invalid="ignore", over="ignore"):
        _check_start(path)
        reader = import_module(f"sceneseg.io.formats.{READERS[path.suffix.lower()]}")
        return _checked(replace(reader.read(path), source=path.absolute()))


def as_scan(source: str | PathLike[str] | Scan | np.ndarray) -> Scan:
    """A checked scan from a path, a `Scan`, or an [N, 3] or [N, 6] xyzrgb array with colours on any usual scale."""
    if isinstance(source, str | PathLike):
        return read_scan(source)
    if isinstance(source, Scan):
        with reading(source.source or "The scan"):
            return _checked(source)
    with reading("The array"):
        try:
            table = np.asarray(source)
        except (TypeError, ValueError) as error:
            raise FormatError(f"it is not a table of shape [N, 3] or [N, 6]: {error}") from error
        return _checked(scan_from_table(table))


def _check_start(path: Path) -> None:
    """Refuse what is plainly not a scan in the format that its name claims."""
    if path.is_dir():
        raise FormatError("it is a folder, not a scan file.")
    with path.open("rb") as file:
        start = file.read(64)
    suffix = path.suffix.lower()
    if not start:
        raise FormatError("the file is empty. Copy or export it again.")
    if start.startswith(b"version https://git-lfs"):
        raise FormatError("it is a Git LFS pointer, not the scan itself. Fetch the scan with `git lfs pull`.")
    for signatures, (kind, *suffixes) in _SIGNATURES.items():
        if start.startswith(signatures) and suffix not in suffixes:
            fixes = {".npz": "Unpack it first.", None: "Give a 3D scan."}
            wanted = next(iter(suffixes), None)
            raise FormatError(f"it is {kind}. {fixes.get(wanted, f'Rename it to end in {wanted}.')}")
    if suffix not in READERS:
        raise FormatError(f"{suffix or 'a name without an extension'} is not a scan format. Use {' '.join(READERS)}")


def _checked(scan: Scan) -> Scan:
    """`scan` with the shapes and types that its fields promise; the same object if it has them already."""
    points = np.asarray(scan.points)
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise FormatError(f"points must be numbers of shape [N, 3], not {points.dtype} {list(points.shape)}.")
    count = len(points)
    check_count(count)
    if count == 0:
        raise FormatError("it holds no points.")
    if not np.isfinite(points[:1000]).all(1).any() and not np.isfinite(points).all(1).any():
        raise FormatError(f"none of its {count:,} points has finite coordinates.")
    arrays: dict = {"points": np.ascontiguousarray(points, np.float64)}
    for name, shape in {"colors": (count, 3), "normals": (count, 3), "intensity": (count,)}.items():
        if getattr(scan, name) is None:
            continue
        values = np.asarray(getattr(scan, name))
        if name == "colors" and values.shape == (count, 4):
            values = values[:, :3]
        if values.shape != shape or values.dtype.kind not in "fiu":
            raise FormatError(
                f"{name} must be numbers of shape {list(shape)}, not {values.dtype} {list(values.shape)}."
            )
        arrays[name] = to_colors(values) if name == "colors" else np.ascontiguousarray(values, np.float32)
    if scan.faces is not None:
        arrays["faces"] = checked_faces(np.asarray(scan.faces), count)
    return scan if all(getattr(scan, name) is values for name, values in arrays.items()) else replace(scan, **arrays)
