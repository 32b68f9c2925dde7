"""The Point Cloud Library's PCD: ASCII, binary and compressed, from version 0.5 on."""

import struct
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import PACKED_COLORS, scan_from_columns, without_zero_rows
from sceneseg.io.ply import number_lines

_KINDS = {"F": "f", "I": "i", "U": "u"}
_LZF_RATIO = 100  # more than LZF can reach


@dataclass(frozen=True)
class _Header:
    fields: list[tuple[str, np.dtype, int]]  # name, type and number of values
    points: int
    is_grid: bool
    position: list[float]
    encoding: str

    @property
    def row(self) -> np.dtype:
        return np.dtype([(str(index), kind, (count,)) for index, (_, kind, count) in enumerate(self.fields)])


def read(path: Path) -> Scan:
    with path.open("rb") as file, library("a PCD file"):
        header = _read_header(file)
        check_count(header.points)
        if header.points == 0:
            raise FormatError("it holds no points.")
        reader = {"ascii": _read_ascii, "binary": _read_binary, "binary_compressed": _read_compressed}[header.encoding]
        values = reader(file, header)
    # Padding, and descriptors with many values, are of no use here.
    pairs = zip(header.fields, values, strict=True)
    scan = scan_from_columns({name: column[:, 0] for (name, _, count), column in pairs if count == 1 and name != "_"})
    if header.is_grid:
        scan = without_zero_rows(scan)
    position = np.array([header.position])
    is_frame = header.is_grid and not (scan.points[:, 2] < 0).any()  # of a depth camera
    return replace(scan, viewpoints=position if is_frame or position.any() else None, up="-y" if is_frame else None)


def _read_header(file: BinaryIO) -> _Header:
    """Only the fields' names and the encoding must be there; PCL itself has defaults for the rest."""
    entries: dict[str, list[str]] = {}
    for _ in range(200):
        key, *words = file.readline(10_000).decode("utf-8-sig", "replace").split() or [""]
        entries[key.upper()] = words
        if "DATA" in entries:
            break
    else:
        raise FormatError("it is truncated or not a PCD file: its header has no DATA line. Copy or export it again.")
    names = entries.get("FIELDS") or entries["COLUMNS"]
    types = entries.get("TYPE", ["F"] * len(names))
    sizes = entries.get("SIZE", ["4"] * len(names))
    counts = entries.get("COUNT", ["1"] * len(names))
    fields = [
        (name, np.dtype(f"<{_KINDS[kind.upper()]}{int(size)}"), int(count))
        for name, kind, size, count in zip(names, types, sizes, counts, strict=True)
        if int(count)
    ]
    if (total := sum(count for _, _, count in fields)) > 10_000:
        raise FormatError(f"its header claims {total:,} values for each point. Export it again.")
    width, height = (int(entries.get(key, ["1"])[0]) for key in ("WIDTH", "HEIGHT"))
    points = int(entries.get("POINTS", [str(width * height)])[0])
    x, y, z = map(float, entries.get("VIEWPOINT", "000")[:3])
    return _Header(fields, points, width > 1 and height > 1, [x, y, z], entries["DATA"][0].lower())


def _too_short(header: _Header) -> FormatError:
    return truncated(f"its data does not match the {header.points:,} points that its header promises")


def _read_binary(file: BinaryIO, header: _Header) -> list[np.ndarray]:
    body = file.read()
    if not 0 < header.points * header.row.itemsize <= len(body):
        raise _too_short(header)
    rows = np.frombuffer(body, header.row, header.points)
    return [rows[name] for name in rows.dtype.names or ()]


def _read_compressed(file: BinaryIO, header: _Header) -> list[np.ndarray]:
    """Each field's values lie together."""
    import lzf

    packed, unpacked = struct.unpack("<II", file.read(8))
    body = file.read()[:packed]
    if len(body) < packed or not 0 < header.points * header.row.itemsize <= unpacked <= _LZF_RATIO * packed:
        raise _too_short(header)
    body, columns, offset = lzf.decompress(body, unpacked), [], 0
    for _, kind, count in header.fields:
        columns.append(np.frombuffer(body, kind, header.points * count, offset).reshape(-1, count))
        offset += columns[-1].nbytes
    return columns


def _read_ascii(file: BinaryIO, header: _Header) -> list[np.ndarray]:
    """Floats keep every digit, whatever size the header gives them."""
    lines = number_lines(file)
    if (first := next(lines, None)) is None:
        raise _too_short(header)
    table = np.loadtxt(chain([first], lines), ndmin=2)
    counts = [count for _, _, count in header.fields]
    if table.shape[1] != sum(counts):  # PCL writes no values for padding
        counts = [count * (name != "_") for name, _, count in header.fields]
    if table.shape != (header.points, sum(counts)):
        raise _too_short(header)
    columns = np.split(table, np.cumsum(counts)[:-1], 1)
    return [
        values if kind.kind == "f" or name.lower() in PACKED_COLORS else values.astype(kind)
        for (name, kind, _), values in zip(header.fields, columns, strict=True)
    ]
