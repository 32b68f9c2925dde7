"""Which of many cameras see most of a surface between them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sceneseg.core.parallel import thread_map
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.geometry.render import Splats, make_splats, render, thinned

_PATCH = 0.25  # metres
_WELL_SEEN = 0.012  # the share of an image that a patch fills from about 2 m


def thumbnail_splats(surface: Surface) -> Splats:
    return thinned(make_splats(surface), 0.04)


def covering(surface: Surface, splats: Splats, cameras: Sequence[Camera], count: int) -> list[int]:
    """At most `count` cameras, each the one that adds most to those before it. Nearer views and second ones count."""
    patches = renumber(cell_keys(surface.xyz, _PATCH))

    def shown(camera: Camera) -> sparse.csr_array:
        small = camera.resized(48, max(round(48 * camera.height / camera.width), 1))
        points = render(splats, small, blend=False).points
        seen, pixels = np.unique(patches[points[points >= 0]], return_counts=True)
        gains = 0.8 * np.minimum(pixels / points.size / _WELL_SEEN, 1) ** 0.5
        return sparse.csr_array((gains, seen, [0, len(seen)]), (1, patches.max() + 1))

    gains = sparse.vstack(thread_map(shown, cameras), format="csr")
    return choose_greedily(gains, gains, np.ones(gains.shape[1]), count)


def choose_greedily(gains: sparse.csr_array, spent: sparse.csr_array, worth: np.ndarray, count: int) -> list[int]:
    """At most `count` of V views, each with the greatest `gains` [V, P] on what is left of P places' `worth`.

    A chosen view takes the share `spent` [V, P] of that.
    """
    left, chosen = worth.astype(float), list[int]()
    for _ in range(min(count, gains.shape[0])):
        added = gains @ left
        added[chosen] = 0
        if added.max() <= 0:
            break
        chosen.append(int(added.argmax()))
        left *= 1 - spent[chosen[-1:]].toarray()[0]
    return chosen
