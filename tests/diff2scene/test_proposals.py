from dataclasses import replace

import numpy as np
import pytest
from captured import COLORS, room_scan, room_surface
from scipy import sparse
from tiny_sam import boxes_in
from tiny_training import write_small_default

import sceneseg
from sceneseg.core.segments import Segments
from sceneseg.pipeline.proposals.choice import LEAST_CHANCE, with_candidates, with_objects
from sceneseg.pipeline.proposals.consensus import Lifted, agreed, largest_parts, support
from sceneseg.pipeline.proposals.salient import salient_masks
from sceneseg.training.example import majority

CLASSES = ("floor", "cabinet", "tv")


class BoxSam:
    """In each box, the mask of the commonest colour."""

    def in_boxes(self, image, boxes):
        colors = boxes_in(image[2::4, 2::4])
        corners = np.rint(boxes * len(colors)).astype(int)
        masks = [colors == np.bincount(colors[y0:y1, x0:x1].ravel()).argmax() for x0, y0, x1, y1 in corners]
        return 255 * np.array(masks, np.uint8), np.full(len(boxes), 0.95)


@pytest.fixture
def loads(monkeypatch, tmp_path):
    """The names of the SAMs that were loaded."""
    names = []
    monkeypatch.setenv("SCENESEG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("sceneseg.vision.sam.load_sam", lambda name, *_: names.append(name) or BoxSam())
    return names


def true_owner():
    surface, boxes = room_surface()
    return majority(surface.superpoints, boxes, len(surface.sizes)) - 1


def network_says(owner, labels=None):
    labels = (owner >= 0).astype(int) if labels is None else labels
    return Segments.from_owner(owner, np.full(owner.max() + 1, 0.9), CLASSES, np.eye(3, dtype=np.float32)[labels])


def ask(surface, objects, photos=None, quality="high", detail=None, candidates=None):
    options = {"detail": lambda: detail, "detail_key": repr(detail), "device": lambda: "cpu"}
    return salient_masks(surface, objects, candidates or objects, photos=photos, quality=quality, **options)


def best_iou(surface, found, wanted):
    masks = found.dense()
    return ((masks & wanted) @ surface.sizes / ((masks | wanted) @ surface.sizes)).max()


@pytest.mark.parametrize("rendered", [False, True])
def test_a_missed_object_is_added_and_the_others_stay(rendered, sights, loads):
    surface, truth = room_surface()[0], true_owner()
    objects = network_says(np.where(truth == 3, -1, truth))
    proposed = ask(surface, objects, None if rendered else sights.photos)
    found = with_objects(surface, objects, proposed)
    assert len(found) == 4 and found.masks.sum(0).max() == 1
    assert best_iou(surface, found, truth == 3) > 0.5
    np.testing.assert_array_equal(found.dense()[:3], objects.dense())
    assert found.pool(found.masks, surface.sizes)[3, 0] < 0.5  # no longer floor
    np.testing.assert_allclose(found.probabilities.sum(1), 1, atol=1e-5)
    assert with_objects(surface, objects, proposed, taught=CLASSES) is objects
    offered = with_candidates(objects, proposed)
    assert best_iou(surface, offered, truth == 3) > 0.5 and (np.diff(offered.scores) <= 0).all()


@pytest.mark.parametrize(("label", "count"), [(1, 3), (2, 4)])
def test_a_sure_object_is_parted_only_where_its_classes_differ(label, count, sights, loads):
    surface, truth = room_surface()[0], true_owner()
    objects = network_says(np.where(truth == 3, 2, truth), np.where(truth == 3, label, truth >= 0))
    proposed = ask(surface, objects, sights.photos, candidates=network_says(truth))
    assert len(with_objects(surface, objects, proposed)) == count


def test_a_rug_is_found_by_its_colour_alone(loads):
    surface, truth = room_surface()[0], true_owner()
    rug = (truth < 0) & (np.abs(surface.centers - [1.8, 1.5, 0]) < [0.6, 0.5, 0.05]).all(1)
    rgb = np.where(rug[surface.superpoints, None], 0.8 * COLORS[2], surface.rgb).astype(np.uint8)
    surface, objects = replace(surface, rgb=rgb), network_says(truth)
    assert best_iou(surface, with_objects(surface, objects, ask(surface, objects)), rug) > 0.8


def test_sam_is_asked_once_and_only_where_images_show_more(sights, loads):
    class Painted:
        def __init__(self, resolution):
            self.resolution = resolution

        def paint(self, *_):
            pass

    surface, objects = room_surface()[0], network_says(true_owner())
    assert not len(ask(surface, objects, sights.photos, "fast"))
    assert not len(ask(surface, objects, sights.photos, "default"))
    assert not len(ask(surface, objects, None, "default", Painted(0.02))) and not loads
    sharp = Painted(0.002)
    first, again = (ask(surface, objects, None, "default", sharp) for _ in range(2))
    assert len(loads) == 1 and (first.scores < LEAST_CHANCE).all()  # the network missed nothing
    np.testing.assert_array_equal(first.dense(), again.dense())


def test_views_outvote_one_that_spills():
    surface, truth = room_surface()[0], true_owner()
    spilt = (truth == 2) | (np.arange(len(truth)) == np.flatnonzero(truth < 0)[0])
    masks = sparse.csr_array(np.array([spilt, truth == 2, truth == 2]), dtype=np.float32)
    lifted = Lifted(sparse.csr_array(np.tile(surface.sizes, (3, 1)), dtype=np.float32), masks, np.arange(3), np.ones(3))
    found = agreed(surface, lifted, masks[[0]])
    np.testing.assert_array_equal(found.toarray()[0], truth == 2)
    assert support(surface, lifted, found)[0] == 3


def test_a_mask_keeps_its_largest_connected_part():
    surface, truth = room_surface()[0], true_owner()
    masks = sparse.csr_array(np.array([np.isin(truth, [1, 2]), truth == 1, truth == 9]), dtype=np.float32)
    parts = largest_parts(surface, masks, surface.sizes).toarray()
    np.testing.assert_array_equal(parts, [truth == 2, truth == 1, truth == 9])


def test_the_default_segmenter_asks_sam_for_its_objects_but_not_for_a_click(capture, tmp_path, loads):
    truth = true_owner()
    objects = network_says(np.where(truth == 3, -1, truth))
    options = {"frames": capture, "model": write_small_default(tmp_path), "up": "z", "units": "m", "level": False}
    scene = sceneseg.analyze(room_scan()[0], quality="high", **options)
    scene.segmenter._masks = objects, objects
    scene.click([(1.9, 0.5, 1.0)])
    assert not loads
    assert len(scene.segmenter.objects) == 4 and len(scene.segmenter.candidates) > 3
