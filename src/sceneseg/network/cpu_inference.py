"""Products and attention that are quicker at inference on a CPU. Anywhere else they are torch's own."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

FEWEST_ROWS = 128  # below this, neither is worth its set-up
GROUP = 64  # queries that share one list of keys
DENSE = 0.6  # the visible share of keys above which skipping the rest does not pay
_ONEDNN = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


def applies(x: Tensor) -> bool:
    """Whether `x` [..., rows, channels] is one scene's float32 values on a CPU, with no gradient to follow."""
    plain = x.is_cpu and x.dtype == torch.float32 and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    return plain and x.ndim > 2 and len(x) == 1 and x.shape[-2] >= FEWEST_ROWS


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """On AMD processors, oneDNN multiplies twice as fast as the MKL that torch would choose."""
    if _ONEDNN and applies(x) and torch.backends.mkldnn.enabled:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return functional.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def dot_products(a: Tensor, b: Tensor) -> Tensor:
    """[B, P, R] from [B, P, C] and [B, R, C]."""
    return linear(a, b[0]) if applies(a) else a @ b.mT


def attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
    """Attention of [B, heads, Q, D] over [B, heads, M, D], where `visible` (bool [B, Q, M]) has no empty row.

    A query sees little more than its own object, so those with like masks are answered together from their few keys.
    """
    if visible is None or not applies(queries) or np.count_nonzero(visible.numpy()) > DENSE * visible.numel():
        mask = None if visible is None else visible[:, None]
        return functional.scaled_dot_product_attention(queries, keys, values, mask)
    seen, out = visible[0].numpy(), torch.empty_like(queries)
    order = np.lexsort((seen.argmax(1), seen.all(1)))
    for group in np.array_split(order, len(order) // GROUP):
        used = np.flatnonzero(seen[group].any(0))
        mask = torch.from_numpy(seen[group].take(used, 1))
        few_keys, few_values = (_rows(x, used) for x in (keys, values))
        out[:, :, group] = functional.scaled_dot_product_attention(_rows(queries, group), few_keys, few_values, mask)
    return out


def _rows(x: Tensor, rows: np.ndarray) -> Tensor:
    """x[:, :, rows] of [1, heads, M, D], which is stored with each row's heads together."""
    return x[0].transpose(0, 1).index_select(0, torch.from_numpy(rows)).transpose(0, 1)[None]
