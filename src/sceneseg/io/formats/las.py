"""LAS and LAZ. Every attribute and the header are kept, so that an export can put them back."""

import copy
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import RGB, named_unit, stack, to_colors
from sceneseg.io.formats.las_header import open_mended

CHUNK = 1_000_000
_DEGREES = "it declares its coordinates to be degrees, but they have the shape of lengths and are read as such"
_GEO_MODEL, _GEO_SYSTEM, _GEO_UNITS, _GEO_HEIGHTS, _GEO_HEIGHT_UNITS = 1024, 3072, 3076, 4096, 4099  # GeoTIFF keys
_UNIT_CODES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}  # EPSG's, in metres
_HEIGHT_CODES = {5703: 1.0, 8228: 0.3048, 6360: 1200 / 3937, 5702: 1200 / 3937}  # NAVD88 and NGVD29
_UTM_CODES = (range(32601, 32661), range(32701, 32761), range(26901, 26924), range(25828, 25839), range(6330, 6349))
_UNIT = re.compile(r'(?<![A-Z])(?:LENGTH)?UNIT\s*\[\s*"([^"]*)"\s*,\s*(\d*\.?\d+(?:E-?\d+)?)')


def read(path: Path) -> Scan:
    # The parallel decompressor sets aside whatever a damaged chunk table asks for.
    with (
        open_mended(path) as file,
        library("a LAS or LAZ file"),
        laspy.open(file, laz_backend=laspy.LazBackend.Lazrs) as reader,
    ):
        header, count = reader.header, reader.header.point_count
        check_count(count)
        needed = header.offset_to_point_data + count * header.point_format.size
        if not header.are_points_compressed and needed > path.stat().st_size:
            raise truncated(f"it ends before the {count:,} points that its header promises")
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
        points[:, 2] *= height_factor(header)
        template, in_degrees, (metres, _) = _without_points(header), _declares_degrees(header), _declared_units(header)
    if in_degrees and count and np.ptp(points[:, :2], axis=0).max() < np.ptp(points[:, 2]) / 100:
        raise FormatError("its coordinates are degrees. Project them to metres, such as UTM, first.")
    colors, intensity = _take_colors(columns, count), columns.pop("intensity", None)
    scan = Scan(points, colors, intensity=intensity, fields=columns, up="z", las_header=template)
    return replace(scan, notes=(_DEGREES,)) if in_degrees else replace(scan, units=named_unit(metres))


def attribute_columns(header: laspy.LasHeader) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """For each column but the coordinates: its name among a scan's fields, its dimension, and its place in that."""
    for dimension in header.point_format.dimensions:
        if dimension.num_elements > 1:
            yield from ((f"{dimension.name}_{i}", dimension.name, (i,)) for i in range(dimension.num_elements))
        elif dimension.name not in ("X", "Y", "Z"):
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


def _records(header: laspy.LasHeader) -> list:
    return [*header.vlrs, *(header.evlrs or [])]


def _coordinate_system(header: laspy.LasHeader) -> tuple[str, dict[int, int]]:
    """Its well-known text in capitals, and its GeoTIFF keys. Either may be empty."""
    wkt = "".join(getattr(record, "string", "") for record in _records(header) if record.record_id == 2112).upper()
    keys = {key.id: key.value_offset for record in _records(header) for key in getattr(record, "geo_keys", ())}
    return wkt, keys


def _declares_degrees(header: laspy.LasHeader) -> bool:
    wkt, keys = _coordinate_system(header)
    return ("GEOG" in wkt and "PROJ" not in wkt) if wkt else keys.get(_GEO_MODEL) == 2


def _declared_units(header: laspy.LasHeader) -> tuple[float | None, float | None]:
    """Metres in a unit of x and y, and in one of z, where the coordinate system says."""
    if _declares_degrees(header):
        return None, None
    wkt, keys = _coordinate_system(header)
    across = _UNIT_CODES.get(keys.get(_GEO_UNITS, 0))
    if across is None and any(keys.get(_GEO_SYSTEM) in codes for codes in _UTM_CODES):
        across = 1.0
    upward = _UNIT_CODES.get(keys.get(_GEO_HEIGHT_UNITS, 0)) or _HEIGHT_CODES.get(keys.get(_GEO_HEIGHTS, 0))
    wkt = re.sub(r"TARGETCRS\[.*?(?=VERTCRS\[|$)", "", wkt, flags=re.S)  # another system, that it can be converted to
    level, *vertical = re.split(r"VERT(?:_CS|CS|CRS|ICALCRS)\s*\[", wkt, maxsplit=1)
    return (_lengths(level) or [across])[-1], (_lengths("".join(vertical)) or [upward])[0]  # the axes' unit comes last


def _lengths(wkt: str) -> list[float | None]:
    """Metres in each unit of length. Some writers give a foot the length 1, so its name counts for more."""
    units = [(name, float(size)) for name, size in _UNIT.findall(wkt) if not re.search("DEGREE|RADIAN|GRAD", name)]
    return [0.3048 if size == 1 and re.search("FOOT|FEET", name) else size for name, size in units]


def height_factor(header: laspy.LasHeader) -> float:
    """What stored heights are multiplied by, to have the unit of x and y."""
    across, upward = _declared_units(header)
    return upward / across if across and upward and abs(upward / across - 1) > 1e-4 else 1.0


def _without_points(header: laspy.LasHeader) -> bytes:
    """An empty LAS file with this header. A COPC index describes only the file that it came in."""
    empty, buffer = copy.copy(header), io.BytesIO()
    empty.vlrs, extended = (VLRList(r for r in old or () if r.user_id != "copc") for old in (header.vlrs, header.evlrs))
    empty.evlrs = None
    with laspy.LasWriter(buffer, empty, do_compress=False, closefd=False, encoding_errors="replace") as writer:
        if extended:
            writer.write_evlrs(extended)
    return buffer.getvalue()
