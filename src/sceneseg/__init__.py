"""Turn a 3D scan of a room into named objects."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sceneseg.core.errors import SceneSegError as SceneSegError
    from sceneseg.core.labels import Box as Box
    from sceneseg.core.labels import SceneObject as SceneObject
    from sceneseg.core.photo import Photo as Photo
    from sceneseg.core.scan import Scan as Scan
    from sceneseg.editing import Editor as Editor
    from sceneseg.io.read import read_scan as read_scan
    from sceneseg.result import Result as Result
    from sceneseg.result import load_result as load_result
    from sceneseg.scene import Scene as Scene
    from sceneseg.scene import analyze as analyze

__version__ = "0.1.0"

# Names load on first use, so that `sceneseg --help` does not import torch.
_HOMES = {
    "Box": "core.labels",
    "Editor": "editing",
    "Photo": "core.photo",
    "Result": "result",
    "Scan": "core.scan",
    "Scene": "scene",
    "SceneObject": "core.labels",
    "SceneSegError": "core.errors",
    "analyze": "scene",
    "load_result": "result",
    "read_scan": "io.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sceneseg' has no attribute {name!r}")
    return getattr(import_module(f"sceneseg.{_HOMES[name]}"), name)
