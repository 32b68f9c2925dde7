"""From a text to a `Request`, by way of the tagger's word tags."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import KNOWN, canonical, is_stuff, kind_of
from sceneseg.pipeline.language.purposes import is_need, things_for
from sceneseg.pipeline.language.request import Relation, Request, Thing
from sceneseg.pipeline.language.sentence_model import split_words
from sceneseg.pipeline.language.tags import (
    COLORS,
    FLAGS,
    KINDS,
    LINKS,
    MENTIONS,
    ORDINALS,
    PLACES,
    RANKING,
    RELATIONS,
    SIZES,
)

if TYPE_CHECKING:
    from sceneseg.pipeline.language.tagger import Tags

MAX_LENGTH = 1000  # characters
_DEPTH = 2  # anchors of anchors count; theirs do not
_POSSIBLE = 0.2  # the least probability of a reading that is followed up
_KNOWN_NAME = 4  # the factor on a word's odds of being a noun, if it is a known name
_SURE = 0.85  # the probability from which a reading counts as certain; training keeps the tagger short of 1
# In "the cup on the desk by the lamp", the cup is likely to be by the lamp too, whichever of the two it is said of.
_SHARED, _PASSED_ON = ("near", "nearest"), 0.35
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")


def parse(text: str, names: Collection[str] = ()) -> Request:
    """What a word, a phrase or several sentences ask for. A known name, or one of `names`, needs no model."""
    if len(text) > MAX_LENGTH:
        raise SceneSegError(f"The description has {len(text):,} characters. Shorten it to {MAX_LENGTH:,}.")
    words = split_words(text)
    if not any(character.isalnum() for word in words for character in word):
        return Request(())
    for name in (text.strip(), re.sub(r"^(?:the|an?) | [.!?]$", "", " ".join(words))):
        if canonical(name) in KNOWN or canonical(name) in map(canonical, names):
            return Request((Thing({name: 1.0}, many=True),))
    from sceneseg.pipeline.language.tagger import tag

    return _Reader(words, tag(words)).request()


@dataclass(eq=False)
class _Mention:
    span: list[int]  # word numbers
    kind: str  # one of `MENTIONS`
    thing: Thing
    link: str = "target"


class _Reader:
    def __init__(self, words: list[str], tags: "Tags") -> None:
        odds = tags.kinds.copy()
        odds[[canonical(word) in KNOWN for word in words], KINDS.index("noun")] *= _KNOWN_NAME
        self.words, self.tags = words, replace(tags, kinds=odds / odds.sum(1, keepdims=True))
        self.kinds = [KINDS[index] for index in odds.argmax(1)]
        self.notes: list[str] = []
        self.unused: list[int] = []
        self.mentions = [self._mention(span) for span in self._name_spans()]
        self.use = [index for index, kind in enumerate(self.kinds) if kind == "use"]
        self.target = self._choose_target()
        self._link_mentions()

    def _text(self, span: Sequence[int]) -> str:
        return " ".join(self.words[index] for index in span).replace(" '", "'")

    def _flag(self, span: Sequence[int], flag: str) -> bool:
        return bool(len(span) and self.tags.flags[span, FLAGS.index(flag)].mean() > 0.5)

    def _name_spans(self) -> list[list[int]]:
        """The words of each mention. Where nothing else is named, a last word that no scan can show is a name."""
        kinds = self.kinds
        meaningful = [index for index, kind in enumerate(kinds) if kind != "grammar"]
        if (
            meaningful
            and not {*kinds} & {*MENTIONS, "continued", "use"}
            and kinds[meaningful[-1]] in ("look", "part", "unused")
        ):
            kinds[meaningful[-1]] = "noun"
        spans: list[list[int]] = []
        links = [LINKS[index] for index in self.tags.links.argmax(1)]
        for index, kind in enumerate(kinds):
            follows = bool(spans) and spans[-1][-1] == index - 1
            pair = {links[index - 1], links[index]}
            is_compound = kind == "noun" and pair != {"also"} and (len(pair) == 1 or pair == {"target", "of"})
            if follows and (kind == "continued" or is_compound):
                kinds[index] = "continued"
                spans[-1].append(index)
            elif kind in (*MENTIONS, "continued"):
                kinds[index] = "noun" if kind == "continued" else kind
                spans.append([index])
        for span in spans:  # the "end" of "end table" is no place, nor the "white" of "white board" a colour
            before = span[0] - 1
            if (
                before >= 0
                and kinds[before] not in (*MENTIONS, "continued")
                and canonical(self._text([before, *span])) in KNOWN
            ):
                kinds[before], kinds[span[0]] = "noun", "continued"
                span.insert(0, before)
        return spans

    def _mention(self, span: list[int]) -> _Mention:
        kind = self.kinds[span[0]]
        nouns = {self._text(span): 1.0} if kind in ("noun", "room") else {}
        return _Mention(span, kind, Thing(nouns, is_room=kind == "room", many=self._flag(span, "many")))

    def _links(self, mention: _Mention) -> np.ndarray:
        """[LINKS] probabilities."""
        return self.tags.links[mention.span].mean(0)

    def _is_visited(self, mention: _Mention) -> bool:
        """Whether a command may lead to it: as the place of its deed or target, or as another reading's target."""
        if self.use and mention.link in ("in", "on"):
            return True
        visited = self.tags.flags[mention.span, FLAGS.index("visited")].mean()
        return bool(visited + self._links(mention)[LINKS.index("target")] > _POSSIBLE)

    def _choose_target(self) -> _Mention:
        """The first mention that may well be the target; else one of no words, as in "not a chair"."""
        chances = [self._links(mention)[LINKS.index("target")] for mention in self.mentions]
        least = max(_POSSIBLE, 0.7 * max(chances, default=0))
        possible = (mention for mention, chance in zip(self.mentions, chances, strict=True) if chance >= least)
        return next(possible, _Mention([], "any", Thing(many=True)))

    def _link_mentions(self) -> None:
        target = self.target
        for mention in self.mentions:
            if mention is target:
                continue
            chances = self._links(mention).copy()
            chances[LINKS.index("again")] += chances[LINKS.index("target")] * self._may_be_target(mention)
            chances[LINKS.index("target")] = 0
            mention.link = LINKS[chances.argmax()]
            if mention.link == "again":
                target.thing.nouns = target.thing.nouns or mention.thing.nouns
                mention.thing = target.thing
        for mention in self.mentions:
            if mention.kind == "one" and mention.thing is not target.thing:
                mention.thing.nouns = dict(target.thing.nouns)
            is_unnamed = (target.kind == "one" or not target.span) and not target.thing.nouns
            if mention.link == "facing" and is_unnamed:  # "facing the beds, the left one"
                target.thing.nouns, target.thing.many = dict(mention.thing.nouns), False
            if mention.link == "also":
                mention.thing.many = target.thing.many = True

    def _may_be_target(self, mention: _Mention) -> bool:
        """Whether the two mentions can be of one thing: either has no name, or their names end alike."""
        names = (*self.target.thing.nouns, *mention.thing.nouns)
        return len({canonical(name.split()[-1]) for name in names}) <= 1

    def _parents(self, span: Sequence[int]) -> dict[Thing, float]:
        """The things that these words may be about, with their probabilities, likeliest first."""
        pointers = self.tags.parents[span].mean(0)
        chances = {self.target.thing: float(pointers[span].sum()) + 1e-6}
        for mention in self.mentions:
            # Little is said of a wall or the floor: in "on the wall above the bed", the thing is above the bed.
            is_surface = mention.span[0] < span[0] and any(map(is_stuff, mention.thing.nouns))
            thing = self.target.thing if is_surface else mention.thing
            if mention.span != span:
                chances[thing] = chances.get(thing, 0.0) + float(pointers[mention.span].sum())
        total = sum(chances.values())
        return {thing: chances[thing] / total for thing in sorted(chances, key=lambda thing: -chances[thing])}

    def _add_qualities(self) -> None:
        for kind, run in groupby(range(len(self.words)), self.kinds.__getitem__):
            span = list(run)
            if kind == "grammar":
                self.unused += [index for index in span if not self.tags.familiar[index]]
            elif kind == "unused":
                self.unused += span
            elif kind not in (*MENTIONS, "continued", "use", "entering"):
                self._add_quality(next(iter(self._parents(span))), kind, span)

    def _add_quality(self, thing: Thing, kind: str, span: list[int]) -> None:
        text, denied = self._text(span), self._flag(span, "denied")
        if kind == "part":
            thing.looks.append(f"{'without' if denied else 'with'} {text}")
        elif kind == "look":
            thing.looks.append(f"not {text}" if denied else text)
        elif kind in ORDINALS:
            thing.rank = ORDINALS.index(kind) + 1
        elif kind == "count":
            if text in _NUMBERS or text.isdecimal():
                thing.count = int(text) if text.isdecimal() else _NUMBERS.index(text) + 1
            else:
                self.unused += span
        else:
            lists = {COLORS: thing.colors, SIZES: thing.sizes, PLACES: thing.places}
            values = thing.denied if denied else next(values for kinds, values in lists.items() if kind in kinds)
            if kind not in values:
                values.append(kind)

    def _add_relations(self) -> None:
        for mention in self.mentions:
            if mention.link == "aside" and not self._is_visited(mention):
                self.unused += mention.span
            if mention.link not in RELATIONS:
                continue
            parents = self._parents(mention.span)
            if mention.link in _SHARED and any(
                each.link == "on" and parents.get(each.thing, 0) > 0.5 for each in self.mentions
            ):
                parents[self.target.thing] = max(parents[self.target.thing], _PASSED_ON)
            for parent, chance in parents.items():
                if chance >= _POSSIBLE:
                    denied = self._flag(mention.span, "denied")
                    _relate(parent, Relation(mention.link, (mention.thing,), denied, min(chance / _SURE, 1.0)))

    def _read_purpose(self) -> bool:
        """Name a nameless target by its use. Returns whether any thing is asked for."""
        thing = self.target.thing
        use, says_nothing = self.use, not (self.mentions or thing.remarks)
        if thing.nouns or not (use or says_nothing):
            self.unused += use
            return True
        span = range(len(self.words)) if says_nothing and not use else range(use[0], use[-1] + 1)
        need = self._text(span)
        self.unused, thing.many = [index for index in self.unused if index not in span], True
        if len(self.words) == 1 and not is_need(need):
            thing.nouns = {need: 1.0}
            return True
        thing.nouns = things_for(need)
        if (name := kind_of(need)) and max(thing.nouns.values(), default=0) < 0.5:  # "I have to bleed the radiator"
            thing.nouns = {name: 1.0}
        self.notes.append(_purpose_note(need, thing.nouns))
        return bool(thing.nouns)

    def _fallback(self) -> Request | None:
        """The place that a command takes its target to or from; else the thing that the deed needs."""
        others = (each for each in self.mentions if each.link in (*RELATIONS, "aside") and each.thing.nouns)
        if place := next(filter(self._is_visited, others), None):
            note = f"Also looked for {self._text(place.span)!r}, where the command leads."
            return Request((_pruned(place.thing),), notes=(note,))
        if self.use and self.target.kind == "noun":
            need = self._text(sorted(self.use + self.target.span))
            if nouns := things_for(need):
                self.unused = [index for index in self.unused if index not in self.use]
                return Request((Thing(nouns, many=True),), notes=(_purpose_note(need, nouns),))
        return None

    def _linked(self, link: str) -> list[Thing]:
        """Those of which nothing is known are left out, such as the "whatever" of "a lamp or whatever"."""
        things = (mention.thing for mention in self.mentions if mention.link == link)
        return [_pruned(thing) for thing in things if thing.nouns or thing.remarks]

    def request(self) -> Request:
        self._add_qualities()
        self._add_relations()
        is_clear, fallback = self._read_purpose(), self._fallback()
        thing = self.target.thing
        if not thing.many:  # "the larger of the two desks" asks for one
            thing.count = None
        if thing.rank and not (thing.places or any(each.kind in RANKING for each in thing.relations)):
            thing.places.append("outermost")  # "the second chair" is counted from either end
        excluded = self._linked("except")
        if thing.is_room and not all(each.is_room for each in excluded):  # "the kitchen without the stove"
            thing = Thing(many=True, relations=[Relation("in", (thing,))])
        targets = [_pruned(thing), *self._linked("also")]
        standing = self._linked("standing") + [Thing({"door": 1.0})] * ("entering" in self.kinds)
        if self.unused:
            self.notes.append(f"Not used: {', '.join(repr(self.words[index]) for index in sorted(self.unused))}.")
        span = self.target.span
        is_name = self.tags.kinds[span][:, [KINDS.index(kind) for kind in (*MENTIONS, "continued")]].sum(1)
        confidence = is_name.max() * self._links(self.target)[LINKS.index("target")] if span else 1.0
        return Request(
            tuple(targets) if is_clear else (),
            tuple(excluded),
            next(iter(self._linked("facing")), None),
            next(iter(standing), None),
            self._flag(span, "stated"),
            min(float(confidence) / _SURE, 1.0),
            tuple(self.notes),
            fallback,
        )


