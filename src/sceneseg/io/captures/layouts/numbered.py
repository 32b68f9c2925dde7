"""Numbered colour and depth images, side by side or in folders, with a pose file each or one Redwood `.log`.

That covers ScanNet's export and its flattened forms, 7-Scenes and 3DMatch, and Redwood and Open3D.
"""

import re
from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, Capture, Still, first_size
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError

_NAME = re.compile(r"(?:frame[-_]?)?(\d+)(?:[-_.](color|depth|pose))?\.(jpe?g|png|txt|npy)", re.IGNORECASE)
_FOLDERS = {"color": ("color", "rgb", "image", "images"), "depth": ("depth", "depths"), "pose": ("pose", "poses")}
_BY_SUFFIX = {"jpg": "color", "jpeg": "color", "png": "depth", "npy": "depth", "txt": "pose"}
_LOGS = ("trajectory.log", "scene/trajectory.log", "*.log")
_INTRINSICS = (
    "intrinsic/intrinsic_color.txt", "intrinsic*_color.txt", "intrinsic.txt", "intrinsics.txt", "*intrinsics.txt",
    "../camera-intrinsics.txt", "*intrinsic*.json", "camera*.json", "intrinsic/intrinsic_depth.txt",
)  # fmt: skip
# 7-Scenes publishes the depth camera's matrix. Its colour images are not registered to it, and have this focal length.
_KINECT_DEPTH, _KINECT_COLOR = text.camera_matrix(585, 585, 320, 240), text.camera_matrix(525, 525, 320, 240)


def _files(folder: Path) -> dict[str, dict[int, Path]]:
    """For colour, depth and pose: each frame number's file."""
    files: dict[str, dict[int, Path]] = {kind: {} for kind in _FOLDERS}
    places = [(folder / name, kind) for kind, names in _FOLDERS.items() for name in names if (folder / name).is_dir()]
    for place, kind in [(folder, ""), *places]:
        for path in sorted(place.iterdir(), key=str):
            if match := _NAME.fullmatch(path.name):
                number, label, suffix = match.groups()
                files[kind or (label or "").lower() or _BY_SUFFIX[suffix.lower()]][int(number)] = path
    return files


def matches(path: Path) -> bool:
    if not path.is_dir():
        return False
    files = _files(path)
    return bool(files["color"]) and bool(files["pose"] or _log(path))


def _log(folder: Path) -> Path | None:
    """A trajectory, not some program's log: it starts with three whole numbers."""
    log = text.find_file(folder, *_LOGS)
    return log if log and re.match(r"\s*-?\d+\s+-?\d+\s+-?[\d.]+\s", text.read_text(log)) else None


def _pose(path: Path | None) -> np.ndarray:
    try:
        numbers = text.read_numbers(path) if path else NO_POSE
        return np.append(numbers, [0, 0, 0, 1] if numbers.size == 12 else []).reshape(4, 4)
    except ValueError:
        return NO_POSE


def _logged_poses(log: Path, numbers: list[int]) -> list[np.ndarray]:
    """Each entry is three numbers and a matrix. They follow the images' order or, if some are gone, their numbers."""
    values = text.read_numbers(log)
    if len(values) % 19:
        raise FormatError(f"{log.name} should hold five lines for each frame, and is cut short.")
    poses = values.reshape(-1, 19)[:, 3:].reshape(-1, 4, 4)
    if len(poses) == len(numbers):
        return list(poses)
    first = int(numbers[0] > 0 and numbers[-1] == len(poses))
    return [poses[number - first] if number - first < len(poses) else NO_POSE for number in numbers]


def _lenses(folder: Path, colors: list[File | None], depths: list[File | None]) -> tuple[Lens, Lens | None]:
    color_size, depth_size = first_size(colors), first_size(depths)
    sizes = [size for size in (color_size, depth_size) if size]
    path = text.find_file(folder, *_INTRINSICS)
    matrix = text.read_intrinsics(path) if path else None
    seven_scenes = sizes == [(640, 480)] * 2 and any(color and ".color." in color.path.name for color in colors)
    if seven_scenes and (matrix is None or np.allclose(matrix, _KINECT_DEPTH)):
        return Lens.from_matrix(_KINECT_COLOR, *sizes), Lens.from_matrix(_KINECT_DEPTH, *sizes)
    if matrix is None:
        raise FormatError("it has no camera intrinsics. Put the 3x3 matrix, or fx fy cx cy, in intrinsic.txt.")
    own = text.find_file(folder, "intrinsic/intrinsic_depth.txt", "intrinsic*_depth.txt")
    depth_lens = Lens.from_matrix(text.read_intrinsics(own), *sizes[::-1]) if own else None
    return Lens.from_matrix(matrix, *sizes), depth_lens


def read(path: Path) -> Capture:
    files = _files(path)
    numbers = sorted({*files["color"], *files["depth"], *files["pose"]})
    log = None if files["pose"] else _log(path)
    poses = _logged_poses(log, numbers) if log else [_pose(files["pose"].get(number)) for number in numbers]
    colors, depths = ([File(files[k][n]) if n in files[k] else None for n in numbers] for k in ("color", "depth"))
    lens, depth_lens = _lenses(path, colors, depths)
    frames = (Still(pose, lens, c, d, depth_lens) for pose, c, d in zip(poses, colors, depths, strict=True))
    return Capture(path, "Redwood" if log else "numbered frames", tuple(frames), **text.scannet_extras(path))
