"""A small, frozen sentence model: what words and phrases mean, with no image in mind.

Its BERT layers are written out here because importing transformers takes far longer than reading a sentence.
"""

import json
import os
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sceneseg.core import cache
from sceneseg.core.errors import SceneSegError
from sceneseg.vision.pretrained import locate

if TYPE_CHECKING:
    from torch import Tensor

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 384
_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_ADVICE = "fetch it on another machine (`sceneseg fetch`) and give its folder in SCENESEG_SENTENCE_MODEL"
_UNKNOWN, _START, _END = 100, 101, 102  # BERT's token ids
_MOST_TOKENS = 510
_BATCH = 64
_CACHED_FROM = 8  # texts; fewer are embedded about as quickly as they are read from the disk cache
_SEPARATORS = r"""\s"'()\[\]{}<>\\_*=|~#`¿¡«»“”„。，、！？-"""  # noqa: RUF001
_WORD = re.compile(rf"[.,;:!?/+]|\w*n't\b|'(?:s|m|re|d|ve|ll)\b|[^.,;:!?/+{_SEPARATORS}]+")


def split_words(text: str) -> list[str]:
    """Lower-case words and the marks between clauses or items. Hyphens, quotes and brackets only separate words."""
    text = text.encode(errors="replace").decode().lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _WORD.findall(text.replace("\n", " . "))


class SentenceModel:
    """Nothing is read or downloaded until it is used."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def folder(self) -> Path:
        return locate(self.name, _FILES, _FILES, _ADVICE)

    @cached_property
    def _parts(self) -> tuple[dict[str, Any], dict[str, "Tensor"], Any]:
        """The settings, the weights and the tokenizer."""
        import safetensors.torch
        from tokenizers import Tokenizer

        config_file, weights_file, tokenizer_file = (self.folder / file for file in _FILES)
        try:
            config = json.loads(config_file.read_bytes())
            weights = safetensors.torch.load_file(weights_file)
            tokenizer = Tokenizer.from_buffer(tokenizer_file.read_bytes())
        except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise SceneSegError(f"{self.folder} does not hold a whole copy of {SENTENCE_MODEL}: {error}") from error
        if (config.get("model_type"), config.get("hidden_size")) != ("bert", WIDTH):
            raise SceneSegError(f"{self.folder} holds another model than {SENTENCE_MODEL}.")
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return config, weights, tokenizer

    def vocabulary(self) -> list[str]:
        """The tokens, roughly the commonest first."""
        ids = self._parts[2].get_vocab()
        return sorted(ids, key=ids.get)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [T, 384], unit. A long list is kept in the disk cache, so asking for it again loads no model."""
        key = cache.content_key(cache.code_key("pipeline.language.sentence_model"), self.name, *texts)
        if len(texts) >= _CACHED_FROM and (stored := cache.load("sentences", key)):
            return stored["embeddings"]
        last = self._parts[0]["num_hidden_layers"]
        embeddings = np.zeros((len(texts), WIDTH), np.float32)
        for row, states in enumerate(self._run([self._tokenize(split_words(text))[0] for text in texts], [last])):
            embeddings[row] = states.mean(0)
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
        if len(texts) >= _CACHED_FROM:
            cache.store("sentences", key, {"embeddings": embeddings})
        return embeddings

    def word_features(self, sentences: Sequence[Sequence[str]], layers: Sequence[int]) -> list[np.ndarray]:
        """For each sentence, float16 [words, len(layers) * 384]: the mean over each word's tokens after `layers`."""
        tokenized = [self._tokenize(words) for words in sentences]
        features = []
        for states, (_, counts) in zip(self._run([ids for ids, _ in tokenized], layers), tokenized, strict=True):
            starts = np.cumsum(counts) - counts
            sums = np.add.reduceat(states[1:-1], starts, dtype=np.float32)
            features.append((sums / counts[:, None]).astype(np.float16))
        return features

    def _tokenize(self, words: Sequence[str]) -> tuple[list[int], np.ndarray]:
        """A sentence's token ids, and how many each word has. Every word keeps a token, however long the others are."""
        words, tokenizer = words[:_MOST_TOKENS], self._parts[2]
        pieces = [tokenizer.encode(word, add_special_tokens=False).ids or [_UNKNOWN] for word in words]
        if sum(map(len, pieces)) > _MOST_TOKENS:
            pieces = [word[: _MOST_TOKENS // len(words)] for word in pieces]
        return [_START, *(piece for word in pieces for piece in word), _END], np.array([len(word) for word in pieces])

    def _run(self, sentences: list[list[int]], layers: Sequence[int]) -> list[np.ndarray]:
        """For each list of token ids, float32 [tokens, len(layers) * 384]. Equal lengths go together, unpadded."""
        import torch

        states = [np.zeros(0)] * len(sentences)
        lengths = np.array([len(ids) for ids in sentences])
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, -(-len(rows) // _BATCH)):
                with torch.inference_mode():
                    found = self._forward(torch.tensor([sentences[row] for row in batch]), layers)
                for row, state in zip(batch, found.numpy(), strict=True):
                    states[row] = state
        return states

    def _forward(self, ids: "Tensor", layers: Sequence[int]) -> "Tensor":
        """[B, tokens, len(layers) * 384] for ids [B, tokens]."""
        import torch
        from torch.nn import functional

        config, weights, _ = self._parts

        def linear(x: "Tensor", name: str) -> "Tensor":
            return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

        def norm(x: "Tensor", name: str) -> "Tensor":
            scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
            return functional.layer_norm(x.float(), (WIDTH,), scale, shift, config["layer_norm_eps"])

        x = weights["embeddings.word_embeddings.weight"][ids]
        x += weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        x += weights["embeddings.token_type_embeddings.weight"][0]
        states = [norm(x, "embeddings")]
        for layer in range(max(layers)):
            name, x = f"encoder.layer.{layer}", states[-1]
            parts = (linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
            query, key, value = (
                part.unflatten(2, (config["num_attention_heads"], -1)).transpose(1, 2) for part in parts
            )
            mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            x = norm(x + linear(mixed, f"{name}.attention.output.dense"), f"{name}.attention.output")
            hidden = functional.gelu(linear(x, f"{name}.intermediate.dense"))
            states.append(norm(x + linear(hidden, f"{name}.output.dense"), f"{name}.output"))
        return torch.cat([states[layer] for layer in layers], 2)


def load_sentence_model() -> SentenceModel:
    """From Hugging Face, or from the folder in SCENESEG_SENTENCE_MODEL."""
    return _sentence_model(os.environ.get("SCENESEG_SENTENCE_MODEL") or SENTENCE_MODEL)


_sentence_model = lru_cache(maxsize=2)(SentenceModel)
