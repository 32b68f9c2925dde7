"""Candidates and the choice among them, from evidence that is written by hand."""

import numpy as np
import pytest
from scipy import sparse

from sceneseg.core.surface import Surface
from sceneseg.pipeline.masks.candidates import find_candidates
from sceneseg.pipeline.masks.evidence import Evidence
from sceneseg.pipeline.masks.grouping import Choice, choose
from sceneseg.pipeline.masks.object_classes import with_means


def marks(*rows):
    return np.array([[mark == "x" for mark in row] for row in rows], np.float32)


def strip(affinity, thing):
    """A row of square superpoints."""
    count = len(thing)
    x, y = np.meshgrid(np.arange(10 * count), np.arange(10), indexing="ij")
    xyz = np.stack([x.ravel(), y.ravel(), 0 * x.ravel()], 1).astype(np.float32) * 0.02
    normals = np.tile(np.float32([0, 0, 1]), (len(xyz), 1))
    surface = Surface(xyz, None, normals, (x.ravel() // 10).astype(np.int32), 0.02)
    thing = np.float32(thing)
    affinity = sparse.csr_array(np.float32(affinity) * (thing > 0)[:, None])
    classes = np.stack([1 - thing, thing], 1)
    iou = np.full(count, 0.9, np.float32)
    return Evidence(surface, affinity, iou, classes, thing, surface.centers, classes, classes)


@pytest.mark.parametrize("seed", range(5))
def test_an_objects_mean_class_moves_while_its_parts_keep_their_differences(seed):
    random = np.random.default_rng(seed)
    before, means = (random.dirichlet(np.full(6, 3), count)[:, :5].astype(np.float32) for count in (40, 3))
    owner = np.arange(40) % 4 - 1
    shares = sparse.csr_array((owner == np.arange(3)[:, None]) / 10)
    after = with_means(before, shares, means)
    np.testing.assert_allclose(shares @ after, means, atol=2e-3)
    np.testing.assert_array_equal(after[owner < 0], before[owner < 0])
    gains = np.log(after / before)[owner == 0]
    assert np.ptp(gains[:, 0] - gains[:, 1]) < 1e-4 and (after.sum(1) <= 1).all()


def test_candidates_hold_the_parts_and_the_union_of_what_no_query_parts():
    halves = marks("xxx....", "...xxx.")
    evidence = strip(0.6 * np.outer(*[halves.sum(0)] * 2) + 0.4 * halves.T @ halves, [1] * 6 + [0])
    found = {tuple(mask) for mask in find_candidates(evidence).toarray()}
    assert found == set(map(tuple, marks("xxx....", "...xxx.", "xxxxxx.")))


def test_better_masks_shut_out_their_fragments_and_unions_but_not_what_they_touch():
    masks = marks("xxxxxxx.", "xx......", "xxxx....", "...xxxx.", ".......x")
    ratings = np.float32([0.5, 0.3, 0.9, 0.8, 0.01])[:, None].repeat(4, 1)
    found = choose(strip(np.eye(8), [1] * 8), sparse.csr_array(masks), ratings)
    assert found.owner.tolist() == [0, 0, 0, 0, 1, 1, 1, -1]


def test_a_bare_floor_has_no_objects():
    for count in (1, 3):
        choice = Choice.of(strip(np.ones((count, count)), [0] * count))
        assert choice.masks.shape == choice.objects.masks.shape == (0, count)


def test_a_lone_superpoint_can_be_rated():
    assert np.isfinite(Choice.of(strip([[1]], [1])).ratings).all()
