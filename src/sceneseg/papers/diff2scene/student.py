"""Diff2Scene's 3D branch: a teacher's mask embeddings act as linear classifiers over a sparse U-Net's features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.core.errors import SceneSegError
from sceneseg.network.folder import CONFIG, model_folder, read_settings
from sceneseg.network.model import (
    pick_device,
    read_weights,
    write_folder,
)
from sceneseg.papers.diff2scene.minkunet import PLANES, MinkUNet
from sceneseg.sparse import voxelize

KIND = "diff2scene"
_USUAL_LOGIT = -3.0  # at the start: a mask holds a small part of its image


@dataclass(frozen=True)
class StudentShape:
    """The defaults are the paper's network."""

    voxel: float = 0.02  # metres
    width: float = 1.0  # scales every stage's channels
    inputs: Literal["colors", "ones"] = "colors"  # OpenScene's released network reads ones


@dataclass(frozen=True)
class StudentConfig:
    shape: StudentShape
    dimensions: int  # of the teacher's embeddings
    teacher: dict[str, str]  # its settings
    space: str  # the digest of the weights that give those embeddings their meaning
    training_data: str
    licence: str


@dataclass(frozen=True, eq=False)
class Part:
    """The points that one photo shows, and the embeddings of its Q masks."""

    xyz: np.ndarray  # float [v, 3], metres
    rgb: np.ndarray | None  # uint8 [v, 3]
    embeddings: np.ndarray  # float32 [Q, D], unit


class Student(nn.Module):
    def __init__(self, config: StudentConfig) -> None:
        super().__init__()
        self.config = config
        planes = [max(8 * round(plane * config.shape.width / 8), 8) for plane in PLANES]
        self.unet = MinkUNet(3, config.dimensions, planes)
        # Embeddings lie in a narrow cone, in which all masks would start alike. Their mean is taken away, and the
        # logit that it would have added to every mask is learned as one number.
        self.register_buffer("center", torch.zeros(config.dimensions))
        self.bias = nn.Parameter(torch.tensor(_USUAL_LOGIT))

    def forward(self, parts: Sequence[Part]) -> list[Tensor]:
        """The logits [Q, v] of each part's geometric masks."""
        device, shape = self.bias.device, self.config.shape
        cells = [
            np.column_stack([np.full(len(part.xyz), batch), (part.xyz - part.xyz.min(0)) / shape.voxel]).astype(
                np.int32
            )
            for batch, part in enumerate(parts)
        ]
        voxels, inverse = voxelize(torch.from_numpy(np.vstack(cells)).to(device))
        inputs = torch.from_numpy(np.vstack([self._inputs(part) for part in parts])).to(device)
        means = inputs.new_zeros(len(voxels), 3).index_add_(0, inverse, inputs) / inverse.bincount()[:, None]
        hidden = self.unet.hidden(means, voxels).index_select(0, inverse).split([len(part.xyz) for part in parts])
        logits = []
        for part, features in zip(parts, hidden, strict=True):
            embeddings = torch.from_numpy(part.embeddings).to(device) - self.get_buffer("center")
            classifiers = functional.normalize(embeddings, dim=1) @ self.unet.final.weight  # cheaper than [v, D]
            logits.append((classifiers @ features.T).float() + self.bias)
        return logits

    def _inputs(self, part: Part) -> np.ndarray:
        if self.config.shape.inputs == "ones" or part.rgb is None:
            return np.ones((len(part.xyz), 3), np.float32)
        return part.rgb / np.float32(127.5) - 1


def save_student(student: Student, folder: Path) -> None:
    write_folder(folder, KIND, asdict(student.config), student)


def load_student(name: str | Path, device: str | None = None) -> Student:
    folder = model_folder(name)
    settings = read_settings(folder, KIND)
    try:
        student = Student(StudentConfig(StudentShape(**settings.pop("shape")), **settings))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SceneSegError(f"{folder / CONFIG} does not describe a distilled model ({error!r}).") from error
    read_weights(folder, student)
    return student.to(pick_device(device)).eval().requires_grad_(False)
