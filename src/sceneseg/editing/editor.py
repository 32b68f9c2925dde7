"""`Editor`: automatic labels, with a person's corrections on top."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import SceneObject
from sceneseg.core.vocabulary import is_stuff, resolve_classes
from sceneseg.editing.journal import Change, Edit, Journal
from sceneseg.editing.overlay import overlay
from sceneseg.editing.search import LabelSearch
from sceneseg.geometry.boxes import fit_box
from sceneseg.geometry.working import Preparation, WorkingCopy, prepare
from sceneseg.io.folder import LABELS, check_folder, read_record
from sceneseg.io.writing import array_digest, printable
from sceneseg.result import Result

if TYPE_CHECKING:
    from sceneseg.scene import Scene

Item = SceneObject | int  # an object, or the id of one
_CLICKS = 20  # the latest ones of each sign, which the model is told
_WHOLE = 0.9  # a part with this share of an object is no part of it


class Editor:
    """Corrects the labels of a `Scene` or a `Result`. Every edit is written to `folder` before it takes effect.

    Whatever is edited counts as reviewed, and no model or vocabulary changes it again. Points are (x, y, z) in the
    file's own coordinates. Where an object is asked for, its id will do, and so will an answer of `Scene.find`.
    """

    def __init__(
        self,
        source: "Scene | Result",
        folder: str | PathLike[str] | None = None,
        *,
        classes: str | Iterable[str] | None = None,
    ) -> None:
        self.scene = None if isinstance(source, Result) else source  # may be set later, for better clicks and search
        self.scan, self.folder = source.scan, None if folder is None else Path(folder)
        self._journal = Journal(self.folder, self.scan.points)
        self._base = source if isinstance(source, Result) else source.segment(classes)
        self._clicks: dict[int, tuple[list[np.ndarray], list[np.ndarray]]] = {}  # of the run of refinements, by object
        self._picked: np.ndarray | None = None
        self.result = self._base  # the labels as they now stand
        self._refresh()

    @property
    def notes(self) -> list[str]:
        """What the user should know about the folder."""
        return [f"{path} holds edits to another scan. It is left as it is." for path in self._journal.strangers]

    def _refresh(self) -> None:
        changes = [change for edit in self._journal.done[self._settled_count :] for change in edit.changes]
        self.result = overlay(self._base, changes, self.result)
        for name in ("items", "_search"):
            self.__dict__.pop(name, None)

    @cached_property
    def _settled_count(self) -> int:
        """How many edits the source already holds, if it is the result that was saved after them."""
        done, saved, reviewed = self._journal.done, self._journal.saved, self._base.reviewed
        if reviewed is None or not saved or not reviewed[saved[-1].changes[0].rows].all():
            return 0
        same = [ours is theirs for ours, theirs in zip(done, saved, strict=False)]
        return [*same, False].index(False)

    # Looking

    @cached_property
    def items(self) -> list[SceneObject]:
        """The objects, then all wall, all floor and so on, each as one more with a negative id."""
        result, surfaces = self.result, []
        for label, name in enumerate(result.classes):
            if is_stuff(name) and len(rows := np.flatnonzero((result.semantic == label) & (result.instance < 0))):
                surfaces.append(self._loose(rows, name, 1.0, -2 - label))
        return [*result.objects, *surfaces]

    def is_reviewed(self, item: Item) -> bool:
        """Whether it is one of `items`, and a person has checked all of it."""
        item, reviewed = self._resolve(item), self.result.reviewed
        return item.id != -1 and reviewed is not None and len(item.indices) > 0 and bool(reviewed[item.indices].all())

    def pick(self, point: ArrayLike) -> SceneObject:
        """The object at a point. Where there is none, a proposal with id -1, which `accept` makes an object."""
        self._picked = position = self._point(point)
        if (number := self.result.instance[row := self._row(position)]) >= 0:
            return self._resolve(int(number))
        if self.scene is None:
            name = self.result.classes[label] if (label := self.result.semantic[row]) >= 0 else "object"
            return self._loose(self._patch(position), name, 0.0)
        rows, found = self._under(position)
        return self._loose(self._spare(rows, position), found.name, found.score)

    def find(self, sentence: str) -> list[SceneObject]:
        """As `Scene.find`, but heeding the edits. A match has its object's id, or -1 if it is not one of `items`."""
        labelled = self._search.find(sentence)
        if self.scene is None:
            return labelled
        found, reviewed = [item for item in labelled if self.is_reviewed(item)], self.result.reviewed
        for match in self.scene.find(sentence):
            if len(match.indices) and (reviewed is None or reviewed[match.indices].mean() < 0.5):
                found.append(replace(match, id=self._resolve(match).id))
        return sorted(found, key=lambda item: -item.score) or labelled

    def suggest_names(self, item: Item, count: int = 5) -> list[str]:
        """Likely names, best first. Without a model, those that are most used in the scan."""
        if self.scene is not None:
            return [name for name, _ in self.scene.suggest_names(self._resolve(item), count)]
        names = [other.name for other in self.result.objects]
        return sorted(dict.fromkeys(names), key=names.count, reverse=True)[:count]

    def warm_up(self) -> None:
        """Do now the work that would otherwise slow the first click and the first search."""
        working = self._working
        self._patch(point := working.frame.to_file(working.surface.xyz[0]))
        if self.scene is not None:
            self.scene.click([point])
            if not self.scene.segmenter.model.config.trusted:  # else the image model may never be needed
                self.scene.find("a worn chair in the corner")

    def set_classes(self, classes: str | Iterable[str] | None) -> None:
        """Name what is not reviewed with another vocabulary. Nothing is analysed again."""
        if self.scene is None:
            raise SceneSegError("A new vocabulary needs the model. Open the scan itself rather than its result.")
        held = _reviewed_changes(self._base)
        self._base = self.scene.segment(classes)
        self._base = overlay(self._base, held) if held else self._base
        self._refresh()

    # Editing

    def accept(self, item: Item) -> SceneObject:
        """Mark an object as right, or make a proposal an object."""
        return self.rename(item, self._resolve(item).name)

    def rename(self, item: Item, name: str) -> SceneObject:
        """Give it any name. "wall", "floor" and "ceiling" make it part of that surface."""
        item, name = self._resolve(item), _check_name(name)
        if name == item.name and self.is_reviewed(item):
            return item
        title = f"accept {name}" if name == item.name else f"rename {item.name} to {name}"
        return self._commit(title, self._change(item.indices, name, item.id))

    def refine(self, item: Item, add: Iterable[ArrayLike] = (), remove: Iterable[ArrayLike] = ()) -> SceneObject:
        """Grow an object to take in the points `add`, and shrink it to leave out the points `remove`.

        The model decides how much goes with each point. Without one, it is the smooth patch around the point.
        """
        item, taken, left = self._resolve(item), list(map(self._point, add)), list(map(self._point, remove))
        wanted, refused = self._clicks.get(item.id) or ([self._seed(item)], [])
        # A later click overrules an earlier one at the same place.
        wanted = [p for p in wanted if all(self._apart(p, q) for q in left)] + taken
        refused = [p for p in refused if all(self._apart(p, q) for q in taken)] + left
        mask, scene = item.mask, None if is_stuff(item.name) or not wanted else self.scene
        answer = None if scene is None else scene.click(wanted[-_CLICKS:], refused[-_CLICKS:]).mask
        for points, inside in ((taken, True), (left, False)):
            for point in points:  # a click changes only what it is on, however the model would redraw the rest
                rows = self._patch(point) if answer is None else self._under(point)[0]
                rows = rows if answer is None else rows[answer[rows] == inside]
                mask[self._spare(rows, point) if inside else rows] = inside
        if not mask.any():
            raise SceneSegError(f"That would leave nothing of the {item.name}. Delete it instead.")
        released = item.indices[~mask[item.indices]]
        changes = [self._change(np.flatnonzero(mask), item.name, item.id), self._release(released, item)]
        refined = self._commit(f"refine {item.name}", *changes)
        self._clicks[refined.id] = wanted, refused
        return refined

    def merge(self, item: Item, *others: Item) -> SceneObject:
        """One object, with the name and id of the first."""
        item, rest = self._resolve(item), [self._resolve(other) for other in others]
        rows = np.unique(np.concatenate([part.indices for part in (item, *rest)]))
        if len(rows) == len(item.indices):
            raise SceneSegError(f"That is part of the {item.name} already. Merge it with another object.")
        return self._commit(f"merge into {item.name}", self._change(rows, item.name, item.id))

    def split(self, item: Item, point: ArrayLike) -> tuple[SceneObject, SceneObject]:
        """Cut off the part at `point` as an object of its own. Returns that part, and the rest."""
        item, position = self._resolve(item), self._point(point)
        if not item.mask[self._row(position)]:
            raise SceneSegError(f"That point is not on the {item.name}. Give a point on the part to split off.")
        points = self.scan.points[item.indices]
        distances = np.linalg.norm(points - position, axis=1)
        far = points[np.nanargmax(distances)]
        answers = () if self.scene is None else (self.scene.click([position], no) for no in ([], [far]))
        parts = (answer.mask[item.indices] for answer in answers)
        halved = distances < np.linalg.norm(points - far, axis=1)
        inside = next((part for part in parts if 0 < part.mean() < _WHOLE), halved)
        if not inside.any():
            raise SceneSegError(f"The {item.name} is too small to split.")
        rest = self._change(item.indices[~inside], item.name, item.id)
        part = self._change(item.indices[inside], item.name, max(self._new_id(), rest.id + 1))
        return self._commit(f"split {item.name}", part, rest), self._made(rest)

    def delete(self, item: Item) -> None:
        """Say that it is no object. Its points become unlabelled, and reviewed."""
        item = self._resolve(item)
        self._step("edit", Edit(f"delete {item.name}", (Change(item.indices),)))

    def undo(self) -> str | None:
        """Take back the last edit and say what it was; None if there is none."""
        if len(self._journal.done) <= self._settled_count:
            return None
        self._step("undo")
        return self._journal.undone[-1].title

    def redo(self) -> str | None:
        if not self._journal.undone:
            return None
        self._step("redo")
        return self._journal.done[-1].title

    @property
    def unsaved(self) -> bool:
        """Whether the folder's result lacks some of the edits. They are safe either way."""
        return self._journal.done != self._journal.saved

    def save(self, *, overwrite: bool = False) -> Path:
        """Write `result` into the folder, where `sceneseg train` can read it."""
        if self.folder is None:
            raise SceneSegError("This editor has no folder. Use editor.result.save(folder).")
        if self._journal.catch_up():
            self._refresh()
        if not overwrite and self._would_lose_reviews(self.folder):
            raise SceneSegError(
                f"{self.folder} holds reviewed labels that were not made here. Open that folder rather than the scan, "
                "or pass --overwrite to replace them."
            )
        # Undoing every edit leaves nothing reviewed, which must still be able to replace what was saved before.
        emptied = bool(self._journal.saved) and self.result.reviewed is None
        if emptied and not overwrite:
            check_folder(self.folder, None, overwrite=False, reviewed=array_digest([self.scan.points]))
        self.result.save(self.folder, overwrite=overwrite or emptied)
        self._journal.record("save")
        return self.folder

    def _would_lose_reviews(self, folder: Path) -> bool:
        if not (record := read_record(folder)) or not record.reviewed:
            return False
        with np.load(folder / LABELS) as arrays:
            theirs = arrays["reviewed"]
        if len(theirs) != len(self.scan):
            return False  # another scan's, which saving refuses
        for edit in self._journal.history:
            for change in edit.changes:
                theirs[change.rows] = False
        return bool((theirs if self.result.reviewed is None else theirs & ~self.result.reviewed).any())

    # Details

    @cached_property
    def _working(self) -> WorkingCopy:
        return self.scene.working if self.scene else prepare(self.scan, Preparation(spacing=0.02))

    @cached_property
    def _search(self) -> LabelSearch:
        return LabelSearch(self._working, self.items)

    def _point(self, point: ArrayLike) -> np.ndarray:
        try:
            position = np.array(point, np.float64).reshape(3)
        except (TypeError, ValueError):
            position = np.full(3, np.nan)
        if not np.isfinite(position).all():
            raise SceneSegError(f"{point!r:.60} is not a point. Give (x, y, z), in finite numbers.")
        return position

    def _apart(self, a: np.ndarray, b: np.ndarray) -> bool:
        return bool(np.linalg.norm(a - b) * self.result.frame.scale > 0.05)

    def _patch(self, position: np.ndarray) -> np.ndarray:
        """The rows of the superpoint at a position."""
        working = self._working
        return np.flatnonzero(working.row_superpoints == working.surface.superpoints[working.locate(position)])

    def _under(self, position: np.ndarray) -> tuple[np.ndarray, SceneObject]:
        """The model's answer to one click, and its rows, which always hold the clicked patch."""
        assert self.scene is not None
        found = self.scene.click([position])
        return np.union1d(found.indices, self._patch(position)), found

    def _row(self, position: np.ndarray) -> int:
        rows = self._patch(position)
        rows = rows if len(rows) else np.arange(len(self.scan))  # on a large face, far from any vertex
        return int(rows[np.nanargmin(np.square(self.scan.points[rows] - position).sum(1))])

    def _seed(self, item: SceneObject) -> np.ndarray:
        """A point that stands for the object: where it was picked, or else near its middle."""
        if self._picked is not None and item.mask[self._row(self._picked)]:
            return self._picked
        points = self.scan.points[item.indices[self._working.rows[item.indices] >= 0]]
        return points[np.square(points - item.box.center).sum(1).argmin()] if len(points) else item.box.center

    def _spare(self, rows: np.ndarray, click: np.ndarray) -> np.ndarray:
        """`rows` without those of reviewed objects, other than the one that `click` is on."""
        result = self.result
        if result.reviewed is None:
            return rows
        owners, clicked = result.instance[rows], result.instance[self._row(click)]
        return rows[~result.reviewed[rows] | (owners < 0) | (owners == clicked)]

    def _loose(self, rows: np.ndarray, name: str, score: float, number: int = -1) -> SceneObject:
        points = self.scan.points[rows[:: len(rows) // 5000 + 1]]
        box = fit_box(points[np.isfinite(points).all(1)], self.result.frame)
        return SceneObject(number, name, score, box, rows.astype(np.int32), len(self.scan))

    def _resolve(self, item: Item) -> SceneObject:
        """The item, with the id that its rows now have; -1 if they are not exactly one of `items`."""
        if not isinstance(item, SceneObject):
            found = next((own for own in self.items if own.id == item), None)
            if found is None:
                raise SceneSegError(f"There is no object {item!r:.60}. Give one of result.objects, or its id.")
            return found
        if item.scan_size != len(self.scan):
            raise SceneSegError(f"The {item.name} is an object of another scan. Give one of this scan.")
        if item in self.items:
            return item
        return replace(item, id=next((own.id for own in self.items if np.array_equal(own.indices, item.indices)), -1))

    def _new_id(self) -> int:
        return max((item.id for item in self.result.objects), default=-1) + 1

    def _change(self, rows: np.ndarray, name: str, number: int) -> Change:
        return Change(rows, name, -1 if is_stuff(name) else number if number >= 0 else self._new_id())

    def _release(self, rows: np.ndarray, item: SceneObject) -> Change:
        """Rows taken off an object fall back to their automatic label, unless that would put them straight back."""
        settled = self._base.reviewed is not None and self._base.reviewed[rows].any()
        return Change(rows, reviewed=bool(settled) or is_stuff(item.name))

    def _step(self, step: str, edit: Edit | None = None) -> None:
        if edit and not len(edit.changes[0].rows):
            raise SceneSegError("That object lies between the mesh's vertices, and edits label vertices.")
        behind = self._journal.catch_up()
        if not behind:
            self._journal.record(step, edit)
        self._clicks.clear()
        self._refresh()
        if behind:
            raise SceneSegError(f"Another program has edited {self.folder}. Its edits are now shown; try yours again.")

    def _commit(self, title: str, *changes: Change) -> SceneObject:
        """Make an edit, and return what its first change made."""
        self._step("edit", Edit(title, changes))
        return self._made(changes[0])

    def _made(self, change: Change) -> SceneObject:
        return self._resolve(change.id if change.id >= 0 else -2 - int(self.result.semantic[change.rows[0]]))


def _check_name(name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise SceneSegError("A name is needed, such as 'chair'.")
    name = " ".join(printable(name).split())
    resolve_classes([name])
    return name


def _reviewed_changes(result: Result) -> list[Change]:
    """The reviewed labels of a result, as changes."""
    if result.reviewed is None:
        return []
    rows = np.flatnonzero(result.reviewed)
    pairs, groups = np.unique(np.stack([result.semantic[rows], result.instance[rows]]), axis=1, return_inverse=True)
    names = [*result.classes, None]
    return [Change(rows[groups == k], names[label], int(number)) for k, (label, number) in enumerate(pairs.T)]
