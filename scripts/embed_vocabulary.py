"""Rebuild the package's embeddings of the known names, which spare a run the text tower.

Run it after changing the prompts or the known names: python scripts/embed_vocabulary.py
"""

import numpy as np

from sceneseg.core.vocabulary import KNOWN
from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL
from sceneseg.vision.encoder import load_encoder
from sceneseg.vision.prompts import SHIPPED_NAMES, embed_prompts


def main() -> None:
    encoder = load_encoder(DEFAULT_IMAGE_MODEL)
    embeddings = embed_prompts(encoder, KNOWN).astype(np.float16)
    np.savez_compressed(SHIPPED_NAMES, model=encoder.checkpoint.fingerprint, names=KNOWN, embeddings=embeddings)
    print(f"Wrote {len(KNOWN)} embeddings to {SHIPPED_NAMES}")


if __name__ == "__main__":
    main()
