"""`analyze`'s keywords as one value, which a command can hand on, to another process too."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sceneseg.scan import Scan
    from sceneseg.scene import Scene


@dataclass(frozen=True)
class Analysis:
    frames: Path | None = None
    model: str | None = None
    image_model: str | None = None
    device: str | None = None
    up: str | None = None
    units: str | None = None
    level: bool = True
    superpoints: Path | None = None  # a .npy file
    quality: str = "default"

    def absolute(self) -> "Analysis":
        """The same, for a process in another working folder."""

        def located(name: str | None) -> str | None:
            return str(Path(name).absolute()) if name and Path(name).exists() else name

        return replace(
            self,
            frames=self.frames and self.frames.absolute(),
            superpoints=self.superpoints and self.superpoints.absolute(),
            model=located(self.model),
            image_model=located(self.image_model),
        )

    def check(self) -> None:
        """Raise now what `run` would raise for any scan."""
        from sceneseg.geometry.frame import check_axis, check_units
        from sceneseg.network.student import open_model

        check_axis(self.up)
        check_units(self.units)
        open_model(self.model, "cpu")

    def run(self, scan: "Scan") -> "Scene":
        import numpy as np

        from sceneseg.io.checks import library, reading
        from sceneseg.scene import analyze

        keywords = asdict(self)
        if self.superpoints is not None:
            with reading(self.superpoints), self.superpoints.open("rb") as file, library("a .npy file"):
                keywords["superpoints"] = np.lib.format.read_array(file)
        return analyze(scan, **keywords)
