"""From what a thing is wanted for to the names of the things that would do."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import softmax

from sceneseg.pipeline.language.sentence_model import SentenceModel, load_sentence_model

KERNEL_WIDTH = 0.5  # of the cosine
RIDGE = 1.0
UNRELATED = 0.14  # the likeness at which a use is as probable as none of them
TEMPERATURE = 0.04
LEAST_CHANCE = 0.1


@dataclass(frozen=True)
class Use:
    names: tuple[str, ...]  # none for talk that asks for no thing
    needs: tuple[str, ...]  # examples


@cache
def read_uses() -> tuple[Use, ...]:
    lines = Path(__file__).with_name("uses.txt").read_text("utf-8").splitlines()
    rows = (line.split(": ") for line in lines if not line.startswith("#"))
    return tuple(Use(tuple(filter(None, names.split(", "))), tuple(needs.split("; "))) for names, needs in rows)


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp((first @ second.T - 1) / KERNEL_WIDTH)


@cache
def _regression(model: SentenceModel) -> tuple[np.ndarray, np.ndarray]:
    """The embeddings [E, 384] of all examples, and the coefficient [E, uses] of each for each use."""
    uses = read_uses()
    examples = model.embed([need for use in uses for need in use.needs])
    wanted = np.repeat(np.eye(len(uses)), [len(use.needs) for use in uses], 0)
    return examples, np.linalg.solve(_kernel(examples, examples) + RIDGE * np.eye(len(examples)), wanted)


def is_need(word: str) -> bool:
    """Whether a word is an example by itself, or as "i am ...". Any other lone word is better taken for a name."""
    return any(word == need.removeprefix("i am ") for use in read_uses() for need in use.needs)


def things_for(need: str) -> dict[str, float]:
    """Names, likeliest first, each with the chance that such a thing meets the need. Empty if no use is like it.

    A use's likeness is a kernel ridge regression on the examples. Unlike the nearest example, it weighs what tells the
    uses apart: "throw away the coffee" is no wish for coffee.
    """
    model = load_sentence_model()
    examples, coefficients = _regression(model)
    [likeness] = _kernel(model.embed([need]), examples) @ coefficients
    shares = softmax(np.array([*likeness, UNRELATED]) / TEMPERATURE)[:-1]
    chances: dict[str, float] = {}
    for use, share in zip(read_uses(), shares.tolist(), strict=True):
        for name in use.names:
            chances[name] = chances.get(name, 0.0) + share
    return {name: chances[name] for name in sorted(chances, key=lambda n: -chances[n]) if chances[name] >= LEAST_CHANCE}
