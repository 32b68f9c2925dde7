"""Searching the labels themselves, which needs no image model and knows the names that a person gave."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from sceneseg.core.labels import SceneObject
from sceneseg.core.matches import Matches
from sceneseg.core.vocabulary import KNOWN, canonical, is_stuff, kind_of, lineage, match_classes
from sceneseg.geometry.working import WorkingCopy
from sceneseg.pipeline.language.answer import answer
from sceneseg.pipeline.language.catalog import Match, Region
from sceneseg.pipeline.language.parser import parse
from sceneseg.pipeline.language.sentence_model import split_words
from sceneseg.pipeline.search.rooms import Rooms

IN_NAME = 0.8  # the score of a name that only holds the words asked for


def _words(name: str) -> set[str]:
    return {canonical(word).removesuffix("s") for word in split_words(name)}


def _fit(name: str, noun: str) -> float:
    """How surely a thing labelled `name` is what `noun` asks for."""
    if canonical(noun) in lineage(name) or match_classes([kind_of(name) or name], [noun]) == [0]:
        return 1.0
    is_another_class = canonical(name) in KNOWN and canonical(noun) in KNOWN  # a table lamp is no table
    return IN_NAME if _words(noun) and _words(noun) <= _words(name) and not is_another_class else 0.0


class LabelSearch:
    """Answers sentences about `items`, taking their names as true. It is the catalog of its own requests."""

    def __init__(self, working: WorkingCopy, items: list[SceneObject]) -> None:
        self.working, self.items, self.surface = working, items, working.oriented

    def find(self, sentence: str) -> Matches:
        """Best first. A name as it was typed, such as "Anna's left chair", is not read as a description."""
        names = dict.fromkeys(item.name for item in self.items)
        is_name = any(_words(sentence) and _words(sentence) <= _words(name) for name in names)
        found = answer(parse(sentence, [*names, sentence] if is_name else names), self)
        matches = [match for match in found.matches if match.region.role != "room"]
        for room in (match for match in found.matches if match.region.role == "room"):  # stands for what it holds
            inside = [
                each for each in self.everything() if np.isin(each.region.members, room.region.members).mean() > 0.5
            ]
            matches += [each._replace(chance=room.chance) for each in inside]
        return Matches([replace(self.items[match.region.id], score=match.chance) for match in matches], found.notes)

    @cached_property
    def _labelled(self) -> list[Match]:
        matches = []
        for number, item in enumerate(self.items):
            members = np.unique(self.working.row_superpoints[item.indices])
            role = canonical(item.name) if is_stuff(item.name) else "object"
            if (members >= 0).any():
                matches.append(Match(Region(number, members[members >= 0], role=role), item.name, 1.0))
        return matches

    def named(self, noun: str, *, wanted: bool) -> list[Match]:
        return [match._replace(chance=fit) for match in self._labelled if (fit := _fit(match.name, noun))]

    def everything(self) -> list[Match]:
        return [match for match in self._labelled if match.region.role == "object"]

    @cached_property
    def _rooms(self) -> Rooms:
        largest_first = sorted(self._labelled, key=lambda match: -len(match.region.members))
        return Rooms(self.surface, largest_first, len(self.items))

    def rooms(self, noun: str) -> list[Match]:
        return self._rooms.named(noun)

    def looks(self, regions: Sequence[Region], noun: str, words: Sequence[str]) -> None:
        return None
