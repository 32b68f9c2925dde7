"""Fitting the frame network on generated scans: `python -m sceneseg.training.frame OUT.safetensors`."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from sceneseg.datasets.synthetic import generate_room, spaces
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.spaces import Interior
from sceneseg.geometry.axes import rival_axes, sketch
from sceneseg.geometry.cues import describe, directions_of
from sceneseg.geometry.frame_model import LOG_SIZES, FrameNetwork

Space = Callable[[Dice, Sequence[Interior]], np.ndarray]
ROOMS: dict[Space, float] = {
    lambda d, rooms: d.pick(*rooms).points: 54,
    lambda d, rooms: spaces.closed(d, spaces.whole_room(d, rooms)): 14,
    spaces.bare_room: 9,
    spaces.attic: 4,
    spaces.hall: 4,
    spaces.building: 3,
    spaces.stairwell: 2,
}
OTHERS: dict[Space, float] = {spaces.lone_object: 7, spaces.landscape: 3}
_POINTS, _SIZE_POINTS, _UP_POINTS = 640, 384, 112  # kept of each example; and read in one step, for size and for up
_LEVEL = np.cos(np.radians(10))  # a direction this near to the true one is up
_SIZE_BLUR = 0.045  # of the log size: real furniture varies more than generated


@dataclass(frozen=True, eq=False)
class Example:
    cues: np.ndarray  # float16 [1 or 2, 3, points, CUES]: along the true axes, and perhaps along a rival's
    up: int  # the direction of the first that is up
    log_size: float  # metres
    is_room: bool


def _seen_from_one_place(d: Dice, points: np.ndarray) -> np.ndarray:
    """The nearest points in each pixel of one depth frame."""
    low, high = np.quantile(points, [0.1, 0.9], 0)
    eye = np.array([d(low[0], high[0]), d(low[1], high[1]), d(1, 1.7)])
    x, y, _ = (low + high) / 2 - eye
    angles = np.arctan2(y, x) + d.around(0.4), d(0.05, 0.6)
    local = (points - eye) @ Rotation.from_euler("ZY", angles).as_matrix()
    pixels = local[:, 1:] / np.maximum(local[:, :1], 1e-6)
    rows = np.flatnonzero((local[:, 0] > 0.5) & (np.abs(pixels) < (0.62, 0.48)).all(1))
    cells = ((pixels[rows] + 1) * 25).astype(int) @ (50, 1)
    nearest = np.full(2500, np.inf)
    np.minimum.at(nearest, cells, local[rows, 0])
    return points[rows[local[rows, 0] < 1.15 * nearest[cells]]]


def _part_of(d: Dice, points: np.ndarray) -> np.ndarray:
    """A room as it is often left: cut off at one side, at some height, or without its floor."""
    if d.chance(0.05) and len(view := _seen_from_one_place(d, points)) > 2500:
        return view
    if d.chance(0.3):
        angle = d.pick(d.angle(), d.count(0, 3) * np.pi / 2)
        along = points[:, :2] @ (np.cos(angle), np.sin(angle))
        points = points[along < np.quantile(along, d(0.35, 0.8))]
    if d.chance(0.4):
        top = d.pick(d(1, 1.4), d(1, 2.3), d(1.7, 2.3))
        points = points[points[:, 2] < top + d.pick(0, d(0.05, 0.25)) * d.waves(points[:, :2], 3)]
    return points[points[:, 2] > d(0.04, 0.15)] if d.chance(0.04) else points


def _flawed(d: Dice, points: np.ndarray) -> np.ndarray:
    """Thinned, stretched, bent and noisy, with holes and strays, in proportion to its size."""
    points = points[d.arrays.random(len(points)) < d.pick(1, 1, d(0.4, 1)) * min(1, 90_000 / len(points))]
    size = min(float(np.linalg.norm(points[::10].std(0))), 3)
    points = points * np.exp(d.arrays.normal(0, (0.05, 0.05, 0.02)))
    if d.chance(0.3):
        points = points[d.waves(points, size * d(0.5, 2)) < d(0.6, 1.8)]
    if d.chance(0.5):
        points += size * d(0, 0.02) * np.stack([d.waves(points, size * d(2, 6), 3) for _ in range(3)], 1)
    points += d.arrays.normal(0, size * d.pick(0.0005, d(0, 0.005)), points.shape)
    strays = points[:: d.count(30, 400)] if d.chance(0.3) else points[:0]
    return np.vstack([points, strays + d.arrays.normal(0, size * d(0.05, 0.6), strays.shape)])


def make_example(seed: int, rooms: Sequence[Interior]) -> Example | None:
    """One scan, turned at random and described as `find_frame` does it. None if no axis that was found is up."""
    d = Dice(seed)
    space = d.weighted(ROOMS | OTHERS)
    points = _part_of(d, space(d, rooms)) if space in ROOMS else space(d, rooms)
    if len(points) < 400:
        return None
    turn = Rotation.random(None, d.arrays).as_matrix()
    points = _flawed(d, points) @ turn
    view = sketch(points - np.median(points, 0))
    rivals = rival_axes(view, d.pick(turn[2], np.array([0.0, 0, 1])))
    cosines = np.array([directions_of(axes) @ turn[2] for axes in rivals])
    level = cosines.max(1) > _LEVEL
    if space in ROOMS and not level.any():
        return None
    first = int(level.argmax())
    wrong = np.flatnonzero(~level)[: space in ROOMS]
    cues = [describe(view, rivals[index], _POINTS) for index in (first, *wrong)]
    values = np.array([d.arrays.permutation(part.values, axis=1) for part in cues], np.float16)
    up = int(cosines[first].argmax()) if space in ROOMS or d.chance(0.6) else d.count(0, 5)
    return Example(values, up, float(np.log(cues[0].size)), space in ROOMS)


def _some(cues: Sequence[np.ndarray], count: int, random: np.random.Generator) -> Tensor:
    """A run of each example's shuffled points."""
    starts = random.integers(_POINTS - count + 1, size=len(cues))
    return torch.from_numpy(np.stack([part[:, at : at + count] for part, at in zip(cues, starts, strict=True)]))


