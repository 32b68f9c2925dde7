"""LAS and LAZ with label fields. A LAS input keeps its point format, attributes, scales and coordinate system."""

import datetime
import io
import json
from pathlib import Path

import laspy
import lazrs
import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import Labels
from sceneseg.core.scan import Scan
from sceneseg.io.columns import LABEL_FIELDS, RGB, carried_fields, field_name
from sceneseg.io.exports.ply import label_columns
from sceneseg.io.exports.tables import FORMAT_VERSION
from sceneseg.io.formats.las import CHUNK, attribute_columns, height_factor

_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # point formats
_USER_ID = "sceneseg"


def write(result: Labels, path: Path) -> None:
    """Rows without finite coordinates are left out, as LAS cannot hold them."""
    scan = result.scan
    finite = np.isfinite(scan.points).all(1)
    header = _kept_header(scan) if scan.las_header else _new_header(scan, finite)
    columns = _declare(header, _input_columns(scan) | label_columns(result))
    extended = _describe(header, result.classes)
    stretch = np.array([1, 1, height_factor(header)])  # the reader gave heights the unit of x and y
    try:
        with laspy.open(path, "w", header=header, encoding_errors="replace") as writer:
            for start in range(0, len(scan), CHUNK):
                rows = start + np.flatnonzero(finite[start : start + CHUNK])
                writer.write_points(_records(writer.header, scan.points[rows] / stretch, scan, columns, rows))
            if extended:
                writer.write_evlrs(extended)
    except lazrs.LazrsError as error:  # the compressor hides the OSError of a failed write
        raise OSError("the compressed points could not be written, as when the disk is full") from error


def _kept_header(scan: Scan) -> laspy.LasHeader:
    header = laspy.read(io.BytesIO(scan.las_header or b"")).header
    if scan.colors is not None and header.point_format.id in _WITH_COLOR:
        layout = laspy.PointFormat(_WITH_COLOR[header.point_format.id])
        layout.dimensions.extend(header.point_format.extra_dimensions)
        header.set_version_and_point_format(max(header.version, laspy.header.Version(1, 2)), layout)
    header.remove_extra_dims(
        [name for name in header.point_format.extra_dimension_names if name.lower() in LABEL_FIELDS]
    )
    return header


def _new_header(scan: Scan, finite: np.ndarray) -> laspy.LasHeader:
    """LAS 1.4, with the finest decimal scale at which 32 bits span the scan."""
    header = laspy.LasHeader(version="1.4", point_format=6 if scan.colors is None else 7)
    low, high = (np.array([end(axis[finite]) for axis in scan.points.T]) for end in (np.min, np.max))
    header.offsets = np.round(low / 2 + high / 2)
    header.scales = 10 ** np.ceil(np.log10(((high - low) / 2 + 1) / 2**31)).clip(-6)
    header.global_encoding.wkt = True
    header.generating_software = _USER_ID
    header.creation_date = datetime.date(2000, 1, 1)  # so that the same result gives the same file
    return header


def _input_columns(scan: Scan) -> dict[str, np.ndarray]:
    columns = carried_fields(scan)
    raw = {name: columns.pop(f"raw_{name}", None) for name in RGB}
    if scan.colors is not None:
        for name, values in zip(RGB, scan.colors.T, strict=True):
            kept = raw[name]  # unless the colours were replaced by those of the labels
            is_same = kept is not None and (np.array_equal(kept // 256, values) or np.array_equal(kept, values))
            columns[name] = kept if kept is not None and is_same else values * np.uint16(257)
    if scan.intensity is not None:
        columns["intensity"] = values = np.nan_to_num(scan.intensity, posinf=0, neginf=0)
        if not _fits(values, 0, 65535):
            columns["intensity"] = ((values - values.min()) / (np.ptp(values) or 1) * 65535).round()
            columns["input_intensity"] = scan.intensity
    if scan.normals is not None:
        columns |= zip(("normal_x", "normal_y", "normal_z"), scan.normals.T, strict=True)
    return columns


def _fits(values: np.ndarray, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high and (values.dtype.kind != "f" or not (values % 1).any()))


def _declare(header: laspy.LasHeader, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Add an extra dimension for each column that the header lacks; give the columns under the header's names."""

    def key(name: str) -> str:
        return field_name(name).replace("_", "").lower()

    exact = {field_name(name): (name, dimension) for name, dimension, _ in attribute_columns(header)}
    alike = {key(name): place for name, place in reversed(exact.items())}
    declared = {}
    extra: list[laspy.ExtraBytesParams] = []
    for name, values in columns.items():
        if place := exact.get(name) or alike.get(key(name)):
            own, dimension = place
            info = header.point_format.dimension_by_name(dimension)
            is_free = not info.is_standard or info.kind == laspy.DimensionKind.FloatingPoint
            if own not in declared and (is_free or _fits(values, info.min, info.max)):
                declared[own] = values
                continue
            name = f"input_{name}"
        name = name.encode("ascii", "replace")[:28].decode()
        name = f"{name}_{len(extra)}" if name in declared else name
        declared[name] = values.view(np.uint8) if values.dtype == bool else values
        extra.append(laspy.ExtraBytesParams(name, np.float32 if values.dtype == np.float16 else declared[name].dtype))
    header.add_extra_dims(extra)
    return declared


def _describe(header: laspy.LasHeader, classes: list[str]) -> laspy.vlrs.vlrlist.VLRList | None:
    """Put the class names, as JSON, in records of our own. Returns the extended records, which follow the points."""
    text = json.dumps({"format_version": FORMAT_VERSION, "classes": classes}).encode()
    header.vlrs = [record for record in header.vlrs if record.user_id != _USER_ID]
    for start in range(0, len(text), 65_535):
        header.vlrs.append(laspy.VLR(_USER_ID, 1, "Class names, JSON", text[start : start + 65_535]))
    return header.evlrs


def _records(
    header: laspy.LasHeader, places: np.ndarray, scan: Scan, columns: dict[str, np.ndarray], rows: np.ndarray
) -> laspy.ScaleAwarePointRecord:
    records = laspy.ScaleAwarePointRecord.zeros(len(rows), header=header)
    steps = np.round((places - header.offsets) / header.scales)
    if np.abs(steps + 0.5).max(initial=0) > 2**31:
        raise SceneSegError("The points were moved beyond the range of their LAS header. Export them as PLY.")
    records["X"], records["Y"], records["Z"] = steps.astype(np.int32).T
    if not scan.las_header:
        records["return_number"] = records["number_of_returns"] = np.ones(len(rows), np.uint8)
    for name, dimension, part in attribute_columns(header):
        if name in columns:
            values = columns[name][rows]
            info = header.point_format.dimension_by_name(dimension)
            if part:
                records[dimension][(..., *part)] = values
            else:
                records[dimension] = values.astype(np.uint8) if info.kind == laspy.DimensionKind.BitField else values
    return records
