"""Reading a result folder back: the saved labels, the edits made since, and another program's changes to its cloud."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box
from sceneseg.core.scan import Scan, Texture
from sceneseg.core.vocabulary import spelling_key
from sceneseg.io.columns import LABEL_FIELDS, field_name
from sceneseg.io.folder import (
    AUTOMATIC,
    CLOUD,
    FORMAT_VERSION,
    LABELS,
    NPZ_ERRORS,
    OBJECTS,
    Record,
    cut_short,
    finish_save,
    header_classes,
    is_untouched,
    read_header,
    read_record,
)
from sceneseg.io.journal import Edit, Journal
from sceneseg.io.overlay import L, Overlay, as_changes, differing, review_flags
from sceneseg.io.read import read_scan
from sceneseg.io.writing import array_digest, file_digest, locked, printable

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Stored(Generic[L]):
    """The content of a result folder."""

    saved: L  # the labels at the last save
    under_edits: L | None  # the automatic labels, if they were saved too
    changed: L | None  # the labels in labelled.ply, if another program has saved it again
    record: Record
    cloud: str  # the digest of labelled.ply
    journal: Journal

    @cached_property
    def automatic(self) -> L:
        """The labels that the journal's edits lie on."""
        if self.under_edits is not None:
            return self.under_edits
        if not self.journal.saved:
            return self.saved
        # What the saved edits replaced is not known. Undoing one keeps its labels, and takes back the review.
        reviewed = review_flags(self.saved) & ~Overlay(self.saved, self.journal.saved).edited
        return replace(self.saved, reviewed=reviewed if reviewed.any() else None)

    @property
    def saved_key(self) -> str:
        """The journal's key of the edits that `saved` holds."""
        if self.under_edits is not None:
            return self.record.edits or ""
        return self.journal.saved[-1].key if self.journal.saved else ""

    def current(self) -> L:
        """The labels as they stand."""
        if self.journal.key == self.saved_key and self.changed is None:
            return self.saved
        overlay = Overlay(self.automatic, self.journal.done)
        if edit := self.outside_edit(self.journal, overlay):
            overlay.follow([*self.journal.done, edit])
        return overlay.result()

    def outside_edit(self, journal: Journal, overlay: Overlay) -> Edit | None:
        """What another program has changed in labelled.ply, as the next edit; None if `journal` has it already."""
        save = self.record.digests.get(LABELS, "")[:16]
        source = f"{save}:{self.cloud[:16]}"
        if self.changed is None or source in journal.sources:
            return None
        before = Overlay(self.saved, [edit for edit in journal.done if edit.source.startswith(f"{save}:")]).result()
        relabelled, flags = differing(before, self.changed), review_flags(self.changed)
        changed = relabelled | (flags != review_flags(before))
        if not changed.any():
            return None
        if flags.any():  # in a result without reviews all rows count alike, and must go on doing so
            flags = flags | differing(self.saved, self.changed)
        # An edit names all the rows of an object, so the unchanged rows of the objects that it touches are restated.
        now = overlay.result()
        touched = np.union1d(now.instance[changed], self.changed.instance[changed])
        restated = np.isin(now.instance, touched[touched >= 0]) & ~changed
        changes = as_changes(now, np.flatnonzero(restated))
        changes += as_changes(replace(self.changed, reviewed=flags), np.flatnonzero(changed))
        return Edit(f"change {changed.sum():,} points in {CLOUD}", tuple(changes), source)


def load_folder(folder: Path, build: Callable[..., L]) -> L:
    """The folder's current labels. `build` is `Result.from_labels`."""
    return read_folder(folder, build).current()


def read_folder(folder: Path, build: Callable[..., L]) -> Stored[L]:
    finish_save(folder)
    path = folder / LABELS
    if not path.is_file():
        raise SceneSegError(
            f"{folder} is not a result: it has no {LABELS}. Give a folder that `sceneseg segment` wrote."
        )
    try:
        with locked(folder):  # no save may replace one file after another has been read
            with path.open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
            if (version := int(arrays["format_version"])) != FORMAT_VERSION:
                raise SceneSegError(f"{path} has format version {version}, which needs a newer sceneseg.")
            return _restore(folder, arrays, build)
    except NPZ_ERRORS as error:
        raise SceneSegError(f"{path} is damaged or was not written by sceneseg. Segment the scan again.") from error


