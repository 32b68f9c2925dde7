"""The labels as a page gets them: a table of items, and for each vertex a code that points into it."""

import base64
from typing import Any

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels, SceneObject
from sceneseg.core.palette import UNLABELLED, class_colors, object_colors
from sceneseg.core.scan import Scan
from sceneseg.io.overlay import Overlay
from sceneseg.structure.types import Structure
from sceneseg.viewer.drawing import Drawing

Json = dict[str, Any]


def packed(numbers: np.ndarray) -> str:
    return base64.b64encode(numbers.astype("<u4").tobytes()).decode()


def rounded(values: np.ndarray) -> list:
    return np.round(np.asarray(values, np.float64), 3).tolist()


def describe(item: SceneObject, frame: Frame) -> Json:
    """An item, with its box in the canonical frame."""
    box = item.box
    return {
        "id": item.id,
        "name": item.name,
        "score": round(float(item.score), 2),
        "points": len(item.indices),
        "size": rounded(box.size),
        "center": rounded(frame.to_canonical(box.center)),
        "axes": rounded(box.axes @ frame.rotation.T),
    }


def describe_structure(structure: Structure, frame: Frame) -> Json:
    """Rooms and openings as outlines in the canonical frame."""
    rooms = [
        {
            "id": room.id,
            "name": room.name,
            "area": round(room.area, 1),
            "outline": rounded(frame.to_canonical(room.outline)),
            "center": rounded(frame.to_canonical(room.center)),
        }
        for room in structure.rooms
    ]
    openings = []
    for opening in structure.openings:
        wall, center = structure.walls[opening.wall], frame.to_canonical(opening.center)
        start, end = frame.to_canonical(wall.start), frame.to_canonical(wall.end)
        along = (end - start) / np.linalg.norm(end - start) * opening.width / 2
        up = np.array([0, 0, opening.height / 2 if opening.height else center[2] - start[2] - (opening.sill or 0)])
        outline = center + np.array([-along - up, along - up, along + up, up - along])
        openings.append({"kind": opening.kind, "width": round(opening.width, 2), "outline": rounded(outline)})
    return {"rooms": rooms, "openings": openings}


class Versioned:
    """A dictionary that knows in which version each of its values last changed."""

    def __init__(self) -> None:
        self._values: dict = {}
        self._versions: dict = {}

    def replace(self, values: dict, version: int) -> None:
        self._versions = {
            key: self._versions[key] if key in self._values and self._values[key] == value else version
            for key, value in values.items()
        }
        self._values = values

    def since(self, version: int) -> dict:
        return {key: value for key, value in self._values.items() if self._versions[key] > version}


class Listing:
    """A vertex's code is twice its item's slot, plus one if it is reviewed. An item keeps its slot for good.

    Each update has a version, so that a page is sent only the codes, items and totals that it lacks.
    """

    def __init__(self, drawing: Drawing) -> None:
        self.drawing, self.version = drawing, 0
        self.structure: Structure | None = None
        self.slots = {-1: 0}  # by id; -1 stands for the rows of no item
        self.disc_owners = np.full(len(drawing.discs.rows), -1, np.int32)  # the id of each disc's item
        self._codes, self._changed = np.zeros((2, len(drawing.rows)), np.uint32)  # by vertex; the latter a version
        self._colors: dict[str, list[int]] = {}
        self._entries: dict[int, tuple[SceneObject, Json]] = {}
        self._items, self._totals = Versioned(), Versioned()
        self._seen_version: int | None = None  # of the overlay
        self._seen_structure: Structure | None = None
        self._outlines: Json = {}  # of its rooms and openings

    def update(self, overlay: Overlay) -> None:
        """The caller holds the editor's lock."""
        structure = self.structure  # another thread may replace it
        if structure is not None and structure is not self._seen_structure:
            self._seen_structure, self._entries = structure, {}
            self._outlines = describe_structure(structure, self.drawing.frame)
        elif overlay.version == self._seen_version:
            return
        self._seen_version, self.version = overlay.version, self.version + 1
        slots = np.zeros(len(overlay.owners), np.uint32)
        for number, groups in overlay.members.items():
            slots[groups] = self.slots.setdefault(number, len(self.slots))
        groups = overlay.groups[self.drawing.rows]
        codes = (2 * slots + overlay.reviewed)[groups]
        self._changed[codes != self._codes], self._codes = self.version, codes
        discs = self.drawing.discs
        self.disc_owners = overlay.owners[groups] if discs.rows is self.drawing.rows else overlay.owner_of(discs.rows)
        self._update_table(overlay)

    def _update_table(self, overlay: Overlay) -> None:
        items = [overlay.item(number) for number in overlay.ids if number in overlay.members]
        self._add_colors(items)
        self._entries = {item.id: (item, self._entry(item)) for item in items}
        waiting = overlay.sizes(reviewed=False)
        unlisted = overlay.is_reviewed(self.drawing.discs.rows[self.disc_owners == -1])
        entries = {number: entry | {"waiting": waiting[number]} for number, (_, entry) in self._entries.items()}
        totals = {
            "ids": list(entries),
            "unlisted": waiting.get(-1, 0) if not unlisted.all() else 0,  # rows that are not drawn do not count
            "points": len(overlay.groups),
            "waiting": sum(waiting.values()),
            "classes": list(overlay.classes),
            "slots": len(self.slots),
        }
        self._items.replace(entries, self.version)
        self._totals.replace(totals | self._outlines, self.version)

    def _entry(self, item: SceneObject) -> Json:
        earlier, entry = self._entries.get(item.id, (None, {}))
        if earlier is item:
            return entry
        structure = self._seen_structure if item.id >= 0 else None
        return describe(item, self.drawing.frame) | {
            "slot": self.slots[item.id],
            "classColor": self._colors[item.name],
            "objectColor": object_colors([item.id])[0].tolist() if item.id >= 0 else list(UNLABELLED),
            "room": -1 if structure is None else int(structure.rooms_at(item.box.center[None])[0]),
        }

    def _add_colors(self, items: list[SceneObject]) -> None:
        """A class keeps its colour while the viewer runs."""
        if all(item.name in self._colors for item in items):
            return
        largest_first = sorted(items, key=lambda item: -len(item.indices))
        names = list(dict.fromkeys([*self._colors, *(item.name for item in largest_first)]))
        each = np.arange(len(names), dtype=np.int32)
        colors = class_colors(Labels(Scan(np.zeros((len(names), 3))), self.drawing.frame, names, each, each, []))
        self._colors = dict(zip(names, colors.tolist(), strict=False)) | self._colors

    def since(self, version: int) -> Json | None:
        """What a page that has `version` lacks."""
        if version == self.version:
            return None
        changed = np.flatnonzero(self._changed > version)
        whole = 2 * len(changed) > len(self._codes)
        codes = (
            {"codes": packed(self._codes)} if whole else {"codes": packed(self._codes[changed]), "at": packed(changed)}
        )
        items = list(self._items.since(version).values())
        return self._totals.since(version) | codes | {"items": items, "version": self.version}
