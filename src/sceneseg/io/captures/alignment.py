"""Checking frames against a scan by reprojection, and finding the convention under which they fit it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.parallel import thread_map
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.render import Rendering, Splats, render
from sceneseg.io.captures.capture import Capture, Still
from sceneseg.io.captures.conventions import DEPTH_DIVISORS, Y_TO_Z, Convention, camera_conventions

SIDE = 80  # pixels: the size at which frames are compared with the scan
_LEAST_OVERLAP = 0.15  # the share of a frame that must show the scan for it to count
_DEPTH_FITS = 0.7  # the share of depths within tolerance, in a frame that fits
_COLORS_FIT, _EDGES_FIT = 0.4, 0.2  # the correlation with a rendering, in a frame that fits
_MOST = 0.6  # of the frames that show the scan must fit it


@dataclass(frozen=True, eq=False)
class Probe:
    """A frame, small: its depth if it has any, else its picture."""

    camera: Camera  # with the pose as stored
    depth: np.ndarray | None  # float32 [h, w], in the stored unit
    grey: np.ndarray | None  # float32 [h, w]

    @classmethod
    def of(cls, frame: Still) -> "Probe":
        camera = frame.lens.camera(frame.pose, SIDE)
        if frame.depth is None:
            return cls(camera, None, frame.picture(camera).mean(2, dtype=np.float32))
        return cls(camera, frame.distances(camera), None)


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a capture lies in a scan's canonical frame."""

    convention: Convention
    frame: Frame
    depth_unit: float  # metres for a stored depth of one

    def poses(self, stored: np.ndarray) -> np.ndarray:
        poses = self.convention.apply(stored)
        axes = self.frame.rotation @ poses[:, :3, :3]
        poses[:, :3, :3] = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        poses[:, :3, 3] = self.frame.to_canonical(poses[:, :3, 3])
        return poses

    def draw(self, splats: Splats, probe: Probe) -> Rendering:
        camera = replace(probe.camera, pose=self.poses(probe.camera.pose[None])[0])
        return render(splats, camera, blend=probe.depth is None)

    def fit(self, probe: Probe, drawn: Rendering, colored: bool) -> float:
        """1 or more if the frame fits the scan; NaN if it shows too little of it to tell."""
        shared = drawn.points >= 0 if probe.depth is None else (drawn.points >= 0) & (probe.depth > 0)
        if shared.mean() < _LEAST_OVERLAP:
            return np.nan
        if probe.depth is None:
            return _likeness(probe, drawn, colored) / (_COLORS_FIT if colored else _EDGES_FIT)
        depth = probe.depth[shared] * self.depth_unit
        return float(np.mean(np.abs(depth - drawn.depth[shared]) < 0.04 + 0.02 * depth)) / _DEPTH_FITS


def _detail(image: np.ndarray, edges: bool) -> np.ndarray:
    image = np.sqrt(ndimage.gaussian_gradient_magnitude(image, 1)) if edges else image
    return ndimage.gaussian_filter(image, 1) - ndimage.gaussian_filter(image, 6)


def _likeness(probe: Probe, drawn: Rendering, colored: bool) -> float:
    """The correlation of a photo with a rendering, at middling scales. Without colour, only edges can be compared."""
    assert probe.grey is not None
    shared = ndimage.binary_erosion(drawn.points >= 0, border_value=1)
    rendered = drawn.image().mean(2, dtype=np.float32)
    first, second = (_detail(image, not colored)[shared] for image in (probe.grey, rendered))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def _conventions(capture: Capture, frame: Frame) -> Iterator[Convention]:
    """The likeliest first. The scan may have been turned or rescaled after the capture was made."""
    worlds = {"": np.eye(4), **capture.worlds}
    for name, world in list(worlds.items()):
        for turn, matrix in (("a turn from y up to z up", Y_TO_Z), ("a turn from z up to y up", Y_TO_Z.T)):
            worlds[f"{name} and {turn}" if name else turn] = matrix @ world
    if frame.scale != 1:
        units = np.diag([*[1 / frame.scale] * 3, 1])
        change = "a change to the scan's units"
        worlds |= {f"{name} and {change}" if name else change: units @ world for name, world in worlds.items()}
    tried: list[np.ndarray] = []
    for name, world in worlds.items():
        if not any(np.allclose(world, other, atol=1e-3) for other in tried):  # one reading must not tie with itself
            tried.append(world)
            yield from (replace(camera, world_name=name, world=world) for camera in camera_conventions(capture))


def _depth_units(declared: Sequence[float], probes: Sequence[Probe], drawings: Sequence[Rendering]) -> list[float]:
    """The declared ones, and the usual one that is nearest to what the scan suggests."""
    ratios = [
        (drawn.depth / probe.depth.clip(1e-9))[(drawn.points >= 0) & (probe.depth > 0)]
        for probe, drawn in zip(probes, drawings, strict=True)
        if probe.depth is not None
    ]
    if not sum(map(len, ratios)):
        return list(declared[:1])
    found = np.median(np.concatenate(ratios))
    return [*declared, min((1 / divisor for divisor in DEPTH_DIVISORS), key=lambda unit: abs(np.log(unit / found)))]


def _score(fits: np.ndarray) -> float:
    """1 or more if most of the frames that show the scan fit it. A lone frame among many may fit by chance."""
    shown = fits[~np.isnan(fits)]
    return float(np.quantile(shown, 1 - _MOST, method="lower")) if len(shown) >= min(3, (len(fits) + 1) // 2) else 0.0


def align(capture: Capture, probes: Sequence[Probe], splats: Splats, frame: Frame, colored: bool) -> Alignment:
    """The reading of `capture` under which `probes`, some of its frames, fit the scan. Refuses if there is none."""

    def attempt(convention: Convention) -> tuple[float, Alignment, np.ndarray]:
        drawings = thread_map(partial(Alignment(convention, frame, 1).draw, splats), probes)
        tried = []
        for unit in _depth_units([capture.depth_unit, capture.depth_unit * frame.scale], probes, drawings):
            alignment = Alignment(convention, frame, unit)
            fits = np.array([alignment.fit(*pair, colored) for pair in zip(probes, drawings, strict=True)])
            tried.append((_score(fits), alignment, fits))
        return max(tried, key=lambda entry: entry[0])

    conventions = _conventions(capture, frame)
    score, alignment, fits = attempt(next(conventions))
    if score >= 1:
        return alignment
    (best, corrected, _), (second, *_) = sorted(map(attempt, conventions), key=lambda entry: -entry[0])[:2]
    if best >= 1 and best > 1.15 * max(score, second if second >= 1 else 0):
        return corrected
    raise _refusal(capture, fits, colored)


def _refusal(capture: Capture, fits: np.ndarray, colored: bool) -> SceneSegError:
    shown = np.count_nonzero(~np.isnan(fits))
    evidence = "depth" if capture.frames[0].depth else "colours" if colored else "edges"
    cause = f"{shown} show a part of it, and {np.count_nonzero(fits >= 1)} of those agree with it in {evidence}"
    return SceneSegError(
        f"{capture.source}: its frames do not fit the scan. Of {len(fits)} that were checked, "
        f"{cause if shown else 'none looks at it'}. Inverted poses, OpenGL axes and other depth scales do not "
        "explain that. They may show another room, or the scan was moved after they were taken. "
        "Give the scan in the poses' coordinates, or leave out the frames."
    )
