"""Posed photos: naming from them, and fusing their depth. They are rendered from the usual scan."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg import analyze, read_scan
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.geometry.render import make_splats, render

FRAMES, SIDE, EYE = 36, 480, 1.5  # pixels; metres


def write_capture(workspace: Workspace) -> Path:
    """A turn about the middle of the room, in ScanNet's layout."""
    scan, folder = read_scan(workspace.scan_file()), workspace.new_folder()
    frame = find_frame(scan)
    surface, _ = prepare_surface(scan, frame, spacing=0.02)
    splats = make_splats(surface)
    for name in ("color", "depth", "pose"):
        (folder / name).mkdir()
    for number, angle in enumerate(np.linspace(0, 2 * np.pi, FRAMES, endpoint=False)):
        out = np.array([np.cos(angle), np.sin(angle), 0])
        camera = Camera.looking_at(0.3 * out + [0, 0, EYE], 2 * out + [0, 0, EYE / 2], 1.1, SIDE)
        view = render(splats, camera)
        depth = np.where(view.points >= 0, view.depth, 0)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = frame.rotation.T @ camera.pose[:3, :3], frame.to_file(camera.position)
        Image.fromarray(view.image()).save(folder / "color" / f"{number}.jpg")
        Image.fromarray((1000 * depth).astype(np.uint16)).save(folder / "depth" / f"{number}.png")
        np.savetxt(folder / "pose" / f"{number}.txt", pose)
    fx, fy, cx, cy = camera.intrinsics
    np.savetxt(folder / "intrinsic.txt", [[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    return folder


def run(workspace: Workspace, meter: Meter) -> None:
    frames = write_capture(workspace)
    options = {"frames": frames, "model": workspace.model, "device": workspace.device}
    meter.heading(f"A capture of {FRAMES} frames, in a new process")
    meter.first("file to objects named from photos", lambda: analyze(workspace.scan_file(), **options).segment())
    meter.first("analyze from depth frames alone", lambda: analyze(None, **options))
