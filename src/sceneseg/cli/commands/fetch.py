from pathlib import Path
from typing import Annotated

from typer import Option


def command(
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FOLDER", help="Also copy them here, for another machine.")
    ] = None,
) -> None:
    """Download the models that segment, find and view use, for a machine that will be offline."""
    import shutil

    from sceneseg.cli.display import progress_bars, say
    from sceneseg.io.writing import staging
    from sceneseg.pipeline.downloads import default_models

    with progress_bars():
        folders = default_models()
    if out is None:
        say(f"This machine now has {', '.join(folders)}, and needs no network.")
        return
    with staging(out) as draft:
        for name, folder in folders.items():
            if not (out / name).exists():
                shutil.copytree(folder, draft / name)
                (out / name).parent.mkdir(exist_ok=True)
                (draft / name).replace(out / name)
    say(f"Copy {out} to the other machine, and set SCENESEG_MODELS to it there.")
