"""Which input rows meet which output rows in a convolution."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each kernel offset and output row, the input row that it reads."""

    rows: Tensor  # int32 [K, outputs], contiguous; -1 where there is no voxel
    _layouts: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    def layout(self, build: Callable[[Tensor], T]) -> T:
        """`build(rows)`, computed once: each backend arranges the table in its own way."""
        if build not in self._layouts:
            self._layouts[build] = build(self.rows)
        return self._layouts[build]


@dataclass(frozen=True, eq=False)
class KernelMap:
    """A convolution's table, and that of its transpose, which carries the gradient back."""

    forward: Neighbours
    backward: Neighbours

    @property
    def symmetric(self) -> bool:
        """A submanifold convolution is its own transpose, with the offsets in reverse order."""
        return self.forward is self.backward

    @property
    def offsets(self) -> int:
        return self.forward.rows.shape[0]

    @property
    def inputs(self) -> int:
        return self.backward.rows.shape[1]

    @property
    def outputs(self) -> int:
        return self.forward.rows.shape[1]
