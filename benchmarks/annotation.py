"""How many true objects the viewer's tools bring to IoU 0.8, in at most eight actions each.

    python -m benchmarks.annotation RESULT TRUTH.npz [RESULT TRUTH.npz ...]

RESULT is a folder that `sceneseg segment` wrote, and is not changed. TRUTH.npz has each row's `instance`, or -1, and
the `instance_names`. Walls, floors and ceilings are no objects.
The script stands for a person who knows where each object ends. It edits only by the page's requests: one click that
selects, then lassos of at most eight corners. Moving the camera and typing the name are free, and nothing is undone.
Objects are done in turn, smallest first, and all are scored at the end.
"""

import argparse
from dataclasses import dataclass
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
_SAMPLE = 3000  # points on which a lasso is tried before it is drawn
_ANGLES = [(turn, pitch) for pitch in (0, 40) for turn in range(0, 360, 45)] + [(0, 89)]  # degrees
_DIRECTIONS = np.column_stack([wave(np.arange(16) * np.pi / 8) for wave in (np.cos, np.sin)])


def lasso(places: np.ndarray) -> np.ndarray:
    """A convex outline [k, 2] of at most `CORNERS` corners, around nearly all of `places`."""
    corners = (places[(places @ _DIRECTIONS.T).argmax(0)] + 1.5 * _DIRECTIONS) @ [1, 1j]
    corners = corners.tolist()

    def area(index: int) -> float:
        before, corner, after = corners[index - 1], corners[index], corners[(index + 1) % len(corners)]
        return abs(((before - corner).conjugate() * (after - corner)).imag)

    while len(corners) > CORNERS:
        del corners[min(range(len(corners)), key=area)]
    return np.array([[corner.real, corner.imag] for corner in corners])


def encloses(corners: np.ndarray, places: np.ndarray) -> np.ndarray:
    """bool [n]: which places a lasso holds."""
    outwards = (np.roll(corners, -1, 0) - corners) @ [[0, -1], [1, 0]]
    return (outwards @ places.T <= (outwards * corners).sum(1)[:, None]).all(0)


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
        mask, xyz = self.mask, self.drawing.xyz
        free = ~self.overlay.reviewed[self.overlay.groups] & ~mask
        near = np.square(xyz - self.center.astype(np.float32)).sum(1) < (2.6 * self.radius + 1) ** 2
        rng = np.random.default_rng(self.used)
        inside, outside = np.flatnonzero(mask | self.true), np.flatnonzero(near & free & ~self.true)
        samples = [rng.choice(rows, min(len(rows), _SAMPLE), replace=False) for rows in (inside, outside)]
        weights = np.concatenate(
            [np.full(len(s), len(r) / max(len(s), 1)) for s, r in zip(samples, (inside, outside), strict=True)]
        )
        rows = np.concatenate(samples)
        trial = Trial(xyz[rows], self.true[rows], mask[rows], free[rows], weights, ACTIONS - self.used)
        discs = self.drawing.discs.where(np.flatnonzero(near[self.drawing.discs.rows]))
        own = mask[discs.rows]
        options = [option for view in self.views for option in trial.options(view, discs, own, rng)]
        worth, stroke = max(options, key=lambda option: option[0], default=(0, None))
        return stroke if worth > trial.worth(trial.mask) else None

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
    weights: np.ndarray
    left: int  # actions

    def worth(self, mask: np.ndarray) -> float:
        """IoU, in which surplus counts for less while there are actions left to trim it."""
        surplus = self.weights[mask & ~self.true].sum() * (1 if self.left <= 3 else 0.4)
        return float(self.weights[mask & self.true].sum() / (self.weights[self.true].sum() + surplus))

    def options(self, view: dict, discs: Discs, own: np.ndarray, rng: np.random.Generator) -> list[tuple[float, dict]]:
        seen = View.read({"view": view})
        places = seen.camera.project(self.xyz)[0] + 0.5
        whole = sight.Stroke(np.array([[0, 0], [_SIDE, 0], [_SIDE, _SIDE], [0, _SIDE]], float), 0)
        on_canvas = sight.under_stroke(self.xyz, whole, seen.camera, discs, None)
        in_sight = sight.under_stroke(self.xyz, whole, seen.camera, discs, own | (discs.xyz[:, 2] <= seen.cut))
        addable = self.free & (self.xyz[:, 2] <= seen.cut)
        missing, surplus = self.true & addable, self.mask & ~self.true & on_canvas
        plans = [("add", False, missing & in_sight), ("add", True, missing), ("remove", True, surplus)]
        options = []
        for mode, through, wanted in [*plans, ("keep", True, self.true & self.mask)]:
            for corners in self._outlines(places[wanted], rng, parts=mode != "keep"):
                under = on_canvas & encloses(corners, places)
                if mode == "add":
                    mask = self.mask | (under & addable & (through | in_sight))
                else:
                    mask = self.mask & (under if mode == "keep" else ~under)
                stroke = {"mode": mode, "through": through, "corners": corners.tolist(), "radius": 0, "view": view}
                options.append((self.worth(mask), stroke))
        return options

    def _outlines(self, places: np.ndarray, rng: np.random.Generator, parts: bool) -> list[np.ndarray]:
        """Lassos around all of `places` and, if `parts`, around those near a few of them."""
        groups = [places] if len(places) else []
        if parts and len(places) > 10:
            for share in (0.7, 0.5, 0.3, 0.15):
                distances = np.linalg.norm(places - rng.choice(places), axis=1)
                groups.append(places[distances.argsort()[: int(share * len(places))]])
        return [lasso(group) for group in groups]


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
