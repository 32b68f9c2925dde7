"""The kinds of scanner, each as a function from a furnished room to a cloud."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from sceneseg.datasets.synthetic import scanning, sensor
from sceneseg.datasets.synthetic.classes import STUFF
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.fusion import Cloud, Frame, retexture
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.scanning import Scanner, Stage, look_at
from sceneseg.geometry.cells import cell_keys


def _resampled(d: Dice, cloud: Cloud, voxel: float, frames: list[Frame]) -> Cloud:
    """A coarse mesh with a sharp texture, sampled about every 2 cm."""
    cloud = cloud[np.repeat(np.arange(len(cloud.points)), round(1.7 * (voxel / 0.02) ** 2))]
    slide = d.arrays.uniform(-voxel / 2, voxel / 2, cloud.points.shape)
    slide -= cloud.normals * np.einsum("ni,ni->n", slide, cloud.normals)[:, None]
    cloud = replace(cloud, points=cloud.points + slide)
    return retexture(cloud[np.unique(cell_keys(cloud.points, 0.02), return_index=True)[1]], frames)


def phone_mesh(plan: Plan, stage: Stage) -> Cloud:
    """A phone app's mesh: rounded, without thin parts, and textured from photos. Some keep only their vertices."""
    d = plan.dice
    scanner = replace(Scanner.phone(d), voxel=d(0.026, 0.04), band=d(0.06, 0.1), support=d.pick(0.1, 0.3, 0.5))
    frames = scanning.record(stage, scanner, scanning.walk(plan, scanner))
    cloud = scanning.fused(plan, frames, scanner)
    if d.chance(0.6):
        return _resampled(d, cloud, scanner.voxel, frames)
    return retexture(scanning.decimated(d, cloud, scanner.voxel * d(1, 1.25)), frames)


def panoramic(plan: Plan, stage: Stage) -> Cloud:
    """A depth camera that turns on a tripod at a few stations, meshed. It is blind straight up and down."""
    d, poses = plan.dice, []
    scanner = replace(Scanner.phone(d), focal=105, noise=d(0.002, 0.008), grazing=d(0.05, 0.2), carving=d(0.2, 1))
    scanner = replace(scanner, voxel=d(0.024, 0.032), window=1, reach=d(4.5, 7), top=plan.height)
    for station in scanning.stations(plan, min(6, 1 + round(plan.area * d(0.06, 0.2)))):
        for heading in d.angle() + np.arange(6) * np.pi / 3:
            ahead = np.array([np.cos(heading), np.sin(heading), 0])
            poses += [look_at(station, station + ahead + (0, 0, rise)) for rise in (-1.05, 0, 1.05)]
    frames = scanning.record(stage, scanner, poses, steadiness=3)
    return _resampled(d, scanning.fused(plan, frames, scanner, support=0.15), scanner.voxel, frames)


def depth_frame(plan: Plan, stage: Stage) -> Cloud:
    """One view from across the room. Depth comes in steps that grow with its square, as disparities give it."""
    d, height, width = plan.dice, 240, 320
    sights = [thing.shape.bounds for thing in plan.things if thing.name not in STUFF and thing.shape.bounds[0, 2] < 1]
    target = d.weighted({index: float(np.ptp(box, axis=0).prod()) + 1e-3 for index, box in enumerate(sights)} or {0: 1})
    aim = sights[target].mean(0) if sights else np.array([*plan.corners.mean(0), 0.8])
    places = scanning.standing_places(plan)
    place = places[np.abs(np.linalg.norm(places - aim[:2], axis=1) - d(2, 4.5)).argmin()]
    pose = look_at(np.array([*place, d(1.0, 1.7)]), aim + d.arrays.normal(0, 0.15, 3))
    error = gaussian_filter(d.arrays.normal(0, d(0.004, 0.016), (height, width)), 1).astype(np.float32)
    frame = stage.photograph(pose, d(230, 290), error, d(5, 9), d(0.08, 0.22))
    depth = np.zeros_like(frame.depth)
    sensor.match_windows(frame.depth, d.pick(1, 2), d.pick(0.3, 0.5), depth)
    step = d.pick(1e-5, d(0.001, 0.003))  # of inverse depth, in 1/m
    depth[depth > 0] = 1 / (np.maximum(np.round(1 / depth[depth > 0] / step), 1) * step)
    colors = np.roll(frame.colors, (d.count(-2, 2), d.count(-2, 2)), (0, 1))
    cloud = stage.unproject(replace(frame, depth=depth, colors=colors))
    return cloud[d.arrays.random(len(cloud.points)) < d(0.6, 1)]


def splat_centres(plan: Plan, stage: Stage) -> Cloud:
    """The centres of Gaussian splats: crowded on detail, few on plain surfaces, scattered about them, with floaters."""
    d = plan.dice
    cloud = scanning.tripod(plan, stage, count=6, side=150)
    _, patch = np.unique(cell_keys(cloud.points, 0.08), return_inverse=True)
    values = np.column_stack([cloud.colors * 3, cloud.normals])
    means = np.stack([np.bincount(patch, column) for column in values.T], 1) / np.bincount(patch)[:, None]
    detail = np.linalg.norm(values - means[patch], axis=1).clip(0, 0.5) * 2
    kept = d.arrays.random(len(detail)) < d(0.15, 0.45) + detail
    cloud, detail = cloud[kept], detail[kept]
    spread = d(0.004, 0.012) * (1.6 - detail) * np.where(d.arrays.random(len(detail)) < d(0.005, 0.03), 15, 1)
    points = cloud.points + d.arrays.normal(0, 1, cloud.points.shape) * spread[:, None]
    return replace(cloud, points=points, colors=cloud.colors * d.arrays.lognormal(0, d(0.05, 0.25), (len(points), 1)))


def _handheld(settings: Callable[[Dice], Scanner]) -> Callable[[Plan, Stage], Cloud]:
    return lambda plan, stage: scanning.handheld(plan, stage, settings(plan.dice))


# Each kind's function, and its share of the rooms.
SCANNERS: dict[str, tuple[Callable[[Plan, Stage], Cloud], float]] = {
    "structured light": (_handheld(Scanner.structured_light), 0.3),
    "hasty": (_handheld(Scanner.hasty), 0.11),
    "phone": (phone_mesh, 0.19),
    "panoramic": (panoramic, 0.18),
    "laser": (scanning.tripod, 0.09),
    "depth frame": (depth_frame, 0.1),
    "splats": (splat_centres, 0.03),
}
