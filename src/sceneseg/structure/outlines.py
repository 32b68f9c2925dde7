"""A clean polygon for each region of floor.

The lines of the nearby faces cut the plan into cells, and a minimum cut chooses those of the room. It minimises

    sum over cells taken of (area outside the region - area inside it) + sum over the outline of (length * price)

where the price of a metre is least along a wall that was seen, so that hidden corners are completed.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy import ndimage, sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from sceneseg.structure.faces import Face
from sceneseg.structure.profiles import COLUMN
from sceneseg.structure.regions import Regions

_SMALLEST = 1.0  # square metres of a room
_NEAR = 0.9  # metres from a region within which a face may bound it
_EXTENSION = 4.0  # metres by which a face is carried on
_SHORTEST_SLANT = 0.6  # metres: a shorter face that is not square to the building is clutter
_STEP = 0.09  # metres: shorter sides are smoothed away
# The price of a metre of outline, in square metres of floor.
_SEEN, _CARRIED_ON, _OPEN, _FROM_BEHIND = 0.04, 0.22, 0.45, 0.6
_UNSCANNED, _OTHER_ROOM = 0.3, 1.0  # the price of a square metre that is not the region's


@dataclass(frozen=True, eq=False)
class Outline:
    polygon: shapely.Polygon  # anticlockwise
    scanned: float  # the share of its region in which floor, ceiling or furniture was seen


def fit_outlines(regions: Regions, faces: list[Face]) -> list[Outline]:
    """Polygons that do not overlap, the largest first."""
    faces = [face for face in faces if face.length > _SHORTEST_SLANT or np.abs(face.direction).min() < 1e-6]
    areas = np.bincount(regions.labels.ravel()) * regions.cell**2
    windows, outlines = ndimage.find_objects(regions.labels), list[Outline]()
    large = areas >= _SMALLEST
    large[0] = False
    faces = [replace(face, sided=face.sided and _fronts_a_room(face, regions, large)) for face in faces]
    index = shapely.STRtree([shapely.LineString([face.start, face.end]) for face in faces])
    for label in sorted(np.flatnonzero(large).tolist(), key=lambda label: -areas[label]):
        window, corner = windows[label - 1], [side.start for side in windows[label - 1]]
        mask = regions.labels[window] == label
        rim = np.argwhere(mask & ~ndimage.binary_erosion(mask)) + corner
        places = regions.places(rim)
        nearby = np.unique(index.query(shapely.points(places[::3]), "dwithin", _NEAR)[1])
        box = np.array([places.min(0) - _NEAR, places.max(0) + _NEAR])
        open_lines = _open_lines(
            places, regions.clearance[tuple(rim.T)] > 0.2, regions.cell, [faces[i] for i in nearby]
        )
        polygon = _choose_cells(regions, label, large, box, [faces[i] for i in nearby], open_lines)
        for other in outlines:
            if polygon.intersects(other.polygon):
                polygon = _largest(polygon.difference(other.polygon, grid_size=1e-4))
        if polygon.area >= _SMALLEST:
            outlines.append(Outline(shapely.orient_polygons(polygon), float(regions.scanned[window][mask].mean())))
    return outlines


def _fronts_a_room(face: Face, regions: Regions, large: np.ndarray) -> bool:
    """If it does not, its front may have been mistaken for its back."""
    places = np.linspace(face.start, face.end, 9)[1:-1] + 0.2 * face.direction[::-1] * (-1, 1)
    return bool(large[regions.labels[regions.cells(places)]].mean() > 0.3)


def _open_lines(rim: np.ndarray, is_open: np.ndarray, cell: float, faces: list[Face]) -> list[np.ndarray]:
    """Lines [2, 2] along the stretches of a region's `rim` [n, 2] that have no wall, square to its longest wall."""
    axis = max(faces, key=lambda face: face.length).direction if faces else np.array([1.0, 0.0])
    lines = []
    for normal, direction in ((axis, axis[::-1] * (-1, 1)), (axis[::-1] * (-1, 1), axis)):
        across, along = rim @ normal, rim @ direction
        offsets = [
            end + side * cell / 2
            for end, side in ((across.min(), -1), (across.max(), 1))
            if is_open[np.abs(across - end) < 0.1].mean() > 0.5
        ]
        bins = ((across[is_open] - across.min()) / 0.1).astype(int)
        lengths = np.convolve(np.bincount(bins, minlength=1), np.ones(3))[1:-1] * cell
        for peak in np.argsort(-lengths, kind="stable")[: (lengths >= 0.6).sum()]:
            offset = float(np.median(across[is_open][np.abs(bins - peak) <= 1]))
            if all(abs(offset - other) > 0.35 for other in offsets):
                offsets.append(offset)
        span = np.outer((along.min() - 2 * _NEAR, along.max() + 2 * _NEAR), direction)
        lines += [offset * normal + span for offset in offsets]
    return lines


