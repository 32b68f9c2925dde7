"""Many overlapping masks, among which an object's true one is likely to be. K masks on M superpoints."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from sceneseg.core.segments import membership
from sceneseg.geometry.measures import contacts
from sceneseg.pipeline.masks.evidence import THING, Evidence, above, pairwise_iou, row

FEWEST_POINTS = 8
_SAME_MASK = 0.9  # the IoU above which a second candidate adds nothing
_SAME_OBJECT = 0.6  # the IoU above which two queries speak of one object
_THRESHOLDS = (0.5, 0.25, 0.75)
_LOOSEST = 0.97  # the greatest distance at which two clusters are joined
_DISTINCT = 0.1  # a cluster is a candidate if it lasts over this range of distances,
_GROWTH, _BRIEF = 1.2, 0.01  # or over the brief one, if it then grows by this factor


def find_candidates(evidence: Evidence) -> sparse.csr_array:
    """float32 [K, M]. None is tiny, and no two are nearly the same."""
    masks = sparse.vstack([*_consensus(evidence), _clusters(evidence), _class_regions(evidence)], "csr")
    masks = masks[masks @ evidence.sizes >= FEWEST_POINTS]
    return masks[suppress(pairwise_iou(masks, evidence.sizes), range(masks.shape[0]), _SAME_MASK)]


def suppress(ious: sparse.csr_array, order: Iterable[int], limit: float) -> np.ndarray:
    """Non-maximum suppression: those of `order` whose IoU [K, K] with no earlier survivor is over `limit`."""
    same, free, kept = above(ious, limit), np.ones(ious.shape[0], bool), []
    for index in order:
        if free[index]:
            kept.append(index)
            free[row(same, index)] = False
    return np.array(kept, int)


def _consensus(evidence: Evidence) -> list[sparse.csr_array]:
    """The mean soft mask of each group of queries that agree, cut at each threshold."""
    masks, sizes = evidence.masks, evidence.sizes
    ious = pairwise_iou(masks, sizes)
    agreement = (ious * masks) @ sizes / (masks @ sizes).clip(min=1)
    order = np.argsort(-agreement * evidence.iou * evidence.thing, kind="stable")
    leaders = ious[suppress(ious, order[evidence.thing[order] > THING], _SAME_OBJECT)]
    weights = sparse.csr_array(above(leaders, _SAME_OBJECT) * leaders * (evidence.iou * np.sqrt(sizes) + 1e-3))
    soft = sparse.csr_array(weights @ evidence.affinity / weights.sum(1)[:, None])
    return [above(soft, threshold) for threshold in _THRESHOLDS]


def _clusters(evidence: Evidence) -> sparse.csr_array:
    """Nodes of the average-linkage tree on the distance 1 - affinity: the parts and the unions of likely objects."""
    leaves = np.flatnonzero(evidence.thing > THING)
    if len(leaves) < 2:
        return sparse.csr_array((0, len(evidence.sizes)), dtype=np.float32)
    affinity = evidence.affinity[leaves][:, leaves]
    merges = linkage(1 - squareform((affinity + affinity.T).toarray(), checks=False) / 2, "average")

    members, sizes, births = [[leaf] for leaf in leaves], list(evidence.sizes[leaves]), [0.0] * len(leaves)
    open_nodes, kept = set(range(len(leaves))), []
    for first, second, distance, _ in merges[merges[:, 2] < _LOOSEST].tolist():
        a, b = int(first), int(second)
        for child in (a, b):
            lasted, grows = distance - births[child], sizes[a] + sizes[b] > _GROWTH * sizes[child]
            if distance > _DISTINCT and lasted > (_BRIEF if grows else _DISTINCT):
                kept.append(child)
        open_nodes ^= {a, b, len(members)}
        members.append(members[a] + members[b])
        sizes.append(sizes[a] + sizes[b])
        births.append(distance)
    chosen = [members[node] for node in (*sorted(open_nodes), *kept)]
    columns, bounds = np.concatenate(chosen), np.cumsum([0, *map(len, chosen)])
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, bounds), (len(chosen), len(evidence.sizes)))


def _class_regions(evidence: Evidence) -> sparse.csr_array:
    """Connected things of one class: long or flat objects, of which each query sees only a part."""
    labels = np.where(evidence.thing > 0.5, evidence.probabilities.argmax(1), -1)
    pairs = contacts(evidence.surface).tocoo()
    alike = labels[pairs.row] == labels[pairs.col]
    graph = sparse.coo_array((pairs.data[alike], (pairs.row[alike], pairs.col[alike])), pairs.shape)
    count, regions = connected_components(graph, directed=False)
    return membership(np.where(labels >= 0, regions, -1), count)
