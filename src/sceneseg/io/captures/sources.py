"""Where a frame's pixels are stored. Nothing is decoded until it is asked for."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sceneseg.core.errors import require
from sceneseg.io.checks import FormatError, library


class Source:
    """One stored image."""

    effort = 0  # how many other images must be decoded to reach it

    def exists(self) -> bool:
        return True

    def content(self) -> bytes:
        """Bytes that identify the image."""
        raise NotImplementedError

    def open(self) -> Image.Image:
        """Perhaps not yet decoded, so that its size is cheap and a JPEG can be drafted smaller."""
        return Image.open(io.BytesIO(self.content()))


@dataclass(frozen=True)
class File(Source):
    """An image file, or depth as a NumPy array, an OpenEXR image or a COLMAP map."""

    path: Path

    def exists(self) -> bool:
        return self.path.is_file()

    def content(self) -> bytes:
        return self.path.read_bytes()

    def open(self) -> Image.Image:
        if self.path.suffix == ".npy":
            return Image.fromarray(np.load(io.BytesIO(self.content())).squeeze().astype(np.float32))
        if self.path.suffix == ".exr":
            channels = require("OpenEXR", "formats").File(io.BytesIO(self.content()), separate_channels=True).channels()
            return Image.fromarray(next(channels[k] for k in (*"ZR", *channels) if k in channels).pixels.astype("f4"))
        if self.path.suffix == ".bin":
            width, height, _, values = self.content().split(b"&", 3)
            return Image.fromarray(np.frombuffer(values, "<f4").reshape(int(height), int(width)))
        return super().open()


@dataclass(frozen=True, eq=False)
class Pixels(Source):
    """An image in memory."""

    values: np.ndarray  # uint8 [H, W, 3], or float32 [H, W]

    def content(self) -> bytes:
        return self.values.tobytes()

    def open(self) -> Image.Image:
        return Image.fromarray(self.values)


@dataclass(frozen=True)
class Slice(Source):
    """A part of a file: a whole JPEG or PNG, or bare pixels of Pillow's `mode` and `size`."""

    path: Path
    start: int
    length: int
    mode: str | None = None
    size: tuple[int, int] = (0, 0)
    deflated: bool = False

    def exists(self) -> bool:
        return self.length > 0

    def content(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.length)

    def open(self) -> Image.Image:
        if self.mode is None:
            return super().open()
        pixels = self.content()
        if self.deflated:
            pixels = zlib.decompressobj().decompress(pixels, 4 * self.size[0] * self.size[1] + 1)
        return Image.frombytes(self.mode, self.size, pixels)


class Video:
    """The index of a video file, read without decoding it."""

    def __init__(self, path: Path) -> None:
        self.path, self.av = path, require("av", "video")
        with library(f"a video in {path.name}"), self._open() as container:
            stream = container.streams.video[0]
            self.size = stream.codec_context.width, stream.codec_context.height
            self.packets = sorted(
                (packet.pts, packet.is_keyframe, zlib.crc32(packet))
                for packet in container.demux(stream)
                if packet.pts is not None
            )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Every stored frame has a pose, also one that the edit list hides from players."""
        with self.path.open("rb") as file, self.av.open(file, format="mp4", options={"ignore_editlist": "1"}) as video:
            yield video

    @cached_property
    def efforts(self) -> np.ndarray:
        """int [F], the frames since the last key frame."""
        places = np.arange(len(self.packets))
        return places - np.maximum.accumulate(places * [is_key for _, is_key, _ in self.packets])

    def decode(self, index: int) -> Image.Image:
        time = self.packets[index][0]
        with self._open() as container:
            stream = container.streams.video[0]
            container.seek(self.packets[index - self.efforts[index]][0], stream=stream)
            for frame in container.decode(stream):
                if frame.pts == time:
                    return Image.fromarray(frame.to_ndarray(format="rgb24"))
        raise FormatError(f"frame {index} of {self.path.name} cannot be decoded.")


class VideoFrame(Source):
    def __init__(self, video: Video, index: int) -> None:
        self.video, self.index = video, index
        self.effort = int(video.efforts[index]) if self.exists() else 0

    def exists(self) -> bool:
        return 0 <= self.index < len(self.video.packets)

    def content(self) -> bytes:
        return repr(self.video.packets[self.index - self.effort : self.index + 1]).encode()

    def open(self) -> Image.Image:
        return self.video.decode(self.index)
