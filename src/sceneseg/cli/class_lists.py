"""The names that `--classes` gives: typed out, or in a file as people keep them."""

import csv
import json
import re
from pathlib import Path

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import resolve_classes
from sceneseg.io.checks import FormatError, reading

_TABLES = (".txt", ".csv", ".tsv", ".names")
_OTHER_FILES = (".yaml", ".yml", ".xls", ".xlsx", ".ods", ".xml", ".toml")
_NAME_HEADINGS = ("name", "names", "class", "classes", "class name", "label", "labels", "category")
_NUMBER_OR_COLOUR = re.compile(r"[-+\d\s.,()\[\]]*|#[0-9a-fA-F]{6}")
_NUMBERED = re.compile(r"(\d+)[.:)]?\s+(.+)")


def read_classes(value: str) -> list[str]:
    suffix = Path(value).suffix.lower()
    if suffix not in (*_TABLES, *_OTHER_FILES, ".json"):
        return resolve_classes(value)
    if suffix in _OTHER_FILES:
        raise SceneSegError(f"{value}: classes are not read from {suffix} files. Save the names as .txt or .csv.")
    with reading(value):
        text = Path(value).read_text("utf-8-sig", "replace")
        if "\ufffd" in text or "\0" in text:
            raise FormatError("it is not UTF-8 text. Save it as UTF-8.")
        return _from_json(text) if suffix == ".json" else _from_table(text)


def _from_json(text: str) -> list[str]:
    try:
        names = json.loads(text)
    except ValueError:
        names = None
    if not isinstance(names, list):
        raise FormatError('it is not a list of names, such as ["wall", "chair"].')
    return names


def _from_table(text: str) -> list[str]:
    """One line of names, or a name on each line. Headings, ids and colours beside them are passed over."""
    lines = [line for line in text.splitlines() if line.strip(" \t,;") and not line.startswith(("#", "sep="))]
    delimiter = max(",;\t", key="".join(lines).count)
    table = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows = [[" ".join(cell.split()) for cell in row] for row in table]
    rows = [[cell for cell in row if not _NUMBER_OR_COLOUR.fullmatch(cell)] for row in _under_heading(rows)]
    if len(rows) > 1 and (crowded := next((row for row in rows if len(row) > 1), None)):
        raise FormatError(
            f"a line holds both {crowded[0]!r} and {crowded[1]!r}. Put one name on each line, in quotes if it has a "
            "comma, or head the column of names with 'name'."
        )
    return _without_numbers([cell for row in rows for cell in row])


def _under_heading(rows: list[list[str]]) -> list[list[str]]:
    """The column of names, if a heading marks it; else all of `rows`. Titles of one cell may stand above a table."""
    top = next((place for place, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    for place in (top, 0) if rows else ():
        headings = [cell.casefold().replace("_", " ") for cell in rows[place]]
        heading = next((name for name in _NAME_HEADINGS if name in headings), None)
        if heading and (len(rows) > 1 or "id" in headings):  # a lone line is otherwise a list of names
            column = headings.index(heading)
            return [row[column : column + 1] for row in rows[place + 1 :]]
    return rows


def _without_numbers(names: list[str]) -> list[str]:
    """Leading numbers are ids if every name has one and they rise. "3 seater sofa" among others keeps its own."""
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    numbers = [int(match[1]) for match in matches]
    if len(names) > 1 and len(matches) == len(names) and numbers == sorted(set(numbers)):
        return [match[2] for match in matches]
    return names
