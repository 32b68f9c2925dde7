"""LAS and LAZ. Every attribute and the header are kept, so that an export can put them back."""

import copy
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import stack, to_colors

CHUNK = 1_000_000
RGB = ("red", "green", "blue")
_DEGREES = "it declares its coordinates to be degrees; if they are, project it to metres, such as UTM, first"
_GEO_MODEL, _GEO_UNITS = 1024, 3076  # GeoTIFF keys
_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "ft"}


def read(path: Path) -> Scan:
    _check_layout(path)
    # The parallel decompressor sets aside whatever a damaged chunk table asks for.
    with library("a LAS or LAZ file"), laspy.open(path, laz_backend=laspy.LazBackend.Lazrs) as reader:
        header, count = reader.header, reader.header.point_count
        check_count(count)
        needed = header.offset_to_point_data + count * header.point_format.size
        if not header.are_points_compressed and needed > path.stat().st_size:
            raise truncated(f"it ends before the {count:,} points that its header promises")
        units = _declared_units(header)
        points, done = np.empty((count, 3)), 0
        columns: dict[str, np.ndarray] = {}
        for chunk in reader.chunk_iterator(min(CHUNK, (64 << 20) // header.point_format.size)):
            rows = slice(done, done := done + len(chunk))
            points[rows] = stack([np.asarray(axis) for axis in (chunk.x, chunk.y, chunk.z)])
            for name, dimension, part in attribute_columns(header):
                values = np.asarray(chunk[dimension]).T[part]
                if values.any():  # most attributes are zero throughout, and then take no memory
                    columns.setdefault(name, np.zeros(count, values.dtype))[rows] = values
        if done < count:
            raise truncated(f"it holds {done:,} of the {count:,} points that its header promises")
        template = _without_points(header)
    colors, intensity = _take_colors(columns, count), columns.pop("intensity", None)
    scan = Scan(points, colors, intensity=intensity, fields=columns, up="z", las_header=template)
    return replace(scan, notes=(_DEGREES,)) if units == "degrees" else replace(scan, units=units)


def attribute_columns(header: laspy.LasHeader) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """For each column but the coordinates: its name among a scan's fields, its dimension, and its place in that."""
    for dimension in header.point_format.dimensions:
        if dimension.num_elements > 1:
            yield from ((f"{dimension.name}_{i}", dimension.name, (i,)) for i in range(dimension.num_elements))
        elif dimension.name not in "XYZ":
            yield dimension.name, dimension.name, ()


def _take_colors(columns: dict[str, np.ndarray], count: int) -> np.ndarray | None:
    """Colours as bytes. What bytes cannot hold stays among the columns as `raw_red` and so on."""
    if not any(name in columns for name in RGB):
        return None
    raw = stack([columns.pop(name, np.zeros(count, np.uint16)) for name in RGB])
    colors = to_colors(raw)
    if not np.array_equal(raw, colors * np.uint16(257)):
        columns |= {f"raw_{name}": raw[:, channel] for channel, name in enumerate(RGB)}
    return colors


def _check_layout(path: Path) -> None:
    """laspy believes the counts and lengths of a header's records, however large."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(375)
        if not start.startswith(b"LASF"):
            raise FormatError("it is not a LAS or LAZ file. Give it the extension of its real format.")
        if len(start) < (375 if start[25:26] >= b"\4" else 227):
            raise truncated("its header is cut short")
        offset, records = struct.unpack_from("<II", start, 96)
        if not 54 * records <= offset <= size:
            raise truncated("it ends before its points begin")
        if start[104] & 0x80 and not 0 <= _chunk_count(file, offset, size) <= size // 20:
            raise truncated("its table of compressed chunks is missing")
        place, extended = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
        for _ in range(extended):
            file.seek(min(place + 20, size))
            place += 60 + int.from_bytes(file.read(8), "little")
            if place > size:
                raise truncated("it ends before its extended records do")


def _chunk_count(file: BinaryIO, offset: int, size: int) -> int:
    """-1 if the table lies outside the file. lazrs ends the process if a count does not fit in memory."""
    for pointer in (offset, size - 8):  # a writer that cannot seek puts -1 in the first place
        file.seek(pointer)
        if (table := int.from_bytes(file.read(8), "little", signed=True)) != -1:
            break
    if not offset < table <= size - 8:
        return -1
    file.seek(table + 4)
    return int.from_bytes(file.read(4), "little")


def _records(header: laspy.LasHeader) -> list:
    return [*header.vlrs, *(header.evlrs or [])]


def _declared_units(header: laspy.LasHeader) -> str | None:
    wkt = "".join(getattr(record, "string", "") for record in _records(header) if record.record_id == 2112).upper()
    keys = {key.id: key.value_offset for record in _records(header) for key in getattr(record, "geo_keys", ())}
    if ("GEOG" in wkt and "PROJ" not in wkt) if wkt else keys.get(_GEO_MODEL) == 2:
        return "degrees"
    if unit := re.search(r'UNIT\["[^"]*?(FOOT|FEET|METRE|METER)', wkt.rpartition("PARAMETER")[2]):
        return "ft" if unit[1].startswith("F") else "m"
    return _UNIT_CODES.get(keys.get(_GEO_UNITS, 0))


def _without_points(header: laspy.LasHeader) -> bytes:
    """An empty LAS file with this header. A COPC index describes only the file that it came in."""
    empty, buffer = copy.copy(header), io.BytesIO()
    empty.vlrs, extended = (VLRList(r for r in old or () if r.user_id != "copc") for old in (header.vlrs, header.evlrs))
    empty.evlrs = None
    with laspy.LasWriter(buffer, empty, do_compress=False, closefd=False, encoding_errors="replace") as writer:
        if extended:
            writer.write_evlrs(extended)
    return buffer.getvalue()
