"""A function that runs on the CPU may have a *twin*: other code that computes the same on a GPU.

Twins meet cards that we have never seen, so each is compared with its reference there before it is used.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Handler = Callable[[partial], Any]  # is given a reference with its arguments, and returns its result

_handler: ContextVar[Handler | None] = ContextVar("handler", default=None)


def replaceable(reference: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that has a twin of the same name in `geometry.gpu`. It must not change its arguments."""

    @wraps(reference)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        bound = partial(reference, *arguments, **keywords)
        return bound() if (handler := _handler.get()) is None else handler(bound)

    return call


@contextmanager
def handled_by(handler: Handler | None) -> Iterator[None]:
    """In this thread, calls of replaceable functions go to `handler`."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def is_right(subject: str, find_error: Callable[[], float], tolerance: float, fallback: str) -> bool:
    """Whether a twin runs, and is within `tolerance` of its reference. Warns if not."""
    import torch

    try:
        if (error := find_error()) <= tolerance:
            return True
        problem = f"differs from the reference by {error:.1e}"
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:  # compilers, launchers and drivers share no base class
        problem = f"failed ({type(failure).__name__}: {failure})"
    warnings.warn(f"{subject} {problem}; using {fallback}.", stacklevel=1)
    return False
