"""The working copy of a scan, which every model reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from sceneseg.core.cache import content_key

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Surface:
    """Finite points in the canonical frame, with normals and superpoints."""

    xyz: np.ndarray  # float32 [n, 3], metres, z up
    rgb: np.ndarray | None  # uint8 [n, 3]; None if the scan has no true colour
    normals: np.ndarray  # float32 [n, 3], unit, facing the free space that the scanner was in
    superpoints: np.ndarray  # int32 [n], using every number from 0 to M - 1
    spacing: float  # the usual distance between neighbours, metres
    shade: np.ndarray | None = None  # uint8 [n], laser intensity, for rendering a scan without colour

    @cached_property
    def digest(self) -> str:
        """A key for its content."""
        return content_key(self.xyz, self.rgb, self.normals, self.superpoints, self.spacing, self.shade)

    @cached_property
    def sizes(self) -> np.ndarray:
        """int [M], points in each superpoint."""
        return np.bincount(self.superpoints)

    @cached_property
    def centers(self) -> np.ndarray:
        """float32 [M, 3], the mean of each superpoint."""
        sums = np.stack([np.bincount(self.superpoints, axis) for axis in self.xyz.T], 1)
        return (sums / self.sizes[:, None]).astype(np.float32)


def once_per_surface(function: Callable[[Surface], T]) -> Callable[[Surface], T]:
    """Keep a function's result for as long as its surface lives. The result must not refer to the surface."""
    results: WeakKeyDictionary[Surface, T] = WeakKeyDictionary()

    @wraps(function)
    def kept(surface: Surface) -> T:
        if surface not in results:
            results[surface] = function(surface)
        return results[surface]

    return kept
