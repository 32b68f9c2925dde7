"""Cutting a text into tagged words and phrases."""

import difflib
import re
from functools import lru_cache
from typing import NamedTuple

from sceneseg.core.vocabulary import KNOWN, SYNONYMS, canonical
from sceneseg.pipeline.language import lexicon

_LONGEST_NAME = 4  # words
_TYPO = 0.88  # likeness from which an unknown word is taken for a known one
_NAMES = frozenset(KNOWN)


class Token(NamedTuple):
    tag: str  # a key of `lexicon.GRAMMAR`, or relation, place, ordinal, size, color, look, part, use, noun, word
    value: str


_TABLES = {
    "place": lexicon.PLACES,
    "relation": lexicon.RELATIONS,
    "ordinal": lexicon.ORDINALS,
    "size": lexicon.SIZES,
    "color": lexicon.COLORS,
    "use": lexicon.USES,
}
# Of two matches of one length, the earlier entry wins. An empty value stands for the words as written.
_ENTRIES = [
    *((tag, "", pattern) for tag, pattern in lexicon.GRAMMAR.items()),
    *((tag, value, pattern) for tag, table in _TABLES.items() for value, pattern in table.items()),
    ("look", "", lexicon.LOOKS),
    ("part", "", lexicon.PARTS),
]


def _alternatives(pattern: str) -> list[str]:
    """The pattern cut at its outermost bars, so that the longest alternative can win rather than the first."""
    parts, depth = [""], 0
    for character in pattern:
        depth += (character == "(") - (character == ")")
        if character == "|" and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts


_PATTERNS = [
    (tag, value, re.compile(f"(?:{part})(?= |$)")) for tag, value, whole in _ENTRIES for part in _alternatives(whole)
]
_ALSO_NOUN = re.compile(lexicon.ALSO_NOUNS)
_SPELLINGS = sorted(set(re.findall("[a-z]{4,}", " ".join([*KNOWN, *SYNONYMS, *(entry[2] for entry in _ENTRIES)]))))


@lru_cache(maxsize=4096)
def _respell(word: str) -> str:
    """A long word with one letter too many, too few or out of turn, put right."""
    if len(word) < 5 or word in _SPELLINGS or canonical(word) in _NAMES:
        return word
    alike = [known for known in _SPELLINGS if known[0] == word[0] and not word.startswith(known)]
    swaps = (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(1, len(word) - 1))
    return next((swap for swap in swaps if swap in alike), None) or next(
        iter(difflib.get_close_matches(word, alike, 1, _TYPO)), word
    )


def _words(text: str) -> list[str]:
    text = text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("&", " and ").replace("\n", " . ")
    text = re.sub(r" ?n't\b", " not", text)
    text = re.sub(r"\bit ?'s(?= (?:left|right)\b(?! (?:of|next)))", "its", text)
    text = re.sub(r"\b(it|that|there|where|what) ?'s\b", r"\1 is", text)
    text = re.sub(r"\b(?:to|on|at) (?:its|their) (left|right)(?: side)?", r"to the \1 of it", text)
    text = re.sub(r"\bits(?= (?:the|an?)\b)", "it is", re.sub(r" ?'s\b", "", text))
    text = re.sub(r" ?'re\b", " are", text)
    return [_respell(word) for word in re.findall(r"[^\W_]+|[.,;:!?]", text)]


def _longest(words: list[str], start: int, text: str, offset: int) -> tuple[Token, int]:
    """The longest phrase that begins at word `start`, which is at `offset` of `text`, and its number of words."""
    token, length = Token("word", words[start]), 0
    for tag, value, pattern in _PATTERNS:
        if (found := pattern.match(text, offset)) and (count := len(found.group().split())) > length:
            token, length = Token(tag, value or found.group()), count
    for count in range(min(_LONGEST_NAME, len(words) - start), length, -1):
        if canonical(name := " ".join(words[start : start + count])) in _NAMES:
            return Token("noun", name), count
    return token, max(length, 1)


def tokenize(text: str) -> list[Token]:
    """The phrases of a text, without those that say nothing about which thing is meant."""
    words = _words(text)
    joined, tokens, start, offset = " ".join(words), [Token("stop", ".")], 0, 0
    while start < len(words):
        token, count = _longest(words, start, joined, offset)
        expects_noun = tokens[-1].tag in ("the", "a", "color", "size", "look") or len(words) == 1
        if token.tag == "skip" and expects_noun and canonical(token.value) in _NAMES:  # "the stand", "it stands"
            token = Token("noun", token.value)
        if expects_noun and _ALSO_NOUN.match(joined, offset) and tokens[-1].tag not in ("color", "look"):
            token = Token("word", words[start])
        tokens.append(token)
        offset += sum(len(word) + 1 for word in words[start : start + count])
        start += count
    return [token for token in tokens[1:] if token.tag != "skip"]
