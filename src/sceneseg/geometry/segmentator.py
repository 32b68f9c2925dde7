"""ScanNet's superpoints: Felzenszwalb and Huttenlocher's graph segmentation on the angles between normals."""

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.geometry.neighbours import Neighbours
from sceneseg.geometry.regions import BORDER_NEIGHBOURS, find_root, flatten
from sceneseg.geometry.twins import replaceable

_THRESHOLD = np.float32(0.01)
_MIN_SIZE = 20
_VERTEX_AREA = 0.025**2  # square metres: about what one vertex of ScanNet's meshes stands for


@njit(cache=True, nogil=True, error_model="numpy")
def _vertex_normals(xyz: np.ndarray, faces: np.ndarray, normals: np.ndarray, counts: np.ndarray) -> None:
    """The running mean of each vertex's unit face normals, not renormalised. Faces without area are left out."""
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        ux, uy, uz = xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], xyz[b, 2] - xyz[a, 2]
        vx, vy, vz = xyz[c, 0] - xyz[a, 0], xyz[c, 1] - xyz[a, 1], xyz[c, 2] - xyz[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(x * x + y * y + z * z)
        if length > 0:
            for v in (a, b, c):
                counts[v] += 1
                new = np.float32(1) / counts[v]
                old = np.float32(1) - new
                normals[v, 0] = new * (x / length) + old * normals[v, 0]
                normals[v, 1] = new * (y / length) + old * normals[v, 1]
                normals[v, 2] = new * (z / length) + old * normals[v, 2]


@njit(cache=True, nogil=True)
def _weigh(xyz: np.ndarray, normals: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> None:
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        alike = rise = np.float32(0)
        for c in range(3):
            alike += normals[a, c] * normals[b, c]
            rise += normals[b, c] * (xyz[b, c] - xyz[a, c])
        weight = np.float32(1) - alike
        weights[e] = weight * weight if rise > 0 else max(weight, np.float32(0))


@njit(cache=True, nogil=True)
def _join(edges: np.ndarray, weights: np.ndarray, sizes: np.ndarray, limits: np.ndarray, parents: np.ndarray) -> None:
    """Merge along `edges`, which rise in weight. Those left uncut move to the front, for the second pass."""
    kept = 0
    for e in range(len(edges)):
        a, b = find_root(parents, np.int64(edges[e, 0])), find_root(parents, np.int64(edges[e, 1]))
        if a == b:
            continue
        if weights[e] <= min(limits[a], limits[b]):
            a, b = (a, b) if sizes[a] >= sizes[b] else (b, a)
            parents[b] = a
            sizes[a] += sizes[b]
            limits[a] = weights[e] + _THRESHOLD / sizes[a]
        else:
            edges[kept, 0], edges[kept, 1] = a, b
            kept += 1
    for e in range(kept):
        a, b = find_root(parents, np.int64(edges[e, 0])), find_root(parents, np.int64(edges[e, 1]))
        if a != b and min(sizes[a], sizes[b]) < _MIN_SIZE:
            a, b = (a, b) if sizes[a] >= sizes[b] else (b, a)
            parents[b] = a
            sizes[a] += sizes[b]


@replaceable
def rank_edges(xyz: np.ndarray, normals: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `edges` [E, 2] in order of rising weight, and their weights."""
    weights = np.empty(len(edges), np.float32)
    _weigh(xyz, normals, edges, weights)
    # The bits of a float that is not negative sort as it does, and one plain sort is quicker than an argsort.
    ranked = weights.view(np.int32).astype(np.int64) << 32 | np.arange(len(edges))
    ranked.sort()
    order = ranked & 0xFFFFFFFF
    return edges.take(order, 0), weights.take(order)


def _segment(xyz: np.ndarray, normals: np.ndarray, edges: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    parents = np.arange(len(xyz))
    _join(*rank_edges(xyz, normals, edges), sizes, _THRESHOLD / sizes, parents)
    return flatten(parents)


def mesh_normals(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """float32 [n, 3]: the mean of the unit normals of each vertex's faces, as they are wound."""
    normals = np.zeros_like(xyz)
    _vertex_normals(xyz, np.ascontiguousarray(faces, np.int32), normals, np.zeros(len(xyz), np.float32))
    return normals


def segment_mesh(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """int32 [n]: ScanNet's superpoints of a mesh with float32 vertices."""
    edges = np.asarray(faces, np.int32).take([0, 1, 0, 2, 2, 1], 1).reshape(-1, 2)
    return _segment(xyz, mesh_normals(xyz, faces), edges, np.ones(len(xyz), np.float32))


def segment_cloud(xyz: np.ndarray, normals: np.ndarray, near: Neighbours) -> np.ndarray:
    """int32 [n]: the same method on a neighbour graph. Sizes count area, so the scan's density does not matter."""
    edges = np.empty((len(xyz), BORDER_NEIGHBOURS, 2), np.int32)
    edges[..., 0], edges[..., 1] = np.arange(len(xyz))[:, None], near.indices[:, :BORDER_NEIGHBOURS]
    return _segment(xyz, normals, edges.reshape(-1, 2), near.areas / np.float32(_VERTEX_AREA))
