"""Time sceneseg beside its baselines. Close other programs first: a busy core makes the figures meaningless."""

import argparse
import os
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.sections import SECTIONS, SLOW_SECTIONS, run_section, set_up
from benchmarks.workspace import SIZES, Workspace


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    """So that no section inherits another's memory, imports or loaded models."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"by default {', '.join(SECTIONS)}; also {', '.join(SLOW_SECTIONS)}",
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--scan", type=Path, help="a room in metres, in place of the generated one")
    parser.add_argument("--mesh", type=Path, help="for mesh superpoints, in place of the generated one")
    parser.add_argument("--model", default="default", help="a model folder, in place of the default model")
    parser.add_argument("--paper-model", type=Path, help="an imported checkpoint, in place of random weights")
    parser.add_argument("--random-image-model", action="store_true", help="random weights of SigLIP's shape")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3, help="timed calls, after a warm-up, of repeatable work")
    options = vars(parser.parse_args())
    sections, repeats = options.pop("sections") or SECTIONS, max(1, options.pop("repeats"))
    if unknown := set(sections) - {*SECTIONS, *SLOW_SECTIONS}:
        parser.error(f"no section is called {', '.join(unknown)}")
    for path in (options[name] for name in ("scan", "mesh", "paper_model")):
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    with tempfile.TemporaryDirectory(prefix="sceneseg-benchmarks-") as folder:
        workspace = Workspace(Path(folder), **options)
        workspace.empty_cache()
        if workspace.random_image_model:
            os.environ["SCENESEG_IMAGE_MODEL"] = str(workspace.image_model_folder)
        unit = in_new_process(set_up, workspace)
        failed = []
        for section in sections:
            workspace.empty_cache()
            try:
                in_new_process(run_section, section, workspace, unit, repeats)
            except Exception:  # the other sections are still worth having
                traceback.print_exc()
                failed.append(section)
    if failed:
        raise SystemExit(f"These sections failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
