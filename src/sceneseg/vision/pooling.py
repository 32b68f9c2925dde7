"""Masked attention pooling: an image model's last attention, held to the patches that show a part of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, eq=False)
class Patches:
    """V images, up to the attention that pools their T tokens. A class token, if there is one, is the first.

    The tokens' features stay on the device of the tower that made them.
    """

    logits: "torch.Tensor"  # float16 [V, T, heads], the pooling query's attention; the largest of each head is 0
    values: "torch.Tensor"  # float16 [V, T, W]
    residual: np.ndarray  # float32 [V, W], added to what is pooled

    def arrays(self) -> dict[str, np.ndarray]:
        return {"logits": self.logits.cpu().numpy(), "values": self.values.cpu().numpy(), "residual": self.residual}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], device: "torch.device") -> "Patches":
        import torch

        logits, values = (torch.as_tensor(arrays[name], device=device) for name in ("logits", "values"))
        return cls(logits, values, arrays["residual"])

    @classmethod
    def joined(cls, parts: Sequence["Patches"]) -> "Patches":
        import torch

        logits, values = torch.cat([part.logits for part in parts]), torch.cat([part.values for part in parts])
        return cls(logits, values, np.concatenate([part.residual for part in parts]))


def attend(
    patches: Patches, images: np.ndarray, shares: sparse.csr_array, mix: sparse.csr_array
) -> tuple["torch.Tensor", np.ndarray]:
    """The attention's output and its residual (float32 [R, W] each), for R mixtures of Q parts of images.

    Part q lies in `images[q]`, and weighs its P patches by `shares` [Q, P]. In each head it gives
    sum_p a_p value_p, with a_p proportional to share_p exp(logit_p). `mix` [R, Q] averages the parts.
    """
    import torch

    from sceneseg.geometry.gpu.sums import SparseRows

    _, tokens, heads = patches.logits.shape
    if tokens > shares.shape[1]:
        shares = sparse.hstack([sparse.csr_array(shares.mean(1)[:, None]), shares], "csr")
    parts = np.repeat(np.arange(len(images)), np.diff(shares.indptr))
    used, columns = np.unique(images[parts] * tokens + shares.indices, return_inverse=True)
    logits, values = (torch.as_tensor(part).flatten(0, 1) for part in (patches.logits, patches.values))
    device = values.device
    covered = SparseRows.of(sparse.csr_array((shares.data, columns, shares.indptr), (len(images), len(used))), device)
    mixture, rows = SparseRows.of(mix, device), torch.as_tensor(used, device=device)
    strengths = logits[rows].float().clamp(min=-60).exp()
    totals = (covered @ strengths).clamp(min=torch.finfo(torch.float32).tiny)
    pooled = [
        mixture @ (covered @ (strengths[:, head, None] * own.index_select(0, rows)) / totals[:, head, None])
        for head, own in enumerate(values.chunk(heads, 1))
    ]
    by_image = sparse.csr_array((mix.data, images[mix.indices], mix.indptr), (mix.shape[0], len(patches.residual)))
    return torch.cat(pooled, 1), by_image @ patches.residual
