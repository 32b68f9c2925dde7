"""A floor plan of each storey, to scale, as SVG or PNG."""

from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from sceneseg.core.labels import Labels, SceneObject
from sceneseg.io.exports.drawing import (
    ASSUMED_THICKNESS,
    Drawing,
    draw_storeys,
    merged,
    polygons_of,
    rings_of,
    solid,
    swing,
)
from sceneseg.io.exports.paper import Paper, text_width
from sceneseg.structure import Room
from sceneseg.structure.points import kinds_of

_INK, _FAINT, _WALL, _INFERRED, _FURNITURE, _GLASS = "#21252b", "#6c737d", "#2f343b", "#b4b9c0", "#9aa0a8", "#d9edf7"
_TINTS = {"bedroom": "#f4ecdf", "bathroom": "#e1eef3", "kitchen": "#e9f0df", "hallway": "#f1f0ee", "office": "#eceef4"}
_FLOOR = "#f9f3e6"
_SCALES = 25, 50, 100  # 1:n. The first at which a storey fits on A3 is used; beyond the last, the sheet grows
_LONGEST, _WIDEST = 340, 230  # millimetres
_MARGIN, _HEAD, _FOOT, _NARROWEST = 24, 14, 20, 180  # millimetres
_SOFT = {"chair", "sofa", "bed"}
_BASINS = {"bathtub", "sink", "shower"}


def write(labels: Labels, path: Path) -> None:
    drawings = draw_storeys(labels)
    low, high = np.min([d.bounds[0] for d in drawings], 0), np.max([d.bounds[1] for d in drawings], 0)
    sides = np.sort(high - low)
    ratio = next((n for n in _SCALES if (sides * 1000 / n <= (_WIDEST, _LONGEST)).all()), _SCALES[-1])
    panel = np.ceil((high - low) * 1000 / ratio + (2 * _MARGIN, 2 * _MARGIN + _HEAD))
    across = panel[0] < panel[1]  # whether the storeys stand side by side
    size = panel * ((len(drawings), 1) if across else (1, len(drawings)))
    paper = Paper(max(size[0], _NARROWEST), size[1] + _FOOT)
    for number, drawing in enumerate(drawings):
        corner = np.array([(paper.width - size[0]) / 2, _FOOT]) + number * panel * ((1, 0) if across else (0, 1))
        title = "Floor plan" if len(drawings) == 1 and not drawing.storey.id else f"Storey {drawing.storey.id}"
        area = sum(room.area for room, _ in drawing.rooms)
        paper.text(corner + panel * (0.5, 1) - (0, 11), title, 5.5, _INK, bold=True)
        paper.text(corner + panel * (0.5, 1) - (0, 17.5), f"Floor area {area:.1f} m\u00b2", 3.2, _FAINT)
        Panel(paper, drawing, 1000 / ratio, corner + _MARGIN - low * 1000 / ratio).draw()
    _draw_foot(paper, ratio, labels.frame.estimated)
    paper.save(path)


def _draw_foot(paper: Paper, ratio: int, estimated: bool) -> None:
    """A scale bar, and what the signs mean."""
    metres = ratio // 25
    left, step = paper.width / 2 - 20, 10
    for part in range(4):
        corners = np.array([(0, 0), (step, 0), (step, 1.2), (0, 1.2)]) + np.array([left + part * step, 19])
        paper.shape([corners], "white" if part % 2 else _INK, _INK, "scale")
    paper.text((left - 3, 19.6), "0", 2.6, _INK)
    paper.text((left + 45, 19.6), f"{metres} m", 2.6, _INK)
    caveat = " The scale of the scan is an estimate, and so is every size." if estimated else ""
    paper.text((paper.width / 2, 13.5), f"Scale 1:{ratio}. Sizes are from wall to wall, in metres.{caveat}", 2.6, _INK)
    signs = (
        f"Grey walls and dashed lines were not seen. A wall seen from one side is drawn {ASSUMED_THICKNESS} m thick."
    )
    paper.text((paper.width / 2, 9), signs, 2.4, _FAINT)


