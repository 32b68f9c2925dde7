"""Train the tagger that reads requests, on generated sentences: python scripts/tagger/train.py

It takes a few minutes on one core, and writes src/sceneseg/pipeline/language/tagger.npz.
After a small change to the grammar, `--resume --sentences 25000 --epochs 2` goes on from the shipped weights.
"""

import argparse
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import torch
from grammar import Generator, Mention, Word
from torch import Tensor
from torch.nn import functional

from sceneseg.pipeline.language.sentence_model import load_sentence_model
from sceneseg.pipeline.language.tagger import LAYERS, Logits, Tagger, load_tagger, save_tagger
from sceneseg.pipeline.language.tags import FLAGS, KINDS, LINKS, MENTIONS, RELATIONS

NO_LABEL = -100
MOST_WORDS = 48
WORDS_IN_BATCH = 512
MASKED = 0.04  # the share of words whose features are hidden, so that the context alone must do
HELD_OUT = 1000
RATE, RESUMED_RATE = 4e-3, 1.2e-3


class Batch(NamedTuple):
    """B sentences of W words."""

    features: Tensor  # float16 [B, W, F]
    kinds: Tensor  # int [B, W]
    links: Tensor  # int [B, W]; NO_LABEL where the word names nothing
    flags: Tensor  # float [B, W, FLAGS]
    parents: Tensor  # bool [B, W, W], all the right answers; none where the word needs no parent


def low_precision() -> torch.autocast:
    """Where the processor has bfloat16."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu.get_capabilities().get("avx512_bf16", False))


def labels(words: list[Word]) -> tuple[np.ndarray, ...]:
    naming = [word.kind in (*MENTIONS, "continued") for word in words]
    links, flags = np.full(len(words), NO_LABEL), np.zeros((len(words), len(FLAGS)), np.float32)
    parents = np.zeros((len(words), len(words)), bool)
    for index, word in enumerate(words):
        parent: Mention | None = word.mention
        if naming[index]:
            link = "again" if word.again else word.mention.link
            links[index] = LINKS.index(link)
            flags[index] = [flag in word.mention.flags for flag in FLAGS]
            parent = word.mention.parent if link in RELATIONS else None
        else:
            flags[index, FLAGS.index("denied")] = word.denied and word.kind != "grammar"
        if parent is not None and word.kind not in ("grammar", "unused", "entering"):
            parents[index] = [names and other.mention is parent for names, other in zip(naming, words, strict=True)]
            parents[index, index] = parent.link == "target"
    return np.array([KINDS.index(word.kind) for word in words]), links, flags, parents


def make_batches(sentences: list[list[Word]]) -> list[Batch]:
    by_length = defaultdict(list)
    for words in sentences:
        by_length[len(words)].append(words)
    batches = []
    for length, group in by_length.items():
        with low_precision():
            features = load_sentence_model().word_features([[word.text for word in words] for words in group], LAYERS)
        columns = [np.stack(column) for column in (features, *zip(*map(labels, group), strict=True))]
        size = min(WORDS_IN_BATCH // length, 64)
        batches += [Batch(*parts) for parts in zip(*(torch.from_numpy(c).split(size) for c in columns), strict=True)]
    return batches


def loss(logits: Logits, batch: Batch) -> Tensor:
    """Summed over the words. Smoothing keeps the tagger from being certain, as real sentences are less regular."""
    kinds, links = (
        functional.cross_entropy(said.flatten(0, 1), true.flatten(), reduction="sum", label_smoothing=0.02)
        for said, true in ((logits.kinds, batch.kinds), (logits.links, batch.links))
    )
    meaningful = batch.kinds != KINDS.index("grammar")
    flags = functional.binary_cross_entropy_with_logits(
        logits.flags[meaningful], batch.flags[meaningful], reduction="sum"
    )
    asked = batch.parents.any(2)
    parents = -logits.parents[asked].log_softmax(1).masked_fill(~batch.parents[asked], -torch.inf).logsumexp(1).sum()
    return kinds + 2 * (links + flags) + parents


def train(tagger: Tagger, batches: list[Batch], epochs: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(tagger.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, epochs * len(batches), pct_start=0.1)
    for epoch in range(epochs):
        total = 0.0
        for index in torch.randperm(len(batches)).tolist():
            batch = batches[index]
            shown = torch.rand(*batch.kinds.shape, 1) > MASKED * (batch.kinds.shape[1] > 3)
            with low_precision():
                logits = tagger(batch.features.float() * shown)
            value = loss(Logits(*(part.float() for part in logits)), batch) / WORDS_IN_BATCH
            optimizer.zero_grad()
            value.backward()
            torch.nn.utils.clip_grad_norm_(tagger.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            total += value.item()
        print(f"epoch {epoch + 1}: loss {total / len(batches):.3f}", flush=True)
    tagger.eval()


@torch.inference_mode()
def accuracy(tagger: Tagger, batches: list[Batch]) -> dict[str, float]:
    right: dict[str, list[bool]] = defaultdict(list)
    for batch in batches:
        logits = tagger(batch.features.float())
        right["kinds"] += (logits.kinds.argmax(2) == batch.kinds).flatten().tolist()
        right["links"] += (logits.links.argmax(2) == batch.links)[batch.links != NO_LABEL].tolist()
        chosen = batch.parents.gather(2, logits.parents.argmax(2, keepdim=True))[..., 0]
        right["parents"] += chosen[batch.parents.any(2)].tolist()
    return {name: round(float(np.mean(values)), 3) for name, values in right.items()}


def main(count: int, epochs: int, resume: bool) -> None:
    seed = int(resume)  # a resumed run sees new sentences
    torch.manual_seed(seed)
    tagger, familiar = Tagger(dropout=0.1), frozenset[str]()
    if resume:
        shipped, familiar = load_tagger()
        tagger.load_state_dict(shipped.state_dict())
    vocabulary = load_sentence_model().vocabulary()
    generator = Generator(
        seed, [word for word in vocabulary[3000:] if word.isascii() and word.isalpha() and len(word) > 3]
    )
    sentences = [words for _ in range(count + HELD_OUT) if 0 < len(words := generator.sentence()) <= MOST_WORDS]
    train(tagger, make_batches(sentences[HELD_OUT:]), epochs, RESUMED_RATE if resume else RATE)
    print("on other generated sentences:", accuracy(tagger, make_batches(sentences[:HELD_OUT])))
    grammar = Counter(word.text for words in sentences for word in words if word.kind == "grammar")
    save_tagger(tagger, familiar | {text for text, times in grammar.items() if times >= 5})  # rarer ones are slips


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=70_000)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--resume", action="store_true", help="start from the shipped weights")
    arguments = parser.parse_args()
    main(arguments.sentences, arguments.epochs, arguments.resume)
