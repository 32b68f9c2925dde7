"""Pretrained models: finding or downloading their files, and loading them quietly."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import stage

# The commits of the default models. What ships was fitted to these, whatever their publishers change later.
REVISIONS = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "facebook/sam-vit-base": "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}
_FILES = ("*.json", "*.txt", "model*.safetensors")
_ADVICE = "run `sceneseg fetch -o FOLDER` on another machine, or give the model's folder"


def locate(
    name: str,
    needed: Sequence[str] = ("config.json", "model.safetensors"),
    files: Sequence[str] = _FILES,
    advice: str = _ADVICE,
) -> Path:
    """A folder, also under SCENESEG_MODELS; else the Hugging Face cache, if it has the `needed` files; else `files`
    are downloaded.

    Only the download uses the network. If it fails, the error gives the cause and then the `advice`.
    """
    for folder in (Path(name).expanduser(), Path(os.environ.get("SCENESEG_MODELS", "")).expanduser() / name):
        if folder.is_dir():
            return folder
    import huggingface_hub as hub

    revision = REVISIONS.get(name)
    try:
        cached = [hub.try_to_load_from_cache(name, file, revision=revision) for file in needed]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parents[needed[0].count("/")]
        with stage(f"Downloading {name}"):
            hub.model_info(name, revision=revision)  # a download that cannot reach the hub takes a partial copy
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=list(files)))
    except Exception as error:  # the client raises its own errors, those of its HTTP library, and the disk's
        raise SceneSegError(
            f"The model {name} is needed, is no folder, and could not be downloaded from Hugging Face: "
            f"{_cause(error)}. Otherwise, {advice}."
        ) from error


def _cause(error: BaseException) -> str:
    """Why a download failed, and what to do. The client wraps the real failure in errors of its own."""
    from huggingface_hub import errors

    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on. Unset HF_HUB_OFFLINE"
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on its page, and log in with `hf auth login`"
    if isinstance(error, errors.HFValidationError) or status in (401, 404):
        return "there is no public model of that name. Check the name"
    if status == 429:
        return "the rate limit is reached (HTTP 429). Wait some minutes, or log in with `hf auth login`"
    if status is not None:
        return f"the server {'is down' if status >= 500 else 'refused'} (HTTP {status}). Try again later"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
        return f"its cache cannot be written ({error.strerror}). Set HF_HOME to a folder with room"
    if error.__cause__ is not None:
        return _cause(error.__cause__)
    return f"there is no connection ({str(error)[:120] or type(error).__name__}). Check the network and any proxy"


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
