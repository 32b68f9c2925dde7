"""The objects that a word or a description means."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sceneseg.core.segments import Segments
from sceneseg.core.vocabulary import STUFF, canonical, is_stuff, lineage
from sceneseg.pipeline.language.layout import Layout
from sceneseg.pipeline.language.parser import parse
from sceneseg.pipeline.language.phrases import Thing
from sceneseg.pipeline.language.resolver import Resolver
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.naming.judge import VAGUE
from sceneseg.pipeline.naming.regroup import regroup

KIN = 0.12  # the least chance that what is surely a cabinet is what someone calls a file cabinet


@dataclass(frozen=True, eq=False)
class _Regions:
    """The objects, then all wall, all floor and all ceiling, where the scan has any."""

    owner: np.ndarray  # int [M]; -1 for none
    quality: np.ndarray  # [R]
    names: np.ndarray  # str [R], the likeliest name of each
    stuff: np.ndarray  # bool [R]

    @cached_property
    def masks(self) -> np.ndarray:
        return self.owner == np.arange(len(self.quality))[:, None]


class Finder:
    """Answers any number of sentences about one scan, keeping what it has worked out."""

    def __init__(self, namer: Namer) -> None:
        self.namer, self.surface, self.grouping = namer, namer.surface, namer.objects
        self._chances: dict[str, np.ndarray] = {}

    @cached_property
    def _regions(self) -> _Regions:
        judge = self.namer.judge()
        groups, count = regroup(judge), len(STUFF)
        names = np.array([*STUFF, *np.array(judge.names)[groups.objects.argmax(1)]])
        surfaces = judge.match(STUFF)
        # A rug falls under the floor, but can be asked for, so only the surfaces themselves are dissolved.
        as_stuff = np.where(judge.stuff, surfaces, -1)[groups.objects.argmax(1)]
        numbers = np.append(np.where(as_stuff >= 0, as_stuff, count + np.arange(len(as_stuff))), -1)
        owner = np.where(groups.owner >= 0, numbers[groups.owner], surfaces[groups.pieces.argmax(1)])
        used = np.unique(owner[owner >= 0])
        quality = np.append(np.ones(count), groups.quality)[used]
        return _Regions(np.where(owner >= 0, np.searchsorted(used, owner), -1), quality, names[used], used < count)

    @cached_property
    def _layout(self) -> Layout:
        regions = self._regions
        walls, floors = (regions.stuff & (regions.names == name) for name in ("wall", "floor"))
        return Layout(self.surface, regions.owner, walls, floors)

    def _learn(self, nouns: list[str]) -> None:
        """Work out each region's chance of being each noun."""
        regions = self._regions
        for noun in nouns:
            if is_stuff(noun):
                self._chances[noun] = (regions.stuff & (regions.names == canonical(noun))).astype(np.float32)
        if new := [noun for noun in dict.fromkeys(nouns) if noun not in self._chances]:
            kinds = [self._kind(noun) for noun in new]
            chances = self.namer.name_probabilities(regions.masks, new + kinds).T * ~regions.stuff
            self._chances.update(zip(new, np.maximum(chances[: len(new)], KIN * chances[len(new) :]), strict=True))

    def _kind(self, noun: str) -> str:
        """The coarser name that the noun falls under, if it is of any use; else the noun."""
        kind = [*lineage(noun)[1:], noun][0]
        is_known = not self.namer.trusted or kind in map(canonical, self.grouping.classes)
        return kind if is_known and kind not in VAGUE and not is_stuff(kind) else noun

    def _named(self, nouns: list[str]) -> np.ndarray:
        return np.max([self._chances[noun] for noun in nouns], 0) if nouns else 1.0 - self._regions.stuff

    def _looks(self, noun: str, words: list[str]) -> np.ndarray:
        parts = [word for word in words if word.startswith(("with ", "without "))]
        phrase = " ".join([*(word for word in words if word not in parts), noun, *parts])
        look = self.namer.appearance.look(self.grouping.owner)
        logits = look.score(self._regions.masks, [f"a photo of a {phrase}.", f"a photo of a {noun}."])
        return logits[:, 0] - logits[:, 1]

    def find(self, sentence: str) -> Segments:
        """Best first; none when the thing is not there."""
        description = parse(sentence)
        if description is None or not len(self._regions.quality):
            return Segments.from_masks(self._regions.masks[:0], np.zeros(0), labels=np.zeros(0, int))
        regions, target = self._regions, description.target
        things = [*_things(target), *filter(None, [description.facing, description.standing])]
        self._learn([noun for thing in things for noun in thing.nouns])
        ranked = Resolver(description, self._layout, regions.quality**0.75, self._named, self._looks).rank()
        chosen, scores = [region for region, _ in ranked], np.array([score for _, score in ranked])
        names = tuple(self._name(target, region) for region in chosen)
        return Segments.from_masks(regions.masks[chosen], scores, names, labels=np.arange(len(names)))

    def _name(self, target: Thing, region: int) -> str:
        if not target.nouns:
            return str(self._regions.names[region])
        return canonical(max(target.nouns, key=lambda noun: self._chances[noun][region]))


def _things(thing: Thing) -> Iterator[Thing]:
    yield thing
    for relation in thing.relations:
        for anchor in relation.anchors:
            yield from _things(anchor)
