"""Saving a result folder, and telling our own files in it from those that someone has edited.

labels.npz holds a JSON `record` with a digest of each file as it was written. Where an `Editor` saved it, it also
holds the automatic labels: with the folder's file of edits, they give the current labels and every earlier state.
"""

import hashlib
import json
import os
import re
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
from sceneseg.io.journal import Change, Edit, Journal
from sceneseg.io.overlay import Overlay, review_flags, same_labels
from sceneseg.io.writing import (
    STAGE_PATTERN,
    array_digest,
    file_digest,
    locked,
    refuse_input,
    remove_abandoned,
    staging,
)

FORMAT_VERSION = 1
LABELS, CLOUD, OBJECTS, TABLE, PREVIEW = FILES = (
    "labels.npz", "labelled.ply", "objects.json", "objects.csv", "preview.png",
)  # fmt: skip
NPZ_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)
AUTOMATIC = "automatic_"  # before the names of the arrays that hold the labels under the edits
_ENDINGS = {OBJECTS: rb"(\n|\S)\}\s*\Z", TABLE: rb"[\r\n]\Z", PREVIEW: rb"IEND"}
_HEADER_BYTES = 1 << 21
_ADVICE = "Choose another folder, or pass --overwrite to replace it."


@dataclass(frozen=True)
class Record:
    digests: dict[str, str]  # by file name; that of labels.npz covers its other arrays
    reviewed: str = ""  # a digest of the points, if a person has checked or corrected any label
    job: dict[str, str] = field(default_factory=dict)  # what a batch needs to know that this result is finished
    points: str = ""  # a digest of the points
    edits: str | None = None  # the journal's key of the edits that it holds, if an `Editor` saved it
    vocabulary: list[str] | None = None  # the one chosen in that editor
    source: str = ""  # the scan's file, relative to the folder, so that no export replaces it
    cloud_size: int = 0  # bytes of labelled.ply
    cloud_header: str = ""  # a digest of its header


@dataclass(frozen=True, eq=False)
class Basis:
    """What an edited result was made from."""

    automatic: Labels
    edits: str  # the journal's key
    vocabulary: list[str] | None
    cloud: str  # the digest of a changed labelled.ply that the result has taken in, and so may replace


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


def cut_short(folder: Path, record: Record | None) -> list[str]:
    """The names of the files that are empty, or end before they should."""

    def is_cut(name: str) -> bool:
        path = folder / name
        if not path.is_file() or (size := path.stat().st_size) == 0:
            return path.is_file()
        if name == LABELS:
            return not zipfile.is_zipfile(path)
        if name == CLOUD:  # another program may have removed rows, which its header would say
            return record is not None and size < record.cloud_size and _header_digest(path) in ("", record.cloud_header)
        with path.open("rb") as file:
            file.seek(max(size - 64, 0))
            return not re.search(_ENDINGS[name], file.read())

    return [name for name in FILES if is_cut(name)]


def _header_digest(cloud: Path) -> str:
    return hashlib.sha256(header).hexdigest()[:16] if (header := read_header(cloud)) else ""


def read_header(cloud: Path) -> bytes:
    """The header of a PLY file; empty if it has no end."""
    with cloud.open("rb") as file:
        start = file.read(1 << 14)
        if b"end_header" not in start:
            start += file.read(_HEADER_BYTES)
    header, end, _ = start.partition(b"end_header")
    return header if end else b""


def header_classes(header: bytes) -> list[str]:
    """The class names in the comments of a labelled PLY's header."""
    return re.findall(r"^comment class \d+ (.*?)\s*$", header.decode(errors="replace"), re.MULTILINE)


def is_complete(folder: Path, record: Record | None) -> bool:
    """Whether every file of the result is there, in its full length."""
    return all((folder / name).is_file() for name in FILES) and not cut_short(folder, record)


def finish_save(folder: Path) -> None:
    """Complete a save that was killed between two renames, and remove what killed saves have left behind."""
    if not any(folder.glob(STAGE_PATTERN)):
        return
    with locked(folder):
        for draft in folder.glob(STAGE_PATTERN):
            record = read_record(draft)
            moved = [name for name in FILES if not (draft / name).exists()]
            if record and moved and all(is_untouched(folder, name, record) for name in moved):
                try:
                    _rename_files(draft, folder)
                    draft.rmdir()
                except OSError as error:
                    raise SceneSegError(
                        f"The last save in {folder} was interrupted, and cannot be completed: {error.strerror}. "
                        "Copy the folder, with its hidden files, to a place that can be written to."
                    ) from error
        remove_abandoned(folder)


def _rename_files(draft: Path, folder: Path) -> None:
    for name in (CLOUD, OBJECTS, TABLE, PREVIEW, LABELS):  # the record goes last: until then, `finish_save` can go on
        if (draft / name).exists():
            (draft / name).replace(folder / name)


def check_folder(folder: Path, source: Path | None, *, overwrite: bool, reviewed: str = "", cloud: str = "") -> None:
    """Refuse a folder in which saving would replace the scan `source` or, unless `overwrite`, someone's work.

    Reviews of the points with the digest `reviewed` may be replaced, and so may a labelled.ply with the digest `cloud`.
    """
    finish_save(folder)
    _check_files(folder, source, overwrite, reviewed, cloud)


