from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sceneseg.cli.training import ModelOut, Tokenizer


def command(
    checkpoint: Annotated[Path, Argument(metavar="FILE", help="UniSeg3D's or OneFormer3D's ScanNet checkpoint.")],
    out: ModelOut,
    class_table: Annotated[
        Path | None, Option(metavar="FILE", help="UniSeg3D's scannet_cls_embedding.pth. Without it, one is rebuilt.")
    ] = None,
    text_encoder: Annotated[
        Path | None, Option(metavar="FILE", help="OpenCLIP's weights, if the checkpoint has no text tower.")
    ] = None,
    tokenizer: Tokenizer = None,
) -> None:
    """Turn a released checkpoint into a model. No code in the file is run."""
    from sceneseg.cli.display import progress_bars, say
    from sceneseg.papers.uniseg3d.importing import import_checkpoint

    with progress_bars():
        config, notes = import_checkpoint(
            checkpoint, out, class_table=class_table, text_encoder=text_encoder, tokenizer=tokenizer
        )
    for note in notes:
        say(f"note: {note}")
    say(f"Trained on {config.training_data}. {config.licence}.")
    say(f"Wrote {out}. Use it with --model {out}")
