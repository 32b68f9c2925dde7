"""From one or several sentences to a description: the thing that is meant, and the tree of things that place it."""

from dataclasses import dataclass, field, replace

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import is_stuff, lineage
from sceneseg.pipeline.language.lexicon import INVERSES
from sceneseg.pipeline.language.phrases import Relation, Thing, gather
from sceneseg.pipeline.language.words import Token, tokenize

MAX_LENGTH = 1000  # characters
_DEPTH = 2  # anchors of anchors count; theirs do not
_UNSURE = 0.5  # the weight of each reading of "the cup on the table by the window"


@dataclass(frozen=True, eq=False)
class Description:
    target: Thing
    facing: Thing | None = None  # what the speaker looks at
    standing: Thing | None = None  # where the speaker stands
    stated: bool = False  # the text says that the thing is there, rather than asking for it


@dataclass(eq=False)
class _Fact:
    subject: Thing | None  # none as yet in "next to the bed is ..."
    kind: str
    anchors: list[Thing] = field(default_factory=list)
    denied: bool = False
    rival: Thing | None = None  # a second thing that it may be said of


def _same_kind(a: Thing, b: Thing) -> bool:
    return any(lineage(x)[0] in lineage(y) or lineage(y)[0] in lineage(x) for x in a.nouns for y in b.nouns)


class _Reader:
    """Reads phrases from left to right, noting facts about the things that they mention."""

    def __init__(self) -> None:
        self.facts: list[_Fact] = []
        self.views: dict[str, Thing] = {}
        self.target: Thing | None = None
        self.chosen = False  # the target was pointed out: "choose the ..."
        self.stated = self.asked = False
        self._new_sentence()

    def _new_sentence(self) -> None:
        self.subject: Thing | None = None
        self.last: Thing | None = None  # the thing just mentioned
        self.holder: Thing | None = None  # what "it" means in "a desk with a lamp on it"
        self.open: _Fact | None = None  # a relation that waits for its anchor
        self.latest: _Fact | None = None
        self.role = ""  # what the next thing is to be: a viewpoint, or the one wanted
        self.previous = "stop"
        self.denied = self.relative = self.linked = False

    def read(self, item: Thing | Token) -> None:
        if isinstance(item, Thing):
            if item.head:
                self._thing(item)
                self.previous, self.relative, self.denied = "thing", False, False
            else:
                self._qualities(item)
            return
        if item.tag in ("stop", "comma", "and", "be", "that", "relation"):
            self._close()
        self.stated |= (item.tag == "be" and not self.relative) or item.value.startswith("there")
        self.asked |= item.value in ("?", "is there", "are there")
        if item.tag == "stop":
            self._new_sentence()
        else:
            self._token(item)
            self.previous = self.previous if item.tag == "not" else item.tag

    def _token(self, token: Token) -> None:
        tag = token.tag
        if tag == "relation":
            self._relate(token.value)
        elif tag == "facing" and self.subject is not None and token.value.startswith("fac"):
            self._relate("faces")
        elif tag in ("facing", "standing", "want"):
            self.role = "" if self.denied else tag
        elif tag == "entering":
            self.views["standing"] = Thing(["door"])
        elif tag in ("with", "without") or (tag == "of" and self.previous == "thing"):
            self.denied |= tag == "without"
            self._relate("of" if tag == "of" else "with")
        elif tag == "it":
            self._pronoun()
        elif tag == "not":
            self.denied = True
        elif tag == "that":
            self.relative = self.last is not None
        elif tag == "there":
            self.subject = self.last = self.holder = self.open = None
        elif tag == "be":
            self.linked = True

    def _meant(self) -> Thing:
        self.target = self.target or Thing()
        return self.target

    def _relate(self, kind: str) -> None:
        fact = _Fact(self.subject, kind, denied=self.denied)
        if self.last is not None and (self.relative or self.previous == "thing"):
            fact.subject = self.last
            if not self.relative and self.last is not self.subject and self.last not in self.views.values():
                fact.rival = self.subject
        self.facts.append(fact)
        self.open, self.denied, self.relative = fact, False, False

    def _close(self) -> None:
        """A relation that ends without an anchor speaks of what came before: "a desk with a lamp on top"."""
        if self.open and self.open.kind not in ("with", "of") and self.open.subject not in (None, self.target):
            self._pronoun()
        self.open = None

    def _pronoun(self) -> None:
        if self.open is None:
            self.subject = self.last = self._meant()
            self._adopt(self.subject)
            return
        held = self.holder is not None and self.open.subject is not self.holder
        if held and self.latest and self.latest.kind == "with":  # the relation now says where it is
            self.latest.anchors = []
        self.open.anchors, self.open.rival = [self.holder if self.holder and held else self._meant()], None
        self.open = self.last = None

    def _adopt(self, subject: Thing) -> None:
        for fact in self.facts:
            fact.subject = fact.subject or subject

    def _qualities(self, said: Thing) -> None:
        """Adjectives and places with no noun: "is brown", "in the corner"."""
        self.open = None
        follows = self.last is not None and self.last not in self.views.values()
        about_last = follows and (self.relative or (self.previous == "thing" and self.subject is not self.target))
        thing = (self.last if about_last else self.subject) or self._meant()
        if self.denied:
            named = (("color", said.colors), ("size", said.sizes), ("place", said.places))
            thing.denied += [Token(tag, value) for tag, values in named for value in values]
        else:
            thing.absorb(said)
        self.denied = False

    def _thing(self, thing: Thing) -> None:
        if thing.head == "one" and self.target and (self.open or thing.determiner == "other"):
            thing.nouns = list(self.target.nouns) if thing.determiner == "other" or thing.colors else []
        if self.role in ("facing", "standing"):
            self.views[self.role], self.last, self.role, self.open = thing, thing, "", None
        elif self.open is not None:
            self._anchor(self.open, thing)
        elif self.previous in ("and", "or") and self.latest and self.last in self.latest.anchors:
            self._second_anchor(self.latest, thing)
        elif self.previous in ("and", "or") and self.last is self.target and self.target and not self.linked:
            self.target.nouns += thing.nouns  # "chairs and tables"
        elif self.denied and self.target:  # "not the red one"
            self.target.denied += [Token("color", color) for color in thing.colors]
            self.subject = self.last = thing
        else:
            self._subject(thing)

    def _anchor(self, fact: _Fact, thing: Thing) -> None:
        self.open = None
        owner = fact.subject or self._meant()
        if thing.head == "part":
            if fact.kind == "with":
                owner.looks.append(f"{'without' if fact.denied else 'with'} {thing.nouns[0]}")
            return
        if fact.kind == "of" and thing.head == "word":  # "a bottle of soda"
            return
        if fact.kind == "with":
            self.holder = owner
        refers_back = self.subject is not self.target and thing.determiner == "the" and not thing.places
        if self.target and refers_back and self.subject and _same_kind(thing, self.target):
            thing = self.target
        fact.anchors.append(thing)
        self.last, self.latest = thing, fact

    def _second_anchor(self, fact: _Fact, thing: Thing) -> None:
        if fact.kind != "between" or len(fact.anchors) > 1:
            self.facts.append(fact := replace(fact, anchors=[]))
        self._anchor(fact, thing)

    def _subject(self, thing: Thing) -> None:
        target = self.target
        if target is None:
            self.target = thing
        elif self._is_target(thing):
            target.absorb(thing)
            thing = target
        elif self.role == "want" and not self.chosen:
            self.target = thing
        elif self.subject is target and self.previous == "be":  # "it is a tall lamp", "it is crumpled"
            target.absorb(thing)
            thing = target
        self.chosen |= self.role == "want"
        self.subject, self.last, self.role = thing, thing, ""
        self._adopt(thing)

    def _is_target(self, thing: Thing) -> bool:
        target = self._meant()
        if not target.nouns or (thing.head == "one" and thing.determiner != "other"):
            return True
        return thing.determiner in ("the", "") and _same_kind(thing, target) and self.previous != "there"

    def finish(self) -> Description | None:
        if self.target is None and not self.facts:
            return None if not self.views else Description(next(iter(self.views.values())))
        target = self._meant()
        self._adopt(target)
        if not target.nouns and "facing" in self.views and target.head == "one":  # "facing the beds, the left one"
            target.nouns = list(self.views["facing"].nouns)
        _grow(target, [fact for fact in self.facts if fact.anchors], _DEPTH)
        return Description(target, self.views.get("facing"), self.views.get("standing"), self.stated and not self.asked)


