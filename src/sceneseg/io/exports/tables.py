"""The objects and the graph of their building, as JSON and as CSV."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels, SceneObject, rounded
from sceneseg.io.writing import printable
from sceneseg.structure import structure_of

FORMAT_VERSION = 1
_COLUMNS = (
    *("id", "name", "score", "points", "center_x", "center_y", "center_z", "length_m", "width_m", "height_m"),
    *("heading_deg", "room", "room_name"),
)


def describe_objects(objects: Iterable[SceneObject], frame: Frame) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "assumed": frame.assumed,
        "scale_estimated": frame.estimated,
        "up": rounded(frame.rotation[2], 8),
        "metres_per_unit": float(f"{frame.scale:.12g}"),
        "objects": [item.to_dict() for item in objects],
    }


def describe(labels: Labels) -> dict[str, Any]:
    """The content of objects.json."""
    summary = {"format_version": FORMAT_VERSION, "points": len(labels.scan), "classes": list(labels.classes)}
    return summary | describe_objects(labels.objects, labels.frame) | structure_of(labels).to_dict()


def write_json(labels: Labels, path: Path) -> None:
    path.write_text(json.dumps(describe(labels), indent=2) + "\n", "utf-8")


def write_csv(labels: Labels, path: Path) -> None:
    # Spreadsheets read UTF-8 only after a byte order mark, which plain readers would take for part of a name.
    plain = all(item.name.isascii() for item in labels.objects)
    rooms = {room.id: room.name for room in structure_of(labels).rooms}
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for item in labels.objects:
            entry = item.to_dict()
            numbers = [*entry["box"]["center"], *entry["box"]["size"], _heading(item.box.axes)]
            room = entry["room"], rooms.get(entry["room"])
            writer.writerow([item.id, _as_text(item.name), entry["score"], entry["points"], *numbers, *room])


def _heading(axes: np.ndarray) -> float:
    """Degrees from the file's x axis (y if x is up) to the box's length, anticlockwise from above, 0 to 180."""
    reference = np.eye(3)[0 if abs(axes[2, 0]) < 0.9 else 1]
    degrees = np.degrees(np.arctan2(-axes[1] @ reference, axes[0] @ reference))
    return round(10 * float(degrees)) % 1800 / 10


def _as_text(name: str) -> str:
    """A cell that no spreadsheet runs as a formula, also where it splits cells at semicolons."""
    parts = printable(name).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in parts)