def _choose_cells(
    regions: Regions, label: int, large: np.ndarray, box: np.ndarray, faces: list[Face], open_lines: list[np.ndarray]
) -> shapely.Polygon:
    reaches = [face.direction * _reach(face) for face in faces]
    carried = [np.array([face.start - reach, face.end + reach]) for face, reach in zip(faces, reaches, strict=True)]
    frame = shapely.box(*box[0], *box[1])
    lines = shapely.linestrings(np.reshape([*carried, *open_lines], (-1, 2, 2)))
    noded = shapely.union_all([frame.exterior, *lines])
    cells = shapely.get_parts(shapely.polygonize(shapely.get_parts(noded)))
    cells = shapely.orient_polygons(cells[shapely.contains(frame, shapely.point_on_surface(cells))])
    starts, ends, owners, neighbours = _edges(cells)
    prices = _prices(starts, ends, faces, lines[: len(faces)]) * np.hypot(*(ends - starts).T)

    step = 2 * regions.cell
    places = np.mgrid[box[0, 0] + step / 3 : box[1, 0] : step, box[0, 1] + step / 3 : box[1, 1] : step].reshape(2, -1).T
    found = regions.labels[regions.cells(places)]
    values = step**2 * np.where(found == label, 1, np.where(large[found], -_OTHER_ROOM, -_UNSCANNED))
    cell, place = shapely.STRtree(shapely.points(places)).query(cells, "contains")
    gains = np.bincount(cell, values[place], len(cells))
    chosen = _minimum_cut(gains, owners, neighbours, prices)
    return _smoothed(_largest(shapely.union_all(cells[chosen])))


def _reach(face: Face) -> float:
    """Metres by which a face is carried on: farther the surer its direction is."""
    is_square = np.abs(face.direction).min() < 1e-6
    return min(_EXTENSION, 0.6 + 3 * face.length if is_square else 0.3 + 0.5 * face.length)