@torch.autocast("cpu", torch.bfloat16)
def losses(network: FrameNetwork, batch: Sequence[Example], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The cross entropy of the way up, among all the directions of a room's rivals; and that of kind and size."""
    rooms = [example for example in batch if example.is_room]
    places = torch.tensor([2 * row + rival for row, room in enumerate(rooms) for rival in range(len(room.cues))])
    logits = torch.full((2 * len(rooms), 6), -1e4)
    logits[places] = network.up_logits(_some([c for room in rooms for c in room.cues], _UP_POINTS, random)).float()
    up_loss = functional.cross_entropy(logits.view(-1, 12), torch.tensor([room.up for room in rooms]))

    cues = _some([example.cues[0] for example in batch], _SIZE_POINTS, random)
    logits = network.size_logits(cues, torch.tensor([example.up for example in batch])).float()
    target = torch.zeros_like(logits)
    for row, example in enumerate(batch):
        errors = torch.from_numpy(LOG_SIZES - example.log_size) / (_SIZE_BLUR if example.is_room else 0.3)
        target[row, int(not example.is_room)] = (-0.5 * errors**2).softmax(0)
    return up_loss, functional.cross_entropy(logits.flatten(1), target.flatten(1))


def fit(examples: Sequence[Example], steps: int, batch: int = 32) -> FrameNetwork:
    torch.manual_seed(0)
    network, random = FrameNetwork(), np.random.default_rng(0)
    sample = _some([example.cues[0] for example in examples[:500]], _UP_POINTS, random).flatten(0, 2).float()
    network.mean.copy_(sample.mean(0))
    network.deviation.copy_(sample.std(0))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, steps, pct_start=0.1, cycle_momentum=False)
    recent = np.zeros(2)
    for step in range(1, steps + 1):
        parts = losses(network, [examples[row] for row in random.integers(len(examples), size=batch)], random)
        optimizer.zero_grad()
        (parts[0] + parts[1]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        schedule.step()
        recent += [part.item() for part in parts]
        if step % 250 == 0:
            print(f"step {step}: up {recent[0] / 250:.3f}, size {recent[1] / 250:.3f}", flush=True)
            recent[:] = 0
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rooms", type=int, default=172, help="furnished rooms, with every kind of scanner")
    parser.add_argument("--quick-rooms", type=int, default=350, help="more of them, scanned coarsely")
    parser.add_argument("--examples", type=int, default=4000, help="scans to make of them")
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    rooms = [Interior.of(generate_room(seed)) for seed in range(options.rooms)]
    rooms += [Interior.quick(options.rooms + seed) for seed in range(options.quick_rooms)]
    examples = [example for seed in range(options.examples) if (example := make_example(seed, rooms))]
    save_file(fit(examples, options.steps).state_dict(), options.out)


if __name__ == "__main__":
    main()
