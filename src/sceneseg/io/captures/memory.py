"""A capture from frames that a program holds: `sceneseg.Photo`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sceneseg.core.photo import Photo
from sceneseg.core.scan import Scan
from sceneseg.io.captures.capture import Capture, Still, UnusableFrameError, square_pose, usable
from sceneseg.io.captures.fusion import fuse_capture, up_axis
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import Pixels
from sceneseg.io.checks import FormatError, reading
from sceneseg.io.columns import to_colors
from sceneseg.io.objects import to_array

_NAME = "frames"
_FARTHEST = 100  # metres: a median depth past this is in millimetres


def capture_of(photos: Sequence[Photo]) -> Capture:
    stills = []
    for index, photo in enumerate(photos):
        with reading(f"{_NAME}[{index}]"):
            if not isinstance(photo, Photo):
                raise FormatError(f"give a sceneseg.Photo, not {type(photo).__name__}.")
            if photo.pose is None and len(photos) > 1:
                raise FormatError("it has no pose. Only a lone frame may go without.")
            stills.append(_still(photo))
    with reading(_NAME):
        if not stills:
            raise FormatError("the list is empty. Give a sceneseg.Photo for each frame.")
        return usable(Capture(Path(_NAME), "in memory", tuple(stills), depth_unit=1.0, all_depth=tuple(stills)))


def scan_of(capture: Capture) -> Scan:
    """The fused frames. A lone frame instead gives a row for each pixel of its depth, so labels reshape to it."""
    if len(capture.depth_frames) != 1:
        return fuse_capture(capture)
    [frame] = capture.depth_frames
    assert frame.depth is not None
    camera = frame.lens.camera(frame.pose, max(frame.lens.width, frame.lens.height)).resized(*frame.depth.open().size)
    try:
        depth = frame.distances(camera)
        colors = None if frame.color is None else frame.picture(camera).reshape(-1, 3)
    except UnusableFrameError as error:
        raise capture.refuse(Counter([str(error)])) from error
    points = np.full((depth.size, 3), np.nan)
    points[depth.ravel() > 0] = camera.unproject(depth)
    return Scan(points, colors, viewpoints=camera.position[None], up=up_axis(frame.pose[None]), units="m")


def _still(photo: Photo) -> Still:
    color = None if photo.image is None else Pixels(_color(photo.image))
    depth = None if photo.depth is None else Pixels(_depth(photo.depth))
    sizes = [source.open().size for source in (color, depth) if source]
    if not sizes:
        raise FormatError("it has neither an image nor a depth.")
    given = _numbers(getattr(photo.intrinsics, "intrinsic_matrix", photo.intrinsics))
    if given.shape not in ((4,), (3, 3), (4, 4)):
        raise FormatError(f"intrinsics must be (fx, fy, cx, cy) or a 3 by 3 matrix, not of shape {list(given.shape)}.")
    fx, fy, cx, cy = (given if given.ndim == 1 else given[[0, 1, 0, 1], [0, 1, 2, 2]]).tolist()
    # Of two sizes, the intrinsics belong to the one whose middle is nearer their centre.
    width, height = min(sizes, key=lambda size: abs(cx / size[0] - 0.5) + abs(cy / size[1] - 0.5))
    pose = np.eye(4) if photo.pose is None else _numbers(photo.pose)
    if pose.shape not in ((4, 4), (3, 4)):
        raise FormatError(f"pose must be a 4 by 4 matrix from camera to world, not of shape {list(pose.shape)}.")
    return Still(square_pose(pose), Lens(fx, fy, cx, cy, width, height), color, depth)


def _numbers(values: Any) -> np.ndarray:
    array = to_array(values)
    if array.dtype.kind not in "fiu":
        raise FormatError(f"it has {array.dtype} values where numbers belong.")
    return array


def _color(image: Any) -> np.ndarray:
    """uint8 [H, W, 3]. Channels may come first, as PyTorch has them."""
    pixels = np.atleast_3d(_numbers(image.convert("RGB") if isinstance(image, Image.Image) else image))
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or min(pixels.shape[:2]) < 2:
        raise FormatError(f"image must have shape [H, W, 3], not {list(pixels.shape)}.")
    pixels = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    return to_colors(pixels.reshape(-1, 3)).reshape(pixels.shape)


def _depth(image: Any) -> np.ndarray:
    """float32 [h, w], in metres."""
    depth = _numbers(image).squeeze()
    if depth.ndim != 2:
        raise FormatError(f"depth must have shape [H, W], not {list(depth.shape)}.")
    some = depth[::4, ::4]
    known = some[(some > 0) & (some < np.inf)]
    if len(known) and (depth.dtype.kind != "f" or np.median(known) > _FARTHEST):
        raise FormatError(
            f"depth must be floats in metres, and is {depth.dtype} around {np.median(known):,.0f}. "
            "Divide millimetres by 1000."
        )
    return depth.astype(np.float32, copy=False)
