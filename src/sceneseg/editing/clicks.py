"""What a click means: the model's answer or, without a model, the smooth patch under it."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import SceneObject
from sceneseg.core.scan import Scan
from sceneseg.geometry.working import Preparation, WorkingCopy, prepare

if TYPE_CHECKING:
    from sceneseg.scene import Scene

Prompt = tuple[list[np.ndarray], list[np.ndarray]]  # the points on an object, and those off it
_CLICKS = 20  # the latest ones of each sign, which the model is told
_SAME_PLACE = 0.05  # metres
_WHOLE = 0.9  # a part with this share of an object is no part of it


def check_point(point: ArrayLike) -> np.ndarray:
    try:
        position = np.array(point, np.float64).reshape(3)
    except (TypeError, ValueError):
        position = np.full(3, np.nan)
    if not np.isfinite(position).all():
        raise SceneSegError(f"{point!r:.60} is not a point. Give (x, y, z), in finite numbers.")
    return position


class Clicks:
    """Positions are float64 [3], in the file's coordinates. Rows are rising."""

    def __init__(self, scan: Scan, frame: Frame, scene: "Scene | None") -> None:
        self.scan, self.frame, self.scene = scan, frame, scene

    @cached_property
    def _prepared(self) -> WorkingCopy:
        return prepare(self.scan, Preparation(spacing=0.02, frame=self.frame))

    @property
    def working(self) -> WorkingCopy:
        return self._prepared if self.scene is None else self.scene.working

    def patch(self, position: np.ndarray) -> np.ndarray:
        """The rows of the superpoint at a position."""
        working = self.working
        return np.flatnonzero(working.row_superpoints == working.surface.superpoints[working.locate(position)])

    def row(self, position: np.ndarray) -> int:
        """The row at a position, or else the nearest in its patch."""
        points = self.scan.points
        rows = np.flatnonzero(points[:, 0] == position[0])
        if len(exact := rows[(points[rows] == position).all(1)]):
            return int(exact[0])
        rows = self.patch(position)
        rows = rows if len(rows) else np.arange(len(points))  # on a large face, far from any vertex
        return int(rows[np.nanargmin(np.square(points[rows] - position).sum(1))])

    def under(self, position: np.ndarray) -> tuple[np.ndarray, SceneObject | None]:
        """The rows of the thing at a position, which always hold its patch, and the model's answer."""
        if self.scene is None:
            return self.patch(position), None
        found = self.scene.click([position])
        return np.union1d(found.indices, self.patch(position)), found

    def middle(self, item: SceneObject) -> np.ndarray:
        """A point of the object, near its middle."""
        points = self.scan.points[item.indices[self.working.rows[item.indices] >= 0]]
        return points[np.square(points - item.box.center).sum(1).argmin()] if len(points) else item.box.center

    def extended(self, prompt: Prompt, add: list[np.ndarray], remove: list[np.ndarray]) -> Prompt:
        """The prompt with more clicks. A later click overrules an earlier one at the same place."""

        def away(points: list[np.ndarray], later: list[np.ndarray]) -> list[np.ndarray]:
            reach = _SAME_PLACE / self.frame.scale
            return [p for p in points if all(np.linalg.norm(p - q) > reach for q in later)]

        return (away(prompt[0], remove) + add)[-_CLICKS:], (away(prompt[1], add) + remove)[-_CLICKS:]

    def answer(self, prompt: Prompt) -> np.ndarray | None:
        """bool [N]: the model's mask for a prompt; None if it cannot be asked."""
        return None if self.scene is None or not prompt[0] else self.scene.click(*prompt).mask

    def moved(self, position: np.ndarray, answer: np.ndarray | None, inside: bool) -> np.ndarray:
        """The rows that one click of a prompt takes in or leaves out, however the model would redraw the rest."""
        patch = self.patch(position)
        if answer is None:
            return patch
        rows = self.under(position)[0]
        return np.union1d(rows[answer[rows] == inside], patch)

    def part(self, item: SceneObject, position: np.ndarray) -> np.ndarray:
        """The rows of the part of an object at a position. If the model sees no part, the nearer half."""
        points = self.scan.points[item.indices]
        distances = np.linalg.norm(points - position, axis=1)
        far = points[np.nanargmax(distances)]
        answers = (self.answer(([position], negative)) for negative in ([], [far]))
        parts = (answer[item.indices] for answer in answers if answer is not None)
        halved = distances < np.linalg.norm(points - far, axis=1)
        return item.indices[next((part for part in parts if 0 < part.mean() < _WHOLE), halved)]
