"""How often the frame of an awkward copy is right, refused or wrong.

    python -m benchmarks.frame [SCAN...] [--repeats 2]

The scans are rooms in metres with z about up; by default they are generated. A copy is right if its frame is within 10
degrees of the original's, with the very unit or, where it has none, a scale within 20%.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.rooms import read_rooms
from sceneseg import Scan, SceneSegError, read_scan
from sceneseg.core.frame import METRES
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.upright import TURNS
from sceneseg.pipeline.frame import check_frames


def copies(xyz: np.ndarray, random: np.random.Generator) -> Iterator[tuple[str, np.ndarray, np.ndarray, float]]:
    """Of a room's canonical points: a name, the points kept, their rotation and the metres in their unit."""
    heading = Rotation.from_euler("z", random.uniform(0, 2 * np.pi)).as_matrix()
    unit = METRES[random.choice(["cm", "mm", "ft", "in"])]
    yield "z up, metres", xyz, heading, 1.0
    yield "y up, another unit", xyz, heading @ TURNS["y"], unit
    yield "one side, cut at 1.5 m", xyz[(xyz @ heading[0] > 0) & (xyz[:, 2] < 1.5)], heading, 1.0
    yield "any axes, no unit", xyz, Rotation.random(None, random).as_matrix(), float(np.exp(random.uniform(-2.3, 2.3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=2)
    given, random = parser.parse_args(), np.random.default_rng(0)
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    errors = []
    for scan in map(read_scan, given.scans) if given.scans else (room.scan for room in read_rooms([], 20)):
        xyz = find_frame(scan, "z", "m").to_canonical(scan.points)
        for name, points, turn, metres in (copy for _ in range(given.repeats) for copy in copies(xyz, random)):
            try:
                frame = find_frame(Scan(points @ turn / metres), check=check_frames)
            except SceneSegError:
                outcomes[name]["refused"] += 1
                continue
            error, has_unit = abs(np.log(frame.scale / metres)), metres in METRES.values()
            is_right = frame.rotation[2] @ turn[2] > np.cos(np.radians(10)) and error <= np.log(1.2) * (not has_unit)
            outcomes[name]["right" if is_right else "wrong"] += 1
            errors += [] if has_unit else [error]
    for name, counts in outcomes.items():
        print(f"{name:26}" + "".join(f"{counts[kind]:5} {kind}" for kind in ("right", "refused", "wrong")))
    print(f"Median error of a scale without a unit: {100 * np.median(errors):.1f}%")


if __name__ == "__main__":
    main()
