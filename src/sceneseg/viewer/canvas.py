"""What is drawn in 3D: the scan, boxes, names and the selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import viser

from sceneseg.core.frame import Frame
from sceneseg.core.labels import SceneObject
from sceneseg.core.palette import class_colors, object_colors
from sceneseg.result import Result
from sceneseg.viewer.points import Points

COLORINGS = ("photo", "class", "object", "reviewed", "search heat")
HIGHLIGHT = (255, 40, 200)
REVIEWED = (47, 158, 68)
HEAT = np.array([(60, 90, 200), (250, 220, 60), (225, 40, 30)])  # from a poor match to the best one
MAX_NAMES = 150
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_EDGES = np.array([(a, b) for a, b in product(range(8), repeat=2) if b - a in (1, 2, 4) and not a & (b - a)])


@dataclass(frozen=True)
class Style:
    coloring: str = "photo"
    height: float = np.inf  # what is above this is lifted off
    hidden: frozenset[str] = frozenset()  # class names
    only: str | None = None
    boxes: bool = False
    names: bool = True
    faded: bool = False  # so that a selection stands out

    def shows(self, name: str | None) -> bool:
        return name == self.only if self.only else name not in self.hidden


class Canvas:
    def __init__(self, server: viser.ViserServer, points: Points, frame: Frame) -> None:
        self.server, self.points, self.frame = server, points, frame
        self.visible = np.ones(len(points.xyz), bool)
        self.low, self.high = np.quantile(points.xyz[:: len(points.xyz) // 50_000 + 1], [0.002, 0.998], axis=0)
        self._cloud = self._add_cloud("/scan", points.size)
        self._selection = self._add_cloud("/selection", 1.25 * points.size)
        self._labels: dict[tuple, viser.LabelHandle] = {}
        self._drawn: np.ndarray | None = None
        middle, reach = (self.low + self.high) / 2, float(np.linalg.norm(self.high - self.low)) + 0.1
        camera = server.initial_camera
        camera.position, camera.look_at = middle + reach * np.array([0.12, -0.36, 1.04]), middle - [0, 0, reach / 20]
        camera.fov = np.radians(50)

    def _add_cloud(self, name: str, size: float) -> viser.PointCloudHandle:
        look: dict[str, Any] = {"point_shape": "circle", "point_shading": "flat", "precision": "float32"}
        return self.server.scene.add_point_cloud(
            name, np.zeros((1, 3)), (0, 0, 0), point_size=size, visible=False, **look
        )

    def _fill(self, cloud: viser.PointCloudHandle, xyz: np.ndarray, colors: np.ndarray) -> None:
        """viser cannot draw a cloud of no points, so that is hidden instead."""
        with self.server.atomic():
            if len(xyz):
                cloud.points, cloud.colors = xyz, colors
            cloud.visible = len(xyz) > 0

    def draw(self, result: Result | None, style: Style, matches: Sequence[SceneObject] = ()) -> None:
        """Only what has changed is sent."""
        points = self.points
        visible = points.xyz[:, 2] <= style.height
        if result is not None:
            visible &= np.array([style.shows(name) for name in (*result.classes, None)])[result.semantic[points.rows]]
        colors = self._colors(result, style.coloring, matches).compress(visible, 0)
        if style.faded and style.coloring in ("class", "object"):
            colors = colors // 2 + points.rgb.compress(visible, 0)[:, 1:2] // 4 + 64
        if self._drawn is None or not np.array_equal(visible, self.visible):
            self._fill(self._cloud, points.xyz.compress(visible, 0), colors)
        elif not np.array_equal(colors, self._drawn):
            self._cloud.colors = colors
        self.visible, self._drawn = visible, colors
        if result is not None:
            self._annotate(result, style, matches if style.coloring == "search heat" else result.objects)

    def _colors(self, result: Result | None, coloring: str, matches: Sequence[SceneObject]) -> np.ndarray:
        points = self.points
        if result is None or coloring == "photo":
            return points.rgb
        if coloring in ("class", "object"):
            colors = class_colors(result)[result.semantic[points.rows]]
            if coloring == "object":
                owners = result.instance[points.rows]
                colors = np.where(owners[:, None] >= 0, object_colors(owners), colors)
            return (colors * points.shade).astype(np.uint8)
        colors = np.repeat((40 + (130 + 0.3 * points.rgb[:, 1:2]) * points.shade).astype(np.uint8), 3, 1)
        if coloring == "reviewed":
            marked = np.zeros(len(colors), bool) if result.reviewed is None else result.reviewed[points.rows]
            colors[marked] = REVIEWED * points.shade[marked]
            return colors
        heat = np.full(len(result.scan), -1, np.float32)
        for match in reversed(matches):
            heat[match.indices] = match.score / max(matches[0].score, 1e-9)
        heat = heat[points.rows]
        warm = heat >= 0
        ramp = np.column_stack([np.interp(heat[warm], [0, 0.5, 1], channel) for channel in HEAT.T])
        colors[warm] = ramp * points.shade[warm]
        return colors

    def _corners(self, item: SceneObject) -> np.ndarray:
        box = item.box
        return self.frame.to_canonical(box.center) + _CORNERS * box.size @ box.axes @ self.frame.rotation.T

    def _annotate(self, result: Result, style: Style, objects: Sequence[SceneObject]) -> None:
        boxes = [(item, self._corners(item)) for item in objects if style.shows(item.name) and item.id >= -1]
        boxes = [(item, corners) for item, corners in boxes if corners[:, 2].min() < style.height]
        palette = dict(zip(result.classes, class_colors(result), strict=False))
        lines = np.reshape([corners[_EDGES] for _, corners in boxes if style.boxes], (-1, 2, 3))
        colors = np.reshape([palette.get(item.name, HIGHLIGHT) for item, _ in boxes if style.boxes], (-1, 1, 3))
        self._lines("/boxes", lines, colors.repeat(len(_EDGES), 0).repeat(2, 1).astype(np.uint8), 1.5)
        self._name(boxes if style.names else [], style.height)

    def _name(self, boxes: list[tuple[SceneObject, np.ndarray]], height: float) -> None:
        """Label the largest objects first, leaving out a name that would cover another."""
        wanted, places, apart = set[tuple](), np.zeros((0, 2)), float(np.linalg.norm(self.high - self.low)) / 22
        for item, corners in sorted(boxes, key=lambda pair: -len(pair[0].indices)):
            middle = corners.mean(0)[:2].round(3)
            if len(wanted) < MAX_NAMES and (np.linalg.norm(places - middle, axis=1) > apart).all():
                wanted.add((item.name, *middle, min(corners[:, 2].max().round(3), height)))
                places = np.vstack([places, middle])
        for key in self._labels.keys() - wanted:
            self._labels.pop(key).remove()
        for key in wanted - self._labels.keys():
            self._labels[key] = self.server.scene.add_label(
                f"/names/{hash(key)}", key[0], position=key[1:], anchor="bottom-center", font_screen_scale=0.8
            )

    def _lines(self, name: str, lines: np.ndarray, colors: np.ndarray | tuple[int, int, int], width: float) -> None:
        if len(lines):
            self.server.scene.add_line_segments(name, lines, colors, thickness=width, thickness_units="screen")
        elif handle := self.server.scene.get_handle_by_name(name):
            handle.remove()

    def highlight(self, item: SceneObject | None, tint: bool = True) -> None:
        """Box an item and, if `tint`, colour its points."""
        points = self.points
        chosen = np.flatnonzero(item.mask[points.rows] & self.visible) if item and tint else np.zeros(0, int)
        colors = (0.7 * points.shade[chosen] * HIGHLIGHT + 0.3 * points.rgb[chosen]).astype(np.uint8)
        with self.server.atomic():
            self._fill(self._selection, points.xyz[chosen], colors)
            self._lines("/selected_box", self._corners(item)[_EDGES] if item else np.zeros(0), HIGHLIGHT, 3)
        self.server.flush()

    def fly_to(self, item: SceneObject, client: viser.ClientHandle) -> None:
        """Look at an item from above and from the room's side of it, where no wall is in the way."""
        center = self.frame.to_canonical(item.box.center)
        inwards = ((self.low + self.high) / 2 - center)[:2] + np.array([0.1, -0.2])
        sight = np.append(0.7 * inwards / max(np.linalg.norm(inwards), 1e-6), 0.7)
        with client.atomic():
            client.camera.position = center + sight * (2.2 + 1.3 * np.linalg.norm(item.box.size))
            client.camera.look_at = center
