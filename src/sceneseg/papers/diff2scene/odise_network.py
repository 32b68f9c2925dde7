"""The trained parts of ODISE (Xu et al. 2023), and reading them from its released checkpoints.

Mask2Former's two decoders come from transformers. Stable Diffusion and CLIP are frozen, and are not in the checkpoints.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.core.errors import SceneSegError
from sceneseg.io.pickles import load_arrays
from sceneseg.network.folder import CONFIG, model_folder, read_settings
from sceneseg.network.model import read_weights, write_folder

KIND = "odise"
STRIDES = (4, 8, 16, 32)  # of the feature levels
TAP_LEVELS = (0, 1, 3, 3, 2, 1, 1, 0)  # the level that each of the eight taps joins


@dataclass(frozen=True)
class OdiseShape:
    """The defaults are the released label model."""

    taps: Sequence[int] = (512, 512, 2560, 1920, 960, 640, 512, 512)  # channels
    features: int = 512
    width: int = 256
    queries: int = 100
    encoder_layers: int = 6
    decoder_layers: int = 9
    encoder_hidden: int = 1024
    decoder_hidden: int = 2048
    clip: int = 768
    context: Sequence[int] = (77, 768)  # Stable Diffusion's text tokens and their width
    time: int = 1280
    captions: bool = False  # trained on captions: a two-way object head in place of the null embedding


class _Gated(nn.Module):
    """A linear map of an image's embedding, plus a learned table, let through by a learned gate."""

    def __init__(self, inputs: int, tokens: int, width: int, gate: Sequence[int]) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, width)
        self.table, self.gate = nn.Parameter(torch.zeros(1, tokens, width)), nn.Parameter(torch.zeros(*gate))

    def forward(self, embedding: Tensor) -> Tensor:
        return self.gate.tanh() * (self.linear(embedding)[:, None] + self.table)


