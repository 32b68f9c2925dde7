"""Stray Scanner for iOS: a video, depth and confidence images, and poses with OpenCV's axes in a y-up world."""

import csv
from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import Capture, Still, poses_from
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File, Video, VideoFrame
from sceneseg.io.checks import FormatError

_POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")


def matches(path: Path) -> bool:
    return (path / "odometry.csv").is_file()


def read(path: Path) -> Capture:
    if not (path / "rgb.mp4").is_file():
        raise FormatError("its file rgb.mp4 is missing.")
    video = Video(path / "rgb.mp4")
    rows = list(csv.DictReader(text.read_text(path / "odometry.csv").splitlines(), skipinitialspace=True))
    values = np.array([[row[name] or "nan" for name in _POSE] for row in rows], np.float64).reshape(-1, 7)
    shared = text.read_intrinsics(path / "camera_matrix.csv")
    suffix = "npy" if text.find_file(path, "depth/*.npy") else "png"  # early releases stored arrays
    frames = []
    for place, (row, pose) in enumerate(zip(rows, poses_from(values[:, :3], values[:, 3:]), strict=True)):
        number = int(row["frame"] or place)
        matrix = text.camera_matrix(*(float(row[k]) for k in ("fx", "fy", "cx", "cy"))) if row.get("cy") else shared
        depth, confidence = File(path / f"depth/{number:06}.{suffix}"), File(path / f"confidence/{number:06}.png")
        lens = Lens.from_matrix(matrix, video.size)
        frames.append(Still(pose, lens, VideoFrame(video, number), depth, confidence=confidence))
    return Capture(path, "Stray Scanner", tuple(frames), up="y")
