"""Small rooms made of boxes, whose true normals and objects are known exactly."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan

IDENTITY = Frame(np.zeros(3), np.eye(3), 1.0)
# Low corner, high corner and colour. The picture lies flush with its wall, and the table top is seen from above only.
FURNITURE = {
    "cabinet": ((0.0, 0.3, 0.0), (0.5, 1.3, 0.9), (140, 90, 40)),
    "stool": ((2.6, 0.6, 0.0), (3.0, 1.0, 0.45), (40, 60, 160)),
    "table": ((1.4, 1.5, 0.74), (2.6, 2.2, 0.74), (200, 170, 120)),
    "picture": ((0.83, 0.0, 1.24), (1.47, 0.0, 1.66), (190, 30, 30)),
}


@dataclass(frozen=True)
class BoxRoom:
    points: np.ndarray
    colors: np.ndarray
    normals: np.ndarray
    instance: np.ndarray  # index into FURNITURE; -1 for the shell

    @property
    def scan(self):
        return Scan(self.points, self.colors)

    def middle_of(self, name):
        """A point of the named object, near the middle of its top."""
        own = self.points[self.instance == list(FURNITURE).index(name)]
        return own[np.linalg.norm(own - [*own[:, :2].mean(0), own[:, 2].max()], axis=1).argmin()]


def box_room(seed=0, size=(3.6, 2.9, 2.4), spacing=0.03, ceiling=False):
    random, parts = np.random.default_rng(seed), []

    def face(low, high, axis, at_high, sign, color, number):
        extent = np.subtract(high, low)
        points = low + extent * random.random((int(np.delete(extent, axis).prod() / spacing**2), 3))
        points[:, axis] = (high if at_high else low)[axis]
        for inner_low, inner_high, _ in FURNITURE.values() if number < 0 else ():
            points = points[~((points >= inner_low) & (points <= inner_high)).all(1)]
        parts.append([points, *(np.tile(v, (len(points), 1)) for v in (color, sign * np.eye(3)[axis], number))])

    for axis in range(3):
        for at_high in (False, True)[: 1 if axis == 2 and not ceiling else 2]:
            face(
                (0, 0, 0),
                size,
                axis,
                at_high,
                -1 if at_high else 1,
                (120, 120, 120) if axis == 2 else (220, 215, 205),
                -1,
            )
    for number, (name, (low, high, color)) in enumerate(FURNITURE.items()):
        for axis, at_high in ((0, False), (0, True), (1, False), (1, True), (2, True)):
            if (axis, at_high, name) not in ((0, False, "cabinet"), (1, False, "picture")):
                face(low, high, axis, at_high, 1 if at_high else -1, color, number)
    points, colors, normals, instance = map(np.concatenate, zip(*parts, strict=True))
    points += random.normal(0, 0.002, points.shape)
    colors = (colors + random.integers(-6, 7, colors.shape)).astype(np.uint8)
    return BoxRoom(points, colors, normals, instance[:, 0])


def building(columns=2, storeys=2, spacing=0.05):
    """Rooms side by side and on top of each other, and the storey of each point. Each object has its own number."""
    places = [(column, storey) for storey in range(storeys) for column in range(columns)]
    rooms = [box_room(seed, spacing=spacing, ceiling=True) for seed in range(len(places))]
    whole = BoxRoom(
        np.concatenate(
            [room.points + np.array([3.8 * c, 0, 2.7 * s]) for room, (c, s) in zip(rooms, places, strict=True)]
        ),
        np.concatenate([room.colors for room in rooms]),
        np.concatenate([room.normals for room in rooms]),
        np.concatenate(
            [np.where(room.instance < 0, -1, room.instance + i * len(FURNITURE)) for i, room in enumerate(rooms)]
        ),
    )
    return whole, np.repeat([storey for _, storey in places], [len(room.points) for room in rooms])


def box_mesh(low, high):
    """The 8 vertices and 12 triangles of a box."""
    vertices = np.array([[(low, high)[i >> axis & 1][axis] for axis in range(3)] for i in range(8)], float)
    quads = np.array([[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]])
    return vertices, np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
