"""Progress reports. The library is silent unless a front installs a listener."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]  # stage, steps done, steps in all

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the block's progress to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(name: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(name, done, total)


def track(items: Collection[T], name: str) -> Iterator[T]:
    """Iterate over `items`, reporting each as a step of the stage `name`."""
    for done, item in enumerate(items):
        report(name, done, len(items))
        yield item
    report(name, len(items), len(items))


@contextmanager
def stage(name: str) -> Iterator[None]:
    """A stage of one step."""
    report(name, 0, 1)
    yield
    report(name, 1, 1)
