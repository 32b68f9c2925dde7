"""The shipped network with its fitted models, on a generated room."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree

from sceneseg.pipeline.masks.correction import click
from sceneseg.pipeline.masks.evidence import pairwise_iou
from sceneseg.pipeline.masks.grouping import candidates, group, propose
from sceneseg.pipeline.masks.perceptron import shipped
from sceneseg.pipeline.masks.rating import describe, rate
from sceneseg.training.mask_models import fit_clicks, fit_rating


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def deepest(xyz, region):
    inside = np.flatnonzero(region)
    near = ~region & (np.abs(xyz - xyz[inside].mean(0)) < np.ptp(xyz[inside], axis=0) + 0.5).all(1)
    return inside[KDTree(xyz[near][::2]).query(xyz[inside])[0].argmax()]


def test_objects_are_found_and_their_scores_are_chances(sample, truths):
    found = group(sample.encoded)
    said = found.dense()[:, sample.evidence.surface.superpoints]
    assert said.sum(0).max() == 1
    assert np.mean([max(iou(truth, mask) for mask in said) for truth in truths]) > 0.65
    offered = candidates(sample.encoded)
    right = sample.ious(offered.masks) > 0.5
    assert offered.scores[right].mean() > offered.scores[~right].mean() + 0.3
    assert offered.scores.mean() == pytest.approx(right.mean(), abs=0.15)


def test_candidates_hold_the_objects_and_no_near_copies(sample):
    found, offered = group(sample.encoded), candidates(sample.encoded)
    assert len(offered) > len(found)
    assert {mask.tobytes() for mask in found.dense()} <= {mask.tobytes() for mask in offered.dense()}
    assert sparse.triu(pairwise_iou(offered.masks, sample.evidence.sizes), 1).max() <= 0.7
    assert (np.diff(offered.scores) <= 0).all() and (np.diff(propose(sample.encoded).scores) <= 0).all()


def test_an_object_is_rated_above_a_scrap_of_it_and_a_union_with_others(sample):
    found = group(sample.encoded)
    largest = found.dense()[np.argsort(-(found.masks @ sample.evidence.sizes) * found.scores)[:4]]
    scrap = largest[0] & (np.cumsum(largest[0]) <= largest[0].sum() // 6 + 1)
    masks = sparse.csr_array(np.stack([largest[0], scrap, largest.any(0)]), dtype=np.float32)
    whole, *others = rate(sample.evidence, masks).mean(1)
    assert whole > 2 * max(others)


def test_one_click_anywhere_on_an_object_selects_it(sample, truths):
    rng = np.random.default_rng(0)
    assert np.mean([iou(t, click(sample.encoded, [rng.choice(np.flatnonzero(t))])[0]) for t in truths]) > 0.6


def test_corrections_go_one_way_and_cut_an_object_that_the_network_holds_to_be_one(sample, truths):
    xyz, gains = sample.evidence.surface.xyz, []
    for whole in truths[np.argsort(-truths.sum(1))[:4]]:
        along = xyz[:, np.ptp(xyz[whole], axis=0).argmax()]
        half = whole & (along < np.median(along[whole]))
        positive, negative = [deepest(xyz, half)], []
        first = mask = click(sample.encoded, positive)[0]
        for _ in range(3):
            wanted = (half & ~mask).sum() > (mask & ~half).sum()
            (positive if wanted else negative).append(deepest(xyz, (half != mask) & (half == wanted)))
            mask = click(sample.encoded, positive, negative)[0]
            assert mask[positive].all() and not mask[negative].any()
        gains.append(iou(half, mask) - iou(half, first))
        assert not (click(sample.encoded, positive[:1], negative)[0] & ~first).any()
        assert not (first & ~click(sample.encoded, positive)[0]).any()
        assert np.array_equal(click(sample.encoded, positive[:1])[0], first)
    assert np.mean(gains) > 0.1


def test_clicks_of_both_signs_hold_side_by_side_and_on_a_bare_wall(sample):
    surface = sample.evidence.surface
    wall = np.flatnonzero(surface.superpoints == (surface.sizes * (sample.evidence.thing < 0.05)).argmax())
    mask, score = click(sample.encoded, [wall[0]], [wall[1]])
    assert mask[wall[0]] and not mask[wall[1]] and 0 <= score <= 1


def test_fitting_gives_models_of_the_shipped_kind_that_learn(sample, tmp_path):
    rater = fit_rating([sample], steps=150)
    masks = candidates(sample.encoded).masks
    assert np.corrcoef(rater(describe(sample.evidence, masks))[:, 0], sample.ious(masks))[0, 1] > 0.6
    for name, model in (("rating", rater), ("clicks", fit_clicks([sample], rater, objects=2, steps=10))):
        assert [layer.shape for layer in model.layers] == [layer.shape for layer in shipped(name).layers]
