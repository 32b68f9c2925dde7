"""A scan as the user saved it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

LEAST_OPACITY = 0.05  # a fainter Gaussian is no part of a surface
_NOISE = (7, 18)  # ASPRS classes
_USUAL = (0, 1, 2, 6)  # unclassified, ground and building; beside any other class, the numbers may be a user's own
_MANY_ZEROS = 10  # rows of a cloud at exactly 0 0 0: so many are missing returns, not a point


@dataclass(frozen=True, eq=False)
class Texture:
    """The images that colour a mesh between its vertices. A plain material is an image of one pixel."""

    images: tuple[np.ndarray, ...]  # each uint8 [H, W, 3], top row first
    image: np.ndarray  # int [F], each face's image; -1 where the face takes its vertices' colours
    uv: np.ndarray  # float32 [F, 3, 2], for each corner; v runs up from the image's bottom, and both repeat


@dataclass(frozen=True, eq=False)
class Gaussians:
    """The shapes of a splat file's rows."""

    opacity: np.ndarray  # float32 [N], 0 to 1
    scales: np.ndarray | None  # float32 [N, 3], standard deviations along each one's own axes, in the file's units
    rotations: np.ndarray | None  # float32 [N, 4], unit quaternions (w, x, y, z) from those axes to the file's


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
    units: str | float | None = None  # what the file or its format declares: a name such as "m", or metres in a unit
    las_header: bytes | None = None  # a LAS input without its points: format, scales and coordinate system
    notes: tuple[str, ...] = ()  # what the user should know about how the file was read
    capture: Path | None = None  # the folder or file that holds posed photos of it, if they came with it

    def __len__(self) -> int:
        return len(self.points)

    def _columns(self, *names: str) -> np.ndarray | None:
        """float32 [N, len(names)], of fields under these names or as an export renames them."""
        columns = [self.fields.get(name, self.fields.get(f"scalar_{name}")) for name in names]
        found = [column for column in columns if column is not None and len(column) == len(self)]
        return np.stack(found, 1, dtype=np.float32) if len(found) == len(names) else None

    @cached_property
    def gaussians(self) -> Gaussians | None:
        """From the fields of a splat PLY, under whose names every splat format is read; None for other scans."""
        if (logits := self._columns("opacity")) is None:
            return None
        logarithms = self._columns("scale_0", "scale_1", "scale_2")
        if logarithms is None and (flat := self._columns("scale_0", "scale_1")) is not None:
            logarithms = np.pad(flat, ((0, 0), (0, 1)), constant_values=-20)  # the discs of 2D Gaussian splatting
        if (turns := self._columns("rot_0", "rot_1", "rot_2", "rot_3")) is not None:
            turns[~(np.abs(turns) > 0).any(1), 0] = 1
            turns /= np.linalg.norm(turns, axis=1, keepdims=True)
        scales = None if logarithms is None else np.exp(logarithms.clip(-20, 20))
        return Gaussians(0.5 + 0.5 * np.tanh(logits[:, 0] / 2), scales, turns)

    def visible(self) -> "Scan":
        """The same with NaN in the rows that are no surface: faint Gaussians, flagged points and missing returns."""
        hidden = np.zeros(len(self), bool)
        if self.gaussians is not None:
            hidden |= self.gaussians.opacity < LEAST_OPACITY
        if (withheld := self._columns("withheld")) is not None:
            hidden |= withheld[:, 0] > 0
        if (classes := self._columns("classification")) is not None and np.isin(classes, _NOISE + _USUAL).all():
            hidden |= np.isin(classes[:, 0], _NOISE)
        if self.faces is None:
            zeros = np.flatnonzero(self.points[:, 0] == 0)
            zeros = zeros[~self.points[zeros].any(1)]
            hidden[zeros] |= len(zeros) >= _MANY_ZEROS
        if hidden.all() or not hidden.any():  # a signal that every row has says nothing
            return self
        return replace(self, points=np.where(hidden[:, None], np.nan, self.points))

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
