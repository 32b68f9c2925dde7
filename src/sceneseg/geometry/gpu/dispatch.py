"""Running a twin in place of its reference, once it has matched that on a small cloud."""

import warnings
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse

from sceneseg.geometry.gpu.examples import nested_boxes, record_calls
from sceneseg.geometry.gpu.neighbours import search_nearest
from sceneseg.geometry.gpu.normals import estimate_normals
from sceneseg.geometry.gpu.orientation import cast_rays, settle_votes
from sceneseg.geometry.gpu.regions import connected_parts, cut_by_grid, rank_edges, refine, touching
from sceneseg.geometry.gpu.sums import SparseRows
from sceneseg.geometry.gpu.thumbnails import draw_thumbnails
from sceneseg.geometry.twins import is_right

TWINS: dict[str, Callable[..., Any]] = {
    twin.__name__: twin
    for twin in (
        search_nearest,
        estimate_normals,
        cut_by_grid,
        refine,
        connected_parts,
        touching,
        cast_rays,
        settle_votes,
        rank_edges,
        draw_thumbnails,
    )
}
TOLERANCE = 0.005  # the share of a result's values that may differ: rounding decides near ties
_EXAMPLE_POINTS = 5000


def run_checked(call: partial, device: str) -> Any:
    """The result of `call`: from its twin if that is right on the device and has room there, else from the CPU."""
    name = call.func.__name__
    try:
        if twin_is_right(name, device):
            return run_twin(call, device)
    except torch.OutOfMemoryError:
        warnings.warn(f"{name} on {device} ran out of memory; using the CPU.", stacklevel=1)
    return call()


def run_twin(call: partial, device: str) -> Any:
    found = TWINS[call.func.__name__](*(to_device(argument, device) for argument in call.args), **call.keywords)
    return tuple(part.cpu().numpy() for part in found) if isinstance(found, tuple) else found.cpu().numpy()


def to_device(value: Any, device: str) -> Any:
    """The same, with tensors in place of arrays."""
    if isinstance(value, np.ndarray):
        return torch.as_tensor(value, device=device)
    if isinstance(value, sparse.csr_array):
        return SparseRows.of(value, device)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: to_device(getattr(value, field.name), device) for field in fields(value)})
    return value


@cache
def twin_is_right(name: str, device: str) -> bool:
    def find_error() -> float:
        return max(mismatch(run_twin(call, device), call()) for call in _examples() if call.func.__name__ == name)

    return is_right(f"{name} on {device}", find_error, TOLERANCE, "the CPU")


@cache
def _examples() -> list[partial]:
    return record_calls(*nested_boxes(_EXAMPLE_POINTS))


def mismatch(actual: Any, expected: Any) -> float:
    """The share of values that differ, in the worst of a result's arrays. Integers must be equal."""
    if isinstance(expected, tuple):
        return max(mismatch(*pair) for pair in zip(actual, expected, strict=True))
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return 1.0
    differs = ~np.isclose(actual, expected, rtol=1e-3, atol=1e-6) if expected.dtype.kind == "f" else actual != expected
    return np.count_nonzero(differs) / max(differs.size, 1)
