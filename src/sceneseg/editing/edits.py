"""The rules of editing: which rows an edit takes, which label they get, and which count as reviewed afterwards."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import SceneObject
from sceneseg.core.vocabulary import is_stuff, resolve_classes, spelling_key
from sceneseg.editing.state import State
from sceneseg.editing.summary import Census, transfers
from sceneseg.io.journal import Change, Edit
from sceneseg.io.overlay import SCRAP, Overlay, review_flags
from sceneseg.io.writing import printable
from sceneseg.result import Result

UNNAMED = "object"
_NO_ROWS = np.empty(0, np.int32)


def check_name(name: str) -> str:
    name = " ".join(printable(name).split()) if isinstance(name, str) else ""
    if not name:
        raise SceneSegError("A name is needed, such as 'chair'.")
    resolve_classes([name])
    return name


def check_rows(rows: ArrayLike, count: int) -> np.ndarray:
    """Rising indices, from any indices or from bool [N]."""
    values = np.asarray(rows)
    if values.dtype == bool and values.shape == (count,):
        return np.flatnonzero(values)
    if not values.size:
        return _NO_ROWS
    if values.ndim != 1 or values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= count:
        raise SceneSegError(f"Give rows as whole numbers from 0 to {count - 1:,}, or as {count:,} booleans.")
    return values if (values[1:] > values[:-1]).all() else np.unique(values)


class Edits:
    """Items have been through `resolve`, and rows are rising. Edits are made inside `State.editing`."""

    def __init__(self, state: State) -> None:
        self._state, self.summary = state, ""

    @property
    def _overlay(self) -> Overlay[Result]:
        return self._state.overlay

    def resolve(self, item: SceneObject | int) -> SceneObject:
        """The item, with the id that its rows now have; -1 if they are not exactly one item's."""
        overlay = self._overlay
        if not isinstance(item, SceneObject):
            if not isinstance(item, int | np.integer) or item not in overlay.ids:
                raise SceneSegError(f"There is no object {item!r:.60}. Give one of result.objects, or its id.")
            return overlay.item(int(item))
        if item.scan_size != len(overlay.groups):
            raise SceneSegError(f"The {item.name} is an object of another scan. Give one of this scan.")
        owners = overlay.owner_of(item.indices)
        number = int(owners[0]) if len(owners) else -1
        if number != -1 and np.array_equal(overlay.item(number).indices, item.indices):
            return item if item.id == number else replace(item, id=number)
        if item.id >= 0 and (shared := (overlay.is_reviewed(item.indices) & (owners == item.id)).sum()):
            corrected = overlay.item(item.id)
            if corrected.name == item.name and 2 * shared > min(len(owners), len(corrected.indices)):
                return corrected  # the caller still holds the object from before a correction
        return item if item.id == -1 else replace(item, id=-1)

    def is_reviewed(self, item: SceneObject) -> bool:
        overlay, rows = self._overlay, item.indices
        if not len(rows) or not overlay.is_reviewed(rows).all():
            return False
        return item.id != -1 or (self._is_piece(item) and self._has_name(item, item.name))

    def _is_piece(self, item: SceneObject) -> bool:
        """Whether all of it was reviewed as one surface, or as no object. An edit to it can mean nothing else."""
        owners = self._overlay.owner_of(item.indices)
        alike = len(owners) > 0 and owners[0] < 0 and (owners == owners[0]).all()
        return bool(alike and self._overlay.is_reviewed(item.indices).all())

    def _has_name(self, item: SceneObject, name: str) -> bool:
        return spelling_key(self._overlay.name_of(item.indices[0]) or "") == spelling_key(name)

    def aimed_at(self, rows: np.ndarray, clicked: int) -> np.ndarray:
        """Of the `rows` that the model gives for a click, those of the item under it and those of none.

        Reviewed rows go with it only if the clicked row is reviewed too.
        """
        overlay = self._overlay
        owners, reviewed = overlay.owner_of(rows), overlay.is_reviewed(rows)
        same = owners == overlay.owner_of(clicked)
        return rows[same if overlay.is_reviewed(clicked) else (same | (owners == -1)) & ~reviewed]

    def _rows_of(self, item: SceneObject) -> tuple[np.ndarray, np.ndarray]:
        """The rows that an item brings to an edit, and the reviewed ones of other items that a proposal leaves."""
        if item.id != -1 or self._is_piece(item):
            return item.indices, _NO_ROWS
        reviewed = self._overlay.is_reviewed(item.indices)
        return item.indices[~reviewed], item.indices[reviewed]

    def rename(self, item: SceneObject, name: str) -> SceneObject:
        if self.is_reviewed(item) and self._has_name(item, name):
            self.summary = ""
            return item if item.id == -1 else self._overlay.item(item.id)
        rows, spared = self._rows_of(item)
        number = -1 if is_stuff(name) else self._id_for(item)
        title = f"accept {name}" if name == item.name else f"rename {item.name} to {name}"
        return self._commit(title, item, [Change(rows, name, number)], spared)

    def reshape(
        self, verb: str, item: SceneObject, added: np.ndarray, removed: np.ndarray, spared: np.ndarray = _NO_ROWS
    ) -> SceneObject:
        """Change an outline. That reviews an object that has a name, and of a surface only what is added."""
        if not len(added) and not len(removed):
            self.summary = Census.of(self._overlay).spared(self._overlay.owner_of(spared))
            if not len(item.indices):
                raise SceneSegError(f"There are no points to make an object of. {self.summary}".strip())
            return item
        own, left = self._rows_of(item)
        kept = own[~np.isin(own, removed, kind="table")]
        if not len(kept) and not len(added):
            raise SceneSegError(f"That would leave nothing of the {item.name}. Delete it instead.")
        if item.id < -1:
            self._commit(f"{verb} {item.name}", item, [Change(added, item.name), *self._release(removed, item)], spared)
            return self._overlay.item(item.id)
        rows = np.sort(np.concatenate([kept, added]), kind="stable")
        name = self._object_name(item)
        reviewed = name != UNNAMED or (item.id >= 0 and self.is_reviewed(item))
        change = Change(rows, name, self._id_for(item), reviewed, float(reviewed))
        released = self._release(removed, item) if item.id >= 0 else []
        return self._commit(f"{verb} {name}", item, [change, *released], np.concatenate([spared, left]))

    def merge(self, item: SceneObject, others: list[SceneObject]) -> SceneObject:
        if surface := next((other for other in others if other.id < -1), None):
            raise SceneSegError(f'That is all of the {surface.name}. To make it a part, rename it "{surface.name}".')
        parts = [self._rows_of(other) for other in others]
        rows, spared = (np.unique(np.concatenate([_NO_ROWS, *(part[k] for part in parts)])) for k in range(2))
        if not len(added := rows[~item.mask[rows]]):
            raise SceneSegError(f"That is part of the {item.name} already. Merge it with another object.")
        return self.reshape("merge into", item, added, _NO_ROWS, spared)

    def split(self, item: SceneObject, part: np.ndarray) -> tuple[SceneObject, SceneObject]:
        own, spared = self._rows_of(item)
        inside = np.isin(own, part, kind="table")
        if inside.all() or not inside.any():
            raise SceneSegError(
                f"That is {'all' if inside.any() else 'no part'} of the {item.name}. Nothing was split."
            )
        name, overlay = self._object_name(item), self._overlay
        number = -1 if is_stuff(item.name) else self._id_for(item)
        changes = [Change(own[inside], name, max(overlay.next_id, number + 1), False, item.score / 2)]
        if not is_stuff(item.name):
            changes.append(Change(own[~inside], name, number, self.is_reviewed(item), item.score))
        made = self._commit(f"split {item.name}", None, changes, spared)
        rest = overlay.outline(own[~inside], item.name, item.score)
        return made, overlay.item(number) if len(changes) > 1 else self.resolve(rest)

    def delete(self, item: SceneObject) -> None:
        rows, spared = self._rows_of(item)
        self._commit(f"delete {item.name}", item, [Change(rows)], spared)

    def step(self, step: str) -> str | None:
        """Undo or redo, and return the edit's title."""
        journal = self._state.journal
        edits, self.summary = journal.done if step == "undo" else journal.undone, ""
        if not edits:
            return None
        title = edits[-1].title
        self._state.step(step)
        return title

    def _id_for(self, item: SceneObject) -> int:
        return item.id if item.id >= 0 else self._overlay.next_id

    def _object_name(self, item: SceneObject) -> str:
        """Someone who outlines a piece of wall means a thing on it, not all walls."""
        return UNNAMED if is_stuff(item.name) else item.name

    def _release(self, rows: np.ndarray, item: SceneObject) -> list[Change]:
        """Rows that leave an item go back to their automatic label.

        Where that is the item itself, a large share becomes an object of its own under the automatic name, and a
        small one is unlabelled. So are rows whose automatic object has been edited or reviewed.
        """
        overlay, base = self._overlay, self._overlay.base
        source = overlay.source_of(item.id)
        automatic = base.instance[rows]
        own = base.semantic[rows] == -2 - item.id if item.id < -1 else automatic == (source.id if source else item.id)
        stuck = own | np.isin(automatic, overlay.edited_ids) | review_flags(base)[rows]
        changes = [Change(rows[~stuck], reviewed=False, automatic=True)]
        if source and own.sum() >= SCRAP * len(item.indices):
            changes.append(Change(rows[own], source.name, overlay.next_id, False, source.score / 2))
            stuck &= ~own
        return [*changes, Change(rows[stuck], reviewed=False)]

    def _commit(self, title: str, item: SceneObject | None, changes: list[Change], spared: np.ndarray) -> SceneObject:
        """Make an edit to `item`, and return what its first change made."""
        overlay, first = self._overlay, changes[0]
        changes = [change for change in changes if len(change.rows)]
        if not changes:
            cause = "All its points are reviewed as something else" if len(spared) else "It has no vertices to label"
            raise SceneSegError(f"Cannot {title}. {cause}.")
        before = Census.of(overlay)
        left = before.spared(overlay.owner_of(spared))
        self._state.step("edit", Edit(title, tuple(changes)))
        number = int(overlay.owner_of(first.rows[0])) if len(first.rows) else -1
        subject = item.id if item and item.id < -1 and first.name == item.name else number
        self.summary = f"{transfers(before, Census.of(overlay), subject)} {left}".strip()
        if number >= 0 or (item and item.id == number < -1):
            return overlay.item(number)
        return self.resolve(overlay.outline(first.rows, overlay.name(number), 1.0))
