"""NumPy's .npy and .npz. Pickles are never loaded."""

import zipfile
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import column_key, names_coordinates, scan_from_columns, scan_from_table

_POINTS = ("points", "xyz", "xyzrgb", "coord", "coords", "coordinates", "vertices", "positions", "pos", "pts", "pc",
           "pointcloud", "cloud", "data", "arr0")  # fmt: skip
_OTHERS = {
    "colors": ("colors", "color", "colours", "colour", "rgb", "vertexcolors"),
    "normals": ("normals", "normal"),
    "intensity": ("intensity", "intensities"),
    "faces": ("faces", "triangles"),
}


def read(path: Path) -> Scan:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file, library("a .npy file"):
            return scan_from_table(_load(file, path.stat().st_size))
    with path.open("rb") as file, library("a .npz file"), zipfile.ZipFile(file) as archive:
        return _read_archive(archive)


def _load(file: IO[bytes], size: int) -> np.ndarray:
    """The array in a stream of `size` bytes, once its header is known to tell the truth."""
    npy = np.lib.format
    shape, _, kind = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
    if kind.hasobject:
        raise FormatError("it holds pickled Python objects, which could run code. Save a plain array of numbers.")
    check_count(max(prod(shape[:-1]), *shape, 0))
    if prod(shape) * kind.itemsize > size - file.tell():
        raise truncated(f"it ends before the array of shape {list(shape)} that its header promises")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _read_archive(archive: zipfile.ZipFile) -> Scan:
    members = {column_key(member.filename.removesuffix(".npy")): member for member in archive.infolist()}

    def load(key: str) -> np.ndarray:
        with archive.open(members[key]) as file:
            return _load(file, members[key].file_size)

    key = next((key for key in _POINTS if key in members), next(iter(members)) if len(members) == 1 else None)
    if key is not None:
        scan = scan_from_table(load(key))
    elif names_coordinates(list(members)):
        columns = {key: load(key) for key in members}
        longest = max(len(values) for values in columns.values() if values.ndim == 1)
        scan = scan_from_columns({k: v for k, v in columns.items() if v.shape == (longest,) and v.dtype.kind in "fiub"})
    else:
        found = ", ".join(repr(key[:30]) for key in list(members)[:12]) or "nothing"
        raise FormatError(f"it has no array named 'points' or 'xyz' (found: {found}). Save the scan under such a name.")
    others = {name: load(key) for name, keys in _OTHERS.items() for key in reversed(keys) if key in members}
    for name, values in others.items():  # of an organised cloud, or a single column
        others[name] = values.reshape(-1) if name == "intensity" else values.reshape(-1, *values.shape[-1:])
    return replace(scan, **others)  # type: ignore[arg-type]
