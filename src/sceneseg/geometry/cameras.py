"""Pinhole cameras, with OpenCV's axes: x right, y down, z forward, and pixel centres at whole numbers."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Camera:
    pose: np.ndarray  # float64 [4, 4], camera to world
    intrinsics: np.ndarray  # float64 [4]: fx, fy, cx, cy in pixels
    width: int
    height: int

    @classmethod
    def looking_at(cls, position: np.ndarray, target: np.ndarray, field: float, size: int) -> "Camera":
        """A square, upright camera (z is up) whose image spans the angle `field`, in radians."""
        x, y, z = forward = np.subtract(target, position, dtype=np.float64)
        forward, level = forward / np.linalg.norm(forward), np.hypot(x, y)
        right = np.array([y / level, -x / level, 0.0]) if level > 1e-9 * abs(z) else np.array([1.0, 0.0, 0.0])
        down = [-forward[2] * right[1], forward[2] * right[0], forward[0] * right[1] - forward[1] * right[0]]
        pose = np.eye(4)
        pose[:3] = np.array([right, down, forward, position]).T
        focal, middle = size / 2 / np.tan(field / 2), (size - 1) / 2
        return cls(pose, np.array([focal, focal, middle, middle]), size, size)

    @property
    def position(self) -> np.ndarray:
        return self.pose[:3, 3]

    def project(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixel coordinates [n, 2] (column, row) and depths [n]. The former mean nothing where depth <= 0."""
        local = (xyz - self.position) @ self.pose[:3, :3]
        return local[:, :2] / np.maximum(local[:, 2:], 1e-9) * self.intrinsics[:2] + self.intrinsics[2:], local[:, 2]

    def unproject(self, depth: np.ndarray, stride: int = 1) -> np.ndarray:
        """float64 [n, 3]: the world's points at every `stride`th pixel of `depth` [height, width] that is positive."""
        rows, columns = (stride * index for index in np.nonzero(depth[::stride, ::stride] > 0))
        rays = (np.column_stack([columns, rows]) - self.intrinsics[2:]) / self.intrinsics[:2]
        return (
            np.column_stack([rays, np.ones(len(rays))]) * depth[rows, columns, None] @ self.pose[:3, :3].T
            + self.position
        )

    def cropped(self, box: tuple[float, float, float, float], width: int, height: int) -> "Camera":
        """The camera of Pillow's `image.resize((width, height), box=box)`; `box` is left, top, right, bottom."""
        scale = np.array([width / (box[2] - box[0]), height / (box[3] - box[1])])
        middle = (self.intrinsics[2:] + 0.5 - box[:2]) * scale - 0.5
        return replace(self, intrinsics=np.append(self.intrinsics[:2] * scale, middle), width=width, height=height)

    def resized(self, width: int, height: int) -> "Camera":
        return self.cropped((0, 0, self.width, self.height), width, height)
