"""The photos inside an E57 file. A pinhole camera has OpenGL's axes; a panorama is cut into views around its z axis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from sceneseg.io.captures.capture import OPENGL, Capture, Still
from sceneseg.io.captures.lens import Lens, warp
from sceneseg.io.captures.sources import Source
from sceneseg.io.formats.e57 import calibrated_images, open_e57, read_pose, read_value
from sceneseg.io.mesh import open_image

_VIEWS = 6  # of a panorama; each spans a right angle, so that they overlap
_TILT = np.radians(15)  # downward, as a tripod stands above most things
_SIDES = 256, 1024  # pixels, of a view


@dataclass(frozen=True)
class _Blob(Source):
    path: Path
    index: int
    projection: str

    def content(self) -> bytes:
        with open_e57(self.path) as file:
            node = file.root["images2D"][self.index][self.projection]
            blob = node["jpegImage" if node.isDefined("jpegImage") else "pngImage"]
            data = np.empty(min(blob.byteCount(), self.path.stat().st_size), np.uint8)
            blob.read(data, 0, len(data))
        return data.tobytes()

    def open(self) -> Image.Image:
        return open_image(self.content())


@dataclass(frozen=True)
class _Panorama:
    """A ray of azimuth a and elevation e is at x = width / 2 - a / across, and at y = middle - f(e) / upward.

    f is the angle itself on a sphere, and its tangent on a cylinder.
    """

    image: _Blob
    width: float
    height: float
    across: float  # radians for a pixel
    upward: float
    middle: float
    is_cylinder: bool


@dataclass(frozen=True)
class _View(Source):
    panorama: _Panorama
    azimuth: float
    side: int

    def content(self) -> bytes:
        return self.panorama.image.content()

    def open(self) -> Image.Image:
        whole, image = self.panorama, self.panorama.image.open()
        shrink = min(1, self.side / 2 * whole.across)  # to the pixels that the view has for a radian
        image.draft("RGB", (round(whole.width * shrink), round(whole.height * shrink)))
        image = image.convert("RGB")
        scale, centre = np.divide(image.size, (whole.width, whole.height)), self.azimuth
        if whole.width * whole.across > 0.99 * 2 * np.pi:  # turned, so that no view holds the seam
            shift = round(self.azimuth / whole.across * scale[0])
            image, centre = ImageChops.offset(image, shift, 0), self.azimuth - shift * whole.across / scale[0]

        def source(columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rays = np.dstack([2 * columns / self.side - 1, 2 * rows / self.side - 1, np.ones_like(rows)])
            x, y, z = np.moveaxis(rays @ _view_axes(0).T, 2, 0)
            rise = z / np.hypot(x, y)
            u = whole.width / 2 - (centre + np.arctan2(y, x)) / whole.across
            v = whole.middle - (rise if whole.is_cylinder else np.arctan(rise)) / whole.upward
            return u * scale[0], v * scale[1]

        return warp(image, (self.side, self.side), source, 32, Image.Resampling.BILINEAR)


def _view_axes(azimuth: float) -> np.ndarray:
    """[3, 3]: a view's right, down and forward, as columns in the panorama's axes."""
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    forward = np.array([np.cos(azimuth) * np.cos(_TILT), np.sin(azimuth) * np.cos(_TILT), -np.sin(_TILT)])
    return np.column_stack([right, np.cross(forward, right), forward])


def matches(path: Path) -> bool:
    return path.suffix.lower() == ".e57" and path.is_file()


def _stills(image: _Blob, entry: Any) -> list[Still]:
    pose, node = np.eye(4), entry[image.projection]
    pose[:3, :3], pose[:3, 3] = read_pose(entry)
    width, height = read_value(node, "imageWidth", 0), read_value(node, "imageHeight", 0)
    across, upward = read_value(node, "pixelWidth", 0), read_value(node, "pixelHeight", 0)
    middle = read_value(node, "principalPointY", height / 2)
    if not min(width, height, across, upward) > 0:
        return []
    if image.projection.startswith("pinhole"):
        focal, cx = read_value(node, "focalLength", 0), read_value(node, "principalPointX", width / 2)
        lens = Lens(focal / across, focal / upward, cx - 0.5, middle - 0.5, int(width), int(height))
        return [Still(pose @ OPENGL, lens, image)]
    is_cylinder = image.projection.startswith("cylindrical")
    panorama = _Panorama(image, width, height, across, upward / read_value(node, "radius", 1), middle, is_cylinder)
    side = int(np.clip(2 / across, *_SIDES))
    lens, stills = Lens(side / 2, side / 2, (side - 1) / 2, (side - 1) / 2, side, side), []
    for azimuth in 2 * np.pi * (np.arange(_VIEWS) / _VIEWS - 0.5):
        if abs(azimuth) <= 1.01 * width * across / 2:
            turned = pose.copy()
            turned[:3, :3] = pose[:3, :3] @ _view_axes(azimuth)
            stills.append(Still(turned, lens, _View(panorama, float(azimuth), side)))
    return stills


def read(path: Path) -> Capture:
    frames = []
    with open_e57(path) as file:
        for index, projection in calibrated_images(file).items():
            frames += _stills(_Blob(path, index, projection), file.root["images2D"][index])
    return Capture(path, "E57", tuple(frames), up="z", scan=path)
