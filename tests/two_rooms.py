"""A bedroom and a kitchen side by side, with exactly known walls, openings and furniture."""

import numpy as np
from box_rooms import IDENTITY

from sceneseg import Result, Scan

HEIGHT, THICKNESS = 2.5, 0.14
AREAS = {"bedroom": 4.0 * 3.0, "kitchen": 2.5 * 3.0}
CLASSES = ["wall", "floor", "ceiling", "door", "window", "bed", "table", "cup", "stove", "wardrobe", "picture", "bag"]
DOORWAY = (4.0, 1.0, 0), (4.14, 1.8, 2.05)  # open, in the wall between the rooms
WINDOW = (1.0, 3.0, 0.9), (2.4, 3.2, 2.1)  # in the bedroom
FRONT_DOOR = (5.0, -0.08, 0), (5.9, 0.0, 2.0)  # shut, in the kitchen
THINGS = {
    "bed": ((0.02, 0.02, 0), (2.0, 1.4, 0.5)),
    "wardrobe": ((2.9, 2.4, 0), (4.0, 3.0, 2.0)),
    "picture": ((0.0, 1.8, 1.3), (0.03, 2.4, 1.7)),
    "table": ((4.8, 1.6, 0.7), (5.8, 2.3, 0.75)),
    "cup": ((5.0, 1.9, 0.75), (5.1, 2.0, 0.87)),
    "bag": ((5.3, 1.8, 0), (5.6, 2.1, 0.3)),
    "stove": ((6.04, 1.7, 0), (6.64, 2.3, 0.9)),
}


def _faces(low, high, random, spacing):
    """Points on each of a box's six faces, in the order -x, +x, -y, +y, -z, +z."""
    extent = np.subtract(high, low)
    for axis, end in ((axis, end) for axis in range(3) for end in (low, high)):
        points = low + extent * random.random((int(np.delete(extent, axis).prod() / spacing**2), 3))
        points[:, axis] = end[axis]
        yield points


def labelled_points(spacing=0.035, seed=0):
    """Points, classes and object ids. Nothing is seen behind furniture."""
    random, parts = np.random.default_rng(seed), []
    hiding = [np.array(box) for box in (DOORWAY, WINDOW, FRONT_DOOR, *THINGS.values())]
    for left, right in ((0, 4.0), (4.14, 6.64)):
        for points, name in zip(
            _faces((left, 0, 0), (right, 3, HEIGHT), random, spacing), [0] * 4 + [1, 2], strict=True
        ):
            hidden = [((points > low - 1e-3) & (points < high + 1e-3)).all(1) for low, high in hiding]
            parts.append((points[~np.any(hidden, 0)], name, -1))
    doorway, window, door = (list(_faces(*box, random, spacing)) for box in (DOORWAY, WINDOW, FRONT_DOOR))
    parts += [(np.vstack([*doorway[2:4], doorway[5]]), 0, -1), (doorway[4], 1, -1)]
    parts += [(np.vstack([*window[:2], *window[4:]]), 4, 0), (np.vstack([*door[:3], door[5]]), 3, 1)]
    for number, (name, box) in enumerate(THINGS.items(), 2):
        faces = list(_faces(*box, random, spacing))
        shown = [faces[i] for i in {"wardrobe": (0, 2), "picture": (1,), "stove": (0, 2, 3)}.get(name, range(4))]
        parts.append((np.vstack([*shown, faces[5]]), CLASSES.index(name), number))
    points, semantic, instance = zip(*parts, strict=True)
    counts = [len(part) for part in points]
    points = np.vstack(points) + random.normal(0, 0.002, (sum(counts), 3))
    return points, np.repeat(semantic, counts), np.repeat(instance, counts)


def two_rooms(frame=IDENTITY, classes=CLASSES, **keywords):
    points, semantic, instance = labelled_points()
    return Result.from_labels(Scan(frame.to_file(points)), frame, classes, semantic, instance, **keywords)
