"""ASTM E57: every scan in the file, each moved by its pose."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import require
from sceneseg.core.scan import Scan
from sceneseg.geometry.quaternions import rotation_matrices
from sceneseg.io.archive import on_disk
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import join_scans, stack, to_colors

PROJECTIONS = ("pinholeRepresentation", "sphericalRepresentation", "cylindricalRepresentation")
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = ("colorRed", "colorGreen", "colorBlue")
_CHUNK = 1 << 20


@contextmanager
def open_e57(path: Path) -> Iterator[Any]:
    """A `pye57.E57`."""
    pye57 = require("pye57", "e57")
    with library("an E57 file"), pye57.E57(str(on_disk(path))) as file:
        yield file


def read(path: Path) -> Scan:
    with open_e57(path) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        check_count(sum(header.point_count for header in headers))
        scans = [_read_one(file, header) for header in headers if header.point_count]
        capture = path.absolute() if calibrated_images(file) else None
    return replace(join_scans(scans), up="z", units="m", capture=capture)


def calibrated_images(file: Any) -> dict[int, str]:
    """The projection of each image that has one, by its place among the file's images."""
    images = file.root["images2D"] if file.root.isDefined("images2D") else ()
    return {index: kind for index in range(len(images)) for kind in PROJECTIONS if images[index].isDefined(kind)}


def _read_one(file: Any, header: Any) -> Scan:
    """Not pye57's `read_scan`, which drops invalid rows and takes every colour for a byte."""
    present = set(header.point_fields)
    axes = next((names for names in (_CARTESIAN, _SPHERICAL) if present.issuperset(names)), None)
    if axes is None:
        raise FormatError("one of its scans has no coordinates. Export it again.")
    state = "cartesianInvalidState" if axes == _CARTESIAN else "sphericalInvalidState"
    others = [
        name for name in (*_COLORS, "intensity", state, "isColorInvalid", "isIntensityInvalid") if name in present
    ]
    columns = _read_columns(file, header, dict.fromkeys(axes, np.float64) | dict.fromkeys(others, np.float32))
    points = stack([columns.pop(name) for name in axes])
    # Not every writer flags the rays that had no return.
    points[points[:, 0] == 0 if axes == _SPHERICAL else ~points.any(1)] = np.nan
    rotation, position = read_pose(header.node)
    for start in range(0, len(points), _CHUNK):
        part = points[start : start + _CHUNK]
        if axes == _SPHERICAL:
            reach, azimuth, elevation = part.T
            level = reach * np.cos(elevation)
            part[:] = stack([level * np.cos(azimuth), level * np.sin(azimuth), reach * np.sin(elevation)])
        part[:] = part @ rotation.T + position
    if state in columns:
        points[columns[state] != 0] = np.nan
    colors = _colors(stack([columns.pop(name) for name in _COLORS]), header.node) if present >= set(_COLORS) else None
    if colors is not None and "isColorInvalid" in columns:
        colors[columns["isColorInvalid"] != 0] = 128
    if "intensity" in columns and "isIntensityInvalid" in columns:
        columns["intensity"][columns["isIntensityInvalid"] != 0] = np.nan
    # A merged cloud has no pose of its own, and its origin is no place where a scanner stood.
    has_station = position.any() or axes == _SPHERICAL or "rowIndex" in present
    return Scan(points, colors, intensity=columns.get("intensity"), viewpoints=position[None] if has_station else None)


def _read_columns(file: Any, header: Any, kinds: dict[str, type]) -> dict[str, np.ndarray]:
    from pye57 import libe57

    columns: dict[str, np.ndarray] = {name: np.empty(header.point_count, kind) for name, kind in kinds.items()}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in columns.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, values, len(values), True, True))
    reader = header.points.reader(buffers)
    try:
        if reader.read() < header.point_count:
            raise truncated(f"a scan has fewer than the {header.point_count:,} points that its header promises")
    finally:
        reader.close()
    return columns


def read_value(node: Any, path: str, default: float) -> float:
    if not node.isDefined(path):
        return default
    for name in path.split("/"):
        node = node[name]
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())


def read_pose(node: Any) -> tuple[np.ndarray, np.ndarray]:
    """By name, as writers order a quaternion's parts differently."""
    quaternion = [read_value(node, f"pose/rotation/{part}", float(part == "w")) for part in "wxyz"]
    [rotation] = rotation_matrices(np.array([quaternion]))
    return rotation, np.array([read_value(node, f"pose/translation/{part}", 0) for part in "xyz"])


def _colors(values: np.ndarray, node: Any) -> np.ndarray:
    """On the scale that the file declares, unless its values plainly use another."""
    top = read_value(node, "colorLimits/colorRedMaximum", 0)
    fits = values.max() <= top and (top <= 255 or values.max() > 255)
    return to_colors(values / top if fits and top not in (0, 65535) else values)
