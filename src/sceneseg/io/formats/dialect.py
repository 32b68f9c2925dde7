"""How a text table is written: its separator, its decimal mark, and the lines above its first point."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sceneseg.io.checks import FormatError
from sceneseg.io.columns import names_coordinates

_SEPARATORS = (";", "\t", "|", ",", None)  # None is any run of white space
_CELL_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")  # of spreadsheets
_MISSING = {"", "na", "n/a", "null", "none", "-", "-nan(ind)", "1.#qnan", "-1.#ind", *_CELL_ERRORS}
_NUMBER = re.compile(r"[-+\u2212]?([.,]?\d([\d.,'\u2019\xa0\u202f]|(?<!,) (?=\d{3}\b))*([eE][-+]?\d+)?|nan|inf)", re.I)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'\u2019 \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'\u2019 \xa0\u202f]\d{3})+(,\d*)?"),
}


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    decimal: str = "."
    start: int = 0  # lines above the first point
    header: tuple[str, ...] = ()
    width: int = 0  # cells in a row, without empty ones at its end
    numeric: tuple[int, ...] = ()  # the columns that hold numbers

    def split(self, line: str) -> list[str]:
        """A line's cells, without quotes and padding."""
        if '"' in line:
            line = line.strip() if self.separator is None else line.rstrip("\n")
            cells = next(csv.reader([line[:100_000]], delimiter=self.separator or " ", skipinitialspace=True), [])
        else:
            cells = line.split(self.separator)
        return [cell.strip() for cell in cells]

    def number(self, cell: str) -> float:
        """NaN for a missing value; ValueError for anything else that is not a number."""
        if cell.lower() in _MISSING:
            return float("nan")
        cell = cell.replace("\u2212", "-")
        if _GROUPED[self.decimal].fullmatch(cell):
            cell = re.sub(rf"[^-+\d{self.decimal}]", "", cell)
        if "_" in cell or (self.decimal == "," and "." in cell):
            raise ValueError(cell)
        return float(cell.replace(self.decimal, "."))


def is_number(cell: str) -> bool:
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def is_comment(line: str) -> bool:
    start = line.lstrip()[:8].lower()
    return start.startswith(("#", "//", "%")) and not start.startswith(_CELL_ERRORS)


def trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def sniff(lines: Sequence[str]) -> Dialect:
    """The dialect of a table that starts with `lines`."""
    if any("\0" in line for line in lines):
        raise FormatError("it is not text. Give it the extension of its real format.")
    dialect = Dialect(max(_SEPARATORS, key=lambda separator: _fit(Dialect(separator), lines)))
    rows = [trimmed(dialect.split(line)) for line in lines]
    data = [row for row, line in zip(rows, lines, strict=True) if _is_data(row, line)]
    width = Counter(map(len, data)).most_common(1)[0][0] if data else 0
    header, start = _find_header(dialect, lines, rows, width)
    if header and names_coordinates(header) and dialect.separator is not None:
        width = max(width, len(header))
    body = [row for row in rows[start:] if sum(map(is_number, row)) >= 3]
    if not body:
        raise FormatError("it has no rows of three or more numbers (x, y and z). Give a table of points.")
    if 0 < len(header) < width:
        header = _widened(header, body, dialect.separator)
    columns = [[row[i] for row in body if i < len(row) and row[i].lower() not in _MISSING] for i in range(width)]
    numeric = tuple(i for i, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(cells))
    decimal = _decimal_mark([cell for i in numeric for cell in columns[i] if is_number(cell)])
    return replace(dialect, decimal=decimal, start=start, header=header, width=width, numeric=numeric)


def _widened(header: tuple[str, ...], body: list[list[str]], separator: str | None) -> tuple[str, ...]:
    """A header with fewer names than the rows have cells."""
    if len(body[0]) == len(header) + 1 and all(row[0] == str(number) for number, row in enumerate(body, 1)):
        return ("", *header)  # R gives its row numbers no name
    if separator == "," and not any("." in cell for row in body for cell in row):
        raise FormatError(
            f"its header names {len(header)} columns and its rows have more, perhaps because commas are both "
            "separators and decimal marks. Save it with semicolons, or name every column."
        )
    return header


def _is_data(cells: list[str], line: str) -> bool:
    return sum(map(is_number, cells)) >= 3 and not is_comment(line)


def _fit(dialect: Dialect, lines: Sequence[str]) -> float:
    """The lines that fall into three numbers or more, each counted by the share of numbers among its cells."""
    rows = ([cell for cell in dialect.split(line) if cell] for line in [*lines[:20], *lines[20::10]])
    numbers = [(sum(map(is_number, row)), len(row)) for row in rows]
    return sum(count / cells for count, cells in numbers if count >= 3)


def _find_header(
    dialect: Dialect, lines: Sequence[str], rows: list[list[str]], width: int
) -> tuple[tuple[str, ...], int]:
    """The columns' names, if any, and the first line of points. A damaged first point is not taken for a title."""
    start = len(rows)
    for index, (row, line) in enumerate(zip(rows, lines, strict=True)):
        if index and set(row) == {"-"}:  # a row of units, where there are none
            continue
        if len(row) == width and all(is_number(cell) or cell.lower() in _MISSING for cell in row):
            start = index
            break
        if sum(map(is_number, row)) >= 2 and not is_comment(line) and (is_number(row[0]) or len(row) == width):
            start = index
            break
    counted = [cell for row in rows[start : start + 1] for cell in row if cell]
    if counted == [str(i) for i in range(len(counted))] and "." in "".join(lines[start + 1 : start + 2]):
        return (), start + 1  # pandas numbers the columns that have no names
    titles = [re.sub(r"^\s*(#|//|%)+", "", line) for line in reversed(lines[:start])]
    options = [trimmed(dialect.split(title)) for title in titles]
    options += [re.split(r"[\s,;]+", re.sub(r"\s*[(\[].*?[)\]]", "", title[:2000]).strip()) for title in titles]
    fitting = [cells for cells in options if len(cells) == width]
    named = [cells for cells in [*fitting, *options] if len(cells) >= width and names_coordinates(cells)]
    if not named and (partial := next((cells for cells in options if names_coordinates(cells)), None)):
        named = [partial] if dialect.separator is not None and partial in options[: len(titles)] else []
    plain = [cells for cells in options[:1] if cells in fitting and dialect.separator is not None]
    return tuple(next(iter(named + plain), ())), start


def _decimal_mark(cells: list[str]) -> str:
    """A mark that cannot be a thousands separator decides. Otherwise 1,234 is read as 1.234 would be."""
    for mark, other in (".,", ",."):
        if any(mark in cell and (not _GROUPED[other].fullmatch(cell.replace("\u2212", "-"))) for cell in cells):
            return mark
    return "," if any("," in cell for cell in cells) else "."
