from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sceneseg.cli.options import Overwrite


def command(
    result: Annotated[Path, Argument(metavar="RESULT", help="A folder that segment or the viewer saved.")],
    out: Annotated[
        list[Path],
        Option(
            "--out",
            "-o",
            metavar="PATH",
            help="A .las, .laz, .ply, .glb, .json or .csv file; .svg or .png for a floor plan; "
            "or a folder for one file per object. Repeatable.",
        ),
    ],
    form: Annotated[
        str | None, Option("--format", metavar="NAME", help="Where the extension does not say: preview or objects.")
    ] = None,
    colors: Annotated[Literal["true", "class", "object"], Option(help="What the points' colours show.")] = "true",
    overwrite: Overwrite = False,
) -> None:
    """Write a saved result in another format."""
    from sceneseg.cli.display import progress_bars, say
    from sceneseg.core.progress import track
    from sceneseg.io.exports import choose_format
    from sceneseg.io.folder import CLOUD
    from sceneseg.io.writing import refuse_input
    from sceneseg.result import load_result

    formats = [choose_format(path, form) for path in out]
    refuse_input(out, result / CLOUD)
    with progress_bars():
        loaded = load_result(result)
        for path, name in zip(track(out, "Exporting"), formats, strict=True):
            loaded.export(path, format=name, colors=colors, overwrite=overwrite)
            say(f"Wrote {path}")
