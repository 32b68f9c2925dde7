"""The PLY container: ASCII and binary of either byte order, with any elements, properties and lists."""

import io
import re
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sceneseg.core.files import atomic_path
from sceneseg.io.checks import FormatError, check_count, reading, truncated

FORMAT_COMMENT = "sceneseg format_version 1"  # the first comment of every labelled PLY
_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint",
          "f4": "float", "f8": "double"}  # fmt: skip
_TYPES: dict[str, np.dtype] = (
    {name: np.dtype(code) for code, name in _NAMES.items()}
    | {np.dtype(code).name: np.dtype(code) for code in [*_NAMES, "i8", "u8", "f2"]}
    | {"bool": np.dtype("u1"), "byte": np.dtype("u1"), "half": np.dtype("f2")}
)
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_HEADER_BYTES = 1 << 20
_CHUNK_ROWS = 1 << 16
_WINDOWS_NAN = re.compile(rb"-?(1\.#(QNAN|SNAN|IND|INF)\d*|nan\(\w*\))")
_ELEMENTS = {"vertices": "vertex", "point": "vertex", "points": "vertex", "faces": "face"}
_WALK_ERRORS = (struct.error, EOFError, OverflowError, ValueError)


@dataclass(frozen=True, eq=False)
class Lists:
    """A list property: every row's values, end to end."""

    counts: np.ndarray  # int [rows]
    values: np.ndarray  # [counts.sum()]


_Columns = list[np.ndarray | Lists]


@dataclass(frozen=True, eq=False)
class Ply:
    """Each element's properties by name, in the file's order."""

    scalars: dict[str, dict[str, np.ndarray]]
    lists: dict[str, dict[str, Lists]]
    comments: list[str]

    @property
    def vertex(self) -> dict[str, np.ndarray]:
        return self.scalars.get("vertex", {})


@dataclass(frozen=True)
class _Property:
    name: str
    type: np.dtype
    count_type: np.dtype | None  # None for a scalar


@dataclass
class _Element:
    name: str
    rows: int
    properties: list[_Property] = field(default_factory=list)


def read_ply(path: str | Path) -> Ply:
    """Read a whole PLY file. Columns may be strided views; ASCII floats keep every digit, as float64."""
    with reading(path):
        return parse_ply(path if isinstance(path, Path) else Path(path))


def parse_ply(path: Path) -> Ply:
    """`read_ply`, whose errors do not yet name the file."""
    with path.open("rb") as file:
        form, elements, comments = _read_header(file)
        size = path.stat().st_size - file.tell()
        _check_sizes(elements, form, size)
        filled = [element for element in elements if element.properties]
        if form == "ascii":
            bodies = _read_ascii(file, filled)
        else:
            body = np.empty(size, np.uint8)
            file.readinto(body.data)
            bodies, end = _read_packed(body, filled, lambda kind: np.dtype(_BYTE_ORDERS[form] + kind.str[1:]))
            if not np.isin(body[end : end + 4096], list(b"\0 \t\r\n")).all():
                raise _too_long()
    ply = Ply({}, {}, comments)
    for element, columns in zip(filled, bodies, strict=True):
        scalars, lists = ply.scalars.setdefault(element.name, {}), ply.lists.setdefault(element.name, {})
        for p, column in zip(element.properties, columns, strict=True):
            if isinstance(column, Lists):
                lists.setdefault(p.name, Lists(column.counts, _declared(column.values, p.type)))
            else:
                scalars.setdefault(p.name, _declared(column, p.type))
    return ply


