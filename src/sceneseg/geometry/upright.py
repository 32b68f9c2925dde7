"""Which way is up in a file, before its points are looked at."""

from dataclasses import dataclass

import numpy as np

# Rotations that turn each axis of a file into z. Their last rows are those axes.
TURNS = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]]),
}
TURNS |= {f"-{name}": turn * [[1], [-1], [-1]] for name, turn in TURNS.items()}

_USUAL = {"z": 0.6, "y": 0.28, "-y": 0.06, "-z": 0.02, "x": 0.025, "-x": 0.015}  # of the files that have an up axis
_PRESCRIBED = 3.0  # added for the axis that the file's format prescribes
_GIVEN_REACH = 0.55  # the least cosine between the user's axis and up: every direction is that near to some axis


@dataclass(frozen=True)
class _Origin:
    """How a scan came by its axes."""

    share: float  # of all scans
    spread: float  # degrees between its up axis and the true vertical
    unitless: float  # the share of such scans that have no unit either


_ORIGINS = (
    _Origin(0.8, 2.0, 0.04),  # levelled by gravity, or by hand
    _Origin(0.1, 15.0, 0.2),  # in the axes of its first picture
    _Origin(0.1, 1000.0, 0.7),  # from photogrammetry, in any axes at all
)
_CAMERA = _Origin(1.0, 17.0, 0.02)
_CAMERA_PITCH = 0.3  # the tangent of the angle by which cameras usually look down


def nearest_axis(direction: np.ndarray) -> str:
    return max(TURNS, key=lambda name: TURNS[name][2] @ direction)


def up_prior(
    directions: np.ndarray, given: str | None, prescribed: str | None, camera: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """For unit `directions` [n, 3]: how likely each is to be up, and if it is, how likely the scan is to have no unit.

    The first is a mixture of von Mises-Fisher densities, k exp(k (cos - 1)) / (1 - exp(-2 k)) with k = spread^-2, about
    the axis that the user has `given`, else that of a depth `camera`, else each axis of the file.
    """
    origins: tuple[_Origin, ...] = _ORIGINS
    if given:
        axes, weights = TURNS[given][2:], np.ones(1)
    elif camera:
        looking_down = TURNS[camera][2] + [0, 0, _CAMERA_PITCH * TURNS[camera][2, 1]]
        axes, weights, origins = looking_down[None] / np.linalg.norm(looking_down), np.ones(1), (_CAMERA,)
    else:
        axes = np.array([TURNS[name][2] for name in _USUAL])
        weights = np.array([usual + _PRESCRIBED * (name == prescribed) for name, usual in _USUAL.items()])
    cosines = directions @ axes.T
    densities = []
    for origin in origins:
        k = np.radians(origin.spread) ** -2
        densities.append(origin.share * k * np.exp(k * (cosines - 1)) / -np.expm1(-2 * k) @ weights)
    total = np.sum(densities, 0)
    unitless = np.array([origin.unitless for origin in origins]) @ densities / total
    return total * (cosines[:, 0] > _GIVEN_REACH if given else 1), unitless


def camera_axis(points: np.ndarray) -> str | None:
    """The up axis of a camera at the origin, if `points` [n, 3] fill its view evenly, as a single depth frame does."""
    depth = points[:, 2]
    if not ((depth > 0).all() or (depth < 0).all()):
        return None
    pixels = points[:, :2] / depth[:, None]
    if np.abs(pixels).max() > 2 or np.ptp(pixels, axis=0).min() < 0.4:
        return None
    # The edges of a picture are straight: its rim stays at the same angle, however near or far the surface is.
    low, high = np.quantile(pixels, [0.002, 0.998], 0)
    counts = np.histogram2d(pixels[:, 0], pixels[:, 1], 10, np.column_stack([low, high]))[0]
    centred = (np.abs(low + high) < 0.3 * (high - low)).all()
    if not centred or np.mean(counts > 0.1 * counts.mean()) < 0.75 or np.ptp(depth) < 0.3 * np.abs(depth).max():
        return None
    return "-y" if depth[0] > 0 else "y"
