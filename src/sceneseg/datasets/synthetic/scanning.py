"""Scanning a furnished room: where the scanner looks, and the cloud that it leaves."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter, label
from scipy.spatial.transform import Rotation

from sceneseg.datasets.synthetic import sensor
from sceneseg.datasets.synthetic.classes import STUFF
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.fusion import Cloud, Frame, fuse
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.shape import Shape, turn
from sceneseg.geometry.cells import cell_keys

IMAGE = (120, 160)


@dataclass(frozen=True)
class Scanner:
    """A hand-held depth camera and its fusion. Lengths are in metres."""

    focal: float  # pixels
    reach: float
    grazing: float  # the least cosine of incidence that gives a return
    noise: float  # depth error at two metres
    drift: float  # pose error
    voxel: float
    band: float  # truncation at two metres
    carving: float
    window: int  # pixels over which depth is blurred
    support: float  # the share of that window that must agree
    top: float  # the highest that the operator aims
    thorough: float  # the share of the room's sights that the operator takes in

    @classmethod
    def structured_light(cls, d: Dice) -> "Scanner":
        optics = (d(135, 150), d(2.8, 4), d(0.1, 0.25), d(0.003, 0.011), d(0.002, 0.009))
        return cls(
            *optics,
            d(0.018, 0.022),
            d(0.045, 0.08),
            d(0.1, 0.9),
            d.pick(1, 1, 2),
            d.pick(0.1, 0.3, 0.3, 0.5),
            d.pick(d(0.7, 1.3), d(1.2, 1.8), d(1.2, 2.3)),
            d(0.55, 1),
        )

    @classmethod
    def hasty(cls, d: Dice) -> "Scanner":
        """Poor tracking: lumpy, thickened and doubled surfaces."""
        return replace(cls.structured_light(d), noise=d(0.01, 0.025), drift=d(0.009, 0.018), band=d(0.06, 0.1))

    @classmethod
    def phone(cls, d: Dice) -> "Scanner":
        return cls(
            d(110, 125),
            5,
            0.05,
            d(0.001, 0.004),
            d(0.002, 0.007),
            d(0.022, 0.03),
            d(0.06, 0.09),
            1,
            2,
            0.1,
            d(1.6, 2.8),
            1,
        )


class Stage:
    """The room's triangles, ready to be photographed."""

    def __init__(self, plan: Plan) -> None:
        shapes = [thing.shape for thing in plan.things]
        self.dice = plan.dice
        self.owners = np.repeat(np.arange(len(shapes)), [len(shape.arrays()[1]) for shape in shapes])
        vertices, faces, self.materials = Shape().add(*shapes).arrays()
        self.vertices, self.faces = vertices.astype(np.float32), faces.astype(np.int32, order="C")
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        self.normals = np.cross(b - a, c - a)
        self.normals /= np.linalg.norm(self.normals, axis=1, keepdims=True) + 1e-12
        table = self.dice.arrays.uniform(-1, 1, (sensor.NOISE_SIDE,) * 3).astype(np.float32)
        self.table = np.pad(table, (0, 1), "wrap")

    def photograph(self, pose: np.ndarray, focal: float, error: np.ndarray, reach: float, grazing: float) -> Frame:
        inverse, seen = np.zeros(error.shape, np.float32), np.full(error.shape, -1, np.int32)
        points = self.vertices @ pose[:, :3].astype(np.float32)
        points -= (pose[:, 3] @ pose[:, :3]).astype(np.float32)
        sensor.rasterise(points, self.faces, focal, inverse, seen)
        depth, colors = np.zeros_like(inverse), np.zeros((*error.shape, 3), np.float32)
        sensor.measure(
            inverse, seen, pose, focal, self.normals, self.materials, self.table, error, reach, grazing, depth, colors
        )
        return Frame(pose, focal, depth, colors, seen)

    def unproject(self, frame: Frame) -> Cloud:
        """A point for each pixel with a return."""
        rows, columns = np.nonzero(frame.depth > 0.2)
        height, width = frame.depth.shape
        pixels = np.column_stack([columns - (width - 1) / 2, rows - (height - 1) / 2, np.full(len(rows), frame.focal)])
        rays = pixels @ frame.pose[:, :3].T / frame.focal
        faces = frame.seen[rows, columns]
        normals = self.normals[faces] * -np.sign(np.einsum("ni,ni->n", self.normals[faces], rays))[:, None]
        points = frame.pose[:, 3] + rays * frame.depth[rows, columns, None]
        return Cloud(points, normals, frame.colors[rows, columns], faces, np.ones(len(faces)))


