"""Limits on input, and the one place where a reader's failure becomes a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sceneseg.core.errors import SceneSegError

MAX_POINTS = 200_000_000
UNPOSED = (
    "Reconstruct it first: run `colmap automatic_reconstructor` (with `--data_type video` on a video's frames) and "
    "give its workspace, or train a Gaussian splat, as with nerfstudio or Postshot, and give its PLY."
)


class FormatError(ValueError):
    """What is wrong with a file, worded to follow its name."""


def truncated(detail: str) -> FormatError:
    return FormatError(f"the file is truncated or damaged: {detail}. Copy or export it again.")


def check_count(count: int) -> None:
    """Refuse a point count before any memory is set aside for it."""
    if count > MAX_POINTS:
        raise FormatError(
            f"it claims {count:,} points, and the limit is {MAX_POINTS:,}. If that count is right, thin or split it."
        )


@contextmanager
def reading(source: Path | str) -> Iterator[None]:
    """Report a failure to read as a `SceneSegError` that names `source`."""
    try:
        yield
    except FormatError as error:
        raise SceneSegError(f"{source}: {error}") from error
    except FileNotFoundError as error:
        raise SceneSegError(f"{source}: no such file.") from error
    except OSError as error:
        raise SceneSegError(f"{source}: cannot be read: {error.strerror or error}.") from error
    except MemoryError as error:
        raise SceneSegError(f"{source}: it does not fit in memory. Thin or split it.") from error


@contextmanager
def library(kind: str) -> Iterator[None]:
    """Around a call into a format's library, which may raise anything on a damaged file."""
    try:
        yield
    except (FormatError, SceneSegError, ImportError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is no `Exception`
        detail = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise FormatError(f"it is truncated, damaged or not {kind} ({detail!r}). Copy or export it again.") from error
