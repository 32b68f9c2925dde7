"""The on-disk cache: arrays under content keys, capped in size. Losing an entry only costs time."""

import hashlib
import io
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.files import atomic_path

_SALT = b"0.1.0/1"  # never changed: models and training state store content keys
DEFAULT_LIMIT_GB = 4.0


def cache_folder() -> Path:
    if folder := os.environ.get("SCENESEG_CACHE"):
        return Path(folder)
    import platformdirs

    return platformdirs.user_cache_path("sceneseg")


def content_key(*parts: object) -> str:
    """A digest of arrays and bytes (by content) and of plain values (by `repr`). It is the same in every release."""
    digest = hashlib.sha256(_SALT)
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            data = part if isinstance(part, bytes) else repr(part).encode()
            digest.update(f"{len(data)}:".encode() + data)
    return digest.hexdigest()[:40]


@cache
def code_key(*modules: str) -> str:
    """A digest of the files of these modules and packages of sceneseg: a part of the key of what they compute."""
    files = []
    for module in modules:
        path = Path(__file__).parents[1].joinpath(*module.removeprefix("sceneseg.").split("."))
        files += sorted(path.rglob("*")) if path.is_dir() else [path.with_suffix(".py")]
    return content_key(*(file.read_bytes() for file in files if file.is_file() and "__pycache__" not in file.parts))


def _path(kind: str, key: str) -> Path:
    return cache_folder() / "entries" / f"{kind}-{key}.npz"


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    """It ends each entry. A zip file's own checksums leave out its headers."""
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)


def holds(kind: str, key: str) -> bool:
    return os.path.exists(_path(kind, key))  # noqa: PTH110 (an unreadable folder must not raise)


def load(kind: str, key: str) -> dict[str, np.ndarray] | None:
    """The stored arrays, or None if the entry is absent or damaged."""
    try:
        content = _path(kind, key).read_bytes()
    except OSError:
        return None
    if content[-4:] != _checksum(key, memoryview(content)[:-4]):
        return None
    with suppress(OSError):
        os.utime(_path(kind, key))
    with np.load(io.BytesIO(content)) as entry:
        return dict(entry)


def store(kind: str, key: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Store `arrays` and evict the least recently used entries. A full or read-only disk is not an error."""
    limit, buffer = size_limit(), io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    buffer.write(_checksum(key, buffer.getvalue()))
    with suppress(OSError):
        with atomic_path(_path(kind, key)) as temporary:
            temporary.write_bytes(buffer.getbuffer())
        _evict(temporary.parent, limit)


def size_limit() -> float:
    """In bytes."""
    given = os.environ.get("SCENESEG_CACHE_GB", "").strip() or str(DEFAULT_LIMIT_GB)
    match = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?) *(?:([MGT])I?B?)?", given, re.IGNORECASE)
    if match is None:
        raise SceneSegError(f"SCENESEG_CACHE_GB is {given!r}. Set it to a number of gigabytes, such as 4 or 0.5.")
    return float(match[1]) * {"M": 1e6, "G": 1e9, "T": 1e12}[(match[2] or "G").upper()]


def _evict(folder: Path, room: float) -> None:
    entries = []
    for path in folder.glob("*.npz"):
        with suppress(FileNotFoundError):  # another run may be evicting too
            entries.append((path.stat(), path))
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)
