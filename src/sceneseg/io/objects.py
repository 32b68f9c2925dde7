"""Other libraries' clouds, meshes and tensors as scans. They are known by their attributes, so none is imported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sceneseg.core.scan import Scan, Texture
from sceneseg.io.checks import FormatError
from sceneseg.io.columns import join_scans, scan_from_table, to_colors
from sceneseg.io.mesh import Paint, checked_faces, flat_texture, image_pixels, join_textures, with_texture


def to_array(values: Any) -> np.ndarray:
    """From a tensor on any device, with or without a gradient, or from whatever NumPy takes."""
    if hasattr(values, "detach"):  # PyTorch
        values = values.detach().cpu()
        return (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    if hasattr(values, "as_tensor"):  # Open3D's tensor images
        values = values.as_tensor()
    if hasattr(values, "cpu") and hasattr(values, "numpy"):  # Open3D's tensors
        return values.cpu().numpy()
    try:
        return np.asarray(values.get() if hasattr(values, "__cuda_array_interface__") else values)  # CuPy
    except (TypeError, ValueError) as error:
        raise FormatError(f"it is not an array of one shape: {error}") from error


def scan_from_object(source: Any) -> Scan:
    """Not yet checked. `source` is an Open3D or trimesh geometry, `(points, colors)`, or a table of points."""
    if hasattr(source, "to_legacy"):
        source = source.to_legacy()
    if hasattr(source, "has_points") or hasattr(source, "has_vertices"):
        return _from_open3d(source)
    if hasattr(source, "geometry") and hasattr(source, "graph"):
        placed = [
            (source.geometry[source.graph[node][1]], source.graph[node][0]) for node in source.graph.nodes_geometry
        ]
        return _from_trimesh([(shape, pose) for shape, pose in placed if not hasattr(shape, "entities")])
    if hasattr(source, "vertices") and hasattr(source, "visual"):
        return _from_trimesh([(source, np.eye(4))])
    if isinstance(source, tuple | list) and 2 <= len(source) <= 4 and to_array(source[0]).ndim >= 2:
        return _from_pair(source)  # more arrays than that are the rows of an organised cloud
    return scan_from_table(to_array(source))


def _from_pair(arrays: Sequence[Any]) -> Scan:
    if len(arrays) > 2:
        raise FormatError(
            f"give (points, colors), not {len(arrays)} arrays. Normals and faces go in a sceneseg.Scan; "
            "parts of one cloud go in one array."
        )
    points = to_array(arrays[0])
    scan = scan_from_table(points)
    if arrays[1] is None:
        return scan
    colors = to_array(arrays[1])
    if colors.shape[:-1] != points.shape[:-1]:
        raise FormatError(
            f"(points, colors) must have as many rows, not {list(points.shape)} and {list(colors.shape)}."
        )
    return replace(scan, colors=colors.reshape(len(scan), colors.shape[-1]))


def _filled(shape: Any, *names: str) -> np.ndarray | None:
    arrays = (np.array(getattr(shape, name)) for name in names if hasattr(shape, name))
    return next((array for array in arrays if array.size), None)


def _from_open3d(shape: Any) -> Scan:
    points, faces = _filled(shape, "points", "vertices"), _filled(shape, "triangles")
    if points is None:
        raise FormatError("it holds no points.")
    colors = _filled(shape, "colors", "vertex_colors")
    colors = None if colors is None else to_colors(colors)
    faces = None if faces is None else checked_faces(faces, len(points))
    scan = Scan(points, colors, faces, _filled(shape, "normals", "vertex_normals"))
    if faces is None or (uv := _filled(shape, "triangle_uvs")) is None:
        return scan
    materials = _filled(shape, "triangle_material_ids")
    materials = np.zeros(len(faces), int) if materials is None else materials
    # Open3D keeps a texture with its bottom row first, and an empty one for a material that has none.
    images = {
        i: np.atleast_3d(np.asarray(image))[::-1] for i, image in enumerate(shape.textures) if not image.is_empty()
    }
    numbers = np.where(np.isin(materials, list(images)), np.searchsorted(list(images), materials), -1)
    pixels = tuple(np.array(np.broadcast_to(image[..., :3], (*image.shape[:2], 3))) for image in images.values())
    return with_texture(scan, Texture(pixels, numbers, uv.reshape(-1, 3, 2).astype(np.float32)))


def _from_trimesh(placed: list[tuple[Any, np.ndarray]]) -> Scan:
    paints: list[Paint] = []
    parts, images = [], {}
    for shape, pose in placed:
        points = np.asarray(shape.vertices) @ pose[:3, :3].T + pose[:3, 3]
        faces = checked_faces(np.asarray(getattr(shape, "faces", ())), len(points))
        visual = shape.visual
        colors = np.asarray(visual.vertex_colors) if visual.kind == "vertex" else np.empty(0)
        parts.append(Scan(points, to_colors(colors[:, :3]) if 0 < len(colors) == len(points) else None, faces))
        if faces is None:
            continue
        material = getattr(visual, "material", None)
        picture = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        if picture is not None and visual.uv is not None:
            if id(picture) not in images:
                images[id(picture)] = image_pixels(picture)
            paints.append((images[id(picture)], np.asarray(visual.uv)[faces]))
        elif visual.kind == "face":
            flat = flat_texture(np.asarray(visual.face_colors)[:, :3])
            paints.append((flat.images[0], flat.uv))
        else:
            plain = None if material is None else np.asarray(material.main_color, np.uint8)[None, None, :3]
            paints.append((plain, np.zeros((len(faces), 3, 2))))
    scan = join_scans(parts)
    return with_texture(scan, join_textures(paints)) if paints else scan
