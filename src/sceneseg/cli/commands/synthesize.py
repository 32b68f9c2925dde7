from pathlib import Path
from typing import Annotated

from typer import Option

from sceneseg.cli.options import Overwrite


def command(
    out: Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where the rooms go, one folder each.")],
    rooms: Annotated[int, Option(min=1, max=1_000_000, metavar="N", help="How many rooms.")] = 20,
    seed: Annotated[int, Option(min=0, max=2**62, metavar="S", help="The first room's seed; the rest count up.")] = 0,
    workers: Annotated[int | None, Option(min=1, metavar="W", help="Processes. By default, one for each core.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Generate furnished, scanned and labelled rooms to train on."""
    from sceneseg.cli.display import count, progress_bars, say
    from sceneseg.core.parallel import thread_count
    from sceneseg.datasets.synthetic.writing import write_rooms

    with progress_bars():
        write_rooms(out, range(seed, seed + rooms), workers=workers or thread_count(), overwrite=overwrite)
    say(f"Wrote {count(rooms, 'room')} to {out}")
