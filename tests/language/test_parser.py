"""Sentences, and the descriptions that they are read as."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sceneseg import SceneSegError
from sceneseg.pipeline.language.parser import _Reader, parse
from sceneseg.pipeline.language.tagger import Tags
from sceneseg.pipeline.language.tags import FLAGS, KINDS, LINKS


def outline(thing):
    """Such as "red chair on(rug)". A "?" marks a relation that may be meant of something else."""
    words = [*thing.colors, *thing.sizes, *thing.looks, *thing.places, *(f"not-{word}" for word in thing.denied)]
    words += [f"#{thing.rank + 1}"] * bool(thing.rank) + [f"{thing.count}x"] * bool(thing.count)
    words.append("/".join(thing.nouns).upper() if thing.is_room else "/".join(thing.nouns) or "thing")
    for relation in thing.relations:
        anchors = ", ".join(map(outline, relation.anchors))
        words.append(f"{'not-' * relation.denied}{relation.kind}{'?' * (relation.weight < 0.8)}({anchors})")
    return " ".join(words)


def read(text):
    request = parse(text)
    return " - ".join([" + ".join(map(outline, request.targets)), *map(outline, request.excluded)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Chairs", "Chairs"),
        ("scoot over to the dresser", "dresser"),
        ("Could you switch off the radiator, please?", "radiator"),
        ("pop this in the microwave", "microwave"),
        ("where did we put the spanner?", "spanner"),
        ("how many lamps are on the desk", "lamps on(desk)"),
        ("what is under the bed?", "thing under(bed)"),
        ("sofas, lamps and a clock", "sofas + lamps + clock"),
        ("all objects excluding doors and windows", "thing - doors - windows"),
        ("anything that isn't a couch", "thing - couch"),
        ("all chairs but the red one", "chairs - red chairs"),
        ("the 3 biggest boxes", "largest 3x boxes"),
        ("the desk with two monitors", "desk with(2x monitors)"),
        ("the larger of the two desks", "largest desks"),
        ("der Mülleimer", "mülleimer"),
        ("冰箱", "冰箱"),
        ("wo ist das Sofa?", "sofa"),
        ("go to the bedroom", "BEDROOM"),
        ("the chair in the living room", "chair in(LIVING ROOM)"),
        ("the door's handle", "door handle of(door)"),
        ("the bowel", "bowel"),
        ("xyzzy", "xyzzy"),
        ("the flurbish chair", "flurbish chair"),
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
        ("the desk surrounded by plants", "desk near(plants)"),
        ("a shelf with paper cranes on it", "shelf holds(paper cranes)"),
        ("the armchair facing the tv", "armchair faces(tv)"),
        ("the bed on the left when facing the door", "leftmost bed"),
        ("chairs and tables", "chairs + tables"),
        ("Where's the refridgerator?", "refridgerator"),
        ("everything on the desk", "thing on(desk)"),
        ("the chair by the window", "chair near(window)"),
        ("the lamp right next to the bed", "lamp near(bed)"),
        ("the lamp on the right of the bed", "lamp right(bed)"),
        ("the lamp between the bed and the door", "lamp between(bed, door)"),
        ("the plant beside the sofa and the tv", "plant near(sofa) near(tv)"),
        ("the cup on the table that is under the window", "cup on(table under?(window)) under?(window)"),
        ("the cup on the desk by the lamp", "cup on(desk near(lamp)) near?(lamp)"),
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
        ("the guests have gone, so drag the bench outside", "bench"),
        ("tell me the depth of the dresser", "dresser"),
        ("the printer keeps jamming", "printer"),
        ("wipe the mirror and empty the basket", "mirror + basket"),
        ("mirrors / towels", "mirrors + towels"),
        ("not just the lamps but also the rugs", "lamps + rugs"),
        ("nothing but the mirrors", "mirrors"),
        ("skip the plants and list the rest", "thing - plants"),
        ("all things, rugs excluded", "thing - rugs"),
        ("aside from the piano, what is there?", "thing - piano"),
        ("what's in the wardrobe?", "thing in(wardrobe)"),
        ("pass me the bowl on the counter", "bowl on(counter)"),
        ("the bench in the middle of the room", "middle bench"),
        ("the third stool", "outermost #3 stool"),
        ("There is a sink. Choose the towel above the radiator.", "towel above(radiator)"),
        ("There is a sink in the corner. This is the towel above the radiator.", "towel above(radiator)"),
    ],
)
def test_reading(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("something to drink from", "cup"),
        ("where can I rinse my mouth?", "sink"),
        ("I'm exhausted", "bed"),
        ("what keeps the butter cool?", "refrigerator"),
        ("a place to hang my raincoat", "coat rack"),
        ("where can I rinse this vase?", "sink"),
        ("I want to throw away this coffee", "trash can"),
    ],
)
def test_a_purpose_names_what_would_serve(text, name):
    request = parse(text)
    assert request.targets[0].nouns[name] > 0.5 and name in request.notes[0]


@pytest.mark.parametrize(
    ("text", "target", "fallback"),
    [
        ("put the jam in the cupboard", "jam", "cupboard"),
        ("fetch a blanket from the closet", "blanket", "closet"),
        ("recycle the newspaper", "newspaper", "trash can"),
        ("find the jam in the cupboard", "jam", None),
        ("play the trumpet", "trumpet", None),
    ],
)
def test_a_command_falls_back_on_its_place_or_tool(text, target, fallback):
    request = parse(text)
    assert list(request.targets[0].nouns) == [target]
    assert (request.fallback and next(iter(request.fallback.targets[0].nouns))) == fallback


@pytest.mark.parametrize("word", ["blorp", "northern", "Anna"])
def test_a_word_that_is_not_used_is_reported(word):
    text = {"blorp": "blorp the chair", "northern": "the chair by the northern wall", "Anna": "Anna's chair"}[word]
    request = parse(text)
    assert word.lower() in " ".join([*request.notes, *request.targets[0].nouns, *request.targets[0].looks])


def test_a_known_name_needs_no_model(monkeypatch, tmp_path):
    monkeypatch.setenv("SCENESEG_SENTENCE_MODEL", str(tmp_path))
    assert read("The office chairs.") == "office chairs"
    assert list(parse("left flange", ["Left Flange"]).targets[0].nouns) == ["left flange"]
    with pytest.raises(SceneSegError, match=tmp_path.name):
        parse("the chair by the door")


def test_the_speakers_view_is_not_the_target():
    said = parse("When facing the beds, it is the one on the left")
    assert outline(said.targets[0]) == "leftmost beds"
    said = parse("With your back to the door, the lamp on the right")
    assert (outline(said.targets[0]), outline(said.standing)) == ("rightmost lamp", "door")


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("This is a lamp.", True),
        ("There is a lamp by the bed", True),
        ("the lamp is red", True),
        ("the lamp that is red", False),
        ("is there a lamp", False),
        ("a gondola", False),
        ("Where is the lamp", False),
        ("Is the lamp here?", False),
    ],
)
def test_a_statement_is_told_from_a_request(text, stated):
    assert parse(text).stated == stated


@pytest.mark.parametrize("text", ["", " ?! ", "thank you", "how are you today?"])
def test_a_text_about_nothing(text):
    assert not parse(text).targets


WORDS = (
    "the a it is not with of and or that there chair desk wall one other red left on between facing nearest find . ,"
)


@given(st.one_of(st.text(max_size=60), st.lists(st.sampled_from(WORDS.split()), max_size=25).map(" ".join)))
def test_any_text_gives_a_finite_tree(text):
    assert read(text).count("(") < 200 and 0 <= parse(text).confidence <= 1


def test_a_target_that_is_only_named_again_takes_that_name():
    words = ["lamp", ",", "lamp"]
    kinds = np.eye(len(KINDS))[[KINDS.index(kind) for kind in ("noun", "grammar", "noun")]]
    links = np.eye(len(LINKS))[[LINKS.index("again")] * 3]
    tags = Tags(kinds, links, np.zeros((3, len(FLAGS))), np.eye(3), np.ones(3, bool))
    assert _Reader(words, tags).request().targets[0].nouns == {"lamp": 1.0}


def test_an_essay_is_refused():
    with pytest.raises(SceneSegError, match="Shorten"):
        parse("the chair " * 200)
