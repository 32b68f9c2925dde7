"""Storeys, rooms, walls, openings and relations, as a function of labels.

In reading order: `points` thins the scan and cuts it into storeys; `faces` fits lines to the upright surfaces;
`regions` parts the floor at walls and doorways; `outlines` fits a polygon to each part; `walls` pairs the polygons'
sides; `openings` looks along each wall for doors and windows; `build` puts them together.
"""

from sceneseg.core.labels import Labels, SceneObject
from sceneseg.structure.types import Opening, Relation, Room, Storey, Structure, Wall

__all__ = ["Opening", "Relation", "Room", "Storey", "Structure", "Wall", "room_of", "structure_of"]


def structure_of(labels: Labels) -> Structure:
    """The structure of `labels`, which is worked out on first use and then kept with them."""
    if "structure" not in labels.derived:
        from sceneseg.structure.build import build_structure

        labels.derived["structure"] = build_structure(labels)
    return labels.derived["structure"]


def room_of(labels: Labels, item: SceneObject) -> int | None:
    """The id of the room of `labels` that holds an object of the same scan."""
    room = int(structure_of(labels).rooms_at(item.box.center[None])[0])
    return room if room >= 0 else None
