"""Tiles cover a building, and their objects join into the building's."""

import numpy as np
import pytest
from box_rooms import IDENTITY, box_room, building

from sceneseg.core.surface import Surface
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.pipeline.masks import tiling
from sceneseg.pipeline.masks.tiling import Tile, gather, join, split


@pytest.fixture(scope="module")
def house():
    """A surface, and the true object and storey of each superpoint."""
    rooms, storeys = building(3, 2)
    surface, rows = prepare_surface(rooms.scan, IDENTITY, spacing=0.02)
    truth = np.zeros((2, len(surface.sizes)), int)
    truth[:, surface.superpoints[rows]] = rooms.instance, storeys
    return surface, *truth


@pytest.mark.parametrize("ceiling", [False, True])
def test_a_room_is_one_tile(ceiling):
    surface, _ = prepare_surface(box_room(ceiling=ceiling).scan, IDENTITY, spacing=0.02)
    [tile] = split(surface)
    assert tile.core.all() and tile.cut(surface)[0] is surface


@pytest.mark.parametrize("limit", [5000, 600, 150])
def test_tiles_fit_keep_to_a_storey_and_join_again(house, limit, monkeypatch):
    surface, truth, storeys = house
    monkeypatch.setattr(tiling, "MAX_TILE_SUPERPOINTS", limit)
    tiles = split(surface)
    assert max(len(tile.core) for tile in tiles) <= limit
    np.testing.assert_array_equal(gather(tiles, [tile.superpoints for tile in tiles]), np.arange(len(truth)))
    assert sum(np.bincount(storeys[tile.superpoints[tile.core]]).max() for tile in tiles) > 0.98 * len(truth)
    part, points = tiles[0].cut(surface)
    np.testing.assert_array_equal(tiles[0].superpoints[part.superpoints], surface.superpoints[points])

    seen = [np.unique(np.r_[-1, truth[tile.superpoints]], return_inverse=True) for tile in tiles]
    scores = [np.ones(len(names) - 1) for names, _ in seen]
    owner, chosen = join(tiles, [numbers[1:] - 1 for _, numbers in seen], scores, surface.sizes)
    true_numbers = np.concatenate([names[1:] for names, _ in seen])[chosen]
    np.testing.assert_array_equal(np.append(true_numbers, -1)[owner], truth)
    if limit > 150:  # margins shrink with tiny tiles
        assert len(set(true_numbers)) == len(true_numbers)


def test_the_tile_that_holds_most_of_an_object_is_believed():
    tiles = [Tile(np.arange(8), np.arange(8) < 5), Tile(np.arange(2, 10), np.arange(2, 10) >= 5)]
    left, right = np.array([-1, -1, 0, 0, 0, 0, -1, -1]), np.array([-1, -1, 0, 0, -1, -1, 1, 1])
    owner, chosen = join(tiles, [left, right], [np.array([0.3]), np.array([0.2, 0.9])], np.ones(10, int))
    np.testing.assert_array_equal(np.append(chosen, -1)[owner], [-1, -1, 0, 0, 0, 0, -1, -1, 2, 2])


def test_tiles_without_objects_join():
    tiles = [Tile(np.arange(3), np.arange(3) < 2), Tile(np.arange(1, 4), np.arange(1, 4) >= 2)]
    owner, chosen = join(tiles, [np.full(3, -1)] * 2, [np.zeros(0)] * 2, np.ones(4, int))
    assert (owner == -1).all() and not len(chosen)


def test_superpoints_all_in_one_place_still_split(monkeypatch):
    monkeypatch.setattr(tiling, "MAX_TILE_SUPERPOINTS", 10)
    xyz = np.zeros((100, 3), np.float32)
    tiles = split(Surface(xyz, None, xyz + np.float32([0, 0, 1]), np.arange(100, dtype=np.int32), 0.02))
    assert max(len(tile.core) for tile in tiles) <= 10
    assert sum(tile.core.sum() for tile in tiles) == 100
