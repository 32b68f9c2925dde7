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
_PLACES = (
    "sparse",
    "sparse/*",
    "dense/sparse",
    "dense/*/sparse",
    "colmap",
    "colmap/sparse",
    "colmap/sparse/*",
    "[0-9]",
    ".",
)
_MOST = 0.8  # of the largest model's images: a dense workspace with so many is preferred to it
_Image = tuple[str, int, Sequence]  # name, camera, and qw qx qy qz tx ty tz from world to camera


def _models(path: Path) -> list[Path]:
    """The cameras file of each model."""
    patterns = (f"{place}/cameras.{kind}".removeprefix("./") for place in _PLACES for kind in ("bin", "txt"))
    return [file for pattern in patterns for file in sorted(path.glob(pattern)) if file.with_stem("images").is_file()]


def matches(path: Path) -> bool:
    return bool(_models(path))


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
        raise truncated(f"{Path(getattr(file, 'name', 'its model')).name} ends early")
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


def _workspace(path: Path, cameras: Path) -> Path:
    """The nearest folder above a model that has images."""
    return next((folder for folder in cameras.resolve().parents[:4] if _photos(folder).is_dir()), path)


def _photos(root: Path) -> Path:
    """`images`, or else the largest of the shrunken copies that splat and NeRF trainers make."""
    folders = [root / f"images{ending}" for ending in ("", "_2", "_4", "_8")]
    return next((folder for folder in folders if folder.is_dir()), folders[0])


def _depth(root: Path, name: str) -> File:
    maps = [root / f"stereo/depth_maps/{name}.{kind}.bin" for kind in ("geometric", "photometric")]
    return File(next((path for path in maps if path.is_file()), maps[0]))


def read(path: Path) -> Capture:
    """The mapper writes a model for each set of images that it could join; the largest is the room."""
    models = {cameras: sorted(_images(cameras.with_stem("images"))) for cameras in _models(path)}
    large = [cameras for cameras in models if len(models[cameras]) >= _MOST * max(map(len, models.values()))]
    cameras = max(large, key=lambda file: ((_workspace(path, file) / "stereo/depth_maps").is_dir(), len(models[file])))
    lenses, images, root = dict(_lenses(cameras)), models[cameras], _workspace(path, cameras)
    values = np.array([pose for _, _, pose in images], np.float64).reshape(-1, 7)
    poses = invert(poses_from(values[:, 4:], values[:, [1, 2, 3, 0]]))
    photos = _photos(root)
    frames = tuple(
        Still(pose, lenses[camera], File(photos / name.replace("\\", "/")), _depth(root, name))
        for (name, camera, _), pose in zip(images, poses, strict=True)
    )
    scan, cloud = text.find_file(root, "fused.ply"), text.find_file(cameras.parent, f"points3D{cameras.suffix}")
    return Capture(path, "COLMAP", frames, depth_unit=1.0, scan=scan, sparse_points=cloud)
