"""Masked attention pooling: an image model's last attention, held to the patches that show a part of a scan."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Patches:
    """V images, up to the attention that pools their T tokens. A class token, if there is one, is the first."""

    logits: np.ndarray  # float16 [V, T, heads], the pooling query's attention; the largest of each head is 0
    values: np.ndarray  # float16 [V, T, W]
    residual: np.ndarray  # float32 [V, W], added to what is pooled


def attend(
    patches: Patches, images: np.ndarray, shares: sparse.csr_array, mix: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """The attention's output and its residual (float32 [R, W] each), for R mixtures of Q parts of images.

    Part q lies in `images[q]`, and weighs its P patches by `shares` [Q, P]. In each head it gives
    sum_p a_p value_p, with a_p proportional to share_p exp(logit_p). `mix` [R, Q] averages the parts.
    """
    _, tokens, heads = patches.logits.shape
    if tokens > shares.shape[1]:
        shares = sparse.hstack([sparse.csr_array(shares.mean(1)[:, None]), shares], "csr")
    parts = np.repeat(np.arange(len(images)), np.diff(shares.indptr))
    used, columns = np.unique(images[parts] * tokens + shares.indices, return_inverse=True)
    logits = patches.logits.reshape(-1, heads)[used].astype(np.float32)
    values = patches.values.reshape(-1, heads, patches.values.shape[2] // heads)
    pooled = np.empty((mix.shape[0], *values.shape[1:]), np.float32)
    for head in range(heads):
        weights = shares.data * np.exp(logits[:, head].clip(min=-60))[columns]
        weights /= np.bincount(parts, weights)[parts]
        attention = sparse.csr_array((weights.astype(np.float32), columns, shares.indptr), (len(images), len(used)))
        pooled[:, head] = mix @ attention @ values[used, head].astype(np.float32)
    by_image = sparse.csr_array((mix.data, images[mix.indices], mix.indptr), (mix.shape[0], len(patches.residual)))
    return pooled.reshape(len(pooled), -1), by_image @ patches.residual
