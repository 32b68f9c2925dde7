"""Views of a scan, passed through the image model. Any mask is then cheap to embed.

Four views share one image, a *sheet*: a scan has little detail, so each names nearly as well at a quarter of the cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sceneseg.core.parallel import thread_map
from sceneseg.core.progress import stage, track
from sceneseg.core.surface import Surface
from sceneseg.geometry.render import BACKGROUND
from sceneseg.geometry.views import Shot, View, ViewPlanner
from sceneseg.vision.encoder import ImageTower, unit
from sceneseg.vision.pooling import Patches, attend

VIEWS_IN_A_SHEET = 4
PHOTO_WORTH = 3.0  # how many blurred renderings a photo is worth
_BLURRED, _SHARP = 0.012, 0.002  # metres: the resolutions at which a rendering has a realism of 0 and of 1
_FRAMED_WORTH = 3.0, 8.0  # of a sheet that is framed on a mask against one that is not, at a realism of 0 and of 1
_LEAST_GRID = 12  # patches across an image, for it to be divided
_LEAST_SHARE = 2.5e-4  # of a sheet, for it to say anything about a mask
_MOST_SHEETS = 16  # for one mask: those that show most of it
_MASKS_AT_ONCE = 4096
_SHEETS_AT_ONCE = 64
_CSR_PARTS = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True, eq=False)
class Embeddings:
    """What the image model makes of R masks."""

    vectors: np.ndarray  # float16 [R, D], unit; zero for a mask that no view shows
    realism: np.ndarray  # float32 [R], the mean of its sheets'

    def __getitem__(self, rows: slice | np.ndarray) -> "Embeddings":
        return Embeddings(self.vectors[rows], self.realism[rows])

    @classmethod
    def joined(cls, parts: Sequence["Embeddings"]) -> "Embeddings":
        return cls(np.vstack([part.vectors for part in parts]), np.concatenate([part.realism for part in parts]))

    def averaged(self, other: "Embeddings") -> "Embeddings":
        """With `other` views of the same masks, which count for less the sharper these are."""
        vectors = unit(self.vectors * (1 + 3 * self.realism[:, None]) + other.vectors)
        return Embeddings(vectors.astype(np.float16), (self.realism + other.realism) / 2)


@dataclass(frozen=True, eq=False)
class Sheets:
    """V encoded sheets of P patches each, and where the M superpoints appear in them."""

    patches: Patches
    coverage: sparse.csr_array  # float32 [M, V * P], the share of each patch that each superpoint fills
    subjects: sparse.csr_array  # float32 [M, V], 1 where a view of a sheet is framed on a superpoint's mask
    realism: np.ndarray  # float32 [V]: 1 for photos, 0 for the usual rendering, and between for that of a fine texture

    def arrays(self) -> dict[str, np.ndarray]:
        matrices = {"coverage": self.coverage, "subjects": self.subjects}
        parts = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in _CSR_PARTS}
        arrays = {name: np.asarray(part) for name, part in parts.items()}
        return self.patches.arrays() | arrays | {"realism": self.realism}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], tower: ImageTower) -> "Sheets":
        def matrix(name: str) -> sparse.csr_array:
            *entries, shape = (arrays[f"{name}_{part}"] for part in _CSR_PARTS)
            return sparse.csr_array(tuple(entries), tuple(shape))

        patches = Patches.from_arrays(arrays, tower.device)
        return cls(patches, matrix("coverage"), matrix("subjects"), arrays["realism"])

    def embed(self, masks: sparse.csr_array, tower: ImageTower) -> Embeddings:
        """For `masks` [R, M]. Each sheet counts by the root of the share of it that a mask fills, and by its worth."""
        starts = range(0, max(masks.shape[0], 1), _MASKS_AT_ONCE)
        return Embeddings.joined([self._embed(masks[start : start + _MASKS_AT_ONCE], tower) for start in starts])

    def _embed(self, masks: sparse.csr_array, tower: ImageTower) -> Embeddings:
        count, size = len(self.realism), tower.grid**2
        covered = (masks @ self.coverage).tocoo()
        pairs, slots = np.unique(covered.row.astype(np.int64) * count + covered.col // size, return_inverse=True)
        shares = sparse.csr_array((covered.data, (slots, covered.col % size)), (len(pairs), size))
        rows, sheets = np.divmod(pairs, count)
        filled = shares.sum(1) / size
        weights = np.sqrt(filled) * self._worth(masks, rows, sheets)

        order = np.lexsort((-weights, rows))
        ranks = np.arange(len(order)) - np.searchsorted(rows, rows[order])
        kept = order[(ranks < _MOST_SHEETS) & (filled[order] > _LEAST_SHARE)]
        rows, sheets, weights = rows[kept], sheets[kept], weights[kept]
        totals = np.bincount(rows, weights, masks.shape[0])
        places = rows, np.arange(len(kept))
        mix = sparse.csr_array((weights / totals[rows], places), (masks.shape[0], len(kept)), np.float32)

        vectors = np.zeros((masks.shape[0], tower.dimensions), np.float16)
        if len(seen := np.flatnonzero(totals)):
            # Squared, so that a patch which a mask shares with others counts for little.
            vectors[seen] = tower.project(*attend(self.patches, sheets, shares[kept].power(2), mix[seen]))
        return Embeddings(vectors, (mix @ self.realism[sheets]).astype(np.float32))

    def _worth(self, masks: sparse.csr_array, rows: np.ndarray, sheets: np.ndarray) -> np.ndarray:
        """Of each of `sheets` for the mask in `rows`. The sharper a view, the more is gained by framing it well."""
        if not len(rows):
            return np.zeros(0)
        realism = self.realism[sheets]
        framed = (masks @ self.subjects)[rows, sheets] / masks.sum(1)[rows]
        return (1 + (PHOTO_WORTH - 1) * realism) * np.interp(realism, [0, 1], _FRAMED_WORTH) ** framed


def views_in_a_sheet(tower: ImageTower) -> int:
    return VIEWS_IN_A_SHEET if tower.grid >= _LEAST_GRID else 1


def pack(shots: Sequence[Sequence[Shot]], capacity: int) -> list[list[Shot]]:
    """Sheets for each subject's shots. A subject fills whole sheets where it can, and photos stay apart."""
    whole: list[list[Shot]] = []
    photos: list[Shot] = []
    renderings: list[Shot] = []
    for own in shots:
        end = len(own) - len(own) % capacity
        whole += _in_groups(own[:end], capacity)
        for shot in own[end:]:
            (renderings if shot.photo is None else photos).append(shot)
    return whole + _in_groups(photos, capacity) + _in_groups(renderings, capacity)


