import gc
import json
import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest
from box_rooms import IDENTITY, box_mesh
from scipy.spatial.transform import Rotation
from two_rooms import AREAS, CLASSES, HEIGHT, THICKNESS, labelled_points, two_rooms

from sceneseg import Result, Scan, load_result
from sceneseg.core.frame import Frame

POINTS, SEMANTIC, INSTANCE = labelled_points()
RESULT = two_rooms()
TRUE_OPENINGS = [("door", 0.8, 2.05, 0), ("door", 0.9, 2.0, 0), ("window", 1.4, 1.2, 0.9)]


def part(kept, points=POINTS, semantic=SEMANTIC):
    return Result.from_labels(Scan(points[kept]), IDENTITY, CLASSES, semantic[kept], INSTANCE[kept])


def assert_two_rooms(result, tolerance=0.01):
    assert [room.area for room in result.rooms] == pytest.approx(list(AREAS.values()), rel=tolerance)


def assert_openings(result):
    found = sorted((o.kind, o.width, o.height, o.sill) for o in result.openings)
    assert [row[0] for row in found] == [row[0] for row in TRUE_OPENINGS]
    np.testing.assert_allclose([row[1:] for row in found], [row[1:] for row in TRUE_OPENINGS], atol=0.03)


def test_rooms_walls_and_openings_have_their_true_sizes():
    assert_two_rooms(RESULT)
    assert [(room.id, room.name, room.storey) for room in RESULT.rooms] == [(0, "bedroom", 0), (1, "kitchen", 0)]
    assert [room.height for room in RESULT.rooms] == pytest.approx([HEIGHT] * 2, abs=0.01)
    corners = sorted(RESULT.rooms[0].outline.round(1).tolist())
    assert corners == [[0, 0, 0], [0, 3, 0], [4, 0, 0], [4, 3, 0]]  # also the one behind the wardrobe
    [shared] = [wall for wall in RESULT.walls if wall.thickness is not None]
    assert len(RESULT.walls) == 7 and sorted(shared.rooms) == [0, 1]
    assert (shared.thickness, shared.start[0]) == pytest.approx((THICKNESS, 4 + THICKNESS / 2), abs=0.01)
    assert_openings(RESULT)
    [between] = [opening for opening in RESULT.openings if opening.wall == shared.id]
    assert sorted(between.rooms) == [0, 1] and between.center == pytest.approx([4.07, 1.4, 1.025], abs=0.03)


