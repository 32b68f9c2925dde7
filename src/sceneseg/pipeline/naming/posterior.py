"""Joining the network, the images, and size and height into probabilities of names: Bayes' rule, tempered.

    P(name | mask) ~ prior(name) * L_network(name) * L_size(name) * exp(image logit(name))

Each L is a likelihood ratio, 1 where its source says nothing. One more candidate, "something else", stands for all the
names that nobody thought of.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from sceneseg.core.segments import look_up, membership
from sceneseg.pipeline.naming.candidates import Candidates
from sceneseg.vision import priors

KINDS_IN_A_ROOM = 20
_USUAL_POINTS = 1000  # of the surface, in an object
_ODD_SHAPE = 4.5  # standard deviations from a name's usual shape, at which "something else" fits as well
_FAMILIAR = 0.55  # most things in rooms have this cosine with some other
_COMMON, _GUESSED = 0.004, 0.4  # under this prior, a name of a short list gains less, by this power of its rarity
_PARENT_SIMILARITY = 0.9  # of a name with the network's class that it falls under, at least


@dataclass(frozen=True)
class Weights:
    """Chosen by their likelihood on labelled rooms. `python -m benchmarks.naming fit` fits them."""

    network: float = 0.67  # the exponent of the network's likelihood ratios
    size: float = 0.28  # and of those of size and height
    commonness: float = 1.55  # and of each name's commonness, in its prior
    rendering: float = 28.0  # image logits for a unit of cosine
    clay: float = 21.0  # the same without colour
    photo: float = 35.0
    detail: float = 0.13  # the exponent by which the first two grow with a mask's number of points
    kernel_width: float = 0.12  # of the cosine over which names share the network's evidence
    unrelated: float = 0.34  # the cosine at which a class counts as much as no evidence at all
    abstention: float = 1.3  # the likelihood ratio of a name that the network lacks, where it gives none of its own
    other: float = 0.09  # the prior of "something else"
    asked: float = 0.035  # what being asked for adds to a name's prior, at most
    new: float = 0.01  # the prior of a new name before that
    foreign: float = 5.0  # how fast both fall, as its cosine with the nearest known name drops below `_FAMILIAR`
    synonym: float = 0.49  # the entailment at which a new name takes half of a thing
    near_kind: float = 0.76  # and a known name
    wording_width: float = 0.07  # of the entailment over which that share rises
    wording_image: float = 0.28  # how far the images decide between a thing's own name and the one asked for
    piece_stuff: float = 30.0  # a lone superpoint is this much likelier to be stuff than an object is


@dataclass(frozen=True, eq=False)
class Evidence:
    """About R masks."""

    network: np.ndarray  # [R, K], probabilities of its classes
    shapes: np.ndarray | None  # [R, 4], see `priors.shapes_of`; None for lone superpoints
    points: np.ndarray  # [R], of the surface
    images: np.ndarray | None  # [R, D], embeddings less the scan's mean
    sources: np.ndarray  # [R, 3], how far those are of renderings, of clay renderings and of photos

    def image_logits(self, directions: np.ndarray, weights: Weights) -> np.ndarray:
        """float32 [R, T], for unit vectors [T, D]."""
        if self.images is None:
            return np.zeros((len(self.network), len(directions)), np.float32)
        detail = (self.points / _USUAL_POINTS).clip(0.05, 8) ** weights.detail
        rendered, clay, photo = self.sources.T
        scales = detail * (rendered * weights.rendering + clay * weights.clay) + photo * weights.photo
        return scales[:, None].astype(np.float32) * (self.images @ directions.T)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of R masks over N candidates, before it is known which of them are asked for."""

    candidates: Candidates
    weights: Weights
    prior: np.ndarray  # [N + 1]; the last is "something else"
    masses: np.ndarray  # [R, N + 1], prior times likelihood, up to a factor for each row
    image_logits: np.ndarray  # [R, N]

    @classmethod
    def of(
        cls, evidence: Evidence, candidates: Candidates, weights: Weights, trust: np.ndarray | float = 1.0
    ) -> "Posterior":
        """`trust` [R, 1] scales the weights of the network and of the sizes."""
        prior = _prior(candidates, weights)
        logits = evidence.image_logits(candidates.directions, weights)
        scores = np.pad(logits, ((0, 0), (0, 1))) + np.log(prior, dtype=np.float32)
        scores += np.log(_network_ratios(evidence.network, candidates, weights, trust * weights.network))
        if evidence.shapes is None:
            scores[:, :-1] += np.float32(np.log(weights.piece_stuff)) * candidates.stuff
        else:
            scores[:, :-1] += trust * weights.size * _shape_log_ratios(evidence.shapes, candidates)
        return cls(candidates, weights, prior, softmax(scores, 1) + np.float32(1e-30), logits)

    def background(self) -> np.ndarray:
        """[R, B]: the probabilities of the background names when nothing is asked for."""
        masses = self.masses[:, : self.candidates.background]
        return masses / (masses.sum(1) + self.masses[:, -1])[:, None]

    def among(self, classes: Sequence[str], *, chosen: bool = True) -> np.ndarray:
        """[R, C]: the probability of each of `classes`, which exclude each other. The rest is none of them.

        A class takes its own name, the kinds that the tables put under it, and a share of what it may be a word for.
        If the user has `chosen` them, each gains the same prior, unless it is rare and may be a mere guess.
        """
        columns, rows, targets = self.candidates.match(tuple(classes))
        rows, targets = np.append(rows, -1), np.append(targets, -1)  # "something else"
        things, words, log_odds = self._wordings(columns, targets)
        gains = self.image_logits[:, columns[words]] - self.image_logits[:, things]
        shares = expit(log_odds + self.weights.wording_image * gains)

        by_table, by_text = membership(targets[rows], len(classes) + 1).T, membership(words, len(classes) + 1).T
        unlisted = (targets[rows] < 0).astype(np.float32)

        def gather(masses: np.ndarray, shares: np.ndarray) -> np.ndarray:
            moved, kept = masses[:, things] * shares, masses[:, rows]
            kept[:, things] -= moved
            sums = kept @ by_table + moved @ by_text
            sums[:, -1] = kept @ unlisted
            return sums.clip(min=0)

        masses = gather(self.masses, shares)
        if chosen:
            usual = gather(self.prior[None], expit(log_odds))[0, :-1]
            # A list as long as a room's inventory is likeliest to be one. A lone name is often a guess, and of a
            # long list most names are absent.
            length = len(classes) / KINDS_IN_A_ROOM
            added = self.weights.asked * min(length**0.4, 1 / length)
            added = added * look_up(_familiarity(self.candidates, self.weights), columns, 1)
            added = added * (usual / _COMMON).clip(max=1) ** (_GUESSED * max(1 - length, 0))
            masses[:, :-1] *= 1 + added / usual.clip(min=1e-9)
        return (masses[:, :-1] / masses.sum(1, keepdims=True)).astype(np.float32)

    def _wordings(self, columns: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Background things that are not listed, the class that may be a word for each, and the log odds of that.

        `columns` [C] is each class's candidate, and `targets` each candidate's class by the tables; -1 for none.
        """
        candidates, weights, background = self.candidates, self.weights, self.candidates.background
        entailment, is_new = candidates.entailment[:, columns], columns >= background
        margins = entailment - np.where(is_new, weights.synonym, weights.near_kind)
        # A class must fit better than the one that the tables give.
        tabled = np.flatnonzero((targets[:background] >= 0) & (columns[targets[:background]] >= 0))
        to_beat = entailment[tabled, targets[tabled]]
        margins[tabled] = np.minimum(margins[tabled], entailment[tabled] - to_beat[:, None])
        margins[tabled, targets[tabled]] = -np.inf
        margins[:, (columns < 0) | candidates.stuff[columns]] = -np.inf
        margins[columns[(columns >= 0) & ~is_new]] = -np.inf
        # The room's own surfaces go only to a translation of their names.
        is_translation = is_new & (entailment == entailment.max(0))
        margins[candidates.stuff[:background, None] & ~is_translation] = -np.inf
        log_odds = margins.max(1) / weights.wording_width
        things = np.flatnonzero(log_odds > -6)
        return things, margins.argmax(1)[things], log_odds[things]


def _prior(candidates: Candidates, weights: Weights) -> np.ndarray:
    """[N + 1]. Without the new names and "something else", it sums to about 1."""
    usual = priors.commonness(candidates.names[: candidates.concepts]) ** weights.commonness
    prior = np.append(weights.new * _familiarity(candidates, weights), weights.other)
    prior[: candidates.concepts] = usual / usual.sum()
    return prior


def _familiarity(candidates: Candidates, weights: Weights) -> np.ndarray:
    """[N], up to 1. A new name that is like nothing in rooms, such as "elephant", needs more from the images."""
    return np.exp(weights.foreign * (candidates.similarity.max(1) - _FAMILIAR).clip(max=0))


def _network_ratios(
    probabilities: np.ndarray, candidates: Candidates, weights: Weights, exponent: np.ndarray | float
) -> np.ndarray:
    """[R, N + 1]. A class has the ratio (P(class | mask) / P(class)) ** exponent; a name, that of classes like it.

    That is a kernel regression over the cosines of their texts, with one more class that always has the ratio 1.
    A name that is under no class, like "something else", gains where the network gives none of its classes.
    """
    rows, first = np.unique(candidates.class_rows, return_inverse=True)
    merged = (probabilities @ membership(first, len(rows)).T)[:, rows >= 0]  # classes of one name count together
    rows = rows[rows >= 0]
    usual = priors.commonness([candidates.names[row] for row in rows])
    ratios = (merged * usual.sum() / usual).astype(np.float32) ** exponent

    similarity = np.pad(candidates.similarity[:, rows], ((0, 0), (0, 1)), constant_values=weights.unrelated)
    parents = look_up(candidates.class_rows, candidates.parent_classes)
    under = np.flatnonzero(parents >= 0)
    places = under, np.searchsorted(rows, parents[under])
    similarity[places] = np.maximum(similarity[places], _PARENT_SIMILARITY)
    kernel = softmax(similarity / weights.kernel_width, 1)

    abstains = weights.abstention * (1 - merged.sum(1, keepdims=True)).clip(min=0) ** exponent
    is_lacking = similarity.max(1) < _PARENT_SIMILARITY - 1e-6
    return np.hstack([ratios @ kernel[:, :-1].T + kernel[:, -1] + abstains * is_lacking, 1 + abstains])


def _shape_log_ratios(shapes: np.ndarray, candidates: Candidates) -> np.ndarray:
    """[R, N], by Student's density with four degrees of freedom: a half-scanned object is unusual, not impossible."""
    usual, covariance = candidates.shapes
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))
    given, usual = shapes @ whiten, usual @ whiten
    squares = np.square(given).sum(1, keepdims=True) - 2 * given @ usual.T + np.square(usual).sum(1)
    return (4 * np.log((4 + _ODD_SHAPE**2) / (4 + squares))).astype(np.float32)
