"""The default model's clicks. Each corrects the mask of those before it, and the first an empty one.

A positive click only adds and a negative one only removes. A fitted model decides how much, from the network's
answer, the candidates that agree with the clicks, and geometry. It works on U pieces of the M superpoints, so that a
correction can cut through a superpoint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit

from sceneseg.core.segments import look_up, membership
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.network.decoder import Memory
from sceneseg.pipeline.masks.click import ask_network, enforce_clicks
from sceneseg.pipeline.masks.encoding import Encoded
from sceneseg.pipeline.masks.evidence import row
from sceneseg.pipeline.masks.grouping import Choice, choice_of
from sceneseg.pipeline.masks.perceptron import Features, Perceptron, as_table, shipped
from sceneseg.pipeline.masks.rating import rate

PIECE = 0.1  # metres: the grid that cuts superpoints into pieces
_REACH = 1.2  # metres within which a positive click may add what the network does not link to it
_FAR = 6.0  # stands for any longer distance or path
_SHARPNESS = 4  # the power of its rating with which a candidate votes on the clicked object
_ALSO_AT_THE_CLICK = (
    "thing",
    "object chance",
    "first object",
    "network positive",
    "mask claims",
    "rival claims",
    "rival likeness",
    "rival path",
    "path across",
)


@dataclass(frozen=True, eq=False)
class Clicks:
    """The clicked pieces so far, and the mask that they have led to."""

    mask: np.ndarray  # bool [U]
    positive: tuple[int, ...] = ()
    negative: tuple[int, ...] = ()

    def signed(self, wanted: bool) -> list[int]:
        return list(self.positive if wanted else self.negative)


class Corrector:
    """Answers clicks on one tile."""

    def __init__(self, encoded: Encoded, choice: Choice) -> None:
        self.encoded = replace(encoded, memory=replace(encoded.memory))  # the original is a weak key to this
        self.choice, self.evidence = choice, choice.evidence
        surface = choice.evidence.surface
        cells = renumber(cell_keys(surface.xyz, PIECE)).astype(np.int64)
        self.pieces = renumber(cells * len(surface.sizes) + surface.superpoints)  # int [n]
        self.sizes = np.bincount(self.pieces).astype(np.float32)
        self.superpoints = np.empty(len(self.sizes), np.int32)
        self.superpoints[self.pieces] = surface.superpoints
        means = membership(self.pieces, len(self.sizes)) @ np.hstack([surface.xyz, surface.normals])
        self.centers, self.normals = np.hsplit(means / self.sizes[:, None], 2)
        self._holders, self._claimants = choice.masks.T.tocsr(), self.evidence.affinity.T.tocsr()

    @cached_property
    def steps(self) -> sparse.csr_array:
        """[M, M]: the length of a step between superpoints that touch. What looks like an object's edge adds to it."""
        evidence, borders = self.evidence, self.evidence.borders
        a, b, centers = borders.first, borders.second, evidence.surface.centers
        unlike = 1 - np.vecdot(evidence.features[a], evidence.features[b])
        lengths = np.linalg.norm(centers[a] - centers[b], axis=1) / 2 + 1e-3
        lengths += unlike.clip(min=0) + borders.values["concave"] / 2 + borders.values["color"]
        half = sparse.csr_array((lengths.astype(np.float64), (a, b)), (len(centers),) * 2)
        return half + half.T

    def answer(self, positive: np.ndarray, negative: np.ndarray, model: Perceptron) -> np.ndarray:
        """bool [U], for clicked pieces. The two signs are interleaved so that clicks contradict the mask."""
        state = self.correct(Clicks(np.zeros(len(self.sizes), bool)), positive[0], True, model)
        wanted, refused = list(positive[1:]), list(negative)
        while wanted or refused:
            is_positive = not refused or bool(wanted and (not state.mask[wanted[0]] or not state.mask[refused[0]]))
            state = self.correct(state, (wanted if is_positive else refused).pop(0), is_positive, model)
        return state.mask

    def correct(self, state: Clicks, piece: int, wanted: bool, model: Perceptron) -> Clicks:
        """One more click. It changes nothing if the mask obeys it already, and it undoes no earlier click."""
        flips = np.zeros(0, int)
        if state.mask[piece] != wanted and piece not in state.signed(not wanted):
            near, features = self.describe(state, piece, wanted)
            flips = near[decide(state, features, model)]
        return self.apply(state, piece, wanted, flips)

    def apply(self, state: Clicks, piece: int, wanted: bool, flips: np.ndarray) -> Clicks:
        mask = state.mask.copy()
        mask[flips] = mask[piece] = wanted
        mask[state.signed(not wanted)] = not wanted
        if wanted:
            return Clicks(mask, (*state.positive, piece), state.negative)
        return Clicks(mask, state.positive, (*state.negative, piece))

    def describe(self, state: Clicks, piece: int, wanted: bool) -> tuple[np.ndarray, Features]:
        """The R pieces that a click may flip, and the model's inputs for them."""
        opposed, alike = state.signed(not wanted), state.signed(wanted)
        linked = self._links(state, piece, wanted) | self._answers(state, piece, wanted)
        offsets = self.centers - self.centers[piece]
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        reach = (distances < _REACH) | (linked["target"] + linked["claims"] + linked["network claims"] > 0.05)[
            self.superpoints
        ]
        near = np.flatnonzero(reach & ~state.mask if wanted else state.mask)
        depth = distances[state.mask == wanted].min(initial=_FAR)  # from the click to the other side of the outline
        rival, gap = self._nearest(near, opposed), distances[opposed].min(initial=_FAR)
        offsets, distances, normals = offsets[near], distances[near], self.normals[near]

        features = {name: values[self.superpoints[near]] for name, values in linked.items()}
        features |= {
            "distance": _log(distances),
            "distance in depths": (distances / (depth + 0.03)).clip(max=6),
            "rival distance": _log(rival),
            "nearer than rival": distances / (distances + rival + 1e-6),
            "ally distance": _log(self._nearest(near, alike)),
            "aside": _log(np.hypot(offsets[:, 0], offsets[:, 1])),
            "above": offsets[:, 2].clip(-1, 1),
            "off plane": _log(np.abs(offsets @ self.normals[piece])),
            "parallel": normals @ self.normals[piece],
            "upward": normals[:, 2],
            "same superpoint": self.superpoints[near] == self.superpoints[piece],
        }
        at_click = {f"click {name}": linked[name][self.superpoints[piece]] for name in _ALSO_AT_THE_CLICK}
        whole = {"wanted": wanted, "depth": _log(depth), "gap": _log(gap), "clicks": np.log1p(len(opposed + alike))}
        whole["area"] = _log(np.count_nonzero(state.mask) * PIECE**2)
        return near, features | {name: np.full(len(near), value) for name, value in (at_click | whole).items()}

    def _nearest(self, pieces: np.ndarray, clicks: list[int]) -> np.ndarray:
        """[R]: metres from each of `pieces` to the nearest of `clicks`."""
        distances = np.full(len(pieces), _FAR, np.float32)
        for center in self.centers[clicks]:
            distances = np.minimum(distances, np.linalg.norm(self.centers[pieces] - center, axis=1))
        return distances

    def _links(self, state: Clicks, piece: int, wanted: bool) -> Features:
        """[M] each: how like and near superpoints are to the click, its rivals (the other sign) and the mask."""
        evidence, own = self.evidence, self.superpoints[[piece]]
        opposed = self.superpoints[state.signed(not wanted)]
        held = np.bincount(self.superpoints, self.sizes * state.mask, len(evidence.sizes)).astype(np.float32)
        other_side = np.flatnonzero((2 * held > evidence.sizes) == wanted)
        path, rival_path = self._path_from(own), self._path_from(opposed)
        return {
            "claims": _row_maximum(evidence.affinity, own),
            "claimed": _row_maximum(self._claimants, own),
            "rival claims": _row_maximum(evidence.affinity, opposed),
            "rival claimed": _row_maximum(self._claimants, opposed),
            "mask claims": self._claimants @ held / max(held.sum(), 1),
            "likeness": evidence.features @ evidence.features[own[0]],
            "rival likeness": (evidence.features @ evidence.features[opposed].T).max(1, initial=-0.5),
            "class": np.sqrt(evidence.probabilities) @ np.sqrt(evidence.probabilities[own[0]]),
            "color": np.linalg.norm(evidence.colors - evidence.colors[own], axis=1),
            "votes": _log(np.linalg.norm(evidence.votes - evidence.votes[own], axis=1)),
            "thing": evidence.thing,
            "path": _log(path),
            "rival path": _log(rival_path),
            "shorter than rival": path / (path + rival_path + 1e-6),
            "path across": _log(self._path_from(other_side)),
        }

    def _answers(self, state: Clicks, piece: int, wanted: bool) -> Features:
        """[M] each: what the network, the candidates and the chosen objects make of the clicks."""
        own, objects = self.superpoints[[piece]], self.choice.objects
        opposed, alike = self.superpoints[state.signed(not wanted)], self.superpoints[[*state.signed(wanted), piece]]
        positive, negative = (alike, opposed) if wanted else (opposed, alike)
        said = ask_network(self.encoded, positive, negative)[0].masks[0].cpu().numpy().clip(-6, 6)
        own_mask, owner = said[len(positive) - 1 if wanted else -1], objects.owner
        target, target_chance = self._belief(positive, negative)
        clicked, clicked_chance = self._belief(own, opposed)
        holders = row(self._holders, own[0])
        votes = self.choice.ratings[holders].mean(1).astype(np.float64) ** _SHARPNESS
        return {
            "network": own_mask,
            "network claims": expit(own_mask),
            "network positive": said[: len(positive)].max(0),
            "network negative": said[len(positive) :].max(0, initial=-6),
            "same object": (owner == owner[own]) & (owner >= 0),
            "first object": (owner == owner[positive[0]]) & (owner >= 0),
            "object chance": look_up(objects.scores, owner, 0),
            "vote": votes @ self.choice.masks[holders] / (votes.sum() + 1e-30),
            "target": target,
            "target chance": np.full(len(owner), target_chance),
            "clicked": clicked,
            "clicked chance": np.full(len(owner), clicked_chance),
        }

    def _path_from(self, sources: np.ndarray) -> np.ndarray:
        if not len(sources):
            return np.full(len(self.evidence.sizes), _FAR)
        return dijkstra(self.steps, indices=sources, limit=_FAR, min_only=True).clip(max=_FAR)

    def _belief(self, held: np.ndarray, left_out: np.ndarray) -> tuple[np.ndarray, float]:
        """The weighted mean [M] of the candidates that agree best with clicked superpoints, and the greatest weight."""
        inside = _row_sum(self._holders, held)
        mistakes = len(held) - inside + _row_sum(self._holders, left_out)
        touched = np.flatnonzero(inside)
        weights = (self.choice.ratings[touched, 0] + 0.02) * 0.02 ** mistakes[touched]
        return weights @ self.choice.masks[touched] / (weights.sum() + 1e-30), weights.max(initial=0) ** 0.5


