"""The shortcuts taken without gradients give what torch's own operators give with them."""

from dataclasses import replace

import pytest
import torch
from voxel_sets import relative_error

from sceneseg.network import cpu_inference
from sceneseg.network.config import DEFAULT, PAPER
from sceneseg.network.decoder import CHUNK, Decoder, Queries


@pytest.mark.parametrize("count", [cpu_inference.FEWEST_ROWS, 301])
def test_attention_over_the_visible_keys_alone(count):
    torch.manual_seed(count)
    queries, keys, values = (torch.randn(1, rows, 4, 8).transpose(1, 2) for rows in (count, 200, 200))
    visible = torch.randint(10, (1, count, 1)) == torch.arange(200) // 20
    visible[0, ::17] = True
    expected = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, visible[:, None])
    with torch.no_grad():
        assert cpu_inference.applies(queries)
        assert relative_error(cpu_inference.attend(queries, keys, values, visible), expected) < 1e-6


@pytest.mark.parametrize("architecture", [replace(DEFAULT, layers=1, prompts_attend=False), replace(PAPER, layers=1)])
def test_the_decoder_answers_alike_with_and_without_gradients(architecture):
    torch.manual_seed(0)
    decoder, count = Decoder(architecture).eval(), CHUNK + 150
    features, anchors = torch.randn(1, count, architecture.channels[0]), torch.arange(count)[None]
    groups = torch.zeros_like(anchors) if architecture.joint_queries else None
    queries, centers = Queries(features, anchors, groups, unified=CHUNK + 20), torch.randn(1, count, 3)
    answers = []
    for gradients in (False, True):
        with torch.set_grad_enabled(gradients):
            answers += decoder(decoder.make_memory(features, torch.ones(1, count), centers), queries)
    assert relative_error(answers[0].hidden, answers[1].hidden) < 1e-4
    assert relative_error(answers[0].masks, answers[1].masks) < 1e-4
