"""A building against its rooms one by one: time, peak memory and accuracy.

    python -m benchmarks.building [FOLDER...] [--rooms 20] [--storeys 2] [--points 30000000]

The rooms are made as dense as a laser scan, by repeating their points with a little noise, and set wall to wall. If
there are too few they are used again. Times run from the points in memory to named objects, with an empty cache.
"""

import os
import tempfile
from itertools import cycle, islice

import numpy as np

from benchmarks.measure import Meter, measure_unit
from benchmarks.rooms import Score, read_rooms, room_parser
from sceneseg import Scan, analyze
from sceneseg.datasets import Room
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.prepare import prepare_surface

WALL = 0.25  # metres between rooms, and between storeys
NOISE = 0.002  # metres


def assemble(rooms: list[Room], storeys: int, count: int) -> Scan:
    """`count` rows for each room, in turn. Row i of a room repeats its row i % len(room.scan)."""
    random = np.random.default_rng(0)
    points, colors = np.empty((len(rooms), count, 3)), np.full((len(rooms), count, 3), 128, np.uint8)
    per_storey = -(-len(rooms) // storeys)
    per_row = int(np.ceil(np.sqrt(per_storey)))
    corner, reached = np.zeros(3), np.zeros(3)
    for number, room in enumerate(rooms):
        if number % per_storey == 0:
            corner, reached = np.array([0, 0, reached[2]]), np.array([0, 0, reached[2]])
        elif number % per_storey % per_row == 0:
            corner[:2] = 0, reached[1]
        xyz = find_frame(room.scan, room.up, room.units).to_canonical(room.scan.points)
        xyz[:, :2] -= np.nanmin(xyz[:, :2], 0)
        if "floor" in room.classes and (floor := room.semantic == room.classes.index("floor")).any():
            xyz[:, 2] -= np.nanmedian(xyz[floor, 2])  # the rooms of a storey share a floor
        sources = np.arange(count) % len(xyz)
        points[number] = xyz[sources] + corner + random.normal(0, NOISE, (count, 3))
        if room.scan.colors is not None:
            colors[number] = room.scan.colors[sources]
        far = corner + np.maximum(np.nanmax(xyz, 0), [0, 0, 2.4]) + WALL
        corner[0], reached = far[0], np.maximum(reached, far)
    return Scan(points.reshape(-1, 3), colors.reshape(-1, 3))


def main() -> None:
    parser = room_parser(__doc__)
    parser.add_argument("--rooms", type=int, default=20)
    parser.add_argument("--storeys", type=int, default=2)
    parser.add_argument("--points", type=int, default=30_000_000)
    parser.add_argument("--prepare-only", action="store_true", help="time the frame and the working copy alone")
    given = parser.parse_args()
    options = {"model": given.model, "device": given.device, "quality": given.quality}
    rooms = list(islice(cycle(read_rooms(given.folders, given.rooms)), given.rooms))
    count, classes = given.points // given.rooms, rooms[0].classes
    building, meter = assemble(rooms, given.storeys, count), Meter("cpu", measure_unit("cpu"))
    meter.heading(f"{len(building):,} points in {len(rooms)} rooms on {given.storeys} storeys")
    if given.prepare_only:
        frame = meter.first("frame", lambda: find_frame(building))
        surface, _ = meter.first("working copy", lambda: prepare_surface(building, frame, spacing=0.02))
        print(f"{frame.assumed}; {len(surface.xyz):,} working points, {len(surface.sizes):,} superpoints")
        return

    analyze(rooms[0].scan, **options).segment(classes)  # loads the models and compiles the kernels
    whole = meter.first("the building", lambda: analyze(building, **options).segment(classes))
    together, alone, seconds = Score(classes), Score(classes), 0.0
    for number, room in enumerate(rooms):
        rows, sources = slice(number * count, (number + 1) * count), np.arange(min(count, len(room.scan)))
        scan = Scan(building.points[rows], building.colors[rows])
        result, taken = meter.once(lambda scan=scan: analyze(scan, **options).segment(classes))
        seconds += taken
        alone.add(room, sources, result, sources)
        together.add(room, sources, whole, sources + rows.start)
    ratio = meter.last / seconds
    meter.row("its rooms, one by one", seconds, None, note=f"the building takes {ratio:.2f} times as long")
    print(
        f"mIoU {together.miou:.1f} against {alone.miou:.1f}; object AP50 {together.ap50:.1f} against {alone.ap50:.1f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SCENESEG_CACHE"] = cache
        main()
