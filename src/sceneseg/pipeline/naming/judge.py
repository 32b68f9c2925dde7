"""Weighing the network, the images and each part's size into probabilities over names.

The names weighed are always a broad vocabulary plus the user's own. The user's list only decides what is reported, so a
short list does not draw in things that it does not name.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax

from sceneseg.core.segments import Segments, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import canonical, is_stuff, kind_of, lineage, match_classes
from sceneseg.geometry.measures import measure
from sceneseg.vision import priors
from sceneseg.vision.appearance import VIEWS, Appearance
from sceneseg.vision.prompts import embed_names

CATCH_ALL = "object"  # a network's class for whatever its other classes leave out
VAGUE = (CATCH_ALL, "structure", "appliance", "other furniture")  # no picture looks like these


@dataclass(frozen=True)
class Weights:
    """Exponents of the sources of evidence. They are not independent, so most count for less than 1."""

    network: float = 0.7
    doubt: float = 0.005  # the chance that the network's answer says nothing
    shape: float = 0.6
    usual: float = 0.2  # of the prior among the network's classes, most of which the network has learnt already
    photo: float = 1.5
    rendering: float = 0.6
    clay: float = 0.35  # a rendering without colour
    piece: float = 0.5  # of the images, for a single superpoint


ZERO_SHOT = Weights()
TRUSTED = Weights(network=1.0, doubt=0.003, usual=0.0)  # for a network that was trained on real labels
STUFF_ODDS = 30  # a stray piece is this much likelier to be wall, floor or ceiling than a whole object is
_STRANGER = 0.02  # the prior of a name that is like no known one
_KINSHIP = 2.0  # a new name's prior over that of the known names most like it: it was asked for, and they were not
_UNTAUGHT = 0.5  # the doubt about a name that falls under none of the network's classes
_PIECE_VIEWS = 4


class NetworkJudge:
    """The network's word alone, over its own classes."""

    def __init__(self, surface: Surface, grouping: Segments) -> None:
        self.surface, self.grouping = surface, grouping
        self.names: Sequence[str] = grouping.classes
        self.unasked = len(self.names)  # how many of the first names are there whatever is asked

    @cached_property
    def families(self) -> np.ndarray:
        """int [C]: the same number for names that are kinds of one thing, such as all the chairs."""
        roots = [[name for name in lineage(kind_of(own) or own) if name not in VAGUE] or [own] for own in self.names]
        return np.unique([line[-1] for line in roots], return_inverse=True)[1]

    @cached_property
    def stuff(self) -> np.ndarray:
        """bool [C]."""
        return np.array([is_stuff(name) for name in self.names])

    def pooled(self, members: sparse.csr_array) -> np.ndarray:
        """The network's probabilities for each set of superpoints in `members` [R, M]."""
        return self.grouping.pool(members, self.surface.sizes)

    def of_objects(self, members: sparse.csr_array, quality: np.ndarray | float = 1.0) -> np.ndarray:
        """[R, C] probabilities. `quality` [R] is the chance that each set is a whole object."""
        return self.pooled(members)

    def by_family(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities @ membership(self.families, self.families.max() + 1).T

    def match(self, classes: Sequence[str]) -> np.ndarray:
        """int [C]: the index in `classes` under which each of `names` is reported; -1 for none."""
        return np.array(match_classes(self.names, classes))


class Judge(NetworkJudge):
    """The network, the images and the priors together, over the known names and any `asked` for besides."""

    def __init__(
        self, surface: Surface, grouping: Segments, appearance: Appearance, asked: Sequence[str], *, trusted: bool
    ) -> None:
        super().__init__(surface, grouping)
        self.weights = TRUSTED if trusted else ZERO_SHOT
        known = priors.concepts()
        names = dict.fromkeys(name for name in (*known, *map(canonical, grouping.classes)) if name not in VAGUE)
        self.unasked = len(names)
        self.names = tuple(names | dict.fromkeys(name for name in map(canonical, asked) if name not in VAGUE))
        self.look = appearance.look(grouping.owner)
        self.texts = embed_names(appearance.encoder, self.names)
        self.kin, self.aliases = _relate(self.names[len(known) :], self.texts)

    def match(self, classes: Sequence[str]) -> np.ndarray:
        aliases = [self.aliases.get(canonical(name), name) for name in classes]
        direct, aliased = super().match(classes), np.array(match_classes(self.names, aliases))
        # The closer of the two: "telly" takes every tv, but a listed "tv" keeps its own.
        own = np.array([canonical(name) for name in classes])[direct] == self.names
        return np.where((direct >= 0) & (own | (aliased < 0)), direct, aliased)

    @cached_property
    def _heads(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The network's class for each name, and the sum that merges its synonyms. The last class is "none"."""
        classes = [*self.grouping.classes]
        merged = np.array(match_classes(map(canonical, classes), classes))
        rest = next((index for index, name in enumerate(classes) if canonical(name) == CATCH_ALL), len(classes))
        heads = np.array(match_classes(self.names, classes))
        return np.where(heads >= 0, heads, rest), membership(np.append(merged, rest), len(classes) + 1)

    def of_objects(self, members: sparse.csr_array, quality: np.ndarray | float = 1.0) -> np.ndarray:
        fit = priors.shape_fit(measure(self.surface).of(members))
        expected = softmax(self.weights.shape * fit + np.log(priors.commonness()), 1)
        whole = np.reshape(quality, (-1, 1))
        prior = self._prior(members, whole * expected + (1 - whole) * self._usual_piece)
        return softmax(prior + self._seen(members, VIEWS), 1)

    def of_pieces(self, superpoints: np.ndarray, *, images: bool = True) -> np.ndarray:
        """[R, C] probabilities for single superpoints, whose size says nothing."""
        members = sparse.eye_array(len(self.surface.sizes), dtype=np.float32, format="csr")[superpoints]
        prior = self._prior(members, self._usual_piece[None])
        return softmax(prior + self.weights.piece * self._seen(members, _PIECE_VIEWS) if images else prior, 1)

    @cached_property
    def _usual_piece(self) -> np.ndarray:
        usual = priors.commonness() * np.where(self.stuff[: len(priors.concepts())], STUFF_ODDS, 1)
        return usual / usual.sum()

    def _prior(self, members: sparse.csr_array, expected: np.ndarray) -> np.ndarray:
        """[R, C] log beliefs before the images, from the network and what is `expected` [R, known] without it.

        Each class of the network is shared among the names under it in proportion to what is expected.
        """
        known, (heads, merge), weights = expected.shape[1], self._heads, self.weights
        pooled = self.pooled(members)
        said = np.column_stack([pooled, (1 - pooled.sum(1)).clip(min=0)]) @ merge.T
        totals = (expected @ membership(heads[:known], said.shape[1]).T)[:, heads[:known]] + 1e-20
        # A network that was never shown a thing has to call it something else, so its silence means little.
        doubt = np.where(heads[:known] == len(self.grouping.classes), _UNTAUGHT, weights.doubt)
        prior = (said[:, heads[:known]] + doubt * totals) ** weights.network
        prior *= expected * totals ** (weights.usual - 1)
        borrowed = prior @ self.kin.T + (1 - self.kin.sum(1)).clip(min=0) * _STRANGER * prior.sum(1, keepdims=True)
        trained = (said[:, heads[known:]] + weights.doubt * borrowed) ** weights.network
        is_trained = np.arange(known, len(self.names)) < self.unasked
        return np.log(np.hstack([prior, np.where(is_trained, trained, borrowed)]) + 1e-30)

    def _seen(self, members: sparse.csr_array, views: int) -> np.ndarray:
        """[R, C]: the images' log likelihoods; zero for what no view shows."""
        rendered = self.weights.clay if self.surface.rgb is None else self.weights.rendering
        weight = rendered + (self.weights.photo - rendered) * self.look.photographed(members)
        return weight[:, None] * self.look.logits(members, self.texts, views)


def _relate(new: Sequence[str], texts: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """How far each new name borrows the prior of each known one [U, known], and the new names that are synonyms."""
    known = priors.concepts()
    among = texts[: len(known)] @ texts[: len(known)].T
    usual = np.sort(np.sort(among, 1)[:, -2])  # how like its nearest neighbour a known name is, for this model
    likeness = texts[len(known) :] @ texts[: len(known)].T
    closeness = np.searchsorted(usual, likeness.max(1)) / len(usual)
    shares = softmax(likeness / usual.std(), 1)
    kin = _KINSHIP * shares * np.minimum(0.1 + 4 * closeness, 1)[:, None]
    aliases = {}
    for index, name in enumerate(new):
        if kind := kind_of(name):  # a red chair is any sort of chair
            sorts = np.array([kind in lineage(other) for other in known])
            kin[index] = np.minimum(0.5 * shares[index] + 0.45 * sorts, 1)
        elif " " not in name and closeness[index] > 0.6:
            aliases[name] = known[(shares[index] * priors.commonness() ** 0.5).argmax()]
    return kin, aliases
