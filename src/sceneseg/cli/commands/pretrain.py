from typing import Annotated

from typer import Option

from sceneseg.cli.options import Device
from sceneseg.cli.training import Assignments, ModelOut, Start, Steps, training_line
from sceneseg.core.errors import SceneSegError


def command(
    out: ModelOut,
    start: Start = None,
    steps: Steps = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Train for this long, whatever the steps.")] = None,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Processes that generate rooms.")] = None,
    assignments: Assignments = None,
    device: Device = None,
) -> None:
    """Train the default architecture on rooms that are generated while it learns."""
    if steps is not None and minutes is not None:
        raise SceneSegError("--steps and --minutes both set the length of the run. Give one of them.")

    from sceneseg.network.model import pick_device
    from sceneseg.training.recipe import CONTINUE, PRETRAIN, Recipe
    from sceneseg.training.settings import assign

    length = [f"schedule.{key}={value}" for key, value in (("steps", steps), ("minutes", minutes)) if value is not None]
    on_cpu = pick_device(device).type == "cpu"
    recipe = Recipe(**assign(vars(CONTINUE if start and on_cpu else PRETRAIN), [*length, *(assignments or ())]))

    from sceneseg.training.pretrain import pretrain

    with training_line() as (watch, say):
        done = pretrain(out, start=start, recipe=recipe, workers=workers, device=device, watch=watch)
        say(f"Wrote {out} after {done:,} steps. Use it with --model {out}")
