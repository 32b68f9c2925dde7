"""Each loss and matching rule on a case small enough to work out on paper. Every case carries a row of padding."""

from itertools import permutations
from math import exp, log

import pytest
import torch
from pytest import approx
from torch import tensor

from sceneseg.training import losses
from sceneseg.training.clicks import deepest_error
from sceneseg.training.matching import by_query, match_hungarian, match_inside

L3 = log(3)  # the logit of 3/4
T, F = True, False


def test_cross_entropy_and_dice_of_a_mask():
    logits, truth, weights = tensor([[[L3, 0, -L3, 9]]]), tensor([[[1.0, 1, 0, 0]]]), tensor([[1.0, 1, 1, 0]])
    entropy, dice = losses.mask_losses(logits, truth, weights)
    assert entropy.item() == approx(-(log(3 / 4) + log(1 / 2) + log(3 / 4)) / 3)
    assert dice.item() == approx(1 - (2 * 1.25 + 1) / (1.5 + 2 + 1))
    assert losses.mask_costs(logits, truth, weights).item() == approx(entropy.item() + dice.item())


def test_iou_counts_a_probability_of_one_half_as_inside():
    logits, truth = tensor([[[1.0, 0, -1, 1, 1]]]), tensor([[[1.0, 1, 1, 0, 0]]])
    assert losses.mask_iou(logits, truth, tensor([[1.0, 1, 1, 1, 0]])).item() == approx(2 / 4)


def test_class_terms_are_divided_by_their_total_weight():
    entropy = losses.cross_entropy(tensor([[[L3, 0], [0, 0], [5, 0]]]), tensor([[0, 1, -1]]))
    term = losses.scene_mean(entropy, tensor([[1, 0.1, 0]]))
    assert term.values.item() == approx((log(4 / 3) + 0.1 * log(2)) / 1.1)


def test_a_scene_with_nothing_to_average_is_absent_and_finite():
    term = losses.scene_mean(tensor([[2.0], [3.0]]), tensor([[T], [F]]))
    assert (term.values.tolist(), term.present.tolist()) == ([2, 0], [T, F])


SIMILARITY, PAIRED = tensor([[[0.5, 0.8, 1], [0.1, 0.2, 1], [1, 1, -1]]]), tensor([[T, T, F]])


def test_similarities_are_cosines_of_clicks_with_texts():
    cosines = losses.similarities(tensor([[[3.0, 4], [0, 2]]]), tensor([[[5.0, 0], [0, -1]]]))
    assert cosines.flatten().tolist() == approx([0.6, -0.8, 0, -1])


def test_contrastive_averages_both_directions():
    gaps = [0.8 - 0.5, 0.1 - 0.2, 0.1 - 0.5, 0.8 - 0.2]  # the wrong choice less the right one: two rows, two columns
    expected = sum(log(1 + exp(2 * gap)) for gap in gaps) / 4
    assert losses.contrastive(SIMILARITY, PAIRED, tensor(2.0)).values.item() == approx(expected)


def test_ranking_compares_within_a_texts_column():
    assert losses.ranking(SIMILARITY, PAIRED).values.item() == approx(0.8 - 0.2)


def test_class_distillation_teaches_the_text_only():
    text, click = (tensor([rows], requires_grad=True) for rows in ([[L3, 0], [9, 9]], [[-L3, L3], [0, 0]]))
    term = losses.class_distillation(text, click, tensor([[T, F]]))
    assert term.values.item() == approx((-log(3 / 4) / 4 - 3 * log(1 / 4) / 4 + log(2)) / 2)
    term.values.backward()
    assert click.grad is None
    assert text.grad.flatten().tolist() == approx([(3 / 4 - 1 / 4) / 2, (1 / 2 - 3 / 4) / 2, 0, 0])


def test_mask_distillation_takes_the_surest_tenth():
    clicked, generic = torch.full((1, 3, 30), -5.0), torch.full((1, 3, 30), 7.0)
    clicked[0, 0, 3], clicked[0, 1, 8], clicked[0, 0, 9] = L3, 0, -1  # 29 superpoints give two places
    clicked[0, 2], clicked[0, 0, 29] = 9, 9  # padding
    generic[0, 0, 3], generic[0, 1, 8] = 0, L3
    term = losses.mask_distillation(generic, clicked, tensor([[T, T, F]]), torch.arange(30)[None] < 29)
    assert term.values.item() == approx((log(2) - (log(3 / 4) + log(1 / 4)) / 2) / 2)


def test_the_releases_matching():
    # A cheaper query that is outside; a tie; no query inside; one query inside.
    costs = tensor([[[0.0, 1, 0, 5], [2, 1, 0, 9], [1, 2, 0, 0]]])
    allowed = tensor([[[F, T, F, F], [T, T, F, T], [T, T, F, F]]])
    matches = match_inside(costs, allowed)
    assert matches.tolist() == [[2, -1, -1, 1]]
    assert by_query(matches, 3).tolist() == [[-1, 3, 0]]


@pytest.mark.parametrize("seed", range(3))
def test_hungarian_matching_is_the_cheapest_of_all(seed):
    costs = torch.rand(1, 6, 4, generator=torch.Generator().manual_seed(seed))
    costs[0, 1] = -9
    queries, masks = [0, 2, 3, 4, 5], [0, 1, 3]
    best = min(permutations(queries, 3), key=lambda rows: costs[0, rows, masks].sum())
    matches = match_hungarian(costs, torch.arange(6)[None] != 1, torch.arange(4)[None] != 2)
    assert matches.tolist() == [[best[0], best[1], -1, best[2]]]


def test_a_corrective_click_lands_deep_in_the_error():
    distances, neighbours = (torch.arange(9.0)[:, None] - torch.arange(9.0)).abs().sort(stable=True)
    errors = tensor([[[0, -1, 0, 1, 1, 1, 1, 1, 0], [0, -1, -1, -1, 0, 0, 1, 0, 0], [0] * 9]], dtype=torch.int8)
    clicks, negative = deepest_error(errors, neighbours[None, :, 1:], distances[None, :, 1:])
    assert (clicks.tolist(), negative[0, :2].tolist()) == ([[5, 2, -1]], [T, F])
