"""3D Scanner App's "All data" export: ARKit's pose and depth for each frame, and a photo for some of them."""

from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, OPENGL, Capture, Still, first_size
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File

_CAMERAS = "frame_[0-9]*.json"
_USUAL_SIZE = 1920, 1440


def matches(path: Path) -> bool:
    first = text.find_file(path, _CAMERAS)
    return first is not None and "cameraPoseARFrame" in text.read_text(first)


def _still(path: Path, size: tuple[int, int]) -> Still:
    try:
        camera = text.read_json(path)
        pose = np.array(camera["cameraPoseARFrame"], np.float64).reshape(4, 4)
        lens = Lens.from_matrix(np.reshape(camera["intrinsics"], (3, 3)), size, _USUAL_SIZE)
    except (ValueError, KeyError, TypeError):
        pose, lens = NO_POSE, Lens(1, 1, 0, 0, 1, 1)
    depth, confidence = (File(path.with_name(f"{kind}_{path.stem[6:]}.png")) for kind in ("depth", "conf"))
    return Still(pose @ OPENGL, lens, File(path.with_suffix(".jpg")), depth, confidence=confidence)


def read(path: Path) -> Capture:
    cameras = sorted(path.glob(_CAMERAS))
    size = first_size(File(camera.with_suffix(".jpg")) for camera in cameras) or _USUAL_SIZE
    frames = tuple(_still(camera, size) for camera in cameras)
    has_depth = text.find_file(path, "depth_*.png") is not None  # without it, the bare mesh is all there is
    scan = text.find_file(path, "textured_output.obj", *(() if has_depth else ("export_refined.obj", "export.obj")))
    return Capture(path, "3D Scanner App", frames, opengl=True, up="y", scan=scan, all_depth=frames)
