"""Laying a person's edits over automatic labels."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from sceneseg.core.vocabulary import spelling_key
from sceneseg.editing.journal import Change
from sceneseg.result import Result

SCRAP = 0.15  # an automatic object with less than this share left was only a worse outline of a corrected one


def overlay(base: Result, changes: Sequence[Change], known: Result | None = None) -> Result:
    """`base` with `changes` made in order. Objects that are the same as in `known` keep their boxes."""
    latest = np.full(len(base.scan), -1, np.int32)
    for number, change in enumerate(changes):
        latest[change.rows] = number if change.reviewed else -1
    edited = latest >= 0
    choice = latest[edited]
    in_force = {number: changes[number] for number in np.flatnonzero(np.bincount(choice)).tolist()}

    classes, spelled = list(base.classes), {spelling_key(name): index for index, name in enumerate(base.classes)}
    labels, ids = np.full((2, len(changes)), -1, np.int32)
    for number, change in in_force.items():
        if change.name is not None:
            labels[number], ids[number] = spelled.setdefault(spelling_key(change.name), len(classes)), change.id
            classes += [change.name] * int(labels[number] == len(classes))
    semantic, instance = base.semantic.copy(), base.instance.copy()
    taken = {change.id for change in in_force.values()}
    used = taken | {item.id for item in base.objects}
    free = (number for number in count() if number not in used)
    names, scores, renumbered = {}, {}, {}
    for item in base.objects:
        left = item.indices[~edited[item.indices]]
        if len(left) < SCRAP * len(item.indices) and (base.reviewed is None or not base.reviewed[left].any()):
            semantic[left] = number = -1
        else:  # what is left beside a corrected object gives up its id to it
            number = next(free) if item.id in taken else item.id
        instance[left], renumbered[item.id] = number, number
        names[number], scores[number] = item.name, item.score * (len(left) + 1) / (len(item.indices) + 1)
    semantic[edited], instance[edited] = labels[choice], ids[choice]

    reviewed = edited if base.reviewed is None else edited | base.reviewed
    sizes = np.bincount(instance + 1)[1:]
    boxes = {
        item.id: item.box
        for item in (*(known or base).objects, *base.objects)
        if item.id < len(sizes) and sizes[item.id] == len(item.indices) and (instance[item.indices] == item.id).all()
    }
    return Result.from_labels(
        base.scan,
        base.frame,
        classes,
        semantic,
        instance,
        names=names,
        scores=scores,
        boxes=boxes,
        reviewed=reviewed if reviewed.any() else None,
        **_faces(base, semantic, instance, edited, renumbered),
    )


def _faces(
    base: Result, semantic: np.ndarray, instance: np.ndarray, edited: np.ndarray, renumbered: dict[int, int]
) -> dict[str, np.ndarray]:
    """A face keeps its automatic label unless most of its corners were edited."""
    if base.scan.faces is None or base.face_semantic is None or base.face_instance is None:
        return {}
    corners = Result(base.scan, base.frame, [], semantic, instance, [])
    assert corners.face_semantic is not None and corners.face_instance is not None
    numbers = np.full(max(renumbered, default=0) + 2, -1, np.int32)
    numbers[list(renumbered)] = list(renumbered.values())
    kept = numbers[base.face_instance]
    changed = (edited[base.scan.faces].sum(1) >= 2) | ((kept < 0) & (base.face_instance >= 0))
    return {
        "face_semantic": np.where(changed, corners.face_semantic, base.face_semantic),
        "face_instance": np.where(changed, corners.face_instance, kept),
    }