def _header_lines(file: BinaryIO) -> list[str]:
    """The lines between `ply` and `end_header`. Leaves `file` at the first byte of the body."""
    top = file.read(_HEADER_BYTES)
    if not (start := re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r*\n|\r)", top, re.I)):
        raise FormatError(
            "it is not a PLY file: its first line is not 'ply'. Give it the extension of its real format."
        )
    newline = rb"\r" if start[1] == b"\r" else rb"\r*\n"
    if not (end := re.search(rb"[\r\n][ \t\0]*end_header[ \t\0]*(" + newline + rb"|\Z)", top)):
        raise truncated("its PLY header has no end")
    file.seek(end.end())
    return [line.decode("utf-8", "replace").strip("\0 \t") for line in top[start.end() : end.start()].splitlines()]


def _read_header(file: BinaryIO) -> tuple[str, list[_Element], list[str]]:
    form = ""
    comments: list[str] = []
    elements: list[_Element] = []
    for line in _header_lines(file):
        match line.split():
            case ["format", name, *_] if name.lower() in _BYTE_ORDERS:
                form = name.lower()
            case ["element", name, rows] if rows.isascii() and rows.isdigit() and len(rows) < 30:
                elements.append(_Element(_ELEMENTS.get(name.lower(), name.lower()), int(rows)))
            case ["property", "list", count, kind, name] if elements and count in _TYPES and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[count]))
            case ["property", kind, *words] if elements and words and kind in _TYPES:
                elements[-1].properties.append(_Property("_".join(words), _TYPES[kind], None))
            case ["format" | "element" | "property", *_]:
                raise FormatError(f"its PLY header has a line that is not valid: {line[:80]!r}. Export it again.")
            case [_, *_]:
                comments.append(line.removeprefix("comment").strip())
    if not form:
        raise FormatError("its PLY header has no format line. Export it again.")
    return form, elements, comments


def _check_sizes(elements: list[_Element], form: str, size: int) -> None:
    for element in elements:
        if element.name == "vertex":
            check_count(element.rows)
        least = sum(1 if form == "ascii" else (p.count_type or p.type).itemsize for p in element.properties)
        size -= element.rows * least
        if size < 0:
            raise _too_short(element)


def _too_short(element: _Element) -> FormatError:
    return truncated(f"it ends before the {element.rows:,} {element.name!r} rows that its header promises")


def _too_long() -> FormatError:
    return FormatError("it holds more data than its PLY header describes. Correct the header or export it again.")


def _read_packed(
    body: np.ndarray, elements: list[_Element], stored: Callable[[np.dtype], np.dtype]
) -> tuple[list[_Columns], int]:
    """Each element's columns, from bytes that hold each type as `stored` gives it; and where they end."""
    bodies, offset = [], 0
    for element in elements:
        layout = _layout(element, stored)
        try:
            stride = _walk(body, offset, min(element.rows, 1), layout)[2] - offset
            if columns := _read_even_rows(body, offset, element.rows, stride, layout):
                offset += element.rows * stride
            else:
                starts, counts, offset = _walk(body, offset, element.rows, layout)
                columns = _gather(body, starts, counts, layout)
        except _WALK_ERRORS as error:
            raise _too_short(element) from error
        bodies.append(columns)
    return bodies, offset


def number_lines(file: BinaryIO) -> Iterator[bytes]:
    """The rest of an ASCII file's lines of numbers, without the empty ones."""
    return filter(bytes.strip, chain.from_iterable(map(io.BytesIO, _blocks(file))))


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(1 << 20) + file.readline():
        yield _plain_numbers(block)


def _plain_numbers(text: bytes) -> bytes:
    """Numbers between spaces, without what C's printf does to them in some locales and on Windows."""
    text = text.replace(b", ", b" ").replace(b",", b".").replace(b"\r", b"\n").replace(b"\x1a", b"").replace(b"\0", b"")
    return _WINDOWS_NAN.sub(b"nan", text) if b"#" in text or b"(" in text else text