def _restore(folder: Path, arrays: Arrays, build: Callable[..., L]) -> Stored[L]:
    record = read_record(folder) or Record({})
    cut = cut_short(folder, record)
    if CLOUD in cut:
        raise SceneSegError(f"{folder / CLOUD} is cut short. Copy it again, or segment the scan again.")
    scan, cloud = read_scan(folder / CLOUD), file_digest(folder / CLOUD)
    notes = tuple(f"{folder / name} is cut short; saving the result with --overwrite writes it again" for name in cut)
    source = (folder / record.source).resolve()
    untouched = cloud == record.digests.get(CLOUD)
    fields = {field_name(name): values for name, values in scan.fields.items()}
    kept = arrays["field_names"].tolist() if untouched else [name for name in fields if name not in LABEL_FIELDS]
    scan = replace(
        scan,
        source=source if source.is_file() else None,
        fields={name: fields[name] for name in kept if name in fields},
        viewpoints=arrays.get("viewpoints"),
        las_header=arrays["las_header"].tobytes() if "las_header" in arrays else None,
        notes=scan.notes + notes,
    )
    journal, frame = Journal(folder, array_digest([scan.points]), len(scan)), _frame(arrays)
    same_rows = untouched or journal.digest in (record.points, record.reviewed) or bool(journal.done)
    same_rows &= untouched or record.points in ("", journal.digest)
    scan = _textured(scan, arrays) if same_rows else scan
    changed = None if untouched else build(scan, frame, **_changed_labels(folder, fields, arrays))
    if changed is not None and not same_rows:
        _refuse_later_edits(folder, record, len(arrays["semantic"]))
        return Stored(changed, None, None, record, cloud, journal)
    exact = is_untouched(folder, LABELS, record)
    saved = build(scan, frame, **_labels(arrays, "", exact))
    has_edits = exact and record.edits in journal.keys  # else the file of edits has gone, and `saved` is all there is
    automatic = build(scan, frame, **_labels(arrays, AUTOMATIC, exact)) if has_edits else None
    return Stored(saved, automatic, changed, record, cloud, journal)


def _frame(arrays: Arrays) -> Frame:
    parts = {name.removeprefix("frame_"): value for name, value in arrays.items() if name.startswith("frame_")}
    return Frame(**{name: value if value.ndim else value.item() for name, value in parts.items()})  # type: ignore[arg-type]


def _labels(arrays: Arrays, prefix: str, exact: bool) -> dict:
    """Arguments of `build`. Unless the arrays are `exact`ly as saved, names and boxes follow from the labels again."""
    own = {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}
    ids = own["object_ids"].tolist()
    labels = {
        "classes": own["classes"].tolist(),
        "semantic": own["semantic"],
        "instance": own["instance"],
        "reviewed": own.get("reviewed"),
        "scores": dict(zip(ids, own["object_scores"], strict=True)),
    }
    if exact:
        boxes = map(Box, own["box_centers"], own["box_sizes"], own["box_axes"])
        labels |= {name: own.get(name) for name in ("face_semantic", "face_instance")}
        labels |= {"names": dict(zip(ids, own["object_names"].tolist(), strict=True))}
        labels |= {"boxes": dict(zip(ids, boxes, strict=True))}
        if "embedded_ids" in own:
            labels |= {"embeddings": dict(zip(own["embedded_ids"].tolist(), own["object_embeddings"], strict=True))}
    return labels


def _textured(scan: Scan, arrays: Arrays) -> Scan:
    if "texture_uv" not in arrays or scan.faces is None or len(scan.faces) != len(arrays["texture_uv"]):
        return scan
    count = sum(name.removeprefix("texture_").isdigit() for name in arrays)
    images = tuple(arrays[f"texture_{index}"] for index in range(count))
    return replace(scan, texture=Texture(images, arrays["texture_image"], arrays["texture_uv"]))


def _refuse_later_edits(folder: Path, record: Record, count: int) -> None:
    """Edits name rows, so they cannot be carried over to a cloud whose rows were moved or removed."""
    if digest := record.points or record.reviewed:
        journal = Journal(folder, digest, count)
        if journal.done != journal.saved if record.edits is None else journal.key not in ("", record.edits):
            raise SceneSegError(
                f"{folder / CLOUD} was saved again with other rows, and {journal.path} has edits that it lacks. "
                "To keep the edits, put the earlier cloud back. To keep this cloud, move that file of edits away."
            )


def _changed_labels(folder: Path, fields: Arrays, arrays: Arrays) -> dict:
    """Arguments of `build`, from the cloud's own fields. Other programs save them as floats."""
    path, classes = folder / CLOUD, _changed_classes(folder, arrays["classes"].tolist())
    labels = {"classes": classes, "scores": _labels(arrays, "", exact=False)["scores"]}
    for name, limit in {"semantic": len(classes), "instance": 2**31, "reviewed": 2}.items():
        if name not in fields and name != "reviewed":
            raise SceneSegError(f"{path} was saved again without its scalar_{name} field. Save it with all its fields.")
        if name in fields:
            values = np.nan_to_num(fields[name].astype(np.float64), nan=-1).round()
            if not -1 <= values.min() <= values.max() < limit:
                raise SceneSegError(f"{path}: scalar_{name} has values outside -1 to {limit - 1}. Correct them.")
            labels[name] = values.astype(np.int32)
    return labels


def _changed_classes(folder: Path, saved: list[str]) -> list[str]:
    """The saved classes, and any that were added to objects.json. A cloud that lists others is of another result."""
    listed = header_classes(read_header(folder / CLOUD))
    if any(spelling_key(a) != spelling_key(printable(b)) for a, b in zip(listed, saved, strict=False)):
        raise SceneSegError(
            f"{folder / CLOUD} has other classes than {LABELS}, so they are parts of different results. "
            "Copy the result again, or segment the scan again."
        )
    try:
        return saved + [str(name) for name in json.loads((folder / OBJECTS).read_bytes())["classes"][len(saved) :]]
    except (OSError, ValueError, KeyError, TypeError):
        return saved
