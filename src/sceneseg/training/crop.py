"""Parts of rooms, which make a step cheap enough for a CPU."""

from dataclasses import replace

import numpy as np

from sceneseg.training.example import Example


def crop(example: Example, superpoints: int, rng: np.random.Generator, balance: float = 0) -> Example:
    """An upright cylinder around a random object, holding at most `superpoints`. Objects keep their numbers.

    At a `balance` of 0 large objects are chosen more often; at 1 all equally, which favours cluttered places.
    """
    surface = example.surface
    if len(example.sizes) <= superpoints:
        return example
    focus = np.flatnonzero(example.owner >= 0 if (example.owner >= 0).any() else example.known)
    odds = np.bincount(example.owner[focus] + 1)[example.owner[focus] + 1] ** -float(balance)
    middle = surface.centers[rng.choice(focus, p=odds / odds.sum()) if len(focus) else 0]
    distances = np.linalg.norm(surface.centers[:, :2] - middle[:2], axis=1)
    kept = np.sort(np.argsort(distances, kind="stable")[:superpoints])
    number = np.full(len(distances), -1, np.int32)
    number[kept] = np.arange(len(kept))

    rows = np.flatnonzero(number[surface.superpoints] >= 0)
    part = replace(
        surface,
        xyz=surface.xyz[rows],
        rgb=None if surface.rgb is None else surface.rgb[rows],
        normals=surface.normals[rows],
        superpoints=number[surface.superpoints[rows]],
        shade=None,
    )
    neighbours = number[example.neighbours[kept]]
    told = np.isin(example.described, example.owner[kept])
    radius = np.hypot(*(part.xyz[:, :2] - middle[:2]).T).max()
    return replace(
        example,
        surface=part,
        middle=np.append(middle[:2], example.middle[2]),
        reach=np.array([radius, radius, example.reach[2]], np.float32),
        **{name: getattr(example, name)[kept] for name in ("sizes", "owner", "semantic", "known", "pseudo")},
        neighbours=np.where(neighbours >= 0, neighbours, np.arange(len(kept))[:, None]),
        distances=example.distances[kept],
        central=number[example.central],
        described=example.described[told],
        sentences=tuple(np.array(example.sentences, object)[told]),
    )
