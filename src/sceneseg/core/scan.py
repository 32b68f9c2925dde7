"""A scan as the user saved it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Texture:
    """The images that colour a mesh between its vertices. A plain material is an image of one pixel."""

    images: tuple[np.ndarray, ...]  # each uint8 [H, W, 3], top row first
    image: np.ndarray  # int [F], each face's image; -1 where the face takes its vertices' colours
    uv: np.ndarray  # float32 [F, 3, 2], for each corner; v runs up from the image's bottom, and both repeat


@dataclass(frozen=True, eq=False)
class Scan:
    """Every row of a file, in its order, units and axes."""

    points: np.ndarray  # float64 [N, 3]; rows may be NaN
    colors: np.ndarray | None = None  # uint8 [N, 3]
    faces: np.ndarray | None = None  # int [F, 3], rows of `points`; polygons are cut into triangles
    normals: np.ndarray | None = None  # float32 [N, 3], as stored: perhaps zero, NaN or flipped
    intensity: np.ndarray | None = None  # float32 [N], on any scale
    source: Path | None = None
    texture: Texture | None = None  # `colors` then holds its value at each vertex
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # the file's other columns, each [N]
    viewpoints: np.ndarray | None = None  # float64 [S, 3], where the scanner stood, if the file says
    up: str | None = None  # the up axis that the format prescribes, which some writers ignore
    units: str | None = None  # the unit that the file or its format declares: "m" or "ft"
    las_header: bytes | None = None  # a LAS input without its points: format, scales and coordinate system
    notes: tuple[str, ...] = ()  # what the user should know about how the file was read

    def __len__(self) -> int:
        return len(self.points)

    def colors_at(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
        """uint8 [n, 3], the colour at barycentric `weights` [n, 3] of `faces` [n]; None if the mesh has none."""
        if self.faces is None or (self.colors is None and self.texture is None):
            return None
        colors = np.full((len(faces), 3), 128, np.uint8)
        if self.colors is not None:
            colors[:] = np.einsum("nk,nkc->nc", weights, self.colors[self.faces[faces]]).round().clip(0, 255)
        if self.texture is not None:
            chosen = self.texture.image[faces]
            order = np.argsort(chosen, kind="stable")
            starts = np.searchsorted(chosen[order], np.arange(len(self.texture.images) + 1))
            for image, start, stop in zip(self.texture.images, starts, starts[1:], strict=False):
                rows = order[start:stop]
                uv = np.nan_to_num(np.einsum("nk,nkc->nc", weights[rows], self.texture.uv[faces[rows]]), False, 0, 0, 0)
                u, v = np.where((uv < 0) | (uv > 1), uv % 1, uv).T
                height, width = image.shape[:2]
                colors[rows] = image[
                    np.minimum((1 - v) * height, height - 1).astype(int), np.minimum(u * width, width - 1).astype(int)
                ]
        return colors
