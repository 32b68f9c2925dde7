"""The `paper` configuration against the outputs of the authors' model."""

import numpy as np
import pytest
import torch
from parity import seeded_checkpoint

from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.io.read import read_scan
from sceneseg.network.config import PAPER, ModelConfig
from sceneseg.network.model import Model
from sceneseg.network.uniseg3d import UniSeg3D, join_queries
from sceneseg.papers.uniseg3d import inference as paper
from sceneseg.papers.uniseg3d.tensor_names import convert


@pytest.fixture(scope="module")
def expected(shared_data):
    return dict(np.load(shared_data / "parity/uniseg3d-expected.npz"))


@pytest.fixture(scope="module")
def encoded(shared_data, expected):
    config = ModelConfig(PAPER, tuple(SCANNET20), ("wall", "floor"), None, "seeded", "none")
    network = UniSeg3D(config).eval()
    table = torch.tensor(expected["class_table"])
    tables = {"semantic_head.table": table, "instance_head.table": table[2:]}
    network.load_state_dict(convert(seeded_checkpoint(shared_data)) | tables)
    scan = read_scan(shared_data / "rooms/dense/scene0000_00/scan.ply")
    xyz = scan.points.astype(np.float32)
    surface = Surface(xyz, scan.colors, np.zeros_like(xyz), expected["superpoints"].astype(np.int32), 0.02)
    return paper.encode(Model(config, network), surface)


def relative_error(ours, theirs):
    return np.abs(ours.detach().numpy() - theirs).max() / np.abs(theirs).max()


def test_network_outputs(encoded, expected):
    prediction, count = encoded.prediction, len(expected["semantic"])
    assert relative_error(encoded.memory.features[0], expected["superpoint_features"]) < 1e-4
    assert relative_error(prediction.masks, expected["mask_logits"][:count]) < 1e-4
    assert relative_error(paper.class_logits(encoded), expected["class_logits"][:count]) < 1e-4
    assert relative_error(prediction.semantic_logits, expected["semantic_logits"]) < 1e-4
    assert relative_error(prediction.iou, expected["predicted_iou"]) < 1e-4


def test_all_queries_in_one_pass(encoded, expected):
    network, memory = encoded.model.network, encoded.memory
    clicks = torch.tensor(expected["superpoints"][expected["click_points"]]).long()[None, :, None]
    parts = [
        network.unified_queries(memory, torch.arange(len(expected["semantic"]))[None]),
        network.click_queries(memory, clicks, clicks < 0),
        network.text_queries(torch.tensor(expected["sentence_embeddings"])[None]),
    ]
    [answer] = network.decoder(memory, join_queries(parts))
    assert relative_error(answer.masks[0], expected["mask_logits"]) < 1e-4
    assert relative_error(network.instance_head(answer, memory)[0], expected["class_logits"]) < 1e-4


def test_instances(encoded, expected):
    found = paper.instances(encoded)
    np.testing.assert_allclose(found.scores, expected["instance_scores"], atol=1e-4)
    np.testing.assert_array_equal(found.labels - 2, expected["instance_labels"])
    np.testing.assert_array_equal(found.dense(), expected["instance_masks"])


def test_semantic_and_panoptic(encoded, expected):
    found = paper.panoptic(encoded)
    np.testing.assert_array_equal(found.semantic, expected["semantic"])
    np.testing.assert_array_equal(paper.panoptic_classes(found, ("wall", "floor")), expected["panoptic_semantic"])
    ids = expected["panoptic_instance"]
    best_first = np.unique(-ids[ids >= 2], return_inverse=True)[1]  # the authors number things by rising score
    np.testing.assert_array_equal(found.owner >= 0, ids >= 2)
    np.testing.assert_array_equal(found.owner[ids >= 2], best_first)


def test_clicks_and_sentences(encoded, expected):
    for point, mask in zip(expected["click_points"], expected["click_masks"], strict=True):
        np.testing.assert_array_equal(paper.click(encoded, [point])[0], mask[expected["superpoints"]])
    for embedding, mask in zip(expected["sentence_embeddings"], expected["text_masks"], strict=True):
        np.testing.assert_array_equal(paper.refer(encoded, embedding) > paper.MASK_THRESHOLD, mask)