def _read_ascii(file: BinaryIO, elements: list[_Element]) -> list[_Columns]:
    """Once its words are parsed, an ASCII element is a binary one in which every type is a double.

    The format lets a row take several lines, or a line several rows. Its values must then add up exactly.
    """
    start = file.tell()
    try:
        return list(_read_lines(number_lines(file), elements))
    except FormatError as error:
        file.seek(start)
        try:
            body = np.concatenate([np.array(block.split(), np.float64) for block in _blocks(file)]).view(np.uint8)
            bodies, end = _read_packed(body, elements, lambda _: np.dtype("f8"))
        except ValueError:
            raise error from None
        if end < len(body):
            raise
        return bodies


def _read_lines(lines: Iterator[bytes], elements: list[_Element]) -> Iterator[_Columns]:
    """The usual case: a line for each row."""
    for element in elements:
        layout = _layout(element, lambda _: np.dtype("f8"))
        body, lengths = _parse_lines(lines, element)
        try:
            even = element.rows and (lengths == lengths[0]).all()
            columns = _read_even_rows(body, 0, element.rows, int(lengths[0]), layout) if even else None
            columns = columns or _gather(body, *_walk(body, 0, element.rows, layout, lengths.cumsum())[:2], layout)
        except _WALK_ERRORS as error:
            raise truncated(f"one of its {element.name!r} rows has fewer values than its header promises") from error
        yield columns
    if next(lines, None):
        raise _too_long()


def _layout(element: _Element, stored: Callable[[np.dtype], np.dtype]) -> list[_Property]:
    return [_Property(p.name, stored(p.type), p.count_type and stored(p.count_type)) for p in element.properties]


def _parse_lines(lines: Iterator[bytes], element: _Element) -> tuple[np.ndarray, np.ndarray]:
    """The element's numbers as the bytes of doubles, and how many of those bytes each row has."""
    values, lengths = [np.empty(0)], [np.empty(0, np.int64)]
    for start in range(0, element.rows, _CHUNK_ROWS):
        wanted = min(_CHUNK_ROWS, element.rows - start)
        if len(chunk := list(islice(lines, wanted))) < wanted:
            raise _too_short(element)
        try:
            table = np.loadtxt(chunk, comments=None, ndmin=2)
            values.append(table.reshape(-1))
            lengths.append(np.full(len(table), table.shape[1]))
        except ValueError:  # rows of different lengths, or a word that is no number
            rows = [line.split() for line in chunk]
            try:
                values.append(np.array(list(chain.from_iterable(rows)), np.float64))
            except ValueError as error:
                word = str(error).rpartition(": b")[2][:40]
                raise FormatError(f"its ASCII body holds {word}, which is not a number. Export it again.") from error
            lengths.append(np.array([len(row) for row in rows]))
    return np.concatenate(values).view(np.uint8), 8 * np.concatenate(lengths)


