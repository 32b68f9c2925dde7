"""A scan together with its working copy: the way from the user's rows and coordinates to superpoints, and back."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from sceneseg import cache
from sceneseg.errors import SceneSegError
from sceneseg.geometry.boxes import fit_box
from sceneseg.geometry.cells import cell_keys, sort_into_runs
from sceneseg.geometry.frame import Frame, find_frame
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.geometry.sampling import large_faces
from sceneseg.geometry.surface import Surface
from sceneseg.objects import Box
from sceneseg.progress import stage
from sceneseg.scan import Scan

CLICK_REACH = 0.5  # metres that a click may lie from the scan
_RECIPE = 7  # part of the cache's key: raise it when the frame or the surface is found differently
_LARGE_FACE = 0.25  # metres: the corners of a face with a longer edge say little about its label
_FACE_VOTERS = np.array([[4, 4, 4], [8, 2, 2], [2, 8, 2], [2, 2, 8], [2, 5, 5], [5, 2, 5], [5, 5, 2]]) / 12


@dataclass(frozen=True, eq=False)
class Preparation:
    """The options of `find_frame` and `prepare_surface`."""

    up: str | None = None
    units: str | None = None
    level: bool = True
    spacing: float | None = None
    superpoints: np.ndarray | None = None
    normals: bool = True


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


class _Groups:
    """The indices of an array of labels, by label."""

    def __init__(self, labels: np.ndarray) -> None:
        self.order, self.bounds = sort_into_runs(labels)
        self.labels = labels[self.order[self.bounds[:-1]]]

    def members(self, chosen: np.ndarray) -> np.ndarray:
        """The rising indices whose label is true in `chosen`. The cost follows their number."""
        runs = np.flatnonzero(chosen[self.labels] & (self.labels >= 0))
        starts, counts = self.bounds[runs], self.bounds[runs + 1] - self.bounds[runs]
        return np.sort(self.order[np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())])


@dataclass(frozen=True, eq=False)
class WorkingCopy:
    scan: Scan
    frame: Frame
    surface: Surface
    rows: np.ndarray  # int32 [N], each row's working point; -1 for NaN rows and far outliers
    spacing: float | None  # the size of the cells; None if every row was kept
    key: str  # a digest of the scan and the options

    @classmethod
    def of(cls, scan: Scan, options: Preparation) -> "WorkingCopy":
        """Prepare a scan, or take it from the disk cache."""
        texture = () if scan.texture is None else (*scan.texture.images, scan.texture.image, scan.texture.uv)
        content = scan.points, scan.colors, scan.faces, scan.intensity, scan.up, scan.units, *texture
        key = cache.content_key(_RECIPE, *content, *vars(options).values())
        if arrays := cache.load("surface", key):
            frame, surface, rows = Frame(**_unpack(Frame, arrays)), Surface(**_unpack(Surface, arrays)), arrays["rows"]
        else:
            with stage("Preparing the scan"):
                source, frame = scan, find_frame(scan, options.up, options.units, options.level)
                if options.spacing:
                    source = replace(scan, points=_to_the_millimetre(scan.points, frame))
                    frame = _steady(find_frame(source, options.up, options.units, options.level))
                surface, rows = prepare_surface(
                    source, frame, spacing=options.spacing, superpoints=options.superpoints, normals=options.normals
                )
            cache.store("surface", key, _pack(frame) | _pack(surface) | {"rows": rows})
        return cls(scan, frame, surface, rows, options.spacing, key)

    @cached_property
    def row_superpoints(self) -> np.ndarray:
        """int32 [N], each row's superpoint; -1 for NaN rows and far outliers."""
        return np.append(self.surface.superpoints, np.int32(-1))[self.rows]

    @cached_property
    def _row_groups(self) -> _Groups:
        return _Groups(self.row_superpoints)

    @cached_property
    def _point_groups(self) -> _Groups:
        return _Groups(self.surface.superpoints)

    @cached_property
    def _cells(self) -> np.ndarray:
        return cell_keys(self.surface.xyz, self.spacing or 1)

    def to_rows(self, labels: np.ndarray) -> np.ndarray:
        """int32 [N]: the `labels` [M] of each row's superpoint; -1 for rows that have none."""
        return np.append(labels, -1).astype(np.int32)[self.row_superpoints]

    def to_superpoints(self, rows: np.ndarray) -> np.ndarray:
        """bool [M]: the superpoints that are mostly in `rows` (indices); if none is, all that they touch."""
        groups, found = self._row_groups, self.row_superpoints[rows]
        inside = np.bincount(found[found >= 0], minlength=len(self.surface.sizes))
        totals = np.zeros(len(inside) + 1)
        totals[groups.labels] = np.diff(groups.bounds)
        mostly = 2 * inside > totals[:-1]
        return mostly if mostly.any() else inside > 0

    def extent(self, superpoints: np.ndarray, points: np.ndarray | None = None) -> tuple[np.ndarray, Box]:
        """The rising rows and the box of `superpoints` (bool [M]), or of their part in `points` (bool [n])."""
        rows = self._row_groups.members(superpoints)
        rows = rows if points is None else rows[points[self.rows[rows]]]
        corners = self.scan.points.take(rows, 0)
        if self.scan.faces is not None and self.spacing:  # an object on large faces may have few vertices, or none
            inner = self._point_groups.members(superpoints)
            inner = inner if points is None else inner[points[inner]]
            corners = np.vstack([corners, self.frame.to_file(self.surface.xyz.take(inner, 0))])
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
        """int32 [F, 7]: superpoints spread over each face; None if no face is large."""
        if self.scan.faces is None or not self.spacing:
            return None
        xyz = np.where(self.rows[:, None] >= 0, self.surface.xyz[self.rows], np.nan)
        large, _ = large_faces(xyz, self.scan.faces, _LARGE_FACE)
        large = large[(self.rows[self.scan.faces[large]] >= 0).all(1)]
        if not len(large):
            return None
        from scipy.spatial import KDTree

        voters = self.row_superpoints[self.scan.faces[:, np.arange(len(_FACE_VOTERS)) % 3]]
        tree = KDTree(self.surface.xyz, balanced_tree=False)
        voters[large] = self.surface.superpoints[tree.query(_FACE_VOTERS @ xyz[self.scan.faces[large]])[1]]
        return voters

    def to_faces(self, semantic: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """The class and object [F] of most of each face, from those of the superpoints; None if corners will do."""
        if (voters := self._face_voters) is None:
            return None, None
        semantic, owner = (np.append(labels, -1).astype(np.int32) for labels in (semantic, owner))
        votes = (owner.astype(np.int64) << 32 | semantic + 1)[voters]
        winners = voters[np.arange(len(votes)), (votes[:, :, None] == votes[:, None]).sum(2).argmax(1)]
        return semantic[winners], owner[winners]


def _pack(record: Frame | Surface) -> dict[str, np.ndarray]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def _unpack(kind: type[Frame] | type[Surface], arrays: dict[str, np.ndarray]) -> dict:
    values = {field.name: arrays.get(field.name) for field in fields(kind)}
    return {name: value if value is None or value.ndim else value.item() for name, value in values.items()}
