"""Saying what an edit took from where."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sceneseg.io.overlay import Overlay

_LISTED = 4  # items that are named; the others are counted together


def title(name: str, number: int) -> str:
    """How an item is called in a message: "chair 4", "wall" or "unlabelled"."""
    return "unlabelled" if number == -1 else name if number < 0 else f"{name} {number}"


def points(count: int) -> str:
    return "1 point" if count == 1 else f"{count:,} points"


@dataclass(frozen=True)
class Census:
    """Every item's size and title at one moment."""

    sizes: dict[int, int]
    titles: dict[int, str]

    @classmethod
    def of(cls, overlay: Overlay) -> Self:
        sizes = overlay.sizes()
        return cls(sizes, {number: title(overlay.name(number), number) for number in sizes})

    def listed(self, counts: dict[int, int], preposition: str) -> str:
        """Such as "354 points from keyboard 12 and 20 from wall"."""
        ranked = sorted(counts.items(), key=lambda pair: -pair[1])
        shares = [(count, self.titles[number]) for number, count in ranked[:_LISTED]]
        if others := ranked[_LISTED:]:
            shares.append((sum(count for _, count in others), f"{len(others)} more"))
        phrases = [f"{count:,} {preposition} {name}" for count, name in shares[1:]]
        phrases.insert(0, f"{points(shares[0][0])} {preposition} {shares[0][1]}")
        return phrases[0] if len(phrases) == 1 else f"{', '.join(phrases[:-1])} and {phrases[-1]}"

    def spared(self, owners: np.ndarray) -> str:
        """About reviewed rows of `owners` that an edit has left alone."""
        numbers, counts = np.unique(owners, return_counts=True)
        shares = dict(zip(numbers.tolist(), counts.tolist(), strict=True))
        return f"Left alone, as reviewed: {self.listed(shares, 'of')}." if shares else ""


def transfers(before: Census, after: Census, subject: int) -> str:
    """What every item but `subject` has lost and gained."""
    others = (before.sizes.keys() | after.sizes.keys()) - {subject}
    gains = {number: after.sizes.get(number, 0) - before.sizes.get(number, 0) for number in sorted(others)}
    lost = {number: -gain for number, gain in gains.items() if gain < 0}
    won = {number: gain for number, gain in gains.items() if gain > 0}
    gone = [before.titles[number] for number in lost if number >= 0 and number not in after.sizes]
    sentences = [
        lost and f"Took {before.listed(lost, 'from')}.",
        won and f"Gave {after.listed(won, 'to')}.",
        gone and f"Nothing is left of {', '.join(gone[:_LISTED])}{' and others' if gone[_LISTED:] else ''}.",
    ]
    return " ".join(str(sentence) for sentence in sentences if sentence)