def _in_groups(shots: Sequence[Shot], size: int) -> list[list[Shot]]:
    return [list(shots[start : start + size]) for start in range(0, len(shots), size)]


def encode_sheets(planner: ViewPlanner, masks: sparse.csr_array, counts: np.ndarray, tower: ImageTower) -> Sheets:
    """Plan, take and encode `counts` [R] views of each of `masks` [R, M]. There is at least one."""
    with stage("Choosing views"):
        sheets = pack(planner.plan(masks, counts), views_in_a_sheet(tower))
    encoded, covered = [], []
    for start in track(range(0, len(sheets), _SHEETS_AT_ONCE), "Looking at the scan"):
        views = take_sheets(planner, sheets[start : start + _SHEETS_AT_ONCE], tower)
        encoded.append(tower.encode(np.stack([view.image for view in views])))
        covered += thread_map(lambda view: patch_coverage(view, planner.surface, tower.grid), views)
    rendered = np.interp(-np.log(planner.resolution), -np.log([_BLURRED, _SHARP]), [0, 1])
    is_colored = planner.surface.rgb is not None
    realism = np.array([rendered * is_colored if sheet[0].photo is None else 1 for sheet in sheets], np.float32)
    places = np.array([(shot.subject, number) for number, sheet in enumerate(sheets) for shot in sheet]).T
    in_sheets = sparse.csr_array((np.ones(places.shape[1], np.float32), places), (masks.shape[0], len(sheets)))
    subjects = (masks.T @ in_sheets).sign().tocsr()
    return Sheets(Patches.joined(encoded), sparse.hstack(covered, format="csr"), subjects, realism)


def take_sheets(planner: ViewPlanner, sheets: Sequence[Sequence[Shot]], tower: ImageTower) -> list[View]:
    """Each sheet as one view of the tower's size, filled in reading order."""
    across = int(views_in_a_sheet(tower) ** 0.5)
    side = tower.size // across
    images = np.full((len(sheets), tower.size, tower.size, 3), BACKGROUND, np.uint8)
    points = np.full(images.shape[:3], -1, np.int32)

    def fill(place: tuple[int, int]) -> None:
        sheet, slot = place
        view = planner.take(sheets[sheet][slot], side)
        top, left = slot // across * side, slot % across * side
        images[sheet, top : top + side, left : left + side] = view.image
        points[sheet, top : top + side, left : left + side] = view.points

    places = [(sheet, slot) for sheet, shots in enumerate(sheets) for slot in range(len(shots))]
    thread_map(fill, sorted(places, key=lambda place: sheets[place[0]][place[1]].photo or 0))
    return [View(*pair) for pair in zip(images, points, strict=True)]


def patch_coverage(view: View, surface: Surface, grid: int) -> sparse.csc_array:
    """float32 [M, P]: the share of each of `grid` x `grid` patches, in reading order, that each superpoint fills."""
    rows, columns = np.nonzero(view.points >= 0)
    patch = len(view.points) // grid
    places = surface.superpoints[view.points[rows, columns]], rows // patch * grid + columns // patch
    return sparse.csc_array((np.full(len(rows), patch**-2, np.float32), places), (len(surface.sizes), grid**2))