def decide(state: Clicks, features: Features, model: Perceptron) -> np.ndarray:
    """bool [R]: the pieces that a click flips. On the first, the network's own answer counts as much as the model."""
    chances = model(as_table(features))[:, 0]
    return (chances if state.positive else (chances + features["network claims"]) / 2) > 0.5


def _log(length: np.ndarray | float) -> np.ndarray:
    return np.log(length + 0.03)


def _row_sum(matrix: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """Of a matrix of zeros and ones."""
    total = np.zeros(matrix.shape[1])
    for index in rows:
        total[row(matrix, index)] += 1
    return total


def _row_maximum(matrix: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    return matrix[rows].toarray().max(0, initial=0)


_CORRECTORS: WeakKeyDictionary[Memory, Corrector] = WeakKeyDictionary()


def click(encoded: Encoded, positive: Sequence[int], negative: Sequence[int] = ()) -> tuple[np.ndarray, float]:
    """A mask of the working points that holds every positive click and no negative one, and its chance of being a
    whole object. Clicks are indices of working points."""
    if encoded.memory not in _CORRECTORS:
        _CORRECTORS[encoded.memory] = Corrector(encoded, choice_of(encoded))
    corrector, surface = _CORRECTORS[encoded.memory], encoded.surface
    pieces = corrector.pieces
    mask = corrector.answer(pieces[list(positive)], pieces[list(negative)], shipped("clicks"))[pieces]
    enforce_clicks(mask, surface.xyz, pieces, positive, negative)
    shares = np.bincount(surface.superpoints[mask], minlength=len(surface.sizes)) / surface.sizes
    nearest = sparse.csr_array(shares[None] >= shares.max() / 2, dtype=np.float32)
    return mask, float(rate(corrector.evidence, nearest)[0, 0])
