"""Wavefront OBJ: a row for each `v` line, coloured by its own values, its material or its texture."""

import re
from array import array
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan, Texture
from sceneseg.io.checks import FormatError, check_count, library
from sceneseg.io.columns import to_colors
from sceneseg.io.formats.text import open_text
from sceneseg.io.mesh import checked_faces, find_beside, load_image, missing_note, triangulate, with_texture

_NUMBER = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
_MAP_OPTIONS = re.compile(r"^(-(imfchan|type)\s+\S+\s+|-\w+(\s+(on|off|[-+.\d]+))+\s+)+")


@dataclass
class _Lines:
    """A file's lines by their keyword, without it."""

    vertices: list[str] = field(default_factory=list)
    uv: list[str] = field(default_factory=list)
    faces: list[str] = field(default_factory=list)
    context: array = field(default_factory=lambda: array("q"))  # for each face: vertices and uv so far, and material
    materials: dict[str, int] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)


def read(path: Path) -> Scan:
    lines = _sort_lines(path)
    check_count(len(lines.vertices))
    if not lines.vertices:
        raise FormatError("it is not an OBJ mesh: it has no vertices. Give it the extension of its real format.")
    with library("an OBJ file"):
        table = _numbers(lines.vertices, 3, 6)
        has_colors = table.shape[1] >= 6
        scan = Scan(table[:, :3], to_colors(table[:, 3:6]) if has_colors else None)
        if not lines.faces:
            return scan
        counts, indices = _corners(lines.faces)
        uv = _numbers(lines.uv, 1, 2)[:, :2] if lines.uv else np.empty((0, 2))
    context = np.reshape(lines.context, (-1, 3))
    # Indices count from 1, or back from the line that they are on.
    indices = np.where(indices < 0, indices + np.repeat(context[:, :2], counts, 0), indices - 1)
    corners, polygon = triangulate(scan.points, counts, indices[:, 0])
    scan = replace(scan, faces=checked_faces(indices[corners, 0], len(scan)))
    return _paint(scan, path, lines, context[polygon, 2], uv, indices[corners, 1])


def _sort_lines(path: Path) -> _Lines:
    lines, material = _Lines(), -1
    with open_text(path) as file:
        for line in file:
            while line.endswith("\\\n"):
                line = f"{line[:-2]} {next(file, '')}"
            words = line.split(None, 1)
            keyword, rest = words if len(words) == 2 else (line.strip(), "?")
            if keyword == "v":
                lines.vertices.append(rest.replace(", ", " ").replace(",", "."))
            elif keyword == "vt":
                lines.uv.append(rest.replace(", ", " ").replace(",", "."))
            elif keyword == "f":
                lines.faces.append(rest.partition("#")[0])
                lines.context.extend((len(lines.vertices), len(lines.uv), material))
            elif keyword == "usemtl":
                material = lines.materials.setdefault(rest.strip(), len(lines.materials))
            elif keyword == "mtllib":
                lines.libraries.append(rest.strip())
    return lines


def _numbers(lines: list[str], least: int, most: int) -> np.ndarray:
    """A table of `lines`. Where their lengths differ, the short ones are filled with NaN."""
    try:
        table = np.loadtxt(lines, ndmin=2)
    except ValueError:
        rows = [line.partition("#")[0].split()[:most] for line in lines]
        if min(map(len, rows)) < least:
            raise
        width = max(map(len, rows))
        table = np.array([row + ["nan"] * (width - len(row)) for row in rows], np.float64)
    if table.shape[1] < least or len(table) < len(lines):
        raise ValueError(f"a line has fewer than {least} numbers")
    return table if table.shape[1] > 1 else np.pad(table, ((0, 0), (0, 1)))


