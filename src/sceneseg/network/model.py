"""A network with its settings, and reading and writing its weights."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.core.files import atomic_path
from sceneseg.network.config import ModelConfig
from sceneseg.network.folder import CONFIG, FORMAT_VERSION, KIND, WEIGHTS, model_folder, read_config, undescribed
from sceneseg.network.uniseg3d import UniSeg3D


@dataclass(frozen=True, eq=False)
class Model:
    config: ModelConfig
    network: UniSeg3D
    folder: Path | None = None

    @property
    def device(self) -> torch.device:
        return self.network.backbone.stem.device

    @cached_property
    def digest(self) -> str:
        """A key for the content of the weights and settings."""
        # The states of stopped runs hold this key, so its text stays that of the first release.
        taught = self.config.taught or self.config.taught is None
        settings = f"{repr(self.config)[:-1]}, trusted={taught})".encode()
        weights = (tensor.cpu().numpy() for tensor in self.network.state_dict().values())
        return content_key(settings, *weights, *self.config.corrections)

    def load(self) -> "Model":
        return self

    @property
    def text_encoder(self) -> str | None:
        """The name or folder of the model that embeds sentences for the text query."""
        name = self.config.text_encoder
        return str(self.folder / name) if name and self.folder and (self.folder / name).is_dir() else name


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device; by default a CUDA GPU where there is one, else the CPU."""
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SceneSegError(f"The device {name!r} is not available here. Try 'cpu'.") from error


def read_weights(folder: Path, network: torch.nn.Module) -> None:
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise SceneSegError(f"{folder / WEIGHTS} is damaged or does not fit {CONFIG}: {cause}") from error


def _stores_instance_head(folder: Path) -> bool:
    """Release 0.1 gave every model the paper's heads. They are kept, so that its stopped runs can go on."""
    try:
        with safe_open(folder / WEIGHTS, "pt") as file:
            return any(name.startswith("instance_head.") for name in file.keys())  # noqa: SIM118 (no mapping)
    except (OSError, SafetensorError):
        return False  # `read_weights` names the fault


def write_folder(folder: Path, kind: str, settings: dict, network: torch.nn.Module, *, half: bool = False) -> None:
    """Write both files. `half` stores matrices and kernels in float16."""
    tensors = {
        name: (tensor.half() if half and tensor.ndim > 1 else tensor).detach().cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    with atomic_path(folder / CONFIG) as config, atomic_path(folder / WEIGHTS) as weights:
        weights.write_bytes(save(tensors))  # `save_file` would make it readable by its owner alone
        config.write_text(json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **settings}, indent=2) + "\n")


def save_model(model: Model, folder: str | Path, *, half: bool = False) -> None:
    write_folder(Path(folder), KIND, asdict(model.config), model.network, half=half)


def read_model(name: str | Path | None = None) -> Model:
    """A private copy on the CPU, free to be trained."""
    folder = model_folder(name)
    config = read_config(folder)
    try:
        with torch.device("meta"):
            network = UniSeg3D(config, paper_heads=_stores_instance_head(folder))
    except (KeyError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise undescribed(folder, error) from error
    read_weights(folder, network.to_empty(device="cpu"))
    return Model(config, network, folder)


def load_model(name: str | Path | None = None, device: str | torch.device | None = None) -> Model:
    """A model ready for inference, shared between calls until its files change."""
    folder = model_folder(name)
    stamps = [(folder / file).stat() for file in (CONFIG, WEIGHTS)]
    return _load(folder, pick_device(device), tuple((s.st_ino, s.st_mtime_ns, s.st_size) for s in stamps))


@lru_cache(maxsize=4)
def _load(folder: Path, device: torch.device, stamp: object) -> Model:
    model = read_model(folder)
    model.network.to(device).eval().requires_grad_(False)
    return model
