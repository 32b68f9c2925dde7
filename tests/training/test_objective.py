"""The batched, padded objective against the release's loss written out plainly, one scene and object at a time."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from labelled import CLASSES, box_room
from tiny_training import SMALL, with_pseudo_mask
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import cross_entropy, normalize

from sceneseg.network.config import PAPER as ARCHITECTURE
from sceneseg.network.config import ModelConfig
from sceneseg.network.inputs import Cloud
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.papers.uniseg3d.checkpoints import set_class_table
from sceneseg.training.example import majority, make_example
from sceneseg.training.objective import Objective
from sceneseg.training.recipe import PAPER, Sampling
from sceneseg.training.targets import draw_targets, sample_queries

CONFIG = ModelConfig(replace(ARCHITECTURE, **SMALL, text_width=8), CLASSES, ("wall", "floor"), None, "", "")


def embed(texts):
    return np.array([np.random.default_rng(len(text)).normal(size=8) for text in texts], np.float32)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = UniSeg3D(CONFIG).eval()
    set_class_table(network, 0.02 * np.random.default_rng(0).normal(size=(4, 1, 8)), CONFIG.things)
    for module in network.backbone.modules():  # so that superpoints differ from the start
        if hasattr(module, "running_var"):
            module.running_var.fill_(0.2)
    return network


@pytest.fixture(scope="module")
def examples():
    """The second room has fewer superpoints, objects and sentences."""
    first, second = with_pseudo_mask(box_room(0)), box_room(1)
    gone = second.instance == 0
    second = replace(
        second,
        semantic=np.where(gone, -1, second.semantic),
        superpoints=np.where(gone, 0, second.superpoints),
        descriptions=second.descriptions[2:],
    )
    return [make_example(room, None, CONFIG.stuff) for room in (first, second)]


def batch_of(examples, seeds, recipe=PAPER):
    scenes = [(examples[k], Cloud.of(examples[k].surface, "cpu"), np.random.default_rng(k + 10)) for k in seeds]
    return draw_targets(scenes, CONFIG, recipe, embed, 0)


def dice(logits, truth):
    return 1 - (2 * (logits.sigmoid() * truth).sum() + 1) / (logits.sigmoid().sum() + truth.sum() + 1)


def average(values):
    return sum(values) / len(values) if values else 0


def match(masks, truths, sources, taken, class_costs=None):
    """Each true mask's query: the cheapest of those that come from inside it."""
    pairs = {}
    for number, truth in enumerate(truths):
        inside = [q for q, source in enumerate(sources) if truth[source] and q not in taken]
        costs = {q: bce(masks[q], truth) + dice(masks[q], truth) for q in inside}
        if costs:
            pairs[number] = min(costs, key=lambda q: costs[q] + (0 if class_costs is None else class_costs[q, number]))
    return pairs


