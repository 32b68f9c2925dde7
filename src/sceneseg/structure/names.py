"""A room's name, from what it holds and from its shape."""

from collections import Counter
from collections.abc import Sequence

from sceneseg.core.labels import SceneObject
from sceneseg.structure.points import kinds_of

# How much one object of a class says about a room. A total of 1 names it.
_SIGNS: dict[str, dict[str, float]] = {
    "bedroom": {"bed": 3, "crib": 3, "nightstand": 0.5, "dresser": 0.3, "wardrobe": 0.4},
    "bathroom": {
        **{"toilet": 3, "bathtub": 3, "shower": 2, "shower curtain": 2, "bathroom stall": 3, "bathroom cabinet": 1.5},
        **{"sink": 0.7, "towel": 0.3, "toilet paper": 0.5, "mirror": 0.2},
    },
    "kitchen": {
        **{"stove": 2, "range hood": 1.5, "dishwasher": 1.5, "kitchen cabinet": 1.2, "refrigerator": 0.8},
        **{"sink": 0.6, "microwave": 0.6, "counter": 0.4, "toaster": 0.4, "coffee maker": 0.3},
    },
    "living room": {"sofa": 2, "tv stand": 0.7, "fireplace": 1, "coffee table": 0.7, "armchair": 0.4, "tv": 0.3},
    "office": {
        **{"desk": 1.2, "office chair": 0.4, "monitor": 0.6, "keyboard": 0.3, "computer tower": 0.4},
        **{"file cabinet": 0.4, "board": 0.3, "printer": 0.3, "bookshelf": 0.2},
    },
    "utility room": {"washing machine": 1.5, "clothes dryer": 1.5, "copier": 1.2, "ironing board": 0.5},
}
ROOM_NAMES = (*_SIGNS, "dining room", "meeting room", "hallway", "closet", "room")
_SMALL = {"bedroom": 30, "bathroom": 15}  # square metres beyond which these names need more to go by
_HALLWAY = 2.3  # metres: the greatest width of one
_CLOSET = 2.5  # square metres


def room_uses(objects: Sequence[SceneObject], area: float, width: float, doorways: int) -> tuple[str, ...]:
    """The names that fit a room, best first. `width` is that of the widest circle in it, in metres.

    A class adds its weight times the score of its best object, half that for its second, and so on.
    """
    totals, counts = dict.fromkeys(_SIGNS, 0.0), Counter[str]()
    for item in sorted(objects, key=lambda item: -item.score):
        kinds = kinds_of(item.name)
        for name, signs in _SIGNS.items():
            weight = next((signs[kind] for kind in kinds if kind in signs), 0)
            totals[name] += weight * item.score / 2 ** counts[kinds[0]]
        counts.update(kinds)
    for name in _SMALL:  # one mistaken bed does not name a hall
        totals[name] *= min(1, _SMALL[name] / area) ** 2
    if counts["table"] > counts["desk"] + counts["nightstand"] + counts["coffee table"] and counts["chair"] >= 4:
        at_work = counts["board"] or counts["office chair"] or counts["monitor"] or counts["projector screen"]
        totals["meeting room" if at_work else "dining room"] = 1.1 + 0.1 * min(counts["chair"] - 4, 8)
    if width < _HALLWAY and (area > 2.5 * width**2 or doorways >= 3):
        totals["hallway"] = 1 + 0.5 * max(doorways - 1, 0)
    uses = sorted((name for name, total in totals.items() if total >= 1), key=lambda name: -totals[name])
    return tuple(uses) or ("closet" if area < _CLOSET else "room",)
