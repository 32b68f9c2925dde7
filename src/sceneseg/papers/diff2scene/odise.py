"""Diff2Scene's own teacher, ODISE: Mask2Former on Stable Diffusion's features, named together with masked CLIP."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from sceneseg.core import cache
from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SYNONYMS, canonical
from sceneseg.papers.diff2scene.diffusion import WINDOW, Diffusion, MaskedClip
from sceneseg.papers.diff2scene.odise_network import STRIDES, load_odise, save_odise
from sceneseg.vision.encoder import load_encoder, unit
from sceneseg.vision.pretrained import locate
from sceneseg.vision.teachers import Masks

DIFFUSION_MODEL, CLIP_MODEL = "CompVis/stable-diffusion-v1-3", "openai/clip-vit-large-patch14-336"
_PARTS = ("vae", "unet", "text_encoder")
_WEIGHTS = ("vae/diffusion_pytorch_model.bin", "unet/diffusion_pytorch_model.bin", "text_encoder/pytorch_model.bin")
_PADDING = 64
_CLIP_SHARPNESS = 100.0
# COCO's panoptic classes (Lin et al. 2014; Kirillov et al. 2019), with the other names that ODISE trained on.
_COCO = """
    airplane, apple, backpack, banana, banner, baseball bat, baseball glove, bear, bed, bench, bicycle, bike, bird,
    blanket, boat, book, bottle, bowl, boy, brick wall, bridge, broccoli, building, bulb, bus, cabinet, cake, car,
    cardboard, carrot, cat, ceiling, cell phone, chair, child, clock, clothes, couch, counter, cow, cup, curtain,
    dining table, dirt, dog, donut, door, elephant, fence, fire hydrant, floor, flooring, flower, food, fork, fridge,
    frisbee, fruit, giraffe, girl, grass, gravel, hair drier, handbag, horse, hot dog, house, keyboard, kite, knife,
    lamp, laptop, man, microwave, mirror, mobile, motorcycle, mountain, mouse, orange fruit, oven, paper,
    parking meter, pavement, people, person, pillow, pizza, planter, plate, platform, playingfield, potted plant,
    railroad, refrigerator, remote control, river, road, rock, roof, rug, sand, sandwich, scissors, sea, sheep, shelf,
    sink, skateboard, skis, sky, snow, snowboard, sofa, spoon, sports ball, stairs, stone wall, stop sign, suitcase,
    surfboard, table, teddy bear, tennis net, tennis racket, tent, tie, tile floor, tile wall, toaster, toilet,
    toothbrush, towel, traffic light, train, tree, truck, tv, tv remote, umbrella, vase, wall, water, water bottle,
    water cup, water glass, window, window blind, wine glass, woman, wood floor, wood wall, zebra
"""
COCO = frozenset(name.strip() for name in _COCO.split(","))


def geometric_mean(diffusion: Tensor, clip: Tensor, null: Tensor, weights: Tensor) -> Tensor:
    """Class probabilities [Q, C] from two sets of logits [Q, C], that of "no object" [Q, 1], and CLIP's share [C]."""
    mixed = ((1 - weights) * diffusion.log_softmax(1) + weights * clip.log_softmax(1)).softmax(1)
    return mixed * (1 - torch.cat([diffusion, null], 1).softmax(1)[:, -1:])


def window_starts(length: int, side: int) -> list[int]:
    """Windows at their own stride, the last moved inward."""
    return [min(start, length - side) for start in range(0, length, side)]


