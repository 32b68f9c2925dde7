"""What answering a request needs to know about a scan. `find` fills it from models, and the editor from labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from sceneseg.core.surface import Surface


@dataclass(frozen=True, eq=False)
class Region:
    """A part of a surface that can be an answer. Regions may overlap."""

    id: int
    members: np.ndarray = field(repr=False)  # int [k], its superpoints; at least one
    quality: float = 1.0  # the chance that it is one whole thing
    role: str = "object"  # or "wall", "floor", "ceiling" or "room"


class Match(NamedTuple):
    region: Region
    name: str
    chance: float

    @property
    def score(self) -> float:
        """The chance that both the name and the mask are right."""
        return self.chance * self.region.quality


class Catalog(Protocol):
    surface: Surface

    def named(self, noun: str, *, wanted: bool) -> list[Match]:
        """The regions that may bear a name, with the chance that they do. What is `wanted` is looked for harder."""

    def everything(self) -> list[Match]:
        """The objects, under their own names."""

    def rooms(self, noun: str) -> list[Match]:
        """The rooms that may bear a name."""

    def looks(self, regions: Sequence[Region], noun: str, words: Sequence[str]) -> np.ndarray | None:
        """[R]: how much better the words fit each region than the noun alone, as a logit; None with no image model."""


def masks_of(regions: Sequence[Region], surface: Surface) -> sparse.csr_array:
    """float32 [R, M]."""
    members = np.concatenate([np.zeros(0, np.int32), *(region.members for region in regions)])
    starts = np.cumsum([0, *(len(region.members) for region in regions)])
    return sparse.csr_array((np.ones(len(members), np.float32), members, starts), (len(regions), len(surface.sizes)))
