"""`transforms.json`, as nerfstudio, Instant NGP and the original NeRF write it. Cameras have OpenGL's axes."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, OPENGL, Capture, Still, first_size
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError

_MODELS = ("OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")


def _file(path: Path) -> Path | None:
    if path.suffix == ".json" and path.is_file():
        return path
    return text.find_file(path, "transforms.json", "transforms_train.json")


def matches(path: Path) -> bool:
    return _file(path) is not None


def _image(folder: Path, name: str | None) -> File | None:
    if not name:
        return None
    path = folder / name.replace("\\", "/")
    return File(path if path.suffix else path.with_suffix(".png"))


def _lens(settings: dict, stored_size: Callable[[], tuple[int, int]]) -> Lens:
    """Pixel centres lie at halves here."""
    model = settings.get("camera_model", "OPENCV_FISHEYE" if settings.get("is_fisheye") else "OPENCV")
    if model not in _MODELS:
        raise FormatError(f"its camera model {model!r} is not supported. Convert the images to perspective ones.")
    if "fl_x" not in settings and "camera_angle_x" not in settings:
        raise FormatError("it gives neither fl_x nor camera_angle_x, so the focal length is unknown.")
    width, height = (int(settings["w"]), int(settings["h"])) if "w" in settings else stored_size()
    fx = settings.get("fl_x") or width / 2 / np.tan(settings["camera_angle_x"] / 2)
    cx, cy = settings.get("cx", width / 2) - 0.5, settings.get("cy", height / 2) - 0.5
    fisheye = model == "OPENCV_FISHEYE"
    distortion = tuple(settings.get(k, 0.0) for k in ("k1 k2 k3 k4" if fisheye else "k1 k2 p1 p2 k3").split())
    return Lens(fx, settings.get("fl_y", fx), cx, cy, width, height, distortion, fisheye)


def _square(rows: list) -> np.ndarray:
    return np.vstack([np.array(rows, np.float64), [0, 0, 0, 1]])[:4]


def read(path: Path) -> Capture:
    path = _file(path) or path
    settings = text.read_json(path)
    if "frames" not in settings:
        raise FormatError(f"{path.name} has no list of frames.")
    entries = sorted(settings["frames"], key=lambda entry: entry.get("file_path", ""))
    colors = [_image(path.parent, entry.get("file_path")) for entry in entries]
    stored_size = cache(lambda: first_size(colors) or (1, 1))
    frames = []
    for entry, color in zip(entries, colors, strict=True):
        pose = _square(entry["transform_matrix"]) @ OPENGL if "transform_matrix" in entry else NO_POSE
        depth = _image(path.parent, entry.get("depth_file_path") or entry.get("depth_path"))
        frames.append(Still(pose, _lens(settings | entry, stored_size), color, depth))
    in_metres = any(isinstance(frame.depth, File) and frame.depth.path.suffix == ".npy" for frame in frames)
    unit = settings.get("depth_unit_scale_factor", settings.get("integer_depth_scale", 1.0 if in_metres else 0.001))
    applied = settings.get("applied_transform")
    worlds = {"the inverse of applied_transform": np.linalg.inv(_square(applied))} if applied else {}
    return Capture(path, "transforms.json", tuple(frames), unit, opengl=True, worlds=worlds)
