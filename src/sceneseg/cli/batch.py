"""Many scans: where each result goes, which are finished, and running the rest here or on Ray."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from sceneseg import __version__
from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import Options
from sceneseg.core.scan import Scan
from sceneseg.io.folder import (
    FILES,
    LABELS,
    check_folder,
    finish_save,
    is_complete,
    is_untouched,
    read_record,
    save_folder,
)
from sceneseg.io.formats.text import looks_like_points, open_text
from sceneseg.io.read import READERS, is_capture, read_scan
from sceneseg.scene import Scene
from sceneseg.segmenters import load_segmenter


@dataclass(frozen=True)
class Job:
    scan: Path
    folder: Path
    analysis: Options
    classes: list[str] | None = None
    overwrite: bool = False
    shared: bool = True  # whether the folder's name was derived, so that another scan may have had it before


@dataclass(frozen=True)
class Outcome:
    scan: str
    folder: str
    status: Literal["done", "skipped", "failed"]
    message: str = ""  # what was assumed, or why it failed
    objects: int | None = None


def plan_jobs(
    inputs: Sequence[Path], out: Path, analysis: Options, classes: list[str] | None = None, overwrite: bool = False
) -> list[Job]:
    """A job for each file, and for each scan under each folder. No two share an output folder."""
    if len(inputs) == 1 and is_one_scan(inputs[0]):
        return [Job(inputs[0], out, analysis, classes, overwrite, shared=False)]
    found: dict[Path, tuple[Path, int]] = {}  # by real path: as given, and how many of its last parts name the result
    for given in inputs:
        scans = [given] if is_one_scan(given) else list(find_scans(given))
        if not scans:
            raise SceneSegError(f"{given} holds no scans. {_why_not(given)}")
        for scan in scans:
            found.setdefault(scan.resolve(), (scan, max(len(scan.relative_to(given).parts), 1)))
    if len(found) > 1 and (analysis.frames or analysis.superpoints):
        raise SceneSegError("--frames and --superpoints belong to one scan. Segment such scans one at a time.")
    depths = dict(found.values())
    return [Job(scan, out / name, analysis, classes, overwrite) for scan, name in _result_names(depths).items()]


def _why_not(folder: Path) -> str:
    """What the reader says of a folder, such as how to turn unposed photos into a scan."""
    try:
        read_scan(folder)
    except SceneSegError as error:
        return str(error).removeprefix(f"{folder}: ")
    return "Give its files by name."


def is_one_scan(path: Path) -> bool:
    return not path.is_dir() or is_capture(path)


def find_scans(folder: Path) -> Iterator[Path]:
    """The scans and captures under `folder`, in order. Hidden files, results and other tables are passed over."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if is_capture(Path(parent)):
            folders.clear()
            yield Path(parent)
            continue
        is_result = LABELS in files and read_record(Path(parent)) is not None
        has_gltf = any(name.lower().endswith(".gltf") for name in files)
        for name in sorted(files):
            is_part = (is_result and name in FILES) or (has_gltf and name.lower().endswith(".bin"))
            if not name.startswith(".") and not is_part and _is_scan(Path(parent, name)):
                yield Path(parent, name)


