"""Clocks, memory gauges and the table that they fill."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

UNIT_SIDE = 2048
UNIT_OPERATIONS = 2 * UNIT_SIDE**3
HEADINGS = ("ms", "units", "peak GB", "of limit")


def measure_unit(device: str) -> float:
    """Seconds for one float32 product of two 2048-square matrices."""
    import torch

    matrix = torch.randn(UNIT_SIDE, UNIT_SIDE, device=device)
    return statistics.median([Meter(device, 1.0).once(lambda: matrix @ matrix)[1] for _ in range(12)][3:])


@dataclass
class Meter:
    """Times work and prints a row for it. Peak memory is the whole process's, or the GPU's, during that work."""

    device: str
    unit: float  # seconds
    repeats: int = 3
    last: float = 0.0  # seconds in the latest row

    def heading(self, title: str) -> None:
        print(f"\n{title}\n{'':50}{''.join(f'{name:>10}' for name in HEADINGS)}", flush=True)

    def once(self, work: Callable[[], T]) -> tuple[T, float]:
        """The result and the seconds that it took."""
        self._wait()
        start = time.perf_counter()
        result = work()
        self._wait()
        return result, time.perf_counter() - start

    def first(self, name: str, work: Callable[[], T], *, note: str = "") -> T:
        """Time a single call: for work that a second call would find already done."""
        self._reset_peak()
        result, seconds = self.once(work)
        self.row(name, seconds, self._peak(), note=note)
        return result

    def warm(
        self, name: str, work: Callable[[], T], *, operations: float = 0, ours: float | None = None, note: str = ""
    ) -> T:
        """The median of several calls after a warm-up. A baseline passes the seconds of `ours` for comparison."""
        result = work()
        self._reset_peak()
        seconds = statistics.median(self.once(work)[1] for _ in range(self.repeats))
        versus = "" if ours is None else f"ours is {seconds / ours:.1f}x as fast"
        self.row(name, seconds, self._peak(), operations, "; ".join(filter(None, (versus, note))))
        return result

    def command(self, name: str, *arguments: object, note: str = "") -> None:
        """Time one run of the command line, from the interpreter's start to its exit."""
        line = [sys.executable, "-c", "from sceneseg.cli.app import main; main()", *map(str, arguments)]
        with tempfile.TemporaryFile() as output:
            start = time.perf_counter()
            process = subprocess.Popen(line, stdout=output, stderr=output)
            peak = None
            if sys.platform == "linux":
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode, peak = os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024
            if process.wait():
                output.seek(0)
                raise RuntimeError(f"sceneseg {' '.join(line[3:])} failed:\n{output.read().decode(errors='replace')}")
        self.row(name, time.perf_counter() - start, peak, note=note)

    def row(self, name: str, seconds: float, peak: int | None, operations: float = 0, note: str = "") -> None:
        """The limit is the time that the operations would take at the rate of the unit's product."""
        self.last, units = seconds, seconds / self.unit
        memory = "" if peak is None else f"{peak / 1e9:.2f}"
        share = f"{operations / UNIT_OPERATIONS / units:.0%}" if operations else ""
        print(f"  {name:48}{seconds * 1000:10.1f}{units:10.2f}{memory:>10}{share:>10}  {note}".rstrip(), flush=True)

    def _wait(self) -> None:
        if self.device != "cpu":
            import_module("torch").accelerator.synchronize()

    def _reset_peak(self) -> None:
        if self.device.startswith("cuda"):
            import_module("torch").cuda.reset_peak_memory_stats()
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")

    def _peak(self) -> int | None:
        """Bytes; None on a CPU under any system but Linux."""
        if self.device.startswith("cuda"):
            return import_module("torch").cuda.max_memory_allocated()
        with suppress(OSError, IndexError):
            return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
        return None
