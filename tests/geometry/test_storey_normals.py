import numpy as np
import pytest
from box_rooms import box_room

from sceneseg.geometry.cells import thin
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.superpoints import orient


@pytest.mark.parametrize("ceiling", [False, True])
def test_an_upper_floor_faces_up_whether_or_not_the_ceiling_below_was_scanned(ceiling):
    rooms = [box_room(seed, size=(4.6, 3.9, 2.4), spacing=0.04, ceiling=ceiling) for seed in range(2)]
    points = np.vstack([rooms[0].points, rooms[1].points + np.array([0, 0, 2.7])]).astype(np.float32)
    cells, (xyz,) = thin(points, 0.02)
    normals, _ = orient(xyz, None, find_neighbours(xyz, 0.02))
    assert np.mean(np.vecdot(normals[cells], np.vstack([room.normals for room in rooms])) > 0) > 0.95
