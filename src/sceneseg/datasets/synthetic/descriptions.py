"""Sentences that each pick out one object of a room, from a fixed list."""

import colorsys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import hypot

import numpy as np

from sceneseg.datasets.room import Description
from sceneseg.datasets.synthetic.classes import CLASSES, STUFF

COLORS = ("black", "white", "gray", "brown", "beige", "red", "green", "blue")
FURNITURE = (
    *("chair", "office chair", "armchair", "stool", "couch", "ottoman", "bench", "table", "coffee table", "end table"),
    *("desk", "bed", "nightstand", "dresser", "wardrobe", "cabinet", "kitchen cabinet", "file cabinet", "shelf"),
    *("bookshelf", "door", "window", "curtain", "picture", "whiteboard", "trash can", "refrigerator", "sink", "toilet"),
    *("counter", "radiator", "tv"),
)
MOVABLE = (
    "lamp",
    "pillow",
    "monitor",
    "keyboard",
    "laptop",
    "printer",
    "microwave",
    "box",
    "book",
    "plant",
    "backpack",
    "bag",
    "towel",
    "clothes",
    "blanket",
    "suitcase",
    "bottle",
)
SUPPORTS = (
    "table",
    "coffee table",
    "end table",
    "desk",
    "bed",
    "couch",
    "nightstand",
    "dresser",
    "cabinet",
    "counter",
    "shelf",
)
LANDMARKS = (
    "window",
    "door",
    "bed",
    "couch",
    "desk",
    "table",
    "bookshelf",
    "cabinet",
    "refrigerator",
    "sink",
    "toilet",
    "tv",
    "whiteboard",
    "trash can",
)
EXTREMES = ("largest", "smallest", "tallest")
CLOSE, APART = 0.5, 0.3  # metres: the gap of "next to", and the margin by which one thing must beat its rivals


@cache
def all_descriptions() -> tuple[str, ...]:
    """Every sentence that a generated room can carry."""
    common = FURNITURE + MOVABLE
    return (
        *(f"the {name}" for name in CLASSES if name not in (*STUFF, "object")),
        *(f"the {quality} {name}" for quality, name in product(COLORS + EXTREMES, common)),
        *(f"the {name} in the corner" for name in common),
        *(f"the {name} on the {support}" for name, support in product(MOVABLE, SUPPORTS)),
        *(
            f"the {name} {relation} the {landmark}"
            for name, relation, landmark in product(common, ("next to", "farthest from"), LANDMARKS)
            if name != landmark
        ),
    )


@dataclass(frozen=True, eq=False)
class SeenObject:
    """What a scan shows of one object."""

    instance: int
    name: str
    bounds: np.ndarray  # [2, 3]
    color: np.ndarray  # the median, 0 to 1
    support: str | None


def color_name(color: np.ndarray) -> str | None:
    hue, saturation, value = colorsys.rgb_to_hsv(*color)
    if value < 0.17 or (value < 0.24 and saturation < 0.35):
        return "black"
    if saturation < 0.17:
        return "white" if value > 0.66 else "gray"
    if 0.03 < hue < 0.16:
        return "beige" if value > 0.55 and saturation < 0.42 else "brown" if saturation > 0.3 else None
    if saturation < 0.3:
        return None
    return "red" if hue < 0.03 or hue > 0.95 else "green" if 0.2 < hue < 0.45 else "blue" if 0.53 < hue < 0.7 else None


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    """The distance on the floor plan between two boxes."""
    return hypot(max(a[0, 0] - b[1, 0], b[0, 0] - a[1, 0], 0), max(a[0, 1] - b[1, 1], b[0, 1] - a[1, 1], 0))


def _true_sentences(
    thing: SeenObject, rivals: list[SeenObject], kinds: dict[str, list[SeenObject]], corners: np.ndarray
) -> Iterator[str]:
    """Sentences that are true of `thing` and clearly false of its `rivals`."""
    name, color = thing.name, color_name(thing.color)
    if not rivals:
        yield f"the {name}"
    if color and all(
        color_name(rival.color) != color and np.abs(rival.color - thing.color).max() > 0.12 for rival in rivals
    ):
        yield f"the {color} {name}"
    if thing.support and all(rival.support != thing.support for rival in rivals):
        yield f"the {name} on the {thing.support}"
    everyone = [thing, *rivals]
    own, *others = (min(_gap(one.bounds, np.array([corner, corner])) for corner in corners) for one in everyone)
    if own < 0.35 and min(others, default=np.inf) > own + 2 * APART:
        yield f"the {name} in the corner"
    if rivals:
        sizes = np.array([np.ptp(one.bounds, axis=0) for one in everyone])
        spans = np.linalg.norm(sizes, axis=1)
        for word, measures in zip(EXTREMES, (spans, 1 / (spans + 1e-6), sizes[:, 2]), strict=True):
            if measures[0] > 1.3 * measures[1:].max():
                yield f"the {word} {name}"
    for landmark in LANDMARKS:
        if marks := kinds.get(landmark):
            own, *others = (min(_gap(one.bounds, mark.bounds) for mark in marks) for one in everyone)
            if own < CLOSE and thing.support != landmark and min(others, default=np.inf) > max(CLOSE, own + APART):
                yield f"the {name} next to the {landmark}"
            if others and len(marks) == 1 and own > max(others) + 2 * APART:
                yield f"the {name} farthest from the {landmark}"


def describe(seen: list[SeenObject], corners: np.ndarray) -> tuple[Description, ...]:
    """Every listed sentence that fits exactly one of `seen`, in a room with those `corners` [C, 3]."""
    kinds: dict[str, list[SeenObject]] = defaultdict(list)
    for thing in seen:
        kinds[thing.name].append(thing)
    listed = set(all_descriptions())
    return tuple(
        Description(thing.instance, text)
        for thing in seen
        for text in _true_sentences(thing, [rival for rival in kinds[thing.name] if rival is not thing], kinds, corners)
        if text in listed
    )
