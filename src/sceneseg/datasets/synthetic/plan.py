"""A floor plan, and the search for free places in it."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.shape import Shape, turn
from sceneseg.datasets.synthetic.stock import Thing

Pose = tuple[float, float, float, float]  # x, y, z, yaw
SLACK = 0.012  # metres by which a thing's box may press into its neighbours


@dataclass(eq=False)
class Wall:
    """In its own frame, x runs along the wall from `start` and y points into the room."""

    start: np.ndarray
    length: float
    yaw: float
    openings: list[tuple[float, float, float, float]] = field(default_factory=list)  # x, x, z, z

    absent: bool = False  # the room opens into a larger space here

    def pose(self, along: float, out: float = 0, z: float = 0) -> Pose:
        return compose((self.start[0], self.start[1], 0, self.yaw), (along, out, z, 0))


@dataclass(frozen=True, eq=False)
class Placed:
    name: str
    shape: Shape  # in the room's frame
    yaw: float = 0.0
    support: "Placed | None" = None


def compose(outer: Pose, inner: Pose) -> Pose:
    x, y, z = turn(outer[3]) @ inner[:3] + outer[:3]
    return x, y, z, outer[3] + inner[3]


def _volume(bounds: np.ndarray, pose: Pose) -> np.ndarray:
    """An upright box as centre (3), half sizes (3) and yaw."""
    return np.array([*(turn(pose[3]) @ bounds.mean(0) + pose[:3]), *(bounds[1] - bounds[0]) / 2, pose[3]])


def _meets(volume: np.ndarray, others: np.ndarray) -> bool:
    """Whether no axis separates `volume` from one of `others` [n, 7]."""
    offset, half = others[:, :3] - volume[:3], volume[3:6] - SLACK
    cos, sin = np.abs(np.cos(others[:, 6] - volume[6])), np.abs(np.sin(others[:, 6] - volume[6]))
    meet = np.abs(offset[:, 2]) < half[2] + others[:, 5]
    for yaw, own, other in ((volume[6], half, others[:, 3:5].T), (others[:, 6], others[:, 3:5].T, half)):
        c, s = np.cos(yaw), np.sin(yaw)
        meet &= np.abs(offset[:, 0] * c + offset[:, 1] * s) < own[0] + other[0] * cos + other[1] * sin
        meet &= np.abs(offset[:, 1] * c - offset[:, 0] * s) < own[1] + other[0] * sin + other[1] * cos
    return bool(meet.any())


def outline(d: Dice, width: float, depth: float, framed: bool = False) -> np.ndarray:
    """The anticlockwise corners of a rectangle with notches, cut corners, piers and alcoves.

    A `framed` building shows more of its columns.
    """
    corners, points = np.array([(0, 0), (width, 0), (width, depth), (0, depth)], float), []
    for index, corner in enumerate(corners):
        back, ahead = corners[index - 1] - corner, corners[(index + 1) % 4] - corner
        behind, length = np.linalg.norm(back), np.linalg.norm(ahead)
        back, ahead = back / behind, ahead / length
        style = d.weighted(
            {"square": 7, "duct": 1.2 + 1.3 * framed, "notch": 1.3 * (min(width, depth) > 3.2), "cut": 0.3}
        )
        a, b = (d(0.2, 0.38) * behind, d(0.2, 0.38) * length) if style == "notch" else (d(0.15, 0.55), d(0.15, 0.55))
        steps = {"square": [(0.0, 0.0)], "cut": [(a * 1.4, 0), (0, b * 1.4)]}.get(style, [(a, 0), (a, b), (0, b)])
        if length > 2.8 and d.chance(0.2 * framed):
            start, jut = length * d(0.4, 0.48), d(0.08, 0.45)
            stop = start + min(d(0.3, 0.75), 0.13 * length)
            steps = [*steps, (0, start), (jut, start), (jut, stop), (0, stop)]
        elif length > 3.5 and d.chance(0.18):
            start, stop, jut = length * d(0.4, 0.46), length * d(0.53, 0.6), d.pick(d(0.08, 0.4), -d(0.3, 0.9))
            steps = [*steps, (0, start), (jut, start), (jut, stop), (0, stop)]
        elif length > 4.5 and behind > 3.5 and d.chance(0.15):  # a partition
            start, jut = length * d(0.42, 0.54), behind * d(0.15, 0.38)
            steps = [*steps, (0, start), (jut, start), (jut, start + 0.2), (0, start + 0.2)]
        points += [corner + back * across + ahead * along for across, along in steps]
    return np.array(points)


class Plan:
    def __init__(self, d: Dice, corners: np.ndarray, height: float) -> None:
        self.dice, self.corners, self.height = d, corners, height
        self.thickness = d(0.1, 0.2)
        self.walls = [
            Wall(a, float(np.hypot(*(b - a))), float(np.arctan2(*(b - a)[::-1])))
            for a, b in pairwise([*corners, corners[0]])
        ]
        self.things: list[Placed] = []
        self.area = float(
            np.sum(corners[:, 0] * np.roll(corners[:, 1], -1) - corners[:, 1] * np.roll(corners[:, 0], -1)) / 2
        )
        self._solid = np.array(
            [_volume(np.array([(0, -0.05, 0), (wall.length, 0, 9)]), wall.pose(0)) for wall in self.walls]
        )
        self._kept_clear = np.empty((0, 7))  # gangways, which only loose things may enter

    def contains(self, places: np.ndarray) -> np.ndarray:
        """bool [P] for `places` [P, 2 or 3]."""
        a, b, x, y = self.corners, np.roll(self.corners, -1, 0), places[:, :1], places[:, 1:2]
        crossing = a[:, 0] + (y - a[:, 1]) * (b[:, 0] - a[:, 0]) / (b[:, 1] - a[:, 1] + 1e-12)
        return (((a[:, 1] > y) != (b[:, 1] > y)) & (x < crossing)).sum(1) % 2 == 1

    def standing_places(self, count: int, margin: float) -> np.ndarray:
        """Of `count` random places [2] in the room, those at least `margin` from anything that stands in the way."""
        places = self.dice.arrays.uniform(self.corners.min(0), self.corners.max(0), (count, 2))
        solid = self._solid[
            (self._solid[:, 2] - self._solid[:, 5] < 1.7) & (self._solid[:, 2] + self._solid[:, 5] > 0.35)
        ]
        x, y, c, s = places[:, :1] - solid[:, 0], places[:, 1:] - solid[:, 1], np.cos(solid[:, 6]), np.sin(solid[:, 6])
        blocked = (np.abs(x * c + y * s) < solid[:, 3] + margin) & (np.abs(y * c - x * s) < solid[:, 4] + margin)
        return places[self.contains(places) & ~blocked.any(1)]

    def is_free(self, bounds: np.ndarray, pose: Pose, loose: bool = False) -> bool:
        volume = _volume(bounds, pose)
        if _meets(volume, self._solid) or (not loose and _meets(volume, self._kept_clear)):
            return False
        return bool(self.contains(volume[None])[0] and volume[2] + volume[5] <= self.height + SLACK)

    def keep_clear(self, bounds: np.ndarray, pose: Pose) -> None:
        self._kept_clear = np.vstack([self._kept_clear, _volume(bounds, pose)])

    def add(self, thing: Thing, pose: Pose, support: Placed | None = None, solid: bool = True) -> None:
        """Put `thing` and its children in the room; loose children only where they fit."""
        placed = Placed(thing.name, thing.shape.moved(*pose), pose[3], support)
        self.things.append(placed)
        for child in sorted(thing.children, key=lambda child: not child.loose):
            where = compose(pose, (*child.position, child.yaw))
            if not child.loose or self.is_free(child.shape.bounds * (0.85, 0.85, 1), where, loose=True):
                self.add(child, where, placed if child.resting else None, child.loose or child.name in ("tv", "lamp"))
        if solid:
            self._solid = np.vstack(
                [self._solid, *(_volume(bounds, pose) for bounds in thing.extents or [thing.shape.bounds])]
            )

    def try_add(self, thing: Thing, pose: Pose, front: float = 0, around: float = 0, loose: bool = False) -> bool:
        """Add `thing` if it fits, with that much space in `front` and all `around`."""
        extents = thing.extents or [thing.shape.bounds]
        gangway = extents[0] + np.array([(-around, -around, 0), (around, around + front, 0)])
        if not all(self.is_free(bounds, pose, loose) for bounds in extents) or not self.is_free(gangway, pose, True):
            return False
        self.add(thing, pose)
        if front or around:
            self.keep_clear(gangway, pose)
        return True

    def some_wall(self, length: float, built: bool = True) -> Wall | None:
        fitting = {wall: wall.length for wall in self.walls if wall.length >= length and not (built and wall.absent)}
        return self.dice.weighted(fitting) if fitting else None

    def against_wall(
        self, thing: Thing, z: float = 0, front: float = 0, corner: float = 0.3, gap: float = 0, loose: bool = False
    ) -> bool:
        """Back to a wall, at height `z`; in a corner with the probability `corner`; often touching a neighbour."""
        d, (low, high) = self.dice, (thing.extents or [thing.shape.bounds])[0]
        for _ in range(25):
            if not (wall := self.some_wall(high[0] - low[0], built=z + high[2] > 1.1 or z > 0)):
                break
            first, last = -low[0], wall.length - high[0]
            along = d.pick(first, last) if d.chance(corner) else d(first, last)
            if z == 0 and d.chance(0.45):
                step = d.pick(-0.05, 0.05)
                while first <= along + step <= last and self.is_free(
                    np.array([low, high]), wall.pose(along + step, gap - low[1]), loose
                ):
                    along += step
            if self.try_add(thing, wall.pose(along, gap - low[1], z), front, loose=loose):
                return True
        return False

    def in_the_open(self, thing: Thing, around: float = 0, square: bool = True, loose: bool = False) -> bool:
        """Anywhere on the floor, the middle first; `square` keeps it in line with the walls."""
        d, low, high = self.dice, self.corners.min(0), self.corners.max(0)
        for attempt in range(25):
            x, y = (low + high) / 2 + (high - low) * d.arrays.uniform(-0.5, 0.5, 2) * (
                min(1, 0.2 + attempt / 8) if square else 1
            )
            yaw = d.count(0, 3) * np.pi / 2 + d.around(0.03) if square else d.angle()
            if self.try_add(thing, (x, y, 0, yaw), around=around, loose=loose):
                return True
        return False
