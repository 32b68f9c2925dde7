"""Arguments and options that several commands share. Nothing here imports NumPy."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sceneseg.analysis import Analysis
from sceneseg.errors import SceneSegError

ScanPath = Annotated[Path, Argument(metavar="SCAN", help="A PLY, PCD, LAS, LAZ, E57, OBJ, GLB, text or NumPy file.")]
Classes = Annotated[
    list[str] | None,
    Option(
        metavar="NAMES", help="Names between commas, scannet20, scannet200, or a .txt file with a name on each line."
    ),
]
Model = Annotated[str | None, Option(metavar="FOLDER", help="The mask model. By default, the one in the package.")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1... By default, a GPU if there is one.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files even if they were edited or are not sceneseg's.")]
SaveTo = Annotated[
    Path | None, Option("--out", "-o", metavar="FOLDER", help="Also save the answer as a result folder.")
]

_ANALYSIS = {
    "frames": Annotated[Path | None, Option(metavar="FOLDER", help="Posed photos of the scan, for better names.")],
    "model": Model,
    "image_model": Annotated[str | None, Option(metavar="NAME", help="The CLIP or SigLIP model: a name or a folder.")],
    "device": Device,
    "up": Annotated[str | None, Option(metavar="AXIS", help="The up axis: z, y, -y... By default it is found.")],
    "units": Annotated[str | None, Option(metavar="UNIT", help="m, cm, mm, ft or in. By default they are found.")],
    "level": Annotated[bool, Option(help="Whether to level and turn the scan before analysing it.")],
    "superpoints": Annotated[Path | None, Option(metavar="FILE", help="A .npy file with each row's superpoint.")],
    "quality": Annotated[str, Option(metavar="LEVEL", help="fast, default or high: more views, and at high SAM too.")],
}


def with_analysis(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `analyze`'s keywords as options. It receives them together, as `analysis: Analysis`."""

    @wraps(command)
    def wrapper(**options: Any) -> None:
        analysis = Analysis(**{name: options.pop(name) for name in _ANALYSIS})
        command(analysis=analysis, **options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "analysis"]
    shared = [
        inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=_ANALYSIS[f.name])
        for f in fields(Analysis)
    ]
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in [*own, *shared]}
    return wrapper


def parse_classes(values: list[str] | None) -> list[str] | None:
    """The names that one or more `--classes` give; None for the model's default vocabulary."""
    from sceneseg.io.checks import reading
    from sceneseg.vocabulary import resolve_classes

    if not values:
        return None
    names = []
    for value in values:
        if value.lower().endswith(".txt"):
            with reading(value):
                text = Path(value).read_text("utf-8-sig", "replace")
            if "\ufffd" in text or "\0" in text:
                raise SceneSegError(f"{value}: it is not UTF-8 text. Save it as UTF-8.")
            names += [line.strip() for line in text.splitlines() if line.strip()]
        else:
            names += resolve_classes(value)
    return resolve_classes(names)


def parse_point(text: str) -> tuple[float, float, float]:
    from math import isfinite

    try:
        x, y, z = map(float, text.strip(" ()[]").split(","))
        if all(map(isfinite, (x, y, z))):
            return x, y, z
    except ValueError:
        pass
    raise SceneSegError(f"{text.strip()!r} is not a point. Write X,Y,Z without spaces, such as 1.5,-2,0.8.")
