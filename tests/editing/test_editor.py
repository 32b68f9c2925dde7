"""Edits do what they say, can be undone, and outlive the program and the model."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from box_rooms import IDENTITY, box_mesh
from known_scene import ROOM, TRUE, KnownScene, labelled

from sceneseg import Editor, Result, Scan, SceneSegError, load_result, read_scan
from sceneseg.io.ply import read_ply, write_ply

CABINET, STOOL, TABLE, PICTURE = map(ROOM.middle_of, TRUE)
ON_WALL, WALLS = ROOM.points[np.linalg.norm(ROOM.points - [2.5, 0, 1.5], axis=1).argmin()], -2
JOINED = [("table", TRUE["table"] | TRUE["stool"]), ("cabinet", TRUE["cabinet"])]  # and the picture is missed


def names(result):
    return np.array([*result.classes, ""])[result.semantic]


def state(editor):
    result = editor.result
    return names(result).tolist(), result.instance.tolist(), None if result.reviewed is None else list(result.reviewed)


def test_renaming_reviews_that_object_alone():
    editor = Editor(KnownScene())
    before = names(editor.result)
    item = editor.rename(editor.pick(STOOL), "  Anna's\nfootstool ")
    assert (item.name, item.id, item.score) == ("Anna's footstool", 1, 1)
    assert np.array_equal(item.mask, TRUE["stool"]) and np.array_equal(editor.result.reviewed, TRUE["stool"])
    assert np.array_equal(names(editor.result) != before, TRUE["stool"])
    assert editor.rename(item, "TABLE").name == "table"


def test_a_negative_click_frees_the_other_object():
    editor = Editor(KnownScene(JOINED))
    table = editor.refine(editor.pick(TABLE), remove=[STOOL])
    assert table.id == 0 and np.array_equal(table.mask, TRUE["table"])
    rest = editor.pick(STOOL)
    assert np.array_equal(rest.mask, TRUE["stool"]) and not editor.is_reviewed(rest)
    assert np.array_equal(editor.refine(table, add=[STOOL]).mask, JOINED[0][1])


def test_a_click_changes_only_what_it_is_on():
    editor = Editor(KnownScene([("table", TRUE["table"] | TRUE["stool"] | TRUE["cabinet"])]))
    assert np.array_equal(editor.refine(editor.pick(TABLE), remove=[STOOL]).mask, TRUE["table"] | TRUE["cabinet"])


def test_a_missed_object_is_proposed_and_accepted():
    editor = Editor(KnownScene(JOINED))
    proposal = editor.pick(PICTURE)
    assert proposal.id == -1 and editor.result.reviewed is None
    picture = editor.rename(proposal, "picture")
    assert picture.id == 2 and picture.mask[TRUE["picture"]].all() and picture.mask.sum() < 1.2 * TRUE["picture"].sum()


def test_split_merge_and_delete():
    editor = Editor(KnownScene(JOINED))
    part, rest = editor.split(0, STOOL)
    assert np.array_equal(part.mask, TRUE["stool"]) and np.array_equal(rest.mask, TRUE["table"])
    assert editor.result.reviewed is None
    merged = editor.merge(editor.pick(CABINET), part)
    assert merged.name == "cabinet" and np.array_equal(merged.mask, TRUE["cabinet"] | TRUE["stool"])
    editor.delete(merged)
    assert [item.id for item in editor.result.objects] == [rest.id]
    assert (editor.result.semantic[merged.mask] == -1).all() and editor.result.reviewed[merged.mask].all()


def test_splitting_a_whole_object_halves_it():
    editor = Editor(KnownScene())
    part, rest = editor.split(2, ROOM.points[TRUE["table"]][ROOM.points[TRUE["table"], 0].argmin()])
    assert np.array_equal(part.mask ^ rest.mask, TRUE["table"]) and part.box.center[0] < rest.box.center[0] - 0.3


def test_an_object_can_become_wall():
    editor = Editor(KnownScene())
    wall = editor.rename(editor.pick(PICTURE), "wall")
    assert np.array_equal(wall.mask, TRUE["picture"]) and (editor.result.instance[wall.mask] == -1).all()
    assert editor.is_reviewed(wall) and not editor.is_reviewed(WALLS)
    assert np.array_equal(editor.rename(wall, "poster").mask, TRUE["picture"])  # and not every wall
    assert editor.is_reviewed(editor.accept(WALLS))


def test_a_corrected_piece_of_wall_is_a_small_object():
    editor = Editor(labelled(JOINED))
    proposal = editor.pick(PICTURE)
    assert proposal.name == "wall"
    grown = editor.refine(proposal, add=[ON_WALL])
    assert grown.name == "object" and editor.result.reviewed is None
    picture = editor.rename(editor.refine(grown, remove=[ON_WALL]), "picture")
    assert np.array_equal(picture.indices, proposal.indices) and np.array_equal(editor.result.reviewed, picture.mask)


def test_splitting_a_wall_makes_an_object_and_reviews_nothing():
    editor = Editor(labelled(JOINED))
    part, rest = editor.split(WALLS, PICTURE)
    assert part.id == 2 and TRUE["picture"][part.indices].mean() > 0.9 and rest.id == WALLS
    assert editor.result.reviewed is None


def test_a_proposal_on_a_wall_holds_no_object():
    editor = Editor(scene := KnownScene())
    scene.click = lambda *_: labelled([("table", ROOM.points[:, 1] < 0.05)]).objects[0]  # the wall and its picture
    merged = editor.merge(0, editor.pick(ON_WALL))
    assert not merged.mask[TRUE["picture"]].any()
    with pytest.raises(SceneSegError, match="all of the wall"):
        editor.merge(0, WALLS)


def test_painting_takes_exactly_its_rows_and_says_from_where():
    editor = Editor(KnownScene(JOINED))
    corner = TRUE["cabinet"] & (ROOM.points[:, 2] > 0.8)
    table = editor.paint(0, add=corner, remove=np.flatnonzero(TRUE["stool"]))
    assert np.array_equal(table.mask, TRUE["table"] | corner)
    assert editor.summary == f"Took {corner.sum()} points from cabinet 1. Gave {TRUE['stool'].sum()} points to table 2."
    editor.paint(table, remove=corner)
    assert np.array_equal(editor.pick(CABINET).mask, TRUE["cabinet"])
    new = editor.paint(None, TRUE["picture"] | TRUE["table"])
    assert np.array_equal(new.mask, TRUE["picture"]) and not editor.is_reviewed(new)
    assert f"as reviewed: {TRUE['table'].sum()} points of table 0" in editor.summary
    assert editor.paint(new, TRUE["table"], take_reviewed=True).mask[TRUE["table"]].all()


def test_a_match_leaves_reviewed_points_alone():
    editor = Editor(KnownScene(JOINED))
    [match] = editor.find("the table")
    editor.rename(editor.split(0, STOOL)[0], "keyboard")
    assert np.array_equal(editor.accept(match).mask, TRUE["table"])
    assert editor.pick(STOOL).name == "keyboard" and "Left alone" in editor.summary


def test_a_click_that_misses_is_no_edit():
    editor = Editor(KnownScene())
    assert editor.refine(0, remove=[STOOL]).id == 0 and editor.result.reviewed is None and editor.undo() is None


def test_an_object_from_before_a_correction_still_stands_for_it():
    editor = Editor(KnownScene(JOINED))
    editor.refine(table := editor.pick(TABLE), remove=[STOOL])
    assert np.array_equal(editor.rename(table, "desk").mask, TRUE["table"])


def test_without_a_model_clicks_take_patches():
    editor = Editor(labelled(JOINED))
    table = editor.refine(0, remove=[STOOL])
    assert table.mask[TRUE["table"]].all() and 0 < table.mask[TRUE["stool"]].mean() < 1
    assert np.array_equal(editor.refine(table, add=[STOOL]).mask & TRUE["stool"], TRUE["stool"])
    with pytest.raises(SceneSegError, match="needs the model"):
        editor.set_classes("chair")


@pytest.mark.parametrize("source", [KnownScene, lambda: labelled(list(TRUE.items()))])
def test_search_knows_the_new_names(source):
    editor = Editor(source())
    editor.rename(1, "theremin")
    assert [item.id for item in editor.find("the theremin near the table")] == [1]
    assert [item.id for item in editor.find("the table")] == [2]
    editor.rename(0, "Chaise longue")
    assert [item.id for item in editor.find("Chaise")] == [0]
    assert 1 not in [item.id for item in editor.find("the stool")] and editor.find("") == []


def test_edits_outlive_the_model_and_the_vocabulary(tmp_path):
    Editor(KnownScene(), tmp_path).rename(1, "pouffe")
    ragged = TRUE["stool"] | (np.linalg.norm(ROOM.points - [2.6, 0.6, 0], axis=1) < 0.12)
    editor = Editor(KnownScene([("cabinet", TRUE["cabinet"]), ("table", TRUE["table"]), ("table", ragged)]), tmp_path)
    found = {item.name: item.mask for item in editor.result.objects}
    assert len(editor.result.objects) == 3 and np.array_equal(found["pouffe"], TRUE["stool"])
    assert np.array_equal(found["table"], TRUE["table"])
    editor.set_classes(["cabinet"])
    assert [item.name for item in editor.result.objects] == ["cabinet", "pouffe"]


def test_a_line_cut_short_by_a_crash_is_dropped(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    editor.rename(0, "kept")
    editor.rename(1, "torn")
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    Editor(KnownScene(), tmp_path).rename(2, "later")
    assert [item.name for item in Editor(KnownScene(), tmp_path).result.objects] == [
        "kept",
        "stool",
        "later",
        "picture",
    ]


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [(0, '{"format_version": 2}', "newer"), (0, '{"format_version": 1}', "another scan"), (1, "[]", "line 2")],
)
def test_a_strange_file_is_refused_and_left_alone(tmp_path, line, text, message):
    Editor(KnownScene(), tmp_path).accept(0)
    [path] = tmp_path.iterdir()
    lines = path.read_text().splitlines()
    assert json.loads(lines[0])["format_version"] == 1
    lines[line] = text
    path.write_text(content := "\n".join(lines) + "\n")
    with pytest.raises(SceneSegError, match=message):
        Editor(KnownScene(), tmp_path)
    assert path.read_text() == content


def test_another_scans_edits_are_kept_apart(tmp_path):
    Editor(KnownScene(), tmp_path).rename(0, "first")
    other = Editor(labelled(JOINED, Scan(ROOM.points + 1)), tmp_path)
    assert other.result.reviewed is None and "another scan" in other.notes[0]
    other.rename(0, "second")
    assert Editor(KnownScene(), tmp_path).result.objects[0].name == "first"


def test_two_programs_lose_nothing(tmp_path):
    one, two = Editor(KnownScene(JOINED[1:]), tmp_path), Editor(KnownScene(JOINED[1:]), tmp_path)
    proposals = one.pick(STOOL), two.pick(TABLE)
    one.rename(proposals[0], "first")
    two.rename(proposals[1], "second")
    assert [item.name for item in load_result(one.save()).objects] == ["cabinet", "first", "second"]
    one.delete(2)
    one.rename(one.pick(PICTURE), "third")
    with pytest.raises(SceneSegError, match="no object 2"):  # its id is not given to another
        two.rename(2, "lost")


def test_a_proposal_leaves_what_another_program_has_made_since(tmp_path):
    one, two = Editor(KnownScene(JOINED[1:]), tmp_path), Editor(KnownScene(JOINED[1:]), tmp_path)
    both = labelled(JOINED).objects[0]
    first = one.rename(one.pick(STOOL), "first")
    assert np.array_equal(two.rename(both, "second").mask, both.mask & ~first.mask)
    assert np.array_equal(two.pick(STOOL).mask, first.mask) and two.pick(STOOL).name == "first"


def test_an_edit_that_cannot_be_written_is_not_made(tmp_path, monkeypatch):
    editor = Editor(KnownScene(), tmp_path)

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SceneSegError, match="No space"):
        patch.setattr(os, "fsync", full)
        editor.rename(0, "lost")
    assert editor.result.reviewed is None
    editor.rename(1, "kept")
    assert state(Editor(KnownScene(), tmp_path)) == state(editor)


def reopen(folder):
    return Editor(load_result(folder), folder)


def test_scan_and_saved_result_share_their_edits(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    first = state(editor)
    editor.rename(0, "first")
    assert editor.unsaved and editor.save() and not editor.unsaved
    editor.rename(1, "second")
    reopened = reopen(tmp_path)
    assert state(reopened) == state(editor) and not reopened.notes
    assert (reopened.undo(), reopened.undo()) == ("rename stool to second", "rename cabinet to first")
    assert state(reopened) == state(reopen(tmp_path)) == first
    assert load_result(Editor(KnownScene(), tmp_path).save()).reviewed is None


def test_every_reader_gets_the_edits_after_the_last_save(tmp_path):
    from sceneseg.datasets import open_dataset

    editor = reopen(labelled(JOINED).save(tmp_path))
    editor.delete(1)
    editor.save()
    editor.undo()
    editor.rename(0, "workbench")
    assert [item.name for item in load_result(tmp_path).objects] == ["workbench", "cabinet"]
    [room] = open_dataset(tmp_path)
    assert {room.classes[label] for label in room.semantic[room.reviewed]} == {"workbench"}
    assert np.array_equal(room.reviewed, JOINED[0][1])


def test_a_vocabulary_is_saved_and_used_again(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    editor.set_classes(["stool"])
    assert editor.unsaved and editor.save() and not editor.unsaved
    assert [item.name for item in Editor(KnownScene(), tmp_path).result.objects] == ["stool"]


def test_the_saved_labels_stand_without_their_file_of_edits(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    editor.rename(0, "kept")
    next(editor.save().glob("edits-*")).unlink()
    assert state(reopen(tmp_path)) == state(editor)


def test_a_plain_save_loads_as_it_was_saved(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    editor.rename(0, "mine")
    assert editor.result.save(tmp_path) and state(reopen(tmp_path)) == state(editor)
    next(tmp_path.glob("edits-*")).rename(kept := tmp_path.with_name("edits"))
    labelled(JOINED).save(tmp_path, overwrite=True)
    kept.rename(editor.state.journal.path)
    with pytest.raises(SceneSegError, match="reviewed"):
        labelled(JOINED).save(tmp_path)
    assert state(reopen(labelled(JOINED).save(tmp_path, overwrite=True))) == state(Editor(labelled(JOINED)))


def relabel(cloud, rows, **values):
    columns = {name: column.copy() for name, column in read_ply(cloud).vertex.items()}
    for name, value in values.items():
        columns[f"scalar_{name}"][rows] = value
    write_ply(cloud, columns)


def test_another_programs_changes_become_an_edit(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    editor.rename(1, "pouffe")
    cloud = editor.save() / "labelled.ply"
    editor.rename(0, "later")
    before = state(editor)
    relabel(cloud, TRUE["picture"], semantic=4, instance=2)
    loaded = load_result(tmp_path)
    assert [item.name for item in loaded.objects] == ["later", "pouffe", "table"]
    assert np.array_equal(loaded.objects[2].mask, TRUE["table"] | TRUE["picture"])
    assert loaded.reviewed[TRUE["picture"]].all() and not loaded.reviewed[TRUE["table"]].any()
    editor.state.refresh()
    assert state(editor) == state(Editor(loaded)) == state(reopen(tmp_path))
    assert "labelled.ply" in editor.undo() and state(editor) == state(reopen(tmp_path)) == before
    assert state(reopen(editor.save())) == before


def test_edits_are_not_dropped_for_a_cloud_with_other_rows(tmp_path):
    editor = Editor(KnownScene(), tmp_path)
    cloud = editor.save() / "labelled.ply"
    editor.rename(0, "later")
    write_ply(cloud, {name: column[10:] for name, column in read_ply(cloud).vertex.items()})
    with pytest.raises(SceneSegError, match="has edits that it lacks"):
        load_result(tmp_path)


def test_reviews_made_elsewhere_are_kept(tmp_path):
    replace(labelled(JOINED), reviewed=TRUE["cabinet"]).save(tmp_path)
    editor = Editor(KnownScene(), tmp_path)
    editor.accept(editor.pick(STOOL))
    editor.set_classes(["stool"])
    assert np.array_equal(load_result(editor.save()).reviewed, TRUE["cabinet"] | TRUE["stool"])
    with pytest.raises(SceneSegError, match="not made here"):
        Editor(replace(labelled(JOINED), reviewed=TRUE["table"]), tmp_path).save()


def test_a_result_is_edited_in_its_saved_frame(tmp_path):
    frame = replace(IDENTITY, scale=0.37, estimated=True)
    true = labelled(JOINED)
    Result.from_labels(Scan(ROOM.points / 0.37, ROOM.colors), frame, true.classes, true.semantic, true.instance).save(
        tmp_path
    )
    editor = reopen(tmp_path)
    assert editor.result.frame.estimated
    assert np.array_equal(editor.pick(PICTURE / 0.37).indices, Editor(true).pick(PICTURE).indices)


def test_training_reads_only_what_was_reviewed_also_after_cloudcompare(tmp_path):
    from sceneseg.datasets import open_dataset

    editor = Editor(KnownScene(), tmp_path / "room")
    editor.rename(1, "pouffe")
    cloud = editor.save() / "labelled.ply"
    order = np.random.default_rng(0).permutation(len(ROOM.points))
    columns = {name: values[order] for name, values in read_ply(cloud).vertex.items()}
    columns |= {name: values.astype(np.float32) for name, values in columns.items() if name.startswith("scalar_")}
    write_ply(cloud, columns | {"x": columns["x"] + 100})
    assert read_scan(cloud).points[:, 0].min() > 99
    [room] = open_dataset(tmp_path)
    assert np.array_equal(room.reviewed, TRUE["stool"][order])
    assert {room.classes[label] for label in room.semantic[room.reviewed]} == {"pouffe"}


def test_a_meshs_faces_follow_its_vertices():
    (low, a), (high, b) = box_mesh((0, 0, 0), (1, 1, 1)), box_mesh((2, 0, 0), (3, 1, 1))
    scan, halves = Scan(np.vstack([low, high]), faces=np.vstack([a, b + 8])), np.repeat([0, 1], 8)
    editor = Editor(Result.from_labels(scan, IDENTITY, ["box"], 0 * halves, halves))
    editor.rename(1, "crate")
    assert editor.result.face_semantic.tolist() == editor.result.face_instance.tolist() == [0] * 12 + [1] * 12


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda editor: editor.rename(0, " "), "name is needed"),
        (lambda editor: editor.rename(0, "x" * 300), "longer than"),
        (lambda editor: editor.accept(99), "no object 99"),
        (lambda editor: editor.pick((1, 2)), "not a point"),
        (lambda editor: editor.pick((50, 0, 0)), "from the scan"),
        (lambda editor: editor.split(0, TABLE), "not on the cabinet"),
        (lambda editor: editor.merge(0, 0), "already"),
        (lambda editor: editor.paint(1, remove=TRUE["stool"]), "leave nothing"),
        (lambda editor: editor.paint(WALLS, remove=ROOM.instance < 0), "leave nothing"),
        (lambda editor: editor.save(), "no folder"),
    ],
)
def test_mistakes_change_nothing(edit, message):
    editor = Editor(KnownScene())
    with pytest.raises(SceneSegError, match=message):
        edit(editor)
    assert editor.result.reviewed is None and editor.undo() is None
