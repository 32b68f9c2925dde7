"""The frames that a scan may be in, with the chance of each: the frame network's view, times what files are like."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sceneseg.core.cache import content_key
from sceneseg.core.frame import metres_in
from sceneseg.geometry.cues import Cues, directions_of
from sceneseg.geometry.units import TOLERANCE, Scale, rank_scales, with_errors
from sceneseg.geometry.upright import up_prior

WEIGHTS = Path(__file__).parents[1] / "weights" / "frame.safetensors"
SAME_UP = np.cos(np.radians(10))
_TRUST = 0.55  # the power of the network's chances of each way up: on real scans it is too sure
_MAY_BE_ROOM = 0.05  # the chance that is enough, because a room that is taken for an object loses its names
_UNLIKELY = 0.02  # a guess with a smaller chance is not listed


@dataclass(frozen=True)
class Hints:
    """What is known beside the points."""

    up: str | None = None  # from the user
    units: str | float | None = None
    prescribed_up: str | None = None  # from the file
    declared_units: str | float | None = None
    camera: str | None = None  # the up axis of the camera, if the scan is one depth frame


@dataclass(frozen=True, eq=False)
class Guess:
    vertical: np.ndarray  # [3], unit, in the file's axes; good to a degree or two
    units: str | float  # a name in `METRES`, or the metres in one unit
    estimated: bool  # whether that is no known unit
    room_chance: float  # that it is a room, if this is its frame
    chance: float  # that both the way up and the scale are right

    @property
    def is_room(self) -> bool:
        return self.room_chance > _MAY_BE_ROOM


@cache
def weights_key() -> str:
    return content_key(WEIGHTS.read_bytes())


def rank_guesses(rivals: list[np.ndarray], cues: list[Cues], hints: Hints) -> list[Guess]:
    """Guesses that exclude each other, likeliest first, from the `cues` along each rotation of `rivals`."""
    from sceneseg.geometry.frame_model import LOG_SIZES, load_frame_network

    network = load_frame_network(WEIGHTS)
    directions = np.vstack([directions_of(axes) for axes in rivals])
    prior, unitless = up_prior(directions, hints.up, hints.prescribed_up, hints.camera)
    chances = prior * network.up_chances(np.array([part.values for part in cues])) ** _TRUST
    guesses = []
    for index, chance in _distinct_ups(directions, chances / chances.sum()):
        part = cues[index // 6]
        log_scales = LOG_SIZES - np.log(part.size)
        densities = with_errors(network.size_chances(part.values, index % 6), log_scales)
        room, scales = _kind_and_scales(densities, log_scales, hints, unitless[index])
        for scale in scales:
            guesses.append(Guess(directions[index], scale.units, scale.estimated, room, chance * scale.chance))
    # The likeliest way up with its likeliest unit comes first, though an estimate may cover more scales.
    return [guesses[0], *sorted((g for g in guesses[1:] if g.chance > _UNLIKELY), key=lambda guess: -guess.chance)]


def _distinct_ups(directions: np.ndarray, chances: np.ndarray) -> list[tuple[int, float]]:
    """The likeliest directions, by number, each with the chance of it and those that nearly agree with it."""
    ups: list[tuple[int, float]] = []
    while not ups or (chances.max() > _UNLIKELY and len(ups) < 3):
        alike = directions @ directions[chances.argmax()] > SAME_UP
        ups.append((int(chances.argmax()), float(chances[alike].sum())))
        chances = np.where(alike, 0, chances)
    return ups


def _kind_and_scales(
    densities: np.ndarray, log_scales: np.ndarray, hints: Hints, unitless: float
) -> tuple[float, list[Scale]]:
    """The chance of a room, and the scales that exclude each other. `densities` [2, S] are of room and no room."""
    if hints.units:
        scales = [Scale(hints.units, False, 1.0)]
    else:
        scales = rank_scales(densities[0] + densities[1] * _MAY_BE_ROOM, log_scales, hints.declared_units, unitless)
    room, other = (np.interp(np.log(metres_in(scales[0].units)), log_scales, density) for density in densities)
    room /= room + other
    if room > _MAY_BE_ROOM:
        apart: list[Scale] = []
        for scale in scales:
            if all(abs(np.log(metres_in(scale.units) / metres_in(kept.units))) > 1.5 * TOLERANCE for kept in apart):
                apart.append(scale)
        return room, apart
    if hints.units or hints.declared_units or hints.prescribed_up == "z":  # the last are surveyors' formats
        return room, [Scale(hints.units or hints.declared_units or "m", False, 1.0)]
    return room, rank_scales(densities[1], log_scales, None, 0)[:1]
