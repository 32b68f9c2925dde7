"""Arguments and options that several commands share. Nothing here imports NumPy."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from math import isfinite
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import Options

ScanPath = Annotated[Path, Argument(metavar="SCAN", help="A point cloud, mesh, splat, zip or capture folder.")]
Classes = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Names between commas, scannet20, scannet200, s3dis, or a .txt, .csv or .json file."),
]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1... By default, a GPU if there is one.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files even if they were edited or are not sceneseg's.")]
SaveTo = Annotated[
    Path | None, Option("--out", "-o", metavar="FOLDER", help="Also save the answer as a result folder.")
]


def _parameter(option: Field) -> inspect.Parameter:
    kind = str | None if option.default is None else type(option.default)
    annotation = Annotated[kind, Option(**option.metadata)]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


def with_analysis(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `analyze`'s keywords as options. It receives them together, as `analysis: Options`."""

    @wraps(command)
    def wrapper(**options: Any) -> None:
        analysis = Options(**{option.name: options.pop(option.name) for option in fields(Options)})
        command(analysis=analysis, **options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "analysis"]
    shared = list(map(_parameter, fields(Options)))
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in [*own, *shared]}
    return wrapper


def parse_classes(values: list[str] | None) -> list[str] | None:
    """The names that one or more `--classes` give; None for the model's default vocabulary."""
    from sceneseg.cli.class_lists import read_classes
    from sceneseg.core.vocabulary import resolve_classes

    return resolve_classes([name for value in values for name in read_classes(value)]) if values else None


def parse_point(text: str) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, text.strip(" ()[]").split(","))
        if all(map(isfinite, (x, y, z))):
            return x, y, z
    except ValueError:
        pass
    raise SceneSegError(f"{text.strip()!r} is not a point. Write X,Y,Z without spaces, such as 1.5,-2,0.8.")
