"""Turning normals towards the free space that the scanner was in.

Rays leave both sides of each small patch. On the free side they travel far and meet the fronts of other surfaces. On
the other they leave the scan, stop at once or meet backs. Patches that touch also vote to agree.
"""

import numpy as np
from scipy import sparse

from sceneseg.core.jit import njit
from sceneseg.core.parallel import run_ranges
from sceneseg.geometry.floors import find_floors, storey_of
from sceneseg.geometry.regions import touching
from sceneseg.geometry.twins import replaceable

RAYS = 12  # from each side of a patch
REACH = 6.0  # metres that a ray travels
_ROOMY = 2.0  # metres of free path that count as fully open
_EYE_HEIGHT = 1.3  # metres: what is lower than this was probably seen from above
_MAX_BRICKS = 1 << 25
ROUNDS = 30
# The votes that a patch's side gets, beside 1 for a fully open path.
_LEAVES, _CROSSES = -0.25, 0.2  # a ray that hits nothing: it leaves the scan at once, or crosses it first
_UPWARD = 0.15  # facing up, below eye height
_WALLED = 0.2  # the least share of a floor's upward rays that meet something steep
_PATCH_AREA = 0.01  # square metres
_BELOW_FLOOR = 0.1  # metres under a floor that belong to its storey
AGREEMENT = 4.0  # all the patches that touch it


def _directions() -> np.ndarray:
    """float32 [16, RAYS, 3]: sets of directions about +z, each spread evenly over the hemisphere's cosine."""
    steps = np.arange(16 * RAYS).reshape(RAYS, 16).T
    radius, turn = np.sqrt((steps + 0.5) / steps.size * 0.92), steps % 16 * 1.7 + steps // 16 * np.pi * (3 - np.sqrt(5))
    return np.stack([radius * np.cos(turn), radius * np.sin(turn), np.sqrt(1 - radius**2)], -1).astype(np.float32)


