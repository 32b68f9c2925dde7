"""The errors that users are meant to read."""

from importlib import import_module
from types import ModuleType


class SceneSegError(Exception):
    """A problem that the user can fix. The message names the file or option, the cause and what to do."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SceneSegError(f"This needs {module}. Install sceneseg with its [{extra}] extra.") from error
