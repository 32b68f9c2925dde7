"""A teacher's masks on the points of many captures, stored beside a run so that nothing is taught twice."""

import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.core.files import atomic_path
from sceneseg.core.progress import track
from sceneseg.geometry.cells import cell_keys
from sceneseg.geometry.visibility import Sights
from sceneseg.geometry.working import Preparation, prepare
from sceneseg.io.captures import fuse_capture, load_photos, open_capture
from sceneseg.io.read import read_scan
from sceneseg.papers.diff2scene.student import Part
from sceneseg.vision.teachers import Teacher, lift_teacher_masks

FORMAT_VERSION = 1
FOLDER = "lessons"
SPACING = 0.02  # metres between working points
_LEAST_POINTS = 100


@dataclass(frozen=True, eq=False)
class Sample:
    part: Part
    salient: np.ndarray  # uint8 [Q, v]


def read_sample(path: Path) -> Sample:
    try:
        with np.load(path) as arrays:
            rgb = arrays.get("rgb")
            return Sample(Part(arrays["xyz"], rgb, arrays["embeddings"]), arrays["salient"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        with suppress(OSError):
            path.unlink()
        raise SceneSegError(f"{path} is missing or damaged. Run the same command again, which rebuilds it.") from error


@dataclass(frozen=True)
class Library:
    """Where lessons are kept, and how they are made."""

    folder: Path
    teacher: Teacher
    voxel: float  # metres; a lesson keeps about one point for each voxel, and all points where voxels are fine
    photos: int | None  # of each capture, at most

    def prepare(self, source: Path, scan: Path | None, say: Callable[[str], None]) -> list[tuple[Path, Sample]]:
        """The lessons of one capture. Its cloud is `scan`, else the mesh that comes with it, else fused."""
        capture = open_capture(source)
        mesh = scan or capture.scan
        working = prepare(read_scan(mesh) if mesh else fuse_capture(capture), Preparation(spacing=SPACING))
        photos = load_photos(capture, working.frame, working.surface)
        say(f"{source}: {'; '.join(dict.fromkeys(working.scan.notes + photos.notes))}.")
        sights, lessons = Sights(working.surface, photos), []
        for photo in track(sights.best(self.photos), f"Teaching {source.name}"):
            key = content_key(FORMAT_VERSION, working.key, photos.key, photo, self.teacher.key, self.voxel)
            if not (path := self.folder / f"{key}.npz").is_file():
                self._write(path, sights, photo)
            sample = read_sample(path)
            if len(sample.salient) and len(sample.part.xyz) >= _LEAST_POINTS:
                lessons.append((path, sample))
        return lessons

    def _write(self, path: Path, sights: Sights, photo: int) -> None:
        lesson, surface = lift_teacher_masks(self.teacher, sights, photo), sights.surface
        kept = np.unique(cell_keys(surface.xyz[lesson.points], 0.75 * self.voxel), return_index=True)[1]
        points = lesson.points[kept]
        arrays = {"xyz": surface.xyz[points], "salient": lesson.salient[:, kept], "embeddings": lesson.embeddings}
        arrays |= {} if surface.rgb is None else {"rgb": surface.rgb[points]}
        try:
            with atomic_path(path) as temporary:
                np.savez_compressed(temporary, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
        except OSError as error:
            raise SceneSegError(f"{self.folder} cannot be written: {error.strerror or error}.") from error


def own_share_first(captures: Sequence[Path]) -> list[Path]:
    """All of `captures`, from a place that depends on the process, so that processes do each other's work."""
    start = len(captures) * int(os.environ.get("RANK", "0")) // int(os.environ.get("WORLD_SIZE", "1"))
    return [*captures[start:], *captures[:start]]
