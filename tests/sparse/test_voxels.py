from itertools import pairwise, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from voxel_sets import random_voxels

from sceneseg.core.errors import SceneSegError
from sceneseg.sparse import build_pyramid, morton, submanifold_map, use_backend, voxelize

seeds = st.integers(0, 2**16)


def as_tuples(voxels):
    return [tuple(voxel) for voxel in voxels.tolist()]


@given(seeds, st.sampled_from([2, 9, morton.SIDE]), st.integers(0, 200))
def test_voxelize_lists_each_voxel_once_whatever_the_order_of_points(seed, side, count):
    generator = torch.Generator().manual_seed(seed)
    coords = torch.randint(side, (count, 4), generator=generator)
    coords[:, 0] %= morton.BATCHES
    voxels, inverse = voxelize(coords)
    assert (voxels.dtype, inverse.dtype) == (torch.int32, torch.int64)
    assert len(voxels) == len(set(as_tuples(coords)))
    assert torch.equal(voxels[inverse].long(), coords)
    assert (voxels[:, 0].diff() >= 0).all()
    assert torch.equal(voxelize(coords[torch.randperm(count, generator=generator)])[0], voxels)


@pytest.mark.parametrize("backend", ["reference", "numba"])
@pytest.mark.parametrize(("size", "count", "side"), [(1, 200, 9), (3, 500, 9), (3, 900, 30), (5, 200, 9), (7, 150, 14)])
@pytest.mark.parametrize("corner", ["lowest", "highest"])
def test_neighbours_are_those_that_a_dictionary_finds(backend, size, count, side, corner):
    voxels = random_voxels(size, count, side)
    if corner == "highest":
        voxels = voxelize(torch.tensor([morton.BATCHES, *[morton.SIDE] * 3]) - 1 - voxels)[0]
    row_of = {voxel: row for row, voxel in enumerate(as_tuples(voxels))}
    steps = product(range(-(size // 2), size // 2 + 1), repeat=3)
    expected = [[row_of.get((b, x + i, y + j, z + k), -1) for b, x, y, z in row_of] for i, j, k in steps]
    with use_backend(backend):
        assert submanifold_map(voxels, size).forward.rows.tolist() == expected


def test_the_ends_of_an_axis_are_not_neighbours():
    voxels = voxelize(torch.tensor(list(product([0, 1], *[[0, morton.SIDE - 1]] * 3))))[0]
    assert (submanifold_map(voxels, 3).forward.rows >= 0).sum() == len(voxels)


@given(seeds, st.none() | st.tuples(*[st.integers(13, 20)] * 3))
def test_parents_halve_coordinates_and_odd_grids_lose_their_last_layer(seed, extent):
    pyramid = build_pyramid(random_voxels(seed, side=13), 5, extent)
    for depth, (level, coarser) in enumerate(pairwise(pyramid), 1):
        halved = [(b, x // 2, y // 2, z // 2) for b, x, y, z in as_tuples(level.voxels)]
        if extent is not None:
            inside = [all(q < side // 2**depth for q, side in zip(v[1:], extent, strict=True)) for v in halved]
            halved = [voxel if keep else None for voxel, keep in zip(halved, inside, strict=True)]
        parents = as_tuples(coarser.voxels)
        assert sorted(parents) == sorted(set(halved) - {None})
        assert [parents[row] if row >= 0 else None for row in level.parent.tolist()] == halved
    assert pyramid[-1].down is pyramid[-1].up is pyramid[-1].parent is None


def test_bad_coordinates_are_refused():
    with pytest.raises(SceneSegError, match="units"):
        voxelize(torch.tensor([[0, 0, 2**32 + 1, 0]]))
    with pytest.raises(ValueError, match="negative"):
        voxelize(torch.tensor([[0, 0, -1, 0]]))
    with pytest.raises(ValueError, match="integer"):
        voxelize(torch.zeros(3, 4))
    with pytest.raises(ValueError, match="order"):
        build_pyramid(random_voxels(0).flip(0), 2)
    with pytest.raises(ValueError, match="odd"):
        submanifold_map(random_voxels(0), 2)
