"""The commands that read a scan, each in a process of its own, as a user runs them."""

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace


def run(workspace: Workspace, meter: Meter) -> None:
    options = "--model", workspace.model, "--device", workspace.device
    meter.heading("The command line")
    meter.command("--help", "--help", note="target: 300 ms")
    for size in workspace.sizes:
        workspace.empty_cache()
        scan, out = workspace.scan_file(size), workspace.new_folder()
        point = ",".join((workspace.folder / f"{size}.txt").read_text().split())
        again = "target: 5,000 ms" * (size == "usual")
        meter.command(f"{size}: segment, nothing cached", "segment", scan, "-o", out / "first", *options)
        meter.command(f"{size}: segment again", "segment", scan, "-o", out / "second", *options, note=again)
        meter.command(f"{size}: find", "find", scan, "the striped harpsichord by the window", *options, note=again)
        meter.command(f"{size}: click", "click", *options, scan, "--", point, note=again)
        meter.command(f"{size}: export", "export", out / "first", "-o", out / "labels.laz")
