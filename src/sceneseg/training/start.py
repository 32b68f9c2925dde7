"""The model that a run starts from: another one given the data's classes, or the paper's network untrained."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import canonical, kind_of, match_classes, spelling_key
from sceneseg.datasets import Dataset
from sceneseg.network.config import Architecture, ModelConfig
from sceneseg.network.inputs import INPUT_CHANNELS
from sceneseg.network.model import Model
from sceneseg.network.unet import UNet
from sceneseg.network.uniseg3d import UniSeg3D
from sceneseg.papers.uniseg3d import openclip
from sceneseg.papers.uniseg3d.checkpoints import Released, set_class_table
from sceneseg.papers.uniseg3d.class_table import build_class_table
from sceneseg.papers.uniseg3d.importing import TEXT_FOLDER, read_openclip
from sceneseg.vision.encoder import Encoder, load_encoder

_UNUSED_BIAS = -1e4  # of a head's padding rows, which then have no probability and no gradient


@dataclass(frozen=True)
class Origin:
    """Where a run's first weights come from."""

    model: str | Path | None = None
    # For a new network:
    backbone: Path | None = None  # SSTNet's checkpoint
    text_encoder: str | None = None  # OpenCLIP's weights, or a CLIP or SigLIP name or folder; by default the paper's
    tokenizer: Path | None = None  # for OpenCLIP's weights

    @property
    def is_openclip(self) -> bool:
        if self.text_encoder in (None, openclip.PAPER_TOWER):
            return True
        path = Path(str(self.text_encoder))
        return path.suffix in (".bin", ".pt", ".pth") or path.is_file() or (path / openclip.WEIGHTS_FILE).exists()


def _trained_on(dataset: Dataset) -> str:
    return f"{len(dataset):,} labelled room{'s' * (len(dataset) > 1)} in the {dataset.layout} layout"


def provenance(start: Model, dataset: Dataset) -> dict[str, Any]:
    """The `training_data` and `licence` of a model that goes on from `start`."""
    return {
        "training_data": f"{_trained_on(dataset)}, after: {start.config.training_data}",
        "licence": f"The terms of its training data, and: {start.config.licence}",
    }


def write_text_encoder(start: Model | None, origin: Origin, folder: Path) -> None:
    """Put the text tower inside the new model's `folder`, unless it goes by a name."""
    if start and start.text_encoder and start.text_encoder != start.config.text_encoder:
        shutil.copytree(start.text_encoder, folder / TEXT_FOLDER, dirs_exist_ok=True)
    elif start is None and origin.is_openclip:
        words = openclip.read_tokenizer(origin.tokenizer)
        given = origin.text_encoder not in (None, openclip.PAPER_TOWER)
        arrays, path = read_openclip(Path(str(origin.text_encoder)) if given else None)
        openclip.write_tower(folder / TEXT_FOLDER, arrays, path, words)


def reads_text(architecture: Architecture) -> bool:
    return architecture.prompts or architecture.class_head == "table"


def read_backbone(path: Path, architecture: Architecture) -> dict[str, Tensor]:
    """The U-Net's state from SSTNet's checkpoint, or from any other with the same backbone."""
    backbone = UNet(INPUT_CHANNELS[architecture.inputs], architecture.channels, architecture.blocks)
    released = Released.read(path, "Give SSTNet's sstnet_scannet.pth.")
    released.load_into(torch.nn.ModuleDict({"backbone": backbone}), backbone_only=True)
    return backbone.state_dict()


def new_model(
    architecture: Architecture, dataset: Dataset, origin: Origin, backbone: dict[str, Tensor] | None, folder: Path
) -> Model:
    """The paper's kind of model with its class table: untrained, but for `backbone` if there is one."""
    if architecture.width % architecture.heads:
        raise SceneSegError(
            f"--set: architecture.width must be a multiple of architecture.heads, {architecture.heads}."
        )
    name = table = None
    if reads_text(architecture):
        given = Path(str(origin.text_encoder))
        name = TEXT_FOLDER if origin.is_openclip else str(given.resolve()) if given.exists() else origin.text_encoder
        encoder = Encoder(str(folder / TEXT_FOLDER), "cpu") if origin.is_openclip else load_encoder(name)
        table = build_class_table(dataset.classes, encoder.embed_texts)
        prototypes = table.shape[1] if architecture.class_head == "table" else architecture.prototypes
        architecture = replace(architecture, prototypes=prototypes, text_width=table.shape[2])
    licence = "The terms of its training data" + " and of its first backbone" * bool(origin.backbone)
    config = ModelConfig(architecture, dataset.classes, dataset.stuff, name, _trained_on(dataset), licence)
    network = UniSeg3D(config)
    if table is not None and architecture.class_head == "table":
        set_class_table(network, table, config.things)
    if backbone:
        network.backbone.load_state_dict(backbone)
    return Model(config, network, folder)


