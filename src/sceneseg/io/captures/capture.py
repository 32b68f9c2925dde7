"""A capture, whatever its layout: a list of frames whose images are still on disk."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from sceneseg.core.errors import SceneSegError
from sceneseg.geometry.cameras import Camera
from sceneseg.io.captures.lens import Lens
from sceneseg.io.captures.sources import Source
from sceneseg.io.checks import FormatError

OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])  # between OpenGL's camera axes and OpenCV's, either way
NO_POSE = np.full((4, 4), np.nan)
MAX_FRAMES = 1_000_000
_LEAST_DEPTH = 0.01  # the share of a depth image that must be valid


class UnusableFrameError(Exception):
    """Why a frame is skipped, worded to follow a count of frames."""


@dataclass(frozen=True, eq=False)
class Still:
    """One frame."""

    pose: np.ndarray  # float64 [4, 4], camera to world, with OpenCV's axes
    lens: Lens  # of the colour image
    color: Source | None
    depth: Source | None = None
    depth_lens: Lens | None = None  # where it differs from `lens` in more than resolution
    confidence: Source | None = None  # of the depth; zero is too low

    def picture(self, camera: Camera) -> np.ndarray:
        """uint8 [H, W, 3] for `camera`, a pinhole camera of `lens`."""
        assert self.color is not None
        with _decoding():
            image = self.color.open()
            if abs(image.width / image.height * self.lens.height / self.lens.width - 1) > 0.2:
                raise UnusableFrameError("whose image has another shape than its camera")
            image.draft("RGB", (camera.width, camera.height))
            return np.asarray(self.lens.resample(image.convert("RGB"), camera, Image.Resampling.BILINEAR))

    def distances(self, camera: Camera) -> np.ndarray:
        """float32 [H, W] for `camera`: depths in the stored unit, 0 where unknown."""
        assert self.depth is not None
        with _decoding():
            image = self.depth.open()
            if not image.mode.startswith(("I", "F")):
                raise UnusableFrameError("whose depth is an 8-bit picture, not 16-bit distances")
            depth = np.array(image, np.float32)
            known = (depth > 0) & (depth < np.inf) & (depth != 65535)
            if self.confidence is not None and self.confidence.exists():
                confidence = self.confidence.open().convert("L").resize(image.size, Image.Resampling.NEAREST)
                known &= np.asarray(confidence) > 0
        if known.mean() < _LEAST_DEPTH:
            raise UnusableFrameError("with no depth")
        depth[~known] = 0
        lens = self.depth_lens or self.lens
        return np.array(lens.resample(Image.fromarray(depth), camera, Image.Resampling.NEAREST))


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (UnusableFrameError, SceneSegError):
        raise
    except Exception as error:  # decoders raise anything on damaged bytes
        raise UnusableFrameError("with a damaged image") from error


@dataclass(frozen=True, eq=False)
class Capture:
    """The usable frames of a recording, in its order."""

    source: Path
    layout: str
    frames: tuple[Still, ...]
    depth_unit: float = 0.001  # the length of a stored depth of one, in the unit of the poses
    opengl: bool = False  # whether the poses were stored with OpenGL's axes
    up: str | None = None  # the world's up axis, where the layout fixes it
    worlds: Mapping[str, np.ndarray] = field(default_factory=dict)  # [4, 4] maps to where its scans may be, by name
    scan: Path | None = None  # the mesh that comes with it
    sparse_points: Path | None = None  # the cloud of its structure from motion, for want of a scan and of depth
    all_depth: tuple[Still, ...] = ()  # where a frame need have no photo: every frame, to fuse
    skipped: Counter[str] = field(default_factory=Counter)  # frames, by reason

    @cached_property
    def poses(self) -> np.ndarray:
        """float64 [F, 4, 4]."""
        return np.array([frame.pose for frame in self.frames])

    @property
    def has_depth(self) -> bool:
        return bool(self.depth_frames)

    @property
    def depth_frames(self) -> tuple[Still, ...]:
        return self.all_depth or (self.frames if self.frames and self.frames[0].depth is not None else ())

    def report(self, skipped: Counter[str]) -> list[str]:
        """A line on the frames that were skipped, on opening or later; none if there were none."""
        reasons = _reasons(self.skipped + skipped)
        return [f"skipped frames: {reasons}"] if reasons else []

    def refuse(self, skipped: Counter[str]) -> SceneSegError:
        return SceneSegError(f"{self.source}: none of its frames can be used: {_reasons(self.skipped + skipped)}.")


def _reasons(skipped: Counter[str]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())


def usable(capture: Capture) -> Capture:
    """`capture` without the frames that lack a file or a pose, which are counted. No image is read."""
    if not capture.frames:
        raise FormatError(f"it is laid out as {capture.layout}, but lists no frames.")
    poses, finite, rigid = _tidy(capture.poses)
    stills = [
        replace(frame, pose=pose, color=_present(frame.color), depth=_present(frame.depth))
        for frame, pose in zip(capture.frames, poses, strict=True)
    ]
    needs_depth = any(still.depth and still.color for still in stills)
    frames, all_depth, skipped = [], [], Counter(capture.skipped)
    for index, still in enumerate(stills):
        is_fused = capture.all_depth and still.depth and rigid[index]
        all_depth += [still] if is_fused else []
        if still.color is None:
            skipped["with no colour image"] += not is_fused
        elif not rigid[index]:
            skipped["whose pose is not a rotation and a shift" if finite[index] else "with no finite pose"] += 1
        elif needs_depth and still.depth is None:
            skipped["with no depth"] += 1
        else:
            frames.append(still)
    if not frames and not all_depth:
        raise capture.refuse(skipped - capture.skipped)
    return replace(capture, frames=tuple(frames), all_depth=tuple(all_depth), skipped=+skipped)


def _present(source: Source | None) -> Source | None:
    return source if source is not None and source.exists() else None


def _tidy(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Exactly rigid poses, and which were finite and nearly rigid (bool [F] each). Column-major ones are transposed."""
    finite = np.isfinite(poses).all((1, 2))
    poses = np.where(finite[:, None, None], poses, np.eye(4))
    if np.abs(poses[:, 3, :3]).max() > 1e-6 >= np.abs(poses[:, :3, 3]).max():
        poses = poses.transpose(0, 2, 1).copy()
    left, stretches, right = np.linalg.svd(poses[:, :3, :3])
    poses[:, :3, :3], poses[:, 3] = left @ right, [0, 0, 0, 1]
    rigid = finite & (stretches[:, 2] > 0.95 * stretches[:, 0]) & (np.linalg.det(poses) > 0)
    return poses, finite, rigid


