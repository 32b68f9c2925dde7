"""The options of `analyze`. The commands make their flags from this one list, so nothing here imports NumPy."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from sceneseg.core.errors import SceneSegError

QUALITIES = ("fast", "default", "high")
StrPath = str | PathLike[str]


def _flag(metavar: str | None, text: str) -> dict[str, str | None]:
    return {"metavar": metavar, "help": text}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Beside a path, `frames` takes loaded photos, `model` a loaded model and `superpoints` an array."""

    frames: Any = field(default=None, metadata=_flag("FOLDER", "Posed photos of the scan, for better names."))
    model: Any = field(default=None, metadata=_flag("FOLDER", "The mask model. By default, the one in the package."))
    image_model: StrPath | None = field(
        default=None, metadata=_flag("NAME", "The CLIP or SigLIP model: a name or a folder.")
    )
    device: str | None = field(
        default=None, metadata=_flag("NAME", "cpu, cuda, cuda:1... By default, a GPU if there is one.")
    )
    up: str | None = field(default=None, metadata=_flag("AXIS", "The up axis: z, y, -y... By default it is found."))
    units: str | float | None = field(
        default=None, metadata=_flag("UNIT", "m, cm, mm, ft, in, or the metres in one unit. By default they are found.")
    )
    level: bool = field(default=True, metadata=_flag(None, "Whether to level and turn the scan before analysing it."))
    superpoints: Any = field(default=None, metadata=_flag("FILE", "A .npy file with each row's superpoint."))
    quality: str = field(
        default="default", metadata=_flag("LEVEL", "fast, default or high: more views, and at high SAM on any scan.")
    )

    def checked(self) -> Self:
        """The same in canonical spelling. What would be wrong for any scan is refused."""
        from sceneseg.core.frame import check_axis, check_units

        if self.quality not in QUALITIES:
            raise SceneSegError(f"quality: {self.quality!r} is not known. Give one of {', '.join(QUALITIES)}.")
        if isinstance(self.frames, str | PathLike) and not Path(self.frames).exists():
            raise SceneSegError(
                f"frames: {self.frames} does not exist. Give the folder of the scan's photos and poses."
            )
        return replace(self, up=check_axis(self.up), units=check_units(self.units), level=bool(self.level))

    def absolute(self) -> Self:
        """The same, for a process in another working folder."""
        given = {name: getattr(self, name) for name in ("frames", "model", "image_model", "superpoints")}
        paths = {name: Path(value) for name, value in given.items() if isinstance(value, str | PathLike)}
        located: dict[str, Any] = {name: str(path.absolute()) for name, path in paths.items() if path.exists()}
        return replace(self, **located)
