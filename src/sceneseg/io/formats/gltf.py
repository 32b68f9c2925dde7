"""GLB and glTF: the vertices of every placed mesh, in the scene's coordinates."""

import json
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from sceneseg.core.scan import Scan, Texture
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import join_scans, to_colors
from sceneseg.io.mesh import checked_faces, image_pixels, missing_note, with_texture

_COMPRESSIONS = ("draco", "meshopt")


def read(path: Path) -> Scan:
    with library("a GLB or glTF file"):
        layout = _read_layout(path)
        scene = trimesh.load_scene(path, process=False)
        nodes: list[Any] = [scene.graph[node] for node in scene.graph.nodes_geometry]
        placed = [(pose, scene.geometry[name]) for pose, name in nodes if _is_surface(scene.geometry.get(name))]
        check_count(sum(len(shape.vertices) for _, shape in placed))
        scan = join_scans([_to_scan(shape, pose) for pose, shape in placed])
        if scan.faces is not None:
            scan = with_texture(scan, _texture([shape for _, shape in placed if isinstance(shape, trimesh.Trimesh)]))
    lost = layout.get("images") and (scan.texture is None or all(image.size == 3 for image in scan.texture.images))
    return replace(scan, up="y", units="m", notes=(missing_note("its colour texture"),) if lost else ())


def _read_layout(path: Path) -> dict[str, Any]:
    """The file's JSON, checked for what trimesh would read as zeros."""
    with path.open("rb") as file:
        if path.suffix.lower() == ".glb":
            magic, _, size, length, _ = struct.unpack("<4s4I", file.read(20))
            if magic != b"glTF":
                raise FormatError("it is not a GLB file. Give it the extension of its real format.")
            if max(size, length) > path.stat().st_size:
                raise truncated(f"it ends before the {size:,} bytes that its header promises")
            layout = json.loads(file.read(length))
        else:
            layout = json.load(file)
    for extension in layout.get("extensionsRequired", ()):
        if any(name in extension.lower() for name in _COMPRESSIONS):
            raise FormatError(f"it is compressed with {extension!r}. Export it without mesh compression.")
    for accessor in layout.get("accessors", ()):
        check_count(accessor["count"] // (3 if accessor["type"] == "SCALAR" else 1))
    return layout


def _is_surface(shape: object) -> bool:
    return isinstance(shape, trimesh.Trimesh | trimesh.PointCloud) and len(shape.vertices) > 0


def _vertex_colors(shape: Any) -> np.ndarray | None:
    values = getattr(shape.visual, "vertex_attributes", {}).get("color")
    if values is None and shape.visual.kind == "vertex":
        values = shape.visual.vertex_colors
    return None if values is None or len(values) != len(shape.vertices) else to_colors(np.asarray(values)[:, :3])


def _to_scan(shape: Any, pose: np.ndarray) -> Scan:
    points = np.asarray(shape.vertices) @ pose[:3, :3].T + pose[:3, 3]
    faces = checked_faces(np.asarray(shape.faces), len(points)) if isinstance(shape, trimesh.Trimesh) else None
    return Scan(points, _vertex_colors(shape), faces)


def _texture(meshes: list[Any]) -> Texture:
    images: list[np.ndarray] = []
    known: dict[int, int] = {}  # meshes share images
    numbers, corners = [], []
    for mesh in meshes:
        material, uv = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
        picture: Any = getattr(material, "baseColorTexture", None)
        factor = getattr(material, "baseColorFactor", None)
        number, is_mapped = -1, picture is not None and uv is not None and len(uv) == len(mesh.vertices)
        if is_mapped and (number := known.setdefault(id(picture), len(images))) == len(images):
            images.append(image_pixels(picture))
        elif not is_mapped and factor is not None and _vertex_colors(mesh) is None:
            number = len(images)
            images.append(to_colors(np.asarray(factor)[None, :3])[None])
        numbers.append(np.full(len(mesh.faces), number))
        corners.append(np.asarray(uv, np.float32)[mesh.faces] if is_mapped else np.zeros((len(mesh.faces), 3, 2), "f4"))
    return Texture(tuple(images), np.concatenate(numbers), np.concatenate(corners))
