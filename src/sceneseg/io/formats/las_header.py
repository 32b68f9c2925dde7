"""A LAS header as laspy can take it: checked against the file's size, and with writers' known quirks mended."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from sceneseg.io.checks import FormatError, truncated

_RECORD = struct.Struct("<2s16sHH32s")  # reserved, user, record id, length, description
_EXTRA_BYTES = b"LASF_Spec", 4


class _Patched(io.RawIOBase):
    """A file with some of its bytes replaced."""

    def __init__(self, file: BinaryIO, patches: dict[int, bytes]) -> None:
        self.file, self.patches = file, patches

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start, target = self.file.tell(), memoryview(buffer).cast("B")
        count = self.file.readinto(target)  # type: ignore[attr-defined]
        for place, patch in self.patches.items():
            low, high = max(place, start), min(place + len(patch), start + count)
            if low < high:
                target[low - start : high - start] = patch[low - place : high - place]
        return count


@contextmanager
def open_mended(path: Path) -> Iterator[BinaryIO]:
    """laspy believes the counts and lengths of a header's records, however large."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = bytearray(file.read(375))
        if not start.startswith(b"LASF"):
            raise FormatError("it is not a LAS or LAZ file. Give it the extension of its real format.")
        if len(start) < (375 if start[25:26] >= b"\4" else 227):
            raise truncated("its header is cut short")
        length, offset, records = struct.unpack_from("<HII", start, 94)
        if not 227 <= length <= offset <= size or records > offset:
            raise truncated("it ends before its points begin")
        if start[104] & 0x80 and not 0 <= _chunk_count(file, offset, size) <= size // 20:
            raise truncated("its table of compressed chunks is missing")
        patches = _extended_records(file, start, size) if start[25] >= 4 else {}
        file.seek(length)
        records, patches[length] = _mended_records(file.read(offset - length), records)
        struct.pack_into("<I", start, 100, records)
        _mend_version_and_count(start, size - offset)
        file.seek(0)
        yield io.BufferedReader(_Patched(file, patches | {0: bytes(start[:length])}))


def _plain(user: bytes) -> bytes:
    return bytes(letter if letter < 128 else ord("?") for letter in user)


def _mended_records(block: bytes, count: int) -> tuple[int, bytes]:
    """The number of records, and their bytes at the same length. Users are ASCII, and extra bytes have one record."""
    records: dict[object, list] = {}
    place = 0
    for index in range(count):
        if place + _RECORD.size > len(block):  # some writers count a record that they left out
            break
        reserved, user, number, length, description = _RECORD.unpack_from(block, place)
        place += _RECORD.size
        key = _EXTRA_BYTES if (user.split(b"\0")[0], number) == _EXTRA_BYTES else index
        records.setdefault(key, [reserved, _plain(user), number, description, b""])[-1] += block[place : place + length]
        place += length
    if any(len(data) > 0xFFFF for *_, data in records.values()):
        raise FormatError("it describes more extra bytes than a point can have. Export it again.")
    parts = [_RECORD.pack(*head, len(data), description) + data for *head, description, data in records.values()]
    return len(records), (b"".join(parts) + block[place:]).ljust(len(block), b"\0")


def _extended_records(file: BinaryIO, start: bytearray, size: int) -> dict[int, bytes]:
    """Patches for the users of the records after the points."""
    place, count = struct.unpack_from("<QI", start, 235)
    if place == 0:
        count = 0
        struct.pack_into("<I", start, 243, 0)
    patches = {}
    for _ in range(count):
        file.seek(min(place + 2, size))
        if not (user := file.read(18)[:16]).isascii():
            patches[place + 2] = _plain(user)
        place += 60 + int.from_bytes(file.read(8), "little")
        if place > size:
            raise truncated("it ends before its extended records do")
    return patches


def _mend_version_and_count(start: bytearray, room: int) -> None:
    """Versions up to 1.2 share one header. Writers may leave the count at zero, or fill only the old one."""
    if start[25] < 2 and (start[25] == 0 or start[104] & 0x3F > 1):
        start[25] = 2 if start[104] & 0x3F > 1 else 1
    width, count = struct.unpack_from("<HI", start, 105)
    is_extended = start[25] >= 4
    if is_extended:
        count = struct.unpack_from("<Q", start, 247)[0] or count
    if not count and width and not start[104] & 0x80 and not (is_extended and any(start[243:247])):
        count = min(room // width, 2**32 - 1)
    struct.pack_into("<Q" if is_extended else "<I", start, 247 if is_extended else 107, count)


def _chunk_count(file: BinaryIO, offset: int, size: int) -> int:
    """-1 if the table lies outside the file. lazrs ends the process if a count does not fit in memory."""
    for pointer in (offset, size - 8):  # a writer that cannot seek puts -1 in the first place
        file.seek(pointer)
        if (table := int.from_bytes(file.read(8), "little", signed=True)) != -1:
            break
    if not offset < table <= size - 8:
        return -1
    file.seek(table + 4)
    return int.from_bytes(file.read(4), "little")
