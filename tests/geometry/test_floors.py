"""Floors are found where they were built, also when they were not scanned."""

import numpy as np
import pytest
from box_rooms import box_room, building

from sceneseg.geometry.floors import find_floors, storey_of

ROOM = box_room(spacing=0.04)


def floors(points, normals, spacing=0.04):
    return find_floors(points[:, 2], normals[:, 2] > 0.9, np.full(len(points), spacing**2))


@pytest.mark.parametrize("count", [1, 3])
def test_each_storey_has_one_floor(count):
    rooms, storeys = building(2, count, 0.08)
    found = floors(rooms.points - [0, 0, 5], rooms.normals, 0.08)
    np.testing.assert_allclose(found, 2.7 * np.arange(count) - 5, atol=0.01)
    np.testing.assert_array_equal(storey_of(found, rooms.points[:, 2] - 4.95), storeys)


def test_a_floor_that_was_not_scanned_is_at_the_foot_of_the_walls():
    kept = (ROOM.points[:, 2] > 0.1) | (ROOM.normals[:, 2] < 0.9)
    np.testing.assert_allclose(floors(ROOM.points[kept], ROOM.normals[kept]), [0], atol=0.04)


def test_reflections_under_the_floor_do_not_move_it():
    ghosts = ROOM.instance >= 0
    points = np.vstack([ROOM.points, ROOM.points[ghosts] * [1, 1, -1]])
    normals = np.vstack([ROOM.normals, ROOM.normals[ghosts] * [1, 1, -1]])
    np.testing.assert_allclose(floors(points, normals), [0], atol=0.01)


def test_a_roof_is_no_floor():
    room = box_room(spacing=0.04, ceiling=True)
    np.testing.assert_allclose(floors(room.points, np.abs(room.normals)), [0], atol=0.01)


def test_without_upward_points_the_floor_is_the_bottom():
    np.testing.assert_allclose(floors(ROOM.points + 2, np.zeros_like(ROOM.normals)), [2], atol=0.01)
