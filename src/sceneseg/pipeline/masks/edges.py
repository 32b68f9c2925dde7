"""Straight edges for doors, windows, boards and pictures, whose masks would follow ragged superpoints."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sceneseg.core.segments import Segments, look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import is_stuff, kind_of, lineage

PANELS = {"door", "window", "board", "picture", "blinds", "projector screen"}
_SHIFT = 0.15  # metres within which an edge is moved onto a change of colour or depth
_THICKNESS = 0.06  # metres before and behind a panel's points that belong to it
_CONTRAST = 0.2  # a clear edge is worth this many metres of strip on which the mask is wrong
_LEAST_FIT = 0.6  # the IoU that a mask needs with its rectangle
_LEAST_UPRIGHT = 0.4  # the share of a panel's points that face one horizontal way
_FEWEST_POINTS = 40


@dataclass(frozen=True, eq=False)
class _Rectangle:
    inside: np.ndarray  # int, the points on it
    beside: np.ndarray  # int, the points in its plane that are not


def straighten(surface: Surface, found: Segments) -> Segments:
    """Named masks, now on the points. A panel gains only points that no other mask holds."""
    assert found.labels is not None
    points = membership(surface.superpoints, len(surface.sizes))
    masks = sparse.csr_array(found.masks @ points)
    masks.sort_indices()
    members = np.split(masks.indices, masks.indptr[1:-1])[: len(found)]
    holders = np.bincount(masks.indices, minlength=len(surface.xyz))
    semantic = None if found.semantic is None else found.semantic[surface.superpoints]
    stuff = np.array([is_stuff(name) for name in found.classes])
    for index, label in enumerate(found.labels):
        name, own = found.classes[label], members[index]
        if PANELS.isdisjoint(lineage(kind_of(name) or name)) or len(own) < _FEWEST_POINTS:
            continue
        around = points[_around(surface, own)].indices
        around = np.union1d(own, around[holders[around] == 0])
        if (rectangle := _fit(surface, around, np.isin(around, own))) is None:
            continue
        members[index] = np.union1d(np.setdiff1d(own, rectangle.beside), rectangle.inside)
        lost = np.intersect1d(own, rectangle.beside)
        holders[lost] -= 1
        holders[np.setdiff1d(rectangle.inside, own)] += 1
        if semantic is not None:
            backing = semantic[rectangle.beside][look_up(stuff, semantic[rectangle.beside], False)]
            semantic[lost] = np.bincount(backing).argmax() if len(backing) else -1
            semantic[rectangle.inside] = label
    columns, bounds = np.concatenate([masks.indices[:0], *members]), np.cumsum([0, *map(len, members)])
    masks = sparse.csr_array((np.ones(len(columns), np.float32), columns, bounds), masks.shape)
    return replace(found, masks=masks, semantic=semantic, probabilities=None, on_points=True)


def _around(surface: Surface, points: np.ndarray) -> np.ndarray:
    """The superpoints that may come within `_SHIFT` of the points' bounding box."""
    xyz, margin = surface.xyz[points], _SHIFT + 0.35
    return np.flatnonzero(((surface.centers > xyz.min(0) - margin) & (surface.centers < xyz.max(0) + margin)).all(1))


def _fit(surface: Surface, points: np.ndarray, held: np.ndarray) -> _Rectangle | None:
    """The upright rectangle that fits the `held` (bool) of some `points`; None if they are no panel."""
    xyz, normals = surface.xyz[points], surface.normals[points]
    facing = np.linalg.eigh(normals[held, :2].T @ normals[held, :2])[1][:, 1]
    alignment = np.abs(normals[:, :2] @ facing)
    if (face := held & (alignment > 0.85)).sum() < _LEAST_UPRIGHT * held.sum():
        return None
    depth = xyz[:, :2] @ facing
    back, front = np.quantile(depth[face], [0.1, 0.9])
    in_plane = (depth > back - _THICKNESS) & (depth < front + _THICKNESS)
    in_plane &= held | (np.abs(normals[:, 2]) < 0.7)  # a door does not take the floor at its foot
    points, held, xyz = points[in_plane], held[in_plane], xyz[in_plane]
    place = np.stack([xyz[:, :2] @ np.array([-facing[1], facing[0]]), xyz[:, 2]])
    looks = 8 * depth[in_plane, None]  # a step of 3 cm counts as a quarter of the range of colours
    if surface.rgb is not None:
        looks = np.hstack([looks, np.sqrt(surface.rgb[points] / 255)])

    step, bounds = max(surface.spacing, 0.02), np.quantile(place[:, held], [0.05, 0.95], axis=1).T
    for axis in (0, 1, 0):
        low, high = bounds[1 - axis]
        band = (place[1 - axis] >= low) & (place[1 - axis] <= high)
        if not held[band].any():
            return None
        bounds[axis] = _interval(place[axis, band], held[band], looks[band], step)
    inside = ((place >= bounds[:, :1]) & (place <= bounds[:, 1:])).all(0)
    if (inside & held).sum() < _LEAST_FIT * (inside | held).sum():
        return None
    return _Rectangle(points[inside], points[~inside])


def _interval(places: np.ndarray, held: np.ndarray, looks: np.ndarray, step: float) -> tuple[float, float]:
    """The two edges along one axis. Each maximises the held minus the other points within it, plus its contrast."""
    origin = places.min() - step
    strips = ((places - origin) / step).astype(int)
    members = membership(strips, strips.max() + 2)
    counts = members.sum(1)
    balance = members @ (2.0 * held - 1) * step / np.median(counts[members @ held > 0])
    gain = np.concatenate([[0], np.cumsum(balance)])  # of all the strips before each cut

    sums, totals = (np.cumsum(np.insert(values, 0, 0, axis=0), 0) for values in (members @ looks, counts[:, None]))
    cuts = np.arange(len(gain))
    before, after = np.maximum(cuts - 2, 0), np.minimum(cuts + 2, cuts[-1])
    left, right = totals[cuts] - totals[before], totals[after] - totals[cuts]
    change = (sums[after] - sums[cuts]) / right.clip(min=1) - (sums[cuts] - sums[before]) / left.clip(min=1)
    contrast = _CONTRAST * np.tanh(np.linalg.norm(change, axis=1) / 0.25) * (left * right > 0)[:, 0]

    last = int((gain - np.minimum.accumulate(gain)).argmax())
    first = int(gain[: last + 1].argmin())
    middle, reach = (first + last) / 2, _SHIFT / step
    low = np.where((np.abs(cuts - first) <= reach) & (cuts <= middle), contrast - gain, -np.inf).argmax()
    high = np.where((np.abs(cuts - last) <= reach) & (cuts >= middle), contrast + gain, -np.inf).argmax()
    return origin + step * low, origin + step * high
