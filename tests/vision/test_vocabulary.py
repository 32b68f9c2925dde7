import json

import pytest

from sceneseg.core import vocabulary
from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import KNOWN, VAGUE, canonical, is_stuff, kind_of, lineage, match_classes, resolve_classes
from sceneseg.vision.priors import concepts


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Couches", "sofa"),
        ("book_shelves", "bookshelf"),
        ("otherfurniture", "other furniture"),
        ("Trash-Bin", "trash can"),
        ("stairs", "stairs"),
        (" Server_Rack ", "server rack"),
        ("glass", "glass"),
    ],
)
def test_spellings_and_synonyms(written, meant):
    assert canonical(written) == meant


def test_the_tables_agree():
    assert all(canonical(name) == name for name in KNOWN)
    assert set(concepts()) == set(KNOWN) - {*VAGUE, "bin", "cushion", "seat"}  # words for other things
    assert {*vocabulary.PARENTS, *vocabulary.PARENTS.values(), *vocabulary.FURNITURE} <= set(KNOWN)
    assert max(len(lineage(name)) for name in KNOWN) <= 4
    assert is_stuff("Walls") and not is_stuff("wall clock")
    assert kind_of("red office chairs") == "office chair" and kind_of("chair leg") is None


def test_the_benchmarks_lists_are_the_published_ones(shared_data):
    table = json.loads((shared_data / "tables" / "scannet200_constants.json").read_text())
    assert resolve_classes("ScanNet200") == table["CLASS_LABELS_200"]
    assert list(map(canonical, resolve_classes("scannet20"))) == list(map(canonical, table["CLASS_LABELS_20"]))


def test_a_name_falls_to_the_nearest_listed_one():
    names = ["office chair", "armchair", "bathroom vanity", "sofa", "recycling bin", "lamp"]
    assert match_classes(names, ["Chairs", "armchair", "cupboard", "couch", "otherfurniture"]) == [0, 1, 2, 3, 4, -1]
    assert match_classes(["trash can"], ["trash bin", "trash can"]) == [1]
    assert match_classes(["sofa", "desk", "lamp"], ["wall", "furniture"]) == [1, 1, -1]
    assert match_classes(["sofa"], ["chair", "table", "furniture"]) == [-1]


def test_the_callers_spelling_and_order_are_kept():
    assert resolve_classes("Couch, trash_can,") == ["Couch", "trash_can"]
    assert resolve_classes("desk chair;lamp\tdoor\r\nbed\n") == ["desk chair", "lamp", "door", "bed"]
    assert resolve_classes("S3DIS")[-2:] == ["board", "clutter"]
    assert resolve_classes(iter(["sofa", "couch"])) == ["sofa", "couch"]
    assert resolve_classes(None) == resolve_classes(["default"]) == list(vocabulary.DEFAULT)


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ([], "0 names"),
        (["chair", " "], "not a name"),
        (["chair", 3], "not a name"),
        (3, "not a list"),
        (["Trash can", "trash_can"], "twice"),
        (["x" * 201], "longer than"),
        ([f"class {i}" for i in range(2001)], "2001 names"),
    ],
)
def test_bad_lists_are_explained(classes, cause):
    with pytest.raises(SceneSegError, match=cause):
        resolve_classes(classes)
