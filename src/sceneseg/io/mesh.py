"""What the mesh formats share: polygons to triangles, and textures to vertex colours."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from sceneseg.core.scan import Scan, Texture
from sceneseg.io.checks import FormatError

_MAX_TEXTURE_SIDE = 2048  # finer than the surface is ever sampled


def fan(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons of `counts` corners into triangles: each one's places in the corner list [F, 3], and polygon [F]."""
    triangles = np.maximum(counts - 2, 0)
    polygon = np.repeat(np.arange(len(counts)), triangles)
    first = (counts.cumsum() - counts)[polygon]
    second = first + 1 + np.arange(len(polygon)) - (triangles.cumsum() - triangles)[polygon]
    return np.stack([first, second, second + 1], 1), polygon


def checked_faces(faces: np.ndarray, vertices: int) -> np.ndarray | None:
    """int32 [F, 3], or None if there are no faces."""
    if faces.size == 0:
        return None
    if faces.ndim != 2 or faces.shape[1] != 3:
        raise FormatError(f"faces must have shape [F, 3], not {list(faces.shape)}.")
    if not 0 <= faces.min() <= faces.max() < vertices:
        raise FormatError(f"a face uses a vertex that is not among its {vertices:,}. Export it again.")
    return np.ascontiguousarray(faces, np.int32)


def find_beside(owner: Path, name: str) -> Path | None:
    """A file that `owner` refers to, if it is in `owner`'s folder or below. Writers often store a path of their own."""
    parts = PureWindowsPath(name.strip('"')).parts
    for start in range(len(parts)):
        if ".." not in parts[start:] and not PureWindowsPath(*parts[start:]).anchor:
            path = owner.parent.joinpath(*parts[start:])
            if len(name) < 250 and path.is_file():
                return path
    return None


def load_image(owner: Path, name: str) -> np.ndarray | None:
    """uint8 [H, W, 3], the texture that `owner` calls `name`; None if it is missing or unreadable."""
    if (path := find_beside(owner, name)) is None:
        return None
    try:
        with Image.open(path) as image:
            return image_pixels(image)
    except (OSError, Image.DecompressionBombError):
        return None


def image_pixels(image: Image.Image) -> np.ndarray:
    """uint8 [H, W, 3] of a texture, shrunk if it is very large."""
    factor = -(-max(image.size) // _MAX_TEXTURE_SIDE)
    return np.asarray(image.convert("RGB").reduce(factor))


def missing_note(name: str) -> str:
    return f"{name!r} is missing or unreadable, so its colours are not used; put it beside the scan for better names"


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
