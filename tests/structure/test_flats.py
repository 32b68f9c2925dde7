from dataclasses import replace

import numpy as np
import pytest
import shapely
from box_rooms import IDENTITY
from two_rooms import two_rooms

from sceneseg import Result
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.flats import generate_flat
from sceneseg.datasets.synthetic.flats_layout import cut_into_cells, footprint
from sceneseg.evaluation.structure import StructureScore
from sceneseg.io.exports.drawing import draw_storeys


@pytest.fixture(scope="module")
def flat():
    return generate_flat(20)


def test_cells_tile_the_footprint():
    for seed in range(200):
        d, is_office, slanted = Dice(seed), seed % 2 == 0, seed % 4 < 2
        whole = footprint(d, is_office, slanted)
        cells = [cell.polygon for cell in cut_into_cells(d, whole, is_office, slanted)]
        assert all(cell.geom_type == "Polygon" and cell.area > 3 for cell in cells)
        assert sum(cell.area for cell in cells) == pytest.approx(whole.area)
        assert shapely.union_all(cells).area == pytest.approx(whole.area)


def test_the_truth_lies_on_the_scan(flat):
    room, truth = flat.room, flat.truth
    points = room.scan.points[::20]
    names = np.array([*room.classes, ""])[room.semantic[::20]]
    ceiling = points[names == "ceiling"]
    heights = np.array([each.outline[0, 2] + each.height for each in truth.rooms])[truth.rooms_at(ceiling - (0, 0, 1))]
    assert np.mean(np.abs(ceiling[:, 2] - heights) < 0.02) > 0.99
    rims = shapely.union_all([truth.polygon(each).boundary for each in truth.rooms])
    assert np.quantile(shapely.distance(shapely.points(truth.plan(points[names == "wall"])), rims), 0.9) < 0.03
    entered = {number for opening in truth.openings if opening.kind != "window" for number in opening.rooms}
    assert entered == set(range(len(truth.rooms)))


def test_a_furnished_flat_is_measured_and_drawn(flat):
    room, score = flat.room, StructureScore()
    result = Result.from_labels(room.scan, IDENTITY, room.classes, room.semantic, room.instance)
    score.add(flat.truth, result.structure)
    assert score.f1("room") == 1 and score.median_error("room area") < 0.02, score
    assert min(score.f1("door"), score.f1("window"), score.found("wall")) > 0.7, score
    assert max(score.median_error(name) for name in ("door width", "wall thickness")) < 0.05, score
    [drawing] = draw_storeys(result)
    parts = [*(shape.body for shape in drawing.walls), *(polygon for _, polygon in drawing.rooms)]
    whole = shapely.union_all(parts, grid_size=1e-4)
    assert sum(part.area for part in parts) == pytest.approx(whole.area, rel=1e-3)  # nothing overlaps
    assert whole.area == pytest.approx(whole.convex_hull.area, rel=0.02)  # and nothing is missing


def test_the_score_counts_misses_doubles_and_errors():
    truth, score = two_rooms().structure, StructureScore()
    door, _ = (opening for opening in truth.openings if opening.kind == "door")
    rooms = [replace(truth.rooms[0], area=1.1 * truth.rooms[0].area), truth.rooms[0]]
    score.add(truth, replace(truth, rooms=rooms, openings=[replace(door, width=door.width + 0.07)] * 3, walls=[]))
    assert (score.found("room"), score.f1("door"), score.f1("window"), score.found("wall")) == (0.5, 0.4, 0, 0)
    assert (score.median_error("room area"), score.median_error("door width")) == pytest.approx((0.1, 0.07))
