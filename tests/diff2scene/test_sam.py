from dataclasses import replace

import numpy as np
import pytest
import torch
from captured import room_surface, shots
from PIL import Image
from tiny_sam import ANY_MASK, ColorSam, write_sam2

from sceneseg.core.errors import SceneSegError
from sceneseg.papers.diff2scene.sam_teacher import SamTeacher
from sceneseg.papers.uniseg3d.sam3d import label_points, merge_clouds, pseudo_masks
from sceneseg.vision.sam import Sam

IMAGE = shots().colors[2]


def test_box_masks_are_those_of_transformers(sam_folder):
    from transformers import SamModel

    sam, image = Sam(sam_folder, "cpu", ANY_MASK), np.array(Image.fromarray(IMAGE).resize((64, 64)))
    sam.dtype, boxes = torch.float32, np.array([[0.1, 0.2, 0.6, 0.9], [0.5, 0.0, 1.0, 0.5]])
    pixels = torch.tensor((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        said = SamModel.from_pretrained(sam_folder)(
            pixels, input_boxes=torch.tensor(64 * boxes)[None].float(), multimask_output=False
        )
    expected = 255 * said.pred_masks[0, :, 0].sigmoid().numpy()
    assert expected.std() > 5
    np.testing.assert_allclose(sam.inside(image, boxes), expected, atol=1)


def test_masks_span_the_image_at_any_size_and_are_cached(sam_folder):
    settings = replace(ANY_MASK, side=128)
    masks = Sam(sam_folder, "cpu", settings).everything(IMAGE)
    assert len(masks) and masks.shape[1:] == (24, 32)
    again = Sam(sam_folder, "cpu", settings)
    np.testing.assert_array_equal(again.everything(IMAGE), masks)
    assert "network" not in vars(again)
    assert Sam(sam_folder, "cpu", replace(settings, least_quality=99)).everything(IMAGE).shape == (0, 24, 32)


def test_a_folder_that_is_not_sam_is_refused(clip_folder):
    with pytest.raises(SceneSegError, match="does not hold a whole SamModel"):
        Sam(str(clip_folder), "cpu", ANY_MASK).everything(IMAGE)


def test_the_teacher_embeds_each_mask_from_its_own_pixels(sam_folder, clip_folder):
    teacher = SamTeacher(sam_folder, clip_folder, "cpu")
    teacher.sam = ColorSam()
    found = teacher.segment(IMAGE)
    np.testing.assert_allclose(np.linalg.norm(found.embeddings, axis=1), 1, atol=1e-5)
    assert (found.embeddings @ found.embeddings.T)[np.triu_indices(len(found.masks), 1)].max() < 0.9999
    probabilities = teacher.classify(found.embeddings, found.evidence, ["chair", "table", "wall"])
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)


def _strip(start, stop, group):
    xyz = np.stack(np.meshgrid(np.arange(start, stop), np.arange(10), 0), -1).reshape(-1, 3) * 0.05
    return xyz, np.full(len(xyz), group)


@pytest.mark.parametrize(("overlap", "groups"), [(12, 1), (6, 2)])
def test_groups_merge_if_they_share_half_of_the_smaller(overlap, groups):
    merged = merge_clouds([_strip(0, 20, 0), _strip(20 - overlap, 50, 1), _strip(70, 74, 2)])
    labels = label_points(np.array([[0, 0, 0], [2.4, 0, 0], [3.6, 0, 0], [0, 2, 0]]), merged)
    assert labels.tolist() == [0, groups - 1, -1, -1]


@pytest.mark.parametrize("rendered", [False, True])
def test_pseudo_masks_recover_the_objects(rendered, sights):
    surface, boxes = room_surface()
    segments = pseudo_masks(surface, ColorSam(), None if rendered else sights.photos)
    for box in range(1, 5):
        said = segments == np.bincount(segments[(boxes == box) & (segments >= 0)]).argmax()
        assert (said & (boxes == box)).sum() / (said | (boxes == box)).sum() > 0.5


def test_sam_2_gives_the_masks_of_transformers(tmp_path):
    from transformers import Sam2Model

    sam = Sam(str(write_sam2(tmp_path)), "cpu", replace(ANY_MASK, side=256, same_mask=1))
    sam.dtype, image = torch.float32, np.array(Image.fromarray(IMAGE).resize((256, 256)))
    pixels = torch.tensor((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        said = Sam2Model.from_pretrained(tmp_path)(pixels, input_points=torch.tensor([[[[64.0, 128.0]]]]))
    scores, order = said.iou_scores[0, 0].sort(descending=True, stable=True)
    expected = 255 * said.pred_masks[0, 0, order].sigmoid().numpy()
    masks, quality = sam.at_points(image, np.array([[0.25, 0.5]]))
    assert expected.std() > 5
    np.testing.assert_allclose(masks, expected, atol=1)
    np.testing.assert_allclose(quality, scores, atol=1e-4)
