"""Rebuild the package's table of how each class looks in a rendered scan, from generated rooms alone.

Run it after changing the generator or the renderer: python scripts/calibrate_naming.py [ROOMS]
A room takes about four seconds of one core.
"""

import sys

import numpy as np

from sceneseg import cache
from sceneseg.datasets.synthetic import generate_room
from sceneseg.geometry.frame import Frame
from sceneseg.geometry.measures import membership
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.calibration import SHIPPED_CALIBRATION
from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL
from sceneseg.vision.encoder import TABLE_VERSION, load_encoder
from sceneseg.vocabulary import canonical

ROOMS = 120
FIRST_SEED = 900_000
SHRINKAGE = 5.0


def majority(groups: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The commonest label, which may be -1, in each of `count` groups."""
    return (membership(groups, count) @ membership(labels + 1, labels.max() + 2).T).toarray().argmax(1) - 1


def examples(seed: int) -> dict[str, np.ndarray]:
    """The embedding and the class of each true object of a room, and of each tile of its walls and floor."""
    room = generate_room(seed)
    key = cache.content_key(room.scan.points, room.scan.colors)
    if (stored := cache.load("calibration", key)) is not None:
        return stored
    surface, rows = prepare_surface(room.scan, Frame(np.zeros(3), np.eye(3), 1.0), spacing=0.02)
    superpoints = np.where(rows >= 0, surface.superpoints[rows], -1)
    owner = majority(superpoints, room.instance, len(surface.sizes))
    look = Appearance(surface, image_model=DEFAULT_IMAGE_MODEL, quality="fast").look(owner)
    count = look.regions.max() + 1
    labels = majority(np.append(look.regions, -1)[superpoints], room.semantic, count)
    embedded = look.embed(membership(look.regions, count))
    kept = embedded.any(1) & (labels >= 0)
    found = {"embeddings": embedded[kept], "names": np.array([canonical(name) for name in room.classes])[labels[kept]]}
    cache.store("calibration", key, found)
    return found


def fit(rooms: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Class means under one shrunken covariance. A class with few examples stays near the usual part."""
    embeddings = np.concatenate([room["embeddings"] for room in rooms])
    names, labels, counts = np.unique(np.concatenate([room["names"] for room in rooms]), False, True, True)
    mean = embeddings.mean(0)
    means = membership(labels, len(names)) @ (embeddings - mean) / (counts[:, None] + 3)
    covariance = np.cov(embeddings - mean - means[labels], rowvar=False)
    covariance /= np.trace(covariance) / len(mean)
    directions = np.linalg.solve((covariance + SHRINKAGE * np.eye(len(mean))) / (1 + SHRINKAGE), means.T).T
    distances = (directions * means).sum(1).astype(np.float32)
    return {"names": names, "directions": directions.astype(np.float16), "distances": distances, "mean": mean}


def save(rooms: list[dict[str, np.ndarray]]) -> None:
    model = load_encoder(DEFAULT_IMAGE_MODEL).checkpoint.fingerprint
    np.savez_compressed(SHIPPED_CALIBRATION, allow_pickle=False, version=TABLE_VERSION, model=model, **fit(rooms))
    print(f"Fitted {SHIPPED_CALIBRATION} on {len(rooms)} rooms")


if __name__ == "__main__":
    save([examples(FIRST_SEED + number) for number in range(int(sys.argv[1]) if sys.argv[1:] else ROOMS)])
