"""The way in: a file, a folder or zip, an object in memory or a hand-built `Scan` becomes a checked `Scan`."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.scan import Scan
from sceneseg.geometry.rows import is_flat
from sceneseg.io import archive
from sceneseg.io.checks import UNPOSED, FormatError, check_count, reading
from sceneseg.io.columns import to_colors
from sceneseg.io.formats import colmap
from sceneseg.io.mesh import checked_faces
from sceneseg.io.objects import scan_from_object, to_array
from sceneseg.io.ply import FORMAT_COMMENT
from sceneseg.io.precision import check_precision

# The module of `sceneseg.io.formats` that reads each extension. Of one scan in several formats, the first is read.
READERS = {
    ".glb": "gltf", ".gltf": "gltf", ".obj": "obj", ".ply": "ply", ".spz": "spz", ".splat": "splat", ".las": "las",
    ".laz": "las", ".pcd": "pcd", ".e57": "e57", ".usdz": "usd", ".usdc": "usd", ".usda": "usd", ".usd": "usd",
    ".ptx": "ptx", ".pts": "text", ".xyzrgb": "text", ".xyzn": "text", ".xyz": "text", ".asc": "text",
    ".csv": "text", ".tsv": "text", ".txt": "text", ".npy": "arrays", ".npz": "arrays", ".bin": "raw",
}  # fmt: skip
_GENERAL = (".csv", ".tsv", ".txt", ".npy", ".npz", ".bin")  # these hold other things than scans too
_BUNDLES = (*archive.SUFFIXES, ".sens")
_PICTURES = (".jpg", ".jpeg", ".png", ".heic", ".dng", ".tif", ".tiff", ".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm")
_NO_COLOR = "it has no colour, so names rest on shape alone; export it with colour if it has any"
# What a file's first bytes show it to be, and the extensions under which that is expected.
_SIGNATURES = {
    (b"ply\n", b"ply\r"): ("a PLY file", ".ply"),
    (b"LASF",): ("a LAS or LAZ file", ".las", ".laz"),
    (b"ASTM-E57",): ("an E57 file", ".e57"),
    (b"glTF",): ("a GLB file", ".glb"),
    (b"# .PCD",): ("a PCD file", ".pcd"),
    (b"NGSP",): ("an SPZ file", ".spz"),
    (b"PXR-USDC",): ("a USD file", ".usdc", ".usd"),
    (b"\x93NUMPY",): ("a NumPy array", ".npy"),
    (b"PK\x03\x04",): ("a zip archive", *archive.SUFFIXES, ".npz", ".usdz"),
    (b"\x89PNG", b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1"): ("an image",),
    (b"%PDF-",): ("a PDF document",),
    (b"<!DOCTYPE", b"<!doctype", b"<html"): ("a web page, perhaps from a failed download",),
}


def read_scan(path: str | PathLike[str]) -> Scan:
    """Every row of a scan file, in its order, units and axes. The extension names the format.

    A folder or a zip gives the one scan in it or, for a capture that has none, its fused depth images.
    """
    path = Path(path)
    with reading(path), np.errstate(invalid="ignore", over="ignore"):
        if not path.is_dir():
            _check_start(path)
        is_bundle = path.is_dir() or path.suffix.lower() in _BUNDLES
        return _checked(_read_bundle(path) if is_bundle else _read_file(path))


def as_scan(source: Any) -> Scan:
    """A checked scan from a path, a `Scan`, or whatever `scan_from_object` takes."""
    if isinstance(source, str | PathLike):
        return read_scan(source)
    if isinstance(source, Scan):
        with reading(source.source or "The scan"):
            return _checked(source)
    with reading("The array"), np.errstate(invalid="ignore", over="ignore"):
        return _checked(scan_from_object(source))


def is_capture(path: Path) -> bool:
    """Whether a folder is itself one capture, or a file is a recording or a zip of an export. No frame is read.

    `read_scan` takes each of these as one scan.
    """
    from sceneseg.io.captures.layouts import layout_of, search

    try:
        if path.is_dir():
            return layout_of(path) is not None
        if path.suffix.lower() not in _BUNDLES:
            return False
        folder = archive.as_folder(path)
        return bool(search(folder) or _scans_in(folder))
    except (FormatError, SceneSegError, OSError):
        return not path.is_dir()  # reading it will say what is wrong


def _read_file(path: Path) -> Scan:
    with path.open("rb") as file:
        name = "colmap" if colmap.matches(path, file.read(1000)) else READERS[path.suffix.lower()]
    scan = import_module(f"sceneseg.io.formats.{name}").read(path)
    return replace(scan, source=archive.outermost(path).absolute())


def _read_bundle(path: Path) -> Scan:
    from sceneseg.io.captures import fuse_capture, open_capture
    from sceneseg.io.captures.layouts import search

    folder = archive.as_folder(path)
    if not search(folder):
        return _read_inner(_only_scan(folder))
    capture = open_capture(folder)
    if capture.scan is None and capture.has_depth:
        scan = replace(fuse_capture(capture), source=path.absolute())
    else:
        scan = _read_inner(capture.scan or _only_scan(folder, capture.sparse_points))
    return replace(scan, capture=path.absolute(), up=scan.up or capture.up)


def _read_inner(path: Path) -> Scan:
    try:
        _check_start(path)
        scan = _read_file(path)
    except FormatError as error:
        raise FormatError(f"{path.name}: {error}") from error
    return replace(scan, notes=(f"read {path.name!r}", *scan.notes))


def _files_in(folder: Path, depth: int = 3) -> list[Path]:
    """The visible files in `folder` and a few levels below."""
    if not folder.is_dir():
        return []
    entries = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith((".", "__MACOSX"))]
    inner = [file for entry in entries if depth and entry.is_dir() for file in _files_in(entry, depth - 1)]
    return [entry for entry in entries if entry.is_file()] + inner


def _scans_in(folder: Path) -> list[Path]:
    """One file for each scan. Tables and arrays count only if they are all that there is."""
    files = _files_in(folder)
    found = [file for file in files if file.suffix.lower() in READERS and file.suffix.lower() not in _GENERAL]
    if len(files) == 1 and files[0].suffix.lower() in _GENERAL:
        return files
    found.sort(key=lambda file: -list(READERS).index(file.suffix.lower()))
    return sorted({file.with_suffix(""): file for file in found}.values())


def _is_labelled(path: Path) -> bool:
    if path.suffix != ".ply":
        return False
    with path.open("rb") as file:
        return FORMAT_COMMENT.encode() in file.read(100)


def _only_scan(folder: Path, otherwise: Path | None = None) -> Path:
    """What an earlier run saved in the folder counts only if there is no other scan."""
    found = _scans_in(folder)
    scans = [scan for scan in found if not _is_labelled(scan)] or ([otherwise] if otherwise else found)
    if len(scans) == 1:
        return scans[0]
    if scans:
        names = ", ".join(repr(scan.name[:60]) for scan in scans[:4])
        advice = "Unpack it, and give" if isinstance(folder, archive.ArchivePath) else "Give"
        raise FormatError(f"it holds {len(scans):,} scans, such as {names}. {advice} one of them.")
    from sceneseg.io.captures.layouts import search

    if search(folder):
        raise FormatError("it holds posed photos, but no depth and no scan. Give the scan, and these with --frames.")
    if any(file.suffix.lower() in _PICTURES for file in _files_in(folder)):
        raise FormatError(f"it holds pictures, but no scan and no camera poses. {UNPOSED}")
    raise FormatError(f"the folder or archive holds no scan and no capture. The formats are {' '.join(READERS)}")


def _check_start(path: Path) -> None:
    """Refuse what is plainly not a scan in the format that its name claims."""
    with path.open("rb") as file:
        start = file.read(64)
    suffix = path.suffix.lower()
    if not start:
        raise FormatError("the file is empty. Copy or export it again.")
    if start.startswith(b"version https://git-lfs"):
        raise FormatError("it is a Git LFS pointer, not the scan itself. Fetch the scan with `git lfs pull`.")
    if suffix in _PICTURES:
        raise FormatError(f"it is a video or an image, not a 3D scan. {UNPOSED}")
    for signatures, (kind, *suffixes) in _SIGNATURES.items():
        if start.startswith(signatures) and suffix not in suffixes:
            raise FormatError(
                f"it is {kind}. " + (f"Rename it to end in {suffixes[0]}." if suffixes else "Give a 3D scan.")
            )
    if suffix not in (*READERS, *_BUNDLES):
        raise FormatError(f"{suffix or 'a name without an extension'} is not a scan format. Use {' '.join(READERS)}")


def _checked(scan: Scan) -> Scan:
    """`scan` with the shapes and types that its fields promise; the same object if it has them already."""
    points = to_array(scan.points)
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise FormatError(f"points must be numbers of shape [N, 3], not {points.dtype} {list(points.shape)}.")
    count = len(points)
    check_count(count)
    if count == 0:
        raise FormatError("it holds no points.")
    if not np.isfinite(points[:1000]).all(1).any() and not np.isfinite(points).all(1).any():
        raise FormatError(f"none of its {count:,} points has finite coordinates.")
    parts: dict = {"points": np.ascontiguousarray(points, np.float64)}
    if "scalar_instance" not in scan.fields:  # a saved result opens whatever its scan was
        check_precision(parts["points"])
    for name, shape in {"colors": (count, 3), "normals": (count, 3), "intensity": (count,)}.items():
        if getattr(scan, name) is None:
            continue
        values = to_array(getattr(scan, name))
        if name == "colors" and values.shape == (count, 4):
            values = values[:, :3]
        if values.shape != shape or values.dtype.kind not in "fiu":
            raise FormatError(
                f"{name} must be numbers of shape {list(shape)}, not {values.dtype} {list(values.shape)}."
            )
        parts[name] = to_colors(values) if name == "colors" else np.ascontiguousarray(values, np.float32)
    if scan.faces is not None:
        parts["faces"] = checked_faces(to_array(scan.faces), count)
    has_color = scan.texture is not None or ("colors" in parts and not is_flat(parts["colors"]))
    if not has_color and scan.capture is None and _NO_COLOR not in scan.notes:
        parts["notes"] = (*scan.notes, _NO_COLOR)
    return scan if all(getattr(scan, name) is values for name, values in parts.items()) else replace(scan, **parts)
