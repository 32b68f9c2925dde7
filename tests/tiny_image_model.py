"""Tiny CLIP and SigLIP folders with random weights, written without importing transformers."""

import json

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WIDTH, LAYERS, HEADS, SIZE, PATCH, LENGTH = 32, 2, 4, 64, 16, 16
WORDS = ["<pad>", "<unk>", "<s>", "a", "photo", "of", "chair", "table", "wall", "floor", "red", "sofa", ".", "</s>"]


def _shapes(family, size):
    def linear(name, rows=WIDTH, columns=WIDTH):
        return {f"{name}.weight": (rows, columns), f"{name}.bias": (rows,)}

    def norm(name):
        return {f"{name}.weight": (WIDTH,), f"{name}.bias": (WIDTH,)}

    def mlp(name):
        return linear(f"{name}.mlp.fc1", rows=64) | linear(f"{name}.mlp.fc2", columns=64)

    shapes = {
        "text_model.embeddings.token_embedding.weight": (len(WORDS), WIDTH),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
        "vision_model.embeddings.patch_embedding.weight": (WIDTH, 3, PATCH, PATCH),
        "vision_model.embeddings.position_embedding.weight": ((size // PATCH) ** 2 + (family == "clip"), WIDTH),
    }
    shapes |= norm("text_model.final_layer_norm") | norm("vision_model.post_layernorm")
    for layer in (f"{side}_model.encoder.layers.{i}" for side in ("text", "vision") for i in range(LAYERS)):
        shapes |= norm(f"{layer}.layer_norm1") | norm(f"{layer}.layer_norm2") | mlp(layer)
        for part in ("q", "k", "v", "out"):
            shapes |= linear(f"{layer}.self_attn.{part}_proj")
    if family == "clip":
        shapes |= {f"{side}_projection.weight": (24, WIDTH) for side in ("text", "visual")}
        shapes |= {"logit_scale": (), "vision_model.embeddings.class_embedding": (WIDTH,)}
        return shapes | norm("vision_model.pre_layrnorm")
    head = "vision_model.head"
    shapes |= {"logit_scale": (1,), "logit_bias": (1,), "vision_model.embeddings.patch_embedding.bias": (WIDTH,)}
    shapes |= {f"{head}.attention.in_proj_weight": (3 * WIDTH, WIDTH), f"{head}.attention.in_proj_bias": (3 * WIDTH,)}
    shapes |= {f"{head}.probe": (1, 1, WIDTH)} | linear(f"{head}.attention.out_proj") | norm(f"{head}.layernorm")
    return shapes | mlp(head) | linear("text_model.head")


def write_image_model(folder, family="siglip", seed=0, size=SIZE):
    """A folder for `image_model=`. Its names mean nothing, but it runs in milliseconds."""
    folder.mkdir(parents=True, exist_ok=True)
    random = torch.Generator().manual_seed(seed)
    tensors = {
        name: 0.2 * torch.randn(shape, generator=random) + ("norm" in name and name.endswith("weight"))
        for name, shape in _shapes(family, size).items()
    }
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    common = {"hidden_size": WIDTH, "intermediate_size": 64, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    tokens = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": len(WORDS) - 1}
    config = {
        "model_type": family,
        "projection_dim": 24,
        "text_config": common | tokens | {"vocab_size": len(WORDS), "max_position_embeddings": LENGTH},
        "vision_config": common | {"image_size": size, "patch_size": PATCH},
    }
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>" if family == "clip" else "$A </s>", special_tokens=[("<s>", 2), ("</s>", len(WORDS) - 1)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"pad_token": "<pad>", "tokenizer_class": "TokenizersBackend"})
    )
    sides = {"height": size, "width": size}
    processor = {"image_processor_type": f"{'CLIP' if family == 'clip' else 'Siglip'}ImageProcessor", "size": sides}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor | {"do_center_crop": False}))
    return folder
