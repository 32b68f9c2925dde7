"""Rebuild the package's table of prompt embeddings, which spares a first run the text tower.

Run it after changing the prompts or priors.csv: python scripts/embed_vocabulary.py
"""

import numpy as np

from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL
from sceneseg.vision.encoder import SHIPPED_TEXTS, TABLE_VERSION, load_encoder, text_key
from sceneseg.vision.priors import concepts
from sceneseg.vision.prompts import prompts


def main() -> None:
    encoder = load_encoder(DEFAULT_IMAGE_MODEL)
    texts = [prompt for name in concepts() for prompt in prompts(name)]
    np.savez_compressed(
        SHIPPED_TEXTS,
        version=TABLE_VERSION,
        model=encoder.checkpoint.fingerprint,
        keys=np.array([text_key(text) for text in texts]),
        embeddings=np.concatenate([encoder.text_tower.embed(prompts(name)) for name in concepts()]).astype(np.float16),
    )
    print(f"Wrote {len(texts)} embeddings to {SHIPPED_TEXTS}")


if __name__ == "__main__":
    main()
