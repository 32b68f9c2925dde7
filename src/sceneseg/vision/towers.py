"""Fast twins of transformers' CLIP and SigLIP towers (see `reference`), in 8 or 16 bits where the hardware has them.

They are written out here because importing transformers takes longer than embedding a room, and because the last
attention must be split from the rest so that any mask can be pooled later.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.vision.checkpoints import Checkpoint
from sceneseg.vision.pooling import Patches
from sceneseg.vision.precision import Int8Product, Precision, Product

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_pytorch_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "quick_gelu": lambda x: functional.silu(1.702 * x) / 1.702,
}
# What transformers assumes where config.json is silent: heads, activation, epsilon.
_DEFAULTS = {
    ("siglip", "vision"): (12, "gelu_pytorch_tanh", 1e-6),
    ("siglip", "text"): (12, "gelu_pytorch_tanh", 1e-6),
    ("clip", "vision"): (12, "quick_gelu", 1e-5),
    ("clip", "text"): (8, "quick_gelu", 1e-5),
}
_CPU_BATCH = 8  # images; more no longer fit in the processor's cache
_COLOUR_RANGES = {
    "siglip": ([0.5] * 3, [0.5] * 3),
    "clip": ([0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]),
}


def has_twin(checkpoint: Checkpoint) -> bool:
    """Whether the towers here compute what transformers does for this model."""
    config = checkpoint.settings("config.json")
    activations = {config.get(f"{side}_config", {}).get("hidden_act", "gelu") for side in ("vision", "text")}
    has_tokenizer = (checkpoint.folder / "tokenizer.json").is_file()
    return checkpoint.family in _COLOUR_RANGES and activations <= _ACTIVATIONS.keys() and has_tokenizer


class _Tower:
    """Pre-norm transformer layers. Products run in `dtype`; the residual stream and the norms stay in float32."""

    def __init__(self, checkpoint: Checkpoint, side: str, device: str, precision: Precision | None = None) -> None:
        self.checkpoint, self.device = checkpoint, torch.device(device)
        precision = precision or Precision.fastest(self.device)
        self.dtype, self._int8 = precision.dtype, precision.int8 and side == "vision"
        self.is_clip = checkpoint.family == "clip"
        config = checkpoint.settings("config.json").get(f"{side}_config", {})
        heads, activation, epsilon = _DEFAULTS[checkpoint.family, side]
        self.heads, self.epsilon = config.get("num_attention_heads", heads), config.get("layer_norm_eps", epsilon)
        activation = config.get("hidden_act", activation)
        if activation == "gelu_pytorch_tanh" and self.dtype == torch.bfloat16:
            activation = "gelu"  # five times as fast, and closer to the other than bfloat16 can tell
        self.activation = _ACTIVATIONS[activation]
        projection = "visual_projection" if side == "vision" else "text_projection"
        self._mapped = {
            key.removeprefix(f"{side}_model.").replace(projection, "projection"): tensor
            for key, tensor in checkpoint.tensors(f"{side}_model.", projection)
        }
        self.layers = [f"encoder.layers.{i}" for i in range(config.get("num_hidden_layers", 12))]
        self._ready: dict[str, Tensor] = {}
        self._products: dict[tuple[str, ...], Product | Int8Product] = {}

    def stored(self, key: str) -> Tensor:
        if key not in self._mapped:
            raise self.checkpoint.broken(f"the weight {key} is missing")
        return self._mapped[key]

    def weight(self, key: str) -> Tensor:
        if key not in self._ready:
            self._ready[key] = self.stored(key).to(self.device, torch.float32)
        return self._ready[key]

    def linear(self, x: Tensor, *names: str, rough: bool = False) -> Tensor:
        """The named layers' outputs, side by side. Weights are converted on first use: pooling reads only the head."""
        if names not in self._products:
            weights = [self.stored(f"{name}.weight") for name in names]
            biases = [self._mapped[f"{name}.bias"] for name in names if f"{name}.bias" in self._mapped]
            if rough and self._int8:
                self._products[names] = Int8Product(weights, biases, self.dtype)
            else:
                self._products[names] = Product(weights, biases, self.device, self.dtype)
        return self._products[names](x)

    def norm(self, x: Tensor, name: str) -> Tensor:
        scale, shift = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return functional.layer_norm(x.float(), scale.shape, scale, shift, self.epsilon)

    def mlp(self, x: Tensor, name: str, rough: bool = False) -> Tensor:
        return self.linear(self.activation(self.linear(x, f"{name}.fc1", rough=rough)), f"{name}.fc2", rough=rough)

    def layer(self, x: Tensor, name: str, causal: bool = False) -> Tensor:
        """float32 [B, T, W], changed in place."""
        parts = (f"{name}.self_attn.{part}_proj" for part in "qkv")
        projected = self.linear(self.norm(x, f"{name}.layer_norm1"), *parts, rough=True)
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.dtype == torch.bfloat16 and not causal:  # twice as fast as the fused CPU kernel at these sizes
            mixed = (query * query.shape[-1] ** -0.5 @ key.transpose(2, 3)).softmax(-1) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
        x += self.linear(mixed.transpose(1, 2).flatten(2), f"{name}.self_attn.out_proj", rough=True)
        x += self.mlp(self.norm(x, f"{name}.layer_norm2"), f"{name}.mlp", rough=True)
        return x


