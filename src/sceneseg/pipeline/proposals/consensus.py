"""From the masks of single views to masks on which the views agree. V views, Q masks in all, M superpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sceneseg.core.segments import membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.measures import contacts

_MATCH = 0.5  # the IoU above which two masks are of one thing
_IN_VIEW = 0.3  # the share of a mask's points that a view must show to have a say on it
_LEAST_COVER = 0.5  # of a mask's pixels that its superpoints must hold: else the scan is too coarse for it


@dataclass(frozen=True, eq=False)
class Lifted:
    pixels: sparse.csr_array  # float32 [V, M], the pixels of each superpoint in each view
    masks: sparse.csr_array  # float32 [Q, M], 1 inside
    views: np.ndarray  # int [Q]
    quality: np.ndarray  # [Q], SAM's predicted IoU times the mask's stability

    @classmethod
    def of_view(cls, surface: Surface, points: np.ndarray, masks: np.ndarray, quality: np.ndarray) -> "Lifted":
        """From each pixel's point (int [h, w], -1 for none) and the masks (bool [Q, h, w]).

        A mask takes the superpoints that it mostly covers, without those that it spills onto behind its subject.
        """
        count, is_drawn = len(surface.sizes), points >= 0
        members = membership(surface.superpoints[points[is_drawn]], count)
        pixels = members.sum(1)
        covered = sparse.csr_array(masks[:, is_drawn], dtype=np.float32) @ members.T
        inside = sparse.csr_array(covered.multiply(1 / pixels.clip(min=1)) > 0.5, dtype=np.float32)
        inside = largest_parts(surface, inside, pixels)
        kept = np.flatnonzero((inside * covered).sum(1) > _LEAST_COVER * covered.sum(1))
        return cls(
            sparse.csr_array(pixels[None], dtype=np.float32), inside[kept], np.zeros(len(kept), int), quality[kept]
        )

    @classmethod
    def joined(cls, parts: Sequence["Lifted"]) -> "Lifted":
        """Of single views."""
        return cls(
            sparse.vstack([part.pixels for part in parts], "csr"),
            sparse.vstack([part.masks for part in parts], "csr"),
            np.repeat(np.arange(len(parts)), [len(part.views) for part in parts]),
            np.concatenate([part.quality for part in parts]),
        )

    @cached_property
    def seen(self) -> sparse.csr_array:
        """float32 [V, M], 1 where a view shows a superpoint."""
        return self.pixels.sign()

    def matches(self, masks: sparse.csr_array, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For any `masks` [R, M], each [R, V]: the share that a view shows, its best mask for that, and their IoU."""
        shown = (masks * sizes @ self.seen.T).toarray() / (masks @ sizes).clip(min=1)[:, None]
        areas = (masks @ self.pixels.T).toarray()
        best, ious = np.zeros(areas.shape, int), np.zeros(areas.shape)
        for view in np.unique(self.views):
            own = np.flatnonzero(self.views == view)
            weights = self.masks[own] * self.pixels[[view]].toarray()
            shared = (masks @ weights.T).toarray()
            each = shared / (areas[:, [view]] + weights.sum(1) - shared)
            best[:, view], ious[:, view] = own[each.argmax(1)], each.max(1)
        return shown, best, ious


def largest_parts(surface: Surface, masks: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """[R, M]: the connected part of each of `masks` that has most of `weights` [M]."""
    rows, columns = masks.nonzero()
    if not len(rows):
        return masks
    links = contacts(surface)[columns][:, columns].tocoo()  # between the masks' entries
    links.data *= rows[links.row] == rows[links.col]
    links.eliminate_zeros()
    parts = sparse.csgraph.connected_components(links, directed=False)[1]
    totals, greatest = np.bincount(parts, weights[columns])[parts], np.zeros(masks.shape[0])
    np.maximum.at(greatest, rows, totals)
    kept = totals == greatest[rows]
    return sparse.csr_array((np.ones(kept.sum(), np.float32), (rows[kept], columns[kept])), masks.shape)


def agreed(surface: Surface, lifted: Lifted, seeds: sparse.csr_array) -> sparse.csr_array:
    """[R, M]: for each of `seeds`, the superpoints that most of its matches hold, of those whose views show them."""
    shown, best, ious = lifted.matches(seeds, surface.sizes)
    rows, views = np.nonzero((ious > _MATCH) & (shown > _IN_VIEW))
    masks = best[rows, views]
    weights = ious[rows, views] * lifted.quality[masks]
    say = lifted.pixels.sqrt()
    votes = sparse.csr_array((weights, (rows, masks)), (seeds.shape[0], len(lifted.views)))
    voters = sparse.csr_array((weights, (rows, views)), shown.shape)
    margins = 2 * (votes @ (lifted.masks * say[lifted.views])) - voters @ say
    return sparse.csr_array(margins > 0, dtype=np.float32)


def support(surface: Surface, lifted: Lifted, masks: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For `masks` [R, M]: how many views have a match [R], and the mean of IoU times quality over the views asked [R].

    A view was asked if it shows the mask and has a mask that is at all like it.
    """
    shown, best, ious = lifted.matches(masks, surface.sizes)
    is_match = (ious > _MATCH) & (shown > _IN_VIEW)
    weights = shown * (shown > _IN_VIEW) * (ious > _MATCH / 2)
    return is_match.sum(1), (weights * ious * lifted.quality[best]).sum(1) / weights.sum(1).clip(min=1e-6)
