import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from sceneseg.core.surface import Surface
from sceneseg.geometry.gaps import fill_gaps


def plane(step, turn):
    grid = np.mgrid[0:1:step, 0:1:step, 0:1].reshape(3, -1).T
    halves = (grid[:, 0] > 0.5).astype(np.int32)
    normals = np.tile(turn.apply([0, 0, 1]), (len(grid), 1)).astype(np.float32)
    return Surface(turn.apply(grid).astype(np.float32), 100 * np.tile(halves, (3, 1)).T, normals, halves, step)


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_plane_is_closed_within_itself(seed):
    turn = Rotation.random(random_state=seed)
    sparse = plane(0.08, turn)
    filled = fill_gaps(sparse, 0.03)
    np.testing.assert_array_equal(filled.xyz[: len(sparse.xyz)], sparse.xyz)
    flat = turn.inv().apply(filled.xyz)
    assert np.abs(flat[:, 2]).max() < 1e-5
    probes = np.random.default_rng(seed).uniform(0.1, 0.9, (500, 2))
    assert cKDTree(flat[:, :2]).query(probes)[0].max() < 0.035  # it was 0.057
    np.testing.assert_array_equal(filled.rgb[:, 0], 100 * filled.superpoints)
    assert (filled.superpoints == (flat[:, 0] > 0.52))[np.abs(flat[:, 0] - 0.52) > 0.05].all()


def test_a_dense_plane_is_left_alone():
    dense = plane(0.015, Rotation.identity())
    np.testing.assert_array_equal(fill_gaps(dense, 0.03).xyz, dense.xyz)
