"""Places beyond the listed objects where a thing may be: the network's other masks, and patches of high relevance."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.geometry.measures import contacts, measure
from sceneseg.pipeline.language.catalog import Region

LEAST_RELEVANCE = 0.01  # of a place that is considered at all
MASKS = 8  # of the network's are tried
PEAKS = 3  # of the relevance are grown into patches
LEVELS = (0.6, 0.25)  # shares of its peak's relevance at which a patch ends
PATCH_QUALITY = 0.4  # the chance that a patch is one whole thing


def relevant_masks(surface: Surface, relevance: np.ndarray, candidates: Segments, first_id: int) -> list[Region]:
    """The `candidates` with the highest product of quality and mean `relevance` [M]. Ids follow their order."""
    areas = measure(surface).areas
    means = candidates.masks @ (areas * relevance) / (candidates.masks @ areas).clip(min=1e-9)
    best = np.argsort(-means * candidates.scores, kind="stable")[:MASKS]
    best = best[means[best] >= LEAST_RELEVANCE].tolist()
    return [Region(first_id + row, candidates.members(row), float(candidates.scores[row])) for row in best]


def relevant_patches(surface: Surface, relevance: np.ndarray, first_id: int) -> list[Region]:
    """Touching superpoints around the highest peaks of `relevance` [M]. They take `len(LEVELS) * M` ids."""
    left, patches = relevance.copy(), []
    for _ in range(PEAKS):
        peak = int(left.argmax())
        if left[peak] < LEAST_RELEVANCE:
            break
        for number, level in enumerate(LEVELS):
            high = np.flatnonzero(left >= level * left[peak])
            parts = connected_components(contacts(surface)[high][:, high], directed=False)[1]
            members = high[parts == parts[np.searchsorted(high, peak)]]
            patches.append(Region(first_id + len(LEVELS) * peak + number, members, PATCH_QUALITY))
        left[members] = 0
    return patches
