"""Writing without loss: all files or none, never over the input, and users' text kept as text."""

import hashlib
import os
import re
import shutil
import sys
import unicodedata
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError

STAGE_PATTERN = ".partial-*"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def array_digest(arrays: Iterable[np.ndarray]) -> str:
    """Of the arrays' bytes alone. Result folders store it, so it never changes."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def refuse_input(targets: Iterable[Path], source: Path | None) -> None:
    for target in targets:
        if source is not None and target.exists() and source.exists() and target.samefile(source):
            raise SceneSegError(f"{target} is the scan itself, which is never replaced. Write somewhere else.")


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Keep other programs that ask for this lock out of `folder`, and say whether it is held. A kill releases it.

    Windows and some network file systems cannot lock a folder.
    """
    with ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        yield held


def remove_abandoned(folder: Path) -> None:
    """Remove the stages of programs that were killed. The caller holds the folder's lock."""
    for stage in folder.glob(STAGE_PATTERN):
        with locked(stage, wait=False) as abandoned:
            if abandoned:
                shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden, empty folder inside `folder`, from which finished files are renamed into place.

    It is removed afterwards, and so are the folders made for it if nothing was kept. If the program is killed, the
    next stage in the same folder removes it.
    """
    stage = folder / STAGE_PATTERN.replace("*", uuid.uuid4().hex[:12])
    made: list[Path] = []
    try:
        made = [parent for parent in stage.parents if not parent.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as in_use:
            with locked(folder):
                remove_abandoned(folder)
                stage.mkdir(parents=True)
                in_use.enter_context(locked(stage))
            yield stage
    except OSError as error:
        raise SceneSegError(f"Cannot write to {folder}: {error.strerror or error}. Choose another place.") from error
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        for parent in made:
            with suppress(OSError):
                parent.rmdir()


def printable(text: str) -> str:
    """`text` on one line, without the characters that steer a terminal or that XML forbids."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


def file_stem(text: str) -> str:
    """`text` as part of a file name on any system."""
    return re.sub(r"[\W_]+", "_", text).strip("_")[:48] or "object"
