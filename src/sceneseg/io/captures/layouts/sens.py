"""ScanNet's `.sens`: every frame in one file. Only the frames' headers are read."""

import struct
from collections import Counter
from pathlib import Path

import numpy as np

from sceneseg.io.captures.capture import MAX_FRAMES, Capture, Still
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import Slice
from sceneseg.io.checks import FormatError, truncated

_START = struct.Struct("<IQ")  # version, length of the sensor's name
_HEADER = struct.Struct("<64f2i4IfQ")  # four matrices, two codecs, two sizes, depth divisor, frames
_FRAME = struct.Struct("<16f4Q")  # pose, two times, two lengths


def _file(path: Path) -> Path | None:
    files = [path] if path.suffix == ".sens" and path.is_file() else list(path.glob("[!.]*.sens"))
    return files[0] if len(files) == 1 else None


def matches(path: Path) -> bool:
    return _file(path) is not None


def read(path: Path) -> Capture:
    path = _file(path) or path
    total = path.stat().st_size
    frames: list[Still] = []
    with path.open("rb", buffering=0) as file:
        version, name = _START.unpack(file.read(_START.size))
        if version != 4:
            raise FormatError("it is not a .sens file of version 4, the one that ScanNet uses.")
        if _START.size + name + _HEADER.size > total:
            raise truncated("its header is incomplete")
        file.seek(name, 1)
        *matrices, color_codec, depth_codec, cw, ch, dw, dh, divisor, count = _HEADER.unpack(file.read(_HEADER.size))
        if color_codec not in (0, 1, 2) or depth_codec not in (0, 1):
            raise FormatError("its images are compressed in an unknown way. Export them with ScanNet's SensReader.")
        if count > MAX_FRAMES:
            raise truncated(f"it claims {count:,} frames")
        color_matrix, _, depth_matrix, _ = np.reshape(matrices, (4, 4, 4))
        lens, depth_lens = Lens.from_matrix(color_matrix, (cw, ch)), Lens.from_matrix(depth_matrix, (dw, dh))
        while len(frames) < count and len(header := file.read(_FRAME.size)) == _FRAME.size:
            *pose, _, _, color_bytes, depth_bytes = _FRAME.unpack(header)
            start = file.tell()
            if start + color_bytes + depth_bytes > total:
                break
            color = Slice(path, start, color_bytes, None if color_codec else "RGB", (cw, ch))
            depth = Slice(path, start + color_bytes, depth_bytes, "I;16", (dw, dh), deflated=depth_codec == 1)
            frames.append(Still(np.reshape(pose, (4, 4)), lens, color, depth, depth_lens))
            file.seek(color_bytes + depth_bytes, 1)
    lost = +Counter({"past the point where the file is cut short": count - len(frames)})
    return Capture(path, "ScanNet .sens", tuple(frames), 1 / divisor, skipped=lost, **text.scannet_extras(path.parent))
