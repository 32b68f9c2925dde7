"""Whole rooms: their labels, their sentences and their files."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from sceneseg.cli.app import app
from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.synthetic import CLASSES, STUFF, all_descriptions, demo_room, generate_room
from sceneseg.datasets.synthetic.descriptions import SeenObject, describe
from sceneseg.result import load_result

CORNERS = np.array([(0, 0, 0), (6, 0, 0), (6, 6, 0), (0, 6, 0)], float)


@pytest.fixture(scope="module")
def rooms():
    return [*map(generate_room, range(4)), demo_room()]


def test_labels_are_consistent(rooms):
    for room in rooms:
        assert np.isfinite(room.scan.points).all() and room.scan.colors.shape == room.scan.points.shape
        assert ((room.instance >= 0) == (room.semantic >= len(STUFF))).all()
        pairs = np.unique(np.stack([room.instance, room.semantic])[:, room.instance >= 0], axis=1)
        assert pairs[0].tolist() == list(range(room.instance.max() + 1))  # no gaps, and one class each
        assert len(pairs[0]) >= 5


def test_rooms_are_upright_and_in_metres(rooms):
    for room in rooms:
        heights = room.scan.points[:, 2]
        assert np.quantile(np.abs(heights[room.semantic == CLASSES.index("floor")]), 0.95) < 0.15  # floors sag
        assert 1.2 < np.quantile(heights[room.semantic == CLASSES.index("wall")], 0.99) < 5.1


def test_sentences_are_listed_unique_and_name_their_object(rooms):
    assert len(set(all_descriptions())) == len(all_descriptions()) <= 2600
    for room in rooms:
        texts = [item.text for item in room.descriptions]
        assert texts and len(set(texts)) == len(texts) and set(texts) <= set(all_descriptions())
        for item in room.descriptions:
            assert CLASSES[room.semantic[room.instance == item.instance][0]] in item.text


def test_sentences_tell_like_things_apart():
    def thing(instance, name, x, y, color=(0.4, 0.4, 0.4), support=None):
        return SeenObject(instance, name, np.array([(x, y, 0), (x + 0.5, y + 0.5, 1)]), np.array(color), support)

    things = [
        thing(0, "chair", 0.1, 0.1, (0.7, 0.1, 0.1)),
        thing(1, "chair", 3, 3),
        thing(2, "chair", 3, 4.2),
        thing(3, "desk", 3, 2.3),
        thing(4, "lamp", 3, 2.3, support="desk"),
    ]
    said = {item.text: item.instance for item in describe(things, CORNERS)}
    assert {text: owner for text, owner in said.items() if "chair" in text} == {
        "the red chair": 0,
        "the chair in the corner": 0,
        "the chair farthest from the desk": 0,
        "the chair next to the desk": 1,
    }
    assert said["the lamp on the desk"] == said["the lamp"] == 4


def test_synthesize_writes_the_seed_s_room_in_any_process(rooms, tmp_path):
    arguments = ["synthesize", "-o", str(tmp_path), "--rooms", "2", "--seed", "2", "--workers", "2"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["room-000002", "room-000003"]
    for room in rooms[2:4]:
        saved = load_result(tmp_path / room.name)
        np.testing.assert_allclose(saved.scan.points, room.scan.points, atol=1e-4)
        np.testing.assert_array_equal(saved.instance, room.instance)
        np.testing.assert_array_equal(saved.semantic, room.semantic)
        sentences = [{"instance": item.instance, "text": item.text} for item in room.descriptions]
        written = json.loads((tmp_path / room.name / "descriptions.json").read_text())
        assert written == {"format_version": 1, "descriptions": sentences}


def test_synthesize_writes_nothing_if_a_room_would_replace_someone_s_file(tmp_path):
    theirs = tmp_path / "room-000001" / "labelled.ply"
    theirs.parent.mkdir()
    theirs.write_text("mine")
    outcome = CliRunner().invoke(app, ["synthesize", "-o", str(tmp_path), "--rooms", "2"])
    assert isinstance(outcome.exception, SceneSegError) and "--overwrite" in str(outcome.exception)
    assert theirs.read_text() == "mine" and not (tmp_path / "room-000000").exists()
