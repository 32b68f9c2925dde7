"""`analyze` does the costly work on a scan once. The `Scene` that it returns then answers any number of prompts."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.errors import SceneSegError
from sceneseg.geometry.boxes import fit_box
from sceneseg.geometry.frame import check_axis, check_units
from sceneseg.geometry.prepare import with_normals
from sceneseg.geometry.surface import Surface
from sceneseg.geometry.working import Preparation, WorkingCopy
from sceneseg.io.read import as_scan
from sceneseg.network.model import Model
from sceneseg.network.student import DistilledModel, open_model
from sceneseg.objects import SceneObject
from sceneseg.result import Result
from sceneseg.scan import Scan
from sceneseg.tasks import tiling
from sceneseg.tasks.grouping import Grouping
from sceneseg.tasks.paper import MASK_THRESHOLD
from sceneseg.tasks.tiled import TiledNetwork
from sceneseg.vision.appearance import EFFORTS, Appearance
from sceneseg.vision.encoder import load_encoder
from sceneseg.vocabulary import resolve_classes

if TYPE_CHECKING:
    from sceneseg.geometry.views import Photos
    from sceneseg.tasks.find import Finder

MAX_SUPERPOINTS = 300_000
MAX_CLICKS = 200
StrPath = str | os.PathLike[str]


def analyze(
    scan: StrPath | Scan | np.ndarray | None = None,
    *,
    frames: "StrPath | Photos | None" = None,
    model: StrPath | Model | None = None,
    image_model: StrPath | None = None,
    device: str | None = None,
    up: str | None = None,
    units: str | None = None,
    level: bool = True,
    superpoints: ArrayLike | None = None,
    quality: str = "default",
) -> "Scene":
    """Prepare and encode a scan: a path, a `Scan`, or an [N, 3] or [N, 6] xyzrgb array.

    Args:
        frames: a folder of posed photos of the scan, which name objects better than renderings do. Without a scan,
            their depth images are fused into one.
        model: the folder of a mask model, or of a distilled one; by default the one in the package.
        image_model: the name or folder of the CLIP or SigLIP model that names objects.
        device: "cpu", "cuda" and so on; by default a CUDA GPU where there is one.
        up: the axis that points up, such as "z" or "-y"; by default it is found.
        units: "m", "cm", "mm", "ft" or "in"; by default they are found.
        level: False turns off levelling and any other turning, beyond the choice of the up axis.
        superpoints: an integer for each row, to use in place of the superpoints that would be found.
        quality: "fast", "default" or "high": how many views name the objects. With "high", SAM checks them too.
    """
    up, units = check_axis(up), check_units(units)
    if quality not in list(EFFORTS):
        raise SceneSegError(f"quality: {quality!r} is not known. Give one of {', '.join(EFFORTS)}.")
    if isinstance(frames, str | os.PathLike) and not os.path.exists(frames):  # noqa: PTH110
        raise SceneSegError(f"frames: {frames} does not exist. Give the folder of the scan's photos and poses.")
    scan = _fused(frames) if scan is None else as_scan(scan)
    given = _check_superpoints(superpoints, len(scan))
    model = open_model(model, device)
    if isinstance(model, DistilledModel) and frames is None:
        raise SceneSegError(f"{model.home} is a distilled model, which names a scan from its photos. Give --frames.")
    config = model.config
    reads_normals = config.architecture.inputs == "normals"
    working = WorkingCopy.of(scan, Preparation(up, units, bool(level), config.spacing, given, reads_normals))
    if isinstance(model, DistilledModel):
        from sceneseg.distilled import DistilledScene

        return DistilledScene(working, model, frames=frames, image_model=image_model, quality=quality)
    return Scene(working, model, frames=frames, image_model=image_model, quality=quality)


class Scene:
    """An analysed scan. Coordinates, masks and boxes are in the user's own axes, units and row order."""

    def __init__(
        self,
        working: WorkingCopy,
        model: Model,
        *,
        frames: "StrPath | Photos | None" = None,
        image_model: StrPath | None = None,
        quality: str = "default",
    ) -> None:
        self.working, self.model = working, model
        self.scan, self.frame = working.scan, working.frame
        self._image_model, self._quality = image_model, quality
        self.notes = self.scan.notes  # what the user should know about how the scan and its frames were read
        if isinstance(frames, str | os.PathLike):
            from sceneseg.io.captures import load_photos

            frames = loaded = load_photos(frames, self.frame, self.surface)
            self.notes = tuple(dict.fromkeys(self.notes + loaded.notes))
        self.photos: Photos | None = frames
        self._by_paper = model.config.inference == "paper"
        self.network = TiledNetwork(model, working.surface, self._tiles(), working.key)

    def __repr__(self) -> str:
        return f"Scene({self.scan.source or 'array'}: {len(self.scan):,} points; {self.frame.assumed})"

    @cached_property
    def surface(self) -> Surface:
        """The working copy, in the canonical frame."""
        return with_normals(self.working.surface)

    @cached_property
    def grouping(self) -> Grouping:
        """The objects of the working copy, before any vocabulary is chosen."""
        found = self.network.grouping
        if self._quality != "high" or self._by_paper or not len(found.quality):
            return found
        from sceneseg.tasks.voting import collect_ballots, vote
        from sceneseg.vision.sam import load_sam

        ballots = collect_ballots(self.surface, found.owner, load_sam(None, str(self.model.device)), self.photos)
        return vote(self.surface, found, ballots)

    @cached_property
    def appearance(self) -> Appearance:
        options = {"image_model": self._image_model, "frames": self.photos, "quality": self._quality}
        return Appearance(self.surface, device=str(self.model.device), **options)  # type: ignore[arg-type]

    @cached_property
    def _finder(self) -> "Finder":
        from sceneseg.tasks.find import Finder

        return Finder(self.surface, self.grouping, self.appearance, trusted=self.model.config.trusted)

    def segment(self, classes: str | Iterable[str] | None = None) -> Result:
        """Label every row and list the objects. `classes` is a list of names, "scannet20" or "scannet200"."""
        if classes is None and self._by_paper:
            found = self.network.panoptic
            return self._result(
                list(self.model.config.classes), found.semantic, found.owner, found.labels, found.scores
            )
        from sceneseg.tasks.naming import name_objects

        names = None if classes is None else resolve_classes(classes)
        named = name_objects(self.surface, self.grouping, self.appearance, names, trusted=self.model.config.trusted)
        return self._result(named.classes, named.semantic, named.owner, named.labels, named.scores)

    def proposals(self) -> list[SceneObject]:
        """The network's overlapping masks under its own class names, best first."""
        objects: list[SceneObject] = []
        classes = self.model.config.classes
        for members, label, score in sorted(self.network.proposals(), key=lambda proposal: -proposal[2]):
            mask = np.zeros(len(self.working.surface.sizes), bool)
            mask[members] = True
            objects.append(self._object(len(objects), classes[label], score, mask))
        return objects

    def click(self, positive: ArrayLike, negative: ArrayLike | None = None) -> SceneObject:
        """The object that holds the `positive` points and not the `negative` ones, each an (x, y, z) of the file.

        Its name is the network's quick guess; `suggest_names` also looks at it.
        """
        wanted, refused = _check_clicks(positive, "positive"), _check_clicks(negative, "negative")
        if not len(wanted):
            raise SceneSegError("A click needs at least one positive point (x, y, z).")
        points, score = self.network.click(*([self.working.locate(p) for p in side] for side in (wanted, refused)))
        surface = self.working.surface
        counts = np.bincount(surface.superpoints[points], minlength=len(surface.sizes))
        rows, box = self.working.extent(counts > 0, points)
        if not counts.any():  # the paper's rule may answer with nothing
            box = fit_box(wanted[:1], self.frame)
        return SceneObject(0, self._guess_name(counts), score, box, rows, len(self.scan))

    def find(self, sentence: str) -> list[SceneObject]:
        """The objects that a sentence describes, best first; none when nothing fits."""
        if not isinstance(sentence, str):
            raise SceneSegError(f"find takes one sentence, such as 'the chair by the window', not {sentence!r:.60}.")
        if not sentence.strip():
            return []
        config = self.model.config
        if self._by_paper and config.text_encoder and config.architecture.prompts:
            probabilities = self._refer(sentence)
            if not (mask := probabilities > MASK_THRESHOLD).any():
                return []
            name = self._guess_name(mask * self.working.surface.sizes)
            return [self._object(0, name, probabilities[mask].mean(), mask)]
        found = self._finder.find(sentence)
        return [self._object(rank, match.name, match.score, match.mask) for rank, match in enumerate(found)]

    def suggest_names(self, mask: SceneObject | ArrayLike, count: int = 5) -> list[tuple[str, float]]:
        """Likely names, with their probabilities, for an object or a mask (bool [N]), best first."""
        from sceneseg.tasks.naming import suggest_names

        flags = mask.mask if isinstance(mask, SceneObject) else np.asarray(mask)
        if flags.dtype != bool or flags.shape != (len(self.scan),):
            raise SceneSegError(
                f"mask: give an object of this scene, or {len(self.scan):,} booleans, one for each row."
            )
        chosen = self.working.to_superpoints(np.flatnonzero(flags))
        if not chosen.any():
            return []
        trusted = self.model.config.trusted
        return suggest_names(self.surface, self.grouping, self.appearance, chosen, trusted=trusted, count=count)

    def _tiles(self) -> list[tiling.Tile]:
        sizes = self.working.surface.sizes
        if len(sizes) > MAX_SUPERPOINTS:
            raise SceneSegError(
                f"{self.scan.source or 'The scan'} falls into {len(sizes):,} superpoints, and the limit is "
                f"{MAX_SUPERPOINTS:,}. Cut it into parts or, if its size was misjudged, give its units (--units)."
            )
        if self._by_paper and tiling.fits_one_tile(sizes):
            return [tiling.whole_tile(self.working.surface)]
        return tiling.split(self.surface)

    def _refer(self, sentence: str) -> np.ndarray:
        [embedding] = load_encoder(self.model.text_encoder, str(self.model.device)).embed_texts([sentence])
        return self.network.refer(embedding)

    def _guess_name(self, weights: np.ndarray) -> str:
        """The network's class for the superpoints with these `weights` [M]."""
        members = np.flatnonzero(weights)
        if not len(members):
            return "nothing"
        return self.grouping.classes[(weights[members] @ self.grouping.probabilities[members]).argmax()]

    def _object(self, number: int, name: str, score: float, superpoints: np.ndarray) -> SceneObject:
        rows, box = self.working.extent(superpoints)
        return SceneObject(number, name, float(score), box, rows, len(self.scan))

    def _result(
        self, classes: list[str], semantic: np.ndarray, owner: np.ndarray, labels: np.ndarray, scores: np.ndarray
    ) -> Result:
        """From each superpoint's class and object [M], and each object's class and score [K]."""
        working = self.working
        objects = [
            self._object(int(k), classes[labels[k]], scores[k], owner == k) for k in np.unique(owner[owner >= 0])
        ]
        face_semantic, face_instance = working.to_faces(semantic, owner)
        rows = working.to_rows(semantic), working.to_rows(owner)
        return Result(self.scan, self.frame, classes, *rows, objects, None, face_semantic, face_instance)


