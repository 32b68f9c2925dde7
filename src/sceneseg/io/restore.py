"""Reading a result folder back, also after its labelled.ply was edited in another program."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box
from sceneseg.core.scan import Scan, Texture
from sceneseg.io.columns import field_name
from sceneseg.io.folder import CLOUD, FORMAT_VERSION, LABELS, NPZ_ERRORS, is_untouched, read_record
from sceneseg.io.read import read_scan


def load_folder(folder: Path) -> dict[str, Any]:
    """The arguments of `Result.from_labels`."""
    path = folder / LABELS
    if not path.is_file():
        raise SceneSegError(
            f"{folder} is not a result: it has no {LABELS}. Give a folder that `sceneseg segment` wrote."
        )
    try:
        with path.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        if (version := int(arrays["format_version"])) != FORMAT_VERSION:
            raise SceneSegError(f"{path} has format version {version}, which needs a newer sceneseg.")
        return _restore(folder, arrays)
    except NPZ_ERRORS as error:
        raise SceneSegError(f"{path} is damaged or was not written by sceneseg. Segment the scan again.") from error


def _restore(folder: Path, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    record, scan = read_record(folder), read_scan(folder / CLOUD)
    fields = {field_name(name): values for name, values in scan.fields.items()}
    scan = replace(
        scan,
        source=None,  # the folder is the result's own, so saving may replace it
        fields={name: fields[name] for name in arrays["field_names"].tolist() if name in fields},
        viewpoints=arrays.get("viewpoints"),
        las_header=arrays["las_header"].tobytes() if "las_header" in arrays else None,
    )
    ids = arrays["object_ids"].tolist()
    origin, rotation, scale, assumed = (arrays[f"frame_{part}"] for part in ("origin", "rotation", "scale", "assumed"))
    restored = {
        "scan": scan,
        "frame": Frame(origin, rotation, float(scale), str(assumed)),
        "classes": arrays["classes"].tolist(),
        "scores": dict(zip(ids, arrays["object_scores"], strict=True)),
    }
    if not is_untouched(folder, CLOUD, record):
        return restored | _edited_labels(folder / CLOUD, fields, len(arrays["classes"]))
    restored |= {name: arrays[name] for name in ("semantic", "instance")}
    restored |= {"scan": _textured(scan, arrays), "reviewed": arrays.get("reviewed")}
    if is_untouched(folder, LABELS, record):  # else they may be stale, and follow from the labels again
        boxes = map(Box, arrays["box_centers"], arrays["box_sizes"], arrays["box_axes"])
        restored |= {name: arrays.get(name) for name in ("face_semantic", "face_instance")}
        restored |= {"names": dict(zip(ids, arrays["object_names"].tolist(), strict=True))}
        restored |= {"boxes": dict(zip(ids, boxes, strict=True))}
    return restored


def _textured(scan: Scan, arrays: Mapping[str, np.ndarray]) -> Scan:
    if "texture_uv" not in arrays:
        return scan
    count = sum(name.removeprefix("texture_").isdigit() for name in arrays)
    images = tuple(arrays[f"texture_{index}"] for index in range(count))
    return replace(scan, texture=Texture(images, arrays["texture_image"], arrays["texture_uv"]))


def _edited_labels(path: Path, fields: Mapping[str, np.ndarray], classes: int) -> dict[str, np.ndarray]:
    """Labels from the cloud's own fields, as its rows may have been moved or removed. Editors save them as floats."""
    labels = {}
    for name, limit in {"semantic": classes, "instance": 2**31, "reviewed": 2}.items():
        if name not in fields and name != "reviewed":
            raise SceneSegError(f"{path} was saved again without its scalar_{name} field. Save it with all its fields.")
        if name in fields:
            values = np.nan_to_num(fields[name].astype(np.float64), nan=-1).round()
            if not -1 <= values.min() <= values.max() < limit:
                raise SceneSegError(f"{path}: scalar_{name} has values outside -1 to {limit - 1}. Correct them.")
            labels[name] = values.astype(np.int32)
    return labels
