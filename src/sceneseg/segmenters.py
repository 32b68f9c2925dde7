"""Which segmenter a model needs."""

from sceneseg.core.options import Options
from sceneseg.network.model import KIND, Model, load_model, model_folder, read_kind
from sceneseg.papers.uniseg3d.segmenter import UniSeg3DSegmenter
from sceneseg.pipeline.default import DefaultSegmenter
from sceneseg.pipeline.segmenter import Segmenter

_BY_INFERENCE = {"default": DefaultSegmenter, "paper": UniSeg3DSegmenter}


def load_segmenter(options: Options) -> Segmenter:
    """A new segmenter for `options.model`, which is a folder or a loaded model. Weights are shared between calls."""
    model = options.model
    if not isinstance(model, Model):
        folder = model_folder(model)
        if read_kind(folder) != KIND:
            from sceneseg.papers.diff2scene.segmenter import Diff2SceneSegmenter

            return Diff2SceneSegmenter(folder, options)
        model = load_model(folder, options.device)
    return _BY_INFERENCE[model.config.inference](model, options)
