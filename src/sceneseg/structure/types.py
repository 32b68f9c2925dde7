"""The parts of a building. Positions are in the file's coordinates and units; sizes are in metres."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import rounded

if TYPE_CHECKING:
    from shapely import Polygon

OpeningKind = Literal["door", "window", "passage"]
SLAB = 0.2  # metres under a floor that still belong to its storey
_REACH = 0.45  # metres outside a room's outline within which a thing is still in it, as a window is


@dataclass(frozen=True)
class Storey:
    id: int  # from 0, upwards
    level: float  # metres: its floor's z in `Structure.frame`


@dataclass(frozen=True, eq=False)
class Room:
    id: int
    name: str
    storey: int
    area: float  # square metres, from wall to wall
    height: float | None  # from floor to ceiling; None unless both were seen
    outline: np.ndarray = field(repr=False)  # float64 [k, 3]: corners on the floor, anticlockwise from above
    holes: tuple[np.ndarray, ...] = field(repr=False)  # outlines of what it surrounds, such as other rooms
    center: np.ndarray = field(repr=False)  # float64 [3]: a place on its floor, far from its walls
    uses: tuple[str, ...] = field(repr=False)  # every name that fits, best first
    seen: float = field(repr=False)  # the share of the outline along which a wall was seen


@dataclass(frozen=True, eq=False)
class Wall:
    """A straight piece of wall. Seen from above, `rooms[0]` is to the left of the way from `start` to `end`."""

    id: int
    storey: int
    start: np.ndarray = field(repr=False)  # float64 [3], on the floor: on its middle line, or else on its one face
    end: np.ndarray = field(repr=False)
    length: float
    height: float  # to the ceiling, or as high as it was seen
    thickness: float | None  # None unless both faces were seen
    rooms: tuple[int, ...]
    seen: float = field(repr=False)  # the share of its length that was seen

    @property
    def inferred(self) -> bool:
        """Whether most of it was hidden or not scanned."""
        return self.seen < 0.5


@dataclass(frozen=True, eq=False)
class Opening:
    id: int
    kind: OpeningKind
    center: np.ndarray = field(repr=False)  # float64 [3], over the line of its wall
    width: float  # clear, between its jambs
    height: float | None  # clear; None unless its top and bottom were seen
    sill: float | None  # from the floor to its bottom
    wall: int
    rooms: tuple[int, ...]
    inferred: bool  # whether its sides were hidden, so that `width` is an estimate
    leaf: np.ndarray | None = field(default=None, repr=False)  # float64 [2, 3]: an open door's hinge and free edge


class Relation(NamedTuple):
    """`target` is a wall for "on wall" and "against wall", a room for "on floor" and "on ceiling", else an object."""

    subject: int
    kind: str
    target: int

    @property
    def target_type(self) -> Literal["object", "wall", "room"]:
        return (
            "wall" if self.kind.endswith(" wall") else "room" if self.kind in ("on floor", "on ceiling") else "object"
        )


@dataclass(frozen=True, eq=False)
class Structure:
    """In each list of a whole result, an entry's id is its index."""

    frame: Frame = field(repr=False)  # the result's frame, turned so that most walls run along x and y
    storeys: list[Storey] = field(default_factory=list)
    rooms: list[Room] = field(default_factory=list)
    walls: list[Wall] = field(default_factory=list)
    openings: list[Opening] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list, repr=False)
    _floors: dict = field(default_factory=dict, init=False, repr=False)  # for each storey, an index of its rooms

    def plan(self, points: np.ndarray) -> np.ndarray:
        """float64 [..., 2]: metres along x and y of `frame`, for `points` [..., 3] in the file's coordinates."""
        return self.frame.to_canonical(points)[..., :2]

    def polygon(self, room: Room) -> "Polygon":
        """A room's floor, in the coordinates of `plan`."""
        from shapely import Polygon

        return Polygon(self.plan(room.outline), [self.plan(hole) for hole in room.holes])

    def storeys_at(self, points: np.ndarray) -> np.ndarray:
        """int [n]: the storey of each of `points` [n, 3], in the file's coordinates."""
        starts = [storey.level - SLAB / 4 for storey in self.storeys[1:]]
        return np.searchsorted(starts, self.frame.to_canonical(points)[:, 2])

    def rooms_at(self, points: np.ndarray) -> np.ndarray:
        """int32 [n]: the room that holds each of `points` [n, 3], or the nearest if it is in a wall; else -1."""
        import shapely

        found, storeys = np.full(len(points), -1, np.int32), self.storeys_at(points)
        for storey in np.unique(storeys) if self.rooms else ():
            rows = np.flatnonzero((storeys == storey) & np.isfinite(points).all(1))
            rooms = [room for room in self.rooms if room.storey == storey]
            if self._floors.get(storey) is None:
                self._floors[storey] = shapely.STRtree([self.polygon(room) for room in rooms])
            near, nearest = self._floors[storey].query_nearest(shapely.points(self.plan(points[rows])), _REACH)
            found[rows[near]] = np.array([room.id for room in rooms], np.int32)[nearest]
        return found

    def to_dict(self) -> dict[str, list[dict[str, Any]]]:
        """Plain types, as in objects.json."""
        return {
            "storeys": [_plain(storey) for storey in self.storeys],
            "rooms": [_plain(room) for room in self.rooms],
            "walls": [_plain(wall) | {"inferred": wall.inferred} for wall in self.walls],
            "openings": [_plain(opening) for opening in self.openings],
            "relations": [relation._asdict() | {"target_type": relation.target_type} for relation in self.relations],
        }


def _plain(value: Any) -> Any:
    """Positions get six decimals, and sizes three."""
    if is_dataclass(value):
        return {part.name: _plain(getattr(value, part.name)) for part in fields(value)}
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if isinstance(value, np.ndarray | float):
        return rounded(value, 6 if isinstance(value, np.ndarray) else 3)
    return value