def plain_loss(network, targets):
    memory, terms = network.encode(targets.batch), defaultdict(float)
    sources, labels, clicks = targets.queries[0], targets.labels[0], targets.clicks[..., None]
    truths = [(targets.owner[0] == number).float() for number in range(len(labels))]
    fakes = [(targets.pseudo[0] == number).float() for number in range(targets.pseudo.max() + 1)]
    queries = network.unified_queries(memory, targets.queries), network.click_queries(memory, clicks, clicks < 0)
    sets = [network.decoder(memory, q, every_layer=True) for q in (*queries, network.text_queries(targets.sentences))]
    assert len(sets[0]) == SMALL["layers"] + 1
    for unified, click, text in zip(*sets, strict=True):
        weight = 4 if unified is sets[0][-1] else 1
        masks, logits = unified.masks[0], network.instance_head(unified, memory)[0]
        real = match(masks, truths, sources, (), -0.5 * logits.softmax(1)[:, labels])
        fake = match(masks, fakes, sources, real.values())
        wanted = torch.full((len(sources),), 2)
        wanted[list(real.values())], wanted[list(fake.values())] = labels[list(real)], -100
        terms["class"] += 0.5 * cross_entropy(logits, wanted, torch.tensor([1, 1, 0.1]))
        terms["mask"] += average(
            [bce(masks[q], truths[k]) + weight * dice(masks[q], truths[k]) for k, q in real.items()]
        )
        terms["pseudo"] += average(
            [0.1 * bce(masks[q], fakes[k]) + 0.4 * dice(masks[q], fakes[k]) for k, q in fake.items()]
        )
        pairs = [(q, truths[k] > 0) for k, q in real.items()] + [(q, fakes[k] > 0) for k, q in fake.items()]
        ious = {q: ((masks[q] >= 0) & truth).sum() / ((masks[q] >= 0) | truth).sum() for q, truth in pairs}
        terms["iou"] += 0.1 * average([(network.predict_iou(unified)[0, q] - iou) ** 2 for q, iou in ious.items()])
        for name, answer, objects in (("click", click, targets.clicked[0]), ("text", text, targets.described[0])):
            rows = zip(answer.masks[0], network.instance_head(answer, memory)[0], objects, strict=True)
            parts = [
                0.5 * cross_entropy(c, labels[k]) + bce(m, truths[k]) + weight * dice(m, truths[k]) for m, c, k in rows
            ]
            terms[name] += 0.1 * average(parts)

    semantic = network.semantic_head(unified, memory)[0, :, :-1]
    terms["semantic"] = 0.2 * cross_entropy(semantic, targets.semantic[0, sources], ignore_index=-1)
    partners = [targets.clicked[0].tolist().index(number) for number in targets.described[0]]
    cosines, order = normalize(click.hidden[0, partners]) @ normalize(text.hidden[0]).T, torch.arange(len(partners))
    terms["contrastive"] = 0.1 * (cross_entropy(2.659 * cosines, order) + cross_entropy(2.659 * cosines.T, order)) / 2
    terms["ranking"] = 0.1 * sum(max(0, cosines[i, j] - cosines[j, j]) for i in order for j in order)
    teacher = network.instance_head(click, memory)[0, partners].sigmoid()
    terms["click_to_text"] = 0.1 * bce(network.instance_head(text, memory)[0], teacher)
    assert len(real) == len(labels)
    best, which = click.masks[0].max(0)
    surest = best.topk(len(best) // 10).indices
    taught = [bce(masks[real[int(targets.clicked[0, which[j]])], j], best[j].sigmoid()) for j in surest]
    terms["click_to_generic"] = 0.1 * average(taught)
    return {name: float(value) for name, value in terms.items()}


@torch.no_grad()
def test_every_term_of_a_padded_batch(network, examples):
    terms = Objective(network, PAPER.losses)(batch_of(examples, [0, 1]))
    for scene in (0, 1):
        expected = plain_loss(network, batch_of(examples, [scene]))
        assert {name: term.values[scene].item() for name, term in terms.items()} == pytest.approx(expected, rel=2e-4)
    assert all(term.values[0] > 0 for term in terms.values())
    assert terms["pseudo"].present.tolist() == [True, False]


@pytest.mark.parametrize("matching", ["inside", "hungarian", "every"])
def test_a_room_without_labels_has_a_finite_loss(matching, network):
    room = box_room()
    example = make_example(replace(room, semantic=np.full_like(room.semantic, -1)), None, CONFIG.stuff)
    terms = Objective(network, replace(PAPER.losses, matching=matching))(batch_of([example], [0]))
    gradients = torch.autograd.grad(sum(term.values for term in terms.values()), network.backbone.stem)
    assert gradients[0].isfinite().all()
    assert {name for name, term in terms.items() if term.present} == {"class", "iou"}


def test_a_superpoint_needs_more_than_half_of_its_points():
    groups, labels = np.array([0, 0, 0, 1, 1, 2, 2, 2]), np.array([4, 4, 1, 2, 3, -1, -1, 0])
    assert majority(groups, labels, 4).tolist() == [4, -1, -1, -1]


def test_queries_are_half_to_all_of_the_superpoints(examples):
    count = len(examples[0].sizes)
    drawn = [sample_queries(examples[0], Sampling(), np.random.default_rng(seed)) for seed in range(200)]
    assert all(len(set(queries)) == len(queries) for queries in drawn)
    assert (min(map(len, drawn)), max(map(len, drawn))) == (count // 2, count - 1)
    assert len(sample_queries(examples[0], Sampling(most_queries=7), np.random.default_rng(0))) == 7


def test_each_object_gets_one_click_on_it_and_one_sentence(examples):
    targets = batch_of(examples, [0])
    assert sorted(targets.clicked[0].tolist()) == sorted(targets.described[0].tolist()) == [0, 1, 2]
    assert targets.owner[0, targets.clicks[0]].tolist() == targets.clicked[0].tolist()
