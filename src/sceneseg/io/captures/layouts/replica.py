"""Replica as NICE-SLAM rendered it: `results/` and `traj.txt`, with `cam_params.json` beside the rooms."""

from pathlib import Path

from sceneseg.io.captures.capture import Capture, Still
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError

_CAMERA = {"fx": 600.0, "fy": 600.0, "cx": 599.5, "cy": 339.5, "w": 1200, "h": 680, "scale": 6553.5}


def matches(path: Path) -> bool:
    return (path / "traj.txt").is_file() and (path / "results").is_dir()


def read(path: Path) -> Capture:
    numbers = text.read_numbers(path / "traj.txt")
    if len(numbers) % 16:
        raise FormatError("traj.txt should hold 16 numbers for each frame, and is cut short.")
    given = text.find_file(path, "cam_params.json", "../cam_params.json")
    camera = _CAMERA | (text.read_json(given)["camera"] if given else {})
    lens = Lens(camera["fx"], camera["fy"], camera["cx"], camera["cy"], int(camera["w"]), int(camera["h"]))
    frames = tuple(
        Still(pose, lens, File(path / f"results/frame{index:06}.jpg"), File(path / f"results/depth{index:06}.png"))
        for index, pose in enumerate(numbers.reshape(-1, 4, 4))
    )
    mesh = path.resolve().with_name(f"{path.resolve().name}_mesh.ply")
    return Capture(path, "Replica", frames, 1 / camera["scale"], scan=mesh if mesh.is_file() else None)
