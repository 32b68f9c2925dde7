"""The sentence model, against the transformers library."""

import numpy as np
import pytest
import torch

from sceneseg import SceneSegError
from sceneseg.pipeline.language.sentence_model import SentenceModel, load_sentence_model, split_words


def test_it_embeds_as_transformers_does():
    from transformers import AutoTokenizer, BertModel

    model, text = load_sentence_model(), "Where's the Kühlschrank? I can't see it."
    ids = torch.tensor([AutoTokenizer.from_pretrained(model.folder)(text)["input_ids"]])
    with torch.inference_mode():
        expected = BertModel.from_pretrained(model.folder)(ids).last_hidden_state.mean(1)[0].numpy()
    np.testing.assert_allclose(model.embed([text, "a bed"])[0], expected / np.linalg.norm(expected), atol=1e-4)


def test_every_word_gets_features_however_long_the_text():
    words = split_words("ꙮ\u200b " + "xqzj" * 200 + " the half-open door" * 100)
    [features] = load_sentence_model().word_features([words], [1, 2])
    assert features.shape == (len(words), 768) and np.isfinite(features).all()


def test_a_folder_without_the_model_is_named(tmp_path):
    with pytest.raises(SceneSegError, match=tmp_path.name):
        SentenceModel(str(tmp_path)).embed(["a bed"])
