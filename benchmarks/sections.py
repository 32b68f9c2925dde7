"""What runs in the benchmark's child processes. Each section is a module with a function `run`."""

import platform
from importlib import import_module

from benchmarks.measure import UNIT_OPERATIONS, Meter, measure_unit
from benchmarks.workspace import Workspace

SECTIONS = ("network", "stages", "api", "commands", "viewer", "captures", "training", "tools")
SLOW_SECTIONS = ("files", "distill")


def set_up(workspace: Workspace) -> float:
    """Make the inputs, describe the machine and return the unit, in seconds."""
    import torch

    from benchmarks.inputs import prepare

    unit = measure_unit(workspace.device)
    card = f", {torch.cuda.get_device_name(workspace.device)}" if workspace.device.startswith("cuda") else ""
    print(
        f"{platform.system()} {platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, "
        f"{torch.get_num_threads()} threads{card}; torch {torch.__version__}\n"
        f"One unit, a float32 product of two 2048-square matrices: {unit * 1000:.2f} ms "
        f"({UNIT_OPERATIONS / unit / 1e9:,.0f} GFLOP/s)",
        flush=True,
    )
    prepare(workspace)
    return unit


def run_section(name: str, workspace: Workspace, unit: float, repeats: int) -> None:
    import_module(f"benchmarks.{name}").run(workspace, Meter(workspace.device, unit, repeats))
