"""Lenses, and resampling what they saw into ideal pinhole images."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from sceneseg.geometry.cameras import Camera
from sceneseg.io.checks import FormatError

Size = tuple[int, int]
_CENTRED = 0.12  # how far from the middle of an image its principal point may lie, as a share of its size
_MESH = 16  # cells along a side, within which distortion is taken to be bilinear


@dataclass(frozen=True)
class Lens:
    """In pixels, whose centres lie at whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    distortion: tuple[float, ...] = ()  # OpenCV's k1, k2, p1, p2, k3, k4, k5, k6; k1 to k4 for a fisheye
    fisheye: bool = False

    def __post_init__(self) -> None:
        numbers = self.fx, self.fy, self.cx, self.cy, *self.distortion
        if not np.isfinite(numbers).all() or min(self.fx, self.fy, self.width, self.height) <= 0:
            raise FormatError(f"its camera's focal lengths, centre and size are not usable: {self}.")

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, *sizes: Size) -> "Lens":
        """For the first of `sizes` that the matrix is centred on; if none, for the first at another resolution."""
        fx, fy, cx, cy = (float(matrix[place]) for place in ((0, 0), (1, 1), (0, 2), (1, 2)))
        for width, height in sizes:
            if abs(cx / width - 0.5) < _CENTRED and abs(cy / height - 0.5) < _CENTRED:
                return cls(fx, fy, cx, cy, width, height)
        return cls(fx, fy, cx, cy, round(2 * cx + 1), round(2 * cy + 1))

    def camera(self, pose: np.ndarray, side: int) -> Camera:
        """The pinhole camera with this focal length, shrunk to at most `side` pixels along its longer side."""
        shrink = min(1.0, side / max(self.width, self.height))
        whole = Camera(pose, np.array([self.fx, self.fy, self.cx, self.cy]), self.width, self.height)
        return whole.resized(max(round(self.width * shrink), 1), max(round(self.height * shrink), 1))

    def distort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the rays (x, y, 1) land on the plane z = 1."""
        k = (*self.distortion, *[0.0] * 8)
        squared = x * x + y * y
        if self.fisheye:
            angle = np.arctan(np.sqrt(squared))
            stretch = angle * np.polyval([k[3], k[2], k[1], k[0], 1], angle**2) / np.sqrt(squared).clip(1e-12)
            return x * stretch, y * stretch
        stretch = np.polyval([k[4], k[1], k[0], 1], squared) / np.polyval([k[7], k[6], k[5], 1], squared)
        return (
            x * stretch + 2 * k[2] * x * y + k[3] * (squared + 2 * x * x),
            y * stretch + 2 * k[3] * x * y + k[2] * (squared + 2 * y * y),
        )

    def resample(self, image: Image.Image, camera: Camera, resampling: Image.Resampling) -> Image.Image:
        """What `camera` sees of an `image`, at any resolution, taken through this lens from the same place."""
        size, bent = (camera.width, camera.height), self.fisheye or any(self.distortion)
        own = replace(self, distortion=()).camera(camera.pose, max(self.width, self.height)).resized(*size)
        if resampling != Image.Resampling.NEAREST:
            image = image.resize(size, resampling)
        if not bent and np.allclose(own.intrinsics, camera.intrinsics, rtol=0, atol=0.01):
            return image.resize(size, resampling)
        fx, fy, cx, cy = camera.intrinsics

        def source(columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x, y = self.distort((columns - 0.5 - cx) / fx, (rows - 0.5 - cy) / fy)
            u = (x * self.fx + self.cx + 0.5) * image.width / self.width
            v = (y * self.fy + self.cy + 0.5) * image.height / self.height
            return u, v

        return warp(image, size, source, _MESH if bent else 1, resampling)


def warp(
    image: Image.Image,
    size: Size,
    source: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    cells: int,
    resampling: Image.Resampling,
) -> Image.Image:
    """An image of `size`, whose columns and rows lie at `source` of them in `image`, both counted from its edges.

    That is exact at the corners of `cells` by `cells` parts, and bilinear within them.
    """
    columns, rows = (np.unique(np.linspace(0, side, cells + 1).astype(int)) for side in size)
    u, v = source(*np.meshgrid(columns, rows))
    mesh = [
        (
            (int(columns[j]), int(rows[i]), int(columns[j + 1]), int(rows[i + 1])),
            [axis[corner] for corner in ((i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)) for axis in (u, v)],
        )
        for i, j in np.ndindex(len(rows) - 1, len(columns) - 1)
    ]
    return image.transform(size, Image.Transform.MESH, mesh, resampling)
