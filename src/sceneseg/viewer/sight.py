"""What a page's camera sees: the disc under a click, the rows under a stroke, and where an object is best seen from.

Places on the page are in pixels from its canvas's top left corner.
"""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from sceneseg.core.jit import njit
from sceneseg.geometry.cameras import Camera
from sceneseg.viewer.drawing import Discs

FIELD = np.radians(50)  # from top to bottom
NEAR = 0.05  # metres
_WIDEST = 40.0  # pixels: the greatest radius of a disc
_BUFFER = 480  # pixels along the longer side of a depth buffer
_AIM = 6  # pixels around a click within which it still hits
_LAYER = 4.0  # radii behind the nearest disc that are the same surface, as it may be seen at a slant
_CLOSED = np.float32(1.35)  # discs that hide are so much wider, or a stroke would reach through the gaps between them
_PITCHES = {35: 1.0, 15: 0.85, 60: 0.8, 85: 0.5, -25: 0.4}  # degrees above the object, and how welcome each is
_TURNS = 16
_SAMPLE = 30_000  # discs that a candidate view is judged on
_CLEAR = 0.7  # the share of an object that must be seen, or the camera moves closer


def page_camera(eye: np.ndarray, target: np.ndarray, width: int, height: int) -> Camera:
    camera = Camera.looking_at(eye, target, FIELD, height)
    return replace(
        camera, intrinsics=np.append(camera.intrinsics[:2], [(width - 1) / 2, (height - 1) / 2]), width=width
    )


