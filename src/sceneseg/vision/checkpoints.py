"""Finding an image-text model's files, and reading them without running any of their code."""

import hashlib
import json
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sceneseg.core.errors import SceneSegError
from sceneseg.vision.pretrained import locate

if TYPE_CHECKING:
    import torch

DEFAULT_IMAGE_MODEL = "google/siglip2-base-patch16-224"
_ADVICE = "give its folder as --image-model (image_model= in Python), or in SCENESEG_IMAGE_MODEL"
_SMALL_FILES = ("*.json", "*.txt", "*.model")
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference


def model_name(name: str | os.PathLike[str] | None) -> str:
    return os.fspath(name or os.environ.get("SCENESEG_IMAGE_MODEL") or DEFAULT_IMAGE_MODEL)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A model, saved as Hugging Face's transformers saves it."""

    name: str
    folder: Path

    def broken(self, cause: object) -> SceneSegError:
        return SceneSegError(
            f"The image model {self.name} cannot be used: {cause}. Fetch a CLIP-like model whole, and {_ADVICE}."
        )

    def settings(self, file: str) -> dict[str, Any]:
        """The contents of one of the folder's JSON files; empty if it is absent."""
        try:
            return dict(json.loads((self.folder / file).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise self.broken(f"{file} is damaged") from error

    @cached_property
    def family(self) -> str:
        config = self.settings("config.json")
        if not (family := config.get("model_type")):
            raise self.broken("it has no config.json with a model_type")
        if "text_config" not in config and family not in ("clip", "siglip"):
            raise self.broken(f"it is of the type {family!r}, which has no text tower beside an image tower")
        return str(family)

    @cached_property
    def weight_files(self) -> list[Path]:
        """Empty unless every one of them is there."""
        for file in _WEIGHT_FILES:
            shards = set(self.settings(f"{file}.index.json").get("weight_map", {}).values()) or {file}
            paths = [self.folder / Path(shard).name for shard in sorted(shards)]
            if all(path.is_file() for path in paths):
                return paths
        return []

    @property
    def is_whole(self) -> bool:
        tokenizers = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json", "vocab.txt")
        return bool(self.weight_files) and any((self.folder / file).is_file() for file in tokenizers)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the settings and of 1,024 samples of each weight file, enough to touch every large matrix."""
        digest = hashlib.sha256(
            repr([self.settings("config.json"), self.settings("preprocessor_config.json")]).encode()
        )
        for path in self.weight_files:
            size = path.stat().st_size
            with path.open("rb", buffering=0) as file:
                for offset in range(0, size, max(size // 1024, 256)):
                    file.seek(offset)
                    digest.update(file.read(256))
        return digest.hexdigest()[:32]

    def tensors(self, *prefixes: str) -> Iterator[tuple[str, "torch.Tensor"]]:
        """The weights whose names start with one of `prefixes`. The others are never read."""
        import safetensors
        import torch

        for path in self.weight_files:
            try:
                if path.suffix == ".safetensors":
                    with safetensors.safe_open(path, "pt") as file:
                        keys = file.keys()
                        yield from ((key, file.get_tensor(key)) for key in keys if key.startswith(prefixes))
                else:
                    state = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
                    yield from ((key, tensor) for key, tensor in state.items() if key.startswith(prefixes))
            except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, OSError) as error:
                raise self.broken(f"{path.name} is damaged or holds more than weights") from error


def find_checkpoint(name: str) -> Checkpoint:
    """A folder, else a model in the Hugging Face cache, else a download. Only the last uses the network."""
    checkpoint = Checkpoint(name, locate(name, ("config.json",), _SMALL_FILES, _ADVICE))
    if checkpoint.family and not checkpoint.is_whole and not Path(name).expanduser().is_dir():
        for file in _WEIGHT_FILES:  # the next is fetched only if the model is not published in the one before
            files = (*_SMALL_FILES, file.replace(".", "*."))
            checkpoint = Checkpoint(name, locate(name, ("config.json", "tokenizer.json", file), files, _ADVICE))
            if checkpoint.is_whole:
                break
    if not checkpoint.is_whole:
        raise checkpoint.broken("its weights or its tokenizer are missing")
    return checkpoint