def _fused(frames: object) -> Scan:
    from sceneseg.io.captures import fuse_capture

    if not isinstance(frames, str | os.PathLike):
        raise SceneSegError("Give a scan, or a folder of posed RGB-D frames (--frames, or frames= in Python).")
    return fuse_capture(frames)


def _check_superpoints(superpoints: ArrayLike | None, count: int) -> np.ndarray | None:
    if superpoints is None:
        return None
    given = np.asarray(superpoints)
    if given.shape != (count,) or given.dtype.kind not in "iu":
        raise SceneSegError(
            f"superpoints: give {count:,} integers, one for each row, not {given.dtype} {list(given.shape)}."
        )
    return given.astype(np.int64)


def _check_clicks(clicks: ArrayLike | None, name: str) -> np.ndarray:
    """float64 [k, 3], from a list of points or a single one."""
    advice = f"{name}: give points as [(x, y, z), ...], in finite numbers."
    try:
        points = np.array([] if clicks is None else clicks, np.float64, ndmin=2)
    except (TypeError, ValueError) as error:
        raise SceneSegError(advice) from error
    if points.size and (points.shape[1:] != (3,) or not np.isfinite(points).all()):
        raise SceneSegError(advice)
    if len(points) > MAX_CLICKS:
        raise SceneSegError(f"{name}: {len(points):,} clicks are too many. Give at most {MAX_CLICKS}.")
    return points.reshape(-1, 3)
