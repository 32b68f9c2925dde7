"""AdamW, with Muon's orthogonalised momentum for hidden matrices where a schedule asks for it.

torch's own Muon takes only two-dimensional parameters, which sparse kernels are not.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from sceneseg.training.recipe import Schedule

MOMENTUM = 0.92
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024
NARROWEST = 16  # a thinner matrix is an input or output layer


def make_optimizer(parameters: list[nn.Parameter], schedule: Schedule, *, bf16: bool = False) -> torch.optim.Optimizer:
    """`bf16` says that the device is quick at bfloat16, which is enough for orthogonalising."""
    settings: dict[str, Any] = {"lr": schedule.rate, "weight_decay": schedule.weight_decay, "fused": True}
    if schedule.optimizer == "adamw":
        return torch.optim.AdamW(parameters, **settings)
    hidden = {parameter for parameter in parameters if parameter.ndim > 1 and min(parameter.shape[-2:]) >= NARROWEST}
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter in hidden], "bf16": bf16},
        {"params": [parameter for parameter in parameters if parameter not in hidden]},
    ]
    settings |= {"fused": False, "foreach": True}  # a fused step would take over the unscaling of gradients
    return Muon(groups, **settings)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Matrices [B, m, n] with the same singular vectors, and every singular value near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


class Muon(torch.optim.AdamW):
    """Muon for the first group of parameters, AdamW for the others."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group, by_shape = self.param_groups[0], defaultdict(list)
        for parameter in group["params"]:
            if parameter.grad is not None:
                by_shape[parameter.shape].append(parameter)
        for shape, parameters in by_shape.items():
            for parameter in parameters:
                if not self.state[parameter]:
                    self.state[parameter].update(step=torch.zeros(()), momentum=torch.zeros_like(parameter))
            gradients, momenta = [p.grad for p in parameters], [self.state[p]["momentum"] for p in parameters]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            ahead = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM).view(len(parameters), -1, shape[-1])
            size = 0.2 * max(ahead.shape[1:]) ** 0.5  # as large as AdamW's usual update, so that one rate serves both
            updates = orthogonalize(ahead.bfloat16() if group["bf16"] else ahead).reshape(-1, *shape).unbind()
            torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(parameters, updates, alpha=-group["lr"] * size)
            for parameter in parameters:
                parameter.grad = None  # AdamW passes over it
        return super().step(closure)
