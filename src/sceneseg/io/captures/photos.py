"""The frames of a capture that fit a scan and cover it, upright and in its canonical frame."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike

import numpy as np

from sceneseg.core import cache
from sceneseg.core.frame import Frame
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.coverage import covering, thumbnail_splats
from sceneseg.io.captures import alignment, selection
from sceneseg.io.captures.alignment import Probe
from sceneseg.io.captures.capture import Capture, Still, UnusableFrameError
from sceneseg.io.captures.layouts import open_capture

IMAGE_SIDE, DEPTH_SIDE = 1600, 640  # pixels, at most
_PROBES = 24
_COUNTS = 120, 1000  # photos for a room, and for the largest building
_DISCS_FOR_A_PHOTO = 1000  # about 2 square metres
_DRIFTED = 0.7  # a frame whose own fit is below this is left out
_QUARTER_TURN = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


@dataclass(frozen=True, eq=False)
class CapturePhotos:
    """Implements `geometry.views.Photos`. Images are turned by quarters so that up is up, however a phone was held."""

    capture: Capture
    frames: tuple[Still, ...]  # with canonical poses
    depth_unit: float  # metres
    notes: tuple[str, ...]  # what was skipped and corrected

    @cached_property
    def key(self) -> str:
        parts = (
            part for frame in self.frames for part in (frame.pose, frame.lens, frame.depth_lens, *_contents(frame))
        )
        return cache.content_key(self.depth_unit, *(cache.content_key(part) for part in parts))

    @cached_property
    def _turns(self) -> list[int]:
        """Anticlockwise quarter turns. A camera that looks straight down has no up, and follows the others."""
        right, down = np.array([frame.pose[2, :2] for frame in self.frames]).T
        downward = np.column_stack([-down, right, down, -right])
        return np.where(downward.max(1) > 0.35, downward.argmax(1), downward.sum(0).argmax()).tolist()

    @cached_property
    def cameras(self) -> list[Camera]:
        cameras = []
        for frame, turns in zip(self.frames, self._turns, strict=True):
            camera = frame.lens.camera(frame.pose, IMAGE_SIDE)
            for _ in range(turns):
                fx, fy, cx, cy = camera.intrinsics
                intrinsics = np.array([fy, fx, cy, camera.width - 1 - cx])
                camera = Camera(camera.pose @ _QUARTER_TURN, intrinsics, camera.height, camera.width)
            cameras.append(camera)
        return cameras

    def image(self, index: int) -> np.ndarray:
        frame = self.frames[index]
        try:
            return self._upright(frame.picture(frame.lens.camera(frame.pose, IMAGE_SIDE)), index)
        except UnusableFrameError as error:  # it was read when it was chosen
            raise self.capture.refuse(Counter([f"{error}, since it was checked"])) from error

    def depth(self, index: int) -> np.ndarray | None:
        frame = self.frames[index]
        if frame.depth is None:
            return None
        depth = frame.distances(frame.lens.camera(frame.pose, DEPTH_SIDE))
        return self._upright(depth * np.float32(self.depth_unit), index)

    def _upright(self, image: np.ndarray, index: int) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(image, self._turns[index]))


def _contents(frame: Still) -> list[bytes]:
    return [source.content() for source in (frame.color, frame.depth, frame.confidence) if source and source.exists()]


def load_photos(source: str | PathLike[str] | Capture, frame: Frame, surface: Surface) -> CapturePhotos:
    """Check a capture against a scan, given as its canonical `frame` and its `surface`, and choose its photos."""
    capture = source if isinstance(source, Capture) else open_capture(source)
    if not capture.frames:
        raise capture.refuse(Counter({"with no colour image": len(capture.all_depth)}))
    splats, colored = thumbnail_splats(surface), surface.rgb is not None
    unreadable: Counter[str] = Counter()
    spans = np.array_split(np.arange(len(capture.frames)), min(_PROBES, len(capture.frames)))
    spares = [selection.evenly(span.tolist(), 4) for span in spans]
    probes = selection.load_each(spares, lambda index: Probe.of(capture.frames[index]), unreadable)
    if not probes:
        raise capture.refuse(unreadable)
    found = alignment.align(capture, list(probes.values()), splats, frame, colored)

    poses = found.poses(capture.poses)
    count = int(np.clip(len(splats.points) / _DISCS_FOR_A_PHOTO, *_COUNTS))
    groups = selection.group_by_pose(poses, 2 * count)
    if len(groups) > count:
        cameras = [capture.frames[members[0]].lens.camera(poses[members[0]], 48) for members in groups]
        groups = [groups[index] for index in sorted(covering(surface, splats, cameras, count))]

    def check(index: int) -> Still:
        still = capture.frames[index]
        probe = probes.get(index) or Probe.of(still)
        fit = found.fit(probe, found.draw(splats, probe), colored)
        if np.isnan(fit):
            raise UnusableFrameError("that show almost none of the scan")
        if fit < (_DRIFTED if still.depth else _DRIFTED / 2):
            raise UnusableFrameError("that do not fit the scan")
        if probe.grey is None:
            still.picture(probe.camera)  # a damaged image must be found now
        return replace(still, pose=poses[index])

    skipped: Counter[str] = Counter()
    chosen = selection.load_each(selection.best_first(capture.frames, poses, groups), check, skipped)
    if not chosen:
        raise capture.refuse(skipped)
    declared = found.depth_unit in (capture.depth_unit, capture.depth_unit * frame.scale)
    notes = (
        f"looking at {len(chosen):,} of {len(capture.frames) + capture.skipped.total():,} frames ({capture.layout})",
        *capture.report(skipped),
        *found.convention.report(capture, None if declared else found.depth_unit),
    )
    return CapturePhotos(capture, tuple(chosen.values()), found.depth_unit, notes)
