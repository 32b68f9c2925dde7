"""How many true objects the viewer's tools bring to IoU 0.8, in at most eight actions each.

    python -m benchmarks.annotation RESULT TRUTH.npz [RESULT TRUTH.npz ...]

RESULT is a folder that `sceneseg segment` wrote, and is not changed. TRUTH.npz has each row's `instance`, or -1, and
the `instance_names`. Walls, floors and ceilings are no objects.
The script stands for a person who knows where each object ends. It edits only by the page's requests: one click that
selects, then lassos of at most eight corners. Moving the camera and typing the name are free, and nothing is undone.
Objects are done in turn, smallest first, and all are scored at the end.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

import sceneseg
from sceneseg.core.labels import group_rows
from sceneseg.core.segments import look_up
from sceneseg.core.vocabulary import is_stuff
from sceneseg.viewer import sight
from sceneseg.viewer.actions import Actions, View
from sceneseg.viewer.drawing import Discs
from sceneseg.viewer.session import Session

GOAL, ACTIONS, CORNERS = 0.8, 8, 8
FEWEST_POINTS = 100  # as in ScanNet's benchmark
_CONTENT = 0.9  # the IoU at which the script goes on to the next object
_SIDE = 400  # pixels of the canvas
_SAMPLE = 2500  # points of the object, of its surroundings and of what is farther off, on which lassos are tried
_ADJUSTED = 4  # the best rough lassos, whose corners are then placed with care
_STEPS = (60, 30, 15, 8, 4)  # pixels by which a corner is moved
_ANGLES = [(turn, pitch) for pitch in (0, 40) for turn in range(0, 360, 45)] + [(0, 89)]  # degrees
_DIRECTIONS = np.column_stack([wave(np.arange(16) * np.pi / 8) for wave in (np.cos, np.sin)])


def convex_outline(places: np.ndarray) -> np.ndarray:
    """A convex outline [k, 2] of at most `CORNERS` corners, around nearly all of `places`."""
    corners = (places[(places @ _DIRECTIONS.T).argmax(0)] + 1.5 * _DIRECTIONS) @ [1, 1j]
    corners = corners.tolist()

    def area(index: int) -> float:
        before, corner, after = corners[index - 1], corners[index], corners[(index + 1) % len(corners)]
        return abs(((before - corner).conjugate() * (after - corner)).imag)

    while len(corners) > CORNERS:
        del corners[min(range(len(corners)), key=area)]
    return np.array([[corner.real, corner.imag] for corner in corners])


def windings(starts: np.ndarray, ends: np.ndarray, places: np.ndarray) -> np.ndarray:
    """int8 [k, n]: what each of k edges adds to the winding number of each place."""
    x, y = places.T
    (x0, y0), (x1, y1) = (corners.astype(np.float32).T[..., None] for corners in (starts, ends))
    is_left = (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)
    upward = (y0 <= y).view(np.int8) - (y1 <= y).view(np.int8)
    return upward * (is_left == (y1 > y0))


def iou(a: np.ndarray, b: np.ndarray) -> float:
    return float((a & b).sum() / max((a | b).sum(), 1))


@dataclass
class Annotator:
    """Works on one true object."""

    session: Session
    actions: Actions
    true: np.ndarray  # bool [N]
    item: dict | None = None
    used: int = 0

    def __post_init__(self) -> None:
        self.drawing, self.overlay = self.session.listing.drawing, self.session.editor.state.overlay
        own = self.drawing.xyz[self.true]
        low, high = np.nanmin(own, 0), np.nanmax(own, 0)
        self.center, self.radius = (low + high).astype(float) / 2, float(np.linalg.norm(high - low)) / 2 + 0.1
        views = [self._view(turn, pitch) for turn, pitch in _ANGLES]
        self.views = [view | {"cut": float(high[2]) + 0.02} for view in views]

    def _view(self, turn: float, pitch: float) -> dict:
        turn, pitch = np.radians([turn, pitch])
        direction = np.array([np.cos(pitch) * np.cos(turn), np.cos(pitch) * np.sin(turn), np.sin(pitch)])
        eye = self.center + 2.6 * self.radius * direction
        return {"eye": eye.tolist(), "target": self.center.tolist(), "width": _SIDE, "height": _SIDE, "hidden": []}

    def ask(self, action: str, **request: object) -> None:
        answer = self.actions.run(action, request | {"item": self.item, "version": self.session.listing.version})
        self.item = answer.get("select", self.item)

    @property
    def mask(self) -> np.ndarray:
        return np.zeros_like(self.true) if self.item is None else self.overlay.item(self.item["id"]).mask

    def select(self) -> None:
        """Click the automatic object that fits best, if any fits at all."""
        owners = self.overlay.owner_of(np.flatnonzero(self.true & ~self.overlay.reviewed[self.overlay.groups]))
        masks = [self.overlay.item(number).mask for number in np.unique(owners[owners >= 0]).tolist()]
        best = max(masks, key=lambda mask: iou(mask, self.true), default=None)
        if best is None or iou(best, self.true) < 0.3:
            return
        discs = self.drawing.discs
        for view in self.views:
            seen = View.read({"view": view})
            shown = seen.shows(discs.xyz, self.session.listing.disc_owners)
            for _, point, _ in sight.label_places(discs, shown, seen.camera, best[discs.rows] - 1):
                place = seen.camera.project(point[None])[0][0] + 0.5
                if (disc := sight.disc_at(discs, shown, seen.camera, place)) is not None and best[discs.rows[disc]]:
                    self.used += 1
                    return self.ask("click", mode="select", place=place.tolist(), view=view)

    def next_stroke(self) -> dict | None:
        """The lasso that looks best, of those around what is missing, what is surplus and the whole object."""
        mask, rng = self.mask, np.random.default_rng(self.used)
        distances = np.linalg.norm(self.drawing.xyz - self.center.astype(np.float32), axis=1)
        near = distances < 2.6 * self.radius + 1
        trial = self._trial(mask, near, distances < self.radius, rng)
        discs = self.drawing.discs.where(np.flatnonzero(near[self.drawing.discs.rows]))
        rough = [each for view in self.views for each in trial.lassos(view, discs, mask[discs.rows], rng)]
        rough.sort(key=lambda each: -each.worth)
        best = max((each.adjusted() for each in rough[:_ADJUSTED]), key=lambda each: each.worth, default=None)
        if best is None or best.worth <= trial.worth(trial.totals(trial.mask)):
            return None
        return best.request | {"corners": best.corners.tolist(), "radius": 0}

    def _trial(self, mask: np.ndarray, near: np.ndarray, close: np.ndarray, rng: np.random.Generator) -> "Trial":
        free = ~self.overlay.reviewed[self.overlay.groups] & ~mask
        others = near & free & ~self.true
        parts = [np.flatnonzero(part) for part in (mask | self.true, others & close, others & ~close) if part.any()]
        samples = [rng.choice(part, min(len(part), _SAMPLE), replace=False) for part in parts]
        counts = np.array([len(sample) for sample in samples])
        weights = np.repeat([len(part) for part in parts] / counts, counts)
        rows = np.concatenate(samples)
        true = self.true[rows]
        weights = np.column_stack([weights * true, weights * ~true]).astype(np.float32)
        return Trial(self.drawing.xyz[rows], true, mask[rows], free[rows], weights, ACTIONS - self.used)

    def run(self) -> None:
        self.select()
        while self.used < ACTIONS and iou(self.mask, self.true) < _CONTENT and (stroke := self.next_stroke()):
            self.used += 1
            self.ask("stroke", **stroke | ({"mode": "new"} if self.item is None else {}))
        if self.item is not None:
            self.ask("rename", name="thing")


@dataclass(frozen=True)
class Trial:
    """A weighted sample of points, on which to judge lassos."""

    xyz: np.ndarray
    true: np.ndarray
    mask: np.ndarray
    free: np.ndarray  # those that a stroke may add
    weights: np.ndarray  # [n, 2]: for how many points of the object, and of others, each stands
    left: int  # actions

    def totals(self, mask: np.ndarray) -> np.ndarray:
        """[2]: the right and the surplus points of a mask."""
        return mask @ self.weights

    @cached_property
    def _size(self) -> float:
        return float(self.totals(self.true)[0])

    def worth(self, totals: np.ndarray) -> np.ndarray:
        """IoU, from `totals` [..., 2]. Surplus counts for less while there are actions left to trim it."""
        return totals[..., 0] / (self._size + totals[..., 1] * (1 if self.left <= 3 else 0.4))

    def lassos(self, view: dict, discs: Discs, own: np.ndarray, rng: np.random.Generator) -> Iterator["Lasso"]:
        """For each kind of stroke, the best of a few convex lassos. `own` marks the selection's discs."""
        seen = View.read({"view": view})
        places = (seen.camera.project(self.xyz)[0] + 0.5).astype(np.float32)
        whole = sight.Stroke(np.array([[0, 0], [_SIDE, 0], [_SIDE, _SIDE], [0, _SIDE]], float), 0)
        on_canvas = sight.under_stroke(self.xyz, whole, seen.camera, discs, None)
        in_sight = sight.under_stroke(self.xyz, whole, seen.camera, discs, own | (discs.xyz[:, 2] <= seen.cut))
        addable = self.free & (self.xyz[:, 2] <= seen.cut)
        for mode, through, reached in [
            ("add", False, addable & in_sight),
            ("add", True, addable & on_canvas),
            ("remove", True, self.mask & on_canvas),
            ("keep", True, self.mask & on_canvas),
        ]:
            wanted = places[reached & (self.true != (mode == "remove"))]
            if not len(wanted):
                continue
            start = self.totals(self.mask) * (mode != "keep")
            gains = self.weights[reached] * (-1 if mode == "remove" else 1)
            request = {"mode": mode, "through": through, "view": view}
            groups = [wanted] if mode == "keep" else [wanted, *_parts(wanted, rng)]
            lassos = (Lasso(self, request, convex_outline(group), places[reached], gains, start) for group in groups)
            yield max(lassos, key=lambda each: each.worth)


