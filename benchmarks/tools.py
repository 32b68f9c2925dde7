"""The commands that make their own input or work on a data set."""

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace


def run(workspace: Workspace, meter: Meter) -> None:
    out, device = workspace.new_folder(), ("--device", workspace.device)
    options, rooms = ("--model", workspace.model, *device), out / "rooms"
    meter.heading("Other commands")
    meter.command("demo", "demo", "-o", out / "demo", *options)
    meter.command("synthesize 2 rooms", "synthesize", "-o", rooms, "--rooms", 2)
    meter.command("evaluate 1 room, five tasks", "evaluate", rooms, "--rooms", 1, *options)
    meter.command(
        "train 3 steps", "train", rooms, "-o", out / "model", "--steps", 3, "--from", workspace.model, *device
    )