def _edges(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each edge of each cell: its start and end [E, 2], that cell (on its left), and the one on its right or -1."""
    rings, cell_of = shapely.get_rings(cells, return_index=True)
    corners, ring_of = shapely.get_coordinates(rings, return_index=True)
    joined = ring_of[:-1] == ring_of[1:]
    starts, ends, owners = corners[:-1][joined], corners[1:][joined], cell_of[ring_of[:-1][joined]]
    owner_of = {(*a, *b): owner for a, b, owner in zip(starts.tolist(), ends.tolist(), owners.tolist(), strict=True)}
    neighbours = [owner_of.get((*b, *a), -1) for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    return starts, ends, owners, np.array(neighbours)


def _prices(starts: np.ndarray, ends: np.ndarray, faces: list[Face], lines: np.ndarray) -> np.ndarray:
    """[E]: the price of a metre of each edge, as outline with the room on its left."""
    prices = np.full(len(starts), np.inf)
    line_of, edge_of = shapely.STRtree(shapely.points((starts + ends) / 2)).query(lines, "dwithin", 1e-6)
    for number, face in enumerate(faces):
        edges = edge_of[line_of == number]
        first, last = ((corners[edges] - face.start) @ face.direction for corners in (starts, ends))
        total = np.append(0, np.cumsum(face.seen)) * COLUMN
        seen_at = [np.interp(x, np.linspace(0, face.length, len(total)), total) for x in (first, last)]
        seen = (np.abs(seen_at[1] - seen_at[0]) / np.abs(last - first).clip(1e-9)).clip(0, 1)
        price = _CARRIED_ON + seen * ((_SEEN if face.divides else _CARRIED_ON / 2) - _CARRIED_ON)
        behind = _OPEN + seen * (_FROM_BEHIND - _OPEN)
        prices[edges] = np.minimum(prices[edges], np.where(face.sided & (last < first), behind, price))
    return np.where(np.isfinite(prices), prices, _OPEN)


def _minimum_cut(gains: np.ndarray, owners: np.ndarray, neighbours: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """The cells whose `gains`, less the `prices` of the edges from them to the other cells, are greatest."""
    cells, source, sink = np.arange(len(gains)), len(gains), len(gains) + 1
    tails = np.concatenate([np.full(len(gains), source), cells, owners])
    heads = np.concatenate([cells, np.full(len(gains), sink), np.where(neighbours < 0, sink, neighbours)])
    weights = np.concatenate([gains.clip(0), (-gains).clip(0), prices])
    capacities = np.round(weights * min(1e5, 1e9 / weights.sum())).astype(np.int32)
    graph = sparse.csr_array((capacities, (tails.astype(np.int32), heads.astype(np.int32))), (sink + 1, sink + 1))
    spare = (graph - maximum_flow(graph, source, sink).flow) > 0
    return breadth_first_order(spare, source, return_predecessors=False)[1:]


def _largest(shape: shapely.Geometry) -> shapely.Polygon:
    parts = [part for part in shapely.get_parts(shape) if isinstance(part, shapely.Polygon)]
    return max(parts, key=lambda part: part.area, default=shapely.Polygon())


def _smoothed(polygon: shapely.Polygon) -> shapely.Polygon:
    """Without small holes, needless corners, and steps too short to draw."""
    if polygon.is_empty:
        return polygon
    rings = [polygon.exterior, *(ring for ring in polygon.interiors if shapely.Polygon(ring).area > _SMALLEST / 2)]
    plain = shapely.Polygon(rings[0], rings[1:]).simplify(0.002)
    shell, *holes = (_without_steps(np.array(ring.coords[:-1])) for ring in shapely.get_rings(plain))
    smooth = shapely.Polygon(shell, holes)
    return smooth if smooth.is_valid and abs(smooth.area / plain.area - 1) < 0.05 else plain


def _without_steps(corners: np.ndarray) -> np.ndarray:
    """Drop the shortest side while it is a step, and join each two sides that nearly line up."""
    while len(corners) > 4:
        sides = np.roll(corners, -1, 0) - corners
        lengths = np.hypot(*sides.T)
        units, before = sides / lengths[:, None].clip(1e-9), np.roll(sides, 1, 0)
        bends = np.abs(before[:, 0] * sides[:, 1] - before[:, 1] * sides[:, 0]) / np.hypot(*(before + sides).T).clip(
            1e-9
        )
        if bends.min() < _STEP / 4:
            corners = np.delete(corners, bends.argmin(), 0)
            continue
        short = int(lengths.argmin())
        if lengths[short] >= _STEP:
            break
        corners, units, lengths = (np.roll(values, 2 - short, 0) for values in (corners, units, lengths))
        if units[1] @ units[3] > 0.98:  # one line for both, nearer to the longer
            weights = lengths[[1, 3]] ** 2 / (lengths[[1, 3]] ** 2).sum()
            direction = units[1 if weights[0] > 0.5 else 3]
            middle = weights @ (corners[[1, 3]] + corners[[2, 4]]) / 2
            first, last = (_meeting(middle, direction, corners[at], units[side]) for at, side in ((1, 0), (4, 4)))
            corners = np.vstack([corners[:1], first, last, corners[5:]])
        else:
            corners = np.vstack([corners[:2], _meeting(corners[2], units[1], corners[3], units[3]), corners[4:]])
        if len(corners) < 4:
            break
    return corners


def _meeting(point: np.ndarray, direction: np.ndarray, corner: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Where a line meets the one through `corner`; or, if that is far from the corner, its nearest point to it."""
    nearest = point + ((corner - point) @ direction) * direction
    normal = np.array([-direction[1], direction[0]])
    rise, gap = heading @ normal, (point - corner) @ normal
    return corner + gap / rise * heading if abs(gap) < 3 * _STEP * abs(rise) else nearest
