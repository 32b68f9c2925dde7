import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sceneseg.cli.options import Device
from sceneseg.cli.training import Assignments, ModelOut, Steps, training_line


def command(
    captures: Annotated[Path, Argument(metavar="CAPTURES", help="A folder of posed frames, or a folder of those.")],
    out: ModelOut,
    scan: Annotated[
        Path | None, Option(metavar="FILE", help="One capture's cloud. By default its own mesh, or its fused depth.")
    ] = None,
    teacher: Annotated[str, Option(metavar="NAME", help="sam, or ODISE's checkpoint file.")] = "sam",
    steps: Steps = None,
    assignments: Assignments = None,
    device: Device = None,
) -> None:
    """Train a 3D network on posed photos, with no labels (Diff2Scene).

    The same command resumes a run that was stopped. The defaults are the paper's, and want a GPU. On a CPU try
    --steps 600 --set network.voxel=0.04 --set network.width=0.5 --set schedule.batch=4 --set schedule.rate=0.003
    """
    from sceneseg.training.distill import distill

    with training_line() as (watch, say):
        options = {"steps": steps, "settings": assignments or (), "device": device, "watch": watch, "say": say}
        done = distill(captures, out, scan=scan, teacher=teacher, **options)  # type: ignore[arg-type]
        if os.environ.get("RANK", "0") != "0":
            return
        if done.before and done.after:
            say(
                f"Agreement with the teacher on held-out photos: cosine {done.before.cosine:.3f} at the start, "
                f"{done.after.cosine:.3f} now; IoU {done.before.iou:.3f} at the start, {done.after.iou:.3f} now."
            )
        say(f"Wrote {out}. Use it with --model {out} --frames FOLDER")