@dataclass
class Panel:
    """One storey on the paper. Shapes are in metres, and sizes of type in millimetres."""

    paper: Paper
    drawing: Drawing
    zoom: float  # millimetres for each metre
    shift: np.ndarray  # [2], millimetres
    written: list[BaseGeometry] = field(default_factory=list)  # what no text may cover
    drawn: list[BaseGeometry] = field(default_factory=list)  # what text should keep clear of

    def at(self, xy: object) -> np.ndarray:
        return np.asarray(xy) * self.zoom + self.shift

    def fill(self, shape: BaseGeometry, fill: str | None, color: str | None, kind: str, title: str = "") -> None:
        for polygon in polygons_of(shape):
            self.paper.shape([self.at(ring) for ring in rings_of(polygon)], fill, color, kind, title)

    def draw(self) -> None:
        rooms = {room.id: polygon for room, polygon in self.drawing.rooms}
        for room, polygon in self.drawing.rooms:
            self.fill(polygon, _TINTS.get(room.name, _FLOOR), None, "room", f"{room.name} {room.id}")
        shown = [
            (item, self.draw_furniture(item, corners, rooms[item.room or 0]))
            for item, corners in self.drawing.furniture
        ]
        self.draw_walls()
        self.draw_openings()
        for room, polygon in self.drawing.rooms:
            self.name_room(room, polygon)
        for _, polygon in self.drawing.rooms:
            self.measure_sides(polygon)
        for item, shape in shown:
            self.name_furniture(item, shape)
        self.measure_whole()

    def draw_furniture(self, item: SceneObject, corners: np.ndarray, floor: shapely.Polygon) -> BaseGeometry:
        """Draw what of it lies in its room and is not covered by larger pieces, and give that."""
        kinds = kinds_of(item.name)
        radius = min(0.09 if _SOFT.intersection(kinds) else 0.015, item.box.size[1] / 4)
        whole = shapely.Polygon(corners).buffer(-radius).buffer(radius, quad_segs=4)
        shape, is_basin = solid(solid(whole).intersection(solid(floor))), bool(_BASINS.intersection(kinds))
        for other in self.drawn if not is_basin else ():
            shape = solid(shape.difference(solid(other))) if shape.intersects(other) else shape
        pieces = polygons_of(shape.buffer(-0.03).buffer(0.03, quad_segs=4))  # without slivers
        shape = max(pieces, key=lambda piece: piece.area, default=shapely.Polygon())
        if shape.area <= 0.4 * whole.area:
            return shapely.Polygon()
        self.fill(shape, "white", _FURNITURE, "furniture", f"{item.name} {item.id}")
        if is_basin:
            self.fill(shape.buffer(-0.15).buffer(0.09), None, _FURNITURE, "")
        self.drawn.append(shape)
        return shape

    def draw_walls(self) -> None:
        walled = merged(shape.body for shape in self.drawing.walls).buffer(0.03)
        for _, polygon in self.drawing.rooms:
            for edge in shapely.get_parts(shapely.line_merge(polygon.boundary.difference(walled))):
                self.paper.line(self.at(edge.coords), _FAINT, 0.25, True, "edge")
        for inferred, color in ((True, _INFERRED), (False, _WALL)):
            mass = self.drawing.wall_mass(inferred)
            self.fill(mass, color, None, "wall inferred" if inferred else "wall")
            self.written += polygons_of(mass)

    def draw_openings(self) -> None:
        for shape in self.drawing.openings:
            opening, corners = shape.opening, self.at(shape.rectangle(shape.wall.thickness))
            title = f"{opening.kind} {opening.id}, {opening.width:.2f} m"
            self.paper.shape([corners], _GLASS if opening.kind == "window" else "white", None, opening.kind, title)
            if opening.kind == "window":
                for side in (corners[:2], corners[2:], (corners[:2] + corners[:1:-1]) / 2):
                    self.paper.line(side, _INK, 0.18, opening.inferred)
            if opening.kind == "door" and not shape.leaves:
                self.paper.shape([self.at(shape.rectangle(0.04))], "white", _INK)
            for leaf in shape.leaves:
                self.paper.line(self.at(leaf[[0, 2]]), _INK, 0.35)
                self.paper.line(self.at(swing(leaf)), _FAINT, 0.16, opening.leaf is None)
                self.drawn.append(shapely.Polygon([leaf[0], *swing(leaf)]))

    def boxes(self, places: np.ndarray, width: float, height: float) -> np.ndarray:
        half = np.array([width, height]) / 2 / self.zoom
        return shapely.box(*(places - half).T, *(places + half).T)

    def free_place(self, within: BaseGeometry, size: tuple[float, float], near: np.ndarray) -> np.ndarray | None:
        """Claim a place in `within` for text of that size: on no other text, off the furniture, and `near` a point."""
        low, high = np.reshape(within.bounds, (2, 2))
        places = np.vstack([near, np.mgrid[low[0] : high[0] : 24j, low[1] : high[1] : 24j].reshape(2, -1).T])
        boxes = self.boxes(places, size[0] + 0.6, size[1] + 0.4)
        shapely.prepare(within)
        free = shapely.contains(within, boxes)
        free[shapely.STRtree(self.written).query(boxes, "intersects")[0]] = False
        if not free.any():
            return None
        places, boxes = places[free], boxes[free]
        others = [shape for shape in self.drawn if shape is not within and shape.intersects(within)]
        covered = shapely.area(shapely.intersection(boxes, merged(others))) / boxes[0].area if others else 0
        best = np.argmin(4 * covered + np.hypot(*(places - near).T) / np.hypot(*(high - low)))
        self.written.append(boxes[best])
        return places[best]

    def name_room(self, room: Room, polygon: shapely.Polygon) -> None:
        """Its name, area, size and ceiling height; in a small room, fewer of them in smaller type."""
        lines = [room.name.capitalize(), f"{room.area:.1f} m\u00b2"]
        if _is_rectangle(polygon):
            corners = np.array(polygon.oriented_envelope.exterior.coords)
            short, long = sorted(np.hypot(*np.diff(corners[:3], axis=0).T))
            lines.append(f"{long:.2f} \u00d7 {short:.2f}")
        lines += [] if room.height is None else [f"ceiling {room.height:.2f}"]
        inside = polygon.centroid if polygon.contains(polygon.centroid) else polygon.point_on_surface()
        middle = np.array(inside.coords[0])
        largest = 3.6 if self.zoom > 15 else 2.8
        styles = (4, largest), (4, 0.8 * largest), (3, 2.2), (2, 2.0), (2, 1.6), (1, 1.4)  # lines, and size of type
        for (count, size), upright in product(styles, (False, True)):
            sizes = np.array([size, 0.85 * size, 0.72 * size, 0.72 * size])[: min(count, len(lines))]
            width, height = max(map(text_width, lines, sizes)) + 0.4, 1.3 * sizes.sum()
            place = self.free_place(polygon, (height, width) if upright else (width, height), middle)
            if place is not None:
                drops = 1.3 * (np.cumsum(sizes) - sizes / 2) - height / 2
                for number, (line, size, drop) in enumerate(zip(lines, sizes, drops, strict=False)):
                    spot = self.at(place) + ((drop, 0) if upright else (0, -drop))
                    self.paper.text(spot, line, round(size, 2), _INK if number < 2 else _FAINT, upright, number == 0)
                return

    def measure_sides(self, polygon: shapely.Polygon) -> None:
        """Write the length beside each long side of a room whose size two numbers do not give."""
        if _is_rectangle(polygon) or self.zoom < 15:
            return
        corners = np.array(polygon.exterior.coords)
        for start, step in zip(corners, np.diff(corners, axis=0), strict=False):
            length, upright = float(np.hypot(*step)), bool(abs(step[1]) > abs(step[0]))
            text, inwards = f"{length:.2f}", step[::-1] * (-1, 1) / length
            size = np.array([text_width(text, 2.2), 2.4])[:: -1 if upright else 1]
            for share in (0.5, 0.35, 0.65, 0.2, 0.8) if length > 1 else ():
                place = start + share * step + inwards * (np.abs(inwards) @ size / 2 + 0.6) / self.zoom
                [box] = self.boxes(place[None], *size)
                crosses = shapely.overlaps(box, self.drawn).any() or shapely.intersects(box, self.written).any()
                if polygon.contains(box) and not crosses:
                    self.paper.text(self.at(place), text, 2.2, _FAINT, upright)
                    self.written.append(box)
                    break

    def name_furniture(self, item: SceneObject, shape: BaseGeometry) -> None:
        if shape.is_empty:
            return
        size = 2.2 if self.zoom > 30 else 1.8 if self.zoom > 15 else 1.5
        width, middle = text_width(item.name, size), np.array(shape.centroid.coords[0])
        for upright in (False, True):
            place = self.free_place(shape, (size, width) if upright else (width, size), middle)
            if place is not None:
                self.paper.text(self.at(place), item.name, size, _FAINT, upright)
                return

    def measure_whole(self) -> None:
        """The width and depth of all the rooms together, below and beside them."""
        low, high = self.at(self.drawing.bounds)
        for axis, length in enumerate(np.ptp(self.drawing.bounds, axis=0)):
            along, out = np.eye(2)[axis], -np.eye(2)[1 - axis]
            ends = np.array([low, low + along * (high - low)]) + 14 * out
            self.paper.line(ends, _FAINT, kind="dimension")
            for end in ends:
                self.paper.line([end - 3 * out, end + 1.5 * out], _FAINT)
                self.paper.line([end - 0.9, end + 0.9], _INK, 0.3)
            self.paper.text(ends.mean(0) + 2.6 * out, f"{length:.2f} m", 3, _INK, axis == 1)


def _is_rectangle(polygon: shapely.Polygon) -> bool:
    """Nearly: a duct in a corner does not count."""
    return bool(polygon.area > 0.95 * polygon.oriented_envelope.area)
