"""Partitions of a cloud into regions: their means, borders and connected parts.

A point's features are its position (0:3), normal (3:6) and colour (6:9), each scaled so that plain distances between
features say how unlike two points are.
"""

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.core.parallel import run_ranges
from sceneseg.geometry.cells import renumber
from sceneseg.geometry.twins import replaceable

BORDER_NEIGHBOURS = 6  # the nearest ones, which decide what touches what


@njit(cache=True, nogil=True)
def find_root(parents: np.ndarray, node: int) -> int:
    """The root of `node` in a union-find forest, halving the path on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True, nogil=True)
def flatten(parents: np.ndarray) -> np.ndarray:
    """int32 [n]: the tree of each node of a union-find forest, numbered in order of first appearance."""
    numbers, labels, count = np.empty(len(parents), np.int32), np.empty(len(parents), np.int32), 0
    for node in range(len(parents)):
        numbers[node] = -1
    for node in range(len(parents)):
        root = find_root(parents, node)
        if numbers[root] < 0:
            numbers[root] = count
            count += 1
        labels[node] = numbers[root]
    return labels


@njit(cache=True, nogil=True)
def _join_alike(labels: np.ndarray, neighbours: np.ndarray, parents: np.ndarray) -> None:
    for i in range(len(labels)):
        for k in range(BORDER_NEIGHBOURS + 2):
            if labels[neighbours[i, k]] == labels[i]:
                a, b = find_root(parents, i), find_root(parents, np.int64(neighbours[i, k]))
                parents[max(a, b)] = min(a, b)


@replaceable
def connected_parts(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """int32 [n]: the regions split into their connected parts."""
    parents = np.arange(len(labels))
    _join_alike(labels, neighbours, parents)
    return flatten(parents)


@njit(cache=True, nogil=True, fastmath=True)
def _add_up(labels: np.ndarray, features: np.ndarray, areas: np.ndarray, signed: bool, sums: np.ndarray) -> None:
    for i in range(len(labels)):
        r = labels[i]
        against = (
            not signed and sums[r, 3] * features[i, 3] + sums[r, 4] * features[i, 4] < -sums[r, 5] * features[i, 5]
        )
        for c in range(9):
            sums[r, c] += areas[i] * (-features[i, c] if against and 3 <= c < 6 else features[i, c])
        sums[r, 9] += areas[i]


def region_means(
    labels: np.ndarray, features: np.ndarray, areas: np.ndarray, *, signed: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's mean features (float32 [R, 9]) and area. Unless `signed`, normals count up to their sign."""
    sums = np.zeros((labels.max() + 1, 10))
    _add_up(labels, features, areas, signed, sums)
    return (sums[:, :9] / np.maximum(sums[:, 9:], 1e-30)).astype(np.float32), sums[:, 9].astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _move_borders(
    start: int,
    stop: int,
    labels: np.ndarray,
    features: np.ndarray,
    neighbours: np.ndarray,
    means: np.ndarray,
    flatness: float,
    signed: bool,
    moved: np.ndarray,
) -> None:
    for i in range(start, stop):
        best, last, least = labels[i], labels[i], np.inf
        for k in range(BORDER_NEIGHBOURS + 3):
            if k < BORDER_NEIGHBOURS + 2:
                r = labels[neighbours[i, k]]
                if r == labels[i] or r == last:
                    continue
            elif least == np.inf:
                break
            else:
                r = labels[i]
            last, cost, height, along = r, 0.0, 0.0, 0.0
            for c in range(9):
                cost += (features[i, c] - means[r, c]) ** 2
            for c in range(3):
                height += (features[i, c] - means[r, c]) * means[r, 3 + c]
                along += features[i, 3 + c] * means[r, 3 + c]
            cost += (flatness * height) ** 2 + (0.0 if signed else 4 * min(along, 0.0))
            if cost < least:
                best, least = r, cost
        moved[i] = best


@replaceable
def refine(
    labels: np.ndarray,
    features: np.ndarray,
    areas: np.ndarray,
    neighbours: np.ndarray,
    *,
    rounds: int,
    flatness: float,
    signed: bool = True,
) -> np.ndarray:
    """Hand each border point to the adjoining region that it is most like.

    Distance from a region's plane counts `flatness` times as much as distance along it.
    """
    for _ in range(rounds):
        means, _ = region_means(labels, features, areas, signed=signed)
        moved = np.empty_like(labels)
        run_ranges(_move_borders, len(labels), labels, features, neighbours, means, flatness, signed, moved)
        labels = moved
    return labels


@replaceable
def touching(labels: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of regions that touch (int64 [E, 2], lesser first), and the number of links between each."""
    keys = []
    for column in neighbours.T[:BORDER_NEIGHBOURS]:
        others = labels[column]
        border = np.flatnonzero(others != labels)
        a, b = labels[border], others[border]
        keys.append(np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b))
    pairs, links = np.unique(np.concatenate(keys), return_counts=True)
    return np.stack([pairs >> 32, pairs & 0xFFFFFFFF], 1), links


@replaceable
def cut_by_grid(keys: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """int32 [n]: a region for each cell of a grid and each main direction of the normals in it."""
    return renumber(renumber(keys).astype(np.int64) * 3 + np.abs(normals).argmax(1))
