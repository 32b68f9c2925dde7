"""Threads for numba kernels.

Kernels are serial and `nogil`, and share one pool: numba's own `parallel=True` kills forked workers and resets
torch's thread count.
"""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    """Torch's thread count where torch is loaded; else OMP_NUM_THREADS, else every usable core."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked):  # OpenMP passes over any other value too
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed on the process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="sceneseg")


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each item, in order. It must not itself call `thread_map`."""
    threads = thread_count()
    return list(map(function, items) if threads == 1 else _pool(os.getpid(), threads).map(function, items))


def run_ranges(kernel: Callable[..., Any], count: int, *arguments: Any, grain: int = 1024) -> None:
    """Call `kernel(start, stop, *arguments)` on ranges of at least `grain` that cover `range(count)`."""
    parts = min(4 * thread_count(), count // grain)
    if parts < 2:
        kernel(0, count, *arguments)
    else:
        edges = [count * part // parts for part in range(parts + 1)]
        thread_map(lambda span: kernel(*span, *arguments), pairwise(edges))
