"""Each metric on a case small enough to work out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sceneseg.evaluation.metrics import Confusion, Detection, InstanceAP, PanopticQuality, mean
from sceneseg.evaluation.prompts import Clicker, by_distance, click_ap, clicks_needed, snap


def runs(*parts):
    """Columns from (length, value, value, ...) runs."""
    lengths, *columns = zip(*parts, strict=True)
    return [np.repeat(column, lengths) for column in columns]


def found(label, score, start, stop):
    return Detection(label, score, np.arange(start, stop))


def ap(truth, detections, threshold=0.5):
    metric = InstanceAP([False, True, True])
    metric.add(*runs(*truth), detections)
    return metric.at(threshold)


def test_confusion_pools_rooms_and_counts_no_answer_as_a_miss():
    metric = Confusion(4)
    metric.add(np.array([0, 0, 0, 1, -1]), np.array([0, 0, 1, 1, 3]))
    metric.add(np.array([1, 1, 0]), np.array([-1, 2, 0]))
    assert_allclose(metric.iou(), [3 / 4, 1 / 4, 0, np.nan])
    assert_allclose(metric.accuracy(), [3 / 4, 1 / 3, np.nan, np.nan])
    assert metric.present().tolist() == [True, True, False, False]
    assert mean(metric.iou()) == pytest.approx(1 / 3)


def test_a_class_predicted_on_known_background_is_wrong():
    metric = Confusion(1)
    metric.add(np.array([0, 1, 1, 1, -1]), np.array([0, 0, -1, -1, 0]))
    assert_allclose(metric.iou(), [1 / 2])


def test_ap_integrates_trapezoids_without_an_envelope():
    # Hit, false, hit, of three targets: (r, p) goes (0, 1), (1/3, 1), (1/3, 1/2), (2/3, 2/3).
    truth = [(200, 1, 0), (200, 1, 1), (200, 1, 2), (200, 2, 3)]
    scores = ap(truth, [found(1, 0.9, 0, 200), found(1, 0.8, 600, 800), found(1, 0.7, 200, 400)])
    assert_allclose(scores, [np.nan, 1 / 3 + (1 / 2 + 2 / 3) / 2 / 3, 0])


def test_equal_confidences_are_one_point_of_the_curve():
    truth = [(200, 1, 0), (200, 1, 1), (200, 2, 2)]
    assert ap(truth, [found(1, 1, 0, 200), found(1, 1, 400, 600)])[1] == pytest.approx(1 / 2 * (1 + 1 / 2) / 2)


def test_a_second_match_is_false_with_the_lower_score():
    assert ap([(200, 1, 0)], [found(1, 0.2, 0, 200), found(1, 0.9, 0, 180)])[1] == 1
    truth = [(200, 1, 0), (200, 1, 1)]
    detections = [found(1, 0.8, 0, 200), found(1, 0.9, 0, 180), found(1, 0.1, 200, 400)]
    assert ap(truth, detections)[1] == pytest.approx(1 / 2 + (1 / 2 + 2 / 3) / 4)


def test_a_match_must_be_strictly_above_the_threshold():
    assert ap([(200, 1, 0)], [found(1, 1, 0, 100)])[1] == 0
    assert ap([(200, 1, 0)], [found(1, 1, 0, 101)])[1] == 1


@pytest.mark.parametrize(
    ("rest", "excused"),
    [
        ([(200, 0, -1)], True),  # stuff
        ([(200, -1, -1)], True),
        ([(99, 1, 1), (99, 1, 2), (2, 2, 3)], True),  # small objects of the class
        ([(99, 2, 1), (99, 2, 2), (2, 2, 3)], False),
        ([(100, 0, -1), (100, 2, 1)], False),  # exactly half is void
        ([(200, 3, -1)], False),  # known to be none of the classes
    ],
)
def test_which_false_detections_are_excused(rest, excused):
    score = ap([(200, 1, 0), *rest], [found(1, 0.9, 200, 400), found(1, 0.5, 0, 200)])[1]
    assert score == (1 if excused else 1 / 4)


def test_small_detections_and_small_targets_do_not_count():
    truth = [(100, 1, 0), (99, 1, 1), (200, 2, 2)]
    assert ap(truth, [found(1, 0.5, 0, 100), found(1, 0.9, 200, 299)])[1] == 1


def test_ap_equals_the_scannet_evaluator(shared_data):
    stored, metric = np.load(shared_data / "parity/instance-ap.npz"), InstanceAP(np.arange(20) >= 2)
    for name in (key.removesuffix("_segment") for key in stored if key.endswith("_segment")):
        truth = np.load(next(shared_data.glob(f"rooms/*/{name}/truth.npz")))
        segments, said = stored[f"{name}_segment"], zip(stored[f"{name}_class"], stored[f"{name}_score"], strict=True)
        detections = [Detection(int(c), s, np.flatnonzero(segments == k)) for k, (c, s) in enumerate(said)]
        metric.add(truth["semantic20"], truth["instance"], detections)
    ours = [mean(metric.averaged()), mean(metric.at(0.5)), mean(metric.at(0.25))]
    assert_allclose(ours, [stored["map"], stored["map50"], stored["map25"]], rtol=1e-9)


def test_panoptic_quality():
    metric = PanopticQuality([False, True, True])
    rows = runs(
        (4, 0, 7, 0, -1),  # two walls are one segment, of which 6 of 8 rows are found
        (2, 0, 8, 0, -1),
        (2, 0, 8, 1, 5),  # a false object
        (3, 1, 0, 1, 0),  # IoU 3/4, once the ignored rows are gone
        (1, 1, 0, -1, -1),
        (9, -1, -1, 1, 0),
        (1, 1, 1, 1, 1),  # IoU 1/2 is no match
        (1, 1, 1, 1, -1),
    )
    metric.add(*rows)
    assert_allclose(metric.segmentation()[:2], [3 / 4, 3 / 4])
    assert_allclose(metric.recognition(), [1, 1 / (1 + 2 / 2 + 1 / 2), np.nan])
    assert_allclose(metric.quality(), [3 / 4, 3 / 10, np.nan])


def test_a_room_without_labels_adds_nothing():
    nothing, quality = np.full(5, -1), PanopticQuality([True])
    quality.add(nothing, nothing, nothing + 1, nothing + 1)
    assert np.isnan(quality.quality()).all()


def test_click_ap_takes_the_envelope():
    # By confidence: miss, hit, hit, miss. Precision is 1/2 then 2/3, and the envelope lifts the first to 2/3.
    assert click_ap([0.9, 0.5, 0.1, 0.6], [0.7, 0.9, 0.1, 0.8], 0.5) == pytest.approx(2 * (2 / 3) / 4)


def test_clicks_needed():
    assert clicks_needed(np.array([[0.8, 0.1, 0.1], [0.2, 0.9, 0.9], [0.1, 0.2, 0.3]]), 0.8).tolist() == [1, 2, 3]


def test_snapping_needs_more_than_half():
    mask, superpoints = np.array([1, 1, 0, 1, 0, 1], bool), np.array([0, 0, 0, 1, 1, -1])
    assert snap(mask, superpoints).tolist() == [True] * 3 + [False] * 3


def test_clicks_go_deep_into_the_largest_error():
    place = np.arange(30)
    clicker = Clicker(np.outer(place * 0.1 + 0.01, [1, 0, 0]), place >= 0)
    truth = (place >= 5) & (place <= 11)
    assert clicker.next_click(truth) == (8, True)
    assert clicker.next_click(truth, (place >= 8) & (place <= 16)) == (14, False)
    assert clicker.next_click(truth, (place >= 8) & (place <= 12)) == (6, True)
    assert clicker.next_click(truth, truth) is None


def test_points_by_distance_from_the_centre():
    xyz = np.outer([-9, 1, 2, 6, 0], [1.0, 0, 0])
    assert [by_distance(xyz, share) for share in (0, 0.4, 0.6, 0.8, 1)] == [4, 1, 2, 3, 0]
