"""The commands that read a scan, each in a process of its own, as a user runs them."""

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace


def run(workspace: Workspace, meter: Meter) -> None:
    options = "--model", workspace.model, "--device", workspace.device
    meter.heading("The command line")
    meter.command("--help", "--help")
    for size in workspace.sizes:
        workspace.empty_cache()
        scan, out = workspace.scan_file(size), workspace.new_folder()
        point = ",".join((workspace.folder / f"{size}.txt").read_text().split())
        meter.command(f"{size}: segment, nothing cached", "segment", scan, "-o", out / "first", *options)
        meter.command(f"{size}: segment again", "segment", scan, "-o", out / "second", *options)
        meter.command(f"{size}: find a known name", "find", scan, "chair", *options)
        meter.command(f"{size}: find a new sentence", "find", scan, "the striped harpsichord by the window", *options)
        meter.command(f"{size}: click", "click", *options, scan, "--", point)
        meter.command(f"{size}: export", "export", out / "first", "-o", out / "labels.laz")
