"""A cloud from the depth frames of a capture."""

from collections import Counter
from dataclasses import replace
from os import PathLike

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import stage
from sceneseg.core.scan import Scan
from sceneseg.geometry.tsdf import DepthImage, fuse
from sceneseg.io.archive import outermost
from sceneseg.io.captures import selection
from sceneseg.io.captures.alignment import Probe
from sceneseg.io.captures.capture import Capture
from sceneseg.io.captures.consistency import self_consistent
from sceneseg.io.captures.conventions import Convention
from sceneseg.io.captures.layouts import open_capture

VOXEL = 0.018  # metres
_SIDE = 320  # pixels
_COUNTS = 150, 800  # frames for a room, and for the largest building
_RUNS = 10


def fuse_capture(source: str | PathLike[str] | Capture) -> Scan:
    """The surface that a capture's depth images show, as a coloured cloud in the world of its poses."""
    capture = source if isinstance(source, Capture) else open_capture(source)
    if not capture.has_depth:
        raise SceneSegError(f"{capture.source}: it has no depth images to fuse. Give the scan of the room as well.")
    capture = replace(capture, frames=capture.depth_frames)
    convention, unit = _check(capture)
    poses = convention.apply(capture.poses)
    visited = len(np.unique(np.floor(poses[:, :3, 3]), axis=0))  # cubic metres
    groups = selection.group_by_pose(poses, int(np.clip(5 * visited, *_COUNTS)), alike=0)

    def load(index: int) -> DepthImage:
        frame = capture.frames[index]
        camera = frame.lens.camera(poses[index], _SIDE)
        colors = None if frame.color is None else frame.picture(camera)
        return DepthImage(camera, frame.distances(camera) * np.float32(unit), colors)

    skipped: Counter[str] = Counter()
    images = list(selection.load_each(selection.best_first(capture.frames, poses, groups), load, skipped).values())
    if not images:
        raise capture.refuse(skipped)
    with stage("Fusing the frames"):
        points, colors = fuse(images, VOXEL)
    if not len(points):
        raise SceneSegError(f"{capture.source}: its depth images show no surface within range. Check their unit.")
    notes = (
        f"fused from {len(images):,} depth frames",
        *capture.report(skipped),
        *convention.report(capture, None if unit == capture.depth_unit else unit),
    )
    viewpoints = np.array([image.camera.position for image in images])
    units = None if capture.layout == "COLMAP" else "m"
    scan = Scan(points, colors, source=outermost(capture.source).absolute(), viewpoints=viewpoints, notes=notes)
    return replace(scan, up=capture.up or up_axis(poses), units=units)


def _check(capture: Capture) -> tuple[Convention, float]:
    """Compare runs of three frames, far enough apart to differ, at several places of the recording."""
    leaders = [int(members[0]) for members in selection.group_by_pose(capture.poses, _COUNTS[0])]
    if len(leaders) < 3:
        leaders = selection.evenly(range(len(capture.frames)), 3)
    runs = [leaders[start : start + 3] for start in selection.evenly(range(max(len(leaders) - 2, 1)), _RUNS)]
    wanted = [[index] for index in sorted({index for run in runs for index in run})]
    skipped: Counter[str] = Counter()
    probes = selection.load_each(wanted, lambda index: Probe.of(capture.frames[index]), skipped)
    if not probes:
        raise capture.refuse(skipped)
    found = [[probes[index] for index in run if index in probes] for run in runs]
    return self_consistent(capture, [run for run in found if run])


def up_axis(poses: np.ndarray) -> str | None:
    """People tilt a camera but seldom roll it, so up is square to its x axis, and against its y axis."""
    right, down = poses[:, :3, 0], poses[:, :3, 1]
    up = np.linalg.eigh(right.T @ right - 0.1 * down.T @ down)[1][:, 0]
    if np.square(right @ up).mean() > 0.25**2:
        return None
    axis = np.abs(up).argmax()
    return ("-" if up[axis] * (down @ up).mean() > 0 else "") + "xyz"[axis]
