"""Rooms, and things that are in no listed object, in a flat of tiles whose true names are known."""

from itertools import product

import numpy as np
import pytest

from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import STUFF
from sceneseg.pipeline.search.finder import Finder

FURNITURE = {"bed": (0.5, 0.5), "stove": (7, 0.5), "chair 1": (2.5, 3), "chair 2": (5, 3)}
RUG = (4.5, 1), (6, 2)


def tiles():
    """(name, corner, first side, second side, normal): two rooms of 4 x 4 m, with a doorway between them."""
    x, y, z = np.eye(3) / 2
    for i, j in product(range(16), range(8)):
        on_rug = RUG[0][0] <= i / 2 < RUG[1][0] and RUG[0][1] <= j / 2 < RUG[1][1]
        yield "rug" if on_rug else "floor", i * x + j * y, x, y, z
    for k in range(5):
        for i in range(16):
            yield "wall", i * x + k * z, x, z, y
            yield "wall", i * x + 8 * y + k * z, x, z, -y
        for j, (at, facing) in product(range(8), [(0, x), (7.9, -x), (8.1, x), (16, -x)]):
            if at in (0, 16) or j not in (3, 4) or k == 4:
                yield "wall", at * x + j * y + k * z, y, z, facing
    for name, corner in FURNITURE.items():
        yield name, np.array([*corner, 0.5]), x, y, z
        yield name, np.array([*corner, 0]), x, z, -y


class TrueNamer:
    """Names a mask by the share of its tiles that bear the name. Only the furniture is listed."""

    def __init__(self):
        labels, xyz, normals = [], [], []
        grid = np.array(list(product(np.arange(0.05, 1, 0.1), repeat=2)))
        for label, corner, first, second, normal in tiles():
            labels.append(label)
            xyz.append(corner + grid @ [first, second])
            normals.append(np.tile(2 * normal, (len(grid), 1)))
        superpoints = np.repeat(np.arange(len(labels), dtype=np.int32), len(grid))
        self.surface = Surface(np.float32(np.vstack(xyz)), None, np.float32(np.vstack(normals)), superpoints, 0.05)
        self.labels, self.names = np.array(labels), np.array([label.split()[0] for label in labels])
        masks = self.labels == np.array(list(FURNITURE))[:, None]
        self.objects = Segments.from_masks(masks, np.full(len(masks), 0.9))
        self.close_looks = 0

    def needs_images(self, names):
        return True

    def relevance(self, name):
        return np.where(self.names == name, 0.3, 0.001)

    def name_probabilities(self, masks, names, close=False):
        self.close_looks += close
        return masks @ (self.names[:, None] == names).astype(float) / masks.sum(1)[:, None]

    def object_probabilities(self, names):
        return self.name_probabilities(self.objects.masks, names)

    def likeliest_names(self, masks):
        return self.names[masks.argmax(1)].tolist()

    def stuff(self):
        return np.array([STUFF.index(name) if name in STUFF else -1 for name in self.names])


def new_finder():
    namer = TrueNamer()
    return Finder(namer, lambda: namer.objects)


@pytest.fixture(scope="module")
def finder():
    return new_finder()


def labels(finder, text):
    return [set(finder.namer.labels[mask].tolist()) for mask in finder.find(text).dense()]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("the chair in the bedroom", "chair 1"),
        ("the chair in the kitchen", "chair 2"),
        ("the chair by the stove", "chair 2"),
    ],
)
def test_a_room_tells_things_apart(finder, text, meant):
    assert labels(finder, text)[0] == {meant}


def test_a_room_is_found_whole_and_only_if_it_is_there(finder):
    kitchen = [{"floor", "rug", "wall", "stove", "chair 2"}]
    assert labels(finder, "go to the kitchen") == kitchen
    assert labels(finder, "the room with the stove")[:1] == kitchen
    assert labels(finder, "the bathroom") == labels(finder, "everything in the garage") == []
    assert sorted(map(min, labels(finder, "everything in the bedroom"))) == ["bed", "chair 1"]
    assert labels(finder, "the bedroom except the bed") == [{"chair 1"}]


def test_a_flat_thing_in_no_object_is_found_once_and_whole(finder):
    found = finder.find("rug")
    np.testing.assert_array_equal(found.dense(), [finder.namer.names == "rug"])
    assert found.ids[0] >= len(FURNITURE) and not len(finder.find("piano"))


def test_a_whole_thing_is_not_taken_for_its_part():
    finder = new_finder()
    finder.namer.name_probabilities = lambda masks, names, close=False: (
        (0.9 if names == ["stove"] else 0.4)
        * TrueNamer.name_probabilities(finder.namer, masks, [name.split()[0] for name in names])
    )
    assert len(finder.find("stove")) and not len(finder.find("stove knob"))


def test_only_a_doubtful_thing_gets_a_closer_look():
    finder = new_finder()
    assert len(finder.find("chair")) == 2 and finder.namer.close_looks == 0
    assert len(finder.find("rug")) == 1 and finder.namer.close_looks == 1


def test_an_answer_does_not_depend_on_earlier_ones(finder):
    for text in ("the chair by the rug", "the rug in the kitchen", "rug", "the bedroom"):
        later, first = finder.find(text), new_finder().find(text)
        assert (later.ids.tolist(), later.scores.tolist()) == (first.ids.tolist(), first.scores.tolist())
