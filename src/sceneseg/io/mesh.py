"""What the mesh formats share: polygons to triangles, and textures to vertex colours."""

import io
import unicodedata
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image, JpegImagePlugin, PngImagePlugin

from sceneseg.core.scan import Scan, Texture
from sceneseg.io.checks import FormatError

_KEPT_SIDE = 4096  # pixels: about 2 mm in a phone scan of a room
_MAX_TEXTURE_PIXELS = 16_384**2  # the largest that graphics cards take, and so that tools write
_WARPED = 0.05  # a polygon that is farther from flat, as a share of its size, has no inside to respect

Paint = tuple[np.ndarray | None, np.ndarray]  # a run of faces: its image if it has one, and its uv [F, 3, 2]


def triangulate(points: np.ndarray, counts: np.ndarray, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons into triangles: each one's places in the corner list [F, 3], and its polygon [F].

    `vertices` [C] holds the rows of `points` at the corners, `counts` for each polygon. A polygon of n corners gives
    n - 2 triangles: a fan or, where that would leave its outline, by ear clipping.
    """
    sizes = np.maximum(counts - 2, 0)
    polygon = np.repeat(np.arange(len(counts)), sizes)
    starts, first_triangles = counts.cumsum() - counts, sizes.cumsum() - sizes
    second = starts[polygon] + 1 + np.arange(len(polygon)) - first_triangles[polygon]
    corners = np.stack([starts[polygon], second, second + 1], 1)
    fanned = np.flatnonzero(sizes[polygon] > 1)
    if (faces := checked_faces(vertices[corners[fanned]], len(points))) is None:
        return corners, polygon
    a, b, c = (points[column] for column in faces.T)
    crosses, owners = np.cross(b - a, c - a), polygon[fanned]
    normals = np.stack([np.bincount(owners, axis, len(counts)) for axis in crosses.T], 1)
    for index in np.unique(owners[np.einsum("fc,fc->f", crosses, normals[owners]) < 0]):
        outline = points[vertices[starts[index] :][: counts[index]]]
        if (ears := _clip_ears(outline - outline[0], normals[index])) is not None:
            corners[first_triangles[index] :][: sizes[index]] = starts[index] + ears
    return corners, polygon


def _clip_ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray | None:
    """int [n - 2, 3]: the triangles of `outline` [n, 3], wound about `normal`; None if it is not flat."""
    from mapbox_earcut import triangulate_float64

    if np.ptp(outline @ normal) > _WARPED * np.linalg.norm(normal) * np.ptp(outline, axis=0).max():
        return None
    flat = np.ascontiguousarray(np.delete(outline, np.abs(normal).argmax(), 1), np.float64)
    ears = triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3).astype(int)[: len(flat) - 2]
    a, b, c = outline[ears.T]
    backward = np.cross(b - a, c - a) @ normal < 0
    ears[backward] = ears[backward, ::-1]
    return np.pad(ears, ((0, len(flat) - 2 - len(ears)), (0, 0)))  # corners on a straight edge give empty triangles


def checked_faces(faces: np.ndarray, vertices: int) -> np.ndarray | None:
    """int32 [F, 3], or None if there are no faces."""
    if faces.size == 0:
        return None
    if faces.ndim != 2 or faces.shape[1] != 3:
        raise FormatError(f"faces must have shape [F, 3], not {list(faces.shape)}.")
    if not 0 <= faces.min() <= faces.max() < vertices:
        raise FormatError(f"a face uses a vertex that is not among its {vertices:,}. Export it again.")
    return np.ascontiguousarray(faces, np.int32)


def to_linear(colors: np.ndarray) -> np.ndarray:
    """float32 from 0 to 1: the light that sRGB bytes stand for."""
    levels = np.arange(256, dtype=np.float32) / 255
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)[colors]


def to_srgb(light: np.ndarray) -> np.ndarray:
    """uint8: the inverse of `to_linear`."""
    light = np.nan_to_num(light).clip(0, 1)
    return (255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055) + 0.5).astype("u1")


def find_beside(owner: Path, name: str) -> Path | None:
    """A file that `owner` refers to, if it is in `owner`'s folder or below.

    Writers often store a path of their own, and on Windows and macOS they need not mind its case.
    """
    parts = PureWindowsPath(name.strip('"')).parts if len(name) < 250 and "\0" not in name else ()
    for start in range(len(parts)):
        if ".." not in parts[start:] and not PureWindowsPath(*parts[start:]).anchor:
            path = owner.parent
            for part in parts[start:]:
                path = _child(path, part)
            if path.is_file():
                return path
    return None


def _child(folder: Path, name: str) -> Path:
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    return next((path for path in sorted(folder.iterdir()) if _folded(path.name) == _folded(name)), folder / name)


def _folded(name: str) -> str:
    """Without case, and with accents spelt one way: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name).lower()


