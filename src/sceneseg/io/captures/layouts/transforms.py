"""`transforms.json`, as nerfstudio, Instant NGP and the original NeRF write it. Cameras have OpenGL's axes."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, OPENGL, Capture, Still, first_size, square_pose
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError
from sceneseg.io.mesh import find_beside

_MODELS = ("OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")
_ENDINGS = ("", ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG")  # NeRF and Instant NGP leave out the extension
_PACKED = ("k1", "k2", "k3", "k4", "p1", "p2")  # the order of nerfstudio's `distortion_params`


def _file(path: Path) -> Path | None:
    if path.suffix == ".json" and path.is_file():
        return path
    return text.find_file(path, "transforms.json", "transforms_train.json")


def matches(path: Path) -> bool:
    return _file(path) is not None


def _image(owner: Path, name: str | None) -> File | None:
    """The name may be a path on the machine that wrote it."""
    if not name:
        return None
    given = owner.parent / name.replace("\\", "/")
    paths = (given.parent / f"{given.name}{ending}" for ending in _ENDINGS)
    return File(next((path for path in paths if path.is_file()), None) or find_beside(owner, name) or given)


def _lens(settings: dict, stored_size: Callable[[], tuple[int, int]]) -> Lens:
    """Pixel centres lie at halves here."""
    model = settings.get("camera_model", "OPENCV_FISHEYE" if settings.get("is_fisheye") else "OPENCV")
    if model not in _MODELS:
        raise FormatError(f"its camera model {model!r} is not supported. Convert the images to perspective ones.")
    if "fl_x" not in settings and "camera_angle_x" not in settings:
        raise FormatError("it gives neither fl_x nor camera_angle_x, so the focal length is unknown.")
    width, height = (int(settings["w"]), int(settings["h"])) if "w" in settings else stored_size()
    fx = settings.get("fl_x") or width / 2 / np.tan(settings["camera_angle_x"] / 2)
    fy = height / 2 / np.tan(settings["camera_angle_y"] / 2) if "camera_angle_y" in settings else fx
    cx, cy = settings.get("cx", width / 2) - 0.5, settings.get("cy", height / 2) - 0.5
    fisheye = model == "OPENCV_FISHEYE"
    terms = settings | dict(zip(_PACKED, settings.get("distortion_params", ()), strict=False))
    distortion = tuple(terms.get(k, 0.0) for k in ("k1 k2 k3 k4" if fisheye else "k1 k2 p1 p2 k3").split())
    return Lens(fx, settings.get("fl_y", fy), cx, cy, width, height, distortion, fisheye)


def read(path: Path) -> Capture:
    path = _file(path) or path
    settings = text.read_json(path)
    if "frames" not in settings:
        raise FormatError(f"{path.name} has no list of frames.")
    entries = sorted(settings["frames"], key=lambda entry: entry.get("file_path", ""))
    colors = [_image(path, entry.get("file_path")) for entry in entries]
    stored_size = cache(lambda: first_size(colors) or (1, 1))
    frames = []
    for entry, color in zip(entries, colors, strict=True):
        pose = square_pose(entry["transform_matrix"]) @ OPENGL if "transform_matrix" in entry else NO_POSE
        depth = _image(path, entry.get("depth_file_path") or entry.get("depth_path"))
        frames.append(Still(pose, _lens(settings | entry, stored_size), color, depth))
    in_metres = any(isinstance(frame.depth, File) and frame.depth.path.suffix in (".npy", ".exr") for frame in frames)
    unit = settings.get("depth_unit_scale_factor", settings.get("integer_depth_scale", 1.0 if in_metres else 0.001))
    applied = settings.get("applied_transform")
    worlds = {"the inverse of applied_transform": np.linalg.inv(square_pose(applied))} if applied else {}
    cloud = find_beside(path, settings.get("ply_file_path", "sparse_pc.ply"))
    return Capture(path, "transforms.json", tuple(frames), unit, opengl=True, worlds=worlds, sparse_points=cloud)
