"""The same network with the same weights, on the libraries that the research code uses."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from sceneseg.network.decoder import Attention, Decoder
from sceneseg.network.layers import ActivatedConv
from sceneseg.network.unet import Block, Stage, UNet


def spconv_name(device: str) -> str | None:
    """The installed spconv for this device, if any."""
    name = "spconv" if device == "cpu" else "spconv_triton"
    return name if find_spec(name) else None


class SpconvUNet:
    def __init__(self, unet: UNet, library: str) -> None:
        self.unet, self.spconv = unet, import_module(f"{library}.pytorch")
        self.layers: dict[Tensor, nn.Module] = {}

    def __call__(self, features: Tensor, voxels: Tensor, extent: tuple[int, int, int]) -> Tensor:
        x = self.spconv.SparseConvTensor(features, voxels, list(extent), 1)
        x = self._layer(self.unet.stem, self.spconv.SubMConv3d, "same0")(x)
        return self.unet.norm(self._stage(self.unet.top, x, 0).features).relu_()

    def _layer(self, weight: Tensor, kind: Callable[..., Any], key: str, **options: int) -> nn.Module:
        if weight not in self.layers:
            size = round(len(weight) ** (1 / 3))
            layer = kind(*weight.shape[1:], size, bias=False, indice_key=key, **options).to(weight.device).eval()
            layer.weight.data = weight.permute(2, 0, 1).unflatten(1, (size,) * 3).contiguous()
            self.layers[weight] = layer
        return self.layers[weight]

    def _convolve(self, ours: ActivatedConv, x: Any, kind: Callable[..., Any], key: str, **options: int) -> Any:
        return self._layer(ours.weight, kind, key, **options)(x.replace_feature(ours.norm(x.features).relu_()))

    def _block(self, block: Block, x: Any, depth: int) -> Any:
        y = x
        for convolution in (block.first, block.second):
            y = self._convolve(convolution, y, self.spconv.SubMConv3d, f"same{depth}")
        return y.replace_feature(y.features + block.shortcut(x.features))

    def _stage(self, stage: Stage, x: Any, depth: int) -> Any:
        for block in stage.head:
            x = self._block(block, x, depth)
        if hasattr(stage, "inner"):
            y = self._convolve(stage.down, x, self.spconv.SparseConv3d, f"down{depth}", stride=2)
            y = self._stage(stage.inner, y, depth + 1)
            y = self._convolve(stage.up, y, self.spconv.SparseInverseConv3d, f"down{depth}")
            x = x.replace_feature(torch.cat([x.features, y.features], 1))
            for block in stage.tail:
                x = self._block(block, x, depth)
        return x


def _plain_attention(ours: Attention) -> nn.MultiheadAttention:
    plain = nn.MultiheadAttention(ours.out.in_features, ours.heads, device=ours.out.weight.device).eval()
    plain.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    plain.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias])
    plain.out_proj.load_state_dict(ours.out.state_dict())
    return plain.requires_grad_(False)


class PlainDecoder:
    """The paper's decoder on `nn.MultiheadAttention`, for one scene."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.attention = {part: _plain_attention(part) for part in decoder.modules() if isinstance(part, Attention)}

    def __call__(self, features: Tensor, queries: Tensor) -> Tensor:
        """Mask logits [Q, M] from superpoint features [M, F] and query features [Q, F]."""
        decoder = self.decoder
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            memory, mask_features = decoder.to_memory(features), decoder.to_mask_features(features)
            x = decoder.to_query(queries)
            for layer in decoder.layers:
                hidden = decoder.norm(x) @ mask_features.T < 0
                hidden &= ~hidden.all(1, keepdim=True)
                x = layer.to_scene.norm(x + self.attention[layer.to_scene](x, memory, memory, attn_mask=hidden)[0])
                x = layer.to_queries.norm(x + self.attention[layer.to_queries](x, x, x)[0])
                x = layer.norm(x + layer.feed(x))
            return decoder.norm(x) @ mask_features.T
