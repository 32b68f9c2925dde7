"""Where a scan's regions lie, which way they face, and how they touch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from sceneseg.core.surface import Surface, once_per_surface
from sceneseg.geometry.cells import cell_keys, sort_into_runs
from sceneseg.geometry.floors import floors_of, storey_of
from sceneseg.geometry.measures import measure
from sceneseg.pipeline.language.catalog import Catalog, Region, masks_of

if TYPE_CHECKING:
    from scipy.spatial import KDTree

FREE, INWARDS = 2.0, 0.3  # the weights, beside its mean normal, of the ways to free floor and to the middle of the room
PROBES = 96  # points that stand for a region when it is compared with another
_CELL = 0.06  # metres between the points of the other
_REACH = 1.2  # metres beyond which the gap between bounding boxes will do
_OVERLAP = 0.1  # metres, seen from above, within which one point is over another
_KNEE, _CHEST = 0.3, 1.3  # metres
_STEP_BACK = 2.0  # metres from a region within which a person stands to look at it
_ROOM = 6.0  # metres from a region within which floor counts as its own room's


@dataclass(frozen=True, eq=False)
class Contact:
    """How each of R regions lies against one anchor. Lengths are in metres."""

    gap: np.ndarray  # [R], between the nearest points
    plan_gap: np.ndarray  # [R], the same seen from above
    usual_gap: np.ndarray  # [R], from the region's median point
    covered: np.ndarray  # [R], the share of the region that is straight over or under the anchor


def _tree(points: np.ndarray) -> "KDTree":
    from scipy.spatial import KDTree  # slow to import, and a bare name needs none

    return KDTree(points)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6)


@once_per_surface
def _points_by_superpoint(surface: Surface) -> tuple[np.ndarray, np.ndarray]:
    return sort_into_runs(surface.superpoints)


@once_per_surface
def _plan(surface: Surface) -> np.ndarray:
    """[k, 2]: points spread evenly over the scan, seen from above."""
    flat = surface.xyz[:: len(surface.xyz) // 200_000 + 1] * np.array([1, 1, 0], np.float32)
    return flat[np.unique(cell_keys(flat, 0.3), return_index=True)[1], :2]


@once_per_surface
def _standing_places(surface: Surface) -> np.ndarray:
    """[k, 3]: points spread evenly over the floor that has nothing over it between knee and chest."""
    xyz = surface.xyz[:: len(surface.xyz) // 200_000 + 1].copy()
    floors = floors_of(surface)
    ground = floors[storey_of(floors, xyz[:, 2] + _KNEE)]
    heights, xyz[:, 2] = xyz[:, 2] - ground, ground
    cells, first, numbers = np.unique(cell_keys(xyz, 0.3), return_index=True, return_inverse=True)
    has_floor = np.bincount(numbers, heights < _KNEE, len(cells)) > 0
    is_blocked = np.bincount(numbers, (heights > _KNEE) & (heights < _CHEST), len(cells)) > 0
    return xyz[first[has_floor & ~is_blocked]]


def sample_points(surface: Surface, members: np.ndarray, count: int) -> np.ndarray:
    """int [count]: points taken evenly from the superpoints `members`, some twice if there are too few."""
    order, bounds = _points_by_superpoint(surface)
    ends = np.cumsum(surface.sizes[members])
    places = ((np.arange(count) + 0.5) * ends[-1] / count).astype(int)
    runs = np.searchsorted(ends, places, side="right")
    return order[bounds[members[runs] + 1] - ends[runs] + places]


class Layout:
    """Of R regions of a catalog, at least one."""

    def __init__(self, catalog: Catalog, regions: Sequence[Region]) -> None:
        self.catalog, self.regions, self.surface = catalog, regions, catalog.surface
        self.roles = np.array([region.role for region in regions])
        self.masks = masks_of(regions, self.surface)
        self.measures = measure(self.surface).of(self.masks)
        self.centers, self.sizes = self.measures.middles, self.measures.sizes
        self.bottoms, self.tops = self.measures.low[:, -1], self.measures.high[:, -1]
        self.probes = np.array([sample_points(self.surface, region.members, PROBES) for region in regions])
        self._points = self.surface.xyz[self.probes]  # [R, PROBES, 3]
        self._low, self._high = self._points.min(1), self._points.max(1)
        self._contacts: dict[int, Contact] = {}

    def __len__(self) -> int:
        return len(self.regions)

    @cached_property
    def _overlaps(self) -> sparse.csr_array:
        """[R, R], square metres."""
        return sparse.csr_array((self.masks * measure(self.surface).areas) @ self.masks.T)

    def shared(self, anchor: int) -> tuple[np.ndarray, np.ndarray]:
        """[R] each: the share of a region that is in the anchor, and the share of the anchor that is in it."""
        overlaps = self._overlaps[[anchor]].toarray()[0]
        return overlaps / self.measures.areas, overlaps / self.measures.areas[anchor]

    def same_as(self, anchor: int) -> np.ndarray:
        """bool [R]: the anchor, and other masks of the same thing."""
        return np.minimum(*self.shared(anchor)) > 0.5

    def _thinned(self, region: Region, cell: float) -> np.ndarray:
        """Points of a region, about `cell` metres apart."""
        area = measure(self.surface).areas[region.members].sum()
        points = sample_points(self.surface, region.members, int(4 * area / cell**2) + PROBES)
        return points[np.unique(cell_keys(self.surface.xyz[points], cell), return_index=True)[1]]

    def contact(self, anchor: int) -> Contact:
        if anchor not in self._contacts:
            xyz = self.surface.xyz[self._thinned(self.regions[anchor], _CELL)]
            apart = np.maximum(np.maximum(self._low - xyz.max(0), xyz.min(0) - self._high), 0)
            gap, plan_gap = np.linalg.norm(apart, axis=1), np.linalg.norm(apart[:, :2], axis=1)
            usual_gap, covered = gap + self.sizes[:, 0] / 2, np.zeros(len(self))
            near = plan_gap < _REACH
            points = self._points[near]
            distances, plan = _tree(xyz).query(points)[0], _tree(xyz[:, :2]).query(points[..., :2])[0]
            gap[near], plan_gap[near], usual_gap[near] = distances.min(1), plan.min(1), np.median(distances, 1)
            covered[near] = (plan < _OVERLAP).mean(1)
            self._contacts[anchor] = Contact(gap, plan_gap, usual_gap, covered)
        return self._contacts[anchor]

    @cached_property
    def room_middles(self) -> np.ndarray:
        """[R, 2]: the middle of the room, or in a building of the floor around each region."""
        plan = _plan(self.surface)
        nearby = _tree(plan).query_ball_point(self.centers[:, :2], _ROOM)
        return np.array([plan[points or slice(None)].mean(0) for points in nearby])

    @cached_property
    def fronts(self) -> np.ndarray:
        """[R, 2]: the way that each region faces; short where that is unclear.

        Backs against walls are not scanned, so the mean normal points forwards. A seat lies in front of its back.
        """
        heights = self._points[..., 2:]
        upper = heights > (self.bottoms + 0.7 * self.sizes[:, 2])[:, None, None]
        back = (self._points[..., :2] * upper).sum(1) / upper.sum(1).clip(min=1)
        lean = (self._points[..., :2].mean(1) - back) / self.sizes[:, :1].clip(min=0.2) * upper.any(1)
        return self.measures.facings[:, :2] + 2 * lean + INWARDS * self._inwards

    @cached_property
    def open_sides(self) -> np.ndarray:
        """[R, 2]: towards where a person would stand to look at each region; short where that is unclear.

        It is the side that was scanned, and where the floor is free. For a chair at a table, that is its back.
        """
        places, feet = _standing_places(self.surface), np.column_stack([self.centers[:, :2], self.measures.ground])
        nearby = _tree(places).query_ball_point(feet, _STEP_BACK)
        free = [
            unit(places[rows, :2] - foot[:2]).sum(0) / (len(rows) + 5) for rows, foot in zip(nearby, feet, strict=True)
        ]
        return self.measures.facings[:, :2] + FREE * np.array(free) + INWARDS * self._inwards

    @cached_property
    def _inwards(self) -> np.ndarray:
        offsets = self.room_middles - self.centers[:, :2]
        return offsets / np.linalg.norm(offsets, axis=1, keepdims=True).clip(min=1.5)

    @cached_property
    def wall_gaps(self) -> np.ndarray:
        """[R, 2]: metres to the nearest wall, or edge of the scan, along each of the room's two main directions."""
        points = [self._thinned(wall.region, 0.15) for wall in self.catalog.named("wall", wanted=False)]
        chosen = np.concatenate([np.zeros(0, int), *points])
        xy, normals = self.surface.xyz[chosen, :2], self.surface.normals[chosen, :2]
        turn = np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4
        gaps = []
        for axis in np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]):
            along, (low, high) = self._points[..., :2] @ axis, np.quantile(_plan(self.surface) @ axis, [0.01, 0.99])
            gap = np.minimum(along - low, high - along).min(1).clip(min=0)
            if (square := np.abs(normals @ axis) > 0.9).any():  # a stray point is no wall: take the tenth nearest
                tenth = _tree(xy[square]).query(self._points[:, ::4, :2], [10])[0]
                gap = np.minimum(gap, tenth.min((1, 2)))
            gaps.append(gap)
        return np.stack(gaps, 1)