def _purpose_note(need: str, nouns: Collection[str]) -> str:
    if nouns:
        return f"Took {need!r} to ask for: {', '.join(nouns)}."
    return f"Could not tell which thing {need!r} asks for. Give its name."


def _relate(thing: Thing, relation: Relation) -> None:
    """Add a relation, or complete the one before it: the two anchors of "between" come one at a time."""
    last = thing.relations[-1] if thing.relations else None
    if last and last.kind == relation.kind == "between" and len(last.anchors) == 1:
        thing.relations[-1] = replace(last, anchors=last.anchors + relation.anchors)
    elif last and last.anchors == relation.anchors:
        thing.relations[-1] = replace(last, weight=min(last.weight + relation.weight, 1.0))
    else:
        thing.relations.append(relation)
    if relation.kind == "of":  # the handle of a door is a door handle
        whole = next(iter(relation.anchors[0].nouns), "")
        thing.nouns = {f"{whole} {noun}".strip(): chance for noun, chance in thing.nouns.items()}


def _pruned(thing: Thing, above: tuple[Thing, ...] = ()) -> Thing:
    """A copy whose relations form a tree of at most `_DEPTH` levels. Two things may each be said to place the other."""
    path = (*above, thing)
    kept = [relation for relation in thing.relations if len(above) < _DEPTH and not set(relation.anchors) & set(path)]
    relations = [replace(each, anchors=tuple(_pruned(anchor, path) for anchor in each.anchors)) for each in kept]
    return replace(thing, relations=relations)
