"""What a page can ask for. Each action takes the page's request, and answers with a message and what to select."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import SceneObject
from sceneseg.core.vocabulary import VOCABULARIES, is_stuff, spelling_key
from sceneseg.editing.edits import UNNAMED
from sceneseg.editing.summary import points, title
from sceneseg.geometry.cameras import Camera
from sceneseg.io.writing import file_stem
from sceneseg.viewer import sight
from sceneseg.viewer.downloads import alone, export_bytes
from sceneseg.viewer.listing import Json, describe, packed, rounded
from sceneseg.viewer.session import Session, explain

_PROPOSALS = 200  # the latest ones, which pages may still refer to
_MATCHES = 20
_ABOVE = 0.25  # metres over an object that are shown with it, where a part that it lacks may be
_LARGEST_PAGE = 16_384  # pixels
_LISTED = 8  # classes that a message names
_ACTIONS = (
    *("state", "focus", "tags", "find", "suggest", "unlisted"),
    *("click", "stroke", "merge", "rename", "delete", "undo", "redo"),
    *("vocabulary", "model", "save", "retry"),
)


@dataclass(frozen=True, eq=False)
class View:
    """What a page shows."""

    camera: Camera
    cut: float  # the height above which only the selection is drawn
    hidden: np.ndarray  # int [k], ids of items; -1 for the rows of none

    @classmethod
    def read(cls, request: Json) -> "View":
        view = request["view"]
        eye, target = (_numbers(view[name]).reshape(3) for name in ("eye", "target"))
        width, height = (int(side) for side in _numbers([view["width"], view["height"]]).clip(1, _LARGEST_PAGE))
        return cls(
            sight.page_camera(eye, target, width, height), float(view["cut"]), np.array(view["hidden"], np.int64)
        )

    def shows(self, xyz: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """bool [n], for points of the items `owners`."""
        below = xyz[:, 2] <= self.cut
        return below & ~np.isin(owners, self.hidden) if len(self.hidden) else below


def _numbers(values: Any) -> np.ndarray:
    numbers = np.array(values, np.float64)
    if not (np.abs(numbers) < 1e7).all():
        raise SceneSegError("The page sent a place that is out of range. Press Whole room.")
    return numbers


def _said(*sentences: str, tone: str = "good") -> Json:
    return {"message": " ".join(filter(None, sentences)), "tone": tone}


def _title(item: SceneObject) -> str:
    return title(item.name, item.id) if item.id != -1 else f"this piece of {item.name}"


class Actions:
    """A request names an item as {"id": 4}, and a proposal as {"token": 17}."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._proposals: dict[int, SceneObject] = {}
        self._tokens = count()

    def __contains__(self, name: str) -> bool:
        return name in _ACTIONS

    def run(self, name: str, request: Json) -> Json:
        """The answer, with the labels that the page lacks. What goes wrong becomes its message."""
        session = self.session
        try:
            answer = getattr(self, name)(request)
        except Exception as error:
            answer = _said(explain(error), tone="bad")
        if session.is_open and name != "state":
            session.keep_folder_current()
        return answer | {"state": session.state(int(request.get("version", 0)))}

    def download(self, request: Json) -> tuple[str, bytes]:
        """A file's name and content: of the whole result, or of one item alone."""
        result, stem = self.session.editor.result, file_stem(Path(self.session.title).stem)
        if (item := self._item(request)) is None:
            return export_bytes(result, f"{stem}-labelled", request["format"])
        return export_bytes(alone(result, item), f"{stem}-{file_stem(_title(item))}", request["format"])

    # Items and proposals

    def _item(self, request: Json, key: str = "item") -> SceneObject | None:
        editor, reference = self.session.editor, request.get(key)
        if reference is None:
            return None
        with editor.state.lock:
            editor.state.refresh()
            if "token" in reference and reference["token"] in self._proposals:
                return self._proposals[reference["token"]]
            if "token" in reference or reference["id"] not in editor.state.overlay.ids:
                raise SceneSegError("That object is no longer there. Select it again.")
            return editor.state.overlay.item(reference["id"])

    def _selected(self, request: Json, key: str = "item") -> SceneObject:
        if (item := self._item(request, key)) is None:
            raise SceneSegError("Select an object first.")
        return item

    def _reference(self, item: SceneObject) -> Json:
        """An item's id, or all that a page needs to know about a proposal."""
        if item.id != -1:
            return {"id": item.id}
        self._proposals[token := next(self._tokens)] = item
        self._proposals.pop(token - _PROPOSALS, None)
        drawing = self.session.listing.drawing
        return describe(item, drawing.frame) | {
            "token": token,
            "vertices": packed(np.flatnonzero(item.mask[drawing.rows])),
            "reviewed": self.session.editor.is_reviewed(item),
        }

    def _edited(self, item: SceneObject | None, message: str) -> Json:
        selection = None if item is None else self._reference(item)
        return _said(message, self.session.editor.summary) | {"select": selection, "edited": True}

    # Seeing

    def _own(self, item: SceneObject) -> np.ndarray:
        """bool [n]: the item's discs."""
        return item.mask[self.session.listing.drawing.discs.rows]

    def _shown(self, view: View, item: SceneObject | None) -> np.ndarray:
        """bool [n]: the discs that are drawn. The selection is, even where it is cut off or hidden."""
        listing = self.session.listing
        shown = view.shows(listing.drawing.discs.xyz, listing.disc_owners)
        return shown if item is None or item.id < -1 else shown | self._own(item)

    def _row_at(self, view: View, shown: np.ndarray, request: Json) -> int | None:
        discs = self.session.listing.drawing.discs
        disc = sight.disc_at(discs, shown, view.camera, _numbers(request["place"]).reshape(2))
        return None if disc is None else int(discs.rows[disc])

    def state(self, request: Json) -> Json:
        """Nothing but what every answer brings."""
        return {}

    def focus(self, request: Json) -> Json:
        """Where to look from to see an item or, given a place, the point there."""
        view, discs = View.read(request), self.session.listing.drawing.discs
        if "place" in request:
            row = self._row_at(view, self._shown(view, None), request)
            return {} if row is None else {"target": rounded(self.session.listing.drawing.xyz[row])}
        item = self._selected(request)
        if not (own := self._own(item)).any():
            return {}
        cut = max(view.cut, float(discs.xyz[own, 2].max()) + _ABOVE)
        shown = self._shown(View(view.camera, cut, view.hidden), None)
        eye, target = sight.best_view(discs, shown, own, view.camera.width / view.camera.height)
        return {"eye": rounded(eye), "target": rounded(target), "cut": round(cut, 2)}

    def tags(self, request: Json) -> Json:
        """Where to write the names of the objects that are in sight, largest first."""
        view, listing = View.read(request), self.session.listing
        places = sight.label_places(listing.drawing.discs, self._shown(view, None), view.camera, listing.disc_owners)
        places.sort(key=lambda place: -place[2])
        return {"tags": [{"id": number, "at": rounded(point), "area": area} for number, point, area in places]}

    def find(self, request: Json) -> Json:
        sentence = request["sentence"]
        with self.session.working("Searching"):
            found = self.session.editor.find(sentence)
        if not found:
            return _said(f'Nothing here fits "{sentence}".', *found.notes, tone="warning") | {"matches": []}
        matches = [self._reference(item) | {"fit": round(item.score, 2)} for item in found[:_MATCHES]]
        return _said(f"{len(found)} found.", *found.notes) | {"matches": matches}

    def suggest(self, request: Json) -> Json:
        item = self._selected(request)
        with self.session.model_lock:
            return {"names": [name for name in self.session.editor.suggest_names(item, 6) if name != item.name][:5]}

    def unlisted(self, request: Json) -> Json:
        """Select the unreviewed rows that are in no item."""
        with (state := self.session.editor.state).lock:
            waiting = ((state.overlay.owners == -1) & ~state.overlay.reviewed)[state.overlay.groups]
            item = state.overlay.outline(np.flatnonzero(waiting), UNNAMED, 0.0)
        return {"select": self._reference(item) | {"unlisted": True}}

    # Editing

    def click(self, request: Json) -> Json:
        """`mode` is "select", "add", "remove", "split" or "merge"."""
        editor, view, mode = self.session.editor, View.read(request), request["mode"]
        item = self._item(request) if mode == "select" else self._selected(request)
        on_itself = mode in ("remove", "split")  # the selection shows through what is before it
        clickable = self._own(item) if item and on_itself and item.id >= -1 else self._shown(view, item)
        row = self._row_at(view, clickable, request)
        if mode == "select" or item is None:
            return {"select": None if row is None else self._reference(editor.pick(editor.scan.points[row]))}
        if row is None or (on_itself and not item.mask[row]):
            return _said(f"That is not on {_title(item)}." if on_itself else "Nothing is there.", tone="warning")
        point = editor.scan.points[row]
        if mode == "merge":
            if (other := editor.pick(point)).id == -1:
                return _said("That is no object. To add it, Shift-click it or use the brush.", tone="warning")
            return self._merged(item, other)
        if mode == "split":
            return self._split(editor.split(item, point)[0])
        return self._reshaped(item, editor.refine(item, **{"add" if mode == "add" else "remove": [point]}))

    def stroke(self, request: Json) -> Json:
        """`mode` is "add", "new", "remove", "keep" or "split". With `through`, hidden points count too."""
        editor, view, mode = self.session.editor, View.read(request), request["mode"]
        stroke = sight.Stroke(_numbers(request["corners"]).reshape(-1, 2), float(np.clip(request["radius"], 0, 1000)))
        through = bool(request.get("through")) or mode == "keep"
        item = None if mode == "new" else self._selected(request)
        if item is None or mode == "add":
            rows = self._shown_under(stroke, view, item, through)
            painted = editor.paint(item, add=rows, take_reviewed=not request.get("protect", True))
            if item is None:
                return self._edited(painted, f"Made {_title(painted)}. Give it a name.")
            return self._reshaped(item, painted)
        under = self._own_under(stroke, view, item, through)
        if mode == "split":
            return self._split(editor.split(item, rows=item.indices[under])[0])
        return self._reshaped(item, editor.paint(item, remove=item.indices[~under if mode == "keep" else under]))

    def _shown_under(self, stroke: sight.Stroke, view: View, item: SceneObject | None, through: bool) -> np.ndarray:
        """The rows under a stroke, but for those that are cut off or hidden."""
        drawing, state = self.session.listing.drawing, self.session.editor.state
        hiding = None if through else self._shown(view, item)
        rows = np.flatnonzero(sight.under_stroke(drawing.xyz, stroke, view.camera, drawing.discs, hiding))
        with state.lock:
            return rows[view.shows(drawing.xyz.take(rows, 0), state.overlay.owner_of(rows))]

    def _own_under(self, stroke: sight.Stroke, view: View, item: SceneObject, through: bool) -> np.ndarray:
        """bool, for each of an item's rows. An object shows through other things and the cut; a surface does not."""
        drawing, is_surface = self.session.listing.drawing, item.id < -1
        xyz = drawing.xyz.take(item.indices, 0)
        hiding = None if through else self._shown(view, item) if is_surface else self._own(item)
        under = sight.under_stroke(xyz, stroke, view.camera, drawing.discs, hiding)
        return under & (xyz[:, 2] <= view.cut) if is_surface else under

    def _reshaped(self, before: SceneObject, after: SceneObject) -> Json:
        change = len(after.indices) - len(before.indices)
        if not change:
            return _said("Nothing changed.", self.session.editor.summary, tone="warning")
        if before.id == -1:
            return self._edited(after, f"Made {_title(after)}, of {points(len(after.indices))}.")
        return self._edited(after, f"{'Added to' if change > 0 else 'Removed from'} {_title(after)}.")

    def _split(self, part: SceneObject) -> Json:
        return self._edited(part, f"Split off {_title(part)}. Give it a name.")

    def _merged(self, item: SceneObject, other: SceneObject) -> Json:
        merged = self.session.editor.merge(item, other)
        return self._edited(merged, f"Merged into {_title(merged)}.")

    def merge(self, request: Json) -> Json:
        return self._merged(self._selected(request), self._selected(request, "other"))

    def rename(self, request: Json) -> Json:
        item = self.session.editor.rename(self._selected(request), request["name"])
        return self._edited(item, f"Accepted {_title(item)}.")

    def delete(self, request: Json) -> Json:
        self.session.editor.delete(item := self._selected(request))
        if item.id == -1:
            return self._edited(None, "Marked as no object.")
        return _said(f"Deleted {_title(item)}: {points(len(item.indices))}.") | {"select": None, "edited": True}

    def undo(self, request: Json) -> Json:
        edit = self.session.editor.undo()
        return _said(f"Undone: {edit}.") | {"edited": True} if edit else _said("Nothing to undo.", tone="warning")

    def redo(self, request: Json) -> Json:
        edit = self.session.editor.redo()
        return _said(f"Redone: {edit}.") | {"edited": True} if edit else _said("Nothing to redo.", tone="warning")

    # The whole result

    def vocabulary(self, request: Json) -> Json:
        session, text = self.session, request["classes"].strip()
        session.load_model()
        with session.working("Naming"):
            session.editor.set_classes(text or None)
        session.later(session.find_rooms)
        asked = session.editor.state.overlay.base.classes
        present = {spelling_key(item.name) for item in session.editor.items}
        missing = [name for name in asked if spelling_key(name) not in present]
        answer = _said(f"Found {len(asked) - len(missing)} of {len(asked)} classes.")
        if missing and text and spelling_key(text) not in VOCABULARIES:
            missing.sort(key=is_stuff)
            listed = ", ".join(missing[:_LISTED]) + (" and others" if missing[_LISTED:] else "")
            answer = _said(answer["message"], f"Nothing was named {listed}.", tone="warning")
        return answer | {"select": None, "edited": True}

    def model(self, request: Json) -> Json:
        self.session.load_model()
        return _said("The model now helps with clicks, names and search.")

    def save(self, request: Json) -> Json:
        self.session.save()
        self.session.later(self.session.find_rooms)
        return _said(f"Saved in {self.session.editor.folder}.")

    def retry(self, request: Json) -> Json:
        self.session.open()
        return {}
