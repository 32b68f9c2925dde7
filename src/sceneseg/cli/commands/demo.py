from pathlib import Path
from typing import Annotated

from typer import Option

from sceneseg.cli.options import Classes, Json, Overwrite, parse_classes, with_analysis
from sceneseg.core.options import Options


@with_analysis
def command(
    analysis: Options,
    out: Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where the result goes.")] = Path(
        "sceneseg-demo"
    ),
    classes: Classes = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Generate a furnished room and segment it."""
    from shlex import quote

    from sceneseg.cli.answers import segment_one
    from sceneseg.cli.display import progress_bars, say
    from sceneseg.core.progress import stage
    from sceneseg.datasets.synthetic import demo_room
    from sceneseg.io.folder import CLOUD

    names = parse_classes(classes)
    with progress_bars(), stage("Generating a room"):
        room = demo_room()
    segment_one(room.scan, analysis, names, out, overwrite, as_json)
    say(f'Next, try: sceneseg find {quote(str(out / CLOUD))} "the chair nearest the window"')
