"""The pack of artists' furniture models that `build_assets` writes."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.shape import Shape

FORMAT_VERSION = 1
DEFAULT_PACK = Path(__file__).with_name("furniture.npz")


@dataclass(frozen=True, eq=False)
class Model:
    credit: dict[str, str]  # class, id, title, author, licence
    vertices: np.ndarray  # float [V, 3], metres
    faces: np.ndarray  # int [F, 3]
    colors: np.ndarray  # float [F, 3], 0 to 1, with the textures baked in
    parts: np.ndarray  # int [F]: faces of one material share a number

    def shape(self, d: Dice, repaint: bool) -> Shape:
        """The model, a little stretched, in its own colours or in new ones."""
        if repaint:
            finishes = np.array([d.pick(m.fabric, m.panel)(d).row for _ in range(2)])
            rows = finishes[d.arrays.integers(2, size=self.parts.max() + 1)[self.parts]]
        else:
            rows = np.tile(m.plain((1, 1, 1)).row, (len(self.faces), 1))
            rows[:, m.COLOR : m.FREQUENCY] *= np.tile(self.colors * 0.8 + 0.08, 2)
        x, y, z = self.vertices.T
        rise = z / z.max()
        stretched = np.stack([x * d(0.88, 1.12), y * d(0.9, 1.1), z * (d(0.95, 1.05) + d(-0.12, 0.12) * (1 - rise))], 1)
        return Shape((stretched, self.faces, rows))


@cache
def load_assets(path: Path = DEFAULT_PACK) -> dict[str, list[Model]]:
    """The pack's models, by class."""
    try:
        with np.load(path) as pack:
            if pack["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format version is not {FORMAT_VERSION}")
            credits = json.loads(pack["credits"].tobytes())
            vertices = np.split(pack["millimetres"].T / 1000, np.cumsum(pack["vertex_counts"])[:-1])
            cuts = np.cumsum(pack["face_counts"])[:-1]
            faces, colors = np.split(pack["faces"].T.astype(np.int64), cuts), np.split(pack["colors"], cuts)
            # Without textures, each colour is one material.
            parts = np.split(pack["parts"] if "parts" in pack else pack["colors"] @ (1 << 16, 1 << 8, 1), cuts)
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise SceneSegError(
            f"{path} is not a furniture pack ({error}). Leave it out to use the built-in one."
        ) from error
    models = defaultdict(list)
    for credit, points, triangles, rgb, part in zip(credits, vertices, faces, colors, parts, strict=True):
        numbers = np.unique(part, return_inverse=True)[1]
        models[credit["class"]].append(Model(credit, points, triangles, rgb / 255, numbers))
    return dict(models)