def _grow(thing: Thing, facts: list[_Fact], depth: int, above: tuple[Thing, ...] = ()) -> None:
    """Give `thing` its relations, turning round those in which it is the anchor; then the same for its anchors."""
    for fact in facts:
        kind = "near" if fact.kind in ("with", "of") else fact.kind
        # Little is said of a wall or the floor: in "on the wall above the bed", the thing is above the bed.
        passed_on = fact.rival is not None and fact.subject is not None and any(map(is_stuff, fact.subject.nouns))
        weight = 1.0 if fact.rival is None or passed_on else _UNSURE
        if thing is fact.rival or (thing is fact.subject and not passed_on):
            relation = Relation(kind, tuple(fact.anchors), fact.denied, weight)
        elif thing in fact.anchors and fact.subject is not None and fact.rival is None:
            relation = Relation(INVERSES.get(kind, "near"), (fact.subject,), fact.denied)
        else:
            continue
        if not any(anchor is thing or anchor in above for anchor in relation.anchors):
            thing.relations.append(relation)
    exact = {relation.anchors for relation in thing.relations if relation.kind != "near"}
    relations = [r for r in thing.relations if r.kind != "near" or r.anchors not in exact]
    thing.relations = []
    for relation in relations:  # anchors are copied, as one thing may be reached by two ways
        copies = tuple(replace(anchor, relations=[]) for anchor in relation.anchors)
        for anchor, copy in zip(relation.anchors, copies, strict=True):
            if depth > 1:
                _grow(anchor, facts, depth - 1, (*above, thing))
                copy.relations, anchor.relations = anchor.relations, []
        thing.relations.append(replace(relation, anchors=copies))


def parse(text: str) -> Description | None:
    """What a word, a phrase or several sentences describe; None if they speak of no thing."""
    if len(text) > MAX_LENGTH:
        raise SceneSegError(f"The description has {len(text):,} characters. Shorten it to {MAX_LENGTH:,}.")
    reader = _Reader()
    for item in gather(tokenize(text)):
        reader.read(item)
    return reader.finish()
