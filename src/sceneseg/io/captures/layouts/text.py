"""The small text files that layouts share."""

import json
from pathlib import Path

import numpy as np

from sceneseg.io.checks import FormatError


def read_text(path: Path) -> str:
    if not path.is_file():
        raise FormatError(f"its file {path.name} is missing.")
    return path.read_text("utf-8-sig", "replace")


def read_json(path: Path) -> dict:
    try:
        return dict(json.loads(read_text(path)))
    except (json.JSONDecodeError, TypeError) as error:
        raise FormatError(f"{path.name} is not valid JSON ({error}). Copy or export it again.") from error


def read_rows(path: Path) -> list[list[str]]:
    """The fields of each line that is neither empty nor a comment."""
    rows = (line.partition("#")[0].replace(",", " ").split() for line in read_text(path).splitlines())
    return [row for row in rows if row]


def read_numbers(path: Path) -> np.ndarray:
    """Every number of a file, in order."""
    words = [word for row in read_rows(path) for word in row]
    try:
        return np.array(words, np.float64)
    except ValueError as error:
        raise FormatError(f"{path.name} should hold only numbers ({error}).") from error


def read_intrinsics(path: Path) -> np.ndarray:
    """[3, 3], from a 3 by 3 or 4 by 4 matrix, from `fx fy cx cy`, or from Open3D's column-major JSON."""
    if path.suffix == ".json":
        return np.array(read_json(path)["intrinsic_matrix"], np.float64).reshape(3, 3).T
    numbers = read_numbers(path)
    if len(numbers) == 4:
        return camera_matrix(*numbers)
    if len(numbers) not in (9, 12, 16):
        raise FormatError(f"{path.name} should hold a 3x3 camera matrix, or fx fy cx cy, not {len(numbers)} numbers.")
    return numbers.reshape(-1, 3 if len(numbers) == 9 else 4)[:3, :3]


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


def find_file(folder: Path, *patterns: str) -> Path | None:
    """The first visible file that matches, trying `patterns` in order."""
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return next((path for path in paths if path.is_file() and not path.name.startswith(".")), None)


def nearest(stamps: np.ndarray, times: np.ndarray, tolerance: float) -> np.ndarray:
    """For each of `times`, the place of the nearest of `stamps`; -1 if none is within `tolerance`."""
    if not len(stamps):
        return np.full(len(times), -1)
    order = np.argsort(stamps)
    places = order[np.interp(times, stamps[order], np.arange(len(order))).round().astype(int)]
    return np.where(np.abs(stamps[places] - times) <= tolerance, places, -1)


def scannet_extras(folder: Path) -> dict:
    """The `Capture` fields for the mesh of a ScanNet scan folder, and for the matrix that aligns it with the axes."""
    worlds = {}
    if info := find_file(folder, "scene[0-9]*_[0-9][0-9].txt"):
        for row in read_rows(info):
            if row[0] == "axisAlignment":
                worlds[f"axisAlignment of {info.name}"] = np.array(row[2:], np.float64).reshape(4, 4)
    return {"worlds": worlds, "scan": find_file(folder, "*_vh_clean_2.ply")}
