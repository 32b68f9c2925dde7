from typing import Annotated

from typer import Argument, Option

from sceneseg.cli.options import Json, Overwrite, SaveTo, ScanPath, with_analysis
from sceneseg.core.options import Options


@with_analysis
def command(
    analysis: Options,
    scan: ScanPath,
    words: Annotated[
        list[str], Argument(metavar="SENTENCE", help='A name or a description: "the chair by the window".')
    ],
    top: Annotated[int | None, Option(min=1, metavar="N", help="Keep only the N best matches.")] = None,
    out: SaveTo = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """List the objects that a sentence describes, best first."""
    from sceneseg.cli.answers import answer_prompt

    sentence = " ".join(words)
    nothing = f"Nothing fits {sentence!r}."
    answer_prompt(scan, analysis, lambda scene: scene.find(sentence)[:top], nothing, out, overwrite, as_json)
