"""What commands print. Answers go to standard output; progress and remarks go to standard error."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from sceneseg.core.labels import Labels, SceneObject
from sceneseg.core.progress import listening
from sceneseg.core.scan import Scan
from sceneseg.io.writing import printable
from sceneseg.structure import structure_of

_MAX_ROWS = 80


def say(text: str) -> None:
    """A remark. Users' text in it stays text."""
    print(printable(text), file=sys.stderr)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say_scan(scan: Scan, assumed: str, notes: Sequence[str]) -> None:
    """What was read and what was assumed."""
    say(f"{scan.source.name if scan.source else 'Scan'}: {count(len(scan), 'point')}; assumed {assumed}")
    for note in notes:
        say(f"note: {note}")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the library's progress during the block, if standard error is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield
        return
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    tasks: dict[str, TaskID] = {}

    def update(name: str, done: int, total: int) -> None:
        if name not in tasks:
            tasks[name] = bars.add_task(printable(name), total=None)
        bars.update(tasks[name], completed=done, total=total if total > 1 else None)  # one step has no fraction
        if done >= total:
            bars.remove_task(tasks.pop(name))

    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars, listening(update):
        yield


def print_objects(objects: Sequence[SceneObject], colors: Sequence[Sequence[int]] | None = None) -> None:
    """A table of objects, each after a swatch of its colour if one is given."""
    if not objects:
        return
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 200)
    table = Table(box=None, header_style="bold", pad_edge=False)
    for heading in ("id", "name", "score", "points", "size (m)", "centre (x,y,z)"):
        table.add_column(heading, justify="left" if heading[0] in "nc" else "right", overflow="fold")
    shown = objects[:_MAX_ROWS] if console.is_terminal else objects
    for index, item in enumerate(shown):
        name = Text(printable(item.name))
        if colors is not None and console.color_system and "utf" in console.encoding:
            name = Text.assemble(("■ ", "rgb({},{},{})".format(*colors[index])), name)
        size = " x ".join(f"{side:.2f}" for side in item.box.size)
        centre = ",".join(f"{value:z.2f}" for value in item.box.center)
        table.add_row(str(item.id), name, f"{item.score:.2f}", f"{len(item.indices):,}", size, centre)
    console.print(table)
    if len(shown) < len(objects):
        say(f"... and {len(objects) - len(shown):,} more, which --json lists.")


def print_rooms(labels: Labels) -> None:
    """A line for each room: its size, its openings, and the commonest things in it."""
    structure = structure_of(labels)
    openings: dict[int, Counter[str]] = defaultdict(Counter)
    held: dict[int | None, Counter[str]] = defaultdict(Counter)
    for opening in structure.openings:
        for number in opening.rooms:
            openings[number][opening.kind] += 1
    for item in labels.objects:
        held[item.room][item.name] += 1
    for room in structure.rooms:
        storey = f", storey {room.storey}" if len(structure.storeys) > 1 else ""
        facts = [f"{room.area:.1f} m2", *([] if room.height is None else [f"{room.height:.2f} m high"])]
        facts += [count(number, kind) for kind, number in sorted(openings[room.id].items())]
        names = ", ".join(name for name, _ in held[room.id].most_common(4))
        facts.append(count(held[room.id].total(), "object") + (f" ({names})" if names else ""))
        say(f"Room {room.id}, {room.name}{storey}: {', '.join(facts)}")
