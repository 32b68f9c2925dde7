"""Sentences, and the descriptions that they are read as."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sceneseg import SceneSegError
from sceneseg.pipeline.language.parser import parse


def outline(thing):
    """Such as "red chair on(rug)". A "?" marks a relation that may be meant of something else."""
    words = [*thing.colors, *thing.sizes, *thing.looks, *thing.places, *(f"not-{word}" for _, word in thing.denied)]
    words += [f"#{thing.rank + 1}"] * bool(thing.rank) + ["/".join(thing.nouns) or "thing"]
    for relation in thing.relations:
        anchors = ", ".join(map(outline, relation.anchors))
        words.append(f"{'not-' * relation.denied}{relation.kind}{'?' * (relation.weight < 1)}({anchors})")
    return " ".join(words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Chairs", "chairs"),
        ("theremin", "theremin"),
        ("the horse", "horse"),
        ("painting", "painting"),
        ("the stand", "stand"),
        ("a toilet brush", "toilet brush"),
        ("the white board", "white board"),
        ("the black-and-white striped pillow", "black white striped pillow"),
        ("the light blue towel under the light", "pale blue towel under(light)"),
        ("the glass on the glass table", "glass on(glass table)"),
        ("an orange near the orange box", "orange near(orange box)"),
        ("the desk in the living room surrounded by plants", "desk near(plants)"),
        ("a shelf with paper cranes on it", "shelf holds(paper cranes)"),
        ("the armchair facing the tv", "armchair faces(tv)"),
        ("the bed on the left when facing the door", "leftmost bed"),
        ("chairs and tables", "chairs/tables"),
        ("something to drink from", "cup/bottle"),
        ("Where's the refridgerator?", "refrigerator"),
        ("everything on the desk", "thing on(desk)"),
        ("the chair by the window", "chair near(window)"),
        ("the lamp right next to the bed", "lamp near(bed)"),
        ("the lamp on the right of the bed", "lamp right(bed)"),
        ("the lamp between the bed and the door", "lamp between(bed, door)"),
        ("the plant beside the sofa and the tv", "plant near(sofa) near(tv)"),
        ("the cup on the table that is under the window", "cup on(table under(window))"),
        ("the cup on the table under the window", "cup on(table under?(window)) under?(window)"),
        ("the clock on the wall above the door", "clock on(wall) above(door)"),
        ("the desk with a laptop on it", "desk holds(laptop)"),
        ("a dresser with a vase on top", "dresser holds(vase)"),
        ("a stool with wheels", "with wheels stool"),
        ("the chair that isn't near the table", "chair not-near(table)"),
        ("the box that is not red", "not-red box"),
        ("the bin farthest from the door", "bin farthest(door)"),
        ("the largest of the boxes in the corner", "largest corner boxes"),
        ("the second stool from the left", "leftmost #2 stool"),
        ("Next to the bed is a small lamp.", "small lamp near(bed)"),
        (
            "This is a brown chair. It's to the left of the desk, under the window.",
            "brown chair left(desk) under(window)",
        ),
        ("There is a rug. The rug is green. There is a piano behind it.", "green rug front(piano)"),
        ("A tall vase. It has a mirror to its right.", "tall vase left(mirror)"),
        ("the bench abuts the wall near a tree", "bench near(wall) near(tree)"),
        ("There is a sink. Choose the towel above the radiator.", "towel above(radiator)"),
    ],
)
def test_reading(text, expected):
    assert outline(parse(text).target) == expected


def test_the_speakers_view_is_not_the_target():
    said = parse("When facing the beds, it is the one on the left")
    assert (outline(said.target), outline(said.facing)) == ("leftmost beds", "beds")
    said = parse("With your back to the door, the lamp on the right")
    assert (outline(said.target), outline(said.standing)) == ("rightmost lamp", "door")


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("This is a lamp.", True),
        ("There is a lamp by the bed", True),
        ("the lamp is red", True),
        ("the lamp that is red", False),
        ("is there a lamp", False),
        ("Where is the lamp", False),
        ("Is the lamp here?", False),
    ],
)
def test_a_statement_is_told_from_a_request(text, stated):
    assert parse(text).stated == stated


@pytest.mark.parametrize("text", ["", " ?! ", "the", "please"])
def test_a_text_about_nothing(text):
    assert parse(text) is None


WORDS = (
    "the a it is not with of and or that there chair desk wall one other red left on between facing nearest find . ,"
)


@given(st.one_of(st.text(max_size=60), st.lists(st.sampled_from(WORDS.split()), max_size=25).map(" ".join)))
def test_any_text_gives_a_finite_tree(text):
    said = parse(text)
    assert said is None or outline(said.target).count("(") < 200


def test_an_essay_is_refused():
    with pytest.raises(SceneSegError, match="Shorten"):
        parse("the chair " * 200)
