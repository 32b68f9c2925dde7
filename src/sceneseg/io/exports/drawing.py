"""What a plan of each storey shows, for the SVG, PNG, DXF and IFC exports. Metres, in the structure's frame."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import Labels, SceneObject
from sceneseg.io.exports.furniture import furniture_of
from sceneseg.structure import Opening, Room, Storey, Structure, Wall, structure_of
from sceneseg.structure.walls import THICKEST

ASSUMED_THICKNESS = 0.15  # metres, for a wall of which one face was seen
_GRID = 1e-4  # metres


@dataclass(frozen=True, eq=False)
class WallShape:
    wall: Wall
    axes: np.ndarray  # [2, 2]: along it, and towards its first room
    middle: np.ndarray  # [2], where its middle line starts
    thickness: float  # measured or assumed
    body: BaseGeometry  # its corners filled, and its openings not cut


@dataclass(frozen=True, eq=False)
class OpeningShape:
    opening: Opening
    wall: WallShape
    middle: np.ndarray  # [2]
    leaves: list[np.ndarray]  # each [3, 2]: its hinge, and its free edge when shut and when open

    def rectangle(self, depth: float) -> np.ndarray:
        """[4, 2]: as wide as the opening, and `depth` across the wall."""
        return _rectangle(self.middle, self.wall.axes, self.opening.width, depth)

    @property
    def cut(self) -> shapely.Polygon:
        return shapely.Polygon(self.rectangle(self.wall.thickness + 0.06))


@dataclass(frozen=True, eq=False)
class Drawing:
    storey: Storey
    rooms: list[tuple[Room, shapely.Polygon]]
    walls: list[WallShape]
    openings: list[OpeningShape]
    furniture: list[tuple[SceneObject, np.ndarray]]  # with its outline [k, 2]; the largest first

    def wall_mass(self, inferred: bool) -> BaseGeometry:
        """The walls that were seen, or the others, as one shape with the openings cut out."""
        bodies = merged(shape.body for shape in self.walls if shape.wall.inferred == inferred)
        return solid(_closed(bodies, 0.004).difference(merged(shape.cut for shape in self.openings))).simplify(0.001)

    @property
    def bounds(self) -> np.ndarray:
        """[2, 2]: the lowest and highest corner of the rooms."""
        return shapely.total_bounds([polygon for _, polygon in self.rooms]).reshape(2, 2)


def draw_storeys(labels: Labels) -> list[Drawing]:
    structure = structure_of(labels)
    if not structure.rooms:
        raise SceneSegError("No room was found: a plan needs a scan with walls and a floor. Export a cloud or a table.")
    furniture = furniture_of(labels, structure)
    drawings = []
    for storey in structure.storeys:
        rooms = {room.id: (room, structure.polygon(room)) for room in structure.rooms if room.storey == storey.id}
        if rooms:
            walls = _wall_shapes(structure, [wall for wall in structure.walls if wall.storey == storey.id], rooms)
            openings = [
                _opening_shape(structure, o, walls[o.wall], rooms) for o in structure.openings if o.wall in walls
            ]
            pieces = [(item, outline) for item, outline in furniture if item.room in rooms]
            standing = merged(shapely.Polygon(outline) for _, outline in pieces)
            openings = [_unless_blocked(shape, standing) for shape in openings]
            drawings.append(Drawing(storey, list(rooms.values()), list(walls.values()), openings, pieces))
    return drawings


def polygons_of(shape: BaseGeometry) -> list[shapely.Polygon]:
    """The parts of a shape that have an area."""
    parts = shapely.get_parts(shapely.get_parts(shape))  # a collection may hold multipolygons
    return [part for part in parts if isinstance(part, shapely.Polygon) and part.area > 1e-5]


def solid(shape: BaseGeometry) -> BaseGeometry:
    """The area of a shape, valid and on a fine grid. Off it, cutting along edges that nearly coincide may fail."""
    snapped = shapely.set_precision(shapely.make_valid(shape, method="structure", keep_collapsed=False), _GRID)
    return shapely.set_precision(shapely.MultiPolygon(polygons_of(snapped)), _GRID)


def merged(shapes: Iterable[BaseGeometry]) -> BaseGeometry:
    return solid(shapely.union_all([solid(shape) for shape in shapes], grid_size=_GRID))


def _closed(shape: BaseGeometry, radius: float) -> BaseGeometry:
    """With the gaps filled that are narrower than twice `radius`."""
    return solid(shape.buffer(radius, join_style="mitre").buffer(-radius, join_style="mitre"))


def _surrounding(floors: BaseGeometry) -> BaseGeometry:
    """Where there may be wall: around the `floors`, and between them."""
    return merged([floors.buffer(ASSUMED_THICKNESS, join_style="mitre"), _closed(floors, THICKEST / 2)])


def rings_of(polygon: shapely.Polygon) -> list[np.ndarray]:
    """Its outline and holes, each [k, 2] without the first corner repeated."""
    return [np.array(ring.coords[:-1]) for ring in shapely.get_rings(polygon)]


def _rectangle(middle: np.ndarray, axes: np.ndarray, length: float, depth: float) -> np.ndarray:
    return middle + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (length / 2, depth / 2) @ axes


def _wall_shapes(
    structure: Structure, walls: list[Wall], rooms: dict[int, tuple[Room, shapely.Polygon]]
) -> dict[int, WallShape]:
    """Each wall's rectangle, drawn on into the corners where it meets others. No two bodies overlap."""
    floors = shapely.STRtree([polygon for _, polygon in rooms.values()])
    lines = [structure.plan(np.array([wall.start, wall.end])) for wall in walls]
    index = shapely.STRtree([shapely.LineString(line) for line in lines])
    shapes: dict[int, WallShape] = {}
    for number, (wall, (start, end)) in enumerate(zip(walls, lines, strict=True)):
        along = (end - start) / wall.length
        axes, thickness = np.array([along, along[::-1] * (-1, 1)]), wall.thickness or ASSUMED_THICKNESS
        shift = -axes[1] * thickness / 2 * (wall.thickness is None)
        body = solid(shapely.Polygon(_rectangle((start + end) / 2 + shift, axes, wall.length, thickness)))
        near = merged(floors.geometries[floors.query(index.geometries[number], "dwithin", 2 * THICKEST)])
        if not near.contains(body.centroid):  # else it is a partition, which stands in its room
            joints = [end for end in lines[number] if len(index.query(shapely.Point(end), "dwithin", THICKEST)) > 1]
            corners = merged(
                shapely.Polygon(_rectangle(end + shift, axes, THICKEST + 0.1, thickness)) for end in joints
            )
            body = merged([body, corners.intersection(_surrounding(near))]).difference(near)
        earlier = [other for other in index.query(index.geometries[number], "dwithin", 2 * THICKEST) if other < number]
        body = solid(solid(body).difference(merged(shapes[walls[other].id].body for other in earlier)))
        own = index.geometries[number].buffer(thickness, cap_style="flat")
        body = shapely.MultiPolygon([part for part in polygons_of(body) if part.intersects(own)])
        shapes[wall.id] = WallShape(wall, axes, start + shift, thickness, body)
    return shapes


