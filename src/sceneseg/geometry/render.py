"""Photo-like images of a surface: each point is a small disc, and the discs of the nearest layer are blended."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from PIL import Image

from sceneseg.core.jit import njit
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys
from sceneseg.geometry.culling import Blocks, sort_into_blocks
from sceneseg.geometry.neighbours import find_neighbours

NEAR, FAR = 0.15, 12.0  # metres; the far limit keeps the cost of a view the same in a building as in a room
CLEARED = 0.4  # the share of a see-through depth in which nothing is drawn: discs would be huge there
BACKGROUND = (235, 235, 235)
_FINEST = 0.01  # metres; closer points share a disc
_OVERLAP = 1.05  # a disc's radius over the distance between neighbours
LEAST_RADIUS = np.float32(0.75)  # pixels
_THRICE = [min(3 * alpha, 255) for alpha in range(256)]
_LIGHTS = np.array([[0.48, 0.28, 0.83], [-0.6, -0.75, 0.28]], np.float32)


@dataclass(frozen=True, eq=False)
class Rendering:
    colors: np.ndarray  # float32 [H, W, 4]: weighted sums of colours, and of the weights
    points: np.ndarray  # int32 [H, W], the point of the surface that each pixel shows; -1 for none
    depth: np.ndarray  # float32 [H, W], metres along the camera's axis; inf for none

    def depth_range(self, margin: float) -> tuple[float, float]:
        """The nearest and farthest depths that are drawn, widened by `margin`."""
        drawn = self.depth[self.points >= 0]
        return float(drawn.min(initial=np.inf)) - margin, float(drawn.max(initial=0)) + margin

    def image(self) -> np.ndarray:
        """uint8 [H, W, 3]. Holes take the colours around them, and fade to the background as they widen."""
        rgba = self.colors / np.maximum(self.colors[..., 3:], 1e-20)
        rgba[..., 3] *= 255
        sharp = Image.fromarray((rgba + 0.5).astype(np.uint8))
        image = Image.new("RGBA", sharp.size, BACKGROUND)
        for factor in (16, 4):
            blurred = sharp.reduce(factor).resize(sharp.size, Image.Resampling.BILINEAR)
            blurred.putalpha(blurred.getchannel("A").point(_THRICE))
            image.alpha_composite(blurred)
        image.alpha_composite(sharp)
        return np.asarray(image.convert("RGB"))


class Detail(Protocol):
    """Finer colours than the discs have; see `geometry.detail`."""

    resolution: float  # the usual metres between texels, vertices or points

    def paint(self, view: Rendering, camera: Camera, tolerance: float) -> None:
        """Change the colours of `view`. What lies more than `tolerance` metres before its depths is left out."""


@dataclass(frozen=True, eq=False)
class Splats:
    """Discs, sorted into blocks."""

    discs: np.ndarray  # float32 [n, 10]: position, normal, radius, colour from 0 to 255
    points: np.ndarray  # int32 [n], each disc's point of the surface
    blocks: Blocks
    detail: Detail | None = None

    @cached_property
    def usual_radius(self) -> float:
        return float(np.median(self.discs[:, 6]))


def splats_of(
    xyz: np.ndarray, normals: np.ndarray, radii: np.ndarray, colors: np.ndarray, detail: Detail | None = None
) -> Splats:
    """A disc for each of n points, whose number it keeps."""
    order, blocks = sort_into_blocks(xyz, radii)
    discs = np.column_stack([xyz, normals, radii, colors]).astype(np.float32)
    return Splats(discs[order], order.astype(np.int32), blocks, detail)


def clay(normals: np.ndarray, shade: np.ndarray | None) -> np.ndarray:
    """[n, 3]: colours for a scan without any. It is lit by two lights, and darkened by the laser's intensity."""
    lit = 0.3 + np.maximum(normals @ _LIGHTS.T * 0.75 + 0.25, 0) @ np.array([0.6, 0.25], np.float32)
    albedo = 235 if shade is None else 70 + 0.7 * shade
    return np.repeat(np.minimum(lit * albedo, 255)[:, None], 3, 1)


def make_splats(surface: Surface, detail: Detail | None = None) -> Splats:
    """Each disc's radius follows the density around it, so surfaces close however that varies."""
    points = _one_for_each_cell(surface.xyz, _FINEST)
    areas = find_neighbours(surface.xyz[points], float(np.clip(surface.spacing, _FINEST, 0.1))).areas
    colors = clay(surface.normals, surface.shade) if surface.rgb is None else surface.rgb
    splats = splats_of(surface.xyz[points], surface.normals[points], _OVERLAP * np.sqrt(areas), colors[points], detail)
    return replace(splats, points=points[splats.points].astype(np.int32))


def _one_for_each_cell(xyz: np.ndarray, size: float) -> np.ndarray:
    return np.unique(cell_keys(xyz, size), return_index=True)[1]


def thinned(splats: Splats, spacing: float) -> Splats:
    """One wider disc for each cell: enough to tell what a thumbnail sees."""
    kept = _one_for_each_cell(splats.discs[:, :3], spacing)
    xyz, normals, radii, colors = np.split(splats.discs[kept], [3, 6, 7], axis=1)
    coarse = splats_of(xyz, normals, np.maximum(radii[:, 0], 0.9 * spacing), colors)
    return replace(coarse, points=splats.points[kept[coarse.points]])


