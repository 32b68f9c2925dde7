"""The pretrained models that the default segmenter may need."""

from pathlib import Path

from sceneseg.pipeline.language.sentence_model import SENTENCE_MODEL, SentenceModel
from sceneseg.pipeline.proposals.salient import PROPOSAL_SAM
from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL, find_checkpoint
from sceneseg.vision.pretrained import locate


def default_models() -> dict[str, Path]:
    """The folder of each, by its name on Hugging Face. Those that are missing are downloaded."""
    return {
        DEFAULT_IMAGE_MODEL: find_checkpoint(DEFAULT_IMAGE_MODEL).folder,
        SENTENCE_MODEL: SentenceModel(SENTENCE_MODEL).folder,
        PROPOSAL_SAM: locate(PROPOSAL_SAM),
    }