class OdiseTeacher:
    window, short_side, long_side = WINDOW, 1024, 2560  # pixels

    def __init__(self, path: Path, diffusion_model: str | None, image_model: str | None, device: str) -> None:
        self.device, self._diffusion_name = torch.device(device), diffusion_model or DIFFUSION_MODEL
        self.network = load_odise(path).to(device).eval().requires_grad_(False)
        self.encoder = load_encoder(image_model or CLIP_MODEL, device)

    def save(self, folder: Path) -> None:
        save_odise(self.network, folder)

    @cached_property
    def space(self) -> str:
        return cache.content_key(*(tensor.cpu().numpy() for tensor in self.network.state_dict().values()))

    @cached_property
    def key(self) -> str:
        files = sorted(path for part in _PARTS for path in (self._diffusion_folder / part).glob("*") if path.is_file())
        sizes = self.window, self.short_side, self.long_side
        return cache.content_key(self.space, self.encoder.checkpoint.fingerprint, sizes, *map(_ends, files))

    @cached_property
    def _diffusion_folder(self) -> Path:
        return locate(self._diffusion_name, _WEIGHTS, [*_WEIGHTS, *(f"{part}/config.json" for part in _PARTS)])

    @cached_property
    def _frozen(self) -> tuple[Diffusion, MaskedClip]:
        checkpoint, shape = self.encoder.checkpoint, self.network.shape
        if checkpoint.family != "clip" or checkpoint.settings("config.json").get("projection_dim", 512) != shape.clip:
            raise SceneSegError(f"teacher.image_model: ODISE needs {CLIP_MODEL}, which {checkpoint.name} is not.")
        diffusion = Diffusion(self._diffusion_folder, self.device, self.window)
        if list(diffusion.empty.shape[1:]) != list(shape.context):
            raise SceneSegError(f"teacher.diffusion_model: ODISE needs Stable Diffusion 1, such as {DIFFUSION_MODEL}.")
        return diffusion, MaskedClip(checkpoint.folder, self.device)

    def _levels(self, image: Tensor) -> list[Tensor]:
        """The feature levels of a padded image, averaged where windows overlap."""
        diffusion, clip = self._frozen
        height, width = image.shape[2:]
        side, channels = min(self.window, height, width), self.network.shape.features
        sums = [image.new_zeros(1, channels + 1, height // stride, width // stride) for stride in STRIDES]
        for top, left in product(window_starts(height, side), window_starts(width, side)):
            crop = image[..., top : top + side, left : left + side]
            crop = functional.interpolate(crop, (self.window, self.window), mode="bicubic")
            embedding = clip.embed(crop)
            taps = diffusion.taps(crop, self.network.caption(embedding), self.network.time(embedding)[:, 0])
            for total, level, s in zip(sums, self.network.project(taps, side), STRIDES, strict=True):
                total[..., top // s : (top + side) // s, left // s : (left + side) // s] += functional.pad(
                    level, (0, 0, 0, 0, 0, 1), value=1
                )
        return [total[:, :-1] / total[:, -1:] for total in sums]

    @torch.no_grad()
    def segment(self, image: np.ndarray) -> Masks:
        scale = min(self.short_side / min(image.shape[:2]), self.long_side / max(image.shape[:2]))
        height, width = (round(scale * side) for side in image.shape[:2])
        resized = np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))
        pixels = torch.from_numpy(resized).to(self.device).permute(2, 0, 1)[None] / 255
        padded = functional.pad(pixels, (0, -width % _PADDING, 0, -height % _PADDING))
        masks, embeddings, objects = self.network(self._levels(padded))
        masks = masks[:, : round(height / STRIDES[0]), : round(width / STRIDES[0])]  # or they would miss the image
        evidence = torch.cat([self._frozen[1].embed_masks(pixels, masks), objects[:, None]], 1)
        probabilities = (255 * functional.avg_pool2d(masks.sigmoid(), 2)).round().byte()
        return Masks(*(tensor.cpu().numpy() for tensor in (probabilities, embeddings, evidence)))

    @torch.no_grad()
    def classify(self, embeddings: np.ndarray, evidence: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """A name scores as the best of its synonyms."""
        spellings = [
            list(dict.fromkeys([name, *(word for word, meant in SYNONYMS.items() if meant == canonical(name))]))
            for name in names
        ]
        words = [word for group in spellings for word in group]
        bare, prompted = (
            self.encoder.embed_texts([form.format(w) for w in words]) for form in ("{}", "a photo of a {}.")
        )
        texts = prompted if self.network.shape.captions else bare  # as each model was trained
        logits, null = self.network.classify(*(torch.from_numpy(a).to(self.device) for a in (embeddings, texts)))
        clip = torch.from_numpy(_CLIP_SHARPNESS * evidence[:, :-1] @ unit(prompted).T)
        counts = [len(group) for group in spellings]
        logits, clip = (
            torch.stack([part.amax(1) for part in each.cpu().split(counts, 1)], 1) for each in (logits, clip)
        )
        seen, unseen = (0.35, 0.65) if self.network.shape.captions else (0.3, 0.7)
        weights = torch.tensor([unseen if COCO.isdisjoint(group) else seen for group in spellings])
        return geometric_mean(logits, clip, null.cpu(), weights).numpy() * evidence[:, -1:]


def _ends(path: Path) -> bytes:
    """Enough of a large file to tell it from another model's."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
        file.seek(path.stat().st_size // 2)
        return start + file.read(1 << 16)
