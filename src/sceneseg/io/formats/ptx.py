"""Leica PTX: for each scanner position, a pose and a grid of points."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.columns import join_scans, scan_from_columns, without_zero_rows
from sceneseg.io.formats.text import open_text

_COLUMNS = ("x", "y", "z", "intensity", "red", "green", "blue")


def read(path: Path) -> Scan:
    scans: list[Scan] = []
    with open_text(path) as file, library("a PTX file"):
        lines = (line.replace(",", ".") for line in file if line.strip())
        while header := list(islice(lines, 10)):
            if len(header) < 10:
                raise truncated("a scan's header has fewer than ten lines")
            count = int(header[0]) * int(header[1])
            check_count(count + sum(map(len, scans)))
            if count > 0:
                scans.append(_read_grid(lines, count, np.loadtxt(header[6:]).reshape(4, 4)))
    return join_scans(scans)


def _read_grid(lines: Iterator[str], count: int, pose: np.ndarray) -> Scan:
    """`pose` multiplies row vectors from the right."""
    chunks = []
    for start in range(0, count, 1 << 16):
        wanted = min(count - start, 1 << 16)
        if len(chunk := list(islice(lines, wanted))) < wanted:
            raise truncated(f"it ends before the {count:,} points that its header promises")
        try:
            chunks.append(np.loadtxt(chunk, ndmin=2))
        except ValueError:  # some scanners give no colour where they got no return
            words = (
                [*row, "0", "0", "0"] if row[:3] == ["0"] * 3 and len(row) == 4 else row
                for row in map(str.split, chunk)
            )
            chunks.append(np.loadtxt(map(" ".join, words), ndmin=2))
    width = max(chunk.shape[1] for chunk in chunks)
    if width < 3:
        raise FormatError("its points have fewer than three values. Export it again.")
    table = np.concatenate([np.pad(chunk, ((0, 0), (0, width - chunk.shape[1]))) for chunk in chunks])
    names = _COLUMNS if width != 6 else _COLUMNS[:3] + _COLUMNS[4:]
    scan = without_zero_rows(scan_from_columns(dict(zip(names, table.T, strict=False))))
    return replace(scan, points=scan.points @ pose[:3, :3] + pose[3, :3], viewpoints=pose[3:, :3], up="z")
