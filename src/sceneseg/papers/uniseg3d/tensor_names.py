"""The tensors of the released UniSeg3D and OneFormer3D checkpoints, under our names and layouts."""

import re
from collections.abc import Mapping

from torch import Tensor

BACKBONE_PREFIXES = ("input_conv.", "unet.", "output_layer.")

_RENAMES = [
    (r"^input_conv\.0\.weight$", "backbone.stem"),
    (r"^output_layer\.0\.", "backbone.norm."),
    (r"^unet\.", "backbone.top."),
    (r"(?<=\.)u\.", "inner."),
    (r"blocks_tail\.block", "tail."),
    (r"blocks\.block", "head."),
    (r"conv_branch\.0\.", "first.norm."),
    (r"conv_branch\.2\.", "first."),
    (r"conv_branch\.3\.", "second.norm."),
    (r"conv_branch\.5\.", "second."),
    (r"i_branch\.0\.", "shortcut."),
    (r"\.deconv\.0\.", ".up.norm."),
    (r"\.deconv\.2\.", ".up."),
    (r"\.conv\.0\.", ".down.norm."),
    (r"\.conv\.2\.", ".down."),
    (r"^decoder\.input_proj\.", "decoder.to_memory."),
    (r"^decoder\.query_proj\.", "decoder.to_query."),
    (r"^decoder\.x_mask\.", "decoder.to_mask_features."),
    (r"cross_attn_layers\.(\d+)\.", r"layers.\1.to_scene."),
    (r"self_attn_layers\.(\d+)\.", r"layers.\1.to_queries."),
    (r"attn\.out_proj\.", "out."),
    (r"ffn_layers\.(\d+)\.net\.0\.", r"layers.\1.feed.0."),
    (r"ffn_layers\.(\d+)\.net\.3\.", r"layers.\1.feed.2."),
    (r"ffn_layers\.", "layers."),
    (r"^decoder\.out_norm\.", "decoder.norm."),
    (r"^decoder\.cls_proj\.", "instance_head.embed."),
    (r"^decoder\.cls_proj_sem\.", "semantic_head.embed."),
    (r"^decoder\.mask_pooling_proj\.", "instance_head.pool."),
    (r"^decoder\.mask_pooling_proj_sem\.", "semantic_head.pool."),
    (r"^decoder\.out_cls\.0\.", "instance_head.hidden.0."),
    (r"^decoder\.out_cls\.2\.", "instance_head.out."),
    (r"^decoder\.out_sem\.", "semantic_head.out."),
    (r"^type_embedding\.weight$", "tasks"),
    (r"^pred_iou_proj\.", "iou_head."),
    (r"^lang\.Mlp\.fc1\.", "text_adapter.0."),
    (r"^lang\.Mlp\.fc2\.", "text_adapter.2."),
]
_NOT_THE_NETWORK = ("criterion.", "lang.text_encoder.")


def convert(released: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Our state dict, less the class tables. Kernels may be [out, k, k, k, in] or [k, k, k, in, out]."""
    outputs_last = tuple(released["input_conv.0.weight"].shape[:3]) == (3, 3, 3)
    state = {}
    for name, tensor in released.items():
        if name.startswith(_NOT_THE_NETWORK):
            continue
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        if tensor.ndim == 5:
            tensor = _kernel(tensor.movedim(-1, 0) if outputs_last else tensor)
        if packed := re.fullmatch(r"(.*)attn\.in_proj_(weight|bias)", name):
            for part, rows in zip(("query", "key", "value"), tensor.chunk(3), strict=True):
                state[f"{packed[1]}{part}.{packed[2]}"] = rows
        else:
            state[name] = tensor
    return state


def _kernel(weight: Tensor) -> Tensor:
    """From [out, k, k, k, in]."""
    if weight.shape[1] == 1:
        # spconv reads a 1x1x1 kernel's buffer as [in, out], whatever its shape says.
        return weight.reshape(weight.shape[4], weight.shape[0]).T
    return weight.flatten(1, 3).permute(1, 2, 0)
