"""Exports that are sent to the browser, which may be on another machine."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import SceneObject
from sceneseg.io.exports import FORMATS
from sceneseg.result import Result

_DESCRIPTIONS = {
    "ply": "Labelled points or mesh, for CloudCompare and MeshLab",
    "las": "Labelled points, for survey software",
    "laz": "Labelled points, compressed",
    "glb": "A 3D model with one node for each object",
    "json": "The objects with their boxes",
    "csv": "A table of objects, for a spreadsheet",
    "plan": "A floor plan",
    "preview": "A picture of the labels",
    "objects": "One PLY for each object",
    "embeddings": "Each object's embedding, for search in other programs",
    "dxf": "A floor plan for CAD",
    "ifc": "Rooms, walls and openings for BIM",
}
_FOR_ONE_OBJECT = ("ply", "las", "laz", "glb", "json", "csv")


def list_formats() -> list[dict[str, object]]:
    return [
        {
            "name": name,
            "text": f"{_DESCRIPTIONS.get(name, name)} ({suffixes[0] or '.zip'})",
            "single": name in _FOR_ONE_OBJECT,
        }
        for name, (suffixes, *_) in FORMATS.items()
    ]


def export_bytes(result: Result, stem: str, format: str) -> tuple[str, bytes]:
    """A file's name and content. A folder is zipped."""
    if format not in FORMATS:
        raise SceneSegError(f"There is no export format {format!r}.")
    with tempfile.TemporaryDirectory() as folder:
        path = result.export(Path(folder, stem + FORMATS[format][0][0]), format=format)
        if path.is_dir():
            path = Path(shutil.make_archive(str(path), "zip", path))
        return path.name, path.read_bytes()


def alone(result: Result, item: SceneObject) -> Result:
    """A result of nothing but one item, with the faces that are mostly its own."""
    scan, rows, mask = result.scan, item.indices, item.mask
    faces, texture = None, None
    if scan.faces is not None and len(own := np.flatnonzero(mask[scan.faces].sum(1) >= 2)):
        rows = np.union1d(rows, scan.faces[own])
        faces = np.searchsorted(rows, scan.faces[own]).astype(np.int32)
        texture = scan.texture and replace(scan.texture, image=scan.texture.image[own], uv=scan.texture.uv[own])
    columns = {
        name: column[rows]
        for name, column in vars(scan).items()
        if name not in ("faces", "viewpoints") and isinstance(column, np.ndarray)
    }
    fields = {name: column[rows] for name, column in scan.fields.items()}
    part = replace(scan, faces=faces, texture=texture, fields=fields, **columns)
    semantic, instance = np.zeros(len(rows), np.int32), np.full(len(rows), -1 if item.id < -1 else max(item.id, 0))
    reviewed = None if result.reviewed is None else result.reviewed[rows]
    scores = {max(item.id, 0): item.score}
    return Result.from_labels(part, result.frame, [item.name], semantic, instance, scores=scores, reviewed=reviewed)
