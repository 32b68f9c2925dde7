"""What a scan holds beyond its working copy: textures and dense points, painted over a rendering of the discs.

The discs' depths say what is in view, so whatever a rendering cuts away is left out here too.
"""

from dataclasses import replace

import numpy as np
from PIL import Image

from sceneseg.core.frame import Frame
from sceneseg.core.jit import njit
from sceneseg.core.scan import Scan
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import thin
from sceneseg.geometry.culling import sort_into_blocks
from sceneseg.geometry.render import Detail, Rendering, clay, to_camera
from sceneseg.geometry.rows import to_shades
from sceneseg.geometry.working import WorkingCopy

_FINEST = 0.004  # metres between dense points, at least
_MOST_POINTS = 8_000_000
_DENSE = 1.5  # rows for each working point, below which the rows add nothing
_POINT_WEIGHT = 50.0  # of a dense point against a disc, which then shows only through gaps
_GAUSSIAN_REACH = 3.0  # standard deviations: a point's weight then falls off about as the Gaussian does
_LARGEST_RADIUS = 0.1  # metres
_LEAST_DEPTH = 0.01  # metres


def detail_of(working: WorkingCopy) -> Detail | None:
    """The scan's own faces or points, if they show more than its working copy does."""
    scan, surface = working.scan, working.surface
    if scan.faces is not None and surface.rgb is not None:
        return MeshDetail(scan, working.frame, working.rows >= 0)
    painted = surface.rgb is not None or surface.shade is not None
    is_dense = np.count_nonzero(working.rows >= 0) > _DENSE * len(surface.xyz)
    return PointDetail(working) if painted and (is_dense or _spreads(scan) is not None) else None


class MeshDetail:
    """The faces whose corners are `valid` (bool [N]), in their texture or their vertices' colours."""

    def __init__(self, scan: Scan, frame: Frame, valid: np.ndarray) -> None:
        assert scan.faces is not None
        faces = np.flatnonzero(valid[scan.faces].all(1))
        xyz = frame.to_canonical(np.where(valid[:, None], scan.points, frame.origin)).astype(np.float32)
        corners = xyz[scan.faces[faces]]
        centers = corners.mean(1)
        order, self._blocks = sort_into_blocks(centers, np.linalg.norm(corners - centers[:, None], axis=2).max(1))
        self._faces, self._corners = faces[order], corners[order]
        self._texel = _texel_size(scan, faces, corners)
        self.resolution = min(self._texel, _vertex_spacing(corners))
        self._mipmaps = {1: scan}

    def paint(self, view: Rendering, camera: Camera, tolerance: float) -> None:
        face, weights = np.full(view.depth.shape, -1, np.int32), np.zeros((*view.depth.shape, 3), np.float32)
        spans = self._blocks.in_view(camera, *view.depth_range(tolerance))
        pose, lens = camera.pose.astype(np.float32, order="C"), camera.intrinsics.astype(np.float32)
        _draw_faces(self._corners, spans, pose, lens, view.depth - np.float32(tolerance), face, weights)
        covered = face >= 0
        if covered.any():
            pixel = np.median(view.depth[covered]) / lens[0]
            view.colors[covered, :3] = self._reduced(pixel).colors_at(self._faces[face[covered]], weights[covered])
            view.colors[covered, 3] = 1

    def _reduced(self, pixel: float) -> Scan:
        """The scan with texels about as large as a `pixel` (metres), so that fine patterns do not alias."""
        scan, factor = self._mipmaps[1], 2 ** int(np.log2(max(pixel / self._texel, 1)))
        if factor not in self._mipmaps and scan.texture is not None:
            images = tuple(np.asarray(Image.fromarray(image).reduce(factor)) for image in scan.texture.images)
            self._mipmaps[factor] = replace(scan, texture=replace(scan.texture, images=images))
        return self._mipmaps.get(factor, scan)


def _vertex_spacing(corners: np.ndarray) -> float:
    edges = np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1)
    return float(np.median(edges)) if len(edges) else np.inf


def _texel_size(scan: Scan, faces: np.ndarray, corners: np.ndarray) -> float:
    """The usual side of a texel, in metres; infinite without a texture."""
    if scan.texture is None:
        return np.inf
    pixels = np.array([*(image.shape[0] * image.shape[1] for image in scan.texture.images), 0])
    uv = scan.texture.uv[faces]
    texels = np.nansum(np.abs(np.linalg.det(uv[:, 1:] - uv[:, :1])) * pixels[scan.texture.image[faces]])
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1).sum()
    return float(np.sqrt(area / texels)) if area and texels else np.inf


