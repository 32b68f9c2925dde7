"""The names that are weighed for every mask, and how alike they are as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sceneseg.core.vocabulary import VAGUE, canonical, is_stuff, lineage, match_classes
from sceneseg.vision import priors
from sceneseg.vision.encoder import unit

_SHAPE_KERNEL_WIDTH, _SHAPE_RIDGE = 0.5, 0.3
Match = tuple[np.ndarray, np.ndarray, np.ndarray]
EmbedNames = Callable[[Sequence[str]], np.ndarray]  # T names to float32 [T, D]


@dataclass(frozen=True, eq=False)
class Candidates:
    """N canonical names: the concepts of the size table, the network's other classes, then the new names asked for.

    The first two make up the B *background* names. They compete whatever is asked, so that a short list does not draw
    in the rest of the room.
    """

    names: tuple[str, ...]
    concepts: int
    background: int
    classes: tuple[str, ...]  # the network's K classes
    texts: np.ndarray  # float32 [N, D], less the concepts' mean
    _matches: dict[tuple[str, ...], Match] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, concepts: Sequence[str], classes: Sequence[str], asked: Sequence[str], embed: EmbedNames
    ) -> "Candidates":
        background = _distinct([*concepts, *classes])
        names = _distinct([*background, *asked])
        texts = embed(names)
        centered = (texts - texts[: len(concepts)].mean(0)) * texts.any(1, keepdims=True)
        return cls(names, len(concepts), len(background), tuple(classes), centered)

    def match(self, classes: tuple[str, ...]) -> Match:
        """Each class's own candidate [C], the candidates that compete, and each candidate's class by the tables [N].

        -1 stands for none. A new name competes only when it is among `classes`.
        """
        if classes not in self._matches:
            columns = np.array([self.index.get(canonical(name), -1) for name in classes], int)
            rows = np.union1d(np.arange(self.background), columns[columns >= 0])
            targets = np.full(len(self.names), -1)
            targets[rows] = match_classes([self.names[row] for row in rows], classes)
            self._matches[classes] = columns, rows, targets
        return self._matches[classes]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def directions(self) -> np.ndarray:
        """float32 [N, D], unit."""
        return unit(self.texts)

    @cached_property
    def stuff(self) -> np.ndarray:
        """bool [N]."""
        return np.array([is_stuff(name) for name in self.names])

    @cached_property
    def class_rows(self) -> np.ndarray:
        """int [K]: the name of each of the network's classes; -1 for a vague one, such as "object"."""
        return np.array([self.index.get(canonical(name), -1) for name in self.classes], int)

    @cached_property
    def similarity(self) -> np.ndarray:
        """float32 [N, B]: the cosine of each name with each background name."""
        cosines = self.directions @ self.directions[: self.background].T
        np.fill_diagonal(cosines, 1)
        return cosines

    @cached_property
    def shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each name's usual shape [N, 4] (see `priors.shapes_of`), and the covariance [4, 4] of things around it.

        A name outside the table gets its shape by kernel ridge regression from the texts. The covariance is that of
        the regression's leave-one-out errors on the table.
        """
        table = priors.usual_shapes(self.names[: self.concepts])
        kernel = np.exp((self.similarity[:, : self.concepts] - 1) / _SHAPE_KERNEL_WIDTH)
        inverse = np.linalg.inv(kernel[: self.concepts] + _SHAPE_RIDGE * np.eye(self.concepts))
        coefficients = inverse @ (table - table.mean(0))
        predicted = kernel[self.concepts :] @ coefficients + table.mean(0)
        errors = coefficients / inverse.diagonal()[:, None]
        return np.vstack([table, predicted]), np.cov(errors.T)

    @cached_property
    def parent_classes(self) -> np.ndarray:
        """int [B]: the network's class that each background name is or falls under; -1 for none."""
        return np.array(match_classes(self.names[: self.background], self.classes), int)

    @cached_property
    def entailment(self) -> np.ndarray:
        """float32 [B, N]: how much of each name's meaning each background thing has. It is about 1 for a synonym.

        It is the projection <thing, name> / <name, name>. A broad word lies near the mean of all names, so that more
        things reach it. A thing also has whatever its parents have: an armchair is a seat, as a chair is.
        """
        lengths = np.square(self.texts).sum(1).clip(min=1e-9)
        own = self.texts[: self.background] @ self.texts.T / lengths
        inherited = own.copy()
        for row, name in enumerate(self.names[: self.background]):
            for parent in lineage(name)[1:]:
                if parent in self.index and self.index[parent] < self.background and not is_stuff(parent):
                    inherited[row] = np.maximum(inherited[row], own[self.index[parent]])
        return inherited


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in map(canonical, names) if name not in VAGUE))
