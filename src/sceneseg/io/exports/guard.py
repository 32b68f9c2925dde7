"""Knowing the user's scan by its content, because a saved result may not know where it came from."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from sceneseg.core.errors import SceneSegError
from sceneseg.core.scan import Scan
from sceneseg.io.ply import FORMAT_COMMENT
from sceneseg.io.read import read_scan

# What the start of an export holds, for the formats in which scans come too.
_LAS_RECORD = b"sceneseg".ljust(16, b"\0") + b"\1\0"
_MARKS = {".ply": FORMAT_COMMENT.encode(), ".las": _LAS_RECORD, ".laz": _LAS_RECORD, ".glb": b'"format_version"'}
_MARKS |= {".csv": b"id,name,score,points,", ".npz": b"embeddings.npy"}
_HEAD = 1 << 20  # bytes
_SAMPLE = 500


def refuse_scan(target: Path, scan: Scan) -> None:
    """Refuse an existing file that no export wrote, and that has the points of `scan`, or as many."""
    if (mark := _MARKS.get(target.suffix.lower())) is None:
        return
    with target.open("rb") as file:
        if mark in file.read(_HEAD):
            return
    try:
        found = read_scan(target)
    except SceneSegError:
        return
    if len(found) == len(scan) or _has_points_of(found, scan):  # rows may have been moved, or removed, in an editor
        raise SceneSegError(f"{target} is the scan itself, which is never replaced. Write somewhere else.")


def _has_points_of(found: Scan, scan: Scan) -> bool:
    sample, points = scan.points[:: len(scan) // _SAMPLE + 1], found.points
    sample, points = sample[np.isfinite(sample).all(1)], points[np.isfinite(points).all(1)]
    if not len(sample) or not len(points):
        return False
    distances = KDTree(points, balanced_tree=False).query(sample)[0]
    return bool(np.median(distances) <= 1e-5 * np.ptp(sample, axis=0).max())
