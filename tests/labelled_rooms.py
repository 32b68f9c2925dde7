"""Results with known labels, made without a model."""

import numpy as np
from box_rooms import FURNITURE, IDENTITY, box_mesh, box_room

from sceneseg.core.scan import Scan, Texture
from sceneseg.result import Result

CLASSES = ["wall", "floor", "ceiling", *FURNITURE]


def true_result(room=None, scan=None, frame=IDENTITY, classes=CLASSES, **keywords):
    """The labels of a box room, on its own scan or on another with the same rows."""
    room = room or box_room(spacing=0.08)
    shell = np.select([room.normals[:, 2] > 0.5, room.normals[:, 2] < -0.5], [1, 2], 0)
    semantic = np.where(room.instance < 0, shell, 3 + room.instance % len(FURNITURE))
    return Result.from_labels(scan or room.scan, frame, classes, semantic, room.instance, **keywords)


def two_boxes():
    """A coarse mesh: a box whose texture is red on the left and blue on the right, and a plain green one."""
    (first, faces), (second, _) = box_mesh((0, 0, 0), (1, 1, 1)), box_mesh((2, 0, 0), (3, 1, 2))
    points, faces = np.vstack([first, second]), np.vstack([faces, faces + 8])
    image = np.uint8([[[255, 0, 0], [0, 0, 255]]]).repeat(8, 0).repeat(4, 1)
    texture = Texture((image,), np.repeat([0, -1], 12), points[faces][..., :2].astype(np.float32))
    scan = Scan(points, np.tile(np.uint8([0, 200, 0]), (16, 1)), faces.astype(np.int32), texture=texture)
    labels = np.repeat([0, 1], 8)
    return Result.from_labels(scan, IDENTITY, ["box", "cabinet"], labels, labels)
