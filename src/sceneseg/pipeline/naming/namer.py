"""Naming a surface's objects, or any other masks, with any vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from scipy import sparse

from sceneseg.core.segments import Segments, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import DEFAULT, KNOWN, STUFF, canonical, match_classes, spelling_key
from sceneseg.geometry.measures import measure
from sceneseg.pipeline.naming import labelling
from sceneseg.pipeline.naming.candidates import Candidates
from sceneseg.pipeline.naming.posterior import Evidence, Posterior, Weights
from sceneseg.vision import priors
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.encoder import unit
from sceneseg.vision.prompts import embed_names, shipped_names
from sceneseg.vision.sheets import Embeddings

Masks: TypeAlias = np.ndarray | sparse.csr_array  # [R, M], bool or 0 and 1
_NO_ROOM = 0.25  # what is left of the network's and the sizes' weights in a scan that is no room
_CELLS_AT_ONCE = 2_000_000  # of masks by names


@dataclass(frozen=True, eq=False)
class _Subjects:
    """R masks to be named, none of them empty."""

    masks: sparse.csr_array
    embed: Callable[[], Embeddings]  # called only if the images are needed
    pieces: bool = False  # they are lone superpoints, whose sizes say nothing

    def __len__(self) -> int:
        return self.masks.shape[0]

    @cached_property
    def embeddings(self) -> Embeddings:
        return self.embed()

    def __getitem__(self, rows: slice) -> "_Subjects":
        return _Subjects(self.masks[rows], lambda: self.embeddings[rows], self.pieces)


@dataclass(frozen=True, eq=False)
class Namer:
    """No answer depends on the calls before it. An object's id is its index in `objects`."""

    surface: Surface
    objects: Segments
    appearance: Appearance
    taught: tuple[str, ...] = ()  # the classes that the network learnt from real labels, and alone decides
    own: tuple[str, ...] = ()  # the classes of the data that the model was taught with
    known_need_images: bool = True  # else the image model is loaded only for names outside `KNOWN`
    is_room: bool = True
    weights: Weights = field(default_factory=Weights)
    concepts: tuple[str, ...] = field(default_factory=priors.concepts)

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """The classes when none are asked for: a network's own if all were taught, else the user's, then the usual."""
        if set(self._taught) >= set(map(canonical, self.objects.classes)):
            return self.objects.classes
        own = {spelling_key(name): name for name in (*self.own, *self.taught)}.values()
        meant = set(map(canonical, own))
        return (*own, *(name for name in DEFAULT if canonical(name) not in meant))

    def name_objects(self, classes: Sequence[str] | None) -> Segments:
        """The objects that are among `classes`, best first, and a class for every superpoint."""
        names = self.vocabulary if classes is None else tuple(classes)
        chosen = classes is not None and names != DEFAULT
        label = partial(self._label, classes=names, chosen=chosen)
        is_taught = np.isin([canonical(name) for name in names], self._taught)
        free = np.flatnonzero(self.objects.owner < 0)
        found = labelling.assemble(
            self.surface, self.objects, names, label(self._objects), label(self._pieces(free)), is_taught, chosen
        )
        return replace(found, embeddings=self._embeddings_at_hand(found)) if self.needs_images(names) else found

    def object_probabilities(self, names: Sequence[str]) -> np.ndarray:
        """float32 [K, T]: `name_probabilities` of `objects`."""
        return self._each_alone(self._objects, names)

    def name_probabilities(self, masks: Masks, names: Sequence[str], *, close: bool = False) -> np.ndarray:
        """float32 [R, T]: the chance that each mask is each name, or a kind of it; zero for an empty mask.

        The names do not compete: an office chair counts in full for both "office chair" and "chair".
        `close` takes new views of these very masks.
        """
        subjects, places = self._subjects(masks, close)
        return places @ self._each_alone(subjects, names, images=close)

    def relevance(self, name: str) -> np.ndarray:
        """float32 [M]: the chance that each superpoint, seen alone, is a part of such a thing."""
        return self._each_alone(self._pieces(np.arange(len(self.surface.sizes))), [name])[:, 0]

    def stuff(self) -> np.ndarray:
        """int [M]: the index in `STUFF` of each superpoint that is wall, floor or ceiling; else -1."""
        return self._stuff

    def image_logits(self, masks: Masks, phrases: Sequence[str], *, close: bool = False) -> np.ndarray:
        """float32 [R, T]: the images' log odds for each noun phrase, against the scan's usual part."""
        subjects, places = self._subjects(masks, close)
        return places @ self._evidence(subjects, images=True).image_logits(self.embed_texts(phrases), self.weights)

    def likeliest_names(self, masks: Masks) -> list[str]:
        """The name of each mask when none is asked for."""
        names, probabilities = self._unasked(masks)
        return [names[index] for index in probabilities.argmax(1)]

    def suggest_names(self, mask: np.ndarray, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest names for a mask (bool [M]), with their probabilities, best first."""
        names, [found] = self._unasked(mask[None])
        best = np.argsort(-found, kind="stable")[: max(count, 0)]
        return [(names[index], float(found[index])) for index in best if found[index] > 0]

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [T, D], unit, in the space of `embed_masks`."""
        encoder = self.appearance.encoder
        return unit(embed_names(encoder, list(map(canonical, texts))) - embed_names(encoder, self.concepts).mean(0))

    def embed_masks(self, masks: Masks) -> np.ndarray:
        """float32 [R, D], unit: how each mask looks, against the scan's usual part; zero for an empty mask."""
        subjects, places = self._subjects(masks, close=False)
        vectors = self.appearance.centered(subjects.embeddings)
        if len(unseen := np.flatnonzero(~vectors.any(1))):
            vectors[unseen] = self.appearance.centered(self.appearance.embed_closely(subjects.masks[unseen]))
        return places @ unit(vectors)

    def _embeddings_at_hand(self, found: Segments) -> np.ndarray:
        assert found.ids is not None
        if (found.ids < len(self.objects)).all():
            vectors = self.appearance.centered(self.appearance.of_objects)[found.ids]
            if vectors.any(1).all():
                return unit(vectors)
        return self.embed_masks(found.masks)

    @cached_property
    def _stuff(self) -> np.ndarray:
        names = [name for name in self.vocabulary if canonical(name) in STUFF]
        if not names:
            return np.full(len(self.surface.sizes), -1)
        semantic = self.name_objects(names).semantic
        return np.array([*(STUFF.index(canonical(name)) for name in names), -1])[semantic]

    @cached_property
    def _taught(self) -> list[str]:
        return [canonical(name) for name in self.taught]

    @cached_property
    def _objects(self) -> _Subjects:
        return _Subjects(self.objects.masks, lambda: self.appearance.of_objects)

    def _pieces(self, superpoints: np.ndarray) -> _Subjects:
        masks = membership(superpoints, len(self.surface.sizes)).T.tocsr()
        return _Subjects(masks, lambda: self.appearance.of_superpoints[superpoints], pieces=True)

    def _subjects(self, masks: Masks, close: bool) -> tuple[_Subjects, sparse.csr_array]:
        """The masks that are not empty, and the matrix [R, R'] that puts their answers back among all."""
        members = sparse.csr_array(masks, dtype=np.float32, copy=True)
        members.eliminate_zeros()
        filled = np.flatnonzero(np.diff(members.indptr))
        embed = self.appearance.embed_closely if close and len(filled) else self.appearance.embed
        return _Subjects(members[filled], partial(embed, members[filled])), membership(filled, members.shape[0])

    def needs_images(self, names: Sequence[str]) -> bool:
        """Whether the image model has a say in any of `names`."""
        return not set(map(canonical, names)) <= (set(self._taught) if self.known_need_images else self._known)

    @cached_property
    def _known(self) -> set[str]:
        return {*KNOWN, *map(canonical, self.objects.classes)}

    def candidates(self, names: Sequence[str], images: bool) -> Candidates:
        embed = partial(embed_names, self.appearance.encoder) if images else shipped_names
        return Candidates.of(self.concepts, self.objects.classes, names, embed)

    def object_evidence(self) -> Evidence:
        return self._evidence(self._objects, self.known_need_images)

    def _evidence(self, subjects: _Subjects, images: bool) -> Evidence:
        network = self.objects.pool(subjects.masks, self.surface.sizes)
        has_shapes = len(subjects) and not subjects.pieces
        shapes = priors.shapes_of(measure(self.surface).of(subjects.masks)) if has_shapes else None
        points = subjects.masks @ self.surface.sizes
        sources = np.zeros((len(subjects), 3), np.float32)
        if not images:
            return Evidence(network, shapes, points, None, sources)
        realism = subjects.embeddings.realism
        sources[:, int(self.surface.rgb is None)], sources[:, 2] = 1 - realism, realism
        return Evidence(network, shapes, points, self.appearance.centered(subjects.embeddings), sources)

    def _posterior(self, subjects: _Subjects, candidates: Candidates, images: bool) -> Posterior:
        evidence = self._evidence(subjects, images)
        if self.is_room:
            return Posterior.of(evidence, candidates, self.weights)
        # The ground outdoors is like a floor, so there the network still counts.
        floor = evidence.network[:, [canonical(name) == "floor" for name in self.objects.classes]].sum(1, keepdims=True)
        return Posterior.of(evidence, candidates, replace(self.weights, other=1.0), _NO_ROOM + (1 - _NO_ROOM) * floor)

    def _by_the_network(self, subjects: _Subjects, classes: Sequence[str]) -> np.ndarray:
        """[R, C]: the network's own probabilities of those of `classes` that it was taught; zero for the others."""
        is_taught = np.isin([canonical(name) for name in classes], self._taught)
        targets = np.array(match_classes(self.objects.classes, classes))
        targets[~is_taught[targets]] = -1
        return self.objects.pool(subjects.masks, self.surface.sizes) @ membership(targets, len(classes)).T

    def _label(self, subjects: _Subjects, classes: Sequence[str], chosen: bool) -> labelling.Decisions:
        """Taught classes get the network's probabilities. The other classes share what those leave."""
        is_taught = np.isin([canonical(name) for name in classes], self._taught)
        images = self.needs_images(classes)
        candidates = None if is_taught.all() else self.candidates(classes, images)
        if subjects.pieces:  # images add nothing to the network's word on a lone superpoint, unless it lacks the name
            images = not set(map(canonical, classes)) <= self._known
        decisions = []
        for block in _blocks(subjects, len(classes) + len(self.concepts)):
            probabilities = self._by_the_network(block, classes)
            left = (1 - probabilities.sum(1)).clip(min=0)
            if candidates is None:
                unlisted = self.objects.pool(block.masks, self.surface.sizes).sum(1) - probabilities.sum(1)
                thing = np.ones(len(block), np.float32)
            else:
                posterior = self._posterior(block, candidates, images)
                listed = posterior.among(classes, chosen=chosen)
                if is_taught.any():  # the posterior, given that it is none of the taught
                    untaught = (1 - listed @ is_taught).clip(min=1e-6)
                    listed = (listed * ~is_taught / untaught[:, None]).clip(max=1)
                probabilities += left[:, None] * listed
                unlisted = left * (1 - listed.sum(1))
                # Outside rooms, that the network made a mask does not show that it is a thing.
                thing = (1 - posterior.background() @ candidates.stuff[: candidates.background]) * self.is_room
            decisions.append(labelling.decide(probabilities, unlisted, thing, classes, is_taught, chosen))
        return labelling.Decisions.joined(decisions)

    def _each_alone(self, subjects: _Subjects, names: Sequence[str], images: bool = False) -> np.ndarray:
        """float32 [R, T]. With `images`, they are used even for the known names of a fast analysis."""
        found = np.zeros((len(subjects), len(names)), np.float32)
        groups: dict[bool, list[int]] = {}
        for column, name in enumerate(names):
            if canonical(name) in self._taught:
                found[:, column] = self._by_the_network(subjects, [name])[:, 0]
            else:
                groups.setdefault(images or self.needs_images([name]), []).append(column)
        for with_images, columns in groups.items():
            candidates = self.candidates([names[column] for column in columns], with_images)
            blocks = _blocks(subjects, len(candidates.names))
            posteriors = (self._posterior(block, candidates, with_images) for block in blocks)
            rows = [np.hstack([each.among([names[column]]) for column in columns]) for each in posteriors]
            found[:, columns] = np.vstack(rows)
        return found

    def _unasked(self, masks: Masks) -> tuple[Sequence[str], np.ndarray]:
        """The names that the model's own vocabulary draws on, and their probabilities [R, N] for each mask."""
        subjects, places = self._subjects(masks, close=False)
        if self.vocabulary == self.objects.classes:
            return self.vocabulary, places @ self.objects.pool(subjects.masks, self.surface.sizes)
        candidates = self.candidates((), self.known_need_images)
        probabilities = self._posterior(subjects, candidates, self.known_need_images).background()
        is_taught = np.isin(candidates.names, self._taught)
        taught = self._by_the_network(subjects, candidates.names)
        left = (1 - taught.sum(1, keepdims=True)).clip(min=0)
        return candidates.names, places @ np.where(is_taught, taught, left * probabilities)


def _blocks(subjects: _Subjects, names: int) -> list[_Subjects]:
    """At least one, so that no array of masks by names grows with the scan."""
    step = max(_CELLS_AT_ONCE // names, 1)
    return [subjects[start : start + step] for start in range(0, max(len(subjects), 1), step)]