def _check_files(folder: Path, source: Path | None, overwrite: bool, reviewed: str, cloud: str) -> None:
    blocked = next((path for path in (folder, *folder.parents) if path.exists()), folder)
    if blocked.exists() and not blocked.is_dir():
        raise SceneSegError(f"{blocked} is a file, and a result needs a folder. Choose another name.")
    refuse_input((folder / name for name in FILES), source)
    for name in FILES:
        if (folder / name).is_dir():
            raise SceneSegError(f"{folder / name} is a folder, which is in the way. Choose another place.")
    if overwrite:
        return
    record = read_record(folder)
    taken_in = bool(cloud) and (folder / CLOUD).is_file() and file_digest(folder / CLOUD) == cloud
    for name in FILES:
        path = folder / name
        if not path.exists() or not path.stat().st_size or (name == CLOUD and taken_in):
            continue
        if not is_untouched(folder, name, record):
            cause = "was changed after it was saved" if record else "is not part of a result that sceneseg knows"
            cause = "is cut short" if record and name in cut_short(folder, record) else cause
            raise SceneSegError(f"{path} {cause}. {_ADVICE}")
    if record and record.reviewed not in ("", reviewed) and not taken_in:
        raise SceneSegError(f"{folder} holds labels that someone has reviewed. {_ADVICE}")


def save_folder(
    result: Labels, folder: Path, *, overwrite: bool, job: Mapping[str, str] | None = None, basis: Basis | None = None
) -> None:
    """Afterwards the folder loads as `result` or, given a `basis`, as that with the edits in force."""
    from sceneseg.io.pictures.preview import write as write_preview

    points = array_digest([result.scan.points])
    reviewed = points if review_flags(result).any() else ""
    replaceable = (points, basis.cloud) if basis else (reviewed, "")
    finish_save(folder)
    _check_files(folder, result.scan.source, overwrite, *replaceable)
    writers = {CLOUD: write_labelled, OBJECTS: write_json, TABLE: write_csv, PREVIEW: write_preview}
    with stage("Saving"), staging(folder) as draft:
        for name, write in writers.items():
            write(result, draft / name)
        arrays = _arrays(result, basis)
        record = Record(
            digests={name: file_digest(draft / name) for name in writers} | {LABELS: _digest(arrays)},
            reviewed=reviewed,
            job=dict(job or {}),
            points=points,
            edits=basis.edits if basis else None,
            vocabulary=basis.vocabulary if basis else None,
            source=_relative(result.scan.source, folder),
            cloud_size=(draft / CLOUD).stat().st_size,
            cloud_header=_header_digest(draft / CLOUD),
        )
        _write_npz(draft / LABELS, arrays | {"record": np.array(json.dumps(asdict(record)))})
        with locked(folder):
            _check_files(folder, result.scan.source, overwrite, *replaceable)  # again: writing may have taken long
            if basis is None:
                _settle_edits(result, Journal(folder, points, len(result.scan)), overwrite)
            _rename_files(draft, folder)


def _relative(path: Path | None, folder: Path) -> str:
    if path is None or path.resolve().anchor != folder.resolve().anchor:
        return ""
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _settle_edits(result: Labels, journal: Journal, overwrite: bool) -> None:
    """See to it that the folder's edits do not change a result that is saved by something other than their editor."""
    if journal.done:
        overlay = Overlay(result, journal.done)
        if not same_labels(overlay.result(), result):
            if not overwrite:
                raise SceneSegError(f"{journal.path} holds labels that someone has reviewed. {_ADVICE}")
            released = Change(np.flatnonzero(overlay.edited), reviewed=False, automatic=True)
            journal.record("edit", Edit("replace all edits by a new result", (released,)))
    if journal.done != journal.saved:
        journal.record("save")


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    return array_digest(arrays[name] for name in sorted(arrays) if name != "record")


def _label_arrays(labels: Labels) -> dict[str, np.ndarray | None]:
    objects = labels.objects
    embeddings = {item.id: item.embedding_at_hand for item in objects if item.embedding_at_hand is not None}
    return {
        "classes": np.array(labels.classes, str),
        "semantic": labels.semantic,
        "instance": labels.instance,
        "reviewed": labels.reviewed,
        "face_semantic": labels.face_semantic,
        "face_instance": labels.face_instance,
        "object_ids": np.array([item.id for item in objects], np.int32),
        "object_names": np.array([item.name for item in objects], str),
        "object_scores": np.array([item.score for item in objects], np.float64),
        "embedded_ids": np.array(list(embeddings), np.int32) if embeddings else None,
        "object_embeddings": np.array(list(embeddings.values())) if embeddings else None,
        "box_centers": np.reshape([item.box.center for item in objects], (-1, 3)),
        "box_sizes": np.reshape([item.box.size for item in objects], (-1, 3)),
        "box_axes": np.reshape([item.box.axes for item in objects], (-1, 3, 3)),
    }


def _arrays(result: Labels, basis: Basis | None) -> dict[str, np.ndarray]:
    scan, frame = result.scan, result.frame
    values = {
        "format_version": FORMAT_VERSION,
        **_label_arrays(result),
        **{AUTOMATIC + name: array for name, array in (_label_arrays(basis.automatic) if basis else {}).items()},
        "frame_origin": frame.origin,
        "frame_rotation": frame.rotation,
        "frame_scale": frame.scale,
        "frame_assumed": frame.assumed,
        "frame_estimated": frame.estimated,
        "frame_is_room": frame.is_room,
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
