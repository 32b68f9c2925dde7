"""The network's text query."""

import numpy as np
import torch

from sceneseg.errors import SceneSegError
from sceneseg.tasks.encoding import Encoded


@torch.no_grad()
def refer(encoded: Encoded, embedding: np.ndarray) -> np.ndarray:
    """float32 [M]: how likely each superpoint is to be what a sentence, embedded by the model's text encoder, means."""
    model = encoded.model
    if not model.config.architecture.prompts:
        raise SceneSegError("This model has no text query.")
    sentence = torch.tensor(embedding, dtype=torch.float32, device=model.device)[None, None]
    [answer] = model.network.decoder(encoded.memory, model.network.text_queries(sentence))
    return answer.masks[0, 0].sigmoid().cpu().numpy()
