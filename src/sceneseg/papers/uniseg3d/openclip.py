"""OpenCLIP's text tower, rewritten as a folder that transformers' `CLIPTextModelWithProjection` loads."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from sceneseg.core.errors import SceneSegError
from sceneseg.io.checks import library, reading
from sceneseg.vision.pretrained import locate

PAPER_TOWER = "laion/CLIP-convnext_large_d_320.laion2B-s29B-b131K-ft-soup"
WEIGHTS_FILE = "open_clip_pytorch_model.bin"
TOKENIZER_MODEL = "openai/clip-vit-base-patch32"  # every CLIP has the same tokenizer
_HEAD_WIDTH = 64

# From OpenCLIP's names, and from those under which UniSeg3D saves the same tensors.
_RENAMES = [
    (r"^(text_)?token_embedding\.weight$", "text_model.embeddings.token_embedding.weight"),
    (r"^(positional_embedding|text_pe)$", "text_model.embeddings.position_embedding.weight"),
    (r"^(text_)?ln_final\.", "text_model.final_layer_norm."),
    (r"^(text_)?transformer\.resblocks\.", "text_model.encoder.layers."),
    (r"\.ln_([12])\.", r".layer_norm\1."),
    (r"\.attn\.", ".self_attn."),
    (r"\.c_fc\.", ".fc1."),
    (r"\.c_proj\.", ".fc2."),
]
_LAYER_TENSORS = 16


def download(repository: str, file: str, option: str) -> Path:
    return locate(repository, [file], [file], f"fetch its {file} on another machine and give it as {option}") / file


def read_tokenizer(source: Path | None) -> Tokenizer:
    """From a tokenizer.json or a folder with one; by default CLIP's own, from Hugging Face."""
    path = source or download(TOKENIZER_MODEL, "tokenizer.json", "--tokenizer")
    path = path / "tokenizer.json" if path.is_dir() else path
    with reading(path):
        content = path.read_bytes()
        with library("a tokenizer.json"):
            return Tokenizer.from_buffer(content)


def convert_tower(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The text tower's tensors under transformers' names. Anything else is left out."""
    tower = {}
    for name, array in arrays.items():
        name = name.removeprefix("text.")
        if name in ("text_projection", "text_proj"):
            tower["text_projection.weight"] = array.T
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        if packed := re.fullmatch(r"(text_model\..*)in_proj_(weight|bias)", name):
            parts = zip("qkv", np.array_split(array, 3), strict=True)
            tower |= {f"{packed[1]}{part}_proj.{packed[2]}": rows for part, rows in parts}
        elif name.startswith("text_model."):
            tower[name] = array
    return tower


def _settings(tower: Mapping[str, np.ndarray]) -> dict[str, Any]:
    words, width = tower["text_model.embeddings.token_embedding.weight"].shape
    layers = sum(name.endswith("layer_norm1.weight") for name in tower)
    if len(tower) != 5 + _LAYER_TENSORS * layers:
        raise ValueError(f"its {layers} layers have {len(tower) - 5} tensors, not {_LAYER_TENSORS * layers}")
    return {
        "vocab_size": words,
        "hidden_size": width,
        "intermediate_size": len(tower["text_model.encoder.layers.0.mlp.fc1.weight"]),
        "projection_dim": len(tower["text_projection.weight"]),
        "num_hidden_layers": layers,
        "num_attention_heads": max(1, width // _HEAD_WIDTH),
        "max_position_embeddings": len(tower["text_model.embeddings.position_embedding.weight"]),
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-5,
        "pad_token_id": 0,
        "bos_token_id": words - 2,
        "eos_token_id": words - 1,
    }


def write_tower(folder: Path, arrays: Mapping[str, np.ndarray], source: Path, tokenizer: Tokenizer) -> None:
    """Write the text tower among `arrays`, which were read from `source`."""
    with reading(source), library("an OpenCLIP model with a whole text tower"):
        tower = convert_tower(arrays)
        settings = _settings(tower)
    if tokenizer.get_vocab_size() != settings["vocab_size"]:
        raise SceneSegError(
            f"The text tower in {source} reads {settings['vocab_size']:,} tokens, but the tokenizer has "
            f"{tokenizer.get_vocab_size():,}. Give the tower's own tokenizer.json as --tokenizer."
        )
    folder.mkdir(parents=True, exist_ok=True)
    contiguous = {name: np.ascontiguousarray(array) for name, array in tower.items()}
    save_file(contiguous, folder / "model.safetensors", {"format": "pt"})
    config = {"model_type": "clip", "projection_dim": settings["projection_dim"], "text_config": settings}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    tokenizer.save(str(folder / "tokenizer.json"))
