"""ODISE's frozen models: Stable Diffusion as a feature extractor, and CLIP with a token for each mask."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.core.errors import require
from sceneseg.vision.pretrained import load_pretrained

WINDOW = 512  # pixels
_LATENT_SCALE = 0.18215
_NOISE_VARIANCE = 0.00085  # of Stable Diffusion's schedule at its first step
_NOISE_SEED = 42
_CLIP_MEAN, _CLIP_SPREAD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class _TappedError(Exception):
    """The last wanted input was seen, and the rest of the pass would be wasted."""


def _block_inputs(blocks: list[nn.Module], run: Callable[[], object], *, stop: bool) -> tuple[list[Tensor], object]:
    """What each of `blocks` is given during `run`, and its result; None if it is stopped at the last of them."""
    taps: list[Tensor] = []

    def tap(block: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        taps.append(arguments[0].clone())
        if stop and len(taps) == len(blocks):
            raise _TappedError

    result = None
    with ExitStack() as hooks, suppress(_TappedError):
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(tap))
        result = run()
    return taps, result


class Diffusion:
    def __init__(self, folder: Path, device: torch.device, window: int = WINDOW) -> None:
        from transformers import CLIPTextModel

        diffusers = require("diffusers", "diffusion")
        self.vae = load_pretrained(diffusers.AutoencoderKL, folder / "vae").to(device)
        self.unet = load_pretrained(diffusers.UNet2DConditionModel, folder / "unet").to(device)
        text = load_pretrained(CLIPTextModel, folder / "text_encoder")
        # The empty string: CLIP's last two tokens are its start and its end, which also pads.
        tokens = torch.full((1, text.config.max_position_embeddings), text.config.vocab_size - 1)
        tokens[0, 0] -= 1
        self.empty = text(tokens).last_hidden_state.to(device)
        size = 1, self.vae.config.latent_channels, window // 8, window // 8
        self.noise = torch.randn(size, generator=torch.Generator().manual_seed(_NOISE_SEED)).to(device)

    def taps(self, window: Tensor, caption: Tensor, time: Tensor) -> list[Tensor]:
        """The inputs of eight residual blocks, for `window` [1, 3, S, S] from 0 to 1.

        `caption` [1, 77, 768] is added to the empty string's encoding, and `time` [1, 1280] to the first step's.
        """
        vae, unet = self.vae, self.unet
        blocks = [block.resnets[1] for block in vae.encoder.down_blocks[2:]]
        encoded, posterior = _block_inputs(blocks, lambda: vae.encode(2 * window - 1), stop=False)
        latent = posterior.latent_dist.mean  # type: ignore[attr-defined]
        noisy = (1 - _NOISE_VARIANCE) ** 0.5 * _LATENT_SCALE * latent + _NOISE_VARIANCE**0.5 * self.noise
        with unet.time_embedding.register_forward_hook(lambda module, arguments, output: output + time):
            blocks = [block.resnets[2] for block in unet.up_blocks]
            denoised, _ = _block_inputs(blocks, lambda: unet(noisy, 0, self.empty + caption), stop=True)
        blocks = [block.resnets[2] for block in vae.decoder.up_blocks[:2]]
        return [*encoded, *denoised, *_block_inputs(blocks, lambda: vae.decode(latent), stop=True)[0]]


class MaskedClip:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import CLIPConfig, CLIPVisionModelWithProjection

        whole = CLIPConfig.from_pretrained(folder, local_files_only=True)
        whole.vision_config.projection_dim = whole.projection_dim
        self.model = load_pretrained(CLIPVisionModelWithProjection, folder, config=whole.vision_config).to(device)
        self.side, self.patch = whole.vision_config.image_size, whole.vision_config.patch_size

    def _pixels(self, image: Tensor, mode: str) -> Tensor:
        resized = functional.interpolate(image, (self.side, self.side), mode=mode)
        return (resized - image.new_tensor(_CLIP_MEAN)[:, None, None]) / image.new_tensor(_CLIP_SPREAD)[:, None, None]

    def embed(self, window: Tensor) -> Tensor:
        """[1, D], not normalised, for a square [1, 3, S, S] from 0 to 1."""
        return self.model(self._pixels(window, "bicubic")).image_embeds

    def embed_masks(self, image: Tensor, masks: Tensor) -> Tensor:
        """[Q, D], unit, for mask logits [Q, h, w] over `image` [1, 3, H, W].

        Each mask gets a copy of the class token, which reads that token and the mask's patches. Nothing reads it.
        """
        tower, count = self.model.vision_model, len(masks)
        tokens = tower.pre_layrnorm(tower.embeddings(self._pixels(image, "bilinear")))
        resized = functional.interpolate(masks[None], (self.side, self.side), mode="bilinear")
        closed = functional.max_pool2d(resized, self.patch)[0].flatten(1) < 0
        x = torch.cat([tokens[:, :1].expand(1, count, -1), tokens], 1)
        bias = x.new_zeros(x.shape[1], x.shape[1])
        bias[:, :count] = -torch.inf
        bias[:count, count + 1 :].masked_fill_(closed, -torch.inf)
        for layer in tower.encoder.layers:
            x = layer(x, bias[None, None])
        return functional.normalize(self.model.visual_projection(tower.post_layernorm(x[0, :count])), dim=1)
