from pathlib import Path
from typing import Annotated

from typer import Option

from sceneseg.cli.data import Data, DataClasses, open_data
from sceneseg.cli.options import Json, with_analysis
from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import Options


@with_analysis
def command(
    analysis: Options,
    data: Data,
    tasks: Annotated[
        str | None,
        Option(metavar="NAMES", help="Between commas. By default: semantic, instance, panoptic, click and refer."),
    ] = None,
    classes: DataClasses = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val, test or all. By default val, or all if there is none.")
    ] = None,
    rooms: Annotated[int | None, Option(min=1, metavar="N", help="Score only N rooms, spread over the split.")] = None,
    submission: Annotated[Path | None, Option(metavar="FOLDER", help="Write the ScanNet benchmark's files.")] = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rooms.

    Further tasks are refine (IoU@k and NoC), click-distance, ground (Nr3D, among K candidates), ablation (of a
    distilled model), and open-vocabulary, open-vocabulary-crops and open-vocabulary-both (Open3DIS's stages). With
    --frames, each room's photos are in a folder of its name.
    """
    from sceneseg.cli.display import count, print_json, progress_bars, say
    from sceneseg.cli.scores import print_report

    if analysis.superpoints:
        raise SceneSegError("--superpoints belongs to one scan. A data set keeps its own in super_points/.")
    dataset = open_data(data, classes)
    split = split or ("val" if len(dataset.split("val")) else "all")
    if not len(chosen := dataset.split(split).spread(rooms)):
        raise SceneSegError(f"{data} has no rooms in the split {split}. Give --split all, or list them in {split}.txt.")
    say(f"Evaluating on {count(len(chosen), 'room')} (split: {split}).")

    from sceneseg.evaluation.run import DEFAULT_TASKS, evaluate

    names = DEFAULT_TASKS if tasks is None else [name.strip() for name in tasks.split(",") if name.strip()]
    options: dict = vars(analysis) | {"level": None if analysis.level else False}
    options["frames"] = analysis.frames and Path(analysis.frames)
    with progress_bars():
        report = evaluate(chosen, names, submission=submission, **options).as_json()
    (print_json if as_json else print_report)(report)
    if submission:
        say(f"Wrote the benchmark's files to {submission}.")
