"""The scans and models that are timed, made once in a temporary folder."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

SIZES = ("small", "usual", "tenfold")


@dataclass(frozen=True)
class Workspace:
    folder: Path
    device: str
    sizes: tuple[str, ...]
    scan: Path | None  # the usual scan; by default a generated room
    mesh: Path | None  # for mesh superpoints; by default a generated one
    model: str  # the default model, or another in its place
    paper_model: Path | None  # by default, random weights
    random_image_model: bool

    def scan_file(self, size: str = "usual") -> Path:
        return self.scan if size == "usual" and self.scan else self.folder / f"{size}.ply"

    @property
    def paper_folder(self) -> Path:
        return self.paper_model or self.folder / "paper"

    @property
    def image_model_folder(self) -> Path:
        return self.folder / "siglip"

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def empty_cache(self) -> None:
        """Forget every scan, here and in the commands started from here. The user's own cache is never touched."""
        os.environ["SCENESEG_CACHE"] = str(self.new_folder())
