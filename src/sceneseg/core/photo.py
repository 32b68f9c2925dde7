"""A frame that a program holds in memory."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Photo:
    """A colour image, a depth image or both, from one camera. Arrays, tensors and Pillow or Open3D images will do."""

    intrinsics: Any  # (fx, fy, cx, cy) or a 3 by 3 matrix, in pixels of `image` or else of `depth`
    _: KW_ONLY
    image: Any = None  # [H, W, 3] RGB, as bytes or from 0 to 1
    depth: Any = None  # float [h, w] in metres, over the same field of view; 0 or NaN where unknown
    pose: Any = None  # [4, 4], camera to world, with OpenCV's axes; a lone frame needs none
