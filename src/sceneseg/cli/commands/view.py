from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sceneseg.cli.options import Classes, Overwrite, parse_classes, with_analysis
from sceneseg.core.options import Options


@with_analysis
def command(
    analysis: Options,
    scan: Annotated[Path, Argument(metavar="SCAN", help="A scan, a capture, or a result, which needs no model.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FOLDER", help="Where edits and the result go. By default, beside the scan."),
    ] = None,
    classes: Classes = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="P", help="By default 8080, or the next that is free.")
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Anyone who can reach it can see and edit the scan.")
    ] = "127.0.0.1",
    overwrite: Overwrite = False,
) -> None:
    """Search, click, correct and save a scan's objects in the browser."""
    names = parse_classes(classes)
    from sceneseg.cli.viewing import serve

    serve(scan, analysis, names, out, host, port, overwrite)
