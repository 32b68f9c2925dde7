"""Small labelled rooms of boxes, and writers for the layouts that data sets come in."""

import json

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.datasets import Description, Room
from sceneseg.io.ply import write_ply
from sceneseg.result import Result

CLASSES = ("wall", "floor", "chair", "table")
NYU40, SCANNET200_IDS = np.array([1, 2, 5, 7, 0]), np.array([1, 3, 2, 4, 0])
IN_SCANNET20 = np.array([0, 1, 4, 6, -1])
IDENTITY = Frame(np.zeros(3), np.eye(3), 1.0)
BOXES = [  # class, size, colour, what it is called; the last is none of the classes
    (2, (0.4, 0.4, 0.8), (200, 40, 40), "a red chair"),
    (2, (0.4, 0.4, 0.8), (40, 40, 200), "a chair"),
    (3, (0.6, 0.6, 0.4), (40, 160, 40), "a table"),
    (-1, (0.3, 0.3, 0.6), (220, 220, 30), "a photo"),
]


def _sheet(corner, first, second, step):
    a, b = (np.arange(step / 2, np.linalg.norm(side), step) / np.linalg.norm(side) for side in (first, second))
    return (np.array(corner) + a[:, None, None] * first + b[:, None] * second).reshape(-1, 3)


def box_room(seed=0, step=0.05):
    """A floor, a wall and four boxes in an order that the seed decides. Each face is cut into superpoints."""
    rng, (x, y, z) = np.random.default_rng(seed), np.eye(3)
    sheets = [(_sheet((0, 0, 0), 2 * x, 2 * y, step), 1, -1, (120, 110, 100))]
    sheets.append((_sheet((0, 0, 0), 2 * x, 1.2 * z, step), 0, -1, (210, 210, 210)))
    for number, (place, (label, (a, b, c), color, _)) in enumerate(zip(rng.permutation(4), BOXES, strict=True)):
        low = np.array([0.2 + place % 2, 0.3 + 0.9 * (place // 2), 0])
        faces = [(0, a * x, c * z), (b * y, a * x, c * z), (0, b * y, c * z), (a * x, b * y, c * z)]
        faces.append((c * z, a * x, b * y))
        sheets += [(_sheet(low + shift, u, v, step), label, number, color) for shift, u, v in faces]
    points, *columns = zip(*sheets, strict=True)
    counts = [len(sheet) for sheet in points]
    semantic, instance, colors, face = (np.repeat(column, counts, 0) for column in (*columns, range(len(counts))))
    xyz = np.concatenate(points)
    patches = np.column_stack([face, np.where(face[:, None] < 2, xyz // 0.7, 0)])
    superpoints = np.unique(patches, axis=0, return_inverse=True)[1]
    xyz = (xyz + rng.normal(0, 0.001, xyz.shape)).astype(np.float32).astype(float)
    descriptions = tuple(Description(number, box[3]) for number, box in enumerate(BOXES))
    return Room(
        f"room{seed}", Scan(xyz, colors.astype(np.uint8)), CLASSES, semantic, instance, descriptions, superpoints
    )


def write_own(folder, room, frame=IDENTITY):
    """labelled.ply, objects.json and descriptions.json."""
    folder.mkdir(parents=True, exist_ok=True)
    result = Result.from_labels(room.scan, frame, room.classes, room.semantic, room.instance, reviewed=room.reviewed)
    result.export(folder / "labelled.ply", overwrite=True)
    result.export(folder / "objects.json", overwrite=True)
    records = [{"instance": each.instance, "text": each.text} for each in room.descriptions]
    (folder / "descriptions.json").write_text(json.dumps(records))
    return folder


def scannet_ids(room):
    """ScanNet numbers the floor and the wall too."""
    return np.where(room.instance >= 0, room.instance, len(BOXES) + room.semantic)


def write_scannet(folder, name, room, labelled=True):
    (folder / name).mkdir(parents=True)
    vertex = dict(zip("xyz", room.scan.points.astype(np.float32).T, strict=True))
    vertex |= zip(("red", "green", "blue"), room.scan.colors.T, strict=True)
    write_ply(folder / name / f"{name}_vh_clean_2.ply", vertex)
    if labelled:
        write_ply(
            folder / name / f"{name}_vh_clean_2.labels.ply", vertex | {"label": NYU40[room.semantic].astype("u2")}
        )
        segments, ids = 7 * room.superpoints + 3, scannet_ids(room)
        names = ["chair", "office chair", "tables", "dragon", "wall", "floor"]
        groups = [
            {"objectId": k, "label": label, "segments": np.unique(segments[ids == k]).tolist()}
            for k, label in enumerate(names)
        ]
        for suffix, content in {
            "_vh_clean_2.0.010000.segs.json": {"segIndices": segments.tolist()},
            ".aggregation.json": {"segGroups": groups},
        }.items():
            (folder / name / f"{name}{suffix}").write_text(json.dumps(content))


def write_mmdetection3d(folder, name, room, ids=NYU40):
    columns = {
        "points": np.hstack([room.scan.points, room.scan.colors]).astype(np.float32),
        "semantic_mask": ids[room.semantic],
        "instance_mask": scannet_ids(room) + 1,
        "super_points": room.superpoints,
    }
    for kind, values in columns.items():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        values.tofile(folder / kind / f"{name}.bin")
