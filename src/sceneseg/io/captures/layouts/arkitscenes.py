"""ARKitScenes, raw or 3DOD: images named by their times, and a trajectory from world to camera with OpenCV's axes."""

from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import Capture, Still, invert, poses_from
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError

_TRACK = "lowres_wide.traj", "*_frames/lowres_wide.traj"
_TOLERANCE = 0.005  # seconds
_ENOUGH = 0.5  # of the poses must have a sharper photo, for those to be used


def matches(path: Path) -> bool:
    return text.find_file(path, *_TRACK) is not None


def _at(times: np.ndarray, folder: Path, suffix: str) -> list[Path | None]:
    """For each time, the file `<video>_<time>` that is near it."""
    files = sorted(folder.glob(f"[!.]*_*[0-9]{suffix}"))
    stamps = np.array([file.stem.rpartition("_")[2] for file in files], np.float64)
    return [files[index] if index >= 0 else None for index in text.nearest(stamps, times, _TOLERANCE)]


def _lens(path: Path) -> Lens:
    width, height, fx, fy, cx, cy = text.read_numbers(path).tolist()
    return Lens(fx, fy, cx, cy, int(width), int(height))


def read(path: Path) -> Capture:
    from scipy.spatial.transform import Rotation

    track = text.find_file(path, *_TRACK) or path
    numbers, folder = text.read_numbers(track), track.parent
    if len(numbers) % 7:
        raise FormatError(f"{track.name} should hold seven numbers for each frame, and is cut short.")
    values = numbers.reshape(-1, 7)
    times = values[:, 0]
    poses = invert(poses_from(values[:, 4:], Rotation.from_rotvec(values[:, 1:4]).as_quat()))
    streams = {name: _at(times, folder / name, ".png") for name in ("wide", "vga_wide", "lowres_wide")}
    found = {name: sum(map(bool, files)) for name, files in streams.items()}
    name = next(name for name, count in found.items() if count >= _ENOUGH * max(found.values()))
    lenses = _at(times, folder / f"{name}_intrinsics", ".pincam")
    if not any(lenses):
        name = name if found[name] else "lowres_wide"
        raise FormatError(f"it has no photos with intrinsics. Download {name} and {name}_intrinsics too.")
    others = (_at(times, folder / kind, ".png") for kind in ("lowres_depth", "confidence"))
    frames = tuple(
        Still(pose, _lens(lens), File(color), File(depth) if depth else None, confidence=File(sure) if sure else None)
        for pose, lens, color, depth, sure in zip(poses, lenses, streams[name], *others, strict=True)
        if lens and color
    )
    scan = text.find_file(path, "*_3dod_mesh.ply", "../*_3dod_mesh.ply")
    return Capture(path, "ARKitScenes", frames, up="z", scan=scan)
