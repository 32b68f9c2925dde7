"""The colour of a glTF material under even light. Its images are sRGB; its factors and vertex colours are linear."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.scan import LEAST_OPACITY
from sceneseg.io.formats.gltf.document import Document, extension
from sceneseg.io.mesh import decode_image, missing_note, to_linear, to_srgb

_CLAMP, _MIRROR = 33071, 33648
_OTHER_SOURCES = ("EXT_texture_webp", "EXT_texture_avif", "KHR_texture_basisu")


@dataclass(frozen=True, eq=False)
class Material:
    factor: np.ndarray | None = None  # float [3], linear; None if the material sets no colour
    image: np.ndarray | None = None  # uint8 [H, W, 3], with the factor applied
    channel: int = 0  # of texture coordinates
    transform: np.ndarray | None = None  # float [2, 3], from that channel to the image
    clamped: tuple[bool, bool] = (False, False)
    visible: bool = True

    def uv(self, attributes: dict[str, np.ndarray]) -> np.ndarray | None:
        """float [N, 2], with v running up; None if there is no image or no way to place it."""
        stored = attributes.get(f"TEXCOORD_{self.channel}")
        if self.transform is None or stored is None:
            return None
        uv = stored @ self.transform[:, :2].T + self.transform[:, 2]
        uv = np.where(self.clamped, uv.clip(0, 1), uv)
        return uv * [1, -1] + [0, 1]


class Materials:
    """A document's materials. Each image is decoded once."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.notes: list[str] = []
        self._materials: dict[int | None, Material] = {None: Material()}
        self._images: dict[int, np.ndarray | None] = {}

    def __getitem__(self, index: int | None) -> Material:
        if index not in self._materials:
            self._materials[index] = self._read(self.document.json["materials"][index])
        return self._materials[index]

    def _read(self, material: dict) -> Material:
        if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
            factor, reference = older.get("diffuseFactor"), older.get("diffuseTexture")
        else:
            usual = material.get("pbrMetallicRoughness", {})
            factor, reference = usual.get("baseColorFactor"), usual.get("baseColorTexture")
        least = {"BLEND": LEAST_OPACITY, "MASK": material.get("alphaCutoff", 0.5)}.get(material.get("alphaMode", ""), 0)
        if factor is not None and min(factor[3:], default=1) < least:
            return Material(visible=False)
        # Scans often carry their colour as emission, so that viewers do not shade it.
        glow, is_black = material.get("emissiveFactor", [0, 0, 0]), factor is not None and max(factor[:3]) < 0.01
        if any(glow) and (is_black or (reference is None and "emissiveTexture" in material)):
            factor, reference = glow, material.get("emissiveTexture")
        factor = None if factor is None else np.array(factor[:3], np.float64)
        return Material(factor) if reference is None else self._textured(factor, reference)

    def _textured(self, factor: np.ndarray | None, reference: dict) -> Material:
        texture = self.document.json["textures"][reference["index"]]
        source = texture.get("source", extension(texture, *_OTHER_SOURCES).get("source"))
        if source is None or (image := self._image(source)) is None:
            return Material()
        if factor is not None and (factor != 1).any():
            table = to_srgb(to_linear(np.arange(256))[:, None] * factor)
            image = np.dstack([table[:, channel][image[..., channel]] for channel in range(3)])
        placing = extension(reference, "KHR_texture_transform")
        cos, sin = np.cos(placing.get("rotation", 0)), np.sin(placing.get("rotation", 0))
        turned = np.array([[cos, sin], [-sin, cos]]) * placing.get("scale", 1)
        transform = np.column_stack([turned, placing.get("offset", (0, 0))])
        sampler = self.document.json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        wraps = sampler.get("wrapS"), sampler.get("wrapT")
        for axis, wrap in enumerate(wraps):
            if wrap == _MIRROR:  # an image beside its mirror image simply repeats
                image = np.concatenate([image, np.flip(image, 1 - axis)], 1 - axis)
                transform[axis] /= 2
        channel = placing.get("texCoord", reference.get("texCoord", 0))
        return Material(factor, image, channel, transform, (wraps[0] == _CLAMP, wraps[1] == _CLAMP))

    def _image(self, index: int) -> np.ndarray | None:
        if index not in self._images:
            entry = self.document.json["images"][index]
            uri = entry.get("uri", "")
            content = self.document.resource(uri) if uri else bytes(self.document.view(entry["bufferView"]))
            self._images[index] = decode_image(content or b"")
            if content and content.startswith(b"\xabKTX"):
                self.notes.append("its KTX2 textures are not read; export it with JPEG or PNG ones for better names")
            elif self._images[index] is None:
                self.notes.append(missing_note(uri if 0 < len(uri) < 250 else "its colour texture"))
        return self._images[index]
