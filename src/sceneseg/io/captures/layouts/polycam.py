"""Polycam's raw data export: key frames with ARKit's poses, which have OpenGL's axes in a y-up world."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import NO_POSE, OPENGL, Capture, Still, invert, square_pose
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File


def _keyframes(path: Path) -> Path:
    return path if path.name == "keyframes" else path / "keyframes"


def matches(path: Path) -> bool:
    return any((_keyframes(path) / name).is_dir() for name in ("cameras", "corrected_cameras"))


def _still(folder: Path, prefix: str, name: str) -> Still:
    try:
        camera = text.read_json(folder / f"{prefix}cameras/{name}.json")
        pose = square_pose([[camera[f"t_{i}{j}"] for j in range(4)] for i in range(3)])
        lens = Lens(camera["fx"], camera["fy"], camera["cx"], camera["cy"], camera["width"], camera["height"])
    except (ValueError, KeyError, TypeError):
        pose, lens = NO_POSE, Lens(1, 1, 0, 0, 1, 1)
    depth, confidence = (File(folder / kind / f"{name}.png") for kind in ("depth", "confidence"))
    return Still(pose @ OPENGL, lens, File(folder / f"{prefix}images/{name}.jpg"), depth, confidence=confidence)


def _corrected(raw: list[Still], corrected: list[Still]) -> tuple[Still, ...]:
    """The corrected frames. One that has no such copy takes the correction of the nearest that has."""
    is_posed = [np.isfinite(still.pose).all() for still in corrected]
    both = np.flatnonzero([posed and np.isfinite(still.pose).all() for posed, still in zip(is_posed, raw, strict=True)])
    frames = []
    for index, (still, better) in enumerate(zip(raw, corrected, strict=True)):
        if is_posed[index] and better.color is not None and better.color.exists():
            still = better
        elif len(both):
            near = both[np.abs(both - index).argmin()]
            still = replace(still, pose=corrected[near].pose @ invert(raw[near].pose[None])[0] @ still.pose)
        frames.append(still)
    return tuple(frames)


def read(path: Path) -> Capture:
    folder = _keyframes(path)
    cameras = [*(folder / "cameras").glob("[!.]*.json"), *(folder / "corrected_cameras").glob("[!.]*.json")]
    names = sorted({camera.stem for camera in cameras}, key=lambda name: (len(name), name))
    info = text.find_file(folder.parent, "mesh_info.json")
    alignment = text.read_json(info).get("alignmentTransform") if info else None
    worlds = {"alignmentTransform of mesh_info.json": np.reshape(alignment, (4, 4)).T} if alignment else {}
    raw = [_still(folder, "", name) for name in names]
    frames = _corrected(raw, [_still(folder, "corrected_", name) for name in names])
    scan = text.find_file(folder.parent, "raw.glb")
    return Capture(path, "Polycam", frames, opengl=True, up="y", worlds=worlds, scan=scan)
