"""TUM RGB-D: lists of colour images, depth images and poses, matched by time."""

from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, Capture, Still, first_size, poses_from
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File

# The benchmark's calibrations, by camera; the last is the one that it recommends for any other Kinect.
_CAMERAS = {
    "freiburg1": (517.3, 516.5, 318.6, 255.3),
    "freiburg2": (520.9, 521.0, 325.1, 249.7),
    "freiburg3": (535.4, 539.2, 320.1, 247.6),
    "": (525.0, 525.0, 319.5, 239.5),
}
_TOLERANCE = 0.04  # seconds


def matches(path: Path) -> bool:
    return (path / "rgb.txt").is_file()


def _nearest(rows: list[list[str]], times: np.ndarray) -> np.ndarray:
    """The row that is nearest each time; -1 if none is near."""
    return text.nearest(np.array([row[0] for row in rows], np.float64), times, _TOLERANCE)


def _camera_name(path: Path) -> str:
    clues = text.read_text(path / "rgb.txt")[:300] + path.resolve().name
    return next(name for name in _CAMERAS if name in clues)


def _lens(path: Path, size: tuple[int, int]) -> Lens:
    if given := text.find_file(path, "intrinsic*.txt", "calibration.txt"):
        return Lens.from_matrix(text.read_intrinsics(given), size)
    return Lens(*_CAMERAS[_camera_name(path)], 640, 480)


def read(path: Path) -> Capture:
    listed, track = text.read_rows(path / "rgb.txt"), text.read_rows(path / "groundtruth.txt")
    depth_rows = text.read_rows(path / "depth.txt") if (path / "depth.txt").is_file() else []
    times = np.array([row[0] for row in listed], np.float64)
    colors = [File(path / row[1]) for row in listed]
    depths = [*(File(path / row[1]) for row in depth_rows), None]
    track = [row for row in track if len(row) == 8]
    values = np.array(track, np.float64).reshape(-1, 8)
    poses = [*poses_from(values[:, 1:4], values[:, 4:]), NO_POSE]
    lens = _lens(path, first_size(colors) or (640, 480))
    matched = zip(colors, _nearest(track, times), _nearest(depth_rows, times), strict=True)
    frames = tuple(Still(poses[pose], lens, color, depths[depth]) for color, pose, depth in matched)
    return Capture(path, "TUM RGB-D", frames, depth_unit=1 / 5000, up="z" if _camera_name(path) else None)
