"""The default segmenter's catalog: the regions of a scan that each name may mean, by the network and the images."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.core.labels import group_rows
from sceneseg.core.segments import Segments
from sceneseg.core.vocabulary import PARENTS, STUFF, VAGUE, canonical, is_stuff
from sceneseg.pipeline.language.answer import answer
from sceneseg.pipeline.language.catalog import Match, Region, masks_of
from sceneseg.pipeline.language.parser import parse
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.search.further import search_further

if TYPE_CHECKING:
    from sceneseg.pipeline.search.rooms import Rooms

FAINTEST = 0.001  # the least chance of a name at which a region is considered at all
SURE = 0.7  # the score of a listed object from which the search goes no further
NARROWER = 0.12  # the chance that someone who says "table" does not mean what is surely a desk
_ROOM_IDS = 10_000
WHOLE = 0.2  # the least quality of an object that is part of "everything"


def _spelled(noun: str) -> str:
    """The usual spelling. "furniture" is kept, as that would be a benchmark's class for the remainder."""
    return noun.casefold() if canonical(noun) in VAGUE else canonical(noun)


class Finder:
    """Answers any number of sentences about one scan. What it keeps from one saves time, and changes no answer."""

    def __init__(self, namer: Namer, candidates: Callable[[], Segments]) -> None:
        """`candidates` gives the network's overlapping masks, and is called only if they are needed."""
        self.namer, self.surface, self._candidates = namer, namer.surface, candidates
        objects = namer.objects
        self.objects = [Region(row, objects.members(row), float(objects.scores[row])) for row in range(len(objects))]
        self._first_id = len(objects) + 2 * len(self.surface.sizes)  # above every id that `segment` can give
        self._named: dict[tuple[str, bool], list[Match]] = {}

    def find(self, sentence: str) -> Segments:
        """Best first; none when the thing is not there."""
        found = answer(parse(sentence, self.namer.objects.classes), self)
        regions = [match.region for match in found.matches]
        return Segments(
            masks_of(regions, self.surface),
            np.array([match.chance for match in found.matches], np.float32),
            tuple(match.name for match in found.matches),
            labels=np.arange(len(regions)),
            ids=np.array([region.id for region in regions], int),
            notes=found.notes,
        )

    def relevance(self, sentence: str) -> np.ndarray:
        """float32 [M]: the best score of a match that holds each superpoint or, for a name, its own chance."""
        request = parse(sentence, self.namer.objects.classes)
        relevance = np.zeros(len(self.surface.sizes), np.float32)
        for target in request.targets:
            if not (target.remarks or target.is_room or request.excluded):
                for noun, chance in target.nouns.items():
                    relevance = np.maximum(relevance, chance * self.namer.relevance(_spelled(noun)), dtype=np.float32)
        for region, _, score in answer(request, self).matches:
            relevance[region.members] = np.maximum(relevance[region.members], score)
        return relevance

    @cached_property
    def _stuff(self) -> list[Match]:
        """All wall, all floor and all ceiling, where the scan has any."""
        return [
            Match(Region(self._first_id + index, members, role=STUFF[index]), STUFF[index], 1.0)
            for index, members in group_rows(self.namer.stuff()).items()
        ]

    def named(self, noun: str, *, wanted: bool) -> list[Match]:
        name = _spelled(noun)
        if is_stuff(name):
            return [match for match in self._stuff if match.name == name]
        if (name, wanted) not in self._named:
            self._named[name, wanted] = self._searched(name) if wanted else self._listed(name)
        return self._named[name, wanted]

    def _listed(self, name: str) -> list[Match]:
        kinds = [kind for kind, parent in PARENTS.items() if parent == name]
        if not self.namer.needs_images([name]):
            kinds = [kind for kind in kinds if not self.namer.needs_images([kind])]
        table = self.namer.object_probabilities([name, *kinds])
        chances = (table[:, 0] * (1 - NARROWER * table[:, 1:].max(1, initial=0))).tolist()
        matches = [Match(region, name, chance) for region, chance in zip(self.objects, chances, strict=True)]
        return [match for match in matches if match.chance >= FAINTEST]

    def _searched(self, name: str) -> list[Match]:
        """The listed objects if one is surely the thing, which needs no model; else the best places anywhere."""
        namer, listed = self.namer, self.named(name, wanted=False)
        if any(match.score >= SURE for match in listed) or not namer.needs_images([name]):
            return listed
        return search_further(namer, name, listed, self._candidates, self._first_id + len(STUFF) + _ROOM_IDS)

    @cached_property
    def _everything(self) -> list[Match]:
        whole = [region for region in self.objects if region.quality >= WHOLE]
        names = self.namer.likeliest_names(masks_of(whole, self.surface)) if whole else []
        return [Match(region, name, 1.0) for region, name in zip(whole, names, strict=True) if not is_stuff(name)]

    def everything(self) -> list[Match]:
        return self._everything

    @cached_property
    def _rooms(self) -> "Rooms":
        from sceneseg.pipeline.search.rooms import Rooms

        return Rooms(self.surface, self._stuff + self._everything, self._first_id + len(STUFF))

    def rooms(self, noun: str) -> list[Match]:
        return self._rooms.named(noun)

    def looks(self, regions: Sequence[Region], noun: str, words: Sequence[str]) -> np.ndarray:
        after = [word for word in words if word.startswith(("with ", "without ", "not "))]
        phrase = " ".join([*(word for word in words if word not in after), noun, *after])
        logits = self.namer.image_logits(masks_of(regions, self.surface), [phrase, noun])
        return logits[:, 0] - logits[:, 1]
