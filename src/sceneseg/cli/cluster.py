"""Running a batch on Ray. A cluster that we start listens on loopback only."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from ipaddress import ip_address
from types import ModuleType
from typing import Any

from sceneseg.cli.batch import Job, Outcome, failure, run_job
from sceneseg.core.errors import SceneSegError, require
from sceneseg.core.parallel import thread_count

_RETRIES = 3  # for a job whose worker dies
_OBJECT_STORE = 100 << 20  # bytes; only paths pass through it
_CORES_EACH = 4  # by default


def run_on_ray(
    jobs: Sequence[Job], address: str, workers: int | None, work: Callable[[Job], Outcome] = run_job
) -> Iterator[Outcome]:
    """Outcomes in the order in which they end. Every node must see the scans and the output under the same paths."""
    # Ray reads both as it is imported. The first keeps it off the network, on every system.
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = require("ray", "ray")
    threads = _CORES_EACH
    if address == "local":
        workers = min(workers or max(thread_count() // _CORES_EACH, min(thread_count(), 2)), len(jobs))
        threads = max(thread_count() // workers, 1)
    if started := not ray.is_initialized():
        _connect(ray, address, threads * (workers or 1))
    try:
        threads = int(max(min(threads, *(node["Resources"].get("CPU", threads) for node in ray.nodes())), 1))
        on_gpu = ray.cluster_resources().get("GPU", 0) > 0 and jobs[0].analysis.device != "cpu"
        # Workers outlive their tasks, so each loads the models once.
        options = {"num_cpus": threads, "num_gpus": int(on_gpu), "max_retries": _RETRIES, "max_calls": 0}
        yield from _share_out(ray, ray.remote(**options)(work), jobs, workers or len(jobs))
    finally:
        if started:
            ray.shutdown()


def _connect(ray: ModuleType, address: str, cores: int) -> None:
    options: dict[str, Any] = {"address": address, "logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        _check_loopback(ray)
        options |= {"num_cpus": cores, "include_dashboard": False, "object_store_memory": _OBJECT_STORE}
    try:
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if host:  # Ray itself would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(**options)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise SceneSegError(
            f"--ray: cannot use the cluster at {address}: {error}. Check the address, or give none to work here."
        ) from error


def _check_loopback(ray: ModuleType) -> None:
    """The environment variable comes too late if the caller has imported Ray already."""
    if not ip_address(ray.util.get_node_ip_address()).is_loopback:
        raise SceneSegError(
            "--ray: Ray would listen on the network. Do not import it first, or start it yourself and give its address."
        )


def _share_out(ray: ModuleType, task: Any, jobs: Sequence[Job], at_once: int) -> Iterator[Outcome]:
    waiting = list(reversed(jobs))
    running: dict[Any, Job] = {}
    while waiting or running:
        while waiting and len(running) < at_once:
            job = waiting.pop()
            paths = {"scan": job.scan.absolute(), "folder": job.folder.absolute()}
            running[task.remote(replace(job, analysis=job.analysis.absolute(), **paths))] = job  # type: ignore[arg-type]
        [ended], _ = ray.wait(list(running))
        job = running.pop(ended)
        try:
            outcome = ray.get(ended)
        except ray.exceptions.RayTaskError as error:
            yield failure(job, f"{job.scan}: its worker could not run sceneseg: {error.cause}")
        except ray.exceptions.RayError as error:
            yield failure(job, f"{job.scan}: its worker died each time ({type(error).__name__}). Try fewer --workers.")
        else:
            folder = job.folder.parent / os.path.relpath(outcome.folder, job.folder.absolute().parent)
            yield replace(outcome, scan=str(job.scan), folder=os.path.normpath(folder))
