"""Zip archives, read in place: a file inside one has a path, such as `export.zip/room.obj`, that readers can open."""

import io
import os
import posixpath
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sceneseg.io.checks import FormatError, library, truncated

SUFFIXES = (".zip", ".r3d")
MAX_FILE_BYTES, MAX_TOTAL_BYTES = 2 << 30, 64 << 30  # unpacked
_ENCRYPTED, _UTF8 = 1, 1 << 11  # a member's flags
_LARGE = 8 << 20  # bytes: the last file of this size is kept, as a video is opened for each of its frames

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # `Path` itself cannot be subclassed before Python 3.12


class _Archive:
    def __init__(self, path: Path) -> None:
        with library("a zip archive"):
            self.path, self.zip = path, zipfile.ZipFile(path)
        self.files: dict[str, zipfile.ZipInfo] = {}
        self.folders: dict[str, set[str]] = defaultdict(set, {".": set()})
        self._kept = "", b""
        for member in self.zip.infolist():
            name = posixpath.normpath("/" + _member_name(member).replace("\\", "/")).lstrip("/")  # `..` ends at the top
            if name and not member.is_dir() and not name.startswith("__MACOSX/"):
                self.files[name] = member
                while name:
                    name, last = posixpath.split(name)
                    self.folders[name or "."].add(last)
        _check_members(list(self.files.values()))

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise FileNotFoundError(name)
        kept_name, content = self._kept
        if name == kept_name:
            return content
        try:
            with self.zip.open(self.files[name]) as file:
                content = file.read(self.files[name].file_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise truncated(f"{name!r} cannot be unpacked") from error
        if len(content) > _LARGE:
            self._kept = name, content
        return content


def _member_name(member: zipfile.ZipInfo) -> str:
    """Apple's archivers write UTF-8 without the flag that says so."""
    with suppress(UnicodeError):
        if not member.flag_bits & _UTF8:
            return member.filename.encode("cp437").decode()
    return member.filename


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise FormatError("it is protected by a password. Unpack it first.")
    # The other methods cannot be stopped at a stated size.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise FormatError("it is compressed by another method than Deflate. Unpack it first.")
    sizes = [member.file_size for member in members]
    if max(sizes, default=0) > MAX_FILE_BYTES or sum(sizes) > MAX_TOTAL_BYTES:
        raise FormatError(
            f"it unpacks to {sum(sizes) / 2**30:,.1f} GiB, and the limit is {MAX_FILE_BYTES >> 30} GiB for a file and "
            f"{MAX_TOTAL_BYTES >> 30} GiB for all. If that size is right, unpack it first."
        )


class ArchivePath(_SystemPath):
    """A read-only path in an archive. Nothing outside the archive exists for it."""

    archive: ClassVar[_Archive]

    @property
    def _member(self) -> str:
        name, top = os.path.normpath(self), str(self.archive.path)
        return "." if name == top else name.removeprefix(top + os.sep).replace(os.sep, "/")

    def is_file(self, **_: Any) -> bool:
        return self._member in self.archive.files

    def is_dir(self, **_: Any) -> bool:
        return self._member in self.archive.folders

    def exists(self, **_: Any) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self, **_: Any) -> os.stat_result:
        if not self.exists():
            raise FileNotFoundError(self)
        size = self.archive.files[self._member].file_size if self.is_file() else 0
        return os.stat_result((0, 0, 0, 0, 0, 0, size, 0, 0, 0))

    def resolve(self, strict: bool = False) -> Self:
        return type(self)(os.path.normpath(self))

    def iterdir(self) -> Iterator[Self]:  # type: ignore[override]
        return (self / name for name in sorted(self.archive.folders.get(self._member, ())))

    def glob(self, pattern: str, **_: Any) -> Iterator[Self]:  # type: ignore[override]
        first, _slash, rest = pattern.partition("/")
        if any(mark in first for mark in "*?["):
            found = [path for path in self.iterdir() if fnmatchcase(path.name, first)]
        else:
            found = [self / first] if (self / first).exists() else []
        for path in found:
            yield from path.glob(rest) if rest else [path]

    def open(  # type: ignore[override]
        self,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> io.BytesIO | io.TextIOWrapper:
        if mode not in ("r", "rb"):
            raise PermissionError(f"{self} is in an archive, which is only read")
        stream = io.BytesIO(self.archive.read(self._member))
        return stream if mode == "rb" else io.TextIOWrapper(stream, encoding, errors, newline)


def open_archive(path: Path) -> Path:
    """The top folder of a zip archive."""
    path = on_disk(path).resolve(strict=True)
    # pathlib keeps a path's class, but not its attributes, in the paths that it derives.
    return type("ArchivePath", (ArchivePath,), {"archive": _Archive(path)})(path)


def as_folder(path: Path) -> Path:
    """The top folder of `path` if it is an archive; else `path`."""
    return open_archive(path) if path.suffix.lower() in SUFFIXES and path.is_file() else path


def on_disk(path: Path) -> Path:
    """`path`, for a library that opens files by their names."""
    if isinstance(path, ArchivePath):
        raise FormatError(f"{path.name!r} cannot be read inside an archive. Unpack it first.")
    return path


def outermost(path: Path) -> Path:
    """The archive that holds `path`; else `path`."""
    return path.archive.path if isinstance(path, ArchivePath) else path
