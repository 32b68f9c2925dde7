"""Where a scan's regions lie, which way they face, and how they touch."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from sceneseg.core.segments import membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import cell_keys, sort_into_runs
from sceneseg.geometry.measures import measure

PROBES = 96  # points that stand for a region when it is compared with another
_CELL = 0.06  # metres between the points of the other
_REACH = 1.2  # metres beyond which the gap between bounding boxes will do
_OVERLAP = 0.1  # metres, seen from above, within which one point is over another
_ROOM = 6.0  # metres from a region within which floor counts as its own room's


@dataclass(frozen=True, eq=False)
class Contact:
    """How each of R regions lies against one anchor. Lengths are in metres."""

    gap: np.ndarray  # [R], between the nearest points
    plan_gap: np.ndarray  # [R], the same seen from above
    usual_gap: np.ndarray  # [R], from the region's median point
    covered: np.ndarray  # [R], the share of the region that is straight over or under the anchor


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6)


class Layout:
    """`owner` [M] puts superpoints in R regions, none empty. `walls` and `floors` [R] mark the room's own surfaces."""

    def __init__(self, surface: Surface, owner: np.ndarray, walls: np.ndarray, floors: np.ndarray) -> None:
        self.surface, self.walls, self.floors = surface, walls, floors
        self.measures = measure(surface).of(membership(owner, len(walls)))
        self.centers, self.sizes = self.measures.middles, self.measures.sizes
        self.bottoms, self.tops = self.measures.low[:, -1], self.measures.high[:, -1]
        regions = owner[surface.superpoints]
        order, bounds = sort_into_runs(regions)
        self.members = [np.sort(order[a:b]) for a, b in pairwise(bounds) if regions[order[a]] >= 0]
        spread = np.linspace(0, 1, PROBES, endpoint=False)
        self.probes = np.array([points[(spread * len(points)).astype(int)] for points in self.members])  # [R, PROBES]
        self._points = surface.xyz[self.probes]
        self._low, self._high = self._points.min(1), self._points.max(1)
        self._contacts: dict[int, Contact] = {}

    def __len__(self) -> int:
        return len(self.walls)

    def _thinned(self, points: np.ndarray, cell: float = _CELL) -> np.ndarray:
        return points[np.unique(cell_keys(self.surface.xyz[points], cell), return_index=True)[1]]

    def contact(self, anchor: int) -> Contact:
        if anchor not in self._contacts:
            xyz = self.surface.xyz[self._thinned(self.members[anchor])]
            apart = np.maximum(np.maximum(self._low - xyz.max(0), xyz.min(0) - self._high), 0)
            gap, plan_gap = np.linalg.norm(apart, axis=1), np.linalg.norm(apart[:, :2], axis=1)
            usual_gap, covered = gap + self.sizes[:, 0] / 2, np.zeros(len(self))
            near = plan_gap < _REACH
            points = self._points[near]
            distances, plan = KDTree(xyz).query(points)[0], KDTree(xyz[:, :2]).query(points[..., :2])[0]
            gap[near], plan_gap[near], usual_gap[near] = distances.min(1), plan.min(1), np.median(distances, 1)
            covered[near] = (plan < _OVERLAP).mean(1)
            self._contacts[anchor] = Contact(gap, plan_gap, usual_gap, covered)
        return self._contacts[anchor]

    @cached_property
    def _plan(self) -> np.ndarray:
        """[k, 2]: points spread evenly over the scan, seen from above."""
        flat = self.surface.xyz[:: len(self.surface.xyz) // 200_000 + 1] * np.array([1, 1, 0], np.float32)
        return flat[np.unique(cell_keys(flat, 0.3), return_index=True)[1], :2]

    @cached_property
    def room_middles(self) -> np.ndarray:
        """[R, 2]: the middle of the room, or in a building of the floor around each region."""
        nearby = KDTree(self._plan).query_ball_point(self.centers[:, :2], _ROOM)
        return np.array([self._plan[points or slice(None)].mean(0) for points in nearby])

    @cached_property
    def fronts(self) -> np.ndarray:
        """[R, 2]: towards where a person would stand to look at each region; short where that is unclear.

        Backs against walls are not scanned, so the mean normal points forwards. A seat lies in front of its back.
        """
        heights = self._points[..., 2:]
        upper = heights > (self.bottoms + 0.7 * self.sizes[:, 2])[:, None, None]
        back = (self._points[..., :2] * upper).sum(1) / upper.sum(1).clip(min=1)
        lean = (self._points[..., :2].mean(1) - back) / self.sizes[:, 1:2].clip(min=0.2) * upper.any(1)
        inwards = self.room_middles - self.centers[:, :2]
        inwards /= np.linalg.norm(inwards, axis=1, keepdims=True).clip(min=1.5)
        return self.measures.facings[:, :2] + lean + 0.4 * inwards

    @cached_property
    def wall_gaps(self) -> np.ndarray:
        """[R, 2]: metres to the nearest wall, or edge of the scan, along each of the room's two main directions."""
        points = [self._thinned(self.members[wall], 0.15) for wall in np.flatnonzero(self.walls)]
        chosen = np.concatenate([np.zeros(0, int), *points])
        xy, normals = self.surface.xyz[chosen, :2], self.surface.normals[chosen, :2]
        turn = np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4
        gaps = []
        for axis in np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]):
            along, (low, high) = self._points[..., :2] @ axis, np.quantile(self._plan @ axis, [0.01, 0.99])
            gap = np.minimum(along - low, high - along).min(1).clip(min=0)
            if (square := np.abs(normals @ axis) > 0.9).any():  # a stray point is no wall: take the tenth nearest
                tenth = KDTree(xy[square]).query(self._points[:, ::4, :2], [10])[0]
                gap = np.minimum(gap, tenth.min((1, 2)))
            gaps.append(gap)
        return np.stack(gaps, 1)
