"""Polycam's raw data export: key frames with ARKit's poses, which have OpenGL's axes in a y-up world."""

from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, OPENGL, Capture, Still
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File


def _keyframes(path: Path) -> Path:
    return path if path.name == "keyframes" else path / "keyframes"


def matches(path: Path) -> bool:
    return any((_keyframes(path) / name).is_dir() for name in ("cameras", "corrected_cameras"))


def _still(folder: Path, prefix: str, path: Path) -> Still:
    try:
        camera = text.read_json(path)
        pose = np.array([*([camera[f"t_{i}{j}"] for j in range(4)] for i in range(3)), [0, 0, 0, 1]], np.float64)
        lens = Lens(camera["fx"], camera["fy"], camera["cx"], camera["cy"], camera["width"], camera["height"])
    except (ValueError, KeyError, TypeError):
        pose, lens = NO_POSE, Lens(1, 1, 0, 0, 1, 1)
    depth, confidence = (File(folder / name / f"{path.stem}.png") for name in ("depth", "confidence"))
    return Still(pose @ OPENGL, lens, File(folder / f"{prefix}images/{path.stem}.jpg"), depth, confidence=confidence)


def read(path: Path) -> Capture:
    folder = _keyframes(path)
    prefix = "corrected_" if all((folder / f"corrected_{name}").is_dir() for name in ("cameras", "images")) else ""
    cameras = sorted((folder / f"{prefix}cameras").glob("[!.]*.json"), key=lambda file: (len(file.name), file.name))
    info = text.find_file(folder.parent, "mesh_info.json")
    alignment = text.read_json(info).get("alignmentTransform") if info else None
    worlds = {"alignmentTransform of mesh_info.json": np.reshape(alignment, (4, 4)).T} if alignment else {}
    frames = tuple(_still(folder, prefix, camera) for camera in cameras)
    return Capture(
        path, "Polycam", frames, opengl=True, up="y", worlds=worlds, scan=text.find_file(folder.parent, "raw.glb")
    )
