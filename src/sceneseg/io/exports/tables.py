"""The list of objects, as JSON and as CSV."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels, SceneObject
from sceneseg.io.writing import printable

FORMAT_VERSION = 1
_COLUMNS = "id name score points center_x center_y center_z length_m width_m height_m heading_deg".split()  # noqa: SIM905


def _rounded(values: np.ndarray, digits: int) -> list:
    return (np.round(values, digits) + 0.0).tolist()  # adding zero drops the sign of -0.0


def describe_object(item: SceneObject) -> dict[str, Any]:
    box = {
        "center": _rounded(item.box.center, 6),
        "size": _rounded(item.box.size, 4),
        "axes": _rounded(item.box.axes, 8),
    }
    return {"id": int(item.id), "name": item.name, "score": round(float(item.score), 4), "points": len(item.indices),
            "box": box}  # fmt: skip


def describe_objects(objects: Iterable[SceneObject], frame: Frame) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "assumed": frame.assumed,
        "up": _rounded(frame.rotation[2], 8),
        "metres_per_unit": float(frame.scale),
        "objects": [describe_object(item) for item in objects],
    }


def describe(labels: Labels) -> dict[str, Any]:
    """The content of objects.json."""
    summary = {"format_version": FORMAT_VERSION, "points": len(labels.scan), "classes": labels.classes}
    return summary | describe_objects(labels.objects, labels.frame)


def write_json(labels: Labels, path: Path) -> None:
    path.write_text(json.dumps(describe(labels), indent=2) + "\n", "utf-8")


def write_csv(labels: Labels, path: Path) -> None:
    # Spreadsheets read UTF-8 only after a byte order mark, which plain readers would take for part of a name.
    plain = all(item.name.isascii() for item in labels.objects)
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for item in labels.objects:
            entry = describe_object(item)
            numbers = [*entry["box"]["center"], *entry["box"]["size"], _heading(item.box.axes)]
            writer.writerow([item.id, _as_text(item.name), entry["score"], entry["points"], *numbers])


def _heading(axes: np.ndarray) -> float:
    """Degrees from the file's x axis (y if x is up) to the box's length, anticlockwise from above, 0 to 180."""
    reference = np.eye(3)[0 if abs(axes[2, 0]) < 0.9 else 1]
    return round(float(np.degrees(np.arctan2(-axes[1] @ reference, axes[0] @ reference))), 1) % 180


def _as_text(name: str) -> str:
    """A cell that no spreadsheet runs as a formula, also where it splits cells at semicolons."""
    parts = printable(name).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in parts)
