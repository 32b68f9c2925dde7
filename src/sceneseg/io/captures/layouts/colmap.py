"""A COLMAP model, binary or text, with its `images/` and perhaps the depth maps of a dense workspace."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sceneseg.io.captures.capture import Capture, Still, invert, poses_from
from sceneseg.io.captures.layouts import text
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import File
from sceneseg.io.checks import FormatError, truncated

# By model id: name, focal lengths, distortion coefficients. The coefficients come in OpenCV's order.
_MODELS = {
    0: ("SIMPLE_PINHOLE", 1, 0), 1: ("PINHOLE", 2, 0), 2: ("SIMPLE_RADIAL", 1, 1), 3: ("RADIAL", 1, 2),
    4: ("OPENCV", 2, 4), 5: ("OPENCV_FISHEYE", 2, 4), 6: ("FULL_OPENCV", 2, 8),
    8: ("SIMPLE_RADIAL_FISHEYE", 1, 1), 9: ("RADIAL_FISHEYE", 1, 2),
}  # fmt: skip
_IDS = {name: number for number, (name, _, _) in _MODELS.items()}
_PLACES = ("sparse/0", "sparse", "colmap/sparse/0", "colmap", ".")
_Image = tuple[str, int, Sequence]  # name, camera, and qw qx qy qz tx ty tz from world to camera


def _cameras_file(path: Path) -> Path | None:
    return text.find_file(path, *(f"{place}/cameras.{kind}" for place in _PLACES for kind in ("bin", "txt")))


def matches(path: Path) -> bool:
    cameras = _cameras_file(path)
    return cameras is not None and cameras.with_stem("images").is_file()


def _model(model: int | str) -> tuple[str, int, int]:
    if _IDS.get(str(model), model) not in _MODELS:
        raise FormatError(f"its camera model {model!r} is not supported. Run colmap image_undistorter first.")
    return _MODELS[int(_IDS.get(str(model), model))]


def _lens(model: int | str, width: int, height: int, values: Sequence[float]) -> Lens:
    """Pixel centres lie at halves here."""
    name, focals, _ = _model(model)
    cx, cy, *distortion = values[focals:]
    return Lens(values[0], values[focals - 1], cx - 0.5, cy - 0.5, width, height, tuple(distortion), "FISHEYE" in name)


def _unpack(file: BinaryIO, layout: str) -> tuple:
    data = file.read(size := struct.calcsize(layout))
    if len(data) < size:
        raise truncated(f"{Path(file.name).name} ends early")
    return struct.unpack(layout, data)


def _lenses(path: Path) -> Iterator[tuple[int, Lens]]:
    if path.suffix == ".txt":
        for name, model, width, height, *values in text.read_rows(path):
            yield int(name), _lens(model, int(width), int(height), [float(value) for value in values])
        return
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "<Q")):
            number, kind, columns, rows = _unpack(file, "<iiQQ")
            yield number, _lens(kind, columns, rows, _unpack(file, f"<{sum(_model(kind)[1:]) + 2}d"))


def _images(path: Path) -> Iterator[_Image]:
    if path.suffix == ".txt":
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as lines:
            for line in lines:
                if line.strip() and not line.startswith("#"):
                    _, *values, lens, title = line.strip().split(maxsplit=9)
                    yield title, int(lens), values
                    next(lines, None)  # its key points; the line may be empty
        return
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "<Q")):
            _, *pose, camera = _unpack(file, "<i7di")
            name = b"".join(iter(lambda: _unpack(file, "c")[0], b"\0"))
            file.seek(24 * _unpack(file, "<Q")[0], 1)
            yield name.decode(errors="surrogateescape"), camera, pose


def read(path: Path) -> Capture:
    cameras = _cameras_file(path) or path
    lenses, images = dict(_lenses(cameras)), sorted(_images(cameras.with_stem("images")))
    roots = (path, *cameras.resolve().parents[:3])
    root = next((folder for folder in roots if (folder / "images").is_dir()), path)
    values = np.array([pose for _, _, pose in images], np.float64).reshape(-1, 7)
    poses = invert(poses_from(values[:, 4:], values[:, [1, 2, 3, 0]]))
    frames = tuple(
        Still(
            pose, lenses[camera], File(root / "images" / name), File(root / f"stereo/depth_maps/{name}.geometric.bin")
        )
        for (name, camera, _), pose in zip(images, poses, strict=True)
    )
    return Capture(path, "COLMAP", frames, depth_unit=1.0, scan=text.find_file(root, "fused.ply"))
