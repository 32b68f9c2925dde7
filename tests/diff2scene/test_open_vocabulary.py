import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from captured import COLORS, room_scan, room_surface
from tiny_sam import ANY_MASK, NAMES, ColorSam, boxes_in
from tiny_training import dataset_of, write_small_default

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets import Room, open_dataset
from sceneseg.evaluation.run import evaluate
from sceneseg.papers.uniseg3d.detector import choose_boxes
from sceneseg.papers.uniseg3d.pointwise import PointFeatures, best_pairs
from sceneseg.training.example import majority
from sceneseg.vision.pooling import Patches


def count_hues(crops):
    counts = np.array([np.bincount(boxes_in(crop)[crop.max(2) > 110], minlength=5) for crop in crops])
    return Patches(np.zeros((len(crops), 1, 1)), np.zeros((len(crops), 1, 5)), counts)


class HueEncoder:
    """A crop's embedding counts its brightly coloured pixels by box."""

    image_tower = SimpleNamespace(
        size=16,
        grid=1,
        encode=count_hues,
        project=lambda _, counts: (counts * [0.01, 1, 1, 1, 1] / 256).astype(np.float32),
    )

    def embed_texts(self, names):
        return np.eye(len(COLORS), dtype=np.float32)[[NAMES.index(name) for name in names]]


class HueDetector(ColorSam):
    def boxes(self, image, names):
        corners = [np.argwhere(mask)[:, ::-1] for mask in self.inside(image, None)]
        return np.array([[*points.min(0), *points.max(0) + 1] for points in corners]) / np.tile(image.shape[1::-1], 2)

    def inside(self, image, boxes):
        return self.everything(image)


@pytest.mark.parametrize("stage", [1, 2])
def test_each_stage_names_the_true_masks(stage, sights):
    surface, boxes = room_surface()
    masks = majority(surface.superpoints, boxes, len(surface.sizes)) == np.arange(1, 5)[:, None]
    features = PointFeatures(sights, HueEncoder())
    if stage == 1:
        features.add_detections(HueDetector(), HueDetector(), NAMES)
    else:
        features.add_proposals(masks, np.ones(4))
    probabilities = features.classify(masks, NAMES[1:])
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-4)
    assert sorted(zip(*best_pairs(probabilities, 4), strict=True)) == [(k, k) for k in range(4)]


def test_boxes_are_sure_distinct_and_not_the_whole_image():
    rows = [(0.3, 0.3, 0.2, 0.2, 0.6), (0.31, 0.3, 0.2, 0.2, 0.9), (0.5, 0.5, 1, 0.9, 0.99), (0.8, 0.8, 0.1, 0.1, 0.39)]
    chosen = choose_boxes(np.array([*rows, (0.95, 0.5, 0.2, 0.2, 0.5)]))
    np.testing.assert_allclose(chosen, [[0.21, 0.2, 0.41, 0.4], [0.85, 0.4, 1, 0.6]])
    assert choose_boxes(np.array(rows[3:])).shape == (0, 4)


def write_detector(folder):
    import transformers as hf

    torch.manual_seed(0)
    swin = hf.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[2, 3, 4])
    bert = {
        "model_type": "bert",
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "vocab_size": 1100,
    }
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = hf.GroundingDinoConfig(
        backbone_config=swin, text_config=bert | {"intermediate_size": 8}, num_queries=3, **sizes
    )
    hf.GroundingDinoForObjectDetection(config).save_pretrained(folder)
    words = {"[PAD]": 0, "[UNK]": 100, "[CLS]": 101, "[SEP]": 102, "[MASK]": 103, ".": 1012, "stool": 5}
    hf.BertTokenizer(vocab=words).save_pretrained(folder)
    hf.GroundingDinoImageProcessorPil(size={"shortest_edge": 96, "longest_edge": 128}).save_pretrained(folder)
    return str(folder)


def test_evaluate_runs_both_stages_on_tiny_models(capture, sam_folder, clip_folder, tmp_path, monkeypatch):
    scan, boxes = room_scan()
    monkeypatch.setenv("SCENESEG_SAM_MODEL", sam_folder)
    monkeypatch.setenv("SCENESEG_DETECTOR_MODEL", write_detector(tmp_path / "detector"))
    monkeypatch.setattr("sceneseg.vision.sam.LIGHT", ANY_MASK)
    found = []
    monkeypatch.setattr(
        "sceneseg.papers.uniseg3d.detector.choose_boxes", lambda rows: found.append(choose_boxes(rows)) or found[-1]
    )

    def true_masks(scene):
        owner = majority(scene.working.row_superpoints, boxes, len(scene.working.surface.sizes))
        return owner == np.array([[1], [3]]), np.ones(2)

    monkeypatch.setattr("sceneseg.evaluation.open_vocabulary.class_free_masks", true_masks)
    rooms = dataset_of([Room("room", scan, ("wall", "stool"), boxes.clip(max=1), boxes - 1)])
    options = {"model": write_small_default(tmp_path / "model"), "image_model": clip_folder}
    report = evaluate(rooms, ["open-vocabulary-both"], frames=capture, **options)
    assert sum(map(len, found)) > 0
    assert report.tasks["open-vocabulary-both"].figures["map50"] == pytest.approx(0.5)  # two of four, none wrong
    with pytest.raises(SceneSegError, match="Give --frames"):
        evaluate(rooms, ["open-vocabulary"], **options)


def write_labelled_quads(path, **columns):
    """A strip of three quads over eight vertices, with these values on its faces."""
    path.parent.mkdir(parents=True)
    lines = ["ply", "format ascii 1.0", "element vertex 8", *(f"property float {axis}" for axis in "xyz")]
    lines += ["element face 3", "property list uchar int vertex_indices", *(f"property int {name}" for name in columns)]
    lines += ["end_header", *(f"{k // 2} {k % 2} 0" for k in range(8))]
    for face, values in enumerate(zip(*columns.values(), strict=True)):
        lines.append(" ".join(map(str, [4, *(2 * face + k for k in (0, 1, 3, 2)), *values])))
    path.write_text("\n".join(lines))


def test_replica_is_read_as_downloaded(tmp_path):
    write_labelled_quads(tmp_path / "room_0/habitat/mesh_semantic.ply", object_id=[4, 2, 9])
    objects = [
        {"id": 4, "class_name": "indoor-plant"},
        {"id": 2, "class_name": "floor"},
        {"id": 9, "class_name": "undefined"},
    ]
    (tmp_path / "room_0/habitat/info_semantic.json").write_text(json.dumps({"objects": objects}))
    [room] = open_dataset(tmp_path)
    assert (room.name, len(room.classes)) == ("room0", 51)
    assert [[*room.classes, None][k] for k in room.semantic[::2]] == ["indoor plant", "floor", "floor", None]
    assert room.instance[::2].tolist() == [4, -1, -1, 9]


def test_matterport_is_read_with_its_table_of_categories(tmp_path):
    write_labelled_quads(
        tmp_path / "17DR/region_segmentations/region3.ply", segment_id=[0, 1, 2], category_id=[2, 1, -1]
    )
    with pytest.raises(SceneSegError, match=r"lacks category_mapping\.tsv"):
        open_dataset(tmp_path)
    (tmp_path / "category_mapping.tsv").write_text("index\traw_category\tnyu40id\n1\tceiling\t22\n2\tarmchair\t5\n")
    [room] = open_dataset(tmp_path)
    assert (room.name, len(room.classes)) == ("17DR_region3", 21)
    assert [[*room.classes, None][k] for k in room.semantic[::2]] == ["chair", "chair", None, None]
