"""Fitting the class head alone, to convergence. A short run meets each rare class too seldom to learn its row."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from sceneseg.network.decoder import Answer
from sceneseg.network.inputs import Cloud
from sceneseg.network.model import Model
from sceneseg.pipeline.masks.encoding import encode_cloud
from sceneseg.training.example import Example
from sceneseg.training.recipe import Recipe
from sceneseg.training.targets import sample_queries

# What a row pays for its squared change, in units of one query's loss. Rows that a long run trained move little.
NEW_ROW_PENALTY, OLD_ROW_PENALTY = 3.0, 300.0
ITERATIONS = 80


@torch.no_grad()
def labelled_queries(model: Model, examples: Iterable[Example], recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Decoded queries [Q, W], drawn as training draws them, and their classes [Q]; -1 for none."""
    network, rng = model.network, np.random.default_rng(recipe.schedule.seed)
    hidden, classes = [], []
    for example in examples:
        memory = encode_cloud(model, example.surface, Cloud.of(example.surface, model.device)).memory
        superpoints = sample_queries(example, recipe.sampling, rng)
        queries = network.unified_queries(memory, torch.tensor(superpoints, device=model.device)[None])
        hidden.append(network.decoder(memory, queries)[-1].hidden[0])
        classes.append(torch.tensor(example.semantic[superpoints], device=model.device))
    return torch.cat(hidden), torch.cat(classes)


def fit_class_head(model: Model, hidden: Tensor, classes: Tensor, first_new: int, stuff_weight: float) -> None:
    """Minimise  sum_q w_q CE(head(hidden_q), class_q) + sum_c penalty_c |change of row c|^2,  in place.

    w is `stuff_weight` for stuff and 1 otherwise. The classes from `first_new` on are new.
    """
    head, config = model.network.semantic_head, model.config
    count = len(config.classes)
    weights = torch.tensor([stuff_weight if name in config.stuff else 1.0 for name in (*config.classes, None)])
    penalties = torch.full((count + 1, config.architecture.prototypes), OLD_ROW_PENALTY)
    penalties[first_new:count] = NEW_ROW_PENALTY
    weights, scales = weights.to(hidden), penalties.view(-1, 1).rsqrt().to(hidden)
    classes = classes.where(classes >= 0, count)
    start = torch.column_stack([head.get_parameter("out.weight"), head.get_parameter("out.bias")]).detach()
    change = torch.zeros_like(start, requires_grad=True)  # in units of `scales`, which conditions the problem

    def parameters() -> dict[str, Tensor]:
        rows = start + change * scales
        return {"out.weight": rows[:, :-1], "out.bias": rows[:, -1]}

    def loss() -> Tensor:
        change.grad = None
        logits = functional_call(head, parameters(), (Answer(hidden[None], hidden[None, :, :0]), None))[0]
        total = functional.cross_entropy(logits, classes, weights, reduction="sum") + change.square().sum()
        total.backward()
        return total

    torch.optim.LBFGS([change], max_iter=ITERATIONS, history_size=20, line_search_fn="strong_wolfe").step(loss)
    head.load_state_dict(parameters())