def _normed(inputs: int, outputs: int, size: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.GroupNorm(32, outputs))


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        middle = outputs // 4
        self.conv1, self.conv2, self.conv3 = (
            _normed(inputs, middle),
            _normed(middle, middle, 3),
            _normed(middle, outputs),
        )
        self.shortcut = nn.Identity() if inputs == outputs else _normed(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return (self.conv3(self.conv2(self.conv1(x).relu()).relu()) + self.shortcut(x)).relu()


class OdiseNetwork(nn.Module):
    def __init__(self, shape: OdiseShape) -> None:
        from transformers.models.mask2former import modeling_mask2former as mask2former

        super().__init__()
        self.shape, width = shape, shape.width
        self.caption = _Gated(shape.clip, shape.context[0], shape.context[1], (1, *shape.context))
        self.time = _Gated(shape.clip, 1, shape.time, (shape.time,))
        self.projections = nn.ModuleList(_Bottleneck(channels, shape.features) for channels in shape.taps)
        config = mask2former.Mask2FormerConfig(
            feature_size=width,
            mask_feature_size=width,
            hidden_dim=width,
            encoder_feedforward_dim=shape.encoder_hidden,
            dim_feedforward=shape.decoder_hidden,
            encoder_layers=shape.encoder_layers,
            decoder_layers=shape.decoder_layers + 1,  # it counts the prediction before the first layer
            num_queries=shape.queries,
        )
        self.pixels = mask2former.Mask2FormerPixelDecoder(config, [shape.features] * len(STRIDES))
        self.queries = mask2former.Mask2FormerTransformerModule(width, config)
        self.pool = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        layers = [layer for _ in range(3) for layer in (nn.Linear(width, width), nn.ReLU())]
        self.embed = nn.Sequential(nn.LayerNorm(width), *layers[:-1])
        self.logit_scale = nn.Parameter(torch.zeros(()))
        self.text = nn.Linear(shape.clip, width)
        if shape.captions:
            self.is_object = nn.Linear(width, 2)
        else:
            self.null = nn.Parameter(torch.zeros(1, shape.clip))

    def project(self, taps: Sequence[Tensor], side: int) -> list[Tensor]:
        """The four feature levels of a window that is `side` pixels wide."""
        levels: list[list[Tensor]] = [[] for _ in STRIDES]
        for tap, projection, level in zip(taps, self.projections, TAP_LEVELS, strict=True):
            levels[level].append(projection(functional.interpolate(tap.float(), side // STRIDES[level])))
        return [torch.stack(parts).sum(0) for parts in levels]

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """For one image: mask logits [Q, H/4, W/4], unit class embeddings [Q, width], and [Q] for `classify`."""
        pixels = self.pixels(levels)
        decoded = self.queries(pixels.multi_scale_features, pixels.mask_features)
        masks, queries = decoded.masks_queries_logits[-1][0], decoded.intermediate_hidden_states[-1][:, 0]
        inside = (masks > 0).flatten(1).float()
        pooled = inside @ pixels.mask_features[0].flatten(1).T / (inside.sum(1, keepdim=True) + 1e-8)
        embeddings = functional.normalize(self.embed(queries + self.pool(pooled)), dim=1)
        objects = self.is_object(queries).softmax(1)[:, 0] if self.shape.captions else torch.ones_like(queries[:, 0])
        return masks, embeddings, objects

    def classify(self, embeddings: Tensor, texts: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for CLIP's `texts` [Q, T], and for "no object" [Q, 1]; minus infinity in the caption model."""
        targets = texts if self.shape.captions else torch.cat([texts, self.null])
        logits = self.logit_scale.exp().clamp(max=100) * embeddings @ functional.normalize(self.text(targets), dim=1).T
        return logits[:, : len(texts)], torch.full_like(logits[:, :1], -torch.inf) if self.shape.captions else logits[
            :, -1:
        ]


_EXTRACTOR, _PIXELS = r"^backbone\.feature_extractor\.", r"^sem_seg_head\.pixel_decoder\."
_PREDICTOR, _LAYER = r"^sem_seg_head\.predictor\.", r"queries.decoder.layers.\1."
# Applied in order, each to the result of the last.
_RENAMES = (
    (_EXTRACTOR + "clip_project", "caption"),
    (_EXTRACTOR + "time_embed_project", "time"),
    (_EXTRACTOR + "alpha_cond$", "caption.gate"),
    (_EXTRACTOR + "alpha_cond_time_embed", "time.gate"),
    (r"\.positional_embedding", ".table"),
    (r"^backbone\.feature_projections\.(\d)\.0", r"projections.\1"),
    (r"(conv\d|shortcut|adapter_1|layer_1)\.weight", r"\1.0.weight"),
    (r"(conv\d|shortcut|adapter_1|layer_1)\.norm", r"\1.1"),
    (_PIXELS + r"(transformer\.)?", "pixels."),
    (r"^pixels\.input_proj", "pixels.input_projections"),
    (r"^pixels\.mask_features", "pixels.mask_projection"),
    (r"\.norm1\.", ".self_attn_layer_norm."),
    (r"\.norm2\.", ".final_layer_norm."),
    (r"\.linear(\d)\.", r".fc\1."),
    (_PREDICTOR + r"transformer_cross_attention_layers\.(\d+)\.multihead_attn", _LAYER + "cross_attn"),
    (_PREDICTOR + r"transformer_cross_attention_layers\.(\d+)\.norm", _LAYER + "cross_attn_layer_norm"),
    (_PREDICTOR + r"transformer_self_attention_layers\.(\d+)\.norm", _LAYER + "self_attn_layer_norm"),
    (_PREDICTOR + r"transformer_ffn_layers\.(\d+)\.norm", _LAYER + "final_layer_norm"),
    (_PREDICTOR + r"transformer_(?:self_attention|ffn)_layers\.(\d+)\.", _LAYER),
    (_PREDICTOR + "query_feat", "queries.queries_features"),
    (_PREDICTOR + "query_embed", "queries.queries_embedder"),
    (_PREDICTOR + "level_embed", "queries.level_embed"),
    (_PREDICTOR + "decoder_norm", "queries.decoder.layernorm"),
    (_PREDICTOR + r"mask_embed\.layers\.(\d)", r"queries.decoder.mask_predictor.mask_embedder.\1.0"),
    (_PREDICTOR + "class_embed", "is_object"),
    (_PREDICTOR + r"post_mask_embed\.", ""),
    (r"^pool_proj", "pool"),
    (r"^mask_embed\.0", "embed.0"),
    *((rf"^mask_embed\.1\.layers\.{layer}", f"embed.{2 * layer + 1}") for layer in range(3)),
    (r"^(category|word)_head\.text_proj", "text"),
    (r"^category_head\.null_embed", "null"),
)


def _renamed(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    state: dict[str, Tensor] = {}
    for key, array in arrays.items():
        if not key.startswith(("backbone.", "sem_seg_head.", "category_head.", "word_head.")):
            continue  # such as the loss's class weights
        for pattern, replacement in _RENAMES:
            key = re.sub(pattern, replacement, key)
        if ".self_attn.in_proj_" in key:
            parts = zip("qkv", torch.tensor(array).float().chunk(3), strict=True)
            state |= {key.replace("in_proj_", f"{name}_proj."): part for name, part in parts}
        else:
            state[key] = torch.tensor(array).float()
    return state


def _shape_of(state: Mapping[str, Tensor]) -> OdiseShape:
    def layers(prefix: str) -> int:
        return sum(key.startswith(prefix) and key.endswith("fc1.bias") for key in state)

    return OdiseShape(
        taps=tuple(state[f"projections.{tap}.conv1.0.weight"].shape[1] for tap in range(len(TAP_LEVELS))),
        features=len(state["projections.0.conv3.0.weight"]),
        width=len(state["text.weight"]),
        queries=len(state["queries.queries_features.weight"]),
        encoder_layers=layers("pixels."),
        decoder_layers=layers("queries."),
        encoder_hidden=len(state["pixels.encoder.layers.0.fc1.bias"]),
        decoder_hidden=len(state["queries.decoder.layers.0.fc1.bias"]),
        clip=state["text.weight"].shape[1],
        context=tuple(state["caption.gate"].shape[1:]),
        time=len(state["time.gate"]),
        captions="is_object.weight" in state,
    )


def import_odise(path: Path) -> OdiseNetwork:
    """From ODISE's label or caption checkpoint. No code in the file is run."""
    state = _renamed(load_arrays(path))
    try:
        network = OdiseNetwork(_shape_of(state))
        missing = network.load_state_dict(state, strict=False).missing_keys
        if missing:
            raise KeyError(missing[0])
    except (KeyError, IndexError, TypeError, RuntimeError) as error:
        cause = f"it has no weights for {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise SceneSegError(
            f"{path} is not an ODISE checkpoint: {cause}. Give odise_label_coco_50e-b67d2efc.pth."
        ) from error
    return network


def save_odise(network: OdiseNetwork, folder: Path) -> None:
    write_folder(folder, KIND, {"shape": asdict(network.shape), "licence": "CC BY-NC-SA 4.0"}, network)


def load_odise(path: Path) -> OdiseNetwork:
    """From a released checkpoint, or from a folder that `save_odise` wrote."""
    if path.is_file():
        return import_odise(path)
    settings = read_settings(model_folder(path), KIND)
    try:
        network = OdiseNetwork(OdiseShape(**settings["shape"]))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SceneSegError(f"{path / CONFIG} does not describe ODISE ({error!r}).") from error
    read_weights(path, network)
    return network
