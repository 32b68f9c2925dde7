"""A model's folder and its `config.json`. Nothing here imports torch."""

import json
from os import PathLike
from pathlib import Path

from sceneseg.core.errors import SceneSegError
from sceneseg.network.config import Architecture, CorrectionConfig, ModelConfig

FORMAT_VERSION = 2
KIND = "uniseg3d"
DEFAULT_FOLDER = Path(__file__).parents[1] / "weights" / "default"
WEIGHTS, CONFIG = "model.safetensors", "config.json"


def model_folder(name: str | PathLike[str] | None) -> Path:
    folder = DEFAULT_FOLDER if name in (None, "default") else Path(str(name)).expanduser()
    for file in (CONFIG, WEIGHTS):
        if not (folder / file).is_file():
            raise SceneSegError(f"{folder} is not a model: it has no {file}. Give 'default' or a model's folder.")
    return folder.resolve()


def _read_json(folder: Path) -> tuple[str, dict]:
    """The kind of model in `config.json`, and its settings. This release must be able to read them."""
    try:
        settings = json.loads((folder / CONFIG).read_bytes())
        version, kind = int(settings.pop("format_version")), settings.pop("kind")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise undescribed(folder, error) from error
    if version > FORMAT_VERSION:
        raise SceneSegError(f"{folder} has model format {version}, which needs a newer sceneseg.")
    return kind, settings


def read_kind(folder: Path) -> str:
    return _read_json(folder)[0]


def read_settings(folder: Path, kind: str) -> dict:
    """The content of `config.json`, checked to describe a `kind` of model."""
    found, settings = _read_json(folder)
    if found != kind:
        raise SceneSegError(f"{folder} holds a {found} model, where a {kind} model is needed.")
    return settings


def read_config(folder: Path) -> ModelConfig:
    settings = read_settings(folder, KIND)
    try:
        architecture = Architecture(**_with_tuples(settings.pop("architecture")))
        if "trusted" in settings and settings.get("inference") == "default":  # format 1, whose models used three
            settings["grids"] = 3
        if not settings.pop("trusted", True):  # format 1 said only whether every class was taught
            settings["taught"] = []
        settings["corrections"] = [CorrectionConfig(**_with_tuples(each)) for each in settings.get("corrections", ())]
        return ModelConfig(architecture, **_with_tuples(settings))
    except (KeyError, TypeError, AttributeError) as error:
        raise undescribed(folder, error) from error


def undescribed(folder: Path, error: Exception) -> SceneSegError:
    return SceneSegError(f"{folder / CONFIG} does not describe a sceneseg model ({error!r}).")


def _with_tuples(settings: dict) -> dict:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
