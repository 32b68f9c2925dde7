"""Reading a large PLY, saving its result and reading other formats, without any model."""

import numpy as np

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg import Result, read_scan
from sceneseg.core.frame import Frame
from sceneseg.io.ply import write_ply

COUNTS = (2_400_000, 30_000_000)
OBJECTS = 50


def run(workspace: Workspace, meter: Meter) -> None:
    for count in COUNTS:
        meter.heading(f"Files of {count:,} points")
        _time(workspace, meter, count)


def _time(workspace: Workspace, meter: Meter, count: int) -> None:
    """Copies of the usual scan on a square grid, with runs of rows for objects."""
    folder, room = workspace.new_folder(), read_scan(workspace.folder / "usual.ply")
    copies = -(-count // len(room))
    places = np.column_stack([*np.divmod(np.arange(copies), int(copies**0.5)), np.zeros(copies)])
    shifts = (places * np.ptp(room.points, axis=0)).astype(np.float32)
    columns = {
        name: (shifts[:, axis, None] + room.points[:, axis].astype(np.float32)).ravel()[:count]
        for axis, name in enumerate("xyz")
    }
    columns |= {name: np.resize(room.colors[:, axis], count) for axis, name in enumerate(("red", "green", "blue"))}
    instance = (np.arange(count) * OBJECTS // count).astype(np.int32)
    write_ply(folder / "scan.ply", columns)
    del columns
    scan = meter.first("read_scan, PLY", lambda: read_scan(folder / "scan.ply"))
    result = Result.from_labels(scan, Frame(np.zeros(3), np.eye(3), 1.0), ["box"], np.zeros_like(instance), instance)
    meter.first("save", lambda: result.save(folder / "out"))
    if count == min(COUNTS):
        result.export(folder / "scan.laz")
        np.savetxt(folder / "scan.xyz", np.hstack([scan.points, result.scan.colors]), "%.4f %.4f %.4f %d %d %d")
        meter.first("read_scan, LAZ", lambda: read_scan(folder / "scan.laz"))
        meter.first("read_scan, XYZ", lambda: read_scan(folder / "scan.xyz"))