def test_objects_know_their_rooms_and_relations():
    names = {item.id: item.name for item in RESULT.objects}
    assert {item.name for item in RESULT.objects if item.room == 0} == {"window", "bed", "wardrobe", "picture"}
    assert {item.name for item in RESULT.objects if item.room == 1} == {"door", "table", "cup", "bag", "stove"}
    among = {(names[r.subject], r.kind, names[r.target]) for r in RESULT.relations if r.target_type == "object"}
    assert {row for row in among if row[1] != "next to"} == {("cup", "on", "table"), ("bag", "under", "table")}
    assert {("table", "next to", "stove"), ("stove", "next to", "table")} <= among
    held = {(names[subject], kind): target for subject, kind, target in RESULT.relations}
    assert held["bed", "on floor"] == 0 and ("cup", "on floor") not in held
    wall = RESULT.walls[held["picture", "on wall"]]
    assert (wall.start[0], wall.end[0]) == pytest.approx((0, 0), abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_turning_scaling_and_reordering_change_only_positions(seed):
    random = np.random.default_rng(seed)
    frame = Frame(random.normal(0, 1e6, 3), Rotation.random(rng=random).as_matrix(), 10 ** random.uniform(-3, 0))
    heading, order = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix(), random.permutation(len(POINTS))
    scan = Scan(frame.to_file(POINTS @ heading.T)[order])
    result = Result.from_labels(scan, frame, CLASSES, SEMANTIC[order], INSTANCE[order])
    assert_two_rooms(result)
    assert_openings(result)
    corners = frame.to_canonical(result.rooms[1].outline) @ heading
    assert np.array([corners.min(0), corners.max(0)]) == pytest.approx(np.array([[4.14, 0, 0], [6.64, 3, 0]]), abs=0.02)


@pytest.mark.parametrize("known", [[], ["bed", "table"], ["wall", "floor"], ["floor", "bed", "door"]])
def test_geometry_stands_in_for_classes_that_the_vocabulary_lacks(known):
    semantic = np.array([known.index(name) if name in known else -1 for name in CLASSES])[SEMANTIC]
    result = Result.from_labels(Scan(POINTS), IDENTITY, known, semantic, np.where(semantic < 0, -1, INSTANCE))
    assert_two_rooms(result, 0.02)
    assert [room.height for room in result.rooms] == pytest.approx([HEIGHT] * 2, abs=0.01)
    assert_openings(result)


def test_patches_of_wrong_labels_do_not_move_the_rooms():
    patch = np.unique(np.floor(POINTS / 0.4), axis=0, return_inverse=True)[1]
    random = np.random.default_rng(0)
    wrong = np.where(random.random(patch.max() + 1) < 0.15, random.choice([0, 1, 6, 9], patch.max() + 1), -1)[patch]
    assert_two_rooms(part(slice(None), semantic=np.where(wrong < 0, SEMANTIC, wrong)), 0.02)


def test_a_wall_that_is_labelled_as_an_unclear_object_is_still_a_wall():
    shared = (SEMANTIC == 0) & (np.abs(POINTS[:, 0] - 4.07) < 0.1)
    semantic, instance = np.where(shared, len(CLASSES), SEMANTIC), np.where(shared, 99, INSTANCE)
    low = POINTS[:, 2] < 2.4  # without a ceiling, which would tell
    assert_two_rooms(
        Result.from_labels(Scan(POINTS[low]), IDENTITY, [*CLASSES, "object"], semantic[low], instance[low])
    )


@pytest.mark.parametrize("mistaken_for", ["wardrobe", "door"])
def test_a_mislabelled_wall_is_told_by_its_own_ceiling_where_most_of_the_storey_is_taller(mistaken_for):
    shared = (SEMANTIC == 0) & (np.abs(POINTS[:, 0] - 4.07) < 0.1)
    hall = (SEMANTIC < 3) & ~shared
    points = np.vstack([POINTS, POINTS[hall] * (1, 2, 1.6) + (0, -6.2, 0)])
    semantic = np.append(np.where(shared, CLASSES.index(mistaken_for), SEMANTIC), SEMANTIC[hall])
    instance = np.append(np.where(shared, 99, INSTANCE), INSTANCE[hall])
    result = Result.from_labels(Scan(points), IDENTITY, CLASSES, semantic, instance)
    assert [room.area for room in result.rooms[1:]] == pytest.approx(list(AREAS.values()), abs=3.1 * THICKNESS)


def test_what_was_not_scanned_is_none():
    result = part(POINTS[:, 2] < 1.6)  # no ceilings, and no lintels
    assert_two_rooms(result)
    assert [room.height for room in result.rooms] == [None, None]
    assert sorted((o.kind, o.height) for o in result.openings) == [("door", None), ("door", None), ("window", None)]


def test_the_edge_of_a_scan_is_no_wall():
    result = part(POINTS[:, 0] < 2.7)
    [room] = result.rooms
    assert room.area == pytest.approx(2.7 * 3, rel=0.03) and room.seen == pytest.approx(8.4 / 11.4, abs=0.04)
    assert len(result.walls) == 3 and all(wall.thickness is None and not wall.inferred for wall in result.walls)


def test_a_wall_that_was_mostly_not_seen_is_marked_as_inferred():
    x, y, _ = POINTS.T
    result = part(~((SEMANTIC == 0) & (x < 0.02) & ((y < 1.1) | (y > 2.4))))
    assert_two_rooms(result)
    [wall] = [wall for wall in result.walls if wall.inferred]
    assert wall.length == pytest.approx(3, abs=0.03) and wall.seen == pytest.approx(1.3 / 3, abs=0.06)


def test_returns_from_outside_make_no_rooms():
    random = np.random.default_rng(0)
    ground = random.uniform((-2, 3.5, 0), (9, 9, 0), (20_000, 3))
    house = random.uniform((-2, 9, 0), (9, 9, 6), (20_000, 3))
    points = np.vstack([POINTS, ground, house, random.normal(0, 15, (1000, 3)), np.full((5, 3), np.nan)])
    semantic = np.concatenate([SEMANTIC, np.repeat([1, 0, 0], [20_000, 20_000, 1005])])
    assert_two_rooms(Result.from_labels(Scan(points), IDENTITY, CLASSES, semantic, np.full(len(points), -1)))


@pytest.mark.parametrize("classes", [CLASSES, []])
def test_storeys(classes):
    points, semantic = (
        np.vstack([POINTS, np.add(POINTS, (0, 0, 2.8))]),
        np.tile(SEMANTIC if classes else SEMANTIC * 0 - 1, 2),
    )
    instance = np.concatenate([INSTANCE, np.where(INSTANCE < 0, -1, INSTANCE + 100)])
    result = Result.from_labels(Scan(points), IDENTITY, classes, semantic, instance)
    assert [storey.level for storey in result.storeys] == pytest.approx([0, 2.8], abs=0.01)
    assert [(room.storey, round(room.height, 1)) for room in result.rooms] == [(0, 2.5), (0, 2.5), (1, 2.5), (1, 2.5)]
    assert all(result.rooms[item.room].storey == item.id // 100 for item in result.objects)


def test_a_coarse_mesh_around_another_room():
    (outer, faces), (inner, _) = box_mesh((0, 0, 0), (7, 6, 2.5)), box_mesh((2, 2, 0), (5, 4, 2.5))
    scan, nothing = (
        Scan(np.vstack([outer, inner]), faces=np.vstack([faces, faces[np.arange(12) % 6 > 1] + 8])),
        np.full(16, -1),
    )
    ring, middle = Result.from_labels(scan, IDENTITY, [], nothing, nothing).rooms
    assert (ring.area, middle.area) == pytest.approx((36, 6), rel=0.01)
    assert (len(ring.holes), len(middle.holes)) == (1, 0)


def test_no_rooms_without_walls_or_where_the_scan_is_no_room():
    for result in (part(SEMANTIC == 1), part(INSTANCE >= 0), two_rooms(replace(IDENTITY, is_room=False))):
        assert result.rooms == result.walls == result.openings == result.storeys == []
        assert all(item.room is None for item in result.objects)


def test_the_structure_follows_edits():
    objects = [replace(item, name="sofa") if item.name == "bed" else item for item in RESULT.objects]
    assert replace(RESULT, objects=objects).rooms[0].name == "living room" and RESULT.rooms[0].name == "bedroom"


def test_the_graph_is_saved_and_comes_back(tmp_path):
    saved = json.loads((RESULT.save(tmp_path) / "objects.json").read_text())
    assert saved == RESULT.to_dict() == load_result(tmp_path).to_dict() == pickle.loads(pickle.dumps(RESULT)).to_dict()
    assert [item["room"] for item in saved["objects"]] == [item.room for item in RESULT.objects]
    assert [(r["subject"], r["kind"], r["target"]) for r in saved["relations"]] == RESULT.relations
    assert [room["area"] for room in saved["rooms"]] == pytest.approx(list(AREAS.values()), rel=0.01)


def test_a_result_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        result = two_rooms()
        item, scan = result.objects[0], weakref.ref(result.scan)
        del result
        assert item.room == 0
        del item
        assert scan() is None
    finally:
        gc.enable()