def _voxelise(xyz: np.ndarray, patches: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """A sparse grid in bricks of 4 voxels a side: its corner, brick numbers (0 for empty), patches and voxel size."""
    low, high = np.array([[axis.min(), axis.max()] for axis in xyz.T], np.float64).T
    while np.prod((high - low) / (4 * voxel) + 3) > _MAX_BRICKS:
        voxel *= 1.5
    corner = (np.floor(low / (4 * voxel)) - 1 + 1 / np.pi) * 4 * voxel
    cells = ((xyz - corner.astype(np.float32)) / np.float32(voxel)).astype(np.int32).T
    bricks = np.zeros(cells.max(1) // 4 + 2, np.int32)
    place = np.ravel_multi_index(tuple(cells >> 2), bricks.shape)
    bricks.ravel()[place] = 1
    used = np.flatnonzero(bricks)
    bricks.ravel()[used] = np.arange(1, len(used) + 1)
    voxels = np.full((len(used) + 1, 64), -1, np.int32)
    voxels[bricks.ravel()[place], (cells[0] & 3) << 4 | (cells[1] & 3) << 2 | cells[2] & 3] = patches
    return corner, bricks, voxels, voxel


@njit(cache=True, nogil=True, fastmath=True)
def _march(
    x: float,
    y: float,
    z: float,
    dx: float,
    dy: float,
    dz: float,
    steps: int,
    bricks: np.ndarray,
    voxels: np.ndarray,
    ground: np.ndarray,
) -> tuple[int, int]:
    """The first patch on a ray, in voxel coordinates, and the steps to it; else -1 and the steps above `ground`."""
    over = 0
    for step in range(steps):
        i, j, k = int(x + step * dx), int(y + step * dy), int(z + step * dz)
        if min(i, j, k) < 0 or i >> 2 >= bricks.shape[0] or j >> 2 >= bricks.shape[1] or k >> 2 >= bricks.shape[2]:
            break
        patch = voxels[bricks[i >> 2, j >> 2, k >> 2], (i & 3) << 4 | (j & 3) << 2 | k & 3]
        if patch >= 0:
            return patch, step
        over += k >> 2 >= ground[i >> 2, j >> 2]
    return -1, over


@njit(cache=True, nogil=True, fastmath=True)
def _cast(
    start: int,
    stop: int,
    centers: np.ndarray,
    normals: np.ndarray,
    directions: np.ndarray,
    bricks: np.ndarray,
    voxels: np.ndarray,
    ground: np.ndarray,
    voxel: float,
    hits: np.ndarray,
    paths: np.ndarray,
    rises: np.ndarray,
) -> None:
    """For each ray: the patch that it hits, its path in metres (negative if it meets a back) and its z component."""
    for p in range(start, stop):
        x, y, z = centers[p, 0], centers[p, 1], centers[p, 2]
        nx, ny, nz = normals[p, 0], normals[p, 1], normals[p, 2]
        sign = 1.0 if nz >= 0 else -1.0  # two tangents, as by Duff et al. (2017)
        a = -1 / (sign + nz)
        b = nx * ny * a
        fan = directions[(int(x) + 5 * int(y) + 11 * int(z)) % len(directions)]
        for ray in range(2 * RAYS):
            side = 1.0 if ray < RAYS else -1.0
            u, v, w = side * fan[ray % RAYS, 0], side * fan[ray % RAYS, 1], side * fan[ray % RAYS, 2]
            dx = u * (1 + sign * nx * nx * a) + v * b + w * nx
            dy = u * sign * b + v * (sign + ny * ny * a) + w * ny
            dz = -u * sign * nx - v * ny + w * nz
            lift = side * (0.3 + abs(nx) + abs(ny) + abs(nz))  # clear of the patch's own voxels
            hit, steps = _march(
                x + lift * nx, y + lift * ny, z + lift * nz, dx, dy, dz, int(REACH / voxel), bricks, voxels, ground
            )
            hits[p, ray], paths[p, ray], rises[p, ray] = hit, steps * voxel, dz
            if hit >= 0:
                facing = -(dx * normals[hit, 0] + dy * normals[hit, 1] + dz * normals[hit, 2])
                paths[p, ray] = (steps + 1) * voxel * (1 if facing > 0 else -1)


@replaceable
def cast_rays(
    centers: np.ndarray,
    normals: np.ndarray,
    directions: np.ndarray,
    bricks: np.ndarray,
    voxels: np.ndarray,
    ground: np.ndarray,
    voxel: float,
) -> tuple[np.ndarray, ...]:
    """What `_cast` finds, each [R, 2 * RAYS]: first along the normals, then against them. `centers` are in voxels."""
    hits = np.empty((len(centers), 2 * RAYS), np.int32)
    found = hits, np.empty(hits.shape, np.float32), np.empty(hits.shape, np.float32)
    run_ranges(_cast, len(hits), centers, normals, directions, bricks, voxels, ground, voxel, *found, grain=256)
    return found


def _trace(
    xyz: np.ndarray, patches: np.ndarray, centers: np.ndarray, normals: np.ndarray, voxel: float
) -> tuple[np.ndarray, ...]:
    """`cast_rays` through the voxels of a cloud."""
    corner, bricks, voxels, voxel = _voxelise(xyz, patches, voxel)
    ground = np.where(bricks.any(2), (bricks > 0).argmax(2), bricks.shape[2])
    starts = ((centers - corner) / voxel).astype(np.float32)
    return cast_rays(starts, normals, _directions(), bricks, voxels, ground, voxel)


def _agreement(
    centers: np.ndarray, normals: np.ndarray, patches: np.ndarray, neighbours: np.ndarray
) -> sparse.csr_array:
    """[R, R]: how much touching patches want the same sign, or (negative) opposite signs."""
    pairs, links = touching(patches, neighbours)
    a, b = pairs.T
    across = centers[b] - centers[a]
    across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-9
    # Over a bend or around a thin edge, a normal is its neighbour's mirror image in the plane between them.
    alike = np.vecdot(normals[a], normals[b]) - 2 * np.vecdot(normals[a], across) * np.vecdot(normals[b], across)
    rows, columns, links = np.r_[a, b], np.r_[b, a], np.r_[links, links]
    weights = np.r_[alike, alike] ** 3 * links / np.bincount(rows, links)[rows]
    return sparse.csr_array((weights.astype(np.float32), (rows, columns)), shape=(len(centers), len(centers)))


def _storeys(
    centers: np.ndarray, normals: np.ndarray, rays: tuple[np.ndarray, ...], touch: sparse.csr_array
) -> np.ndarray:
    """int [R]: each patch's storey. A floor is told from a ceiling by the walls and furniture around its upper side."""
    hits, paths, rises = rays
    level, steep = np.abs(normals[:, 2]) > 0.8, np.abs(normals[:, 2]) < 0.5
    walled = ((hits >= 0) & (rises > 0) & (np.abs(paths) > 0.5) & steep[hits]).sum(1) / RAYS
    links = abs(touch)
    for _ in range(4):  # one patch has too few rays
        walled = links @ (walled * level) / (links @ level + 1e-6)
    floors = find_floors(centers[:, 2], level & (walled > _WALLED), np.full(len(centers), _PATCH_AREA))
    return storey_of(floors, centers[:, 2] + _BELOW_FLOOR)


def orient_patches(
    xyz: np.ndarray,
    patches: np.ndarray,
    centers: np.ndarray,
    normals: np.ndarray,
    neighbours: np.ndarray,
    spacing: float,
) -> np.ndarray:
    """The unit `normals` [R, 3] of the patches at `centers`, each turned towards free space. z is up."""
    voxel, touch = max(0.05, round(1.8 * spacing, 2)), _agreement(centers, normals, patches, neighbours)
    rays = _trace(xyz, patches, centers, normals, voxel)
    storeys = _storeys(centers, normals, rays, touch)
    if not storeys.any():
        return _vote(normals, rays, touch)
    # Storey by storey: where a ceiling was not scanned, the floor above would pass for it.
    turned = np.empty_like(normals)
    for storey in np.unique(storeys):
        own = storeys == storey
        points, numbers = own[patches], np.cumsum(own, dtype=np.int32) - 1
        rays = _trace(xyz[points], numbers[patches[points]], centers[own], normals[own], voxel)
        turned[own] = _vote(normals[own], rays, touch[own][:, own])
    return turned


def _vote(normals: np.ndarray, rays: tuple[np.ndarray, ...], touch: sparse.csr_array) -> np.ndarray:
    """The `normals` turned to the side that their rays and the patches that touch them favour."""
    hits, paths, rises = rays
    sides = np.repeat(np.array([1, -1], np.float32), RAYS) / RAYS
    escaped, lengths = hits < 0, np.abs(paths)
    drops = np.where(escaped, 0, -rises * lengths)
    # The space under a table is free, but no scanner was there.
    weights = np.where(drops < _EYE_HEIGHT, np.clip(1 + 1.5 * rises, 0, 1), 1) * ~escaped
    crossing = np.clip((lengths - 0.2) / _ROOMY, 0, 1)
    enclosed = np.mean(~escaped & (lengths > 0.7))  # without a room around it, the open side of a thing is its outside
    leaves = np.interp(enclosed, [0.02, 0.06], [_CROSSES / 2, _LEAVES])
    prior = (escaped * (leaves + (_CROSSES - leaves) * crossing)) @ sides
    prior += _UPWARD * normals[:, 2] * (drops.max(1) < _EYE_HEIGHT)
    openness = (weights * np.minimum(lengths / _ROOMY, 1) ** 2) @ sides

    # The two ends of a ray are both on free sides, or neither is.
    ends = (np.sign(paths) * weights * sides).ravel(), np.maximum(hits, 0).ravel(), np.arange(len(hits) + 1) * 2 * RAYS
    sight = sparse.csr_array(ends, shape=(len(hits), len(hits)))
    belief = settle_votes(np.tanh(prior + openness), prior + openness / 2, sight, touch)
    return np.where(belief[:, None] < 0, -normals, normals)


@replaceable
def settle_votes(belief: np.ndarray, bias: np.ndarray, sight: sparse.csr_array, touch: sparse.csr_array) -> np.ndarray:
    """The `belief` [R], from -1 to 1, that each normal faces free space, after patches have voted on each other."""
    for _ in range(ROUNDS):
        votes = bias + sight @ belief / 2 + belief @ sight / 4 + AGREEMENT * (touch @ belief)
        belief = 0.3 * belief + 0.7 * np.tanh(3 * votes)
    return belief
