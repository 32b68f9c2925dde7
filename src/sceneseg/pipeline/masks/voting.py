"""Mending the network's objects with SAM: masks that agree across many views merge fragments and split clumps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from sceneseg.core.segments import Segments, membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.views import Photos
from sceneseg.vision.lifting import lift_masks
from sceneseg.vision.sam import Sam

MATCH = 0.7  # a mask matches what it overlaps with this IoU, and holds what it covers this much of
MAJORITY = 0.6
ALIKE = 0.3  # the overlap of two objects' class probabilities that a merge needs: a cushion is no part of its sofa
SPLIT_GAIN = 0.15
_LEAST_SHARE = 0.002  # of a view, for an object to be judged in it
_LEAST_VIEWS = 2
_SMALLER_PART = 0.2


@dataclass(frozen=True, eq=False)
class Ballot:
    """One view's Q masks over the m superpoints that it shows, in shares of its pixels."""

    superpoints: np.ndarray  # int [m]
    sizes: np.ndarray  # [m]
    covered: np.ndarray  # [Q, m]

    @classmethod
    def of(cls, superpoints: np.ndarray, inside: np.ndarray, pixels: int) -> "Ballot":
        """From each pixel's superpoint [v] and the masks that hold it (bool [Q, v])."""
        shown, slots = np.unique(superpoints, return_inverse=True)
        members = membership(slots, len(shown)) / pixels
        return cls(shown, members.sum(1), (members @ inside.T.astype(np.float32)).T)

    def compare(self, regions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `regions` (bool [R, m]): their sizes [R], and their overlaps and IoUs [R, Q] with the masks."""
        sizes, shared = regions @ self.sizes, regions @ self.covered.T
        return sizes, shared, shared / (sizes[:, None] + self.covered.sum(1) - shared).clip(1e-9)


def collect_ballots(surface: Surface, owner: np.ndarray, sam: Sam, photos: Photos | None = None) -> list[Ballot]:
    lifted = lift_masks(surface, sam, photos, owner)
    return [Ballot.of(surface.superpoints[points], inside, len(points)) for points, inside in lifted if inside.size]


def support(ballots: Sequence[Ballot], regions: np.ndarray) -> np.ndarray:
    """[R], for `regions` (bool [R, M]): the mean over views of the best mask's IoU; NaN if too few show one."""
    sums, weights, views = np.zeros((3, len(regions)))
    for ballot in ballots:
        sizes, _, ious = ballot.compare(regions[:, ballot.superpoints])
        weight = np.sqrt(sizes) * (sizes >= _LEAST_SHARE)
        sums, weights, views = sums + weight * ious.max(1), weights + weight, views + (weight > 0)
    return np.where(views >= _LEAST_VIEWS, sums / weights.clip(1e-9), np.nan)


def _merges(ballots: Sequence[Ballot], owner: np.ndarray, probabilities: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of like objects that one mask holds, and little else, in most views of both. The surest come first."""
    count = len(probabilities)
    together, both = np.zeros((2, count, count))
    for ballot in ballots:
        objects = np.setdiff1d(owner[ballot.superpoints], -1)
        sizes, shared, _ = ballot.compare(owner[ballot.superpoints] == objects[:, None])
        objects, sizes, shared = (part[sizes >= _LEAST_SHARE] for part in (objects, sizes, shared))
        holds = shared >= MATCH * sizes[:, None]
        filled = shared[:, None] + shared >= MATCH * ballot.covered.sum(1)
        together[np.ix_(objects, objects)] += (holds[:, None] & holds & filled).any(2)
        both[np.ix_(objects, objects)] += 1
    shares = np.triu(together / both.clip(1) * (together >= _LEAST_VIEWS), 1)
    for a, b in sorted(np.argwhere(shares >= MAJORITY).tolist(), key=lambda pair: -shares[pair[0], pair[1]]):
        if np.minimum(probabilities[a], probabilities[b]).sum() >= ALIKE:
            yield a, b


def _split(ballots: Sequence[Ballot], surface: Surface, whole: np.ndarray) -> np.ndarray | None:
    """The part (bool [M]) of an object that the views set apart from the rest, if they match both far better."""
    ballots = [ballot for ballot in ballots if ballot.sizes @ whole[ballot.superpoints] >= _LEAST_SHARE]
    [together] = support(ballots, whole[None])
    if not together < MATCH:
        return None
    members, cuts = np.flatnonzero(whole), []
    for ballot in ballots:
        shown = whole[ballot.superpoints]
        nearest = KDTree(surface.centers[ballot.superpoints[shown]]).query(surface.centers[members])[1]
        cuts.append((ballot.covered > 0.5 * ballot.sizes)[:, shown][:, nearest])
    halves = np.unique(np.vstack(cuts), axis=0)
    halves = halves[np.abs(halves @ surface.sizes[members] / surface.sizes[members].sum() - 0.5) < 0.5 - _SMALLER_PART]
    parts = np.zeros((len(halves), len(whole)), bool)
    parts[:, members] = halves
    apart = np.nan_to_num(np.minimum(support(ballots, parts), support(ballots, whole & ~parts)))
    return parts[apart.argmax()] if apart.max(initial=0) > max(together + SPLIT_GAIN, MAJORITY) else None


def vote(surface: Surface, grouping: Segments, ballots: Sequence[Ballot]) -> Segments:
    owner, quality = grouping.owner.copy(), list(grouping.scores)
    names = np.arange(len(quality) + 1)
    names[-1] = -1
    for a, b in _merges(ballots, owner, grouping.pool(grouping.masks, surface.sizes)):
        quality[names[a]] = max(quality[names[a]], quality[names[b]])
        names[names == names[b]] = names[a]
    owner = names[owner]
    for number in np.setdiff1d(owner, -1):
        if (part := _split(ballots, surface, owner == number)) is not None:
            owner[part] = len(quality)
            quality.append(quality[number])
    kept, owner = np.unique(np.append(owner, -1), return_inverse=True)
    owner = (owner[:-1] - 1).astype(np.int32)
    return replace(grouping, masks=membership(owner, len(kept) - 1), scores=np.array(quality, np.float32)[kept[1:]])
