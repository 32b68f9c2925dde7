"""`analyze` does the costly work on a scan once. The `Scene` that it returns then answers any number of prompts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import SceneObject
from sceneseg.core.matches import Matches
from sceneseg.core.options import Options
from sceneseg.core.segments import Segments, look_up
from sceneseg.core.vocabulary import resolve_classes
from sceneseg.geometry.boxes import fit_box
from sceneseg.geometry.working import Preparation, prepare
from sceneseg.io.inputs import Source, open_photos, open_scan, open_superpoints
from sceneseg.pipeline.frame import check_frames
from sceneseg.result import Result
from sceneseg.segmenters import load_segmenter
from sceneseg.structure import room_of

MAX_CLICKS = 200


def analyze(scan: Source | None = None, **options: Any) -> "Scene":
    """Prepare and encode a scan: a path, a `Scan`, or an [N, 3] or [N, 6] xyzrgb array.

    The options are `frames`, `model`, `image_model`, `device`, `up`, `units`, `level`, `superpoints` and `quality`:
    see `sceneseg.core.options.Options`. Without a scan, the depth images of `frames` are fused into one.
    """
    return Scene(scan, Options(**options))


class Scene:
    """An analysed scan. Coordinates, masks and boxes are in the user's own axes, units and row order."""

    def __init__(self, source: Source | None, options: Options, *, frame: Frame | None = None) -> None:
        """`frame`, such as a saved result's, is used as it is, in place of `up`, `units` and `level`."""
        self.options = options = options.checked()
        self.scan = open_scan(source, options.frames)
        superpoints = open_superpoints(options.superpoints, len(self.scan))
        self.segmenter = load_segmenter(options)
        config = self.segmenter.config
        normals = config.architecture.inputs == "normals"
        preparation = Preparation(
            options.up, options.units, options.level, config.spacing, superpoints, normals, frame, check_frames
        )
        self.working = prepare(self.scan, replace(preparation, device=str(options.device or "auto")))
        self.frame = self.working.frame
        self.photos, notes = open_photos(options.frames, self.working)
        self.notes = tuple(dict.fromkeys(self.scan.notes + self.frame.notes + notes))  # how the input was read
        self.segmenter.encode(self.working, self.photos)

    def __repr__(self) -> str:
        return f"Scene({self.scan.source or 'array'}: {len(self.scan):,} points; {self.frame.assumed})"

    def segment(self, classes: str | Iterable[str] | None = None, **settings: Any) -> Result:
        """Label every row and list the objects. `classes` is a list of names, "scannet20" or "scannet200".

        `settings` go to the segmenter: a distilled model takes `balance` and `closed`.
        """
        found = self.segmenter.segment(None if classes is None else resolve_classes(classes), **settings)
        found = self.working.on_points(found)
        assert found.semantic is not None
        semantic = found.semantic.astype(np.int32)
        instance = look_up(_ids(found), found.owner)
        face_semantic, face_instance = self.working.to_faces(semantic, instance)
        return Result(
            self.scan,
            self.frame,
            list(found.classes),
            look_up(semantic, self.working.rows),
            look_up(instance, self.working.rows),
            self._objects(found),
            face_semantic=face_semantic,
            face_instance=face_instance,
        )

    def proposals(self) -> list[SceneObject]:
        """The network's overlapping masks under its own class names, best first."""
        return self._objects(self.segmenter.propose())

    def click(self, positive: ArrayLike, negative: ArrayLike | None = None) -> SceneObject:
        """The object that holds the `positive` points and not the `negative` ones, each an (x, y, z) of the file.

        Its name is the network's quick guess; `suggest_names` also looks at it.
        """
        wanted, refused = _check_clicks(positive, "positive"), _check_clicks(negative, "negative")
        if not len(wanted):
            raise SceneSegError("A click needs at least one positive point (x, y, z).")
        locate = self.working.locate
        found = self.segmenter.click(list(map(locate, wanted)), list(map(locate, refused)))
        [item] = self._objects(found)
        return item if found.masks.nnz else replace(item, box=fit_box(wanted[:1], self.frame))

    def find(self, sentence: str) -> Matches:
        """The objects that a sentence asks for, best first; none when nothing fits. `.notes` say how it was read."""
        if not _check_sentence(sentence).strip():
            return Matches()
        found = self.segmenter.find(sentence)
        return Matches([replace(item, find_room=self._room_of) for item in self._objects(found)], found.notes)

    def relevance(self, sentence: str) -> np.ndarray:
        """float32 [N]: how well each row fits a sentence, from 0 to 1."""
        return look_up(self.segmenter.relevance(_check_sentence(sentence)), self.working.rows, 0)

    def embed(self, text: str) -> np.ndarray:
        """float32 [D], unit. Its product with an object's `embedding` says how much the object looks like the text."""
        return self.segmenter.embed_text(_check_sentence(text))

    def suggest_names(self, mask: SceneObject | ArrayLike, count: int = 5) -> list[tuple[str, float]]:
        """Likely names, with their probabilities, for an object or a mask (bool [N]), best first."""
        flags = np.asarray(getattr(mask, "mask", mask))
        if flags.dtype != bool or flags.shape != (len(self.scan),):
            raise SceneSegError(
                f"mask: give an object of this scene, or {len(self.scan):,} booleans, one for each row."
            )
        chosen = self.working.to_superpoints(np.flatnonzero(flags))
        return self.segmenter.suggest_names(chosen, count) if chosen.any() else []

    @cached_property
    def _default_result(self) -> Result:
        return self.segment()

    def _room_of(self, item: SceneObject) -> int | None:
        return room_of(self._default_result, item)

    def _objects(self, found: Segments) -> list[SceneObject]:
        found, objects = self.working.on_points(found), []
        assert found.labels is not None
        for index, number in enumerate(_ids(found).tolist()):
            rows, box = self.working.extent(found.members(index))
            name, score = found.classes[found.labels[index]], float(found.scores[index])
            embed = partial(self._embed_points, found.members(index))
            features = embed if found.embeddings is None else found.embeddings[index]
            objects.append(SceneObject(number, name, score, box, rows, len(self.scan), features=features))
        return objects

    def _embed_points(self, points: np.ndarray) -> np.ndarray:
        """The embedding of the superpoints that lie mostly in working `points`; if none does, of all they touch."""
        surface = self.working.surface
        inside = np.bincount(surface.superpoints[points], minlength=len(surface.sizes))
        mostly = 2 * inside > surface.sizes
        return self.segmenter.embed_mask(mostly if mostly.any() else inside > 0)


def _ids(found: Segments) -> np.ndarray:
    return (np.arange(len(found)) if found.ids is None else found.ids).astype(np.int32)


def _check_sentence(sentence: str) -> str:
    if not isinstance(sentence, str):
        raise SceneSegError(f"Give one sentence, such as 'the chair by the window', not {sentence!r:.60}.")
    return sentence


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
