"""The labels that an `Editor` works on, kept in step with its folder and with other programs that use the folder."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.io.folder import CLOUD, Basis, finish_save, is_untouched, read_record, save_folder
from sceneseg.io.journal import Edit, Journal
from sceneseg.io.overlay import Overlay, as_changes, review_flags, same_labels
from sceneseg.io.restore import Stored, read_folder
from sceneseg.io.writing import array_digest, locked
from sceneseg.result import Result


class State:
    """Automatic labels and a journal. Whoever reads `overlay` while other threads edit holds `lock`."""

    def __init__(self, source: Result, folder: Path | None, vocabulary: list[str] | None) -> None:
        self.scan, self.folder, self.vocabulary = source.scan, folder, vocabulary
        self.lock, self._saving = threading.RLock(), threading.Lock()
        self.journal = Journal(folder, array_digest([self.scan.points]), len(self.scan))
        self.problem = ""  # why the folder's result could not be read
        self._cloud_stamp = self._stamp()
        self._taken_in = ""  # the digest of a changed labelled.ply that holds nothing that we lack
        stored = self._read()
        base = source if stored is None else _choose_base(source, stored)
        self.overlay = Overlay(base, self.journal.done)
        self._saved_key = "" if stored is None else stored.saved_key
        self._saved_base = base if stored is not None and same_labels(base, stored.automatic) else None
        self._renamed = False  # by another vocabulary, since the last save
        self._other_reviews = stored is not None and (review_flags(stored.automatic) & ~review_flags(base)).any()
        self._take_in(stored)

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            if self.folder is not None:
                status = (self.folder / CLOUD).stat()
                return status.st_mtime_ns, status.st_size
        return None

    def _read(self) -> Stored[Result] | None:
        """The folder's result, if it has one of this scan."""
        if self.folder is None:
            return None
        self.problem = ""
        try:
            finish_save(self.folder)
            stored = read_folder(self.folder, Result.from_labels) if read_record(self.folder) else None
        except SceneSegError as error:
            self.problem = str(error)
            return None
        return stored if stored is not None and stored.journal.digest == self.journal.digest else None

    def _take_in(self, stored: Stored[Result] | None) -> None:
        """Make an edit of what another program has changed in labelled.ply."""
        if stored is None or stored.cloud == stored.record.digests.get(CLOUD):
            return
        with self._exclusive():
            if edit := stored.outside_edit(self.journal, self.overlay):
                self.step("edit", edit)
        theirs = stored.saved.scan
        same_colors = theirs.colors is None or np.array_equal(theirs.colors, np.asarray(self.scan.colors))
        self._taken_in = stored.cloud if same_colors and len(theirs.fields) <= len(self.scan.fields) else ""

    def refresh(self) -> None:
        """Take in what other programs have done in the folder."""
        with self.lock:
            if self.folder is not None and not self._saving.locked() and (stamp := self._stamp()) != self._cloud_stamp:
                self._cloud_stamp = stamp
                if not is_untouched(self.folder, CLOUD, read_record(self.folder)):
                    self._take_in(self._read())
            self._catch_up()

    def _catch_up(self) -> None:
        self.journal.catch_up()
        self.overlay.follow(self.journal.done)

    @contextmanager
    def editing(self) -> Iterator[None]:
        """The labels are up to date in the block, and no one else changes them."""
        with self.lock:
            self.refresh()
            with self._exclusive():
                yield

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self.folder is not None:
            with suppress(OSError):  # the journal reports it
                self.folder.mkdir(parents=True, exist_ok=True)
        with nullcontext() if self.folder is None else locked(self.folder):
            self._catch_up()
            yield

    def step(self, step: str, edit: Edit | None = None) -> None:
        """Record an "edit", "undo" or "redo", and show it. Only inside `editing`."""
        self.journal.record(step, edit)
        self.overlay.follow(self.journal.done)

    def set_base(self, automatic: Result, vocabulary: list[str] | None) -> None:
        """Lay the edits over other automatic labels."""
        with self.lock:
            earlier = self.overlay
            self.overlay = Overlay(_with_reviews(automatic, earlier.base), self.journal.done)
            self.overlay.version += earlier.version + 1
            self.vocabulary, self._renamed = vocabulary, True

    @property
    def unsaved(self) -> bool:
        return self.journal.key != self._saved_key or self._renamed

    @property
    def lacks_base(self) -> bool:
        """Whether the folder does not load as these labels, since it lacks the automatic ones under the edits."""
        return self.unsaved and self._saved_base is not self.overlay.base

    def save(self, overwrite: bool) -> Path:
        """Other threads may go on editing meanwhile."""
        if self.folder is None:
            raise SceneSegError("This editor has no folder. Use editor.result.save(folder).")
        if self._other_reviews and not overwrite:
            raise SceneSegError(
                f"{self.folder} holds reviewed labels that were not made here. Open that folder itself, "
                "or pass --overwrite to replace them."
            )
        self.refresh()
        with self._saving:
            with self.lock:
                result = self.overlay.result()
                basis = Basis(self.overlay.base, self.journal.key, self.vocabulary, self._taken_in)
            save_folder(result, self.folder, overwrite=overwrite, basis=basis)
            with self.lock:
                self._saved_key, self._saved_base = basis.edits, basis.automatic  # type: ignore[assignment]
                self._renamed &= basis.automatic is not self.overlay.base
                self._cloud_stamp, self._other_reviews, self.problem = self._stamp(), False, ""
        return self.folder


def _choose_base(source: Result, stored: Stored[Result]) -> Result:
    """The labels under the edits: the folder's own if `source` was loaded from it."""
    if same_labels(source, stored.current()) or same_labels(source, stored.saved):
        return stored.automatic
    return source if review_flags(source).any() else _with_reviews(source, stored.automatic)


def _with_reviews(automatic: Result, earlier: Result) -> Result:
    """`automatic`, with the labels that are reviewed in `earlier`."""
    if not len(rows := np.flatnonzero(review_flags(earlier))):
        return automatic
    return Overlay(automatic, [Edit("keep reviews", tuple(as_changes(earlier, rows)))]).result()
