"""What holds for any run of edits, undos, saves and kills."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_scene import ROOM, TRUE, KnownScene, labelled

from sceneseg import Editor, SceneSegError, load_result
from sceneseg.io.overlay import Overlay, review_flags

SCENE = KnownScene([("table", TRUE["table"] | TRUE["stool"]), ("cabinet", TRUE["cabinet"])])
ROWS = [int(np.square(ROOM.points - place).sum(1).argmin()) for place in (*map(ROOM.middle_of, TRUE), (2.5, 0, 1.5))]


def ball(row, radius=0.45):
    return np.linalg.norm(ROOM.points - ROOM.points[row], axis=1) < radius


# Each takes an item and a row. It is aimed at that item, and the clicks also at whatever holds the row.
CLICKS = {
    "add": lambda editor, item, row: editor.refine(item, add=[ROOM.points[row]]),
    "merge": lambda editor, item, row: editor.merge(item, editor.pick(ROOM.points[row])),
}
EDITS = CLICKS | {
    "rename": lambda editor, item, row: editor.rename(item, f"thing {row % 3}"),
    "to wall": lambda editor, item, row: editor.rename(item, "wall"),
    "accept a match": lambda editor, item, row: editor.accept(labelled([("table", ball(row, 0.9))]).objects[0]),
    "remove": lambda editor, item, row: editor.refine(item, remove=[ROOM.points[row]]),
    "paint": lambda editor, item, row: editor.paint(item, add=ball(row)),
    "erase": lambda editor, item, row: editor.paint(item, remove=ball(row)),
    "start": lambda editor, item, row: editor.paint(None, add=ball(row)),
    "split": lambda editor, item, row: editor.split(item, rows=ball(row, 0.3)),
    "delete": lambda editor, item, row: editor.delete(item),
}


def steps(*others):
    step = st.tuples(st.sampled_from([*sorted(EDITS), *others]), st.sampled_from(ROWS), st.sampled_from(ROWS))
    return st.lists(step, min_size=3, max_size=9)


def labels(result):
    """[N, 3]: each row's class, object and review."""
    names = np.array([hash(name) for name in (*result.classes, None)])
    return np.column_stack([names[result.semantic], result.instance, review_flags(result)])


@pytest.fixture
def no_preview(monkeypatch):
    monkeypatch.setattr("sceneseg.io.pictures.preview.write", lambda result, path: path.write_bytes(b"IEND"))


@pytest.mark.usefixtures("no_preview")
def test_any_edits_undos_saves_and_kills_restore_exactly(tmp_path_factory):
    @given(steps(*2 * ["undo", "redo", "save", "kill", "kill and open the scan"]))
    def check(run):
        folder = tmp_path_factory.mktemp("edits")
        editor = Editor(SCENE, folder)
        editor.save()
        states, place = [labels(editor.result)], 0
        for action, a, b in run:
            if action in EDITS:
                key = editor.state.journal.key
                with suppress(SceneSegError):
                    EDITS[action](editor, editor.pick(ROOM.points[a]), b)
                if editor.state.journal.key != key:
                    states, place = [*states[: place + 1], labels(editor.result)], place + 1
            elif action in ("undo", "redo"):
                place += (getattr(editor, action)() is not None) * (1 if action == "redo" else -1)
            elif action == "save":
                editor.save()
            else:
                editor = Editor(load_result(folder) if action == "kill" else SCENE, folder)
                editor.scene = SCENE
            assert np.array_equal(labels(editor.result), states[place])
        assert np.array_equal(labels(load_result(folder)), states[place])
        while editor.undo():
            place -= 1
            assert np.array_equal(labels(editor.result), states[place])
        assert place == 0

    check()


@settings(max_examples=60)
@given(steps())
def test_an_edit_changes_only_what_it_is_aimed_at(run):
    editor = Editor(SCENE)
    for action, a, b in run:
        item, before = editor.pick(ROOM.points[a]), labels(editor.result)
        aimed = item.mask & (action not in ("start", "accept a match"))
        if action == "accept a match" and before[ball(b, 0.9), 2].all():
            aimed = ball(b, 0.9) & (before[:, 1] < 0)
        if action in CLICKS:
            aimed |= (before[:, :2] == before[b, :2]).all(1)
        with suppress(SceneSegError):
            made = EDITS[action](editor, item, b)
            if action in ("remove", "erase"):
                assert item.mask[made.indices].all()
        after = labels(editor.result)
        assert not (after != before).any(1)[(before[:, 2] == 1) & ~aimed].any()
        for each in editor.result.objects:
            assert np.array_equal(each.mask, after[:, 1] == each.id) and set(after[each.mask, 0]) == {hash(each.name)}


def test_an_edit_does_not_go_through_the_earlier_ones(monkeypatch):
    editor, moved, move = Editor(SCENE), [], Overlay._move
    for number in range(20):
        editor.rename(0, f"table {number}")
    monkeypatch.setattr(Overlay, "_move", lambda self, rows, to: moved.append(len(rows)) or move(self, rows, to))
    editor.rename(1, "chest")
    editor.undo()
    assert moved == 2 * [TRUE["cabinet"].sum()]
