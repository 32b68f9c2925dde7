import numpy as np
import pytest
from scipy.spatial import KDTree

from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import renumber
from sceneseg.pipeline.masks.edges import straighten

CLASSES = ("wall", "closet doors", "mirror", "chair")


def wall(seed, turn):
    """A wall with a brown door in it, cut into superpoints that ignore the door. Also the door, and its ragged mask."""
    rng = np.random.default_rng(seed)
    place = rng.random((15000, 2)) * [2.5, 2.4]
    door = (np.abs(place[:, 0] - 1.2) < 0.45) & (place[:, 1] < 2.0)
    xyz = np.column_stack([place[:, 0] * np.cos(turn), place[:, 0] * np.sin(turn), place[:, 1]])
    normals = np.tile(np.float32([-np.sin(turn), np.cos(turn), 0]), (len(xyz), 1))
    superpoints = renumber(KDTree(place[:90]).query(place)[1])
    rgb = np.where(door[:, None], [120, 80, 40], 220).astype(np.uint8)
    surface = Surface(np.float32(xyz + rng.normal(0, 0.002, xyz.shape)), rgb, normals, superpoints, 0.02)
    return surface, door, np.bincount(superpoints, door) > surface.sizes / 2


def named(masks, labels):
    semantic = np.array(labels) @ np.array(masks)
    return Segments.from_masks(
        np.array(masks), np.ones(len(labels)), CLASSES, labels=np.array(labels), semantic=semantic
    )


@pytest.mark.parametrize(("seed", "turn"), [(0, 0.0), (1, 0.6), (2, 1.57)])
def test_a_ragged_door_gets_its_true_edges_and_the_wall_gets_the_rest(seed, turn):
    surface, door, ragged = wall(seed, turn)
    found = straighten(surface, named([ragged], [1]))
    [mask] = found.dense()
    assert (mask != door).sum() < 0.04 * door.sum() < (ragged[surface.superpoints] != door).sum() / 2
    assert np.array_equal(found.semantic, mask)


def test_other_things_keep_their_points():
    surface, door, ragged = wall(0, 0.0)
    other = ~ragged & (np.bincount(surface.superpoints, door) > 0)
    masks = straighten(surface, named([ragged, other], [1, 2])).dense()
    assert np.array_equal(masks[1], other[surface.superpoints]) and masks.sum(0).max() == 1


def test_no_objects():
    surface, _, ragged = wall(0, 0.0)
    nothing = Segments.from_masks(np.zeros((0, len(ragged))), np.zeros(0), CLASSES, labels=np.zeros(0, int))
    assert straighten(surface, nothing).masks.shape == (0, len(surface.xyz))
