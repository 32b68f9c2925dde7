"""A person's edits, laid over automatic labels.

Rows with the same label form a group. An edit moves rows between groups, so its cost follows the size of the groups
that it touches, not the size of the scan or the number of earlier edits.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sceneseg.core.labels import Labels, SceneObject, group_rows
from sceneseg.core.segments import look_up
from sceneseg.core.vocabulary import is_stuff, spelling_key
from sceneseg.geometry.boxes import fit_box
from sceneseg.io.journal import Change, Edit

L = TypeVar("L", bound=Labels)
SCRAP = 0.15  # an automatic object with less than this share left was only a worse outline of a corrected one
_BOX_SAMPLE = 5000  # points that give the box of a wall or a floor


class Label(NamedTuple):
    semantic: int  # index into `Overlay.classes`; -1 for none
    id: int
    reviewed: bool
    score: float = 1.0


def label_groups(labels: Labels, rows: np.ndarray | slice = slice(None)) -> tuple[list[Label], np.ndarray]:
    """The distinct labels of `rows`, and each row's index among them (int32)."""
    reviewed = False if labels.reviewed is None else labels.reviewed[rows]
    keys = (labels.instance[rows].astype(np.int64) + 1) << 31 | (labels.semantic[rows] + 1) << 1 | reviewed
    distinct, groups = np.unique(keys, return_inverse=True)
    found = [Label((key % 2**31 >> 1) - 1, (key >> 31) - 1, bool(key & 1)) for key in distinct.tolist()]
    return found, groups.astype(np.int32)


def as_changes(labels: Labels, rows: np.ndarray) -> list[Change]:
    """Changes that give `rows` (rising) the labels that they have in `labels`."""
    found, groups = label_groups(labels, rows)
    names, scores = [*labels.classes, None], {item.id: item.score for item in labels.objects}
    return [
        Change(rows[places], names[label.semantic], label.id, label.reviewed, scores.get(label.id, 1.0))
        for label, places in zip(found, group_rows(groups).values(), strict=True)
    ]


def differing(a: Labels, b: Labels) -> np.ndarray:
    """bool [N]: the rows whose class or object is not the same in both."""
    numbers: dict[str, int] = {}
    tables = (np.array([numbers.setdefault(spelling_key(name), len(numbers)) for name in x.classes]) for x in (a, b))
    in_a, in_b = (look_up(table.astype(np.int32), x.semantic) for table, x in zip(tables, (a, b), strict=True))
    return (in_a != in_b) | (a.instance != b.instance)


def review_flags(labels: Labels) -> np.ndarray:
    """bool [N], also where nothing is reviewed."""
    return np.zeros(len(labels.scan), bool) if labels.reviewed is None else labels.reviewed


def same_labels(a: Labels, b: Labels) -> bool:
    return not differing(a, b).any() and np.array_equal(review_flags(a), review_flags(b))


