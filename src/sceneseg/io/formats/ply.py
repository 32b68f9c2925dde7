"""PLY clouds, meshes and Gaussian splats."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan, Texture
from sceneseg.io.columns import RGB, scan_from_columns, stack, to_bytes, to_colors
from sceneseg.io.formats.splat import base_colors, gaussian_fields, with_largest_part
from sceneseg.io.mesh import checked_faces, flat_texture, load_image, missing_note, triangulate, with_texture
from sceneseg.io.ply import Lists, Ply, parse_ply


def read(path: Path) -> Scan:
    return scan_from_ply(parse_ply(path), path)


def scan_from_ply(ply: Ply, path: Path) -> Scan:
    scan = scan_from_columns(_vertex_columns(ply))
    lists = ply.lists.get("face", {})
    polygons = lists.get("vertex_indices") or lists.get("vertex_index") or _strips(ply)
    if polygons is None:
        return scan
    if (polygons.counts == 3).all() and len(ply.scalars.get("face", ())) + len(lists) <= 1 and not _image_names(ply):
        return replace(scan, faces=checked_faces(polygons.values.reshape(-1, 3), len(scan)))
    corners, polygon = triangulate(scan.points, polygons.counts, polygons.values)
    scan = replace(scan, faces=checked_faces(polygons.values[corners], len(scan)))
    return scan if scan.faces is None else _colour_faces(scan, ply, path, corners, polygon)


def _vertex_columns(ply: Ply) -> dict[str, np.ndarray]:
    columns = dict(ply.vertex)
    if "packed_position" in columns and "chunk" in ply.scalars:
        return _unpack_splats(columns, ply.scalars["chunk"])
    if all(f"f_dc_{channel}" in columns for channel in range(3)):
        colors = {name: base_colors(columns[f"f_dc_{channel}"]) for channel, name in enumerate(RGB)}
        return colors | {name: column for name, column in columns.items() if not name.startswith("f_")}
    return columns


def _unpack_splats(columns: dict[str, np.ndarray], chunks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """SuperSplat's compressed layout: bit fields, scaled between the bounds of each run of 256 splats."""
    chunk = np.arange(len(columns["packed_position"])) // 256

    def unpack(column: str, shift: int, bits: int, bound: str) -> np.ndarray:
        fraction = (columns[column].astype(np.uint32) >> shift & (2**bits - 1)) / (2**bits - 1)
        if f"min_{bound}" not in chunks or f"max_{bound}" not in chunks:
            return fraction
        low, high = (chunks[f"{end}_{bound}"].take(chunk, mode="clip") for end in ("min", "max"))
        return low + fraction * (high - low)

    places = {"x": (21, 11), "y": (11, 10), "z": (0, 11)}
    unpacked = {axis: unpack("packed_position", *place, axis) for axis, place in places.items()}
    if "packed_color" not in columns:
        return unpacked
    unpacked |= {name: to_bytes(unpack("packed_color", 24 - 8 * i, 8, name[0])) for i, name in enumerate(RGB)}
    scales = rotations = None
    if "packed_scale" in columns and "packed_rotation" in columns:
        scales = stack([unpack("packed_scale", *place, f"scale_{axis}") for axis, place in places.items()])
        others = stack([unpack("packed_rotation", shift, 10, "") for shift in (20, 10, 0)])
        rotations = with_largest_part((others - 0.5) * np.sqrt(2), columns["packed_rotation"].astype(np.uint32) >> 30)
    return unpacked | gaussian_fields(unpack("packed_color", 0, 8, ""), scales, rotations)


def _strips(ply: Ply) -> Lists | None:
    """The triangles of a `tristrips` element, in which -1 starts a new strip."""
    strips = ply.lists.get("tristrips", {}).get("vertex_indices")
    if strips is None:
        return None
    indices = np.insert(strips.values.astype(np.int64), strips.counts.cumsum(), -1)
    place = np.arange(len(indices))
    odd = (place - np.maximum.accumulate(np.where(indices < 0, place + 1, 0)))[:-2] % 2 == 1
    triangles = np.stack([indices[:-2], indices[1:-1], indices[2:]], 1)
    triangles[odd] = triangles[odd, ::-1]
    triangles = triangles[(triangles >= 0).all(1)]
    return Lists(np.full(len(triangles), 3), triangles.reshape(-1))


def _image_names(ply: Ply) -> list[str]:
    words = [comment.split(maxsplit=1) for comment in ply.comments]
    return [pair[1] for pair in words if len(pair) == 2 and pair[0].lower() == "texturefile"]


def _colour_faces(scan: Scan, ply: Ply, path: Path, corners: np.ndarray, polygon: np.ndarray) -> Scan:
    """Colour from the texture files that the header names; or from the faces, if the vertices have none."""
    face = ply.scalars.get("face", {})
    if (names := _image_names(ply)) and (uv := _corner_uv(scan, ply, corners)) is not None:
        images = [load_image(path, name) for name in names]
        number = face["texnumber"][polygon].astype(int) if "texnumber" in face else np.zeros(len(polygon), int)
        found = [index for index, image in enumerate(images) if image is not None]
        image = np.where(np.isin(number, found), np.searchsorted(found, number), -1)
        scan = replace(scan, notes=tuple(missing_note(name) for i, name in enumerate(names) if i not in found))
        return with_texture(scan, Texture(tuple(pixels for pixels in images if pixels is not None), image, uv))
    if scan.colors is None and all(name in face for name in RGB):
        return with_texture(scan, flat_texture(to_colors(stack([face[name] for name in RGB]))[polygon]))
    return scan


def _corner_uv(scan: Scan, ply: Ply, corners: np.ndarray) -> np.ndarray | None:
    wedges = ply.lists.get("face", {}).get("texcoord")
    if wedges is not None and len(wedges.values) % 2 == 0 and len(wedges.values) > 2 * corners.max():
        return wedges.values.reshape(-1, 2).astype(np.float32)[corners]
    for pair in (("s", "t"), ("u", "v"), ("texture_u", "texture_v")):
        if all(name in ply.vertex for name in pair):
            return stack([ply.vertex[name] for name in pair], np.float32)[scan.faces]
    return None
