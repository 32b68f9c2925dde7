"""The file of edits: a header, then one line of JSON for each edit, undo, redo and save. Lines are only ever added.

An edit names rows of the scan, not objects of a model, so it means the same whatever model is used later.
"""

import base64
import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.io.writing import array_digest

FORMAT_VERSION = 1
PATTERN = "edits-*.jsonl"


@dataclass(frozen=True, eq=False)
class Change:
    """Rows that a person has labelled or, unless `reviewed`, handed back to the automatic labels."""

    rows: np.ndarray  # int32, rising
    name: str | None = None  # None for "nothing is here"
    id: int = -1  # the object; -1 for wall, floor, ceiling and nothing
    reviewed: bool = True


@dataclass(frozen=True, eq=False)
class Edit:
    title: str
    changes: tuple[Change, ...]


def _pack(change: Change) -> dict[str, Any]:
    steps = np.diff(change.rows, prepend=0).astype("<i4")
    return vars(change) | {"rows": base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()}


def _unpack(fields: dict[str, Any], count: int) -> Change:
    steps = np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(fields["rows"]), 4 * count), "<i4")
    if (steps < 0).any() or steps.sum() >= count or not -1 <= fields["id"] < 2**30:
        raise ValueError("out of range")
    name = None if fields["name"] is None else str(fields["name"])
    return Change(steps.cumsum(dtype=np.int32), name, int(fields["id"]), bool(fields["reviewed"]))


class Journal:
    """The edits to one scan. They are kept in `folder`, under a digest of the points, or else only in memory."""

    def __init__(self, folder: Path | None, points: np.ndarray) -> None:
        digest = array_digest([points])
        self.path = None if folder is None else folder / PATTERN.replace("*", digest[:12])
        self._header = {"format_version": FORMAT_VERSION, "points": len(points), "digest": digest}
        self._count = len(points)
        self._read()

    @property
    def strangers(self) -> list[Path]:
        """Files of edits in the same folder that belong to other scans."""
        return [] if self.path is None else sorted(set(self.path.parent.glob(PATTERN)) - {self.path})

    def _read(self) -> None:
        self.done: list[Edit] = []
        self.undone: list[Edit] = []
        self.saved: list[Edit] = []  # `done`, when the result was last saved in the folder
        self.history: list[Edit] = []  # every edit ever made
        self._whole = self._size = 0  # bytes in finished lines, and in the file
        if self.path is None or not self.path.exists():
            return
        number = 1
        try:
            content = self.path.read_bytes()
            self._whole, self._size = content.rfind(b"\n") + 1, len(content)
            lines = content[: self._whole].splitlines()
            if lines:
                self._check(json.loads(lines[0]))
            for line in lines[1:]:
                number += 1
                entry = json.loads(line)
                changes = tuple(_unpack(change, self._count) for change in entry.get("changes", ()))
                self._apply(entry["step"], Edit(str(entry.get("title")), changes))
        except OSError as error:
            raise SceneSegError(f"Cannot read {self.path}: {error.strerror}. Choose another folder.") from error
        except (ValueError, KeyError, TypeError, IndexError, AttributeError, zlib.error) as error:
            raise SceneSegError(
                f"{self.path} is damaged at line {number}. Remove that line and those after it, or move the file away."
            ) from error

    def _check(self, header: dict[str, Any]) -> None:
        if (version := header["format_version"]) != FORMAT_VERSION:
            raise SceneSegError(f"{self.path} has format version {version}, which needs a newer sceneseg.")
        if header != self._header:
            raise SceneSegError(f"{self.path} holds edits to another scan. Move it away, or choose another folder.")

    def _apply(self, step: str, edit: Edit | None) -> None:
        if step == "edit" and edit:
            self.done.append(edit)
            self.history.append(edit)
            self.undone = []
        elif step == "undo":
            self.undone.append(self.done.pop())
        elif step == "redo":
            self.done.append(self.undone.pop())
        elif step == "save":
            self.saved = list(self.done)
        else:
            raise ValueError(step)

    def catch_up(self) -> bool:
        """Read the file again if another program has written to it, and say whether it had."""
        if self.path is None or (self.path.stat().st_size if self.path.is_file() else 0) == self._size:
            return False
        if not self.path.is_file():
            raise SceneSegError(f"{self.path} was moved or deleted while in use. Put it back, or save to a new folder.")
        self._read()
        return True

    def record(self, step: str, edit: Edit | None = None) -> None:
        """Take a step: "edit", "undo", "redo" or "save". It counts only once it is on the disk."""
        if self.path is not None:
            details = {} if edit is None else {"title": edit.title, "changes": list(map(_pack, edit.changes))}
            entries = [self._header] * (not self._whole) + [{"step": step} | details]
            self._append(self.path, "".join(json.dumps(entry) + "\n" for entry in entries).encode())
        self._apply(step, edit)

    def _append(self, path: Path, lines: bytes) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                if self._size > self._whole:  # a crash or a full disk cut the last line short
                    file.truncate(self._whole)
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            self._size = path.stat().st_size if path.is_file() else 0
            raise SceneSegError(
                f"Cannot write {path}: {error.strerror}. The edit was not made. Make room, or choose another folder."
            ) from error
        self._whole = self._size = self._whole + len(lines)