def _matrix(camera: Camera) -> np.ndarray:
    """float32 [3, 4]: from a point to (u z, v z, z), where the pixel (i, j) spans u from i to i + 1."""
    fx, fy, cx, cy = camera.intrinsics
    lens = np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, 1]])
    return (lens @ np.linalg.inv(camera.pose)[:3]).astype(np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def _splat(
    xyz: np.ndarray,
    radii: np.ndarray,
    shown: np.ndarray,
    m: np.ndarray,
    focal: float,
    widest: float,
    depth: np.ndarray,
    nearest: np.ndarray,
) -> None:
    height, width = depth.shape
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        d = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        if not (shown[i] and d > NEAR):
            continue
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / d - 0.5
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / d - 0.5
        r = max(min(radii[i] * focal / d, widest), 0.71)
        if u < -r or v < -r or u > width + r or v > height + r:
            continue
        for row in range(max(int(v - r + 1), 0), min(int(v + r + 1), height)):
            for column in range(max(int(u - r + 1), 0), min(int(u + r + 1), width)):
                if d < depth[row, column] and (column - u) ** 2 + (row - v) ** 2 <= r * r:
                    depth[row, column], nearest[row, column] = d, i


@njit(cache=True, nogil=True, error_model="numpy")
def _covered(xyz: np.ndarray, m: np.ndarray, farthest: np.ndarray, scale: float, region: np.ndarray) -> np.ndarray:
    """bool [n]: the points in `region`, and no farther than `farthest`, which has `scale` times its resolution."""
    height, width = region.shape
    found = np.zeros(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        d = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / d
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / d
        if d > NEAR and 0 <= u < width and 0 <= v < height and region[int(v), int(u)]:
            found[i] = d <= farthest[int(v * scale), int(u * scale)]
    return found


def _render(discs: Discs, shown: np.ndarray, camera: Camera, scale: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth (inf for none) and disc (-1), at `scale` times the camera's resolution."""
    shape = int(camera.height * scale) + 1, int(camera.width * scale) + 1
    depth, nearest = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32)
    matrix = _matrix(camera) * np.array([[scale], [scale], [1]], np.float32)
    _splat(discs.xyz, discs.radii, shown, matrix, camera.intrinsics[0] * scale, _WIDEST * scale, depth, nearest)
    return depth, nearest


def _window(camera: Camera, low: np.ndarray, high: np.ndarray) -> Camera:
    """The camera of the pixels from `low` up to `high`, each (column, row)."""
    return camera.cropped((low[0], low[1], high[0], high[1]), int(high[0] - low[0]), int(high[1] - low[1]))


def disc_at(discs: Discs, shown: np.ndarray, camera: Camera, place: np.ndarray) -> int | None:
    """The disc that is drawn at a place or close to it, among those `shown` (bool [n])."""
    pixel = np.floor(place)
    _, nearest = _render(discs, shown, _window(camera, pixel - _AIM, pixel + _AIM + 1))
    rows, columns = np.nonzero(nearest >= 0)
    if not len(rows):
        return None
    best = np.hypot(rows - _AIM, columns - _AIM).argmin()
    return int(nearest[rows[best], columns[best]])


@dataclass(frozen=True, eq=False)
class Stroke:
    corners: np.ndarray  # float [k, 2], places
    radius: float  # pixels: of a brush that follows the corners; 0 for the polygon that they enclose

    def region(self, camera: Camera) -> tuple[Camera, np.ndarray]:
        """The camera of a window around the stroke, and which of its pixels (bool [h, w]) the stroke covers."""
        size = np.array([camera.width, camera.height])
        low = np.floor(self.corners.min(0) - self.radius).clip(0, size - 1)
        high = np.ceil(self.corners.max(0) + self.radius + 1).clip(low + 1, size)
        window = _window(camera, low, high)
        image = Image.new("1", (window.width, window.height))
        pen, corners = ImageDraw.Draw(image), [(x, y) for x, y in (self.corners - low - 0.5).round().tolist()]
        if self.radius:
            pen.line(corners, 1, round(2 * self.radius))
            for x, y in corners:
                pen.ellipse((x - self.radius, y - self.radius, x + self.radius, y + self.radius), 1)
        elif len(corners) > 2:
            pen.polygon(corners, 1)
        return window, np.array(image)


def under_stroke(
    xyz: np.ndarray, stroke: Stroke, camera: Camera, discs: Discs, hiding: np.ndarray | None
) -> np.ndarray:
    """bool [n]: the points under a stroke, but for those behind the discs `hiding` (bool), if any are given."""
    window, region = stroke.region(camera)
    farthest, scale = np.full((1, 1), np.inf, np.float32), 0.0
    if hiding is not None:
        scale = min(1.0, _BUFFER / max(region.shape))
        depth, nearest = _render(replace(discs, radii=_CLOSED * discs.radii), hiding, window, scale)
        pixel = depth / np.float32(window.intrinsics[0] * scale)
        farthest = depth + np.float32(_LAYER) * np.maximum(discs.radii[nearest], pixel)
    return _covered(xyz, _matrix(window), farthest, scale, region)


def label_places(
    discs: Discs, shown: np.ndarray, camera: Camera, owners: np.ndarray
) -> list[tuple[int, np.ndarray, float]]:
    """For each object in sight: its id, a point in the middle of what is seen of it, and its area in pixels.

    `owners` is each disc's object, or negative for none.
    """
    scale = min(1.0, _BUFFER / 2 / max(camera.width, camera.height))
    _, nearest = _render(discs, shown, camera, scale)
    image = np.where(nearest >= 0, owners[nearest], -1)
    inner = (ndimage.maximum_filter(image, 3) == ndimage.minimum_filter(image, 3)).ravel()
    pixels = np.flatnonzero(image >= 0)
    numbers, groups, counts = np.unique(image.ravel()[pixels], return_inverse=True, return_counts=True)
    offsets = [part - (np.bincount(groups, part) / counts)[groups] for part in np.divmod(pixels, image.shape[1])]
    order = np.lexsort([np.hypot(*offsets), ~inner[pixels], groups])
    middles = nearest.ravel()[pixels[order[np.cumsum(counts) - counts]]]
    return list(zip(numbers.tolist(), discs.xyz[middles], (counts / scale**2).tolist(), strict=True))


def best_view(discs: Discs, shown: np.ndarray, own: np.ndarray, aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """The eye and the target from which most is seen of the discs `own` (bool [n]), past those `shown`."""
    xyz = discs.xyz[own]
    target = (xyz.min(0) + xyz.max(0)).astype(np.float64) / 2
    radius = max(float(np.linalg.norm(xyz - target, axis=1).max()), 0.05)
    fitting = radius / np.sin(np.arctan(np.tan(FIELD / 2) * min(aspect, 1)))  # from where it just fills the view
    roomy = max(fitting + 0.5, 1.3)
    around = np.flatnonzero(shown & ~own & (np.square(discs.xyz - target.astype(np.float32)).sum(1) < roomy**2))
    subject, others = _sampled(discs, np.flatnonzero(own), _SAMPLE // 10), _sampled(discs, around, _SAMPLE)
    turns = (np.arange(_TURNS) + 0.5) * 2 * np.pi / _TURNS
    indoors = _indoors(discs.xyz[:: len(discs.xyz) // _SAMPLE + 1], xyz[:: len(xyz) // 1000 + 1], target, turns)
    best = -1.0, 0.0, target
    for distance in (roomy, max(fitting, 0.9), max(0.6 * fitting, 0.5)):
        for pitch, welcome in _PITCHES.items():
            level, rise = np.cos(np.radians(pitch)), np.sin(np.radians(pitch))
            for turn, inside in zip(turns, indoors, strict=True):
                eye = target + distance * np.array([level * np.cos(turn), level * np.sin(turn), rise])
                area, share = _seen(
                    subject, others, Camera.looking_at(eye, target, 2 * np.arctan(radius / distance), 32)
                )
                score = np.sqrt(area) * share**3 * welcome * (1 if inside else 0.2) * distance**0.25
                best = max(best, (score, share, eye), key=lambda entry: entry[0])
        if best[1] >= _CLEAR:
            break
    return best[2], target


def _sampled(discs: Discs, indices: np.ndarray, most: int) -> Discs:
    """At most `most` of some discs, widened to cover as much."""
    stride = len(indices) // most + 1
    sample = discs.where(indices[::stride])
    return replace(sample, radii=sample.radii * np.float32(stride**0.5))


def _seen(subject: Discs, others: Discs, camera: Camera) -> tuple[int, float]:
    """The pixels that `subject` would cover, and the share of them that `others` leave free."""
    own, front = (_render(discs, np.ones(len(discs.xyz), bool), camera)[0] for discs in (subject, others))
    covered = np.isfinite(own)
    clear = own[covered] <= front[covered] + _LAYER * subject.radii.mean()
    return len(clear), float(clear.sum() / max(len(clear), 1))


def _indoors(scan: np.ndarray, subject: np.ndarray, target: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """bool [T]: whether, seen from above, the scan goes on beyond the subject in each direction.

    A picture on an outer wall is as plain from outside, but mirrored.
    """
    directions = np.column_stack([np.cos(turns), np.sin(turns)])
    reach = ((subject[:, :2] - target[:2]) @ directions.T).max(0)
    places = target[:2] + (reach + 0.5)[:, None] * directions
    return np.array([(np.abs(scan[:, :2] - place) < 0.2).all(1).any() for place in places])
