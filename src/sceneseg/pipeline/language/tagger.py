"""A small network over the sentence model's word features. It gives each word a kind, a parent and a link to it.

It is trained on generated sentences by scripts/tagger/train.py.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sceneseg.pipeline.language.sentence_model import WIDTH, load_sentence_model
from sceneseg.pipeline.language.tags import FLAGS, KINDS, LINKS

WEIGHTS = Path(__file__).with_name("tagger.npz")
LAYERS = (1, 4)  # of the sentence model: an early one says which word it is, a later one what it does in the sentence
_HIDDEN = 96
_POINTER = 48
_REACH = 12  # words; parents farther away than this share one bias


class Logits(NamedTuple):
    """For B sentences of W words."""

    kinds: Tensor  # [B, W, KINDS]
    links: Tensor  # [B, W, LINKS]
    flags: Tensor  # [B, W, FLAGS]
    parents: Tensor  # [B, W, W]; a word that points to itself is about the target


class Tagger(nn.Module):
    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(len(LAYERS) * WIDTH, 2 * _HIDDEN)
        self.context = nn.ModuleList(nn.LSTM(2 * _HIDDEN, _HIDDEN, batch_first=True, bidirectional=True) for _ in "12")
        self.norm = nn.LayerNorm(2 * _HIDDEN)
        self.sizes = [len(KINDS), len(LINKS), len(FLAGS), _POINTER, _POINTER, 2 * _REACH + 1]
        self.heads = nn.Linear(2 * _HIDDEN, sum(self.sizes))

    def forward(self, features: Tensor) -> Logits:
        """`features` [B, W, len(LAYERS) * 384] are of sentences of one length."""
        x = self.project(features)
        for layer in self.context:
            x = x + layer(self.dropout(x))[0]
        kinds, links, flags, queries, keys, by_offset = self.heads(self.norm(x)).split(self.sizes, 2)
        places = torch.arange(x.shape[1])
        offsets = (places - places[:, None]).clamp(-_REACH, _REACH) + _REACH
        parents = queries @ keys.transpose(1, 2) / _POINTER**0.5 + by_offset.gather(2, offsets.expand(len(x), -1, -1))
        return Logits(kinds, links, flags, parents)


@dataclass(frozen=True, eq=False)
class Tags:
    """Probabilities for the W words of one text."""

    kinds: np.ndarray  # [W, KINDS]
    links: np.ndarray  # [W, LINKS]
    flags: np.ndarray  # [W, FLAGS]
    parents: np.ndarray  # [W, W]
    familiar: np.ndarray  # bool [W]: the word served as grammar in training


def save_tagger(tagger: Tagger, grammar_words: Iterable[str], path: Path = WEIGHTS) -> None:
    """In 8 bits, with a scale for each row."""
    arrays = {"grammar_words": np.array(sorted(grammar_words))}
    for name, tensor in tagger.state_dict().items():
        scales = tensor.abs().amax(-1, keepdim=True) / 127
        arrays[name] = (tensor / scales).round().to(torch.int8).numpy()
        arrays[f"{name}.scales"] = scales.numpy()
    np.savez_compressed(path, allow_pickle=False, **arrays)


@cache
def load_tagger() -> tuple[Tagger, frozenset[str]]:
    """The shipped tagger, and the words that served as grammar in its training."""
    with torch.random.fork_rng(
        devices=[]
    ):  # the layers draw starting weights, which must not disturb the caller's seed
        tagger = Tagger().eval()
    with np.load(WEIGHTS) as stored:
        state = {name: torch.from_numpy(stored[name] * stored[f"{name}.scales"]) for name in tagger.state_dict()}
        tagger.load_state_dict(state)
        return tagger, frozenset(stored["grammar_words"].tolist())


def tag(words: Sequence[str]) -> Tags:
    tagger, grammar_words = load_tagger()
    [features] = load_sentence_model().word_features([words], LAYERS)
    with torch.inference_mode():
        kinds, links, flags, parents = (part[0] for part in tagger(torch.from_numpy(features).float()[None]))
    return Tags(
        kinds.softmax(1).numpy(),
        links.softmax(1).numpy(),
        flags.sigmoid().numpy(),
        parents.softmax(1).numpy(),
        np.array([word in grammar_words for word in words]),
    )
