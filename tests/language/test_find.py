"""Finding things in a room of boxes whose names are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from box_rooms import box_mesh
from hypothesis import given
from hypothesis import strategies as st
from tiny_image_model import write_image_model

from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.pipeline.language.colors import color_fit
from sceneseg.pipeline.language.relations import row_through
from sceneseg.pipeline.language.resolver import chance_of_extreme, chance_of_rank
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.search.finder import Finder
from sceneseg.vision.appearance import Appearance

GRAY, RED, BLUE, BROWN = (130, 130, 130), (170, 30, 30), (40, 60, 160), (120, 80, 45)
# Low corner, high corner and colour. The window is in the north wall, above the desk; the door is in the south wall.
PARTS = {
    "floor": ((0, 0, 0), (6, 5, 0), GRAY),
    "wall west": ((0, 0, 0), (0, 5, 2.5), (230, 230, 230)),
    "wall east": ((6, 0, 0), (6, 5, 2.5), (230, 230, 230)),
    "wall south": ((0, 0, 0), (6, 0, 2.5), (230, 230, 230)),
    "wall north": ((0, 5, 0), (6, 5, 2.5), (230, 230, 230)),
    "window": ((2.4, 4.98, 1.2), (3.6, 4.98, 2.1), GRAY),
    "door": ((0.5, 0.02, 0), (1.4, 0.02, 2), BROWN),
    "desk": ((2.3, 4.3, 0.7), (3.7, 5, 0.75), BROWN),
    "table": ((2.4, 2.1, 0.7), (3.6, 2.9, 0.75), BROWN),
    "chair west": ((1.7, 4.4, 0), (2.15, 4.85, 0.9), RED),
    "chair east": ((3.85, 4.4, 0), (4.3, 4.85, 0.9), GRAY),
    "chair middle": ((2.8, 1.55, 0), (3.25, 2, 0.9), BLUE),
    "chair corner": ((5.2, 0.1, 0), (5.9, 0.8, 1.2), GRAY),
    "box top": ((2.9, 2.4, 0.76), (3.2, 2.7, 1), BROWN),
    "box low": ((2.8, 4.5, 0), (3.2, 4.9, 0.4), BROWN),
    "box door": ((1.5, 0.1, 0), (1.9, 0.5, 0.4), BROWN),
}
CLASSES = ("wall", "floor", "window", "door", "desk", "table", "chair", "box", "bed", "piano")


def finder_for(image_model, turn=0.0, colored=True):
    random, xyz, normals, rgb, parts = np.random.default_rng(0), [], [], [], []
    for number, (low, high, color) in enumerate(PARTS.values()):
        vertices, faces = box_mesh(low, high)
        for a, b, c in vertices[faces]:
            normal = np.cross(b - a, c - a)
            weights = random.dirichlet((1, 1, 1), int(np.linalg.norm(normal) * 150))
            if len(weights) and (min(np.subtract(high, low)) or normal @ ((3, 2.5, 1) - a) > 0):
                xyz += list(weights @ [a, b, c])
                normals += [normal / np.linalg.norm(normal)] * len(weights)
                rgb, parts = rgb + [color] * len(weights), parts + [number] * len(weights)
    rotation = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    colors = np.uint8(rgb) if colored else None
    surface = Surface(np.float32(xyz @ rotation), colors, np.float32(normals @ rotation), np.int32(parts), 0.05)
    chances = np.eye(len(CLASSES), dtype=np.float32)[[CLASSES.index(name.split()[0]) for name in PARTS]]
    owner = np.maximum(np.arange(len(PARTS), dtype=np.int32) - 5, -1)
    grouping = Segments.from_owner(owner, np.ones(len(PARTS) - 5, np.float32), CLASSES, chances)
    namer = Namer(surface, grouping, Appearance(surface, grouping, image_model=image_model), taught=CLASSES)
    return Finder(namer, lambda: grouping)


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    return write_image_model(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module", params=[0.0, 2.2], ids=["square", "turned"])
def finder(request, image_model):
    return finder_for(image_model, request.param)


def found(finder, text):
    return [" + ".join(np.array(list(PARTS))[mask]) for mask in finder.find(text).dense()]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("the red chair", "chair west"),
        ("the blue one", "chair middle"),
        ("the chair to the left of the desk", "chair west"),
        ("the chair to the right of the desk", "chair east"),
        ("facing the door, the chair to the left of the desk", "chair east"),
        ("facing the window, the chair on the left", "chair west"),
        ("facing the window, the second chair from the left", "chair middle"),
        ("the gray chair next to the desk", "chair east"),
        ("the gray chair that is not near the desk", "chair corner"),
        ("the chair by the desk. it is not red", "chair east"),
        ("the chair in front of the table in the middle of the room", "chair middle"),
        ("the chair in the corner", "chair corner"),
        ("the chair in the middle of the room", "chair middle"),
        ("the largest chair", "chair corner"),
        ("the chair closest to the door", "chair middle"),
        ("the box farthest from the window", "box door"),
        ("the box on the table", "box top"),
        ("the box under the desk", "box low"),
        ("the box between two chairs", "box low"),
        ("the box that is not on the floor", "box top"),
        ("the box against the wall by the door", "box door"),
        ("the highest box", "box top"),
        ("the thing above the desk", "window"),
        ("This is a box. It is brown. There is a desk above it.", "box low"),
        ("the floor", "floor"),
        ("the walls", "wall west + wall east + wall south + wall north"),
    ],
)
def test_the_best_match(finder, text, meant):
    matches = finder.find(text)
    assert found(finder, text)[0] == meant
    assert len(matches) == 1 or matches.scores[0] > 1.05 * matches.scores[1]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("go to the desk", ["desk"]),
        ("the desk, the door and the window", ["desk", "door", "window"]),
        ("everything but the chairs and the boxes", ["desk", "door", "table", "window"]),
        ("all chairs except the red one", ["chair corner", "chair east", "chair middle"]),
        ("everything on the table", ["box top"]),
        ("the boxes on the floor", ["box door", "box low"]),
        ("the two chairs closest to the window", ["chair east", "chair west"]),
    ],
)
def test_all_that_fit_and_no_others(finder, text, meant):
    assert sorted(found(finder, text)) == meant


def test_a_command_gives_its_place_only_if_its_thing_is_absent(finder):
    assert found(finder, "carry the piano to the desk") == ["desk"]
    assert "desk" in finder.find("carry the piano to the desk").notes[0]
    assert found(finder, "carry the window to the desk") == ["window"]


def test_anchors_are_counted(finder):
    assert found(finder, "the thing next to two chairs")[0] in ("desk", "window", "box low")


def test_an_object_has_one_id_in_every_answer(finder):
    assert finder.find("the red chair").ids[0] == list(PARTS).index("chair west") - 5
    assert finder.find("floor").ids[0] >= len(PARTS) - 5


def test_the_scores_of_rivals_for_one_description_are_shares(finder):
    clear, unclear = (finder.find(text).scores for text in ("the blue chair", "the chair next to the desk"))
    assert clear.sum() < 1 and unclear.sum() < 1
    assert unclear[0] == pytest.approx(unclear[1], abs=0.05) and unclear[0] < 0.5 < clear[0]


def test_relevance_is_highest_on_the_best_match(finder):
    assert list(PARTS)[finder.relevance("the box under the desk").argmax()] == "box low"


def test_a_word_finds_all_of_its_kind(finder):
    assert sorted(found(finder, "boxes")) == ["box door", "box low", "box top"]
    boxes = finder.find("boxes")
    assert set(boxes.classes) == {"box"} and boxes.scores.min() > 0.9


@pytest.mark.parametrize(
    "text",
    ["the bed", "a large red piano in the corner, next to the desk", "the ceiling", "?", "everything on the piano"],
)
def test_what_is_absent_is_not_found(finder, text):
    assert len(finder.find(text)) == 0


def test_an_absent_anchor_is_passed_over(finder):
    assert found(finder, "the red chair next to the piano") == found(finder, "the red chair")
    assert finder.find("the red chair next to the piano").notes == ("Found no piano to go by.",)


def test_colour_words_do_no_harm_without_colours(image_model):
    assert found(finder_for(image_model, colored=False), "the darkest red box on the table")[0] == "box top"


WORDS = "the it is not with and chair desk wall floor one red left of on between facing nearest alone tall end . ,"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=14).map(" ".join))
def test_any_sentence_gives_falling_scores(finder, text):
    scores = finder.find(text).scores.tolist()
    assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1.0001 for score in scores)


def test_a_doubtful_rival_only_half_beats_the_rest():
    chances = chance_of_rank(np.array([3.0, 2, 1]), np.array([0.5, 1, 1]), 0.01)
    assert chances == pytest.approx([1, 0.5, 0], abs=0.05)


def test_a_superlative_prefers_what_has_a_lesser_peer():
    """A sure large shelf and a doubtful small one: "the smaller shelf" is the doubtful one."""
    peers = np.array([1, 0.3])
    assert (peers * chance_of_extreme(np.array([0.0, 1]), peers, 0.01, range(1))).argmax() == 1
    assert chance_of_extreme(np.zeros(1), np.ones(1), 0.01, range(1)) == pytest.approx([1])


def test_a_row_is_one_side_of_a_table():
    centers = np.array([(x, y, 0.5) for y in (0, 1.2) for x in (0, 0.7, 1.4, 2.1)])
    layout = SimpleNamespace(centers=centers, open_sides=np.repeat([(0, -1.0), (0, 1.0)], 4, 0))
    for member, side, left in ((1, [0, 1, 2, 3], (-1, 0)), (6, [4, 5, 6, 7], (1, 0))):
        row, leftwards = row_through(layout, member, np.arange(8), np.ones(8))
        assert np.flatnonzero(row > 0.5).tolist() == side and leftwards == pytest.approx(left)


def test_each_plain_colour_fits_its_own_word_best():
    colors = {"red": RED, "blue": BLUE, "brown": BROWN, "gray": GRAY, "black": (25, 25, 28), "white": (240, 240, 235)}
    colors |= {"green": (50, 130, 60), "yellow": (230, 210, 50), "purple": (110, 50, 150), "beige": (215, 195, 160)}
    fits = np.array([color_fit(np.array(list(colors.values())) / 255, word) for word in colors])
    assert fits.argmax(0).tolist() == list(range(len(colors)))
