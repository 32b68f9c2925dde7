"""Gathering tagged words into noun phrases."""

from dataclasses import dataclass, field

from sceneseg.pipeline.language.words import Token

_DETERMINERS = ("the", "a", "other")
_QUALITIES = ("color", "size", "look", "ordinal")
_HEADS = ("noun", "word", "part", "one", "use")


@dataclass(eq=False)
class Thing:
    """Something that a text speaks of, with all that is said about it."""

    nouns: list[str] = field(default_factory=list)  # alternatives; none for "the one", "something"
    colors: list[str] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    looks: list[str] = field(default_factory=list)  # what only an image can tell: "wooden", "with wheels"
    places: list[str] = field(default_factory=list)
    denied: list[Token] = field(default_factory=list)  # colours, sizes and places that it is said not to have
    rank: int = 0  # 1 for "the second from the left"
    relations: list["Relation"] = field(default_factory=list)
    determiner: str = ""  # "the", "a", "other" or none
    head: str = ""  # the tag of the phrase's main word; none if it is only adjectives

    def absorb(self, other: "Thing") -> None:
        """Take in a second mention of the same thing."""
        self.nouns, self.head = self.nouns or other.nouns, self.head or other.head
        self.rank = self.rank or other.rank
        for name in ("colors", "sizes", "looks", "places", "denied"):
            setattr(self, name, list(dict.fromkeys(getattr(self, name) + getattr(other, name))))

    def add(self, token: Token) -> None:
        if token.tag == "ordinal":
            self.rank = int(token.value)
        else:
            lists = {"color": self.colors, "size": self.sizes, "place": self.places}
            lists.get(token.tag, self.looks).append(token.value)


@dataclass(frozen=True, eq=False)
class Relation:
    kind: str  # a key of `lexicon.RELATIONS`, or "holds"
    anchors: tuple[Thing, ...]  # two for "between the bed and the door"
    denied: bool = False
    weight: float = 1.0  # less where the sentence may mean it of something else


def _is_verb(tokens: list[Token], index: int) -> bool:
    """Whether an unknown word is a verb or adverb, going by its ending and by what follows it."""
    word, following = tokens[index].value, tokens[index + 1].tag
    if following in _HEADS or following in _QUALITIES:
        return False
    if index and tokens[index - 1].tag in (*_DETERMINERS, *_QUALITIES):
        return False
    return (len(word) > 5 and word.endswith(("ed", "ing", "ly")) and len(tokens) > 2) or following in ("the", "a", "it")


def _is_adjective(tokens: list[Token], index: int) -> bool:
    """Whether the token qualifies what follows it. "On the left" stands alone; "the left chair" does not."""
    tag, following = tokens[index].tag, tokens[min(index + 1, len(tokens) - 1)].tag
    if tag in ("and", "comma", "or"):  # "a black and white pillow"
        before = tokens[index - 1].tag if index else ""
        return before in _QUALITIES and following in (*_QUALITIES, "noun")
    if tag == "of":  # "the largest of the shelves"
        return index > 0 and tokens[index - 1].tag == "place"
    return tag in _QUALITIES or tag == "place"


def _read_phrase(tokens: list[Token], start: int) -> tuple[Thing, int]:
    """The noun phrase at `start`, which may be empty, and where it ends."""
    thing, index = Thing(), start
    while tokens[index].tag in _DETERMINERS or _is_adjective(tokens, index):
        token = tokens[index]
        if token.tag in _DETERMINERS:
            if index > start and tokens[index - 1].tag in (*_QUALITIES, "place"):
                return thing, index
            thing.determiner = token.tag if thing.determiner != "other" else "other"
        elif token.tag in (*_QUALITIES, "place"):
            thing.add(token)
        index += 1
    heads: list[Token] = []
    while tokens[index].tag in _HEADS or (tokens[index].tag in _QUALITIES and heads and heads[-1].tag == "word"):
        if tokens[index].tag in _QUALITIES:
            thing.add(tokens[index])
        elif tokens[index].tag != "word" or not _is_verb(tokens, index):
            heads.append(tokens[index])
        elif heads and tokens[index + 1].tag in ("the", "a"):  # "the bench abuts the wall"
            tokens[index] = Token("relation", "near")
            break
        index += 1
    _name(thing, heads)
    return thing, index


def _name(thing: Thing, heads: list[Token]) -> None:
    """The last word names the thing: a "desk lamp" is a lamp, a "toilet brush" is no toilet."""
    named = [token for token in heads if token.tag != "one"]
    while len(named) > 1 and named[-1].tag == "part":  # "behind the chair leg"
        named.pop()
    thing.head = named[-1].tag if named else "one" if heads else ""
    if thing.head == "use":
        thing.nouns = named[-1].value.split(",")
    elif thing.head == "noun":
        thing.nouns = [named[-1].value]
        thing.looks += [token.value for token in named[:-1]]
    elif named:
        thing.nouns = [" ".join(token.value for token in named[-3:])]


def gather(tokens: list[Token]) -> list[Thing | Token]:
    """The tokens, with each noun phrase or run of adjectives replaced by a `Thing`. The last is a full stop."""
    tokens, items, index = [*tokens, Token("stop", ".")], list[Thing | Token](), 0
    while index < len(tokens):
        thing, end = _read_phrase(tokens, index)
        if end == index:
            items.append(tokens[index])
        elif thing.head or thing.colors or thing.sizes or thing.looks or thing.places or thing.rank:
            items.append(thing)
        elif thing.determiner == "other" and tokens[end].tag != "relation":  # "next to the other"
            thing.head = "one"
            items.append(thing)
        index = max(end, index + 1)
    return [Token("there", "") if _starts_clause(items[i : i + 4]) else item for i, item in enumerate(items)]


def _starts_clause(items: list[Thing | Token]) -> bool:
    """Whether an "and" brings in a new subject: "and a lamp is on it", "and a lamp to the left of it"."""
    tags = [item.tag if isinstance(item, Token) else "thing" if item.head else "" for item in items]
    return tags[:2] == ["and", "thing"] and (tags[2] == "be" or tags[2:] == ["relation", "it"])