def _opening_shape(
    structure: Structure, opening: Opening, wall: WallShape, rooms: dict[int, tuple[Room, shapely.Polygon]]
) -> OpeningShape:
    """A door swings as it was seen to. Otherwise it opens away from hallways, hinged by the nearer corner."""
    along, inwards = wall.axes
    distance = (structure.plan(opening.center) - wall.middle) @ along
    middle = wall.middle + distance * along
    if opening.kind != "door":
        return OpeningShape(opening, wall, middle, [])
    if opening.leaf is not None:
        hinge, edge = structure.plan(opening.leaf) - middle
        ends, side = [np.sign(hinge @ along)], np.sign(edge @ inwards)
    else:
        leaves_hallway = (
            len(opening.rooms) > 1 and opening.rooms[0] in rooms and "hallway" in rooms[opening.rooms[0]][0].uses
        )
        ends, side = [1 if distance > wall.wall.length / 2 else -1], -1 if leaves_hallway else 1
    ends = [-1, 1] if opening.width > 1.25 else ends
    width, leaves = opening.width / len(ends), []
    for end in ends:
        hinge = middle + end * opening.width / 2 * along + side * wall.thickness / 2 * inwards
        leaves.append(np.array([hinge, hinge - end * width * along, hinge + side * width * inwards]))
    return OpeningShape(opening, wall, middle, leaves)


def _unless_blocked(shape: OpeningShape, furniture: BaseGeometry) -> OpeningShape:
    """A swing that was only assumed is not drawn through furniture: the door may slide, or open the other way."""
    swept = merged(shapely.Polygon([leaf[0], *swing(leaf)]) for leaf in shape.leaves)
    is_blocked = shape.opening.leaf is None and swept.intersection(furniture).area > 0.25 * swept.area
    return replace(shape, leaves=[]) if is_blocked else shape


def swing(leaf: np.ndarray) -> np.ndarray:
    """[k, 2]: the quarter circle along which a leaf's free edge moves."""
    angles = np.linspace(0, np.pi / 2, 17)[:, None]
    return leaf[0] + np.cos(angles) * (leaf[1] - leaf[0]) + np.sin(angles) * (leaf[2] - leaf[0])
