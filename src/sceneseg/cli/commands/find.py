from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sceneseg.cli.options import Json, Overwrite, SaveTo, ScanPath, with_analysis
from sceneseg.core.options import Options

if TYPE_CHECKING:
    from sceneseg.core.labels import SceneObject
    from sceneseg.scene import Scene


@with_analysis
def command(
    analysis: Options,
    scan: ScanPath,
    words: Annotated[
        list[str], Argument(metavar="SENTENCE", help='A name, request or description: "the chair by the window".')
    ],
    top: Annotated[int | None, Option(min=1, metavar="N", help="Keep only the N best matches.")] = None,
    out: SaveTo = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """List the objects that a sentence describes, best first."""
    from sceneseg.cli.answers import answer_prompt
    from sceneseg.cli.display import say

    sentence = " ".join(words)

    def find(scene: "Scene") -> "list[SceneObject]":
        matches = scene.find(sentence)
        for note in matches.notes:
            say(note)
        return matches[:top]

    answer_prompt(scan, analysis, find, f"Nothing fits {sentence!r}.", out, overwrite, as_json)
