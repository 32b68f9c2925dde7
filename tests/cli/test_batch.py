import json
import os
import signal
import socket
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from captured import shots, write_flat
from labelled_rooms import true_result
from tiny_image_model import write_image_model

from sceneseg import SceneSegError
from sceneseg.cli.batch import plan_jobs, run_job, run_jobs
from sceneseg.cli.cluster import run_on_ray
from sceneseg.core.options import Options
from sceneseg.io.folder import FILES

# Ray is not imported here: the variable that keeps it on loopback must be set first.
needs_ray = pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")
CLASSES = ["wall", "floor", "table"]


@pytest.mark.parametrize(
    "expected",
    [
        {"x/a.ply": "a", "y/b.las": "b"},
        {"x/1/scan.ply": "1/scan", "x/2/scan.ply": "2/scan", "x/other.ply": "other"},
        {"x/1/scan.ply": "x/1/scan", "y/1/scan.ply": "y/1/scan"},
        {"x/a.ply": "a_ply", "x/a.las": "a_las"},
        {"x/Scan.ply": "x/Scan", "y/scan.ply": "y/scan"},
    ],
)
def test_results_are_named_as_shortly_as_tells_them_apart(expected):
    jobs = plan_jobs([Path(name) for name in [*expected, *expected]], Path(), Options())
    assert {job.scan.as_posix(): job.folder.as_posix() for job in jobs} == expected


def test_names_that_differ_only_in_case_share_no_folder():
    jobs = plan_jobs([Path(name) for name in ("a.ply", "A.ply", "a_ply.las")], Path("out"), Options())
    assert len({str(job.folder).casefold() for job in jobs}) == 3


def test_a_folder_is_searched_for_scans_only(tmp_path):
    texts = {"sub/b.txt": "1 2 3\n" * 50, "sub/pose.txt": "1 0 0 0\n" * 4, "README.txt": "Rooms", "photo.jpg": ""}
    for name, text in (texts | dict.fromkeys(["a.PLY", "._a.ply", ".git/c.ply"], "")).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    true_result().save(tmp_path / "out/a")
    assert [job.folder.as_posix() for job in plan_jobs([tmp_path], Path(), Options())] == ["a", "sub/b"]
    with pytest.raises(SceneSegError, match="no scans"):
        plan_jobs([tmp_path / "out"], Path(), Options())


def test_a_batch_carries_on_and_redoes_only_what_changed(run, write_room):
    def statuses(*words):
        ran = run("segment", "scans", "-o", "out", "--json", "--classes", ",".join(CLASSES), *words)
        return [entry["status"] for entry in json.loads(ran.out)["scans"]], ran

    write_room("scans/b.npy")
    Path("scans/a.ply").write_text("ply\n")
    first, ran = statuses()
    assert first == ["failed", "done"] and ran.failed
    assert "a.ply: the file is truncated" in ran.err.splitlines()[-2] and not Path("out/a").exists()
    Path("scans/a.ply").unlink()
    assert statuses()[0] == ["skipped"] and not statuses()[1].failed
    write_room("scans/b.npy", seed=1)
    assert statuses()[0] == ["done"]
    Path("out/b/preview.png").unlink()
    assert statuses()[0] == ["done"]
    Path("out/b/objects.csv").write_text("my notes\n")
    assert statuses()[0] == ["skipped"]
    assert statuses("--no-level")[0] == ["failed"] and Path("out/b/objects.csv").read_text() == "my notes\n"
    assert statuses("--no-level", "--overwrite")[0] == ["done"]
    assert statuses("--no-level", "--classes", "lamp")[0] == ["done"]


def test_other_weights_redo_the_work_and_moved_ones_do_not(analysis, write_room, tmp_path):
    from sceneseg.network.model import read_model, save_model

    write_room("scans/a.npy")
    [job] = plan_jobs([tmp_path / "scans"], tmp_path / "out", analysis, CLASSES)
    assert run_job(job).status == "done"
    model, moved = read_model(analysis.model), replace(job, analysis=replace(analysis, model=str(tmp_path / "model")))
    save_model(model, tmp_path / "model")
    assert run_job(moved).status == "skipped"
    next(model.network.parameters()).data += 0.01
    save_model(model, tmp_path / "model")
    assert run_job(moved).status == "done"


def test_a_later_batch_does_not_take_another_scans_folder(analysis, write_room, tmp_path):
    def batch(folder):
        [outcome] = run_jobs(plan_jobs([tmp_path / folder], tmp_path / "out", analysis, CLASSES))
        return outcome

    write_room("monday/scan.npy"), write_room("tuesday/scan.npy", seed=1)
    monday, tuesday = batch("monday"), batch("tuesday")
    assert monday.folder != tuesday.folder and tuesday.status == "done"
    assert [batch("monday").status, batch("tuesday").status] == ["skipped"] * 2


