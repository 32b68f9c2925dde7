"""Distillation from a capture. It needs SAM's weights and takes minutes, so it runs only when it is named."""

from benchmarks.captures import FRAMES, write_capture
from benchmarks.measure import Meter
from benchmarks.workspace import Workspace


def run(workspace: Workspace, meter: Meter) -> None:
    command = "distill", write_capture(workspace), "--scan", workspace.scan_file(), "--device", workspace.device
    meter.heading(f"Distillation from {FRAMES} frames")
    for name in ("distill, 2 steps, nothing cached", "distill, 2 steps, teacher's masks cached"):
        meter.command(name, *command, "--steps", 2, "-o", workspace.new_folder() / "model")
