"""Labelled PLY: the whole scan, or one file for each object."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from sceneseg.core.labels import Labels
from sceneseg.core.scan import Scan
from sceneseg.io.columns import LABEL_FIELDS, RGB, carried_fields
from sceneseg.io.exports.parts import Part, split_parts
from sceneseg.io.ply import FORMAT_COMMENT, write_ply
from sceneseg.io.writing import file_stem, printable


def write_labelled(result: Labels, path: Path) -> None:
    comments = [FORMAT_COMMENT, *(f"class {index} {printable(name)}" for index, name in enumerate(result.classes))]
    face_fields = None
    if result.face_semantic is not None and result.face_instance is not None:
        face_fields = {"semantic": result.face_semantic, "instance": result.face_instance}
    write_ply(path, _vertex_columns(result), result.scan.faces, face_fields=face_fields, comments=comments)


def write_objects(result: Labels, folder: Path) -> None:
    """A PLY for each object and for each class outside objects. Textures go beside them, once."""
    folder.mkdir()
    columns, texture = _vertex_columns(result), result.scan.texture
    comments = [FORMAT_COMMENT]
    for index, image in enumerate(texture.images if texture else ()):
        Image.fromarray(image).save(folder / f"texture_{index}.png", compress_level=1)
        comments.append(f"TextureFile texture_{index}.png")
    for name, part in _named(split_parts(result)):
        face_fields = None
        if texture is not None and part.faces is not None:
            face_fields = {"texcoord": texture.uv[part.faces].reshape(-1, 6), "texnumber": texture.image[part.faces]}
        vertex = {key: column[part.rows] for key, column in columns.items()}
        write_ply(folder / f"{name}.ply", vertex, part.triangles, face_fields=face_fields, comments=comments)


def _named(parts: Iterator[Part]) -> Iterator[tuple[str, Part]]:
    for part in parts:
        prefix = f"class{part.semantic}" if part.instance < 0 else f"{part.instance:03d}"
        yield "unlabelled" if max(part.instance, part.semantic) < 0 else f"{prefix}_{file_stem(part.name)}", part


def _vertex_columns(result: Labels) -> dict[str, np.ndarray]:
    scan = result.scan
    columns = dict(zip("xyz", _narrowest(scan).T, strict=True))
    if scan.normals is not None:
        columns |= zip(("nx", "ny", "nz"), scan.normals.T, strict=True)
    if scan.colors is not None:
        columns |= zip(RGB, scan.colors.T, strict=True)
    columns |= {f"scalar_{name}": values for name, values in label_columns(result).items()}
    if scan.intensity is not None:
        columns["scalar_intensity"] = scan.intensity
    return columns | {f"scalar_{name}": values for name, values in carried_fields(scan).items()}


def label_columns(result: Labels) -> dict[str, np.ndarray]:
    """Each [N], by its name among `LABEL_FIELDS`. A row's score is its object's, and 0 outside objects."""
    scores = np.zeros(len(result.scan), np.float32)
    for item in result.objects:
        scores[item.indices] = item.score
    columns = zip(LABEL_FIELDS, (result.semantic, result.instance, scores, result.reviewed), strict=True)
    return {name: values for name, values in columns if values is not None}


def _narrowest(scan: Scan) -> np.ndarray:
    """The points as float32 where that loses nothing, else as float64."""
    for start in range(0, len(scan), 1 << 16):
        chunk = scan.points[start : start + (1 << 16)]
        with np.errstate(over="ignore"):
            if not ((chunk.astype(np.float32) == chunk) | np.isnan(chunk)).all():
                return scan.points
    return scan.points.astype(np.float32)
