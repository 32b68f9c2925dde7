"""Record3D's `.r3d` archive, and its "EXR + JPG sequence" export. The poses are ARKit's, and depth is in metres."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sceneseg.core.errors import require
from sceneseg.io.captures.capture import OPENGL, Capture, Still, poses_from
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError


@dataclass(frozen=True)
class _Packed(File):
    """Bare pixels, compressed with Apple's LZFSE. Old versions state no size, but it has the photo's shape."""

    kind: str
    aspect: float  # width over height

    def open(self) -> Image.Image:
        values = np.frombuffer(require("lzfse", "formats").decompress(self.content()), self.kind)
        return Image.fromarray(values.reshape(round(np.sqrt(len(values) / self.aspect)), -1))


def _metadata(path: Path) -> Path | None:
    return text.find_file(path, "metadata", "metadata.json")


def matches(path: Path) -> bool:
    file = _metadata(path)
    has_images = (path / "rgbd").is_dir() or (path / "rgb").is_dir()
    return file is not None and has_images and '"K"' in text.read_text(file)


def read(path: Path) -> Capture:
    settings = text.read_json(_metadata(path) or path)
    if not settings.get("poses"):
        raise FormatError("it has no camera poses. Record with the LiDAR camera at the back of the phone.")
    values = np.array(settings["poses"], np.float64).reshape(-1, 7)  # qx qy qz qw tx ty tz
    width, height = int(settings["w"]), int(settings["h"])
    shared = [settings["K"][i] for i in (0, 4, 6, 7)]  # fx, fy, cx and cy of a column-major matrix
    own = settings.get("perFrameIntrinsicCoeffs") or ()
    aspect = settings.get("dw", width) / settings.get("dh", height)
    is_packed = (path / "rgbd").is_dir()
    require("lzfse" if is_packed else "OpenEXR", "formats")
    frames = []
    for index, pose in enumerate(poses_from(values[:, 4:], values[:, :4]) @ OPENGL):
        fx, fy, cx, cy = own[index] if index < len(own) else shared
        lens = Lens(fx, fy, cx, cy, width, height)
        if is_packed:
            depth = _Packed(path / f"rgbd/{index}.depth", "<f4", aspect)
            confidence = _Packed(path / f"rgbd/{index}.conf", "u1", aspect)
            frames.append(Still(pose, lens, File(path / f"rgbd/{index}.jpg"), depth, confidence=confidence))
        else:
            frames.append(Still(pose, lens, File(path / f"rgb/{index}.jpg"), File(path / f"depth/{index}.exr")))
    return Capture(path, "Record3D", tuple(frames), depth_unit=1.0, opengl=True, up="y")