def _is_scan(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in READERS:
        return is_capture(path)
    return not _is_own_table(path) and (suffix != ".txt" or looks_like_points(path))


def _is_own_table(path: Path) -> bool:
    """Whether it is an export of embeddings, or a table of objects, also after a spreadsheet has saved it."""
    with suppress(OSError, BadZipFile):
        if path.suffix.lower() == ".npz":
            with ZipFile(path) as archive:
                return {"embeddings.npy", "centers.npy"} <= set(archive.namelist())
        if READERS[path.suffix.lower()] == "text":
            with open_text(path) as file:
                return {"name", "score", "center_x", "length_m"} <= set(re.findall(r"\w+", file.readline(4096)))
    return False


def _result_names(depths: dict[Path, int]) -> dict[Path, Path]:
    """Each scan's stem; with as many of its folders, and its extension, as tell it from the others in any case."""

    def name(scan: Path, level: int) -> Path:
        *folders, _ = Path(os.path.abspath(scan)).parts[1:]  # noqa: PTH100 (links keep their own names)
        twins = stems[str(scan.absolute().with_suffix("")).casefold()] > 1
        needs_suffix = twins or not scan.stem.strip(".") or scan.stem in FILES
        last = f"{scan.stem}_{scan.suffix[1:]}" if needs_suffix else scan.stem
        depth = depths[scan] + level - 1
        return Path(*folders[max(len(folders) - depth, 0) :], last if depth <= len(folders) else _marked(last, scan))

    stems = Counter(str(scan.absolute().with_suffix("")).casefold() for scan in depths)
    levels = dict.fromkeys(depths, 0)
    while True:
        claims = defaultdict(list)
        for scan, level in levels.items():
            claims[str(name(scan, level)).casefold()].append(scan)
        clashing = [scan for scans in claims.values() if len(scans) > 1 for scan in scans]
        if not clashing:
            return {scan: name(scan, level) for scan, level in levels.items()}
        levels |= {scan: levels[scan] + 1 for scan in clashing}


def _origin(scan: Path) -> str:
    return hashlib.sha256(os.fsencode(scan.resolve())).hexdigest()[:16]


def _marked(name: str, scan: Path) -> str:
    return f"{name}-{_origin(scan)[:8]}"


def run_here(jobs: Sequence[Job]) -> Iterator[Outcome]:
    return map(run_job, jobs)


def run_jobs(jobs: Sequence[Job], runner: Callable[[Sequence[Job]], Iterator[Outcome]] = run_here) -> Iterator[Outcome]:
    """Each job's outcome as it ends."""
    if jobs:
        _ = load_segmenter(jobs[0].analysis.checked()).model  # a mistake that would fail every scan is reported once
    yield from runner(jobs)


def run_job(job: Job) -> Outcome:
    """Segment and save one scan, unless that is done. Whatever goes wrong is this scan's failure alone."""
    try:
        return _run(job)
    except SceneSegError as error:
        named = str(job.scan) in str(error) or str(job.scan.absolute()) in str(error)
        return failure(job, str(error) if named else f"{job.scan}: {error}")
    except Exception as error:
        return failure(job, f"{job.scan}: unexpected {type(error).__name__}: {error}")


def failure(job: Job, message: str) -> Outcome:
    return Outcome(str(job.scan), str(job.folder), "failed", message)


def _run(job: Job) -> Outcome:
    scan = read_scan(job.scan)
    identity = {"origin": _origin(job.scan), "scan": _scan_key(scan), "settings": _settings_key(job, scan)}
    finish_save(job.folder)
    folder, record = job.folder, read_record(job.folder)
    if job.shared and record and all(record.job.get(part) != identity[part] for part in ("origin", "scan")):
        folder = folder.with_name(_marked(folder.name, job.scan))  # an earlier run gave that name to another scan
        record = read_record(folder)
    if record and all(record.job.get(part) == identity[part] for part in ("scan", "settings")):
        untouched = (is_untouched(folder, name, record) for name in FILES)
        if all(untouched) if job.overwrite else is_complete(folder, record):
            return Outcome(str(job.scan), str(folder), "skipped")
    check_folder(folder, scan.source, overwrite=job.overwrite)
    scene = Scene(scan, job.analysis)
    result = scene.segment(job.classes)
    save_folder(result, folder, overwrite=job.overwrite, job=identity)
    message = "; note: ".join([result.frame.assumed, *scene.notes])
    return Outcome(str(job.scan), str(folder), "done", message, len(result.objects))


def _scan_key(scan: Scan) -> str:
    texture = () if scan.texture is None else (scan.texture.image, scan.texture.uv, *scan.texture.images)
    arrays = scan.points, scan.colors, scan.faces, scan.normals, scan.intensity, scan.viewpoints, *scan.fields.values()
    return content_key(*arrays, *texture, list(scan.fields), scan.las_header, scan.up, scan.units)


def _settings_key(job: Job, scan: Scan) -> str:
    """The classes, the options and the models. Where the work runs, and where the mask model lies, do not count."""
    analysis = job.analysis
    chosen = {name: value for name, value in sorted(os.environ.items()) if fnmatch(name, "SCENESEG_*_MODEL") and value}
    named = analysis.frames, scan.capture, analysis.image_model, analysis.superpoints, *chosen.values()
    inputs = [Path(path) for path in named if path]
    files = [file for path in inputs for file in sorted([path, *path.rglob("*")]) if file.is_file()]
    files = [file for file in files if not file.resolve().is_relative_to(job.folder.resolve())]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    options = replace(analysis.absolute(), model=None, device=None)
    return content_key(__version__, job.classes, options, chosen, stamps, load_segmenter(analysis).digest)
