"""`Segments`: what every stage of the pipeline hands to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse


def membership(labels: np.ndarray, count: int) -> sparse.csr_array:
    """float32 [count, len(labels)]: 1 where an item has the row's label. Items labelled -1 are in no row."""
    items = np.flatnonzero(labels >= 0)
    return sparse.csr_array((np.ones(len(items), np.float32), (labels[items], items)), (count, len(labels)))


def look_up(table: np.ndarray, indices: np.ndarray, missing: float = -1) -> np.ndarray:
    """`table[indices]`, with `missing` where an index is -1."""
    return np.append(table, np.array(missing, table.dtype))[indices]


@dataclass(frozen=True, eq=False)
class Segments:
    """K masks on the M superpoints of a surface, with what is known about them so far. There are C classes."""

    masks: sparse.csr_array  # float32 [K, M], 1 inside a mask; masks may overlap
    scores: np.ndarray  # float32 [K], 0 to 1: of the mask alone, or of mask and name once there are `labels`
    classes: tuple[str, ...] = ()
    probabilities: np.ndarray | None = field(default=None, repr=False)  # [M, C], the network's, for each superpoint
    labels: np.ndarray | None = None  # int [K], index into `classes`
    semantic: np.ndarray | None = field(default=None, repr=False)  # int [M], index into `classes`; -1 for none
    ids: np.ndarray | None = None  # int [K], the ids that users see; by default the masks' order
    embeddings: np.ndarray | None = field(default=None, repr=False)  # float32 [K, D], unit
    notes: tuple[str, ...] = ()  # for the user: how a prompt was read
    on_points: bool = False  # the masks cut through superpoints, so M counts the surface's points instead

    @classmethod
    def from_masks(cls, masks: np.ndarray, scores: np.ndarray, *arguments: Any, **keywords: Any) -> Self:
        """From bool [K, M]."""
        return cls(sparse.csr_array(masks, dtype=np.float32), scores, *arguments, **keywords)

    @classmethod
    def from_owner(cls, owner: np.ndarray, scores: np.ndarray, *arguments: Any, **keywords: Any) -> Self:
        """From each superpoint's mask (int [M], -1 for none)."""
        return cls(membership(owner, len(scores)), scores, *arguments, **keywords)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`."""
        values: dict[str, Any] = dict(arrays)
        columns, starts, shape = values.pop("columns"), values.pop("starts"), tuple(values.pop("shape").tolist())
        values["masks"] = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape)
        values["classes"], values["on_points"] = tuple(values["classes"].tolist()), bool(values["on_points"])
        return cls(**values)

    def arrays(self) -> dict[str, np.ndarray]:
        """For the disk cache."""
        values = {part.name: getattr(self, part.name) for part in fields(self) if part.name != "masks"}
        values |= {"columns": self.masks.indices, "starts": self.masks.indptr, "shape": self.masks.shape}
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    def __len__(self) -> int:
        return len(self.scores)

    def members(self, index: int) -> np.ndarray:
        """The superpoints of one mask."""
        return self.masks.indices[self.masks.indptr[index] : self.masks.indptr[index + 1]]

    def dense(self) -> np.ndarray:
        """bool [K, M]."""
        return self.masks.astype(bool).toarray()

    @cached_property
    def owner(self) -> np.ndarray:
        """int32 [M]: the first mask that holds each superpoint; -1 for none."""
        owner = np.full(self.masks.shape[1], -1, np.int32)
        for index in reversed(range(len(self))):
            owner[self.members(index)] = index
        return owner

    def pool(self, masks: sparse.csr_array | np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """[R, C]: the mean of `probabilities` over any `masks` [R, M], whose superpoints have `sizes` [M] points."""
        weights = sparse.csr_array(masks, dtype=np.float32) * sizes.astype(np.float32)
        return weights @ self.probabilities / weights.sum(1).clip(min=1)[:, None]
