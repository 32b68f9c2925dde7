"""The Point Cloud Library's PCD: ASCII, binary and compressed."""

import struct
from dataclasses import replace
from io import BufferedReader
from itertools import chain
from pathlib import Path

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import scan_from_columns, split_records

_PACKED = ("rgb", "rgba")
_LZF_RATIO = 100  # more than LZF can reach


def read(path: Path) -> Scan:
    with path.open("rb") as file, library("a PCD file"):
        header = _read_header(file)
        check_count(header.points)
        if header.points == 0:
            raise FormatError("it holds no points.")
        size = path.stat().st_size - file.tell()
        columns = _read_ascii(file, header) if header.data == Encoding.ASCII else _read_binary(file, header, size)
    # Padding, and descriptors with many values, are of no use here.
    columns = {name: values for name, values in columns.items() if name.isidentifier() and "__" not in name}
    for name in [name for name in columns if name.lower() in _PACKED and columns[name].itemsize == 4]:
        blue, green, red, _ = np.ascontiguousarray(columns.pop(name)).view(np.uint8).reshape(-1, 4).T
        columns |= {"red": red, "green": green, "blue": blue}
    scan, position = scan_from_columns(columns), np.array([header.viewpoint[:3]])
    is_frame = header.height > 1 and header.width > 1 and not (scan.points[:, 2] < 0).any()  # of a depth camera
    return replace(scan, viewpoints=position if is_frame or position.any() else None, up="-y" if is_frame else None)


def _read_header(file: BufferedReader) -> MetaData:
    lines = []
    for _ in range(200):
        lines.append(file.readline(10_000).decode("utf-8-sig", "replace").strip())
        if lines[-1].startswith("DATA"):
            header = MetaData.parse_header(lines)
            if sum(header.count) > 10_000:
                raise FormatError(f"its header claims {sum(header.count):,} values for each point. Export it again.")
            return header
    raise FormatError("it is truncated or not a PCD file: its header has no DATA line. Copy or export it again.")


def _too_short(header: MetaData) -> FormatError:
    return truncated(f"its data does not match the {header.points:,} points that its header promises")


def _read_binary(file: BufferedReader, header: MetaData, size: int) -> dict[str, np.ndarray]:
    needed = header.points * header.build_dtype().itemsize
    if header.data != Encoding.BINARY:
        packed, unpacked = struct.unpack("<II", file.read(8))
        size = unpacked if packed <= size - 8 and unpacked <= _LZF_RATIO * packed else 0
    if size < needed:
        raise _too_short(header)
    file.seek(0)
    return split_records(PointCloud.from_fileobj(file).pc_data)


def _read_ascii(file: BufferedReader, header: MetaData) -> dict[str, np.ndarray]:
    """Not through pypcd4, which rounds coordinates to float32 and takes only single spaces."""
    lines, kinds = filter(bytes.strip, file), header.build_dtype()
    if (first := next(lines, None)) is None:
        raise _too_short(header)
    table = np.loadtxt(chain([first], lines), ndmin=2)
    names = kinds.names or ()
    if table.shape != (header.points, len(names)):
        raise _too_short(header)
    columns = {}
    for name, word, values in zip(names, first.split(), table.T, strict=True):
        kind = kinds[name] if kinds[name].kind != "f" else values.dtype
        if name.lower() in _PACKED:  # a float with the colour's bits, or those bits written as an integer
            is_integer = kinds[name].kind != "f" or (word.isdigit() and (values % 1 == 0).all())
            values, kind = (values.astype(np.int64), np.uint32) if is_integer else (values, np.float32)
        columns[name] = values.astype(kind, copy=False)
    return columns
