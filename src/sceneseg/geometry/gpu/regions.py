"""The twins of the operations on regions, and of the ranking of a graph's edges."""

import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.geometry.gpu.batches import row_batches
from sceneseg.geometry.gpu.sums import SparseRows
from sceneseg.geometry.regions import BORDER_NEIGHBOURS


def cut_by_grid(keys: Tensor, normals: Tensor) -> Tensor:
    cells = keys.unique(return_inverse=True)[1]
    return (3 * cells + normals.abs().argmax(1)).unique(return_inverse=True)[1].int()


def refine(
    labels: Tensor,
    features: Tensor,
    areas: Tensor,
    neighbours: Tensor,
    *,
    rounds: int,
    flatness: float,
    signed: bool = True,
) -> Tensor:
    count = int(labels.max()) + 1
    for _ in range(rounds):
        means, moved = _means(labels, count, features, areas, signed), torch.empty_like(labels)
        for rows in row_batches(len(labels), 9 * (BORDER_NEIGHBOURS + 3)):
            choices = torch.cat([labels[neighbours[rows, : BORDER_NEIGHBOURS + 2]], labels[rows, None]], 1)
            own, theirs = features[rows, None], means[choices]
            gaps, facings = own - theirs, theirs[..., 3:6]
            costs = gaps.square().sum(2) + (flatness * (gaps[..., :3] * facings).sum(2)).square()
            if not signed:
                costs += 4 * (own[..., 3:6] * facings).sum(2).clamp(max=0)
            moved[rows] = choices.gather(1, costs.argmin(1, keepdim=True))[:, 0]
        labels = moved
    return labels


def _means(labels: Tensor, count: int, features: Tensor, areas: Tensor, signed: bool) -> Tensor:
    """float32 [count, 9]. Unless `signed`, the reference turns each normal to the sum of those before it.

    That is sequential. Here they are turned to the region's first normal, and again to the sum which that gives.
    """
    members = SparseRows.from_entries(areas, labels, torch.arange(len(labels), device=labels.device), count)
    sums = members @ functional.pad(features, (0, 1), value=1).double()
    if not signed:
        normals = features[:, 3:6]
        facings = normals[members.indices[members.indptr[:-1].clamp(max=len(labels) - 1)]]
        for _ in range(2):
            facings = members @ torch.where((normals * facings[labels]).sum(1, keepdim=True) < 0, -normals, normals)
        sums[:, 3:6] = facings
    return (sums[:, :9] / sums[:, 9:].clamp(min=1e-30)).float()


def connected_parts(labels: Tensor, neighbours: Tensor) -> Tensor:
    """Each point takes the least index that it is linked to, until none changes. Small parts need few rounds."""
    points = torch.arange(len(labels), dtype=torch.int32, device=labels.device)
    least = points.clone()
    while True:
        before = least.clone()
        for rows in row_batches(len(labels), BORDER_NEIGHBOURS + 2):
            others = neighbours[rows, : BORDER_NEIGHBOURS + 2]
            linked = torch.where(labels[others] == labels[rows, None], others, points[rows, None]).long()
            least[rows] = torch.minimum(least[rows], least[linked].amin(1))
            offered = least[rows, None].repeat(1, linked.shape[1])  # a link may be listed at one end only
            least.scatter_reduce_(0, linked.flatten(), offered.flatten(), "amin")
        least = least[least]
        if torch.equal(least, before):
            return ((least == points).cumsum(0) - 1).int()[least]


def touching(labels: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    keys = []
    for rows in row_batches(len(labels), BORDER_NEIGHBOURS):
        a, b = labels[rows, None], labels[neighbours[rows, :BORDER_NEIGHBOURS]]
        keys.append((torch.minimum(a, b).long() << 32 | torch.maximum(a, b))[a != b])
    pairs, links = torch.cat(keys).unique(return_counts=True)
    return torch.stack([pairs >> 32, pairs & 0xFFFFFFFF], 1), links


def rank_edges(xyz: Tensor, normals: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
    weights = xyz.new_empty(len(edges))
    for rows in row_batches(len(edges), 3):
        a, b = edges[rows].T
        # Added one by one, to round as the reference does: the last bit decides the order on a plane.
        alike, rise = (x + y + z for x, y, z in ((normals[a] * normals[b]).T, (normals[b] * (xyz[b] - xyz[a])).T))
        weights[rows] = torch.where(rise > 0, (1 - alike).square(), (1 - alike).clamp(min=0))
    weights, order = weights.sort(stable=True)
    return edges[order], weights