@pytest.mark.parametrize(
    ("words", "address"),
    [("--ray a.npy", "local"), ("a.npy --ray", "local"), ("a.npy --ray 127.0.0.1:6379", "127.0.0.1:6379")],
)
def test_ray_takes_an_address_or_none(words, address, run, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "sceneseg.cli.batches.run_on_ray", lambda jobs, **rest: seen.append((jobs[0].scan.name, *rest.values())) or []
    )
    run("segment", "-o", "out", *words.split())
    assert seen == [("a.npy", address, None)]


@needs_ray
def test_two_ray_workers_give_the_serial_results_though_one_is_killed(analysis, write_room, tmp_path, monkeypatch):
    for seed in range(3):
        write_room(f"scans/{seed}.npy", seed)
    (tmp_path / "scans/bad.ply").write_text("ply\n")
    monkeypatch.setenv("SCENESEG_CACHE", str(tmp_path / "serial-cache"))
    serial = list(run_jobs(plan_jobs([tmp_path / "scans"], tmp_path / "serial", analysis, CLASSES)))
    assert [outcome.status for outcome in serial] == ["done"] * 3 + ["failed"]

    def work(job):
        """The worker that first gets scan 1 dies while saving it."""
        import ray

        (tmp_path / f"worker-{os.getpid()}").write_text(ray.util.get_node_ip_address())
        if job.scan.stem == "1" and not (job.folder / ".partial-0").exists():
            (job.folder / ".partial-0").mkdir(parents=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return run_job(job)

    monkeypatch.setenv("SCENESEG_CACHE", str(tmp_path / "ray-cache"))
    shared = run_on_ray(plan_jobs([tmp_path / "scans"], tmp_path / "ray", analysis, CLASSES), "local", 2, work)
    assert {(o.scan, o.status, o.message) for o in shared} == {(o.scan, o.status, o.message) for o in serial}
    addresses = [path.read_text() for path in tmp_path.glob("worker-*")]
    assert len(addresses) >= 2 and set(addresses) == {"127.0.0.1"}
    for seed in "012":
        assert sorted(path.name for path in (tmp_path / "ray" / seed).iterdir()) == sorted(FILES)
        for name in FILES:
            assert (tmp_path / "ray" / seed / name).read_bytes() == (tmp_path / "serial" / seed / name).read_bytes()


@needs_ray
def test_a_cluster_that_does_not_answer_is_named(analysis, tmp_path):
    with socket.socket() as ours:  # bound but not listening, so that it refuses
        ours.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*ours.getsockname())
        with pytest.raises(SceneSegError, match=address):
            list(
                run_jobs(
                    plan_jobs([tmp_path / "a.ply"], tmp_path, analysis), partial(run_on_ray, address=address, workers=1)
                )
            )


def test_another_image_model_in_the_environment_redoes_the_work(analysis, write_room, tmp_path, monkeypatch):
    write_room("scans/a.npy")
    [job] = plan_jobs([tmp_path / "scans"], tmp_path / "out", replace(analysis, image_model=None), CLASSES)
    monkeypatch.setenv("SCENESEG_IMAGE_MODEL", analysis.image_model)
    assert [run_job(job).status, run_job(job).status] == ["done", "skipped"]
    monkeypatch.setenv("SCENESEG_IMAGE_MODEL", str(write_image_model(tmp_path / "other", seed=1)))
    assert run_job(job).status == "done"


@pytest.mark.parametrize("size", [0, 300])
def test_a_result_that_was_cut_short_is_not_up_to_date(analysis, write_room, tmp_path, size):
    write_room("scans/a.npy")
    [job] = plan_jobs([tmp_path / "scans"], tmp_path / "out", analysis, CLASSES)
    run_job(job)
    os.truncate(job.folder / "labelled.ply", size)
    assert run_job(job).status != "skipped"


def test_exported_tables_are_no_scans(write_room, tmp_path):
    write_room("scans/a.npy")
    table = true_result().export(tmp_path / "scans/objects of a.csv")
    (tmp_path / "scans/resaved.csv").write_text(table.read_text().replace(",", ";"), "utf-8-sig")
    (tmp_path / "scans/unicode.txt").write_text(table.read_text().replace(",", "\t") * 20, "utf-16")
    replace(true_result(), objects=[]).export(tmp_path / "scans/embeddings.npz")
    assert [job.scan.name for job in plan_jobs([tmp_path / "scans"], tmp_path / "out", Options())] == ["a.npy"]


def test_a_capture_is_one_scan(tmp_path):
    (tmp_path / "site/kitchen").mkdir(parents=True)
    capture = write_flat(tmp_path / "site/kitchen", shots())
    [alone] = plan_jobs([capture], Path("out"), Options())
    [found] = plan_jobs([tmp_path / "site"], Path("out"), Options())
    assert (alone.scan, alone.folder, found.scan, found.folder) == (capture, Path("out"), capture, Path("out/kitchen"))
