"""The file of edits: a header, then one line of JSON for each edit, undo and redo. Lines are only ever added.

An edit names rows of the scan, not objects of a model, so it means the same whatever model is used later.
"""

import base64
import hashlib
import json
import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import SceneSegError

FORMAT_VERSION = 1
PATTERN = "edits-*.jsonl"
_DAMAGE = (ValueError, KeyError, TypeError, IndexError, AttributeError, zlib.error)


@dataclass(frozen=True, eq=False)
class Change:
    """Rows that a person has labelled or, if `automatic`, handed back to the automatic labels."""

    rows: np.ndarray  # int32, rising
    name: str | None = None  # None for no label
    id: int = -1  # the object; -1 for wall, floor, ceiling and no label
    reviewed: bool = True
    score: float = 1.0
    automatic: bool = False


@dataclass(frozen=True, eq=False)
class Edit:
    title: str
    changes: tuple[Change, ...]
    source: str = ""  # which labelled.ply it was read from, if another program made it
    key: str = ""  # a digest of this edit and of all that were in force before it


def _pack(change: Change) -> dict[str, Any]:
    steps = np.diff(change.rows, prepend=0).astype("<i4")
    return vars(change) | {"rows": base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()}


def _unpack(fields: dict[str, Any], count: int) -> Change:
    steps = np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(fields["rows"]), 4 * count), "<i4")
    if (steps < 0).any() or steps.sum() >= count or not -1 <= fields["id"] < 2**31:
        raise ValueError("out of range")
    name = None if fields["name"] is None else str(fields["name"])
    reviewed = bool(fields["reviewed"])
    automatic = bool(fields.get("automatic", not reviewed))  # 0.1.0 knew no other unreviewed change
    return Change(steps.cumsum(dtype=np.int32), name, fields["id"], reviewed, float(fields.get("score", 1)), automatic)


class Journal:
    """The edits to the `count` points with this `digest`. They are kept in `folder`, or else only in memory."""

    def __init__(self, folder: Path | None, digest: str, count: int) -> None:
        self.path = None if folder is None else folder / PATTERN.replace("*", digest[:12])
        self.digest, self._count = digest, count
        self._header = {"format_version": FORMAT_VERSION, "points": count, "digest": digest}
        self.done: list[Edit] = []
        self.undone: list[Edit] = []
        self.saved: list[Edit] = []  # `done` at the last "save" step: a result without automatic labels holds these
        self.keys = {""}  # of every state that there has been
        self.sources: set[str] = set()  # of every edit
        self._lines = self._bytes = 0  # read so far, in finished lines
        self.catch_up()

    @property
    def key(self) -> str:
        """Names the edits in force; empty if there are none."""
        return self.done[-1].key if self.done else ""

    @property
    def others(self) -> list[Path]:
        """Files of edits in the same folder that belong to other scans."""
        return [] if self.path is None else sorted(set(self.path.parent.glob(PATTERN)) - {self.path})

    def catch_up(self) -> None:
        """Read the lines that other programs have added."""
        if self.path is None:
            return
        try:
            size = self.path.stat().st_size if self.path.is_file() else 0
            if size < self._bytes:
                raise SceneSegError(
                    f"{self.path} was moved or cut while in use. Put it back, or open the folder again."
                )
            if size > self._bytes:
                with self.path.open("rb") as file:
                    file.seek(self._bytes)
                    self._read(file.read())
        except OSError as error:
            raise SceneSegError(f"Cannot read {self.path}: {error.strerror}. Choose another folder.") from error

    def _read(self, content: bytes) -> None:
        for line in content.split(b"\n")[:-1]:  # what follows the last line break was cut short
            try:
                entry = json.loads(line)
                if self._lines:
                    changes = tuple(_unpack(change, self._count) for change in entry.get("changes", ()))
                    self._apply(entry["step"], Edit(str(entry.get("title")), changes, entry.get("source", "")), line)
                else:
                    self._check(entry)
            except _DAMAGE as error:
                raise SceneSegError(
                    f"{self.path} is damaged at line {self._lines + 1}. "
                    "Remove that line and those after it, or move the file away."
                ) from error
            self._lines += 1
            self._bytes += len(line) + 1

    def _check(self, header: dict[str, Any]) -> None:
        if (version := header["format_version"]) != FORMAT_VERSION:
            raise SceneSegError(f"{self.path} has format version {version}, which needs a newer sceneseg.")
        if header != self._header:
            raise SceneSegError(f"{self.path} holds edits to another scan. Move it away, or choose another folder.")

    def _apply(self, step: str, edit: Edit | None, line: bytes) -> None:
        if step == "edit" and edit:
            key = hashlib.sha256(self.key.encode() + line.strip()).hexdigest()[:16]
            self.done.append(replace(edit, key=key))
            self.undone = []
            self.keys.add(key)
            self.sources.add(edit.source)
        elif step == "undo":
            self.undone.append(self.done.pop())
        elif step == "redo":
            self.done.append(self.undone.pop())
        elif step == "save":
            self.saved = list(self.done)
        else:
            raise ValueError(step)

    def record(self, step: str, edit: Edit | None = None) -> None:
        """Take a step: "edit", "undo", "redo" or "save". It counts only once it is on the disk.

        The caller holds the folder's lock, and has caught up.
        """
        entry: dict[str, Any] = {"step": step}
        if edit is not None:
            entry |= {"title": edit.title, "source": edit.source, "changes": list(map(_pack, edit.changes))}
        line = json.dumps(entry).encode()
        if self.path is not None:
            header = [] if self._lines else [json.dumps(self._header).encode()]
            self._append(self.path, [*header, line])
        self._apply(step, edit, line)

    def _append(self, path: Path, lines: list[bytes]) -> None:
        content = b"\n".join(lines) + b"\n"
        try:
            with path.open("ab", buffering=0) as file:
                file.truncate(self._bytes)  # a crash may have cut the last line short
                try:
                    if file.write(content) < len(content):
                        raise OSError(0, "No space left on device")
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(self._bytes)
                    raise
        except OSError as error:
            raise SceneSegError(
                f"Cannot write {path}: {error.strerror}. The edit was not made. Make room, or choose another folder."
            ) from error
        self._lines += len(lines)
        self._bytes += len(content)
