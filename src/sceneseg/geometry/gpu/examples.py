"""Inputs on which twins are compared with their references: the calls that a cloud gives rise to."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import thin
from sceneseg.geometry.neighbours import CELL, find_neighbours
from sceneseg.geometry.segmentator import segment_cloud
from sceneseg.geometry.superpoints import compact_superpoints, orient
from sceneseg.geometry.twins import handled_by
from sceneseg.geometry.views import ViewPlanner, background_tiles


def nested_boxes(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Points and colours: a noisy box in a larger one, one side of which is sparse, with strays around them."""
    random = np.random.default_rng(seed)
    xyz = random.uniform(-1, 1, (count, 3))
    xyz /= np.abs(xyz).max(1, keepdims=True)
    xyz[: count // 5] *= 0.4
    xyz[:20] *= random.uniform(1, 20, (20, 1))
    xyz = xyz[(xyz[:, 0] < 1) | (random.random(count) < 0.1)]
    rgb = 100 + 60 * (xyz > 0.1) + random.integers(0, 10, xyz.shape)
    return (xyz * CELL * (count / 24) ** 0.5 + random.normal(0, 0.002, xyz.shape)).astype(np.float32), rgb.astype("u1")


def record_calls(xyz: np.ndarray, rgb: np.ndarray) -> list[partial]:
    """The calls of replaceable functions on the CPU's way from a cloud to superpoints of both kinds, and views."""
    calls = []

    def record(call: partial) -> Any:
        calls.append(deepcopy(call))  # the caller may go on to change an argument
        return call()

    _, (xyz, rgb) = thin(xyz, CELL, rgb)
    with handled_by(record):
        near = find_neighbours(xyz, CELL)
        normals, patches = orient(xyz, rgb, near)
        segment_cloud(xyz, normals, near)
        surface = Surface(xyz, rgb, normals, compact_superpoints(xyz, rgb, normals, patches, near), near.spacing)
        tiles = background_tiles(surface, np.full(len(surface.sizes), -1))
        ViewPlanner(surface).plan(tiles, np.ones(tiles.shape[0], int))
    return calls
