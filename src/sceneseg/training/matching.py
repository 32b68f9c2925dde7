"""Which query answers for which mask. Costs are [B scenes, Q queries, G masks]; each rule gives [B, G], -1 for none."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def match_inside(costs: Tensor, allowed: Tensor) -> Tensor:
    """The release's rule: each mask takes its cheapest allowed query, unless there is a tie."""
    padded = torch.nn.functional.pad(costs.masked_fill(~allowed, torch.inf), (0, 0, 0, 1), value=torch.inf)
    cheapest, queries = padded.topk(2, dim=1, largest=False)
    return torch.where(cheapest[:, 0] < cheapest[:, 1], queries[:, 0], -1)


def match_hungarian(costs: Tensor, queries: Tensor, masks: Tensor) -> Tensor:
    """The cheapest one-to-one assignment of the `queries` (bool [B, Q]) to the `masks` (bool [B, G])."""
    matches = torch.full(masks.shape, -1)
    for scene, table in enumerate(costs.nan_to_num().cpu()):
        rows, columns = (torch.nonzero(flags[scene].cpu())[:, 0] for flags in (queries, masks))
        chosen_rows, chosen_columns = linear_sum_assignment(table[rows][:, columns].numpy())
        matches[scene, columns[chosen_columns]] = rows[chosen_rows]
    return matches.to(costs.device)


def by_query(matches: Tensor, queries: int) -> Tensor:
    """[B, Q]: the mask that each query was matched to, or -1."""
    masks = torch.arange(matches.shape[1], device=matches.device).expand_as(matches)
    return matches.new_full((len(matches), queries + 1), -1).scatter_(1, matches + 1, masks)[:, 1:]
