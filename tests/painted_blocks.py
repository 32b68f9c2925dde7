"""Surfaces built from flat-coloured boxes, whose right renderings and names are known."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import renumber

SPACING = 0.04


@dataclass(frozen=True)
class Block:
    name: str
    low: tuple
    high: tuple
    color: tuple = (128, 128, 128)
    inward: bool = False  # a room: seen from inside


def build(blocks, colored=True):
    """The surface, with a superpoint for each 40 cm of each face, and the block of each superpoint."""
    xyz, normals, faces = [], [], []
    for number, block in enumerate(blocks):
        for face, (axis, side) in enumerate(np.ndindex(3, 2)):
            ticks = [np.arange(a + SPACING / 2, b, SPACING) for a, b in zip(block.low, block.high, strict=True)]
            ticks[axis] = [(block.low, block.high)[side][axis]]
            grid = np.stack(np.meshgrid(*ticks), -1).reshape(-1, 3)
            xyz.append(grid)
            normals.append(np.tile(np.eye(3)[axis] * (1 if side != block.inward else -1), (len(grid), 1)))
            faces.append(np.full(len(grid), 6 * number + face))
    xyz, normals, faces = map(np.concatenate, (xyz, normals, faces))
    superpoints = renumber(faces * 10**9 + (np.floor(xyz / 0.4).astype(int) + 100) @ [10**6, 10**3, 1])
    rgb = np.array([block.color for block in blocks], np.uint8)[faces // 6] if colored else None
    of_superpoint = np.zeros(superpoints.max() + 1, np.int32)
    of_superpoint[superpoints] = faces // 6
    return Surface(xyz.astype(np.float32), rgb, normals.astype(np.float32), superpoints, SPACING), of_superpoint


def shifted(blocks, offset):
    return [Block(b.name, np.add(b.low, offset), np.add(b.high, offset), b.color, b.inward) for b in blocks]


ROOM = Block("room", (0, 0, 0), (4, 3.2, 2.4), (200, 200, 200), inward=True)
CHAIR = Block("chair", (0.8, 0.8, 0), (1.32, 1.32, 0.84), (255, 0, 0))
TABLE = Block("table", (2, 1.6, 0), (3.2, 2.4, 0.72), (0, 0, 255))
CUP = Block("cup", (2.4, 2, 0.72), (2.52, 2.12, 0.84), (0, 255, 0))
FURNISHED = [ROOM, CHAIR, TABLE, CUP]
