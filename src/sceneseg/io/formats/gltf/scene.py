"""From a glTF file's tree of nodes to one scan."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.geometry.quaternions import rotation_matrices
from sceneseg.io.checks import FormatError, check_count, library
from sceneseg.io.columns import join_scans, to_bytes
from sceneseg.io.formats.gltf.document import DRACO, Document, extension, fractions
from sceneseg.io.formats.gltf.materials import Materials
from sceneseg.io.formats.splat import base_colors, gaussian_fields
from sceneseg.io.mesh import Paint, checked_faces, join_textures, to_linear, to_srgb, with_texture

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_SPLAT = "KHR_gaussian_splatting:"


def read(path: Path) -> Scan:
    with library("a GLB or glTF file"):
        document = Document(path)
        materials = Materials(document)
        meshes: dict[tuple, tuple[Scan, list[Paint]]] = {}
        parts, paints, count = [], [], 0
        for node, poses in _placed_meshes(document):
            mesh = document.json["meshes"][node["mesh"]]
            weights = node.get("weights", mesh.get("weights", ()))
            if (key := (node["mesh"], *weights)) not in meshes:
                meshes[key] = _read_mesh(document, materials, mesh, weights)
            shape, paint = meshes[key]
            check_count(count := count + len(shape) * len(poses))
            parts += [_moved(shape, pose) for pose in poses if len(shape)]
            paints += paint * len(poses)
        scan = join_scans(parts)
        if paints:
            scan = with_texture(scan, join_textures(paints))
    return replace(scan, up="y", units="m", notes=tuple(dict.fromkeys(materials.notes)))


def _placed_meshes(document: Document) -> Iterator[tuple[dict, np.ndarray]]:
    """Each visible node that has a mesh, depth first, with the poses [k, 4, 4] of its instances."""
    nodes, scenes = document.json.get("nodes", []), document.json.get("scenes")
    if not nodes:
        yield from (({"mesh": index}, np.eye(4)[None]) for index in range(len(document.json.get("meshes", ()))))
        return
    children = {child for node in nodes for child in node.get("children", ())}
    orphans = [index for index in range(len(nodes)) if index not in children]
    roots = scenes[document.json.get("scene", 0)].get("nodes", []) if scenes else orphans
    world = _matrices(extension(document.json, "CESIUM_RTC").get("center"), None, None)[0]
    waiting, seen = [(index, world) for index in reversed(roots)], set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise FormatError("its nodes do not form a tree. Export it again.")
        seen.add(index)
        node = nodes[index]
        if not extension(node, "KHR_node_visibility").get("visible", True):
            continue
        if "matrix" in node:
            pose = parent @ np.reshape(node["matrix"], (4, 4)).T
        else:
            pose = parent @ _matrices(node.get("translation"), node.get("rotation"), node.get("scale"))[0]
        if "mesh" in node:
            copies = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
            steps = (document.array(copies[k]) if k in copies else None for k in ("TRANSLATION", "ROTATION", "SCALE"))
            yield node, pose @ _matrices(*steps)
        waiting += [(child, pose) for child in reversed(node.get("children", ()))]


def _matrices(*steps: np.ndarray | list | None) -> np.ndarray:
    """[k, 4, 4], from translations [k, 3], quaternions [k, 4] (x, y, z, w) and scales [k, 3]; each may be None."""
    shifts, turns, scales = (
        np.array(usual if step is None else step, np.float64, ndmin=2)
        for step, usual in zip(steps, ([0, 0, 0], [0, 0, 0, 1], [1, 1, 1]), strict=True)
    )
    matrices = np.tile(np.eye(4), (max(len(shifts), len(turns), len(scales)), 1, 1))
    matrices[:, :3, :3] = rotation_matrices(np.roll(turns, 1, 1)) * scales[:, None]
    matrices[:, :3, 3] = shifts
    return matrices


def _moved(shape: Scan, pose: np.ndarray) -> Scan:
    fields = dict(shape.fields)
    if shape.gaussians is not None and shape.gaussians.rotations is not None and shape.gaussians.scales is not None:
        from scipy.spatial.transform import Rotation

        stretch = np.cbrt(np.linalg.det(pose[:3, :3]))  # negative for a mirror, which a Gaussian does not notice
        own = Rotation.from_quat(np.roll(shape.gaussians.rotations, -1, 1))
        turned = np.roll((Rotation.from_matrix(pose[:3, :3] / stretch) * own).as_quat(), 1, 1)
        fields = gaussian_fields(shape.gaussians.opacity, np.log(shape.gaussians.scales * abs(stretch)), turned)
    return replace(shape, points=shape.points @ pose[:3, :3].T + pose[:3, 3], fields=fields)


def _read_mesh(document: Document, materials: Materials, mesh: dict, weights: list) -> tuple[Scan, list[Paint]]:
    """Primitives that share their positions share their rows. Lines and invisible primitives are left out."""
    clouds: list[Scan] = []
    starts: dict[object, int] = {}
    faces, paints = [], []
    for primitive in mesh["primitives"]:
        mode, material = primitive.get("mode", _TRIANGLES), materials[primitive.get("material")]
        is_surface = mode in (_POINTS, _TRIANGLES, _STRIP, _FAN) and "POSITION" in primitive["attributes"]
        if not is_surface or not material.visible:
            continue
        attributes, indices = document.primitive(primitive)
        points = attributes["POSITION"].astype(np.float64)
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            points += weight * document.array(target["POSITION"]) if "POSITION" in target else 0
        colors = _vertex_colors(document, primitive, attributes, material.factor)
        if extension(primitive, DRACO):
            key: object = id(primitive)
            mode = _POINTS if mode == _POINTS else _TRIANGLES  # Draco decodes strips into triangles
        else:
            key = primitive["attributes"]["POSITION"], primitive["attributes"].get("COLOR_0")
        if key not in starts:
            starts[key] = sum(map(len, clouds))
            check_count(starts[key] + len(points))
            clouds.append(_cloud(points, colors, attributes))
        corners = _triangles(np.arange(len(points)) if indices is None else indices, mode)
        if (triangles := checked_faces(corners, len(points))) is None:
            continue
        faces.append(triangles + starts[key])
        if (uv := material.uv(attributes)) is not None:
            paints.append((material.image, uv.astype(np.float32)[triangles]))
        else:
            plain = None if colors is not None or material.factor is None else to_srgb(material.factor)[None, None]
            paints.append((plain, np.zeros((len(triangles), 3, 2), np.float32)))
    return replace(join_scans(clouds), faces=np.concatenate(faces) if faces else None), paints


def _triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == _POINTS:
        return np.empty((0, 3), int)
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    place = np.arange(len(indices) - 2)
    if mode == _FAN:
        return indices[np.stack([place + 1, place + 2, 0 * place], 1)]
    return indices[np.stack([place, place + 1 + place % 2, place + 2 - place % 2], 1)]


def _vertex_colors(
    document: Document, primitive: dict, attributes: dict, factor: np.ndarray | None
) -> np.ndarray | None:
    if "COLOR_0" not in attributes:
        return None
    light = fractions(attributes["COLOR_0"][:, :3])
    # trimesh and Open3D store sRGB values as they were given, against the specification.
    writer = str(document.json.get("asset", {}).get("generator"))
    in_bytes = document.json["accessors"][primitive["attributes"]["COLOR_0"]]["componentType"] == 5121
    if ("trimesh" in writer and in_bytes) or "Open3D" in writer:
        return to_bytes(light)
    if light.max(initial=0) > 2:  # bytes, stored as floats
        light = to_linear(to_bytes(light / 255))
    return to_srgb(light if factor is None else light * factor)


def _cloud(points: np.ndarray, colors: np.ndarray | None, attributes: dict[str, np.ndarray]) -> Scan:
    if f"{_SPLAT}OPACITY" not in attributes:
        return Scan(points, colors)
    opacity, scales, turns = (attributes[_SPLAT + name] for name in ("OPACITY", "SCALE", "ROTATION"))
    harmonics = attributes.get(f"{_SPLAT}SH_DEGREE_0_COEF_0")
    logarithms = scales if (scales < 0).any() else np.log(scales.clip(1e-9))  # drafts of the extension differ
    fields = gaussian_fields(opacity[:, 0], logarithms, np.roll(turns, 1, 1))
    return Scan(points, colors if harmonics is None else base_colors(harmonics), fields=fields)