class Overlay(Generic[L]):
    """`base` with edits. An *item* is an object, or all of a surface such as the walls, whose id is -2 or less."""

    def __init__(self, base: L, edits: Sequence[Edit] = ()) -> None:
        self.base, self.classes = base, list(base.classes)
        self._spelled = {spelling_key(name): index for index, name in enumerate(base.classes)}
        self._objects = {item.id: item for item in base.objects}
        self._labels, self.automatic_groups = label_groups(base)
        self._automatic = len(self._labels)  # the groups of `base` come first
        self._edited: dict[Label, int] = {}
        self.groups = self.automatic_groups.copy()  # int32 [N]
        self._rows = group_rows(self.groups)  # of the groups that have any
        self._applied: list[tuple[Edit, list[np.ndarray]]] = []  # with the groups that each change's rows had before
        self._known: dict[int, tuple[list[np.ndarray], SceneObject]] = {}
        self.next_id = max(self._objects, default=-1) + 1  # no id is used twice, even after an undo
        self.version = 0
        self._summarize()
        self.follow(edits)

    def follow(self, edits: Sequence[Edit]) -> None:
        """Take back and make edits until `edits` are in force."""
        applied, before = self._applied, self.version
        while applied and (len(applied) > len(edits) or applied[-1][0] is not edits[len(applied) - 1]):
            edit, earlier = applied.pop()
            for change, groups in zip(edit.changes[::-1], earlier[::-1], strict=True):
                self._move(change.rows, groups)
            self.version += 1
        for edit in edits[len(applied) :]:
            applied.append((edit, [self._move(change.rows, self._groups_for(change)) for change in edit.changes]))
            self.version += 1
        if self.version != before:
            self._summarize()

    def _groups_for(self, change: Change) -> np.ndarray:
        if change.automatic:
            return self.automatic_groups[change.rows]
        semantic = -1
        if change.name is not None:
            semantic = self._spelled.setdefault(spelling_key(change.name), len(self.classes))
            if semantic == len(self.classes):
                self.classes.append(change.name)
        label = Label(semantic, change.id, change.reviewed, change.score)
        if label not in self._edited:
            self._edited[label] = len(self._labels)
            self._labels.append(label)
        self.next_id = max(self.next_id, change.id + 1)
        return np.full(len(change.rows), self._edited[label], np.int32)

    def _move(self, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Put `rows` into `groups`, and return those that they were in."""
        before = self.groups[rows]
        self.groups[rows] = groups
        moved = before != groups
        for group in np.flatnonzero(np.bincount(before[moved])).tolist():
            own = self._rows.pop(group)
            if len(left := own[self.groups[own] == group]):
                self._rows[group] = left
        rows = rows[moved].astype(np.int32)
        for group, places in group_rows(groups[moved]).items():
            self._rows[group] = _joined([self._rows.get(group, rows[:0]), rows[places]])
        return before

    def _summarize(self) -> None:
        """Work out which item each group is part of."""
        in_force = {group: self._labels[group] for group in sorted(self._rows)}
        self._shown_ids = self._automatic_ids(in_force)
        self.semantic, self.owners = np.full((2, len(self._labels)), -1, np.int32)  # by group; owners are items' ids
        self.reviewed = np.zeros(len(self._labels), bool)
        self.members: dict[int, list[int]] = defaultdict(list)  # the groups of each item; -1 for those of none
        for group, (semantic, number, reviewed, _) in in_force.items():
            if group < self._automatic and number >= 0:
                number = self._shown_ids.get(number, -1)
                semantic = semantic if number >= 0 else -1
            if number < 0 and semantic >= 0 and is_stuff(self.classes[semantic]):
                number = -2 - semantic
            self.semantic[group], self.owners[group], self.reviewed[group] = semantic, number, reviewed
            self.members[number].append(group)
        self.members = dict(self.members)
        self._sources = {shown: self._objects[number] for number, shown in self._shown_ids.items()}
        self._result: L | None = None

    def _automatic_ids(self, in_force: dict[int, Label]) -> dict[int, int]:
        """The id under which each automatic object is shown, unless only a scrap of it is left."""
        left: dict[int, int] = defaultdict(int)
        taken, reviewed = set(), set()
        for group, label in in_force.items():
            if group >= self._automatic:
                taken.add(label.id)
                continue
            left[label.id] += len(self._rows[group])
            if label.reviewed:
                reviewed.add(label.id)
        self.edited_ids = sorted(taken - {-1})  # of the objects that edits have made or changed
        free = (number for number in count() if number not in taken and number not in self._objects)
        shown = {
            number: next(free) if number in taken else number  # edits made under another model may use its id
            for number, item in self._objects.items()
            if left[number] >= SCRAP * len(item.indices) or number in reviewed
        }
        self.next_id = max(self.next_id, max(shown.values(), default=-1) + 1)
        return shown

    # Reading

    @property
    def ids(self) -> list[int]:
        """Those of the automatic objects in their order, then those of new objects, then those of the surfaces."""
        shown = (self.members.keys() | self._sources.keys()) - {-1}
        added = sorted(shown - self._objects.keys(), key=lambda number: (number < 0, abs(number)))
        return [number for number in self._objects if number in shown] + added

    @property
    def edited(self) -> np.ndarray:
        """bool [N]: the rows that do not have their automatic label."""
        return self.groups >= self._automatic

    def owner_of(self, rows: np.ndarray | int) -> np.ndarray:
        return self.owners[self.groups[rows]]

    def is_reviewed(self, rows: np.ndarray | int) -> np.ndarray:
        return self.reviewed[self.groups[rows]]

    def name_of(self, row: int) -> str | None:
        semantic = self.semantic[self.groups[row]]
        return self.classes[semantic] if semantic >= 0 else None

    def source_of(self, number: int) -> SceneObject | None:
        """The automatic object that an item is, or was made from."""
        return self._sources.get(number) or self._objects.get(number)

    def name(self, number: int) -> str:
        if source := self._sources.get(number):
            return source.name
        if number == -1 or (semantic := self._main_label(number).semantic) < 0:
            return "object"
        return self.classes[semantic]

    def _main_label(self, number: int) -> Label:
        return self._labels[max(self.members[number], key=lambda group: len(self._rows[group]))]

    def sizes(self, reviewed: bool | None = None) -> dict[int, int]:
        """The number of each item's rows, or of those that are `reviewed` or not. -1 counts the rows of no item."""
        return {
            number: sum(len(self._rows[group]) for group in groups if reviewed in (None, self.reviewed[group]))
            for number, groups in self.members.items()
        }

    def item(self, number: int) -> SceneObject:
        """The same object for as long as it does not change."""
        groups, source = self.members.get(number, []), self._sources.get(number)
        parts = [self._rows[group] for group in groups]
        if source and source.id == number and sum(map(len, parts)) == len(source.indices):
            return source
        earlier, item = self._known.get(number, ([], None))
        if item is not None and list(map(id, earlier)) == list(map(id, parts)):
            return item
        rows = _joined(parts)
        if source is None:
            score = self._main_label(number).score
        else:
            score = source.score * (1 if self.reviewed[groups].all() else len(rows) / len(source.indices))
        item = self.outline(rows, self.name(number), score, number)
        origin = self.source_of(number)
        if origin and 2 * (self.base.instance[rows] == origin.id).sum() > len(rows):  # it keeps its embedding
            item = replace(origin, id=number, name=item.name, score=score, box=item.box, indices=rows)
        self._known[number] = parts, item
        return item

    def outline(self, rows: np.ndarray, name: str, score: float, number: int = -1) -> SceneObject:
        """Any rising rows as an object, with their box. Only an object's box is exact."""
        scan = self.base.scan
        points = scan.points.take(rows if number >= 0 else rows[:: len(rows) // _BOX_SAMPLE + 1], 0)
        if not np.isfinite(points.sum()):
            points = points[np.isfinite(points).all(1)]
        box = fit_box(points, self.base.frame)
        return SceneObject(number, name, score, box, rows.astype(np.int32, copy=False), len(scan))

    def result(self) -> L:
        """The labels as they stand. Classes that edits have added come last."""
        if not self._applied:
            return self.base
        if self._result is None:
            kept = np.union1d(np.arange(len(self.base.classes)), self.semantic[self.semantic >= 0])
            semantic = np.where(self.semantic >= 0, np.searchsorted(kept, self.semantic), -1).astype(np.int32)
            reviewed = self.reviewed[self.groups]
            corners = replace(
                self.base,
                classes=[self.classes[index] for index in kept],
                semantic=semantic[self.groups],
                instance=np.maximum(self.owners, -1)[self.groups],
                objects=[self.item(number) for number in self.ids if number >= 0],
                reviewed=reviewed if reviewed.any() else None,
                face_semantic=None,
                face_instance=None,
            )
            self._result = self._with_faces(corners)
        return self._result

    def _with_faces(self, corners: L) -> L:
        """A face keeps its automatic label unless most of its corners were edited, or its object is gone."""
        base = self.base
        if base.scan.faces is None or base.face_semantic is None or base.face_instance is None:
            return corners
        assert corners.face_semantic is not None and corners.face_instance is not None
        numbers, inverse = np.unique(base.face_instance, return_inverse=True)
        shown = np.array([self._shown_ids.get(number, -1) for number in numbers.tolist()], np.int32)[inverse]
        changed = (self.edited[base.scan.faces].sum(1) >= 2) | ((shown < 0) & (base.face_instance >= 0))
        return replace(
            corners,
            face_semantic=np.where(changed, corners.face_semantic, base.face_semantic),
            face_instance=np.where(changed, corners.face_instance, shown),
        )


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Disjoint rising rows, merged."""
    return parts[0] if len(parts) == 1 else np.sort(np.concatenate([np.empty(0, np.int32), *parts]), kind="stable")
