"""Random sentences with the right tags, from the rules in sentences.txt and words.txt.

    name = a b | 3* c     a rule; the second choice is three times as likely; indented lines continue it
    (a | b)  [a]  ()      a choice; a part that is there half of the time; nothing
    <name>                a rule's words
    <name@link>           the same, as a new mention that has this link to the current one
    {kind a b}            words of this kind, about the current mention; other words are grammar
    {not ...}             what is said inside is denied
    {nouns ...} {s ...} {ing ...}   a plural name; a verb's third person; its participle
    +many  +stated ...    flags of the current mention

Kinds, links and flags are those of sceneseg.pipeline.language.tags.
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

from sceneseg.core.vocabulary import KNOWN, SYNONYMS
from sceneseg.pipeline.language.purposes import read_uses
from sceneseg.pipeline.language.sentence_model import split_words
from sceneseg.pipeline.language.tags import KINDS, MENTIONS

_TOKEN = re.compile(r"<[^>]+>|\{\w+|[()\[\]|}]|[^\s()\[\]|{}<]+")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_SYLLABLES = [start + vowel + end for start in [*"bcdfghklmnprstvwz", "sch", "tr", "fl", "st", "gr"]
              for vowel in [*"aeiou", "ei", "ü"] for end in ["", "", "", "n", "r", "l", "s", "ck", "t"]]  # fmt: skip
_NAMES = (*KNOWN, *SYNONYMS)
_NOT_VERBS = ("i", "it", "my", "a", "the", "what", "am", "is")


@dataclass(eq=False)
class Mention:
    link: str
    parent: "Mention | None" = None
    flags: set[str] = field(default_factory=set)
    name: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Word:
    text: str
    kind: str
    mention: Mention  # the one that it names, or is about
    denied: bool = False
    again: bool = False  # it names its mention for a second time


@dataclass(frozen=True)
class Choice:
    options: list[list["str | Choice"]]
    running_weights: list[float]
    opening: str  # "(", "[" or "{kind"


def _read_choice(tokens: Iterator[str], opening: str) -> Choice:
    options: list[list[str | Choice]] = [[]]
    weights = [1.0]
    for token in tokens:
        if token == _CLOSING[opening[0]]:
            return Choice(options, list(accumulate(weights)), opening)
        if token == "|":
            options.append([])
            weights.append(1.0)
        elif token.endswith("*"):
            weights[-1] = float(token[:-1])
        else:
            options[-1].append(_read_choice(tokens, token) if token[0] in _CLOSING else token)
    raise ValueError(f"{opening} is not closed after {options[-1]}")


def read_rules() -> dict[str, Choice]:
    text = "\n".join(Path(__file__).with_name(file).read_text("utf-8") for file in ("sentences.txt", "words.txt"))
    rules = re.findall(r"^(\w+) =(.*(?:\n .*)*)", text, re.MULTILINE)
    return {name: _read_choice(iter([*_TOKEN.findall(body), ")"]), "(") for name, body in rules}


def _with_s(word: str) -> str:
    if word.endswith(("sh", "ch", "x", "ss")):
        return word + "es"
    return word if word.endswith("s") else re.sub("(?<=[^aeiou])y$", "ie", re.sub("lf$", "lve", word)) + "s"


def _with_ing(word: str) -> str:
    doubled = re.sub(r"^([^aeiou]+[aeiou])([bgmnpt])$", r"\1\2\2", word)
    return re.sub("(?<=[^e])e$", "", doubled) + "ing"


class Generator:
    """`any_words` stand in for names that no list holds."""

    def __init__(self, seed: int, any_words: list[str]) -> None:
        self.rules, self.random = read_rules(), random.Random(seed)
        choose = self.random.choice
        uses = [need for use in read_uses() if use.names for need in use.needs if need.split()[0] not in _NOT_VERBS]
        self.sources: dict[str, Callable[[], str]] = {
            "known_name": lambda: choose(_NAMES),
            "any_word": lambda: choose(any_words),
            "made_up_word": lambda: "".join(self.random.choices(_SYLLABLES, k=self.random.randint(1, 3))),
            "listed_use": lambda: choose(uses),
        }

    def sentence(self) -> list[Word]:
        return self._roughen(self._expand(self.rules["request"], Word("", "grammar", Mention("target"))))

    def _expand(self, node: str | Choice, style: Word) -> list[Word]:
        """The words of one node. Plain words are copies of `style`."""
        if isinstance(node, Choice):
            if node.opening == "[" and self.random.random() < 0.5:
                return []
            [option] = self.random.choices(node.options, cum_weights=node.running_weights)
            if node.opening[0] == "{":
                return self._marked(node.opening[1:], option, style)
            return [word for part in option for word in self._expand(part, style)]
        if node[0] == "<":
            return self._rule(*node[1:-1].partition("@")[::2], style)
        if node[0] == "+":
            style.mention.flags.add(node[1:])
            return []
        return [replace(style, text=text) for text in split_words(node)]

    def _rule(self, name: str, link: str, style: Word) -> list[Word]:
        if link:
            mention = Mention(link, style.mention, {"denied"} if style.denied else set())
            style = Word("", "grammar", mention)
        if name in ("again", "agains"):
            texts = style.mention.name[self.random.choice([0, -1]) :]
            if not texts:
                return [replace(style, text="one")]
            texts = [*texts[:-1], _with_s(texts[-1]) if name == "agains" else texts[-1]]
            return [Word(text, "continued" if i else "noun", style.mention, again=True) for i, text in enumerate(texts)]
        if name in self.sources:
            return [replace(style, text=text) for text in split_words(self.sources[name]())]
        return self._expand(self.rules[name], style)

    def _marked(self, mark: str, parts: list[str | Choice], style: Word) -> list[Word]:
        kind = "noun" if mark == "nouns" else mark
        if kind in KINDS:
            style = replace(style, kind=kind)
        elif mark not in ("not", "s", "ing"):
            raise ValueError(f"{mark} is no kind of word")
        style = replace(style, denied=style.denied or mark == "not")
        words = [word for part in parts for word in self._expand(part, style)]
        if mark in ("nouns", "s", "ing"):
            index = -1 if mark == "nouns" else 0
            words[index] = replace(words[index], text=(_with_ing if mark == "ing" else _with_s)(words[index].text))
        if kind in MENTIONS:
            style.mention.name = [word.text for word in words] if kind == "noun" else []
            words[1:] = [replace(word, kind="continued") for word in words[1:]]
        return words

    def _roughen(self, words: list[Word]) -> list[Word]:
        """As people type: some leave out the marks or the articles, and some letters and words slip."""
        chance = self.random.random
        left_out = {*(".,;?!" if chance() < 0.12 else ""), *(("the", "a") if chance() < 0.06 else ())}
        rough = []
        for word in words:
            if word.kind == "grammar" and (word.text in left_out or (len(words) > 8 and chance() < 0.01)):
                continue
            if len(word.text) > 4 and chance() < 0.015:
                at = self.random.randrange(1, len(word.text) - 1)
                slip = self.random.choice(
                    ["", word.text[at + 1] + word.text[at], word.text[at] * 2 + word.text[at + 1]]
                )
                word = replace(word, text=word.text[:at] + (slip or word.text[at + 1]) + word.text[at + 2 :])
            if word.kind == "grammar" and len(words) > 8 and chance() < 0.015:
                rough.append(replace(word, text=self.sources["any_word"](), kind="unused"))
            rough.append(word)
        return rough or words
