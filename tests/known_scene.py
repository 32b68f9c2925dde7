"""A stand-in for `Scene` whose answers are known, for testing what is built on top of it."""

import numpy as np
from box_rooms import FURNITURE, IDENTITY, box_room

from sceneseg.geometry.working import Preparation, prepare
from sceneseg.result import Result

ROOM = box_room(spacing=0.05)
TRUE = {name: ROOM.instance == number for number, name in enumerate(FURNITURE)}
CLASSES = ["wall", "floor", *FURNITURE]


def labelled(objects, scan=None):
    """A result with `objects`, pairs of a name and a mask, in the room's walls and floor."""
    semantic, instance = (ROOM.normals[:, 2] > 0.5).astype(int), np.full(len(ROOM.points), -1)
    for number, (name, mask) in enumerate(objects):
        semantic[mask], instance[mask] = CLASSES.index(name), number
    return Result.from_labels(scan or ROOM.scan, IDENTITY, CLASSES, semantic, instance, scores=[0.8] * len(objects))


class KnownScene:
    """It segments as it is told to, and a click gives the true objects under the positive points."""

    def __init__(self, objects=None):
        self.scan, self.objects = ROOM.scan, list(TRUE.items()) if objects is None else objects
        self.working = prepare(self.scan, Preparation("z", "m", False, 0.02))

    def segment(self, classes=None):
        return labelled([(name, mask) for name, mask in self.objects if classes is None or name in classes])

    def click(self, positive, negative=()):
        rows = [np.square(ROOM.points - point).sum(1).argmin() for point in positive]
        return labelled([("table", np.isin(ROOM.instance, ROOM.instance[rows]))]).objects[0]

    def find(self, sentence):
        return [item for item in self.segment().objects if item.name in sentence.split()[:2]]

    def suggest_names(self, item, count=5):
        return [(name, 0.2) for name in FURNITURE][:count]