def render(
    splats: Splats, camera: Camera, *, see_through: float = 0.0, far: float = FAR, blend: bool = True
) -> Rendering:
    """Surfaces that face away are left out up to the depth `see_through`, so a camera may stand behind a wall.

    Without `blend`, only points and depths are drawn.
    """
    shape = camera.height, camera.width
    view = Rendering(
        np.zeros((*shape, 4), np.float32), np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32)
    )
    near = max(NEAR, CLEARED * see_through)
    lens = np.append(camera.intrinsics, [near, see_through]).astype(np.float32)
    buffers = view.colors, view.points, view.depth, np.zeros(shape, np.float32)
    spans = splats.blocks.in_view(camera, near, far)
    _draw(splats.discs, splats.points, spans, camera.pose.astype(np.float32, order="C"), lens, *buffers, 1 + blend)
    if blend and splats.detail:
        splats.detail.paint(view, camera, 2.5 * splats.usual_radius)
    return view


@njit(cache=True, nogil=True, fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")
def _draw(
    discs: np.ndarray,
    points: np.ndarray,
    spans: np.ndarray,
    pose: np.ndarray,
    lens: np.ndarray,
    colors: np.ndarray,
    shown: np.ndarray,
    depth: np.ndarray,
    strongest: np.ndarray,
    passes: int,
) -> None:
    """The first pass finds the nearest depth of each pixel; the second blends the discs that lie close to it."""
    height, width = depth.shape
    fx, fy, cx, cy = lens[0], lens[1], lens[2], lens[3]
    zero, one = np.float32(0), np.float32(1)
    listed = _in_frustum(discs, spans, pose, lens, width, height)
    for step in range(passes):
        kept = 0
        for i in listed:
            x, y, z = to_camera(pose, discs[i, 0], discs[i, 1], discs[i, 2], one)
            nx, ny, nz = to_camera(pose, discs[i, 3], discs[i, 4], discs[i, 5], zero)
            facing, radius = nx * x + ny * y + nz * z, discs[i, 6]
            sx, sy = x / z, y / z
            u, v = fx * sx + cx, fy * sy + cy
            # The half-widths of the disc's image, to first order.
            du = max(fx * radius / z * np.sqrt(max(one + sx * sx - (nx - sx * nz) ** 2, zero)), LEAST_RADIUS)
            dv = max(fy * radius / z * np.sqrt(max(one + sy * sy - (ny - sy * nz) ** 2, zero)), LEAST_RADIUS)
            front, is_close = z - radius - radius, False
            for row in _pixels(v, dv, height):
                ry = (np.float32(row) - cy) / fy
                for column in _pixels(u, du, width):
                    if front > depth[row, column]:
                        continue
                    is_close, rx = True, (np.float32(column) - cx) / fx
                    t = facing / (nx * rx + ny * ry + nz)
                    spread = ((t * rx - x) ** 2 + (t * ry - y) ** 2 + (t - z) ** 2) / (radius * radius)
                    on_screen = ((np.float32(column) - u) ** 2 + (np.float32(row) - v) ** 2) / LEAST_RADIUS**2
                    if not spread < on_screen:  # a disc that is tiny or edge-on still covers its pixel
                        spread, t = on_screen, z
                    if spread >= one:
                        continue
                    if step == 0:
                        if t < depth[row, column]:
                            depth[row, column], shown[row, column] = t, points[i]
                    elif t < depth[row, column] + radius:
                        weight = (np.float32(1.01) - spread) ** 4
                        for channel in range(3):
                            colors[row, column, channel] += weight * discs[i, 7 + channel]
                        colors[row, column, 3] += weight
                        if weight > strongest[row, column]:
                            strongest[row, column], shown[row, column] = weight, points[i]
            listed[kept] = i
            kept += is_close
        listed = listed[:kept]  # a disc that is hidden stays so


@njit(cache=True, nogil=True, fastmath=True)
def _in_frustum(
    discs: np.ndarray, spans: np.ndarray, pose: np.ndarray, lens: np.ndarray, width: int, height: int
) -> np.ndarray:
    """The discs of `spans` that may touch the image, and are not seen through."""
    fx, fy, cx, cy, near, see_through = lens[0], lens[1], lens[2], lens[3], lens[4], lens[5]
    across, down = (max(cx, width - cx) + 1) / fx, (max(cy, height - cy) + 1) / fy  # the slopes of its edges
    listed, count = np.empty((spans[:, 1] - spans[:, 0]).sum(), np.uint32), np.uintp(0)
    for start, stop in spans:
        for i in range(np.uintp(start), np.uintp(stop)):
            x, y, z = to_camera(pose, discs[i, 0], discs[i, 1], discs[i, 2], np.float32(1))
            nx, ny, nz = to_camera(pose, discs[i, 3], discs[i, 4], discs[i, 5], np.float32(0))
            radius = discs[i, 6]
            inside = (abs(x) < across * (z + radius) + radius) & (abs(y) < down * (z + radius) + radius)
            is_drawn = (z >= near + radius) & ((nx * x + ny * y + nz * z <= 0) | (z >= see_through))
            listed[count] = i
            count += np.uintp(inside & is_drawn)  # with no branch to mispredict
    return listed[:count]


@njit(cache=True, nogil=True, inline="always")
def _pixels(middle: float, reach: float, size: int) -> range:
    return range(np.uintp(max(int(middle - reach + 1), 0)), np.uintp(min(max(int(middle + reach + 1), 0), size)))


@njit(cache=True, nogil=True, fastmath=True)
def to_camera(pose: np.ndarray, x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """A point (`w` is 1) or a direction (0) in the axes of the camera at `pose`."""
    x, y, z = x - w * pose[0, 3], y - w * pose[1, 3], z - w * pose[2, 3]
    return (
        x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0],
        x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1],
        x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2],
    )
