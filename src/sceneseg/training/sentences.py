"""The generator's sentences, embedded once, so that pretraining needs no text model or network."""

import zipfile
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.files import atomic_path
from sceneseg.datasets.synthetic import all_descriptions
from sceneseg.training.questions import Embed
from sceneseg.vision.encoder import load_encoder

FORMAT_VERSION = 1


def sentence_table(text_encoder: str, path: Path | None = None) -> Embed:
    """A look-up of every description's embedding. It is read from `path` if that exists, else written there."""
    sentences = list(all_descriptions())
    if path and path.exists():
        table = _read(path, text_encoder)
        if missing := set(sentences) - set(table):
            raise SceneSegError(f"{path} lacks {len(missing)} of the generator's sentences. Delete it to rebuild it.")
    else:
        embeddings = load_encoder(text_encoder).embed_texts(sentences)
        table = dict(zip(sentences, embeddings, strict=True))
        if path:
            with atomic_path(path) as temporary, temporary.open("wb") as file:
                half = embeddings.astype(np.float16)
                np.savez(file, format_version=FORMAT_VERSION, model=text_encoder, sentences=sentences, embeddings=half)
    return lambda texts: np.array([table[text] for text in texts], np.float32)


def _read(path: Path, text_encoder: str) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as stored:
            if stored["format_version"] <= FORMAT_VERSION and stored["model"] == text_encoder:
                return dict(zip(stored["sentences"].tolist(), stored["embeddings"], strict=True))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise SceneSegError(f"{path} is not a table of sentence embeddings.") from error
    raise SceneSegError(f"{path} was made by a newer sceneseg, or with another model than {text_encoder}.")
