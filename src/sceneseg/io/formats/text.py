"""Tables of points: XYZ, PTS, CSV and their kin."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, truncated
from sceneseg.io.columns import column_key, names_coordinates, scan_from_columns, scan_from_table
from sceneseg.io.formats.dialect import Dialect, is_comment, sniff, trimmed
from sceneseg.io.guessing import count_indices

_SNIFFED_LINES, _LONGEST_LINE = 300, 20_000
_CHUNK_CHARACTERS = 1 << 19
_ROW_NUMBERS = {"", "id", "index", "no", "nr", "n", "pt", "point", "pointid", "pointnumber", "number", "unnamed0"}


def open_text(path: Path) -> TextIO:
    """UTF-8, or UTF-16 as Excel and PowerShell save it."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def read(path: Path) -> Scan:
    with open_text(path) as file:
        top = _first_lines(file)
        dialect = sniff(top)
        file.seek(0)
        # PTS, and some others, give the number of points above them.
        above = [line.strip() for line in islice(file, dialect.start)]
        promised = [int(line) for line in above[:1] if _is_count(line)] if len(list(filter(None, above))) == 1 else []
        check_count(sum(promised))
        chunks = list(_read_chunks(file, dialect, promised))
    count = sum(map(len, chunks))
    if count < sum(promised) and path.suffix.lower() == ".pts":
        raise truncated(f"it promises {sum(promised):,} points and holds {count:,}")
    table = np.empty((count, len(dialect.numeric)))
    while chunks:  # freed one by one, so that the table is not held twice
        chunk = chunks.pop()
        table[count - len(chunk) : count] = chunk
        count -= len(chunk)
    return _to_scan(table, dialect, path.suffix.lower())


def looks_like_points(path: Path) -> bool:
    """Whether a text file is a table of points, and not prose or a camera's matrix."""
    try:
        with open_text(path) as file:
            lines = _first_lines(file)
        return len(lines) - sniff(lines).start > 16
    except FormatError:
        return False
    except OSError:
        return True  # reading it will say what is wrong


def _first_lines(file: TextIO) -> list[str]:
    lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _SNIFFED_LINES))
    if any(len(line) == _LONGEST_LINE and "\0" not in line for line in lines):
        raise FormatError(f"it has a line of over {_LONGEST_LINE:,} characters. Write one point on each line.")
    return lines


def _is_count(line: str) -> bool:
    return line.isascii() and line.isdigit() and len(line) < 30


def _read_chunks(file: TextIO, dialect: Dialect, promised: list[int]) -> Iterator[np.ndarray]:
    """Tables [rows, numeric columns]. Counts of points that are met on the way are added to `promised`."""
    first, total = dialect.start + 1, 0
    while text := file.read(_CHUNK_CHARACTERS) + file.readline(_LONGEST_LINE):
        table = _parse_plain(text, dialect)
        if table is None:
            table = _parse_by_line(text.split("\n"), first, dialect, promised)
        first, total = first + text.count("\n"), total + len(table)
        check_count(total)
        yield table


def _parse_plain(text: str, dialect: Dialect) -> np.ndarray | None:
    """The fast way, for even rows of plain numbers; None if these are not."""
    separator = dialect.separator
    if text.isspace() or (dialect.decimal == "," and (separator == "," or "." in text)):
        return None
    if separator is not None:
        text = text.replace(f"{separator}\n", "\n")
    lines = (text.replace(",", ".") if dialect.decimal == "," else text).split("\n")
    kinds = np.dtype([(str(i), "f8" if i in dialect.numeric else "U0") for i in range(dialect.width)])
    try:
        rows = np.loadtxt(lines, kinds, delimiter=separator, comments=None, quotechar='"', ndmin=1)
    except ValueError:
        return None
    return np.stack([rows[str(i)] for i in dialect.numeric], 1)


def _parse_by_line(lines: list[str], first: int, dialect: Dialect, promised: list[int]) -> np.ndarray:
    rows = []
    for number, line in enumerate(lines, first):
        cells = dialect.split(line.rstrip("\x1a"))
        filled = trimmed(cells)
        if not filled or tuple(filled) == dialect.header or is_comment(line):
            continue
        if promised and len(filled) == 1 and _is_count(filled[0]):
            promised.append(int(filled[0]))
            continue
        if not len(filled) <= dialect.width <= len(cells) and not _only_text_differs(cells, dialect):
            raise FormatError(
                f"line {number:,} has {len(filled)} values where the others have {dialect.width}: "
                f"{line.strip()[:60]!r}. Correct or remove it; if the file is truncated, copy it again."
            )
        row = []
        for column in dialect.numeric:
            try:
                row.append(dialect.number(cells[column]))
            except ValueError as error:
                raise FormatError(
                    f"line {number:,} has {cells[column][:40]!r} in column {column + 1}, where the others have numbers "
                    f"like 1{dialect.decimal}5. Correct or remove that line."
                ) from error
        rows.append(row)
    return np.array(rows).reshape(-1, len(dialect.numeric))


def _only_text_differs(cells: list[str], dialect: Dialect) -> bool:
    """A description after the numbers may be absent, or hold separators."""
    last = dialect.numeric[-1]
    return last < dialect.width - 1 and last < len(cells)


def _to_scan(table: np.ndarray, dialect: Dialect, suffix: str) -> Scan:
    names = [dialect.header[i] if i < len(dialect.header) else f"column_{i + 1}" for i in dialect.numeric]
    if names_coordinates(names):
        unique = [name if name and name not in names[:i] else f"column_{i + 1}" for i, name in enumerate(names)]
        return scan_from_columns(dict(zip(unique, table.T, strict=True)))
    keys = [column_key(name) for name in names]
    if names_coordinates(dialect.header) or table.shape[1] < 3:
        raise FormatError("its x, y and z columns do not all hold numbers. Correct them.")
    if {"lat", "latitude"} & set(keys):
        raise FormatError("its coordinates are degrees. Project them to metres, such as UTM, first.")
    if not dialect.header:
        if suffix == ".xyzn" and len(keys) == 6:
            return scan_from_columns(dict(zip(("x", "y", "z", "nx", "ny", "nz"), table.T, strict=True)))
        return scan_from_table(table)
    # Only the coordinates are guessed: the other columns are what their names say.
    is_numbered = table.shape[1] > 3 and keys[0] in _ROW_NUMBERS and (table[:, 0] % 1 == 0).all()
    skip = max(count_indices(table), int(is_numbered))
    others = [f"{name}_{i}" if name in ("x", "y", "z") else name for i, name in enumerate(names[skip + 3 :])]
    scan = scan_from_columns(dict(zip(["x", "y", "z", *others], table.T[skip:], strict=True)))
    taken = ", ".join(repr(name[:30]) for name in names[skip : skip + 3])
    note = f"no columns are named x, y and z, so {taken} were taken for them; name them if that is wrong"
    return replace(scan, notes=(note,))