def look_at(eye: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A level camera's pose [3, 4]."""
    x, y, z = (target - eye) / np.linalg.norm(target - eye)
    flat = max(np.hypot(x, y), 1e-9)
    a, b = (y / flat, -x / flat) if flat > 1e-6 else (1.0, 0.0)
    return np.array([(a, -z * b, x, eye[0]), (b, z * a, y, eye[1]), (0, x * b - y * a, z, eye[2])])


def standing_places(plan: Plan) -> np.ndarray:
    for margin in (0.25, 0.1, -0.1):
        if len(places := plan.standing_places(700, margin)) >= 25:
            return places
    return plan.standing_places(700, -10)


def stations(plan: Plan, count: int) -> np.ndarray:
    """[count, 3]: where a tripod's head stands. Each is the farthest of a few places from those before it."""
    d, places = plan.dice, standing_places(plan)
    chosen = places[d.arrays.integers(len(places), size=1)]
    for tried in d.arrays.integers(len(places), size=(count - 1, 4)):
        gaps = np.linalg.norm(places[tried, None] - chosen, axis=2).min(1)
        chosen = np.vstack([chosen, places[tried[gaps.argmax()]]])
    return np.column_stack([chosen, np.full(count, d(1.2, 1.7))])


def _aims(plan: Plan, scanner: Scanner) -> list[tuple[np.ndarray, float | None]]:
    """What the operator aims at, each with the yaw of the side to see it from, if it has one."""
    d, sights = plan.dice, list[tuple[np.ndarray, float | None]]()
    for wall in (wall for wall in plan.walls if not wall.absent and d.chance(scanner.thorough)):
        for along, z in product(np.arange(d(0, 0.5), wall.length, 0.75), np.arange(scanner.top, 0, -0.7)):
            sights.append((np.array(wall.pose(along, 0.1, z)[:3]), wall.yaw))
    for thing in plan.things:
        low, high = thing.shape.bounds
        if thing.name not in STUFF and low[2] < scanner.top + 0.3:
            for _ in range(d.arrays.poisson(min(4, 1.3 * np.linalg.norm(high - low)))):
                target = d.arrays.uniform(low, high)
                sights.append((np.minimum(target, (np.inf, np.inf, scanner.top)), None))
    sights += [(np.array([x, y, 0.0]), None) for x, y in plan.standing_places(int(plan.area * 2), 0)]
    if scanner.top > 2:  # the ceiling too
        sights += [(np.array([x, y, plan.height]), None) for x, y in plan.standing_places(int(plan.area), 0)]
    if d.chance(0.25) and scanner.thorough < 1:  # one end of the room is never visited
        heading = turn(d.angle())[0]
        reach = np.array([target @ heading for target, _ in sights])
        sights = [sight for sight, kept in zip(sights, reach < np.quantile(reach, d(0.55, 0.85)), strict=True) if kept]
    return [sights[i] for i in d.arrays.permutation(len(sights))[: min(190, int(len(sights) * scanner.thorough))]]


def walk(plan: Plan, scanner: Scanner) -> list[np.ndarray]:
    """The poses [3, 4] of a camera that is carried around the room."""
    d, places, poses = plan.dice, standing_places(plan), []
    if scanner.thorough < 1 and d.chance(0.5):  # the operator keeps to the middle, and sees nothing from behind
        outward = np.abs((places - places.mean(0)) / np.ptp(plan.corners, axis=0)).max(1)
        places = places[outward <= np.quantile(outward, d(0.25, 0.7))]
    for target, yaw in _aims(plan, scanner):
        offset = places - target[:2]
        distance = np.linalg.norm(offset, axis=1) + 1e-6
        cost = np.abs(distance - d(1.0, 2.2)) + d.arrays.uniform(0, 0.7, len(places))
        if yaw is not None:
            cost -= offset @ turn(yaw)[:2, 1] / distance
        poses.append(look_at(np.array([*places[cost.argmin()], d(1.2, 1.7)]), target))
    return poses


def decimated(d: Dice, cloud: Cloud, voxel: float) -> Cloud:
    """Fewer points where the surface is flat, as mesh decimation leaves, and no small floating scraps."""
    _, patch = np.unique(cell_keys(cloud.points, 0.08), return_inverse=True)
    agreement = np.linalg.norm([np.bincount(patch, axis) for axis in cloud.normals.T], axis=0) / np.bincount(patch)
    flat = agreement[patch] > d.arrays.uniform(0.8, 0.97, len(patch))
    jittered = cloud.points[flat] @ turn(d.angle()) + d.arrays.normal(0, voxel / 5, (flat.sum(), 3))
    keys = cell_keys(jittered, voxel * d.pick(d(1.0, 1.2), d(1.0, 1.6)))
    _, first, cell, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    points, merged = cloud.points.copy(), np.flatnonzero(flat)[first]
    points[merged] = np.stack([np.bincount(cell, axis) for axis in points[flat].T], 1) / counts[:, None]
    kept = ~flat & (d.arrays.random(len(flat)) < d(0.7, 1))
    kept[merged] = True
    cells = ((points - points.min(0)) / 0.05).astype(int)
    filled = np.zeros(cells.max(0) + 1, bool)
    filled[tuple(cells.T)] = True
    piece = label(filled, np.ones((3, 3, 3)))[0][tuple(cells.T)]
    return replace(cloud, points=points)[kept & (np.bincount(piece)[piece] > 80)]


def record(stage: Stage, scanner: Scanner, poses: list[np.ndarray], steadiness: float = 1) -> list[Frame]:
    """Frames with their errors: of depth, of colour, and of the pose that tracking gives them.

    `steadiness` divides the errors of exposure and of the colour's registration.
    """
    d, frames, (height, width) = stage.dice, [], IMAGE
    errors = np.sum(
        [gaussian_filter(d.arrays.normal(0, blur * 2.4, (300, 300)), blur, mode="wrap") for blur in (1, 3, 12)], 0
    )
    adapting, flicker, slip = np.array([d(0.1, 0.5), d(0.08, 0.25), d(0.4, 2.2)]) / steadiness
    skew = d.arrays.normal(0, scanner.drift, (3, 3))  # views from opposite sides disagree the most
    for pose in poses:
        row, column = d.count(0, 300 - height), d.count(0, 300 - width)
        error = (errors[row : row + height, column : column + width] * scanner.noise).astype(np.float32)
        frame = stage.photograph(pose, scanner.focal, error, scanner.reach * d(0.9, 1.1), scanner.grazing)
        depth = np.zeros_like(frame.depth)
        sensor.match_windows(frame.depth, scanner.window, scanner.support, depth)
        gain = (0.5 / (frame.colors[::8, ::8].mean() + 0.05)) ** adapting
        gain *= np.exp(d.around(flicker) + d.arrays.normal(0, 0.025, 3))
        shift = (round(d.around(slip)), round(d.around(slip)))  # the colour camera is never quite in register
        colors = np.roll(frame.colors, shift, (0, 1)) * gain.astype(np.float32)
        drift = scanner.drift * (2.5 if d.chance(0.1) else 0.8)
        jolt = Rotation.from_rotvec(d.arrays.normal(0, drift / 3, 3)).as_matrix()
        believed = np.column_stack([jolt @ pose[:, :3], pose[:, 3] + skew @ pose[:, 2] + d.arrays.normal(0, drift, 3)])
        frames.append(replace(frame, pose=believed, depth=depth, colors=colors))
    return frames


def fused(plan: Plan, frames: list[Frame], scanner: Scanner, support: float = 1) -> Cloud:
    """The surface that enough views agree on; `support` scales how many that takes. Outside the room it takes more."""
    d = plan.dice
    bounds = np.array([(*plan.corners.min(0) - 2, -0.1), (*plan.corners.max(0) + 2, plan.height + 0.1)])
    grid = Rotation.from_rotvec((d.around(0.02), d.around(0.02), d.angle())).as_matrix()
    cloud = fuse(frames, bounds, grid, scanner.voxel, scanner.band, scanner.carving)
    beyond = (np.abs(cloud.points - bounds.mean(0)) - np.ptp(bounds, axis=0) / 2 + 1.6)[:, :2].max(1).clip(0)
    needed = support * d(0.25, 0.7) + d(0, 3) * beyond
    return cloud[cloud.weights > needed * np.exp(0.5 * d.waves(cloud.points, 0.25))]


def handheld(plan: Plan, stage: Stage, scanner: Scanner) -> Cloud:
    """The vertices of a fused and decimated mesh, which sags as its tracking drifts."""
    d, frames = plan.dice, record(stage, scanner, walk(plan, scanner))
    cloud = decimated(d, fused(plan, frames, scanner), scanner.voxel)
    slide = d.arrays.normal(0, scanner.voxel * 0.15, cloud.points.shape)
    slide -= cloud.normals * np.einsum("ni,ni->n", slide, cloud.normals)[:, None]
    sag = np.stack([d.waves(cloud.points, 6) for _ in range(3)], 1) * min(scanner.drift, 0.009) * d.pick(1.5, 2, 4)
    return replace(cloud, points=cloud.points + slide + sag)


def tripod(plan: Plan, stage: Stage, count: int = 0, side: int = 0) -> Cloud:
    """A laser's panoramas from `count` stations: dense close by, sparse far off, with hard shadows.

    Each is a cube of images with that `side` in pixels. The laser is blind under its tripod, and its camera, which
    sees less still, leaves black patches.
    """
    d, parts = plan.dice, []
    count = count or d.pick(1, 2, 2, 3, 4)
    side, noise = side or int(d(380, 520) / count**0.5), d(0.0005, 0.003)
    uncolored = d.pick(-1, -1, d(-0.85, -0.65))  # the sine of the elevation below which points are black
    for eye in stations(plan, count):
        heading, exposure = turn(d.angle()), np.exp(d.around(0.12))
        for direction in (*heading, *-heading):
            error = d.arrays.normal(0, noise, (side, side)).astype(np.float32)
            part = stage.unproject(stage.photograph(look_at(eye, eye + direction), side / 2, error, 12.0, 0.03))
            part = part[np.unique(cell_keys(part.points, 0.02), return_index=True)[1]]
            elevation = (part.points[:, 2] - eye[2]) / np.linalg.norm(part.points - eye, axis=1)
            colors = part.colors * exposure * (elevation > uncolored)[:, None]
            parts.append(replace(part, colors=colors)[elevation > -0.88])
    cloud = Cloud(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))
    places = cloud.points[:, :2]
    cloud = cloud[((places > plan.corners.min(0) - 1.5) & (places < plan.corners.max(0) + 1.5)).all(1)]
    return cloud[np.unique(cell_keys(cloud.points, 0.02), return_index=True)[1]]