def poses_from(positions: np.ndarray, quaternions: np.ndarray) -> np.ndarray:
    """float64 [F, 4, 4], from [F, 3] and [F, 4] (x, y, z, w). Not finite where a quaternion is zero or not finite."""
    from scipy.spatial.transform import Rotation

    valid = np.isfinite(quaternions).all(1) & quaternions.any(1)
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, :3, 3], poses[~valid] = positions, np.nan
    if valid.any():
        poses[valid, :3, :3] = Rotation.from_quat(quaternions[valid]).as_matrix()
    return poses


def square_pose(rows: ArrayLike) -> np.ndarray:
    """float64 [4, 4], from [4, 4] or from its first three rows."""
    return np.vstack([np.array(rows, np.float64), [0, 0, 0, 1]])[:4]


def invert(poses: np.ndarray) -> np.ndarray:
    """The inverses of rigid [F, 4, 4]."""
    inverses = poses.copy()
    inverses[:, :3, :3] = poses[:, :3, :3].transpose(0, 2, 1)
    inverses[:, :3, 3:] = -inverses[:, :3, :3] @ poses[:, :3, 3:]
    return inverses


def first_size(sources: Iterable[Source | None]) -> tuple[int, int] | None:
    """The width and height of the first image that can be read."""
    for source in sources:
        try:
            with _decoding():
                if source is not None and source.exists():
                    return source.open().size
        except UnusableFrameError:
            continue
    return None
