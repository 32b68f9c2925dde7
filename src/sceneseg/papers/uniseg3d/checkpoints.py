"""Recognising and checking the checkpoints of UniSeg3D, OneFormer3D and SSTNet."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sceneseg.core.errors import SceneSegError
from sceneseg.io.pickles import load_arrays
from sceneseg.network.config import ONEFORMER3D, PAPER, Architecture
from sceneseg.papers.uniseg3d.tensor_names import BACKBONE_PREFIXES, convert

_STEM = "input_conv.0.weight"
_TOWER = "lang.text_encoder."
_WANTED = "Give UniSeg3D's model_best.pth or model_best_2.pth, or OneFormer3D's oneformer3d_1xb4_scannet.pth."
# Part of a tensor's name, and what a file that has it is.
_OTHERS = {
    "conv0p1s1": "a MinkowskiEngine network, as in OpenScene and OneFormer3D's ScanNet200 model",
    "resblocks.0.": "a CLIP model, which belongs after --text-encoder",
    "backbone.stem": "a sceneseg model already, whose folder --model takes",
}


@dataclass(frozen=True, eq=False)
class Released:
    path: Path
    arrays: Mapping[str, np.ndarray]

    @classmethod
    def read(cls, path: Path, wanted: str = _WANTED) -> "Released":
        arrays = load_arrays(path)
        if _STEM not in arrays:
            known = (f"is {what}" for part, what in _OTHERS.items() if any(part in name for name in arrays))
            other = f"has no {_STEM} among its {len(arrays):,} tensors" if arrays else "holds no named tensors"
            raise SceneSegError(f"{path} {next(known, other)}. {wanted}")
        return cls(path, arrays)

    def identify(self) -> tuple[str, Architecture]:
        if "type_embedding.weight" in self.arrays or "decoder.cls_proj.0.weight" in self.arrays:
            return "UniSeg3D", PAPER
        if "decoder.out_cls.0.weight" in self.arrays:
            return "OneFormer3D", ONEFORMER3D
        raise SceneSegError(
            f"{self.path} has a backbone but no decoder that sceneseg knows. {_WANTED} "
            "SSTNet's file belongs after `sceneseg train --recipe paper --backbone`."
        )

    @property
    def text_tower(self) -> dict[str, np.ndarray]:
        return {name.removeprefix(_TOWER): array for name, array in self.arrays.items() if name.startswith(_TOWER)}

    def load_into(self, network: nn.Module, *, backbone_only: bool = False) -> list[str]:
        """Fill every tensor of the network, or of its backbone, but the class tables. Returns the names left over."""
        prefix = "backbone." if backbone_only else ""
        wanted = {name: tensor for name, tensor in network.state_dict().items() if name.startswith(prefix)}
        state: dict[str, Tensor] = {}
        unused = []
        for name in self.arrays:
            if name.startswith(_TOWER) or (backbone_only and not name.startswith(BACKBONE_PREFIXES)):
                continue
            parts = self._converted(name)
            if not parts.keys() <= wanted.keys():
                unused.append(name)
                continue
            for ours, tensor in parts.items():
                self._check(name, tensor, wanted[ours])
            state |= parts
        optional = (".table", ".num_batches_tracked")
        if missing := [name for name in wanted if name not in state and not name.endswith(optional)]:
            raise SceneSegError(
                f"{self.path} lacks {len(missing):,} of the network's tensors, starting with the one for {missing[0]}. "
                "It may be of another architecture, or saved in part."
            )
        network.load_state_dict(state, strict=False)
        return unused

    def _converted(self, name: str) -> dict[str, Tensor]:
        """One tensor under our names; a packed one gives several. The stem tells the layout of the kernels."""
        try:
            parts = convert({key: torch.tensor(self.arrays[key]) for key in (_STEM, name)})
        except (RuntimeError, ValueError, TypeError) as error:
            raise self._misfit(name) from error
        return {ours: tensor for ours, tensor in parts.items() if ours != "backbone.stem" or name == _STEM}

    def _misfit(self, name: str) -> SceneSegError:
        return SceneSegError(
            f"{self.path}: {name} has the shape {list(self.arrays[name].shape)}, which does not fit the network. "
            "Only the architecture that was released for ScanNet's 20 classes can be read."
        )

    def _check(self, name: str, tensor: Tensor, wanted: Tensor) -> None:
        if tensor.shape != wanted.shape:
            raise self._misfit(name)
        if not tensor.isfinite().all():
            raise SceneSegError(f"{self.path}: {name} is not finite, so this model had diverged. Use another file.")


def set_class_table(network: nn.Module, table: np.ndarray, things: list[int]) -> None:
    """Give both heads their rows of `table` [classes, prototypes, text width]."""
    network.get_buffer("semantic_head.table").copy_(torch.tensor(table))
    network.get_buffer("instance_head.table").copy_(torch.tensor(table[things]))
