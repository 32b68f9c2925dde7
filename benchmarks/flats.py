"""Rooms, walls and openings of generated flats, against the true ones.

    python -m benchmarks.flats [--count 50] [--labels true|none|model] [--scanner laser]

With `true` labels this measures the structure alone; with `none`, what geometry gives; with `model`, the whole product.
"""

import argparse
import time

import numpy as np

from benchmarks.rooms import FIRST_SEED
from sceneseg import Result, analyze
from sceneseg.core.frame import Frame
from sceneseg.datasets.synthetic.flats import FLAT_SCANNERS, Flat, generate_flat
from sceneseg.evaluation.structure import StructureScore


def label(flat: Flat, labels: str, quality: str) -> Result:
    room, frame = flat.room, Frame(np.zeros(3), np.eye(3), 1.0)
    if labels == "model":
        return analyze(room.scan, quality=quality).segment()
    if labels == "none":
        nothing = np.full(len(room.scan), -1)
        return Result.from_labels(room.scan, frame, [], nothing, nothing)
    return Result.from_labels(room.scan, frame, room.classes, room.semantic, room.instance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--labels", nargs="+", choices=("true", "none", "model"), default=["true"])
    parser.add_argument("--scanner", choices=FLAT_SCANNERS, default="laser")
    parser.add_argument("--quality", default="default")
    given = parser.parse_args()
    scores, seconds = {labels: StructureScore() for labels in given.labels}, dict.fromkeys(given.labels, 0.0)
    storeyed = slanted = 0
    for seed in range(FIRST_SEED, FIRST_SEED + given.count):
        flat = generate_flat(seed, scanner=given.scanner)
        storeyed += len(flat.truth.storeys) > 1
        slanted += any(np.abs(flat.truth.plan(w.end) - flat.truth.plan(w.start)).min() > 0.1 for w in flat.truth.walls)
        for labels, score in scores.items():
            result, start = label(flat, labels, given.quality), time.process_time()
            structure = result.structure
            seconds[labels] += time.process_time() - start
            score.add(flat.truth, structure)
    print(f"{given.count} flats, {slanted} with slanted walls and {storeyed} with two storeys")
    for labels, score in scores.items():
        print(f"\nLabels: {labels}; {seconds[labels] / score.counts['room true']:.2f} CPU seconds a room\n{score}")


if __name__ == "__main__":
    main()
