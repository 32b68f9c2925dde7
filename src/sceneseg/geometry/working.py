"""A scan together with its working copy: the way from the user's rows and coordinates to superpoints, and back."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from sceneseg.core import cache
from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box
from sceneseg.core.progress import stage
from sceneseg.core.scan import Scan
from sceneseg.core.segments import Segments, look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.boxes import fit_box
from sceneseg.geometry.canonical import Check, find_frame
from sceneseg.geometry.cells import cell_keys
from sceneseg.geometry.devices import on_device
from sceneseg.geometry.guesses import weights_key
from sceneseg.geometry.prepare import has_normals, prepare_surface, with_normals
from sceneseg.geometry.sampling import large_faces

MAX_SUPERPOINTS = 300_000
CLICK_REACH = 0.5  # metres that a click may lie from the scan
_LARGE_FACE = 0.25  # metres: the corners of a face with a longer edge say little about its label
_FACE_VOTERS = np.array([[4, 4, 4], [8, 2, 2], [2, 8, 2], [2, 2, 8], [2, 5, 5], [5, 2, 5], [5, 5, 2]]) / 12


@dataclass(frozen=True, eq=False)
class Preparation:
    """The options of `find_frame` and `prepare_surface`. A given `frame` stands in for `up`, `units` and `level`."""

    up: str | None = None
    units: str | float | None = None
    level: bool = True
    spacing: float | None = None
    superpoints: np.ndarray | None = None
    normals: bool = True
    frame: Frame | None = None
    check: Check | None = None  # only turns a refusal into an answer, so it is no part of the key
    device: str = "cpu"  # or "auto"; it changes the rounding, so only the disk cache's entry depends on it

    @property
    def key_parts(self) -> tuple[object, ...]:
        frame = () if self.frame is None else _pack(self.frame).values()
        return self.up, self.units, self.level, self.spacing, self.superpoints, self.normals, *frame


def _to_the_millimetre(points: np.ndarray, frame: Frame) -> np.ndarray:
    """Many formats round coordinates so. Doing it to every scan gives such a copy the labels of its original."""
    with np.errstate(over="ignore"):
        rounded = points * (1000 * frame.scale)
    np.rint(rounded, out=rounded)
    rounded /= 1000 * frame.scale
    return rounded


def _steady(frame: Frame) -> Frame:
    """The frame, rounded so that a change to a few points does not move all the others."""
    left, _, right = np.linalg.svd((frame.rotation * 500).round())
    return replace(frame, origin=_to_the_millimetre(frame.origin, frame), rotation=left @ right)


@dataclass(frozen=True, eq=False)
class WorkingCopy:
    scan: Scan
    frame: Frame
    surface: Surface
    rows: np.ndarray  # int32 [N], each row's working point; -1 for NaN rows and far outliers
    spacing: float | None  # the size of the cells; None if every row was kept
    key: str  # a digest of the scan and the options
    device: str = "cpu"

    @cached_property
    def oriented(self) -> Surface:
        """The surface with normals, which are left out at first for a model that does not read them."""
        if has_normals(self.surface):  # asking for a device imports torch
            return self.surface
        with on_device(self.device):
            return with_normals(self.surface)

    @cached_property
    def row_superpoints(self) -> np.ndarray:
        """int32 [N], each row's superpoint; -1 for NaN rows and far outliers."""
        return look_up(self.surface.superpoints, self.rows)

    @cached_property
    def _superpoint_rows(self) -> np.ndarray:
        """int [M], the number of rows in each superpoint."""
        return np.bincount(self.row_superpoints + 1, minlength=len(self.surface.sizes) + 1)[1:]

    @cached_property
    def _rows_of_points(self) -> sparse.csr_array:
        return membership(self.rows, len(self.surface.xyz))

    @cached_property
    def _points_of_superpoints(self) -> sparse.csr_array:
        return membership(self.surface.superpoints, len(self.surface.sizes))

    @cached_property
    def _cells(self) -> np.ndarray:
        return cell_keys(self.surface.xyz, self.spacing or 1)

    def on_points(self, segments: Segments) -> Segments:
        """The same masks and classes, on the working points."""
        if segments.on_points:
            return segments
        masks = segments.masks @ self._points_of_superpoints
        masks.sort_indices()
        semantic = None if segments.semantic is None else segments.semantic[self.surface.superpoints]
        return replace(segments, masks=masks, semantic=semantic, probabilities=None, on_points=True)

    def to_superpoints(self, rows: np.ndarray) -> np.ndarray:
        """bool [M]: the superpoints that are mostly in `rows` (indices); if none is, all that they touch."""
        found = self.row_superpoints[rows]
        inside = np.bincount(found[found >= 0], minlength=len(self.surface.sizes))
        mostly = 2 * inside > self._superpoint_rows
        return mostly if mostly.any() else inside > 0

    def extent(self, points: np.ndarray) -> tuple[np.ndarray, Box]:
        """The rising rows and the box of some working `points` (indices). The cost follows their number."""
        rows = np.sort(self._rows_of_points[points].indices)
        corners = self.scan.points.take(rows, 0)
        if self.scan.faces is not None and self.spacing:  # an object on large faces may have few vertices, or none
            corners = np.vstack([corners, self.frame.to_file(self.surface.xyz.take(points, 0))])
        return rows, fit_box(corners, self.frame)

    def locate(self, position: np.ndarray) -> int:
        """The working point that a click at `position` [3], in the file's coordinates, means."""
        xyz = self.frame.to_canonical(position).clip(-1e9, 1e9).astype(np.float32)
        if self.spacing:  # thinned points come in the order of their cells
            [cell] = cell_keys(xyz[None], self.spacing)
            point = min(int(np.searchsorted(self._cells, cell)), len(self._cells) - 1)
            if self._cells[point] == cell:
                return point
        gaps = sum((column - value) ** 2 for column, value in zip(self.surface.xyz.T, xyz, strict=True))
        point = int(np.argmin(gaps))
        if (distance := np.linalg.norm(self.surface.xyz[point] - xyz)) > CLICK_REACH:
            given, nearest = (
                ", ".join(f"{v:.3f}" for v in p) for p in (position, self.frame.to_file(self.surface.xyz[point]))
            )
            raise SceneSegError(
                f"The click at ({given}) is {distance:,.1f} m from the scan, whose nearest point is ({nearest}). "
                "Give a point on an object, in the file's own coordinates and units."
            )
        return point

    @cached_property
    def _face_voters(self) -> np.ndarray | None:
        """int32 [F, 7]: working points spread over each face; None if no face is large."""
        if self.scan.faces is None or not self.spacing:
            return None
        xyz = np.where(self.rows[:, None] >= 0, self.surface.xyz[self.rows], np.nan)
        large, _ = large_faces(xyz, self.scan.faces, _LARGE_FACE)
        large = large[(self.rows[self.scan.faces[large]] >= 0).all(1)]
        if not len(large):
            return None
        from scipy.spatial import KDTree

        voters = self.rows[self.scan.faces[:, np.arange(len(_FACE_VOTERS)) % 3]]
        tree = KDTree(self.surface.xyz, balanced_tree=False)
        voters[large] = tree.query(_FACE_VOTERS @ xyz[self.scan.faces[large]])[1]
        return voters

    def to_faces(self, semantic: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """The class and object [F] of most of each face, from those of the points [n]; None if corners will do."""
        if (voters := self._face_voters) is None:
            return None, None
        votes = look_up(owner.astype(np.int64) << 32 | semantic + 1, voters, -1 << 32)
        winners = voters[np.arange(len(votes)), (votes[:, :, None] == votes[:, None]).sum(2).argmax(1)]
        return look_up(semantic, winners), look_up(owner, winners)


def prepare(scan: Scan, options: Preparation) -> WorkingCopy:
    """The working copy of a scan, for training and inference alike. It may come from the disk cache."""
    texture = () if scan.texture is None else (*scan.texture.images, scan.texture.image, scan.texture.uv)
    visible = scan.visible()
    content = visible.points, scan.colors, scan.faces, scan.intensity, scan.up, scan.units, *texture
    key = cache.content_key(*content, *options.key_parts)
    entry = cache.content_key(cache.code_key("geometry"), weights_key(), key, options.device)
    if arrays := cache.load("surface", entry):
        frame, surface, rows = Frame(**_unpack(Frame, arrays)), Surface(**_unpack(Surface, arrays)), arrays["rows"]
    else:
        with stage("Preparing the scan"):
            frame, surface, rows = prepare_afresh(visible, options)
        cache.store("surface", entry, _pack(frame) | _pack(surface) | {"rows": rows})
    return WorkingCopy(scan, frame, surface, rows, options.spacing, key, options.device)


def prepare_afresh(scan: Scan, options: Preparation) -> tuple[Frame, Surface, np.ndarray]:
    """`prepare` without the cache: the frame, the surface and each row's working point."""
    scan = scan.visible()
    frame = options.frame or find_frame(scan, options.up, options.units, options.level, options.check)
    if options.spacing:
        scan = replace(scan, points=_to_the_millimetre(scan.points, frame))
        frame = options.frame or _steady(frame)
    with on_device(options.device):
        surface, rows = prepare_surface(
            scan, frame, spacing=options.spacing, superpoints=options.superpoints, normals=options.normals
        )
    if len(surface.sizes) > MAX_SUPERPOINTS:
        raise SceneSegError(
            f"{scan.source or 'The scan'} falls into {len(surface.sizes):,} superpoints, and the limit is "
            f"{MAX_SUPERPOINTS:,}. Cut it into parts or, if its size was misjudged, give its units (--units)."
        )
    return frame, surface, rows


def _pack(record: Frame | Surface) -> dict[str, np.ndarray]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def _unpack(kind: type[Frame] | type[Surface], arrays: dict[str, np.ndarray]) -> dict:
    values = {field.name: arrays.get(field.name) for field in fields(kind)}
    return {name: value if value is None or value.ndim else value.item() for name, value in values.items()}
