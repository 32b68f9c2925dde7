"""A labelled room, reduced to the targets on its superpoints. M superpoints, G objects, T sentences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from sceneseg.core.frame import Frame
from sceneseg.core.surface import Surface
from sceneseg.datasets.room import Room
from sceneseg.geometry.gaps import fill_gaps
from sceneseg.geometry.working import Preparation, prepare_afresh

NEIGHBOURS = 24
CENTER_SAMPLE = 500
CENTER_DRAWS = 8


@dataclass(frozen=True, eq=False)
class Example:
    surface: Surface  # as the network reads it: a thinned one has its gaps filled
    reach: np.ndarray  # float32 [3]: how far the points lie from their mean, whatever the heading
    middle: np.ndarray  # float32 [3]
    sizes: np.ndarray  # int [M]
    owner: np.ndarray  # int [M]: the object that holds most of each superpoint, or -1
    semantic: np.ndarray  # int [M]: the class that holds most of it, or -1
    known: np.ndarray  # bool [M]: false where nobody has checked the labels
    pseudo: np.ndarray  # int [M]: the class-free pseudo mask that holds most of it, or -1
    neighbours: np.ndarray  # int [M, NEIGHBOURS]: the nearest superpoints
    distances: np.ndarray  # float32 [M, NEIGHBOURS]
    classes: np.ndarray  # int [G]
    central: np.ndarray  # int [G, CENTER_DRAWS]: superpoints under clicks near each object's centre; -1 if cropped
    described: np.ndarray  # int [T]: the object that each sentence means
    sentences: tuple[str, ...]


def prepare_room(room: Room, spacing: float | None) -> tuple[Frame, Surface, np.ndarray]:
    """As `analyze` prepares a scan. The paper's models, which keep every point, read a data set's own coordinates."""
    level = spacing is not None or not room.upright
    return prepare_afresh(room.scan, Preparation(room.up, room.units, level, spacing, room.superpoints))


def majority(groups: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` groups, the label (-1 for none) that more than half of its members have, else -1."""
    votes = sparse.coo_array((np.ones(len(groups), np.int32), (groups, labels + 1))).tocsr().tocoo()
    wins = 2 * votes.data > np.bincount(groups, minlength=count)[votes.row]
    winners = np.full(count, -1)
    winners[votes.row[wins]] = votes.col[wins] - 1
    return winners


def make_example(
    room: Room,
    spacing: float | None,
    stuff: Sequence[str],
    pseudo_masks: Callable[[Surface], np.ndarray] | None = None,
) -> Example:
    """`pseudo_masks` gives a segment number, or -1, for each working point."""
    _, surface, rows = prepare_room(room, spacing)
    count, valid = len(surface.sizes), rows >= 0
    reviewed = np.ones(valid.sum(), bool) if room.reviewed is None else room.reviewed[valid]
    points, semantic = rows[valid], np.where(reviewed, room.semantic[valid], -1)
    superpoints = surface.superpoints[points]

    is_thing = np.array([name not in stuff for name in room.classes] + [False])[semantic] & (room.instance[valid] >= 0)
    instance = np.full(len(points), -1)
    ids, instance[is_thing] = np.unique(room.instance[valid][is_thing], return_inverse=True)
    order = np.argsort(instance, kind="stable")
    members = np.split(order, np.searchsorted(instance[order], np.arange(len(ids))))[1:]
    number = {int(original): index for index, original in enumerate(ids)}
    descriptions = [entry for entry in room.descriptions if entry.instance in number]

    distances, neighbours = cKDTree(surface.centers).query(surface.centers, np.arange(2, NEIGHBOURS + 2))
    filled = surface if spacing is None else fill_gaps(surface)
    middle = filled.xyz.mean(0, dtype=np.float64).astype(np.float32)
    offsets = np.abs(filled.xyz - middle)
    across = np.hypot(offsets[:, 0], offsets[:, 1]).max()
    pseudo = majority(surface.superpoints, pseudo_masks(surface), count) if pseudo_masks else np.full(count, -1)
    if room.pseudo is not None:
        pseudo = majority(superpoints, room.pseudo[valid], count)
    return Example(
        surface=filled,
        reach=np.array([across, across, offsets[:, 2].max()], np.float32),
        middle=middle,
        sizes=surface.sizes,
        owner=majority(superpoints, instance, count),
        semantic=majority(superpoints, semantic, count),
        known=majority(superpoints, reviewed.astype(int), count) == 1,
        pseudo=np.where(pseudo >= 0, np.searchsorted(np.unique(pseudo[pseudo >= 0]), pseudo), -1),
        neighbours=np.minimum(neighbours, count - 1),
        distances=distances.clip(max=10).astype(np.float32),
        classes=np.array([np.bincount(semantic[rows]).argmax() for rows in members], int),
        central=np.array([_central(surface, points[rows]) for rows in members], int).reshape(-1, CENTER_DRAWS),
        described=np.array([number[entry.instance] for entry in descriptions], int),
        sentences=tuple(entry.text for entry in descriptions),
    )


def _central(surface: Surface, points: np.ndarray) -> np.ndarray:
    """The superpoint of the point nearest the centroid, for several samples of an object's points."""
    rng = np.random.default_rng(len(points))
    samples = np.stack([rng.choice(points, min(len(points), CENTER_SAMPLE), False) for _ in range(CENTER_DRAWS)])
    xyz = surface.xyz[samples]
    nearest = np.square(xyz - xyz.mean(1, keepdims=True)).sum(2).argmin(1)
    return surface.superpoints[samples[np.arange(CENTER_DRAWS), nearest]]