class FastTextTower(_Tower):
    def __init__(self, checkpoint: Checkpoint, device: str, precision: Precision | None = None) -> None:
        super().__init__(checkpoint, "text", device, precision)
        self.length = len(self.stored("embeddings.position_embedding.weight"))

    @cached_property
    def _tokenize(self) -> Callable[[str], list[int]]:
        """A text's tokens, cut to the tower's length. SigLIP reads its padding too, so that is included."""
        folder = self.checkpoint.folder
        from tokenizers import Tokenizer

        try:
            fast = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # the library raises plain Exception
            raise self.checkpoint.broken("tokenizer.json is damaged") from error
        fast.enable_truncation(self.length)
        fast.no_padding()
        if not self.is_clip:
            pad = self.checkpoint.settings("tokenizer_config.json").get("pad_token", "</s>")
            pad_id = fast.token_to_id(pad["content"] if isinstance(pad, dict) else pad)
            fast.enable_padding(length=self.length, pad_id=pad_id or 0)
        return lambda text: fast.encode(text).ids

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [T, D], not normalised."""
        rows = [torch.tensor(self._tokenize(text.lower().encode(errors="replace").decode())) for text in texts]
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        x = self.stored("embeddings.token_embedding.weight")[tokens].to(self.device, torch.float32)
        x += self.weight("embeddings.position_embedding.weight")[: tokens.shape[1]]
        for name in self.layers:
            x = self.layer(x, name, causal=self.is_clip)
        last = self.norm(x[range(len(rows)), [len(row) - 1 for row in rows]], "final_layer_norm")
        return self.linear(last, "projection" if self.is_clip else "head").float().cpu().numpy()


class FastImageTower(_Tower):
    def __init__(self, checkpoint: Checkpoint, device: str, precision: Precision | None = None) -> None:
        super().__init__(checkpoint, "vision", device, precision)
        self.patch = self.stored("embeddings.patch_embedding.weight").shape[-1]
        self.grid = int(len(self.stored("embeddings.position_embedding.weight")) ** 0.5)
        self.size = self.grid * self.patch
        self.dimensions = len(self.stored("projection.weight" if self.is_clip else "post_layernorm.weight"))
        settings = checkpoint.settings("preprocessor_config.json")
        self._mean, self._spread = (
            255 * torch.tensor(settings.get(key, default), device=self.device)
            for key, default in zip(("image_mean", "image_std"), _COLOUR_RANGES[checkpoint.family], strict=True)
        )

    def _tokens(self, images: np.ndarray) -> Tensor:
        pixels = (torch.from_numpy(images).to(self.device) - self._mean) / self._spread
        tiles = pixels.reshape(-1, self.grid, self.patch, self.grid, self.patch, 3).permute(0, 1, 3, 5, 2, 4)
        x = self.linear(tiles.reshape(len(images), self.grid**2, -1), "embeddings.patch_embedding").float()
        if self.is_clip:
            x = torch.cat([self.weight("embeddings.class_embedding").expand(len(x), 1, -1), x], 1)
        x += self.weight("embeddings.position_embedding.weight")
        return self.norm(x, "pre_layrnorm") if self.is_clip else x

    def encode(self, images: np.ndarray) -> Patches:
        """`images`: uint8 [V, size, size, 3]."""
        step = _CPU_BATCH if self.device.type == "cpu" else len(images)
        batches = [self._encode(images[start : start + step]) for start in range(0, len(images), step)]
        logits, values, residual = (torch.cat(part) for part in zip(*batches, strict=True))
        return Patches(logits, values, residual.cpu().numpy())

    @torch.inference_mode()
    def _encode(self, images: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        x = self._tokens(images)
        for name in self.layers[:-1] if self.is_clip else self.layers:
            x = self.layer(x, name)
        if self.is_clip:
            name, residual = self.layers[-1], x[:, 0]
            x = self.norm(x, f"{name}.layer_norm1")
            query = self.linear(x[:, :1], f"{name}.self_attn.q_proj")
            key, value = (self.linear(x, f"{name}.self_attn.{part}_proj") for part in "kv")
        else:
            x, residual = self.norm(x, "post_layernorm"), torch.zeros_like(x[:, 0])
            weights, biases = (self.weight(f"head.attention.in_proj_{part}").chunk(3) for part in ("weight", "bias"))
            query = functional.linear(self.weight("head.probe"), weights[0], biases[0])
            x = x.to(self.dtype)
            key, value = (functional.linear(x, weights[i].to(self.dtype), biases[i].to(self.dtype)) for i in (1, 2))
        products = (query.float() * key).unflatten(2, (self.heads, -1))
        logits = products.sum(3) * products.shape[3] ** -0.5
        logits -= logits.amax(1, keepdim=True)
        return logits.half(), value.half(), residual

    @torch.inference_mode()
    def project(self, pooled: Tensor, residual: np.ndarray) -> np.ndarray:
        """float32 [R, D], unit: the rest of the model, after its last attention. Only these weights are read."""
        x = torch.tensor(residual, device=self.device)
        if self.is_clip:
            name = self.layers[-1]
            x += self.linear(pooled, f"{name}.self_attn.out_proj")
            x += self.mlp(self.norm(x, f"{name}.layer_norm2"), f"{name}.mlp")
            x = self.linear(self.norm(x, "post_layernorm"), "projection").float()
        else:
            x += self.linear(pooled, "head.attention.out_proj")
            x += self.mlp(self.norm(x, "head.layernorm"), "head.mlp")
        return functional.normalize(x, dim=1).cpu().numpy()
