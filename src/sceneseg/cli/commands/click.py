from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sceneseg.cli.options import Json, Overwrite, SaveTo, ScanPath, parse_point, with_analysis
from sceneseg.core.options import Options

if TYPE_CHECKING:
    from sceneseg.core.labels import SceneObject
    from sceneseg.scene import Scene


@with_analysis
def command(
    analysis: Options,
    scan: ScanPath,
    points: Annotated[list[str], Argument(metavar="X,Y,Z...", help="Points on the object, in the file's coordinates.")],
    negative: Annotated[
        list[str] | None, Option("--negative", "-n", metavar="X,Y,Z", help="A point that is not on it. Repeatable.")
    ] = None,
    name: Annotated[bool, Option("--name", help="Name the object with the image model: slower, and better.")] = False,
    out: SaveTo = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Select the object at one or more points."""
    wanted, unwanted = list(map(parse_point, points)), list(map(parse_point, negative or []))
    from sceneseg.cli.answers import answer_prompt

    def select(scene: "Scene") -> "list[SceneObject]":
        found = scene.click(wanted, negative=unwanted)
        if name and (suggestions := scene.suggest_names(found, 1)):
            found = replace(found, name=suggestions[0][0])
        return [found] if found.box.size.any() or len(found.indices) else []

    answer_prompt(scan, analysis, select, "There is no object at that point.", out, overwrite, as_json)