def load_image(owner: Path, name: str) -> np.ndarray | None:
    """uint8 [H, W, 3], the texture that `owner` calls `name`; None if it is missing or unreadable."""
    path = find_beside(owner, name)
    return None if path is None else decode_image(path.read_bytes())


def open_image(content: bytes) -> Image.Image:
    """Not yet decoded. `Image.open` refuses the 16,384-pixel textures and panoramas that scanning tools write."""
    if content.startswith(b"\x89PNG"):
        image: Image.Image = PngImagePlugin.PngImageFile(io.BytesIO(content))
    elif content.startswith(b"\xff\xd8"):
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
    else:
        image = Image.open(io.BytesIO(content))
    if image.width * image.height > _MAX_TEXTURE_PIXELS:
        raise Image.DecompressionBombError(f"{image.width} by {image.height} pixels")
    return image


def decode_image(content: bytes) -> np.ndarray | None:
    """uint8 [H, W, 3] of an image file; None if it is unreadable."""
    try:
        return image_pixels(open_image(content))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def image_pixels(image: Image.Image) -> np.ndarray:
    """uint8 [H, W, 3] of a texture, shrunk if it is very large."""
    image.draft("RGB", (_KEPT_SIDE, _KEPT_SIDE))
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image if image.mode in ("RGB", "L") else image.convert("RGB")
    return np.asarray(image.reduce(-(-max(image.size) // _KEPT_SIDE)).convert("RGB"))


def missing_note(name: str) -> str:
    return f"{name!r} is missing or unreadable, so its colours are not used; put it beside the scan for better names"


def flat_texture(colors: np.ndarray) -> Texture:
    """A pixel for each face, so that `colors` (uint8 [F, 3]) stay flat up to the faces' edges."""
    side = int(np.sqrt(len(colors))) + 1
    row, column = np.divmod(np.arange(len(colors)), side)
    uv = np.stack([(column + 0.5) / side, 1 - (row + 0.5) / side], 1).astype(np.float32)
    return Texture((np.resize(colors, (side, side, 3)),), np.zeros(len(colors), int), np.repeat(uv[:, None], 3, 1))


def join_textures(parts: list[Paint]) -> Texture:
    """One texture for runs of faces, which may share an image."""
    images = {id(image): image for image, _ in parts if image is not None}
    numbers = {key: number for number, key in enumerate(images)}
    chosen = [np.full(len(uv), numbers.get(id(image), -1)) for image, uv in parts]
    return Texture(tuple(images.values()), np.concatenate(chosen), np.concatenate([uv for _, uv in parts], dtype="f4"))


def with_texture(scan: Scan, texture: Texture) -> Scan:
    """`scan` with `texture`, and each textured vertex coloured from one of its faces."""
    textured = np.flatnonzero(texture.image >= 0)
    if scan.faces is None or len(textured) == 0:
        return scan
    corner = np.full(len(scan), -1)
    corner[scan.faces[textured]] = 3 * textured[:, None] + np.arange(3)
    rows = np.flatnonzero(corner >= 0)
    # A little inside the face: on its very corner an atlas often holds the gap between patches.
    weights = np.eye(3, dtype=np.float32)[corner[rows] % 3] * 0.85 + 0.05
    scan = replace(scan, texture=texture)
    colors = np.full((len(scan), 3), 128, np.uint8) if scan.colors is None else scan.colors.copy()
    colors[rows] = np.asarray(scan.colors_at(corner[rows] // 3, weights))
    return replace(scan, colors=colors)
