"""The `sceneseg` command."""

import sys
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules
from typing import Annotated

import typer

from sceneseg import __version__
from sceneseg.cli import commands
from sceneseg.cli.parsing import Command
from sceneseg.core.errors import SceneSegError

app = typer.Typer(
    help="Turn a 3D scan of a room into named objects.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in iter_modules(commands.__path__):
    app.command(module.name.replace("_", "-"), cls=Command)(import_module(f"{commands.__name__}.{module.name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sceneseg {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # a name that the terminal cannot encode is escaped
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except SceneSegError as error:
        sys.exit(f"error: {error}")
    except OSError as error:  # such as a folder that may not be entered, or a name that is too long
        sys.exit(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