def _corners(faces: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each polygon's number of corners, and each corner's vertex and uv as written [C, 2]; 0 for none."""
    chunks = (faces[start : start + (1 << 16)] for start in range(0, len(faces), 1 << 16))
    counts, indices = zip(*(_even_corners(chunk) or _mixed_corners(chunk) for chunk in chunks), strict=True)
    if counts[-1][-1] < 3:
        raise ValueError("its last face is cut short")
    return np.concatenate(counts), np.concatenate(indices)


def _even_corners(faces: list[str]) -> tuple[np.ndarray, np.ndarray] | None:
    """The fast way, where every face is written like the first; None if they differ."""
    first, text = faces[0].split(), "|".join(faces)
    if not first or text.count("/") != len(faces) * len(first) * first[0].count("/"):
        return None
    try:
        table = np.loadtxt(text.replace("//", "/0/").replace("/", " ").split("|"), np.int64, ndmin=2)
        table = table.reshape(len(faces) * len(first), first[0].count("/") + 1)
    except ValueError:
        return None
    return np.full(len(faces), len(first)), np.pad(table, ((0, 0), (0, 1)))[:, :2]


def _mixed_corners(faces: list[str]) -> tuple[np.ndarray, np.ndarray]:
    polygons = [face.split() for face in faces]
    words = [f"{word}/0".replace("//", "/0/") for polygon in polygons for word in polygon]
    indices = np.loadtxt(words or ["?"], np.int64, delimiter="/", usecols=(0, 1), ndmin=2)
    return np.array([len(polygon) for polygon in polygons]), indices


def _paint(scan: Scan, path: Path, lines: _Lines, material: np.ndarray, uv: np.ndarray, corner_uv: np.ndarray) -> Scan:
    """`material` [F] and `corner_uv` [F, 3] are -1 for none."""
    maps, placings, plain, missing = _read_materials(path, lines.libraries)
    names = [*lines.materials, ""]  # the last stands for faces without a material
    notes = []
    if len(uv) and not maps and not plain and len(lines.materials) <= 1:
        twins = (path.with_suffix(suffix) for suffix in (".png", ".jpg", ".jpeg"))
        if twin := next((twin.name for twin in twins if twin.is_file()), None):
            maps, missing = dict.fromkeys(names, twin), []
            notes.append(f"no material names a texture, so {twin!r} was taken for it")
    loaded = {file: load_image(path, file) for file in dict.fromkeys(maps[name] for name in names if name in maps)}
    missing += [file for file, image in loaded.items() if image is None]
    files = [file for file, image in loaded.items() if image is not None]
    images, numbers = [image for image in loaded.values() if image is not None], []
    for name in names:
        if name in plain and name not in maps and scan.colors is None:
            images.append(plain[name])
            numbers.append(len(images) - 1)
        else:
            numbers.append(files.index(maps[name]) if maps.get(name) in files else -1)
    image = np.array(numbers)[material]
    known = (corner_uv >= 0) & (corner_uv < len(uv))
    image[(image < len(files)) & ~known.all(1)] = -1
    corners = np.vstack([uv, [0, 0]]).astype(np.float32)[np.where(known, corner_uv, -1)]
    for number, name in enumerate(names):
        if name in placings:
            corners[material == number] = corners[material == number] * placings[name][0] + placings[name][1]
    scan = replace(scan, notes=(*notes, *map(missing_note, missing)))
    return with_texture(scan, Texture(tuple(images), image, corners))


def _read_materials(path: Path, libraries: list[str]) -> tuple[dict, dict, dict, list[str]]:
    """By material: its texture file, the scale and offset [2, 2] of that, and its plain colour [1, 1, 3].

    Last, the libraries that are missing. Without a diffuse texture, an emissive or ambient one holds the colours.
    """
    maps, placings, plain, missing = {}, {}, {}, []
    for entry in dict.fromkeys(libraries):
        found = [file for words in ([entry], entry.split()) for word in words if (file := find_beside(path, word))]
        if not found and path.with_suffix(".mtl").is_file():  # the two files were renamed
            found = [path.with_suffix(".mtl")]
        missing += [] if found else [entry]
        for file in dict.fromkeys(found):
            for name, settings in _material_settings(file).items():
                if given := settings.get("map_kd") or settings.get("map_ke") or settings.get("map_ka"):
                    maps[name] = str(file.parent.relative_to(path.parent) / _MAP_OPTIONS.sub("", given))
                    if (placing := _placing(given)) is not None:
                        placings[name] = placing
                values = re.findall(_NUMBER, settings.get("kd", "").replace(",", "."))
                if len(values) in (1, 3):
                    plain[name] = to_colors(np.resize(np.array(values, np.float64), (1, 3)))[None]
    return maps, placings, plain, missing


def _material_settings(file: Path) -> dict[str, dict[str, str]]:
    materials: dict[str, dict[str, str]] = {}
    settings: dict[str, str] = {}
    with open_text(file) as lines:
        for keyword, rest in re.findall(r"^[ \t]*(\w+)[ \t]+(.*\S)", lines.read(), re.M):
            if keyword.lower() == "newmtl":
                settings = materials.setdefault(rest, {})
            settings[keyword.lower()] = rest
    return materials


def _placing(given: str) -> np.ndarray | None:
    """[2, 2]: the scale and the offset of uv, from a map's `-s` and `-o`; None if it has neither."""
    options = match[0] if (match := _MAP_OPTIONS.match(given)) else ""
    found = re.findall(rf"-([so])\s+({_NUMBER})(?:\s+({_NUMBER}))?", options)
    placing = np.array([[1.0, 1.0], [0.0, 0.0]])
    for letter, u, v in found:
        row = placing["so".index(letter)]
        row[:] = float(u), float(v or row[1])
    return placing if found else None
