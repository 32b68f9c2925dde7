"""Turning a released checkpoint into a model folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.io.checks import library, reading
from sceneseg.io.pickles import load_arrays, load_data
from sceneseg.io.writing import staging
from sceneseg.network.config import ModelConfig
from sceneseg.network.model import CONFIG, WEIGHTS, Model, save_model
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.papers.uniseg3d import openclip
from sceneseg.papers.uniseg3d.checkpoints import Released, set_class_table
from sceneseg.papers.uniseg3d.class_table import build_class_table
from sceneseg.vision.encoder import Encoder

TEXT_FOLDER = "text_encoder"
_TERMS = {  # training data and licence
    "UniSeg3D": ("ScanNet and ScanRefer", "Non-commercial: ScanNet's Terms of Use; ScanRefer is CC BY-NC-SA 3.0"),
    "OneFormer3D": ("ScanNet", "Non-commercial: ScanNet's Terms of Use; OneFormer3D is CC BY-NC 4.0"),
}
_REBUILT = (
    "the class table was rebuilt from the class names. The authors' exact wording is not known, so classes may be "
    "worse than published: give their scannet_cls_embedding.pth as --class-table."
)


def import_checkpoint(
    checkpoint: Path,
    folder: Path,
    *,
    class_table: Path | None = None,
    text_encoder: Path | None = None,
    tokenizer: Path | None = None,
) -> tuple[ModelConfig, list[str]]:
    """Write the model into `folder`: all of it, or nothing. Returns its settings and what the user should know.

    `text_encoder` is OpenCLIP's weights, for a checkpoint that was saved without its text tower.
    """
    if taken := [name for name in (WEIGHTS, CONFIG, TEXT_FOLDER) if (folder / name).exists()]:
        raise SceneSegError(f"{folder} already holds a {taken[0]}. Choose another folder, so that it is not lost.")
    released = Released.read(checkpoint)
    kind, architecture = released.identify()
    table = read_class_table(class_table, architecture.text_width) if class_table and architecture.prompts else None
    architecture = architecture if table is None else replace(architecture, prototypes=table.shape[1])
    data, licence = _TERMS[kind]
    config = ModelConfig(architecture, SCANNET20, SCANNET20[:2], None, f"{data}, by {kind}'s authors", licence)
    network, notes = UniSeg3D(config), []
    if unused := released.load_into(network):
        notes.append(f"{len(unused):,} tensors are no part of {kind} and were left out, such as {unused[0]}.")
    if not architecture.prompts and (class_table or text_encoder):
        notes.append(f"{kind} has no class table or text tower, so those files were not read.")

    with staging(folder) as draft:
        if architecture.prompts:
            missing = _add_tower(draft / TEXT_FOLDER, released, text_encoder, tokenizer, needed=table is None)
            if missing:
                notes.append(f"the text query is left out, and sentences are matched through images. {missing}")
            else:
                config, encoder = replace(config, text_encoder=TEXT_FOLDER), Encoder(str(draft / TEXT_FOLDER), "cpu")
                _check_width(encoder, architecture.text_width, text_encoder or checkpoint)
            if table is None:
                table = build_class_table(config.classes, encoder.embed_texts)
                notes.append(_REBUILT)
            set_class_table(network, table, config.things)
        save_model(Model(config, network), draft)
        for path in sorted(draft.iterdir(), reverse=True):  # config.json, which makes it a model, goes last
            path.replace(folder / path.name)
    return config, notes


def read_class_table(path: Path, width: int) -> np.ndarray:
    """float32 [20, prototypes, width], from a saved tensor or a .npy file."""
    if path.suffix == ".npy":
        with reading(path), path.open("rb") as file, library("a .npy file"):
            table = np.lib.format.read_array(file)
    else:
        table = load_data(path)
    count = len(SCANNET20)
    numbers = isinstance(table, np.ndarray) and table.dtype.kind == "f" and table.size and np.isfinite(table).all()
    if numbers and table.ndim in (2, 3) and (table.shape[0], table.shape[-1]) == (count, width):
        return np.asarray(table, np.float32).reshape(count, -1, width)
    found = f"{table.dtype} {list(table.shape)}" if isinstance(table, np.ndarray) else f"a {type(table).__name__}"
    raise SceneSegError(
        f"{path} holds {found}, where a class table is finite numbers of shape [{count}, P, {width}]. "
        "Give the authors' scannet_cls_embedding.pth."
    )


def read_openclip(source: Path | None) -> tuple[Mapping[str, np.ndarray], Path]:
    """The tensors of an OpenCLIP file, or of a folder with one, and that file; by default the paper's, downloaded."""
    path = source or openclip.download(openclip.PAPER_TOWER, openclip.WEIGHTS_FILE, "--text-encoder")
    path = path / openclip.WEIGHTS_FILE if path.is_dir() else path
    return load_arrays(path), path


def _add_tower(folder: Path, released: Released, source: Path | None, tokenizer: Path | None, *, needed: bool) -> str:
    """Write the text tower. If it is not `needed` and a part was neither given nor found, say which instead."""
    arrays: Mapping[str, np.ndarray] = released.text_tower
    if not (arrays or source or needed):
        return (
            f"The checkpoint has no text tower: to add it, give OpenCLIP's {openclip.WEIGHTS_FILE} as --text-encoder."
        )
    try:
        words = openclip.read_tokenizer(tokenizer)
        arrays, path = read_openclip(source) if source or not arrays else (arrays, released.path)
    except SceneSegError as error:
        if needed:
            raise SceneSegError(f"Without --class-table, the table is rebuilt with the text tower. {error}") from error
        if source or tokenizer:
            raise
        return str(error)
    openclip.write_tower(folder, arrays, path, words)
    return ""


def _check_width(encoder: Encoder, width: int, source: Path) -> None:
    if (found := encoder.embed_texts(["a wall"]).shape[1]) != width:
        raise SceneSegError(
            f"The text tower in {source} gives {found} numbers, and the network reads {width}. "
            f"Give the weights of {openclip.PAPER_TOWER}."
        )
