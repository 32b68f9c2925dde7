"""numba's `njit`, with a cache that also works where the package and the home folder are read-only."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from sceneseg.core.cache import cache_folder


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compiled code is kept where numba keeps it, else in sceneseg's cache, else only in memory."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        usual = numba.config.CACHE_DIR
        for folder in (usual, str(cache_folder() / "numba")):
            numba.config.CACHE_DIR = folder
            try:
                with suppress(RuntimeError):  # numba found no folder to write to
                    return numba.njit(**options)(function)
            finally:
                numba.config.CACHE_DIR = usual
        return numba.njit(**options | {"cache": False})(function)

    return compile_lazily
