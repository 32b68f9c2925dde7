"""Mending the network's objects with what naming learns about them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sceneseg.core.segments import membership
from sceneseg.geometry.cells import renumber
from sceneseg.geometry.measures import contacts, measure
from sceneseg.pipeline.naming.judge import Judge, NetworkJudge
from sceneseg.vision import priors

SMOOTHING = 2  # rounds in which a superpoint's belief is averaged with its neighbours'
FOUND_QUALITY = 0.22  # of an object that only the images found
LEAST_AREA = 0.05  # square metres, of such an object
SURE_THING = 0.8  # the least chance that it is no wall, floor or ceiling
SAME_FAMILY = 0.3  # the least chance that two fragments are the same sort of thing
BETTER_FIT = 0.0  # the least gain in the log likelihood of their size
WHOLE = 0.6  # two objects that both have this quality are never joined
ROUNDS = 3  # of merging; each joins an object to at most one other


@dataclass(frozen=True, eq=False)
class Groups:
    owner: np.ndarray  # int32 [M]; -1 for none
    quality: np.ndarray  # [K]
    objects: np.ndarray  # [K, C] probabilities
    pieces: np.ndarray  # [M, C] probabilities, for the superpoints in no object


def regroup(judge: NetworkJudge) -> Groups:
    owner, quality = judge.grouping.owner, judge.grouping.scores
    objects = judge.of_objects(membership(owner, len(quality)), quality)
    if not isinstance(judge, Judge):
        assert judge.grouping.probabilities is not None
        return Groups(owner, quality, objects, judge.grouping.probabilities)
    groups = _recover(judge, Groups(owner, quality, objects, _pieces(judge, owner < 0)))
    for _ in range(ROUNDS):
        groups = _merge(judge, groups)
    return groups


def _pieces(judge: Judge, free: np.ndarray) -> np.ndarray:
    """[M, C] probabilities for the `free` superpoints, smoothed along each flat surface."""
    parts, rows = measure(judge.surface), np.flatnonzero(free)
    beliefs = judge.of_pieces(rows)
    pairs = contacts(judge.surface)[rows][:, rows].tocoo()
    flat = (parts.facings[rows[pairs.row]] * parts.facings[rows[pairs.col]]).sum(1) > 0.7
    links = sparse.csr_array((flat, (pairs.row, pairs.col)), pairs.shape) + sparse.eye_array(len(rows))
    links = (links * parts.areas[rows]).astype(np.float32).tocsr()
    for _ in range(SMOOTHING):
        beliefs = links @ beliefs / links.sum(1)[:, None]
    pieces = np.zeros((len(free), len(judge.names)), np.float32)
    pieces[rows] = beliefs
    return pieces


def _recover(judge: Judge, groups: Groups) -> Groups:
    """Make objects of connected superpoints that no object owns and that look like one thing, such as a door."""
    family = judge.by_family(groups.pieces).argmax(1)
    rows = np.flatnonzero((groups.owner < 0) & (groups.pieces @ judge.stuff < 0.5))
    pairs = contacts(judge.surface)[rows][:, rows].tocoo()
    alike = family[rows[pairs.row]] == family[rows[pairs.col]]
    graph = sparse.coo_array((pairs.data[alike], (pairs.row[alike], pairs.col[alike])), pairs.shape)
    count, components = connected_components(graph, directed=False)
    found = np.full(len(family), -1)
    found[rows] = components
    members = membership(found, count)
    beliefs = judge.of_objects(members, 0.5)
    things = (beliefs @ judge.stuff < 1 - SURE_THING) & (members @ measure(judge.surface).areas > LEAST_AREA)
    numbers = np.where(things, len(groups.quality) + np.cumsum(things) - 1, -1)
    owner, pieces = groups.owner.copy(), groups.pieces.copy()
    owner[rows] = numbers[components]
    # What is not clearly an object is a blemish on the surface around it.
    pieces[rows] = judge.of_pieces(rows, images=False)
    quality = np.append(groups.quality, np.full(things.sum(), FOUND_QUALITY))
    return Groups(owner, quality, np.vstack([groups.objects, beliefs[things]]), pieces)


def _merge(judge: Judge, groups: Groups) -> Groups:
    """Join pairs of touching fragments that are named alike, where the whole is a likelier size than either."""
    members = membership(groups.owner, len(groups.quality))
    first, second = sparse.triu(members @ contacts(judge.surface) @ members.T, 1).nonzero()
    families = judge.by_family(groups.objects)
    alike = (families[first] * families[second]).sum(1) > SAME_FAMILY
    alike &= np.minimum(groups.quality[first], groups.quality[second]) < WHOLE
    first, second = first[alike], second[alike]
    if not len(first):
        return groups
    parts, known = measure(judge.surface), len(priors.concepts())
    apart = priors.shape_fit(parts.of(members))
    together = priors.shape_fit(parts.of(members[first] + members[second]))
    shared = (groups.objects[first] + groups.objects[second])[:, :known]
    fits = [np.log((shared * np.exp(fit)).sum(1) + 1e-30) for fit in (together, apart[first], apart[second])]
    gains = fits[0] - np.maximum(fits[1], fits[2])
    target = np.arange(len(groups.quality))
    used: set[int] = set()
    for pair in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > BETTER_FIT)]:
        if used.isdisjoint(ends := (first[pair], second[pair])):
            used.update(ends)
            target[second[pair]] = first[pair]
    target = renumber(target)
    quality = np.zeros(target.max() + 1, np.float32)
    np.maximum.at(quality, target, groups.quality)
    owner = np.append(target, -1)[groups.owner]
    return Groups(owner, quality, judge.of_objects(membership(owner, len(quality)), quality), groups.pieces)
