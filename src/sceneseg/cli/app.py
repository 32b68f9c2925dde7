"""The `sceneseg` command."""

import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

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


def main() -> None:
    try:
        app()
    except SceneSegError as error:
        sys.exit(f"error: {error}")
