from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from sceneseg.cli.options import Overwrite, parse_classes


def command(
    result: Annotated[Path, Argument(metavar="RESULT", help="A folder that segment or the viewer saved.")],
    out: Annotated[
        list[Path],
        Option(
            "--out",
            "-o",
            metavar="PATH",
            help="A .las, .laz, .ply, .glb, .json or .csv file; .svg or .png for a floor plan; "
            ".dxf or .ifc for CAD and BIM; .npz for embeddings; or a folder for one file per object. Repeatable.",
        ),
    ],
    form: Annotated[
        str | None, Option("--format", metavar="NAME", help="Where the extension does not say: preview or objects.")
    ] = None,
    colors: Annotated[Literal["true", "class", "object"], Option(help="What the points' colours show.")] = "true",
    classes: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Only these classes: names with commas, or a file of them.")
    ] = None,
    rooms: Annotated[
        list[str] | None, Option("--room", metavar="ROOM", help="Only this room, by its id or name. Repeatable.")
    ] = None,
    min_score: Annotated[float, Option(min=0, max=1, metavar="SCORE", help="Leave out objects that score less.")] = 0.0,
    structure_only: Annotated[
        bool, Option("--structure-only", help="Only walls, floors, ceilings, doors, windows, columns and stairs.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a saved result in another format."""
    from sceneseg.cli.display import progress_bars, say
    from sceneseg.core.errors import SceneSegError
    from sceneseg.core.progress import track
    from sceneseg.io.exports import choose_format
    from sceneseg.io.folder import CLOUD, LABELS
    from sceneseg.io.writing import refuse_input
    from sceneseg.result import load_result

    filters: dict[str, Any] = {"classes": parse_classes(classes), "rooms": rooms or None, "min_score": min_score}
    formats = [choose_format(path, form) for path in out]
    refuse_input(out, result / CLOUD)
    if any(path.resolve() == (result / LABELS).resolve() for path in out):
        raise SceneSegError(f"{result / LABELS} holds the result itself. Write somewhere else.")
    with progress_bars():
        loaded = load_result(result)
        for path, name in zip(track(out, "Exporting"), formats, strict=True):
            loaded.export(
                path, format=name, colors=colors, structure_only=structure_only, overwrite=overwrite, **filters
            )
            say(f"Wrote {path}")
