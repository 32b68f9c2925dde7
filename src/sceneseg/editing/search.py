"""Searching the labels themselves, which needs no model and knows the names that a person gave."""

from dataclasses import replace

import numpy as np

from sceneseg.core.labels import SceneObject
from sceneseg.core.vocabulary import canonical, is_stuff, kind_of, lineage
from sceneseg.geometry.working import WorkingCopy
from sceneseg.pipeline.language.layout import Layout
from sceneseg.pipeline.language.parser import parse
from sceneseg.pipeline.language.resolver import Resolver


class LabelSearch:
    """Answers sentences about `items`, taking their names as true."""

    def __init__(self, working: WorkingCopy, items: list[SceneObject]) -> None:
        self.everything = items
        owner = np.full(len(working.surface.sizes), -1)
        for number in np.argsort([-len(item.indices) for item in items]):  # small ones last, so that none is lost
            owner[working.to_superpoints(items[number].indices)] = number
        used = np.unique(owner[owner >= 0])
        self.items = [items[number] for number in used]
        if self.items:
            walls, floors = (np.array([canonical(i.name) == name for i in self.items]) for name in ("wall", "floor"))
            owner = np.where(owner >= 0, np.searchsorted(used, owner), -1)
            self.layout = Layout(working.oriented, owner, walls, floors)

    def _named(self, nouns: list[str]) -> np.ndarray:
        def fits(name: str) -> bool:
            kinds = {*lineage(name), *lineage(kind_of(name) or name)}
            return any(canonical(noun) in kinds for noun in nouns) if nouns else not is_stuff(name)

        return np.array([fits(item.name) for item in self.items], float)

    def find(self, sentence: str) -> list[SceneObject]:
        """Best first. A name as it was typed, such as "Anna's left chair", is not read as a description."""
        description = parse(sentence)
        exact = [item for item in self.everything if item.name.casefold() == sentence.strip().casefold()]
        found = [replace(item, score=1.0) for item in exact]
        if description is not None and self.items:
            sure = np.ones(len(self.items))
            ranked = Resolver(description, self.layout, sure, self._named, lambda *_: 0 * sure).rank()
            found += [replace(self.items[r], score=score) for r, score in ranked if self.items[r] not in exact]
        return found