def _declared(values: np.ndarray, kind: np.dtype) -> np.ndarray:
    """`values` in native byte order, and in their declared integer type where it holds them."""
    if values.dtype.kind == "f" and kind.kind != "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(kind)
        return whole if np.array_equal(whole, values) else values
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _walk(
    body: np.ndarray, offset: int, rows: int, layout: list[_Property], row_ends: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Where each property of each row starts and how many values it has, both [rows, properties]; and the end.

    With `row_ends`, values that a row has beyond its properties are skipped: MeshLab writes such rows.
    """
    steps = [(p.type.itemsize, p.count_type and _scalar_reader(p.count_type)) for p in layout]
    data, starts, counts = body.data, array("q"), array("q")
    for end in repeat(len(body), rows) if row_ends is None else row_ends.tolist():
        for size, reader in steps:
            count = 1
            if reader:
                count = int(reader.unpack_from(data, offset)[0])
                offset += reader.size
            starts.append(offset)
            counts.append(count)
            offset += count * size
            if count < 0 or offset > end:
                raise EOFError
        offset = offset if row_ends is None else end
    shape = (rows, len(layout))
    return np.array(starts).reshape(shape), np.array(counts).reshape(shape), offset


def _scalar_reader(kind: np.dtype) -> struct.Struct:
    return struct.Struct(kind.str[0].replace("|", "=") + {"i8": "q", "u8": "Q"}.get(kind.str[1:], kind.char))


def _read_even_rows(body: np.ndarray, offset: int, rows: int, stride: int, layout: list[_Property]) -> _Columns | None:
    """The usual case, without a loop: every row is laid out like the first. None if they differ."""
    if rows == 0 or offset + rows * stride > len(body):
        return None
    starts, counts, _ = _walk(body[: offset + stride], offset, 1, layout)
    columns: _Columns = []
    for p, start, count in zip(layout, starts[0], counts[0], strict=True):
        values: np.ndarray = np.ndarray((rows, count), p.type, body, start, (stride, p.type.itemsize))
        if p.count_type is None:
            columns.append(values[:, 0])
        elif (np.ndarray(rows, p.count_type, body, start - p.count_type.itemsize, (stride,)) == count).all():
            columns.append(Lists(np.broadcast_to(count, rows), values.reshape(-1)))
        else:
            return None
    return columns


def _gather(body: np.ndarray, all_starts: np.ndarray, all_counts: np.ndarray, layout: list[_Property]) -> _Columns:
    columns: _Columns = []
    for p, starts, counts in zip(layout, all_starts.T, all_counts.T, strict=True):
        size = p.type.itemsize
        places = np.repeat(starts - size * (counts.cumsum() - counts), counts) + size * np.arange(counts.sum())
        values = np.ndarray(max(len(body) - size + 1, 0), p.type, body, 0, (1,))[places]
        columns.append(values if p.count_type is None else Lists(counts, values))
    return columns


def write_ply(
    path: str | Path,
    vertex: Mapping[str, np.ndarray],
    faces: np.ndarray | None = None,
    *,
    face_fields: Mapping[str, np.ndarray] | None = None,
    comments: Iterable[str] = (),
) -> None:
    """Write binary PLY atomically: `vertex` columns [N] by name, triangles [F, 3] and their columns [F] or [F, k]."""
    elements = {"vertex": {name: _storable(column) for name, column in vertex.items()}}
    if faces is not None:
        elements["face"] = {"vertex_indices": faces.astype(np.int32, copy=False)}
        elements["face"] |= {name: _storable(column) for name, column in (face_fields or {}).items()}
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {' '.join(c.splitlines())}" for c in comments)]
    for element, columns in elements.items():
        header.append(f"element {element} {len(next(iter(columns.values())))}")
        for name, column in columns.items():
            kind = ("list uchar " if column.ndim == 2 else "") + _NAMES[column.dtype.str[1:]]
            header.append(f"property {kind} {'_'.join(name.split())}")
    with atomic_path(Path(path)) as temporary, temporary.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for columns in elements.values():
            _write_rows(file, list(columns.values()))


def _storable(column: np.ndarray) -> np.ndarray:
    """PLY has no boolean, half or 64-bit integer type."""
    if column.dtype.str[1:] in _NAMES:
        return column
    if column.dtype.kind == "b":
        return column.view(np.uint8)
    fits = column.dtype.kind in "iu" and column.min(initial=0) >= -(2**31) and column.max(initial=0) < 2**31
    return column.astype(np.int32 if fits else np.float64)


def _write_rows(file: BinaryIO, columns: list[np.ndarray]) -> None:
    parts = []
    for column in columns:
        parts += [np.broadcast_to(np.uint8(column.shape[1]), len(column)), column] if column.ndim == 2 else [column]
    row = np.dtype([(str(index), part.dtype.newbyteorder("<"), part.shape[1:]) for index, part in enumerate(parts)])
    for start in range(0, len(parts[0]), _CHUNK_ROWS):
        chunk = np.empty(min(_CHUNK_ROWS, len(parts[0]) - start), row)
        for index, part in enumerate(parts):
            chunk[str(index)] = part[start : start + _CHUNK_ROWS]
        file.write(chunk.data)
