"""From the probabilities of classes to labels, scores and the list of objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from sceneseg.core.segments import Segments, look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import CATCH_ALL, SCANNET200, canonical, is_stuff
from sceneseg.geometry.measures import contacts, measure
from sceneseg.pipeline.naming.posterior import KINDS_IN_A_ROOM

LEAST_ODDS = 0.4  # of the likeliest class against all that is not listed
LEAST_PROBABILITY = 0.08
CLEAR = 0.3  # the default vocabulary calls a thing "object" if no name is this likely
# An object of a lower score keeps its class, but is not listed. One that nobody asked for needs more.
LEAST_SCORE, LEAST_UNASKED_SCORE = 0.2, 0.25
CALIBRATION = 0.7, -0.3, 0.93, 0.13  # see `object_scores`; fitted by `python -m benchmarks.naming fit`
LEAST_POINTS = 12  # of the surface, in a listed object
_LEAST_CEILING = 0.5  # square metres


@dataclass(frozen=True, eq=False)
class Decisions:
    labels: np.ndarray  # int [R], index into the classes; -1 for none
    chances: np.ndarray  # float32 [R], the probability of that class

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        return cls(np.concatenate([part.labels for part in parts]), np.concatenate([part.chances for part in parts]))


def strictness(classes: Sequence[str], chosen: bool) -> float:
    """A factor on the thresholds. A short list leaves most of a room unlisted, and a long one splits each chance."""
    return (KINDS_IN_A_ROOM / len(classes)) ** 0.3 if chosen else 1.0


def decide(
    probabilities: np.ndarray,
    unlisted: np.ndarray,
    thing: np.ndarray,
    classes: Sequence[str],
    is_taught: np.ndarray,
    chosen: bool,
) -> Decisions:
    """The class of each of R masks, from `probabilities` [R, C] and that of something `unlisted` [R].

    A class such as "object" or "clutter" takes the things that get no other. `thing` [R] is the chance of being no
    wall, floor or ceiling. Where the user has not `chosen` the classes, it also takes those of unclear kind.
    """
    labels, chances = probabilities.argmax(1), probabilities.max(1)
    wins = chances >= np.maximum(LEAST_ODDS * strictness(classes, chosen) * unlisted, LEAST_PROBABILITY)
    catch_all = np.flatnonzero(np.array([canonical(name) == CATCH_ALL for name in classes]) & ~is_taught)
    if not len(catch_all):
        return Decisions(np.where(wins, labels, -1), chances)
    is_named = wins if chosen else wins & ((chances >= CLEAR) | is_taught[labels])
    is_object = ~is_named & (thing > 0.5)
    labels = np.select([is_object, wins], [catch_all[0], labels], -1)
    return Decisions(labels, np.where(is_object, np.minimum(unlisted, thing) if chosen else thing, chances))


def object_scores(quality: np.ndarray, chances: np.ndarray, calibration: Sequence[float] = CALIBRATION) -> np.ndarray:
    """The chance that mask and name are both right: the product of the two, each after Platt's scaling."""
    mask_slope, mask_shift, name_slope, name_shift = calibration
    mask_odds, name_odds = (logit(values.clip(1e-3, 0.999)) for values in (quality, chances))
    return expit(mask_slope * mask_odds + mask_shift) * expit(name_slope * name_odds + name_shift)


def assemble(
    surface: Surface,
    objects: Segments,
    classes: tuple[str, ...],
    of_objects: Decisions,
    of_pieces: Decisions,
    is_taught: np.ndarray,
    chosen: bool,
) -> Segments:
    """The listed objects, best first, and every superpoint's class. `of_pieces` is for those in no object."""
    labels, is_free = of_objects.labels, objects.owner < 0
    semantic, chances = look_up(labels, objects.owner), look_up(of_objects.chances, objects.owner)
    semantic[is_free], chances[is_free] = of_pieces.labels, of_pieces.chances

    scores = object_scores(objects.scores, of_objects.chances)
    is_thing = look_up(np.array([not is_stuff(name) for name in classes]), labels, False)
    least = LEAST_SCORE * min(strictness(classes, chosen), 1) if chosen else LEAST_UNASKED_SCORE
    is_sound = (scores >= least) & (objects.masks @ surface.sizes >= LEAST_POINTS)
    ids = np.flatnonzero(is_thing & (is_sound | is_taught[labels]))
    masks, scores, labels = objects.masks[ids], scores[ids], labels[ids]
    if classes == SCANNET200:  # that benchmark counts ceilings as objects
        ceiling = classes.index("ceiling")
        ceilings = _connected(surface, semantic == ceiling)
        count = ceilings.shape[0]
        masks = sparse.vstack([masks, ceilings], "csr")
        scores = np.append(scores, ceilings @ (chances * surface.sizes) / (ceilings @ surface.sizes))
        labels = np.append(labels, np.full(count, ceiling))
        ids = np.append(ids, len(objects) + len(surface.sizes) + np.arange(count))  # clear of those of `find`
    order = np.argsort(-scores, kind="stable")
    scores = scores[order].astype(np.float32)
    return Segments(masks[order], scores, classes, labels=labels[order], semantic=semantic, ids=ids[order])


def _connected(surface: Surface, inside: np.ndarray) -> sparse.csr_array:
    """[R, M]: the connected parts of `inside` (bool [M]) that are large enough for a ceiling."""
    from scipy.sparse.csgraph import connected_components

    rows, owner = np.flatnonzero(inside), np.full(len(inside), -1)
    count, owner[rows] = connected_components(contacts(surface)[rows][:, rows], directed=False)
    parts = membership(owner, count)
    return parts[np.flatnonzero(parts @ measure(surface).areas >= _LEAST_CEILING)]
