"""Generated rooms as a data set on disk: one result folder for each room."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.files import atomic_path
from sceneseg.core.frame import Frame
from sceneseg.core.progress import listening, report
from sceneseg.datasets.synthetic.generate import generate_room, room_name
from sceneseg.io.folder import check_folder
from sceneseg.result import Result

FORMAT_VERSION = 1
STAGE = "Generating rooms"


def write_room(folder: Path, overwrite: bool, seed: int) -> None:
    room = generate_room(seed)
    frame = Frame(np.zeros(3), np.eye(3), 1.0)
    target = folder / room.name
    result = Result.from_labels(room.scan, frame, room.classes, room.semantic, room.instance)
    with listening(lambda *_: None):  # one bar covers all the rooms
        result.save(target, overwrite=overwrite)
    sentences = [{"instance": item.instance, "text": item.text} for item in room.descriptions]
    try:
        with atomic_path(target / "descriptions.json") as path:
            path.write_text(json.dumps({"format_version": FORMAT_VERSION, "descriptions": sentences}, indent=1))
    except OSError as error:
        raise SceneSegError(f"{target / 'descriptions.json'} cannot be written: {error.strerror}.") from error


def write_rooms(folder: Path, seeds: range, *, workers: int = 1, overwrite: bool = False) -> None:
    """Write the room of each seed. Nothing is written if that would replace edited labels."""
    for seed in seeds:
        check_folder(folder / room_name(seed), None, overwrite=overwrite)
    write = partial(write_room, folder, overwrite)
    workers = min(workers, len(seeds))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) if workers > 1 else None
    report(STAGE, 0, len(seeds))
    try:
        for done, _ in enumerate(pool.map(write, seeds) if pool else map(write, seeds), 1):
            report(STAGE, done, len(seeds))
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
