"""The steps that `segment`, `demo`, `find` and `click` have in common: read, analyse, answer, save, print."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sceneseg.cli.display import count, print_json, print_objects, print_rooms, progress_bars, say, say_scan
from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import SceneObject
from sceneseg.core.options import Options
from sceneseg.core.palette import class_colors
from sceneseg.core.progress import stage
from sceneseg.core.scan import Scan
from sceneseg.io.exports.tables import describe, describe_objects
from sceneseg.io.folder import PREVIEW, check_folder
from sceneseg.io.read import read_scan
from sceneseg.result import Result

if TYPE_CHECKING:
    from sceneseg.scene import Scene


def open_scene(source: Path | Scan, analysis: Options, out: Path | None = None, overwrite: bool = False) -> "Scene":
    """Read and analyse, and say what was assumed. A bad file or output folder is refused before any model loads."""
    with stage("Reading"):
        scan = source if isinstance(source, Scan) else read_scan(source)
    if out is not None:
        check_folder(out, scan.source, overwrite=overwrite)
    with stage("Analysing"):
        from sceneseg.scene import Scene

        scene = Scene(scan, analysis)
    say_scan(scan, scene.frame.assumed, scene.notes)
    return scene


def segment_one(
    source: Path | Scan, analysis: Options, classes: list[str] | None, out: Path, overwrite: bool, as_json: bool
) -> None:
    with progress_bars():
        result = open_scene(source, analysis, out, overwrite).segment(classes)
        result.save(out, overwrite=overwrite)
    if as_json:
        print_json(describe(result))
    else:
        palette = dict(zip(result.classes, class_colors(result).tolist(), strict=False))
        print_objects(result.objects, [palette.get(item.name, [128] * 3) for item in result.objects])
        print_rooms(result)
    say(f"Saved {count(len(result.objects), 'object')} in {out}. See {out / PREVIEW}")


def segment_frames(analysis: Options, classes: list[str] | None, out: Path, overwrite: bool, as_json: bool) -> None:
    from sceneseg.io.captures import fuse_capture

    if analysis.frames is None:
        raise SceneSegError("Give a scan, or a folder of posed RGB-D frames with --frames.")
    with progress_bars():
        scan = fuse_capture(analysis.frames)
    segment_one(scan, analysis, classes, out, overwrite, as_json)


def answer_prompt(
    path: Path,
    analysis: Options,
    prompt: Callable[["Scene"], list[SceneObject]],
    nothing: str,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Print the objects that `prompt` gives, or say `nothing`."""
    with progress_bars():
        scene = open_scene(path, analysis, out, overwrite)
        objects = prompt(scene)
        if out is not None:
            Result.from_objects(scene.scan, scene.frame, objects).save(out, overwrite=overwrite)
    if as_json:
        print_json(describe_objects(objects, scene.frame))
    else:
        print_objects(objects)
    if not objects:
        say(nothing)
    if out is not None:
        say(f"Saved in {out}. See {out / PREVIEW}")
