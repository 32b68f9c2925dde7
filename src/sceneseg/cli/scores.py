"""An evaluation's report as tables."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sceneseg.io.writing import printable

Rows = Mapping[str, Mapping[str, float | None]]
_COUNTS = ("objects", "descriptions")


def print_report(report: Mapping[str, Any]) -> None:
    """From `Report.as_json`: the table of classes, then one for each task."""
    console = Console(highlight=False, width=200)
    _print_table(console, "class", report["classes"])
    for task, figures in report["figures"].items():
        rows: dict[str, dict[str, float | None]] = defaultdict(dict)
        for key, value in figures.items():
            name, _, variant = key.partition("@")
            protocol = "paper's protocol" if name.startswith("paper_") else ""
            rows[", ".join(filter(None, (variant, protocol)))][name.removeprefix("paper_")] = value
        _print_table(console, task, dict(sorted(rows.items(), key=lambda row: "paper" in row[0])))


def _print_table(console: Console, title: str, rows: Rows) -> None:
    if not any(value is not None for row in rows.values() for name, value in row.items() if name not in _COUNTS):
        return
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    table = Table(box=None, header_style="bold", pad_edge=False)
    table.add_column(title, min_width=16)
    for name in columns:
        table.add_column(name, justify="right")
    for label, row in rows.items():
        cells = ["-" if (v := row.get(name)) is None else f"{v:,.{0 if name in _COUNTS else 1}f}" for name in columns]
        table.add_row(Text(printable(label)), *cells)
    console.print(table)
    console.print()