def _parts(places: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The places around a few of them."""
    for share in (0.6, 0.25) if len(places) > 10 else ():
        distances = np.linalg.norm(places - rng.choice(places), axis=1)
        yield places[distances.argsort()[: int(share * len(places))]]


@dataclass(frozen=True)
class Lasso:
    """A stroke that is being tried."""

    trial: Trial
    request: dict
    corners: np.ndarray  # [k, 2]
    places: np.ndarray  # [n, 2], of the points that it can reach
    gains: np.ndarray  # [n, 2], what each adds to the totals if it is enclosed
    start: np.ndarray  # [2], the totals if none is

    @cached_property
    def worth(self) -> float:
        enclosed = windings(self.corners, np.roll(self.corners, -1, 0), self.places).sum(0, dtype=np.int8) != 0
        return float(self.trial.worth(self.start + enclosed @ self.gains))

    def adjusted(self) -> "Lasso":
        """With each corner moved in turn to where it does most good, in ever smaller steps. It may turn concave."""
        corners = self.corners.copy()
        edges = windings(corners, np.roll(corners, -1, 0), self.places)  # from each corner to the next
        for step, index in product(_STEPS, range(len(corners))):
            tried = corners[index] + step * np.vstack([[0, 0], _DIRECTIONS[::2]])
            arriving = windings(corners[None, index - 1], tried, self.places)
            leaving = windings(tried, corners[None, (index + 1) % len(corners)], self.places)
            turns = edges.sum(0, dtype=np.int8) - edges[index - 1] - edges[index] + arriving + leaving
            is_plain = ((turns == 0) | (turns == 1)).all(1)  # no loop of it holds a point
            best = (self.trial.worth(self.start + (turns == 1) @ self.gains) * is_plain).argmax()
            corners[index], edges[index - 1], edges[index] = tried[best], arriving[best], leaving[best]
        return replace(self, corners=corners)


def annotate(result: sceneseg.Result, instance: np.ndarray) -> np.ndarray:
    """[objects, 3]: each true object's IoU before and after, and its number of actions."""
    editor = sceneseg.Editor(result)
    session = Session(result.scan, result.frame, "room", lambda: editor)
    session.open()
    session.close()
    actions, annotators = Actions(session), []
    actions.run("state", {})
    for number, rows in sorted(group_rows(instance).items(), key=lambda pair: len(pair[1])):
        if len(rows) >= FEWEST_POINTS:
            annotators.append(Annotator(session, actions, instance == number))
            annotators[-1].run()

    def best(labels: sceneseg.Result, true: np.ndarray) -> float:
        return max((iou(labels.instance == number, true) for number in set(labels.instance[true]) - {-1}), default=0)

    return np.array([[best(result, each.true), best(editor.result, each.true), each.used] for each in annotators])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.annotation", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="RESULT TRUTH")
    paths, tables = parser.parse_args().paths, {}
    for folder, truth in zip(paths[::2], paths[1::2], strict=True):
        with np.load(truth) as arrays:
            numbers = [-1 if is_stuff(name) else k for k, name in enumerate(arrays["instance_names"].tolist())]
            instance = look_up(np.array(numbers), arrays["instance"])
        tables[folder.name] = annotate(sceneseg.load_result(folder), instance)
    for name, table in (tables | {"all": np.vstack(list(tables.values()))}).items():
        before, after = (table[:, :2] >= GOAL).mean(0)
        print(f"{name}: {len(table)} objects; {before:.0%} at IoU {GOAL} before, {after:.0%} after", end="")
        print(f", in {table[:, 2].mean():.1f} actions each")


if __name__ == "__main__":
    main()
