"""The files that the ScanNet benchmark's server takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sceneseg.evaluation.metrics import Detection

MASKS = "predicted_masks"


def write_submission(
    folder: Path, name: str, ids: Sequence[int], semantic: np.ndarray, detections: Sequence[Detection]
) -> None:
    """One scan's files under semantic/ and instance/. `ids` is the benchmark's number for each class."""
    for part in (folder / "semantic", folder / "instance" / MASKS):
        part.mkdir(parents=True, exist_ok=True)
    words = np.array([f"{number}\n" for number in (*ids, 0)], object)
    (folder / "semantic" / f"{name}.txt").write_text("".join(words[semantic]), newline="\n")
    lines = []
    for number, found in enumerate(detections):
        text = np.tile(np.frombuffer(b"0\n", np.uint8), (len(semantic), 1))
        text[found.rows, 0] = ord("1")
        text.tofile(folder / "instance" / MASKS / f"{name}_{number:03d}.txt")
        lines.append(f"{MASKS}/{name}_{number:03d}.txt {ids[found.label]} {found.score:.6g}\n")
    (folder / "instance" / f"{name}.txt").write_text("".join(lines), newline="\n")