def ghosts(plan: Plan, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False points: the room as it shows in mirrors, and as stray returns beyond windows. Also their source rows."""
    d, eye = plan.dice, np.array([*standing_places(plan)[0], 1.5])
    found, sources = [np.empty((0, 3))], [np.empty(0, int)]
    for thing in plan.things:
        if thing.name in ("mirror", "window"):
            axes, (low, high) = turn(thing.yaw), thing.shape.moved(yaw=-thing.yaw).bounds
            image, viewer = points @ axes, eye @ axes
            image[:, 1] = 2 * low[1] - image[:, 1]
            with np.errstate(divide="ignore", invalid="ignore"):
                crossing = viewer + (image - viewer) * ((low[1] - viewer[1]) / (image[:, 1] - viewer[1]))[:, None]
            visible = ((crossing > low) & (crossing < high))[:, ::2].all(1) & (np.abs(image[:, 1] - low[1] + 2) < 1.7)
            rows = np.flatnonzero(visible & (d.arrays.random(len(points)) < d(0.05, 0.4)))
            found.append(
                image[rows] @ axes.T
                + d.arrays.normal(0, 0.004 if thing.name == "mirror" else d(0.005, 0.08), (len(rows), 3))
            )
            sources.append(rows)
    ghost, source = np.concatenate(found), np.concatenate(sources)
    outside = ~plan.contains(ghost)
    return ghost[outside], source[outside]
