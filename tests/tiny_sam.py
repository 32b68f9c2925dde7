"""A tiny SAM with random weights, and stand-ins for SAM and for a teacher that know the traced room by its colours."""

import numpy as np
import torch
from captured import COLORS

from sceneseg.vision.sam import SamSettings
from sceneseg.vision.teachers import Masks

NAMES = ["wall", "cabinet", "stool", "bookshelf", "box"]
ANY_MASK = SamSettings(side=64, grid=3, least_quality=-9, least_stability=0)


def write_sam(folder, side=64):
    from transformers import SamConfig, SamModel

    torch.manual_seed(0)
    sizes = {"image_size": side, "patch_size": 16}
    vision = {"hidden_size": 16, "output_channels": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "mlp_dim": 16}
    vision |= {"window_size": 2, "global_attn_indexes": [1], "num_pos_feats": 8, "initializer_range": 0.3}
    decoder = {"hidden_size": 16, "mlp_dim": 16, "num_attention_heads": 2, "iou_head_hidden_dim": 16}
    parts = {"vision_config": vision | sizes, "prompt_encoder_config": {"hidden_size": 16} | sizes}
    SamModel(SamConfig(**parts, mask_decoder_config=decoder, initializer_range=0.3)).save_pretrained(folder)
    return folder


def boxes_in(image):
    """int [H, W]: the box whose hue each pixel has."""
    return (image.astype(float) @ (COLORS / np.linalg.norm(COLORS, axis=1, keepdims=True)).T).argmax(2)


class ColorSam:
    settings = SamSettings(side=96)

    def everything(self, image):
        boxes = boxes_in(image)
        return (255 * (boxes == np.unique(boxes)[:, None, None])).astype(np.uint8)


class ColorTeacher:
    key = space = "colours"

    def __init__(self):
        self.calls = 0

    def segment(self, image):
        self.calls += 1
        embeddings = (np.eye(len(NAMES)) + 1)[np.unique(boxes_in(image))] / np.sqrt(8)
        return Masks(ColorSam().everything(image), embeddings.astype(np.float32), embeddings.argmax(1)[:, None])

    def classify(self, embeddings, evidence, names):
        return np.array([[NAMES[box] in name for name in names] for box in evidence[:, 0]], np.float32)


def write_sam2(folder):
    from transformers import Sam2Config, Sam2Model

    torch.manual_seed(0)
    widths = [8, 16, 32, 64]
    backbone = {"model_type": "sam2_hiera_det_model", "hidden_size": 8, "embed_dim_per_stage": widths}
    backbone |= {"blocks_per_stage": [1, 1, 2, 1], "global_attention_blocks": [3]}
    vision = {"backbone_config": backbone, "backbone_channel_list": widths[::-1], "fpn_hidden_size": 16}
    vision |= {"model_type": "sam2_vision_model", "backbone_feature_sizes": [[64, 64], [32, 32], [16, 16]]}
    decoder = {"hidden_size": 16, "mlp_dim": 16, "num_attention_heads": 2, "iou_head_hidden_dim": 16}
    parts = {"vision_config": vision, "prompt_encoder_config": {"hidden_size": 16, "image_size": 256}}
    Sam2Model(Sam2Config(**parts, mask_decoder_config=decoder, initializer_range=0.3)).save_pretrained(folder)
    return folder
