"""A scan's rooms, as regions that can be asked for."""

from collections.abc import Sequence

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels, SceneObject, group_rows
from sceneseg.core.scan import Scan
from sceneseg.core.surface import Surface
from sceneseg.geometry.boxes import fit_box
from sceneseg.pipeline.language.catalog import Match, Region
from sceneseg.pipeline.language.sentence_model import load_sentence_model
from sceneseg.structure import structure_of
from sceneseg.structure.names import ROOM_NAMES

LATER_USE = 0.7  # the chance that a room bears a name that is not its best one, as a studio bears "kitchen"
SAME_KIND = 0.7  # the cosine from which a word such as "restroom" means one of the rooms' names
_INWARDS = 0.1  # metres along the normal: a wall belongs to the room that it faces


class Rooms:
    """`things` are the surface's objects, walls, floors and ceilings. The rooms' ids count from `first_id`."""

    def __init__(self, surface: Surface, things: Sequence[Match], first_id: int) -> None:
        structure = structure_of(_labels(surface, things))
        normals = np.stack([np.bincount(surface.superpoints, axis) for axis in surface.normals.T], 1)
        members = group_rows(structure.rooms_at(surface.centers + _INWARDS * normals / surface.sizes[:, None]))
        self._rooms = [
            (Region(first_id + room.id, members[room.id], role="room"), room.uses)
            for room in structure.rooms
            if room.id in members
        ]

    def named(self, noun: str) -> list[Match]:
        name = _room_name(noun)
        if name == "room":
            return [Match(region, uses[0], 1.0) for region, uses in self._rooms]
        return [
            Match(region, name, 1.0 if name == uses[0] else LATER_USE) for region, uses in self._rooms if name in uses
        ]


def _room_name(noun: str) -> str:
    """The one of `ROOM_NAMES` that a noun means; else the noun."""
    if (singular := noun.removesuffix("s")) in ROOM_NAMES:
        return singular
    kinds = [name for name in ROOM_NAMES if name != "room"]
    model = load_sentence_model()
    likeness = model.embed(kinds) @ model.embed([noun])[0]
    return kinds[likeness.argmax()] if likeness.max() >= SAME_KIND else noun


def _labels(surface: Surface, things: Sequence[Match]) -> Labels:
    """Labels on the surface's own points. Where things overlap, the later one wins."""
    owner = np.full(len(surface.sizes), -1, np.int32)
    for number, thing in enumerate(things):
        owner[thing.region.members] = number
    owner = owner[surface.superpoints]
    frame, objects = Frame(np.zeros(3), np.eye(3), 1.0), []
    instance = np.full(len(owner), -1, np.int32)
    for number, points in group_rows(owner).items():
        region, name, chance = things[number]
        if region.role == "object":
            instance[points] = number
            box = fit_box(surface.xyz[points], frame)
            objects.append(SceneObject(number, name, chance * region.quality, box, points, len(owner)))
    return Labels(Scan(surface.xyz), frame, [thing.name for thing in things], owner, instance, objects)
