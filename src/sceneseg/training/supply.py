"""From a data set to what the loop draws: examples, and the embeddings of their sentences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from sceneseg.core.progress import track
from sceneseg.core.surface import Surface
from sceneseg.datasets import Description, Room
from sceneseg.network.inputs import Cloud
from sceneseg.network.model import Model
from sceneseg.training import background
from sceneseg.training.example import Example, make_example
from sceneseg.training.loop import Draw
from sceneseg.training.objects import with_derived_objects
from sceneseg.training.replay import replayed_room
from sceneseg.training.store import Arrays, Store, pack, unpack
from sceneseg.training.survey import Survey
from sceneseg.vision.encoder import load_encoder

PseudoMasks = Callable[[Room, Surface], np.ndarray]  # a segment, or -1, for each working point


@dataclass(frozen=True, eq=False)
class Supply:
    """Nothing is prepared until the first draw, so that a finished run costs nothing to repeat."""

    data: Survey
    model: Model
    store: Store
    processes: Any  # accelerate's PartialState
    wanted: Callable[[Description], bool]
    pseudo_masks: PseudoMasks | None
    guesser: Model | None  # the first model, where it tells background in unreviewed points
    replayed: int  # generated rooms, which are numbered after the data's and take at most half of the draws

    @cached_property
    def sentences(self) -> list[str]:
        return sorted({d.text for summary in self.data.summaries for d in summary.sentences if self.wanted(d)})

    def fetch(self, draw: Draw, device: torch.device) -> tuple[Example, Cloud]:
        alike, index, own = self._lookalikes, draw.index, len(self.data.training)
        if self.replayed and draw.rng.random() < min(0.5, self.replayed / (self.replayed + own)):
            index = own + int(draw.rng.integers(self.replayed))
        example = self._example(index)
        if alike is not None and index < own and self.data.summaries[index].partial:
            example = background.with_background(example, self.store.load(str(index))["guesses"], alike)
        return example, Cloud.of(example.surface, device)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._embeddings[text] for text in texts])

    @cached_property
    def _embeddings(self) -> dict[str, np.ndarray]:
        return dict(zip(self.sentences, self.store.load("sentences")["embeddings"], strict=True))

    @cached_property
    def _lookalikes(self) -> np.ndarray | None:
        self._prepare()
        if self.guesser is None:
            return None
        rooms = ((self._example(k), self.store.load(str(k))["guesses"]) for k in range(len(self.data.training)))
        return background.lookalikes(rooms, self.model.config.classes, self.guesser.config.classes)

    def _prepare(self) -> None:
        """The processes share the work."""
        processes = self.processes
        if self.sentences and processes.is_main_process:
            encoder = load_encoder(self.model.text_encoder, str(processes.device))
            self.store.ensure("sentences", lambda: {"embeddings": encoder.embed_texts(self.sentences)})
        ours = range(processes.process_index, len(self.data.training) + self.replayed, processes.num_processes)
        for index in track(ours, "Preparing the rooms"):
            self.store.ensure(str(index), partial(self._make, index))
        processes.wait_for_everyone()

    def _example(self, index: int) -> Example:
        return unpack(self.store.load(str(index)))

    def _make(self, index: int) -> Arrays:
        config, own = self.model.config, len(self.data.training)
        if index >= own:
            return pack(make_example(replayed_room(index - own, config.classes), config.spacing, config.stuff))
        room = self.data.training[index]
        room = replace(room, descriptions=tuple(filter(self.wanted, room.descriptions)))
        if config.spacing is not None:  # such a model always finds its own superpoints
            room = replace(room, superpoints=None)
        pseudo_masks = partial(self.pseudo_masks, room) if self.pseudo_masks else None
        example = make_example(room, config.spacing, config.stuff, pseudo_masks)
        example = with_derived_objects(example, config.things)
        guesses = {"guesses": background.guess_classes(self.guesser, example.surface)} if self.guesser else {}
        return pack(example) | guesses
