"""Models that transformers and diffusers load: finding their files, and loading them quietly."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import stage

_FILES = ("*.json", "*.txt", "model*.safetensors")


def locate(
    name: str, needed: Sequence[str] = ("config.json", "model.safetensors"), files: Sequence[str] = _FILES
) -> Path:
    """A folder, else a model whose `needed` files are in the Hugging Face cache, else a download of its `files`."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    import huggingface_hub as hub

    try:
        cached = [hub.try_to_load_from_cache(name, file) for file in needed]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parents[needed[0].count("/")]
        with stage(f"Downloading {name}"):
            return Path(hub.snapshot_download(name, allow_patterns=list(files)))
    except Exception as error:  # the client raises its own errors, those of its HTTP library, and the disk's
        raise SceneSegError(
            f"The model {name} is needed, and is neither a folder nor to be had from Hugging Face "
            f"({type(error).__name__}). Check the name and the network, or fetch it elsewhere and give its folder."
        ) from error


def load_pretrained(kind: Any, folder: Path, **options: Any) -> Any:
    """`kind.from_pretrained`, frozen. Missing weights, which the libraries would make up, are an error."""
    from transformers.utils import logging

    was_shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        model, found = kind.from_pretrained(folder, local_files_only=True, output_loading_info=True, **options)
    except Exception as error:  # the libraries raise anything on damaged files
        cause = " ".join(str(error).split())[:200]
        raise SceneSegError(f"{folder} does not hold a whole {kind.__name__}: {cause}") from error
    finally:
        if was_shown:
            logging.enable_progress_bar()
    if missing := sorted(found["missing_keys"]):
        raise SceneSegError(f"{folder} does not hold a whole {kind.__name__}: it lacks {missing[0]}.")
    return model.eval().requires_grad_(False)
