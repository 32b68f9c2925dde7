"""Runs that are shared between processes, or killed."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from tiny_image_model import write_image_model

from sceneseg.training.state import STATE

HERE = Path(__file__).parent
LIMIT = 600  # seconds


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    text_encoder = write_image_model(tmp_path_factory.mktemp("clip"), "clip")

    @contextmanager
    def start(folder, *settings, **variables):
        paths = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"} | variables
        command = [sys.executable, HERE / "run_boxes.py", folder, text_encoder, *settings]
        with subprocess.Popen(command, env=environment) as process:
            try:
                yield process
            finally:
                process.kill()

    return start


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_give_the_gradients_of_one_with_the_joined_batch(running, tmp_path):
    # After one step, AdamW's first moment is a tenth of the gradient.
    settings = "schedule.steps=1", "schedule.clip=1e9"
    with running(tmp_path / "one", "schedule.batch=4", *settings) as alone:
        assert alone.wait(LIMIT) == 0
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    first, second = (
        running(tmp_path / "two", "schedule.batch=2", *settings, RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"
    )
    with first as main, second as other:
        assert (main.wait(LIMIT), other.wait(LIMIT)) == (0, 0)

    one, two = (torch.load(tmp_path / name / STATE) for name in ("one", "two"))
    ours, theirs = ({k: v["exp_avg"] for k, v in run["optimizer"]["state"].items()} for run in (one, two))
    largest = max(gradient.abs().max() for gradient in ours.values())
    assert largest > 0.01
    torch.testing.assert_close(theirs, ours, rtol=1e-3, atol=1e-4 * largest)
    statistics = [name for name in one["objective"] if "running_" in name]
    torch.testing.assert_close(*({name: run["objective"][name] for name in statistics} for run in (one, two)))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_weights(running, tmp_path):
    settings = "schedule.steps=24", "schedule.batch=1", "schedule.rate=1e-3", "schedule.save_seconds=0.1"
    with running(tmp_path / "whole", *settings) as unbroken:
        assert unbroken.wait(LIMIT) == 0

    def saved_step():
        path = tmp_path / "killed" / STATE
        return torch.load(path)["state"]["step"] if path.with_name("model.safetensors").exists() else 0

    with running(tmp_path / "killed", *settings) as victim:
        deadline = time.monotonic() + LIMIT
        while not saved_step() and victim.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        victim.send_signal(signal.SIGKILL)
        assert victim.wait() == -signal.SIGKILL
    assert 0 < saved_step() < 24
    with running(tmp_path / "killed", *settings) as resumed:
        assert resumed.wait(LIMIT) == 0
    whole, killed = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "killed"))
    assert whole == killed
