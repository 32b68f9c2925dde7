"""numba's `njit`, without importing numba until a kernel runs: a command with a cached answer runs none."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any

from sceneseg.core.cache import cache_folder

_LOCK = threading.Lock()


class Kernel:
    """A function that numba compiles, or loads from its cache, on the first call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options
        self._linked = False

    @cached_property
    def dispatcher(self) -> Any:
        return _dispatcher(self._function, self._options)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self._linked:
            with _LOCK:
                self._link()
                self._linked = True
        return self.dispatcher(*arguments, **keywords)

    def _link(self) -> None:
        """Compiled code can call only numba's own dispatchers, so those replace the kernels of this one's module."""
        names = self._function.__globals__
        for name, value in list(names.items()):
            if isinstance(value, Kernel) and names[name] is value:
                names[name] = value.dispatcher
                value._link()


def _dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Compiled code is kept where numba keeps it, else in sceneseg's cache, else only in memory."""
    import numba

    usual = numba.config.CACHE_DIR
    for folder in (usual, str(cache_folder() / "numba")):
        numba.config.CACHE_DIR = folder
        try:
            with suppress(RuntimeError):  # numba found no folder to write to
                return numba.njit(**options)(function)
        finally:
            numba.config.CACHE_DIR = usual
    return numba.njit(**options | {"cache": False})(function)


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return lambda function: Kernel(function, options)
