"""Scores of rooms, walls and openings against the true ones."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from sceneseg.structure import Opening, Structure

_SAME_ROOM = 0.75  # the least IoU of two floors
_SAME_PLACE = 0.4  # metres between the middles of two openings, seen from above
_NAMES = {"washroom": "bathroom", "conference room": "meeting room", "lounge": "living room"}  # ours, for true ones
_KINDS = ("door", "window", "passage")


@dataclass
class StructureScore:
    """Sums over any number of buildings. Both structures must be in the coordinates of the same file."""

    counts: Counter[str] = field(default_factory=Counter)
    errors: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, truth: Structure, said: Structure) -> None:
        self._add_rooms(truth, said)
        self._add_walls(truth, said)
        for kind in _KINDS:
            true, found = ([o for o in structure.openings if o.kind == kind] for structure in (truth, said))
            pairs = match_openings(truth, true, found)
            self.counts.update({f"{kind} true": len(true), f"{kind} said": len(found), f"{kind} found": len(pairs)})
            for a, b in pairs:
                for measure in ("width", "height", "sill"):
                    self._add_error(f"{kind} {measure}", getattr(a, measure), getattr(b, measure))

    def _add_error(self, name: str, true: float | None, said: float | None) -> None:
        if true is not None and said is not None:
            self.errors[name].append(abs(said - true))

    def _add_rooms(self, truth: Structure, said: Structure) -> None:
        self.counts.update({"room true": len(truth.rooms), "room said": len(said.rooms)})
        matched = set()
        for room, number in zip(said.rooms, truth.rooms_at(_centers(said.rooms)), strict=True):
            if number < 0 or number in matched:
                continue
            true = truth.rooms[number]
            a, b = truth.polygon(true), shapely.make_valid(truth.polygon(room))
            if a.intersection(b).area >= _SAME_ROOM * a.union(b).area:
                matched.add(number)
                self._add_error("room area", 1, room.area / true.area)
                self.counts["room named"] += room.name == _NAMES.get(true.name, true.name)
                self._add_error("room height", true.height, room.height)
        self.counts["room found"] += len(matched)

    def _add_walls(self, truth: Structure, said: Structure) -> None:
        """The thickness of each true wall between rooms, against that of the wall said to be at its middle."""
        walls = [wall for wall in said.walls if wall.thickness is not None]
        lines = [shapely.LineString(truth.plan(np.array([wall.start, wall.end]))) for wall in walls]
        storeys = truth.storeys_at(np.reshape([wall.start for wall in walls], (-1, 3)) + truth.frame.rotation[2])
        for wall in (wall for wall in truth.walls if wall.thickness is not None):
            middle = shapely.Point(truth.plan((wall.start + wall.end) / 2))
            gaps = np.where(storeys == wall.storey, shapely.distance(middle, lines), np.inf)
            self.counts["wall true"] += 1
            if gaps.min(initial=1) < 0.1:
                self.counts["wall found"] += 1
                self._add_error("wall thickness", wall.thickness, walls[gaps.argmin()].thickness)

    def found(self, kind: str) -> float:
        """The share of the true rooms, walls, doors, windows or passages that were found."""
        return self.counts[f"{kind} found"] / max(self.counts[f"{kind} true"], 1)

    def f1(self, kind: str) -> float:
        return 2 * self.counts[f"{kind} found"] / max(self.counts[f"{kind} true"] + self.counts[f"{kind} said"], 1)

    def median_error(self, name: str) -> float:
        """In metres; for "room area", as a share of the true one."""
        return float(np.median(self.errors[name])) if self.errors[name] else float("nan")

    def __str__(self) -> str:
        def found(kind: str) -> str:
            return f"{self.found(kind):.1%} of {self.counts[f'{kind} true']} found"

        def others(kind: str) -> str:
            return f"{self.counts[f'{kind} said'] - self.counts[f'{kind} found']} others"

        def errors(kind: str, *measures: str) -> str:
            return ", ".join(f"{name} {100 * self.median_error(f'{kind} {name}'):.1f} cm" for name in measures)

        named, area = self.counts["room named"] / max(self.counts["room found"], 1), self.median_error("room area")
        lines = [f"rooms: {found('room')}, {others('room')}, {named:.0%} named right"]
        lines[0] += f"; median error of area {area:.2%}, {errors('room', 'height')}"
        lines.append(f"walls between rooms: {found('wall')}; median error of {errors('wall', 'thickness')}")
        for kind in _KINDS:
            sizes = errors(kind, "width", "height", *(["sill"] if kind == "window" else []))
            lines.append(f"{kind}s: F1 {self.f1(kind):.3f}, {found(kind)}, {others(kind)}; median error of {sizes}")
        return "\n".join(lines)


def match_openings(truth: Structure, true: list[Opening], said: list[Opening]) -> list[tuple[Opening, Opening]]:
    """Pairs, one to one, that are at the same place on the same storey."""
    a, b = _centers(true), _centers(said)
    gaps = np.linalg.norm(truth.plan(a)[:, None] - truth.plan(b), axis=2)
    close = (gaps < _SAME_PLACE) & (truth.storeys_at(a)[:, None] == truth.storeys_at(b))
    rows, columns = linear_sum_assignment(np.where(close, gaps, 1e3))
    return [(true[row], said[column]) for row, column in zip(rows, columns, strict=True) if close[row, column]]


def _centers(parts: list) -> np.ndarray:
    return np.reshape([part.center for part in parts], (-1, 3))