def same_classes(name: str, old: Sequence[str]) -> list[int]:
    """The `old` classes that are `name`. A list may keep synonyms apart, as ScanNet200 does column and pillar."""
    spelled = [index for index, other in enumerate(old) if spelling_key(other) == spelling_key(name)]
    return spelled or [index for index, other in enumerate(old) if canonical(other) == canonical(name)]


def relatives(new: Sequence[str], old: Sequence[str]) -> list[list[int]]:
    """The `old` classes that each `new` one takes after: itself and those under it, else the one above it.

    A last list, for "none", has the old "none" and every class that is left over.
    """
    homes, found = match_classes(old, new), []
    for number, name in enumerate(new):
        under = [index for index, home in enumerate(homes) if home == number] or same_classes(name, old)
        found.append(under or [index for index in match_classes([kind_of(name) or name], old) if index >= 0])
    taken = {index for indices in found for index in indices}
    return [*found, [index for index in range(len(old) + 1) if index not in taken]]


def _inherited_rows(state: dict[str, Tensor], head: str, new: Sequence[str], old: Sequence[str]) -> list[Tensor]:
    """For each new class and "none", the rows [k, width + 1] of a linear head that it keeps, each with its bias.

    So the new head starts by saying just what the old one did. An unknown class starts as the mean row.
    """
    rows = torch.column_stack([state[f"{head}.out.weight"], state[f"{head}.out.bias"]])
    of_old = [own[own[:, :-1].any(1)] for own in rows.unflatten(0, (len(old) + 1, -1))]
    mean_row = torch.cat(of_old).mean(0, keepdim=True)
    return [torch.cat([of_old[index] for index in indices] or [mean_row]) for indices in relatives(new, old)]


def _adapt_linear_heads(state: dict[str, Tensor], new: ModelConfig, old: ModelConfig) -> int:
    """Change the heads in `state`. Returns their rows for each class, to which the shorter lists are padded."""
    things = ([config.classes[index] for index in config.things] for config in (new, old))
    heads = {"semantic_head": _inherited_rows(state, "semantic_head", new.classes, old.classes)}
    if "instance_head.out.weight" in state:
        heads["instance_head"] = _inherited_rows(state, "instance_head", *things)
    most = max(len(rows) for classes in heads.values() for rows in classes)
    for head, classes in heads.items():
        padded = torch.zeros(len(classes), most, classes[0].shape[1])
        padded[..., -1] = _UNUSED_BIAS
        for place, rows in zip(padded, classes, strict=True):
            place[: len(rows)] = rows
        state[f"{head}.out.weight"], state[f"{head}.out.bias"] = (
            padded[..., :-1].flatten(0, 1),
            padded[..., -1].flatten(),
        )
    return most


def _adapted_table(start: Model, classes: Sequence[str]) -> np.ndarray:
    """The old rows of the classes that stay, and new ones from the text encoder."""
    old = start.network.get_buffer("semantic_head.table").numpy()
    rows = {name: old[same[0]] for name in classes if (same := same_classes(name, start.config.classes))}
    if unknown := [name for name in classes if name not in rows]:
        if not start.text_encoder:
            raise SceneSegError(
                f"{start.folder} names classes by their text, and has no text tower to learn {unknown[0]!r} with. "
                "Import it again with --text-encoder."
            )
        built = build_class_table(unknown, load_encoder(start.text_encoder).embed_texts)
        rows |= {name: np.resize(row, old.shape[1:]) for name, row in zip(unknown, built, strict=True)}
    return np.stack([rows[name] for name in classes])


def adapted_model(start: Model, dataset: Dataset, folder: Path) -> Model:
    """`start` with heads for the data's classes. Its corrections and object head fit only the frozen network."""
    old = start.config
    config = replace(
        old,
        classes=dataset.classes,
        stuff=dataset.stuff,
        text_encoder=old.text_encoder if start.text_encoder == old.text_encoder else TEXT_FOLDER,
        taught=None,
        corrections=(),
        object_head=0,
        **provenance(start, dataset),
    )
    dropped = "corrections.", "object_head."
    state = {key: value for key, value in start.network.state_dict().items() if not key.startswith(dropped)}
    if old.architecture.class_head == "table":
        table = torch.tensor(_adapted_table(start, config.classes))
        state["semantic_head.table"] = table
        if start.network.paper_heads:
            state["instance_head.table"] = table[config.things]
    else:
        prototypes = _adapt_linear_heads(state, config, old)
        config = replace(config, architecture=replace(old.architecture, prototypes=prototypes))
    network = UniSeg3D(config, paper_heads=start.network.paper_heads)
    network.load_state_dict(state)
    return Model(config, network, folder)
