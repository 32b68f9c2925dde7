"""What the commands that make a model share: their options, and a live line of progress."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Option

from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import listening

ModelOut = Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The folder of the new model.")]
Start = Annotated[str | None, Option("--from", metavar="MODEL", help="The model to start from.")]
Steps = Annotated[int | None, Option(min=1, metavar="N", help="How many steps to train for.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting. It can be repeated.")
]
Tokenizer = Annotated[Path | None, Option(metavar="FILE", help="CLIP's tokenizer.json. By default it is downloaded.")]

_LOG_SECONDS = 30  # between lines, where they cannot replace each other


class _Line:
    def __init__(self) -> None:
        self._live, self._written = sys.stderr.isatty(), -float(_LOG_SECONDS)
        self._share, self._validation = 0.0, ""
        self._first: tuple[float, float] | None = None  # the time and share of the first report of training

    def stage(self, name: str, done: int, total: int) -> None:
        if name == "Training":
            self._share = done / total
        elif self._live and done < total:
            self._write(f"{name} {done + 1:,} of {total:,}" if total > 1 else name)

    def step(self, step: int, figures: dict[str, float]) -> None:
        now = time.monotonic()
        self._first = self._first or (now, self._share)
        if "validation" in figures:
            self._validation = f"  validation {100 * figures['validation']:.1f}"
        text = f"Training {self._share:4.0%}  step {step:,}  loss {figures['loss']:.3f}{self._validation}"
        if 1 > self._share > self._first[1]:
            left = (now - self._first[0]) * (1 - self._share) / (self._share - self._first[1])
            text += f"  {timedelta(seconds=round(left))} left"
        if self._live:
            self._write(text)
        elif now - self._written > _LOG_SECONDS or self._share == 1 or "validation" in figures:
            self._written = now
            print(text, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._live:
            self._write("")

    def _write(self, text: str) -> None:
        print(f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def training_line() -> Iterator[tuple[Callable[[int, dict[str, float]], None], Callable[[str], None]]]:
    """Show the block's progress on standard error. Gives the training loop's watcher, and a way to make remarks."""
    from sceneseg.cli.display import say

    line = _Line()

    def remark(text: str) -> None:
        line.clear()
        say(text)

    try:
        with listening(line.stage):
            yield line.step, remark
    except OSError as error:
        raise SceneSegError(
            f"The run stopped: {error}. Once that is put right, the same command resumes it."
        ) from error
    finally:
        line.clear()
