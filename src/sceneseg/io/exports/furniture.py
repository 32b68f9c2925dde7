"""The furniture that a plan shows, and its outlines."""

import numpy as np
import shapely

from sceneseg.core.labels import Labels, SceneObject
from sceneseg.structure import Structure
from sceneseg.structure.points import kinds_of
from sceneseg.structure.relations import footprint

_SMALLEST = 0.08  # square metres
_LOOSE = {"bag", "basket", "blanket", "book", "bottle", "box", "clothes", "container", "guitar", "object", "person"}
_LOOSE |= {"pillow", "shoe", "suitcase", "towel", "toy", "trash can", "computer tower", "rug", "picture", "board"}
_FITTED = {"sink", "counter", "stove", "bathroom cabinet"}  # drawn although they do not stand on the floor
_ROUND = {"toilet", "plant", "stool", "lamp", "fan"}
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_SAMPLE = 3000  # points


def furniture_of(labels: Labels, structure: Structure) -> list[tuple[SceneObject, np.ndarray]]:
    """What stands on the floor, the largest first, each with its outline [k, 2] in the structure's frame."""
    standing, at_wall = (
        {r.subject for r in structure.relations if r.kind == kind} for kind in ("on floor", "against wall")
    )
    chosen = [item for item in labels.objects if _is_furniture(item, item.id in standing)]
    chosen.sort(key=lambda item: -item.box.size[0] * item.box.size[1])
    return [(item, _outline(labels, structure, item, item.id in at_wall)) for item in chosen]


def _is_furniture(item: SceneObject, is_standing: bool) -> bool:
    kinds = kinds_of(item.name)
    is_large = item.box.size[0] * item.box.size[1] >= _SMALLEST and item.box.size[1] > 0.12
    return is_large and (bool(_FITTED.intersection(kinds)) or (is_standing and not _LOOSE.intersection(kinds)))


def _outline(labels: Labels, structure: Structure, item: SceneObject, at_wall: bool) -> np.ndarray:
    """Its box, squared to the building if it nearly is; or an ellipse, or an L."""
    corners, kinds = footprint(item.box, structure.frame), kinds_of(item.name)
    heading = np.angle((corners[0] - corners[1]) @ (1, 1j))
    skew = (heading + np.pi / 4) % (np.pi / 2) - np.pi / 4
    heading -= skew * (abs(skew) < np.radians(13 if at_wall and "chair" not in kinds else 4))
    axes = np.array([(np.cos(heading), np.sin(heading)), (-np.sin(heading), np.cos(heading))])
    middle, half = corners.mean(0), item.box.size[:2] / 2
    if _ROUND.intersection(kinds):
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        return middle + np.column_stack([np.cos(angles), np.sin(angles)]) * half @ axes
    shape = shapely.Polygon(_CORNERS * half)
    if len(item.indices) > 200:  # else too few to tell an empty corner from a coarse mesh
        xy = structure.plan(labels.scan.points[item.indices[:: len(item.indices) // _SAMPLE + 1]])
        shape = shape.difference(_empty_corner((xy[np.isfinite(xy).all(1)] - middle) @ axes.T, half))
    return middle + np.array(shape.exterior.coords[:-1]) @ axes


def _empty_corner(xy: np.ndarray, half: np.ndarray) -> shapely.Polygon:
    """The largest rectangle in a corner of a box that holds none of `xy` [n, 2], if it makes an L of the box."""
    best, found = 0.22 * 4 * half.prod(), shapely.Polygon()
    for signs in _CORNERS:
        inwards = half - xy * signs
        x, y = inwards[np.argsort(inwards[:, 0])].T
        sides = np.column_stack([x[1:], np.minimum.accumulate(y)[:-1]])
        areas = sides.prod(1) * ((sides > 0.5) & (sides < 2 * half - 0.3)).all(1)
        if areas.max(initial=0) > best:
            best, found = areas.max(), shapely.box(*(half - sides[areas.argmax()]) * signs, *(half + 1) * signs)
    return found
