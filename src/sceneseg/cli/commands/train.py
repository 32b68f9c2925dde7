import os
from pathlib import Path
from typing import Annotated

from typer import Option

from sceneseg.cli.data import Data, DataClasses, open_data
from sceneseg.cli.options import Device
from sceneseg.cli.training import Assignments, ModelOut, Start, Steps, Tokenizer, training_line


def command(
    data: Data,
    out: ModelOut,
    steps: Steps = None,
    start: Start = None,
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME", help="teach (the default), fine-tune (with --steps or --set), paper or paper-second-stage."
        ),
    ] = None,
    classes: DataClasses = None,
    assignments: Assignments = None,
    backbone: Annotated[Path | None, Option(metavar="FILE", help="SSTNet's checkpoint, for --recipe paper.")] = None,
    text_encoder: Annotated[
        str | None,
        Option(metavar="NAME", help="For --recipe paper: OpenCLIP's weights, or a CLIP or SigLIP name or folder."),
    ] = None,
    tokenizer: Tokenizer = None,
    frames: Annotated[
        Path | None, Option(metavar="FOLDER", help="A folder of posed photos for each room, for pseudo masks.")
    ] = None,
    device: Device = None,
) -> None:
    """Train a model on labelled rooms. By default, add their classes to the default model, which keeps its others.

    The other recipes train the whole network. The same command resumes such a run if it was stopped.
    For several GPUs, start it with `accelerate launch --no_python sceneseg train ...`.
    """
    first = os.environ.get("RANK", "0") == "0"
    dataset = open_data(data, classes, quiet=not first)

    from sceneseg.training.start import Origin
    from sceneseg.training.train import train

    with training_line() as (watch, say):
        origin, changes = Origin(start, backbone, text_encoder, tokenizer), assignments or ()
        train(
            dataset,
            out,
            recipe,
            origin,
            steps=steps,
            settings=changes,
            frames=frames,
            device=device,
            watch=watch,
            say=say,
        )
