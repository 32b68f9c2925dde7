"""The files of a data set's folder, listed once, and the small files that describe it."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sceneseg.core.errors import SceneSegError
from sceneseg.io.checks import library, reading

DEPTH = 4  # folders below the one given
MAX_FILES = 500_000
_FRAME_FOLDERS = {"color", "depth", "pose", "label-filt", "instance-filt", "posed_images", "predicted_masks"}


@dataclass(frozen=True)
class Listing:
    folder: Path
    files: tuple[Path, ...]

    @classmethod
    def of(cls, folder: Path) -> "Listing":
        if not folder.is_dir():
            cause = "is a file" if folder.exists() else "does not exist"
            raise SceneSegError(f"{folder} {cause}. Give the folder of a data set.")
        files: list[Path] = []
        seen = set()
        for place, folders, names in os.walk(folder, followlinks=True):  # large sets are often linked in
            here, real = Path(place), os.path.realpath(place)
            deeper = real not in seen and len(here.parts) - len(folder.parts) < DEPTH
            folders[:] = sorted(name for name in folders if deeper and name[0] != "." and name not in _FRAME_FOLDERS)
            files += [here / name for name in sorted(names) if name[0] != "." and real not in seen]
            seen.add(real)
            if len(files) > MAX_FILES:
                raise SceneSegError(f"{folder} holds over {MAX_FILES:,} files. Give the folder of the data set itself.")
        return cls(folder, tuple(files))

    def named(self, pattern: str) -> list[Path]:
        return [path for path in self.files if fnmatchcase(path.name, pattern)]

    def near(self, pattern: str) -> list[Path]:
        """As `named`; failing that, beside the folder, since `scans/` or `val/` may be given for the whole."""
        return self.named(pattern) or list(self._beside(pattern))

    def _beside(self, pattern: str) -> Iterator[Path]:
        folder = self.folder.absolute()
        for part in (folder, folder.parent):
            if part.name in ("scans", "scans_test", "scannet_instance_data", "train", "val", "test"):
                for place in (part.parent, part.parent / "meta_data"):
                    yield from sorted(place.glob(pattern))


def read_text(path: Path) -> str:
    with reading(path), path.open(encoding="utf-8-sig") as file, library("UTF-8 text"):
        return file.read()


def read_json(path: Path) -> Any:
    text = read_text(path)
    with reading(path), library("JSON"):
        return json.loads(text)
