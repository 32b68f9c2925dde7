"""Niantic's SPZ, as Scaniverse writes it: quantised Gaussian splats in gzip (versions 1 to 3) or Zstandard (4)."""

import gzip
import io
import struct
from pathlib import Path

import numpy as np

from sceneseg.core.errors import require
from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count, library, truncated
from sceneseg.io.formats.splat import base_colors, gaussian_fields, with_largest_part

_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, points, degree of harmonics, fractional bits, flags, streams
_COLOR_SCALE = 0.15


def read(path: Path) -> Scan:
    content = path.read_bytes()
    with library("an SPZ file"):
        file = io.BytesIO(content) if content.startswith(b"NGSP") else gzip.GzipFile(fileobj=io.BytesIO(content))
        magic, version, count, _, bits, _, streams = _HEADER.unpack(file.read(_HEADER.size))
        if magic != b"NGSP" or not 1 <= version <= 4:
            raise FormatError("it is not an SPZ file of versions 1 to 4. Export it as PLY.")
        check_count(count)
        widths = [6 if version == 1 else 9, 1, 3, 3, 3 if version < 3 else 4]  # the harmonics after these are not read
        sources = _zstd_streams(content, streams) if content.startswith(b"NGSP") else [file] * len(widths)
        parts = [source.read(count * width) for source, width in zip(sources, widths, strict=False)]
        if [len(part) for part in parts] != [count * width for width in widths]:
            raise truncated(f"it ends before the {count:,} points that its header promises")
    positions, alphas, colors, scales, rotations = (
        np.frombuffer(part, np.uint8).reshape(count, width) for part, width in zip(parts, widths, strict=True)
    )
    points = positions.view("<f2") if version == 1 else _fixed_point(positions) / 2.0**bits
    fields = gaussian_fields(alphas[:, 0] / 255, scales / 16 - 10, np.roll(_quaternions(rotations), 1, 1))
    return Scan(points, base_colors((colors / np.float32(255) - 0.5) / _COLOR_SCALE), fields=fields, up="y")


def _zstd_streams(content: bytes, count: int) -> list:
    zstandard = require("zstandard", "formats")
    [table] = struct.unpack_from("<I", content, _HEADER.size)
    start, streams = table + 16 * count, []
    for size in struct.unpack_from(f"<{2 * count}Q", content, table)[::2]:
        streams.append(zstandard.ZstdDecompressor().stream_reader(content[start : start + size]))
        start += size
    return streams


def _fixed_point(positions: np.ndarray) -> np.ndarray:
    """int32 [N, 3], from signed 24-bit numbers."""
    padded = np.pad(positions.reshape(-1, 3, 3), ((0, 0), (0, 0), (1, 0)))
    return padded.view("<i4")[..., 0] >> 8


def _quaternions(stored: np.ndarray) -> np.ndarray:
    """[N, 4] (x, y, z, w), from x, y and z in a byte each, or from the three smallest parts in ten bits each."""
    if stored.shape[1] == 3:
        return with_largest_part(stored / 127.5 - 1, np.full(len(stored), 3))
    packed = stored.view("<u4")
    parts = packed >> np.array([20, 10, 0], np.uint32)
    return with_largest_part(np.where(parts & 512, -1, 1) * (parts & 511) / 511 / np.sqrt(2), packed[:, 0] >> 30)
