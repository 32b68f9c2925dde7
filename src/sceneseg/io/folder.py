"""Saving a result folder, and telling our own files in it from those that someone has edited.

labels.npz holds a JSON `record` with a digest of each file as it was written.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import Labels
from sceneseg.core.progress import stage
from sceneseg.io.columns import carried_fields
from sceneseg.io.exports.ply import write_labelled
from sceneseg.io.exports.tables import write_csv, write_json
from sceneseg.io.writing import STAGE_PATTERN, array_digest, file_digest, refuse_input, staging

FORMAT_VERSION = 1
LABELS, CLOUD, OBJECTS, TABLE, PREVIEW = FILES = (
    "labels.npz", "labelled.ply", "objects.json", "objects.csv", "preview.png",
)  # fmt: skip
NPZ_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Record:
    digests: dict[str, str]  # by file name; that of labels.npz covers its other arrays
    reviewed: str = ""  # a digest of the points, if a person has checked or corrected any label
    job: dict[str, str] = field(default_factory=dict)  # what a batch needs to know that this result is finished


def read_record(folder: Path) -> Record | None:
    """None unless `folder` holds a result in a format that we know."""
    try:
        with (folder / LABELS).open("rb") as file, np.load(file) as arrays:
            return Record(**json.loads(str(arrays["record"]))) if arrays["format_version"] == FORMAT_VERSION else None
    except NPZ_ERRORS:
        return None


def is_untouched(folder: Path, name: str, record: Record | None) -> bool:
    """Whether the file `name` is still as it was saved."""
    if record is None or not (folder / name).is_file():
        return False
    if name != LABELS:
        return file_digest(folder / name) == record.digests.get(name)
    try:
        with (folder / LABELS).open("rb") as file, np.load(file) as arrays:
            return _digest(arrays) == record.digests.get(LABELS)
    except NPZ_ERRORS:
        return False


def check_folder(folder: Path, source: Path | None, *, overwrite: bool, reviewed: str = "") -> None:
    """Refuse a folder in which saving would replace the scan `source` or, unless `overwrite`, someone's work."""
    blocked = next((path for path in (folder, *folder.parents) if path.exists()), folder)
    if blocked.exists() and not blocked.is_dir():
        raise SceneSegError(f"{blocked} is a file, and a result needs a folder. Choose another name.")
    refuse_input((folder / name for name in FILES), source)
    for name in FILES:
        if (folder / name).is_dir():
            raise SceneSegError(f"{folder / name} is a folder, which is in the way. Choose another place.")
    if overwrite:
        return
    advice = "Choose another folder, or pass --overwrite to replace it."
    record = read_record(folder)
    # A save that was killed between two renames left its record in its stage.
    records = [record, *map(read_record, folder.glob(STAGE_PATTERN))]
    for name in FILES:
        if (folder / name).exists() and not any(is_untouched(folder, name, known) for known in records):
            cause = "was changed after it was saved" if record else "is not part of a result that sceneseg knows"
            raise SceneSegError(f"{folder / name} {cause}. {advice}")
    if record and record.reviewed not in ("", reviewed):
        raise SceneSegError(f"{folder} holds labels that someone has reviewed. {advice}")


def save_folder(result: Labels, folder: Path, *, overwrite: bool, job: Mapping[str, str] | None = None) -> None:
    from sceneseg.io.pictures.preview import write as write_preview

    reviewed = array_digest([result.scan.points]) if result.reviewed is not None and result.reviewed.any() else ""
    check_folder(folder, result.scan.source, overwrite=overwrite, reviewed=reviewed)
    writers = {CLOUD: write_labelled, OBJECTS: write_json, TABLE: write_csv, PREVIEW: write_preview}
    with stage("Saving"), staging(folder) as draft:
        for name, write in writers.items():
            write(result, draft / name)
        arrays = _arrays(result)
        digests = {name: file_digest(draft / name) for name in writers} | {LABELS: _digest(arrays)}
        arrays["record"] = np.array(json.dumps(asdict(Record(digests, reviewed, dict(job or {})))))
        _write_npz(draft / LABELS, arrays)
        for name in (*writers, LABELS):  # the record goes last, so that only a whole result has one
            (draft / name).replace(folder / name)


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    return array_digest(arrays[name] for name in sorted(arrays) if name != "record")


def _arrays(result: Labels) -> dict[str, np.ndarray]:
    scan, frame, objects = result.scan, result.frame, result.objects
    values = {
        "format_version": FORMAT_VERSION,
        "classes": np.array(result.classes, str),
        "semantic": result.semantic,
        "instance": result.instance,
        "reviewed": result.reviewed,
        "face_semantic": result.face_semantic,
        "face_instance": result.face_instance,
        "object_ids": np.array([item.id for item in objects], np.int32),
        "object_names": np.array([item.name for item in objects], str),
        "object_scores": np.array([item.score for item in objects], np.float64),
        "box_centers": np.reshape([item.box.center for item in objects], (-1, 3)),
        "box_sizes": np.reshape([item.box.size for item in objects], (-1, 3)),
        "box_axes": np.reshape([item.box.axes for item in objects], (-1, 3, 3)),
        "frame_origin": frame.origin,
        "frame_rotation": frame.rotation,
        "frame_scale": frame.scale,
        "frame_assumed": frame.assumed,
        "field_names": np.array(list(carried_fields(scan)), str),
        "viewpoints": scan.viewpoints,
        "las_header": None if scan.las_header is None else np.frombuffer(scan.las_header, np.uint8),
    }
    if scan.texture is not None:
        values |= {"texture_image": scan.texture.image, "texture_uv": scan.texture.uv}
        values |= {f"texture_{index}": image for index, image in enumerate(scan.texture.images)}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def _write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """As `np.savez_compressed`, at the fastest level: labels shrink well enough, several times sooner."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
