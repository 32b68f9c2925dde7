"""`Editor`: automatic labels, with a person's corrections on top."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import SceneObject
from sceneseg.core.matches import Matches
from sceneseg.core.vocabulary import is_stuff, resolve_classes
from sceneseg.editing.clicks import Clicks, Prompt, check_point
from sceneseg.editing.edits import UNNAMED, Edits, check_name, check_rows
from sceneseg.editing.search import LabelSearch
from sceneseg.editing.state import State
from sceneseg.io.folder import read_record
from sceneseg.result import Result

if TYPE_CHECKING:
    from sceneseg.scene import Scene

Item = SceneObject | int  # an object, or the id of one


class Editor:
    """Corrects the labels of a `Scene` or a `Result`. Every edit is written to `folder` before it takes effect.

    What is accepted or corrected counts as reviewed. No model or vocabulary changes it again, and no edit that is
    aimed at something else. Points are (x, y, z) in the file's own coordinates. Where an object is asked for, its id
    will do, and so will a *proposal*: any other object of this scan, such as an answer of `Scene.find`.
    """

    def __init__(
        self,
        source: "Scene | Result",
        folder: str | PathLike[str] | None = None,
        *,
        classes: str | Iterable[str] | None = None,
    ) -> None:
        self.scan, self.folder = source.scan, None if folder is None else Path(folder)
        record = None if self.folder is None else read_record(self.folder)
        vocabulary = resolve_classes(classes) if classes is not None else record.vocabulary if record else None
        base = source if isinstance(source, Result) else source.segment(vocabulary)
        self.state = State(base, self.folder, vocabulary)
        self._edits = Edits(self.state)
        self._clicks = Clicks(self.scan, base.frame, None if isinstance(source, Result) else source)
        self._prompt: tuple[SceneObject, Prompt] | None = None  # the clicks that made the latest pick or refinement
        self._search: tuple[int, LabelSearch] | None = None  # with the version of the labels that it knows

    # Looking

    @property
    def scene(self) -> "Scene | None":
        """For a result it may be set later, for better clicks and search."""
        return self._clicks.scene

    @scene.setter
    def scene(self, scene: "Scene | None") -> None:
        self._clicks.scene = scene

    @property
    def result(self) -> Result:
        """The labels as they now stand."""
        with self.state.lock:
            return self.state.overlay.result()

    @property
    def items(self) -> list[SceneObject]:
        """The objects, then all wall, all floor and so on, each as one more with a negative id."""
        with self.state.lock:
            return [self.state.overlay.item(number) for number in self.state.overlay.ids]

    @property
    def summary(self) -> str:
        """What the latest edit took from where."""
        return self._edits.summary

    @property
    def notes(self) -> list[str]:
        """What the user should know about the folder."""
        notes = [f"{path} holds edits to another scan. It is left as it is." for path in self.state.journal.others]
        return notes + [self.state.problem] * bool(self.state.problem)

    def is_reviewed(self, item: Item) -> bool:
        """Whether a person has checked all of it, under its name."""
        with self.state.lock:
            return self._edits.is_reviewed(self._edits.resolve(item))

    def pick(self, point: ArrayLike) -> SceneObject:
        """The object at a point. Where there is none, a proposal with id -1, which `accept` makes an object."""
        position = check_point(point)
        row = self._clicks.row(position)
        with self.state.lock:
            overlay = self.state.overlay
            if (number := int(overlay.owner_of(row))) >= 0:
                item = overlay.item(number)
            else:
                rows, found = self._clicks.under(position)
                rows = self._edits.aimed_at(np.union1d(rows, row), row)
                name, score = (found.name, found.score) if found else (overlay.name_of(row) or UNNAMED, 0.0)
                item = overlay.outline(rows, name, score)
            self._prompt = item, ([position], [])
            return item

    def find(self, sentence: str) -> Matches:
        """As `Scene.find`, but heeding the edits. A match has its object's id, or -1 if it is not one of `items`."""
        matches = [] if self.scene is None else self.scene.find(sentence)
        working = self._clicks.working
        with self.state.lock:
            overlay = self.state.overlay
            if self._search is None or self._search[0] != overlay.version:
                self._search = overlay.version, LabelSearch(working, self.items)
            labelled = self._search[1].find(sentence)
            found = [item for item in labelled if self.is_reviewed(item)]
            for match in matches:
                rows = match.indices[~overlay.is_reviewed(match.indices)]
                if 2 * len(rows) > len(match.indices):
                    if len(rows) < len(match.indices):
                        match = overlay.outline(rows, match.name, match.score)
                    found.append(self._edits.resolve(match))
            if labelled and (self.scene is None or not found):
                return labelled
            notes = labelled.notes if self.scene is None else getattr(matches, "notes", ())
            return Matches(sorted(found, key=lambda item: -item.score), notes)

    def suggest_names(self, item: Item, count: int = 5) -> list[str]:
        """Likely names, best first. Without a model, those that are most used in the scan."""
        with self.state.lock:
            item, names = self._edits.resolve(item), [other.name for other in self.items if other.id >= 0]
        if self.scene is not None:
            return [name for name, _ in self.scene.suggest_names(item, count)]
        return sorted(dict.fromkeys(name for name in names if name != UNNAMED), key=names.count, reverse=True)[:count]

    def warm_up(self) -> None:
        """Do now the work that would otherwise slow the first click."""
        working = self._clicks.working
        self._clicks.under(working.frame.to_file(working.surface.xyz[0]))

    def set_classes(self, classes: str | Iterable[str] | None) -> None:
        """Name what is not edited with another vocabulary. Nothing is analysed again."""
        if self.scene is None:
            raise SceneSegError("A new vocabulary needs the model. Open the scan itself rather than its result.")
        vocabulary = None if classes is None else resolve_classes(classes)
        self.state.set_base(self.scene.segment(vocabulary), vocabulary)

    # Editing

    def accept(self, item: Item) -> SceneObject:
        """Mark an object as right, or make a proposal an object."""
        with self.state.editing():
            item = self._edits.resolve(item)
            return self._edits.rename(item, item.name)

    def rename(self, item: Item, name: str) -> SceneObject:
        """Give it any name. "wall", "floor" and "ceiling" make it a piece of that surface, which is returned alone."""
        name = check_name(name)
        with self.state.editing():
            return self._edits.rename(self._edits.resolve(item), name)

    def refine(self, item: Item, add: Iterable[ArrayLike] = (), remove: Iterable[ArrayLike] = ()) -> SceneObject:
        """Grow an object to take in the points `add`, and shrink it to leave out the points `remove`.

        The model decides how much goes with each point. Without one, it is the smooth patch around the point.
        """
        clicks, taken, left = self._clicks, list(map(check_point, add)), list(map(check_point, remove))
        with self.state.editing():
            item = self._edits.resolve(item)
            mask = item.mask
            left = [point for point in left if mask[clicks.row(point)]]
            prompt = clicks.extended(self._prompt_for(item), taken, left)
            answer = None if item.id < -1 or not taken + left else clicks.answer(prompt)
            for point in taken:
                row = clicks.row(point)
                mask[self._edits.aimed_at(np.union1d(clicks.moved(point, answer, True), row), row)] = True
            for point in left:
                mask[clicks.moved(point, answer, False)] = mask[clicks.row(point)] = False
            removed = item.indices[~mask[item.indices]]
            mask[item.indices] = False
            refined = self._edits.reshape("refine", item, np.flatnonzero(mask), removed)
            self._prompt = refined, prompt
            return refined

    def _prompt_for(self, item: SceneObject) -> Prompt:
        if self._prompt is not None and np.array_equal(self._prompt[0].indices, item.indices):
            return self._prompt[1]
        return [self._clicks.middle(item)], []

    def paint(
        self, item: Item | None, add: ArrayLike = (), remove: ArrayLike = (), *, take_reviewed: bool = False
    ) -> SceneObject:
        """Add and remove exactly these rows of the scan, each as indices or as bool [N]. No model is asked.

        With None for the item, `add` starts an object, which is not reviewed until it has a name.
        """
        added, removed = check_rows(add, len(self.scan)), check_rows(remove, len(self.scan))
        with self.state.editing():
            overlay = self.state.overlay
            item = overlay.outline(added[:0], UNNAMED, 0.0) if item is None else self._edits.resolve(item)
            mask = item.mask
            removed, added = removed[mask[removed]], added[~mask[added]]
            spared = overlay.is_reviewed(added) & (not take_reviewed)
            return self._edits.reshape("paint", item, added[~spared], removed, added[spared])

    def merge(self, item: Item, *others: Item) -> SceneObject:
        """One object, with the name and id of the first."""
        with self.state.editing():
            return self._edits.merge(self._edits.resolve(item), [self._edits.resolve(other) for other in others])

    def split(
        self, item: Item, point: ArrayLike | None = None, *, rows: ArrayLike = ()
    ) -> tuple[SceneObject, SceneObject]:
        """Cut off the part at `point`, or exactly `rows`, as an unreviewed object. Returns that part, and the rest."""
        part = check_rows(rows, len(self.scan))
        with self.state.editing():
            item = self._edits.resolve(item)
            if point is not None:
                position = check_point(point)
                if not item.mask[self._clicks.row(position)]:
                    raise SceneSegError(f"That point is not on the {item.name}. Give a point on the part to split off.")
                part = self._clicks.under(position)[0] if is_stuff(item.name) else self._clicks.part(item, position)
            return self._edits.split(item, part[item.mask[part]])

    def delete(self, item: Item) -> None:
        """Say that it is no object. Its points become unlabelled, and reviewed."""
        with self.state.editing():
            self._edits.delete(self._edits.resolve(item))

    def undo(self) -> str | None:
        """Take back the last edit and say what it was; None if there is none."""
        with self.state.editing():
            return self._edits.step("undo")

    def redo(self) -> str | None:
        with self.state.editing():
            return self._edits.step("redo")

    @property
    def unsaved(self) -> bool:
        """Whether the files of the folder's result lack some of the edits. They are safe either way."""
        return self.state.unsaved

    def save(self, *, overwrite: bool = False) -> Path:
        """Write `result` into the folder. From then on, whatever loads the folder also gets the later edits."""
        return self.state.save(overwrite)
