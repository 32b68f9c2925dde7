"""Which points of a surface a photo shows, and where: OpenScene's test of depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.coverage import covering, thumbnail_splats
from sceneseg.geometry.render import Splats, render
from sceneseg.geometry.views import Photos

_BORDER = 10 / 320  # of the image's longer side, where lenses and rectification are least reliable


@dataclass(frozen=True, eq=False)
class Sighting:
    points: np.ndarray  # int32 [v], rising
    places: np.ndarray  # float32 [v, 2], across and down, as shares of the image's size

    def sample(self, images: np.ndarray) -> np.ndarray:
        """[..., v]: the nearest pixel of `images` [..., h, w], which span the photo at any resolution."""
        size = np.array(images.shape[:-3:-1])
        columns, rows = np.minimum(self.places * size, size - 1).astype(int).T
        return images[..., rows, columns]


def sight(xyz: np.ndarray, camera: Camera, depth: np.ndarray, relative: float, absolute: float = 0.0) -> Sighting:
    """The points whose distance is within `absolute` + `relative` times the `depth` (metres) at their pixel."""
    pixels, distances = camera.project(xyz)
    size = np.array([camera.width, camera.height])
    border = _BORDER * size.max()
    points = np.flatnonzero((distances > 0) & (np.abs(pixels + 0.5 - size / 2) < size / 2 - border).all(1))
    inside = Sighting(points.astype(np.int32), ((pixels[points] + 0.5) / size).astype(np.float32))
    measured = inside.sample(depth)
    shown = (measured > 0) & (np.abs(measured - distances[points]) <= absolute + relative * measured)
    return Sighting(inside.points[shown], inside.places[shown])


class Sights:
    """A surface and its photos. A photo without depth takes the surface's."""

    def __init__(self, surface: Surface, photos: Photos) -> None:
        self.surface, self.photos = surface, photos

    @cached_property
    def _splats(self) -> Splats:
        return thumbnail_splats(self.surface)

    def best(self, count: int | None = None) -> list[int]:
        """At most `count` photos that cover the surface, in their own order."""
        cameras = self.photos.cameras
        if count is None or count >= len(cameras):
            return list(range(len(cameras)))
        return sorted(covering(self.surface, self._splats, cameras, count))

    def of(self, photo: int, relative: float = 0.03, absolute: float = 0.03) -> Sighting:
        camera, depth = self.photos.cameras[photo], self.photos.depth(photo)
        if depth is None:
            drawn = render(self._splats, camera.resized(320, round(320 * camera.height / camera.width)), blend=False)
            depth = np.where(drawn.points >= 0, drawn.depth, 0)
        return sight(self.surface.xyz, camera, depth, relative, absolute)
