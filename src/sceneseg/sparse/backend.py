"""Which implementation runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Literal, get_args

import torch

Backend = Literal["reference", "numba", "triton"]

_forced: ContextVar[Backend | None] = ContextVar("backend", default=None)


@contextmanager
def use_backend(name: Backend) -> Iterator[None]:
    """Force one implementation in this thread. A backward pass follows its forward pass."""
    if name not in get_args(Backend):
        raise ValueError(f"Unknown backend {name!r}: choose from {', '.join(get_args(Backend))}.")
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def backend_for(device: torch.device) -> Backend:
    """The forced backend; else numba on a CPU, Triton on CUDA if it is installed, and the reference elsewhere."""
    forced = _forced.get()
    if forced == "numba" and device.type != "cpu":
        raise ValueError(f"The numba backend runs on the CPU, but the tensors are on {device}.")
    return forced or _automatic(device.type)


@cache
def _automatic(device_type: str) -> Backend:
    if device_type == "cpu":
        return "numba"
    return "triton" if device_type == "cuda" and find_spec("triton") else "reference"
