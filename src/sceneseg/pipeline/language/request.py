"""What a text asks for: the things that it speaks of, and how they are tied together."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Thing:
    """Something that a text speaks of, with all that is said about it. The values are those of `tags`."""

    nouns: dict[str, float] = field(default_factory=dict)  # the chance that each name would do; none for "anything"
    is_room: bool = False
    many: bool = False  # all that fit are meant, not the one that fits best
    count: int | None = None
    colors: list[str] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    looks: list[str] = field(default_factory=list)  # what only an image can tell: "wooden", "with wheels"
    denied: list[str] = field(default_factory=list)  # colours, sizes and places that it is said not to have
    rank: int = 0  # 1 for "the second from the left"
    relations: list["Relation"] = field(default_factory=list)

    @property
    def remarks(self) -> int:
        """How many separate things are said about it, apart from its name."""
        qualities = bool(self.colors) + bool(self.sizes or self.looks)
        return len(self.relations) + len(self.places) + len(self.denied) + qualities

    def with_anchors(self) -> Iterator["Thing"]:
        """Itself, and every thing that places it, directly or not."""
        yield self
        for relation in self.relations:
            for anchor in relation.anchors:
                yield from anchor.with_anchors()


@dataclass(frozen=True, eq=False)
class Relation:
    kind: str  # one of `tags.RELATIONS`
    anchors: tuple[Thing, ...]  # two for "between the bed and the door"
    denied: bool = False
    weight: float = 1.0  # the chance that the text says it of this thing and not of another


@dataclass(frozen=True, eq=False)
class Request:
    targets: tuple[Thing, ...]  # several for a list; none if no thing is asked for
    excluded: tuple[Thing, ...] = ()
    facing: Thing | None = None  # what the speaker looks at
    standing: Thing | None = None  # where the speaker stands
    stated: bool = False  # the text says that the thing is there, rather than asking for it
    confidence: float = 1.0  # that the target was read rightly
    notes: tuple[str, ...] = ()  # for the user: how it was read, and what was left out
    # What will do if no target is there: the fridge in "put the milk in the fridge", the bin in "recycle the can".
    fallback: "Request | None" = None

    def things(self) -> Iterator[Thing]:
        for root in filter(None, (*self.targets, *self.excluded, self.facing, self.standing)):
            yield from root.with_anchors()
