"""GLB with a named node for each object. As glTF demands it is in metres with y up; nothing else is moved."""

from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from sceneseg.core.labels import Labels
from sceneseg.core.palette import point_colors
from sceneseg.geometry.rows import is_flat
from sceneseg.io.exports.parts import Part, split_parts
from sceneseg.io.exports.tables import FORMAT_VERSION
from sceneseg.io.mesh import to_linear
from sceneseg.io.writing import printable

_UNSIGNED_SHORT = 5123  # glTF's code


def write(result: Labels, path: Path) -> None:
    scan, turn = result.scan, _to_y_up(result.frame.rotation[2]) * result.frame.scale
    is_plain = scan.colors is None or (scan.texture is None and is_flat(scan.colors) and len(result.objects) > 1)
    colors = point_colors(result) if is_plain or scan.colors is None else scan.colors
    images = scan.texture.images if scan.texture else ()
    materials = [
        trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(image), metallicFactor=0)
        for image in images
    ]
    facts = {item.id: item.to_dict() for item in result.objects}
    scene = trimesh.Scene(metadata={"format_version": FORMAT_VERSION, "classes": result.classes})
    for part in split_parts(result):
        # Vertices are float32, so each node keeps its own, perhaps large, offset.
        points = scan.points[part.rows] @ turn.T
        offset = np.median(points[:: len(points) // 1000 + 1], 0)
        name = printable(part.name) + (f" {part.instance}" if part.instance >= 0 else "")
        for index, shape in enumerate(_shapes(result, part, points - offset, colors[part.rows], materials)):
            shape.metadata = facts.get(part.instance, {"name": part.name})
            node = trimesh.util.unique_name(f"{name} ({index + 1})" if index else name, set(scene.graph.nodes))
            scene.add_geometry(shape, node, node, transform=trimesh.transformations.translation_matrix(offset))
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, buffer_postprocessor=_make_colors_linear))


def _make_colors_linear(buffers: dict, tree: dict) -> None:
    """glTF's vertex colours are linear, and trimesh writes sRGB bytes. Linear bytes would lose the dark tones."""
    accessors, keys, views = list(tree["accessors"].values()), list(buffers), set()
    for primitive in (primitive for mesh in tree["meshes"] for primitive in mesh["primitives"]):
        if "COLOR_0" in primitive["attributes"]:
            accessor = accessors[primitive["attributes"]["COLOR_0"]]
            accessor["componentType"] = _UNSIGNED_SHORT
            for bound in ("min", "max"):
                accessor.pop(bound, None)
            views.add(accessor["bufferView"])
    for view in views:
        light = to_linear(np.frombuffer(buffers[keys[view]], np.uint8))
        buffers[keys[view]] = (light * 65535).round().astype("<u2").tobytes()


def _to_y_up(up: np.ndarray) -> np.ndarray:
    """The quarter or half turn that takes the file's axis nearest to `up` to +y."""
    axis = int(np.abs(up).argmax())
    y = np.eye(3)[axis] * np.sign(up[axis])
    x = np.eye(3)[0] if axis else np.eye(3)[1] * -y[0]
    return np.array([x, y, np.cross(x, y)])


def _shapes(result: Labels, part: Part, points: np.ndarray, colors: np.ndarray, materials: list) -> list:
    """A part as a cloud, or as a mesh for each of its textures."""
    texture = result.scan.texture
    if part.faces is None or part.triangles is None:
        return [trimesh.PointCloud(points, colors)]
    numbers = np.full(len(part.faces), -1) if texture is None else texture.image[part.faces]
    shapes = []
    for number in np.unique(numbers):
        triangles = part.triangles[numbers == number]
        if number < 0 or texture is None:
            shapes.append(trimesh.Trimesh(points, triangles, vertex_colors=colors, process=False))
            continue
        # glTF has one uv for each vertex, so a vertex on a seam is repeated.
        corners = np.column_stack([triangles.ravel(), texture.uv[part.faces[numbers == number]].reshape(-1, 2)])
        unique, inverse = np.unique(corners, axis=0, return_inverse=True)
        visual = trimesh.visual.TextureVisuals(unique[:, 1:], materials[number])
        shapes.append(
            trimesh.Trimesh(points[unique[:, 0].astype(int)], inverse.reshape(-1, 3), visual=visual, process=False)
        )
    return shapes
