from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sceneseg.cli.options import Classes, Json, Overwrite, parse_classes, with_analysis
from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import Options


@with_analysis
def command(
    analysis: Options,
    out: Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where the results go.")],
    scans: Annotated[
        list[Path] | None, Argument(metavar="[SCAN]...", help="Scans, captures, or folders to search for them.")
    ] = None,
    classes: Classes = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    ray: Annotated[
        str | None, Option(metavar="[ADDRESS]", help="Share the scans among Ray workers, here or on a cluster.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="How many scans Ray works on at once.")] = None,
) -> None:
    """Label every point of a scan and list its objects.

    One scan is saved in the output folder itself. Several, or a folder of them, get a subfolder each, and a rerun
    skips those that are finished. With --frames and no scan, the depth images are fused into one.
    """
    from sceneseg.cli.batch import is_one_scan, plan_jobs

    names = parse_classes(classes)
    if workers is not None and ray is None:
        raise SceneSegError("--workers counts Ray's workers. Add --ray.")
    if not scans:
        from sceneseg.cli.answers import segment_frames

        if ray is not None:
            raise SceneSegError("--ray shares out scans. Give some, or leave it out.")
        segment_frames(analysis, names, out, overwrite, as_json)
    elif len(scans) == 1 and ray is None and is_one_scan(scans[0]):
        from sceneseg.cli.answers import segment_one

        segment_one(scans[0], analysis, names, out, overwrite, as_json)
    else:
        from sceneseg.cli.batches import segment_many

        segment_many(plan_jobs(scans, out, analysis, names, overwrite), ray, workers, as_json)
