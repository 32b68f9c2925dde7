"""Writes that either finish or leave the old file untouched."""

import glob
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds.

    Success also removes the temporaries of other writes to `path`, whether they were killed or are merely slower.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.stem}.partial-"
    temporary = path.with_name(f"{prefix}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        _replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    for leftover in path.parent.glob(f"{glob.escape(prefix)}*{path.suffix}"):
        with suppress(OSError):
            leftover.unlink()


def _replace(temporary: Path, path: Path) -> None:
    try:
        temporary.replace(path)
    except FileNotFoundError:
        if not path.exists():  # else a faster write has won, and removed the temporary
            raise