@njit(cache=True, nogil=True, fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")
def _draw_faces(
    corners: np.ndarray,
    spans: np.ndarray,
    pose: np.ndarray,
    lens: np.ndarray,
    least: np.ndarray,
    face: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Each pixel's nearest face beyond its `least` depth, and its barycentric weights there.

    For corners a, b, c and a pixel's ray r, the weights are in the ratio r.(b x c) : r.(c x a) : r.(a x b).
    """
    height, width = face.shape
    fx, fy, cx, cy = lens[0], lens[1], lens[2], lens[3]
    nearest = np.full(face.shape, np.inf, np.float32)
    local, edges = np.empty((3, 3)), np.empty((3, 3))
    for start, stop in spans:
        for f in range(start, stop):
            left, right, top, bottom, behind = np.inf, -np.inf, np.inf, -np.inf, 0
            for k in range(3):
                x, y, z = to_camera(pose, corners[f, k, 0], corners[f, k, 1], corners[f, k, 2], 1.0)
                local[k, 0], local[k, 1], local[k, 2] = x, y, z
                behind += z < _LEAST_DEPTH
                u, v = fx * x / max(z, _LEAST_DEPTH) + cx, fy * y / max(z, _LEAST_DEPTH) + cy
                left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
            if behind:  # its image has no bounds
                left, right, top, bottom = 0.0, width, 0.0, height
            if behind == 3 or right < 0 or left > width or bottom < 0 or top > height:
                continue
            for k in range(3):
                b, c = (k + 1) % 3, (k + 2) % 3
                for i in range(3):
                    j, m = (i + 1) % 3, (i + 2) % 3
                    edges[k, i] = local[b, j] * local[c, m] - local[b, m] * local[c, j]
            volume = local[0, 0] * edges[0, 0] + local[0, 1] * edges[0, 1] + local[0, 2] * edges[0, 2]
            for row in range(int(max(np.ceil(top), 0)), int(min(bottom + 1, height))):
                ry = (row - cy) / fy
                for column in range(int(max(np.ceil(left), 0)), int(min(right + 1, width))):
                    rx = (column - cx) / fx
                    w0 = rx * edges[0, 0] + ry * edges[0, 1] + edges[0, 2]
                    w1 = rx * edges[1, 0] + ry * edges[1, 1] + edges[1, 2]
                    w2 = rx * edges[2, 0] + ry * edges[2, 1] + edges[2, 2]
                    total = w0 + w1 + w2
                    if min(w0 * total, w1 * total, w2 * total) < 0:
                        continue
                    depth = volume / total
                    if least[row, column] < depth < nearest[row, column]:
                        nearest[row, column], face[row, column] = depth, f
                        weights[row, column, 0] = w0 / total
                        weights[row, column, 1] = w1 / total
                        weights[row, column, 2] = w2 / total


def _spreads(scan: Scan) -> np.ndarray | None:
    """[N]: the middle one of each Gaussian's three standard deviations, in the file's units; None for other scans."""
    if scan.gaussians is None or scan.gaussians.scales is None:
        return None
    return np.nan_to_num(np.median(scan.gaussians.scales, axis=1))


class PointDetail:
    """The rows of a dense scan, in their colours or their laser intensity. Gaussians keep their own widths."""

    def __init__(self, working: WorkingCopy) -> None:
        scan, surface = working.scan, working.oriented
        rows = np.flatnonzero(working.rows >= 0)
        points = working.rows[rows]
        if surface.rgb is not None and scan.colors is not None:
            colors = scan.colors[rows]
        else:
            assert scan.intensity is not None
            colors = clay(surface.normals[points], to_shades(scan.intensity[rows])).astype(np.uint8)
        self._spacing = surface.spacing
        cell = max(_FINEST, self._spacing * np.sqrt(len(surface.xyz) / _MOST_POINTS))
        parts = np.array_split(rows, len(rows) // _MOST_POINTS + 1)  # no float64 copy of a large scan is made
        xyz = np.concatenate([working.frame.to_canonical(scan.points[part]).astype(np.float32) for part in parts])
        spreads = _spreads(scan)
        own = np.zeros(len(rows)) if spreads is None else working.frame.scale * spreads[rows]
        cells, (xyz, colors, own) = thin(xyz, cell, colors, own.astype(np.float32)[:, None])
        homes = np.zeros(len(xyz), np.int32)
        np.maximum.at(homes, cells, points)
        radii = 1.25 * self._spacing / np.sqrt(np.bincount(homes)[homes])  # they share their working point's area
        radii = np.maximum(radii, np.minimum(_GAUSSIAN_REACH * own[:, 0], _LARGEST_RADIUS))
        self.resolution = self._spacing * float(np.sqrt(len(surface.xyz) / len(xyz)))
        order, self._blocks = sort_into_blocks(xyz, radii)
        self._spheres, self._colors = np.column_stack([xyz, radii.astype(np.float32)])[order], colors[order]

    def paint(self, view: Rendering, camera: Camera, tolerance: float) -> None:
        near, far = view.depth_range(tolerance)
        far = min(far, self._spacing * camera.intrinsics[0] / 1.5)  # from there on, a disc is about a pixel
        pose, lens = camera.pose.astype(np.float32, order="C"), camera.intrinsics.astype(np.float32)
        spans = self._blocks.in_view(camera, near, far)
        _draw_points(self._spheres, self._colors, spans, pose, lens, view.depth, tolerance, view.colors)


@njit(cache=True, nogil=True, fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")
def _draw_points(
    spheres: np.ndarray,
    paints: np.ndarray,
    spans: np.ndarray,
    pose: np.ndarray,
    lens: np.ndarray,
    depth: np.ndarray,
    tolerance: float,
    colors: np.ndarray,
) -> None:
    """Blend each point into the pixels around it whose depth is about its own."""
    height, width = depth.shape
    for start, stop in spans:
        for i in range(start, stop):
            x, y, z = to_camera(pose, spheres[i, 0], spheres[i, 1], spheres[i, 2], 1.0)
            if z < _LEAST_DEPTH:
                continue
            u, v = lens[0] * x / z + lens[2], lens[1] * y / z + lens[3]
            if not (0 <= u < width and 0 <= v < height and abs(z - depth[int(v), int(u)]) < 2 * tolerance):
                continue
            radius = max(lens[0] * spheres[i, 3] / z, 1.0)
            for row in range(max(int(v - radius + 1), 0), min(int(v + radius + 1), height)):
                for column in range(max(int(u - radius + 1), 0), min(int(u + radius + 1), width)):
                    inside = 1 - ((column - u) ** 2 + (row - v) ** 2) / (radius * radius)
                    if inside > 0 and abs(z - depth[row, column]) < tolerance:
                        weight = _POINT_WEIGHT * inside**4
                        for channel in range(3):
                            colors[row, column, channel] += weight * paints[i, channel]
                        colors[row, column, 3] += weight
