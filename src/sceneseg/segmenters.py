"""Which segmenter a model needs. The papers' own are imported only for their models."""

from os import PathLike

from sceneseg.core.options import Options
from sceneseg.network.folder import KIND, model_folder, read_kind
from sceneseg.network.stored import StoredModel
from sceneseg.pipeline.default import DefaultSegmenter
from sceneseg.pipeline.segmenter import Segmenter


def load_segmenter(options: Options) -> Segmenter:
    """A new segmenter for `options.model`, which is a folder or a loaded model. Weights are shared between calls."""
    source = options.model
    if source is None or isinstance(source, str | PathLike):
        folder = model_folder(source)
        if read_kind(folder) != KIND:
            from sceneseg.papers.diff2scene.segmenter import Diff2SceneSegmenter

            return Diff2SceneSegmenter(folder, options)
        source = StoredModel(folder, options.device)
    if source.config.inference == "paper":
        from sceneseg.papers.uniseg3d.segmenter import UniSeg3DSegmenter

        return UniSeg3DSegmenter(source, options)
    return DefaultSegmenter(source, options)
