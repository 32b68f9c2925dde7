"""Sentences that describe objects: ScanRefer (Chen et al. 2020), Nr3D (Achlioptas et al. 2020), and our own."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.listing import Listing, read_json, read_text
from sceneseg.datasets.room import Description
from sceneseg.io.checks import library, reading

FORMAT_VERSION = 1
Described = Iterator[tuple[str, Description]]  # with the name of its room


def find_descriptions(listing: Listing) -> dict[str, list[Description]]:
    """By room, from the ScanRefer and Nr3D files in the folder. One that two files repeat is taken once."""
    rooms: dict[str, dict[Description, None]] = defaultdict(dict)
    for pattern, read in (("[sS]can[rR]efer*.json", _scanrefer), ("[nN]r3[dD]*.csv", _nr3d)):
        for path in listing.near(pattern):
            for room, description in read(path):
                rooms[room][description] = None
    return {room: list(descriptions) for room, descriptions in rooms.items()}


def _with_paraphrases(description: Description, paraphrases: Iterable[str]) -> list[Description]:
    texts = [paraphrases] if isinstance(paraphrases, str) else paraphrases
    return [description, *(replace(description, text=text.strip(), paraphrase=True) for text in texts)]


def _scanrefer(path: Path) -> Described:
    records = read_json(path)
    with reading(path), library("ScanRefer's list of descriptions"):
        for record in records:
            description = Description(int(record["object_id"]), record["description"].strip(), "scanrefer")
            yield from ((record["scene_id"], d) for d in _with_paraphrases(description, record.get("paraphrases", ())))


def _nr3d(path: Path) -> Described:
    rows = csv.DictReader(io.StringIO(read_text(path)))
    with reading(path), library("Nr3D's table of descriptions"):
        for row in rows:
            others = tuple(int(number) for number in row.get("stimulus_id", "").split("-")[4:])
            yield row["scan_id"], Description(int(row["target_id"]), row["utterance"].strip(), "nr3d", False, others)


def read_own_descriptions(path: Path) -> tuple[Description, ...]:
    """Records of `instance`, `text` and perhaps `paraphrases`: a bare list, or one under `descriptions`."""
    content = read_json(path)
    with reading(path), library("a list of descriptions"):
        if isinstance(content, dict) and content.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise SceneSegError(f"{path} was written by a newer sceneseg.")
        descriptions = []
        for record in content["descriptions"] if isinstance(content, dict) else content:
            description = Description(int(record["instance"]), record["text"].strip(), str(record.get("set", "")))
            descriptions += _with_paraphrases(description, record.get("paraphrases", ()))
    return tuple(descriptions)


def find_paraphrases(listing: Listing) -> dict[str, list[str]]:
    """From paraphrases.json, which maps a description's text to its rewordings."""
    paraphrases = {}
    for path in listing.near("paraphrases.json"):
        content = read_json(path)
        with reading(path), library("a map from sentences to lists of sentences"):
            for text, others in content.items():
                paraphrases[text.strip()] = [t.strip() for t in ([others] if isinstance(others, str) else others)]
    return paraphrases


def reworded(descriptions: Iterable[Description], paraphrases: Mapping[str, list[str]]) -> tuple[Description, ...]:
    every = (each for d in descriptions for each in _with_paraphrases(d, paraphrases.get(d.text, ())))
    return tuple(description for description in every if description.text)
