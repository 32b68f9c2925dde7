"""The sparse cloud of a COLMAP model: `points3D.txt` or `points3D.bin`. Each row ends in a track of any length."""

import struct
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import check_count, library, truncated

_ROW = struct.Struct("<Q3d3BdQ")  # id, position, colour, error, length of the track


def matches(path: Path, start: bytes) -> bool:
    """By its name, or by the comment among its first bytes."""
    if path.suffix.lower() == ".bin":
        return path.stem.lower().startswith("points3d")
    first = start.split(b"\n", 1)[0].split()
    unmarked = path.name == "points3D.txt" and len(first) >= 8 and first[0].isdigit()
    return path.suffix.lower() == ".txt" and (b"POINT3D_ID" in start or unmarked)


def read(path: Path) -> Scan:
    with library("a COLMAP model"):
        if path.suffix.lower() == ".bin":
            table = _read_binary(path.read_bytes())
        else:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = [line for line in file if line.strip() and not line.startswith("#")]
            table = np.loadtxt(lines, usecols=range(1, 7), ndmin=2) if lines else np.empty((0, 6))
    return Scan(table[:, :3], table[:, 3:].astype(np.uint8))


def _read_binary(content: bytes) -> np.ndarray:
    [count] = struct.unpack_from("<Q", content)
    check_count(count)
    if count * _ROW.size > len(content):
        raise truncated(f"it ends before the {count:,} points that its header promises")
    table, offset = np.empty((count, 6)), 8
    for row in table:
        _, *row[:], _, track = _ROW.unpack_from(content, offset)
        offset += _ROW.size + 8 * track
    return table
