"""Random weights saved as the authors of UniSeg3D, OneFormer3D and OpenCLIP save theirs."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn

WORDS = ["!", "a", "photo", "of", "this", "is", "there", "the", "in", "scene", "chair", "table", "wall", "<s>", "</s>"]


def _norm(name, width, batch=False):
    parts = ("weight", "bias", "running_mean", "running_var")[: 4 if batch else 2]
    return {f"{name}.{part}": (width,) for part in parts}


def _linears(name, places, *widths):
    shapes = {}
    for place, inputs, outputs in zip(places, widths, widths[1:], strict=False):
        shapes |= {f"{name}{place}.weight": (outputs, inputs), f"{name}{place}.bias": (outputs,)}
    return shapes


def _convolution(name, place, inputs, outputs, size):
    return _norm(f"{name}.{place}", inputs, True) | {f"{name}.{place + 2}.weight": (outputs, size, size, size, inputs)}


def backbone_shapes(channels=(32, 64, 96, 128, 160), blocks=2):
    shapes = {"input_conv.0.weight": (channels[0], 3, 3, 3, 6)} | _norm("output_layer.0", channels[0], True)
    for level, width in enumerate(channels):
        top, inputs = "unet." + "u." * level, {f"blocks.block{k}": width for k in range(blocks)}
        if level + 1 < len(channels):
            shapes |= _convolution(f"{top}conv", 0, width, channels[level + 1], 2)
            shapes |= _convolution(f"{top}deconv", 0, channels[level + 1], width, 2)
            shapes[f"{top}blocks_tail.block0.i_branch.0.weight"] = (width, 1, 1, 1, 2 * width)
            inputs |= {f"blocks_tail.block{k}": width if k else 2 * width for k in range(blocks)}
        for block, first in inputs.items():
            shapes |= _convolution(f"{top}{block}.conv_branch", 0, first, width, 3)
            shapes |= _convolution(f"{top}{block}.conv_branch", 3, width, width, 3)
    return shapes


def network_shapes(kind):
    shapes = _linears("input_proj.", "0", 32, 256) | _norm("input_proj.1", 256) | _norm("out_norm", 256)
    shapes |= _linears("query_proj.", "02", 32, 256, 256) | _linears("x_mask.", "02", 32, 256, 256)
    for k in range(6):
        shapes |= _linears(f"ffn_layers.{k}.net.", "03", 256, 1024, 256) | _norm(f"ffn_layers.{k}.norm", 256)
        for layer in (f"cross_attn_layers.{k}", f"self_attn_layers.{k}"):
            shapes |= {f"{layer}.attn.in_proj_weight": (768, 256), f"{layer}.attn.in_proj_bias": (768,)}
            shapes |= _linears(f"{layer}.attn.", ["out_proj"], 256, 256) | _norm(f"{layer}.norm", 256)
    rest = backbone_shapes()
    if kind == "OneFormer3D":
        shapes |= _linears("out_cls.", "02", 256, 256, 19) | _linears("out_", ["sem"], 256, 21)
    else:
        for head in ("", "_sem"):
            shapes |= _linears(f"cls_proj{head}.", "024", 256, 256, 256, 768)
            shapes |= _norm(f"mask_pooling_proj{head}.0", 256) | _linears(f"mask_pooling_proj{head}.", "1", 256, 256)
        rest |= _linears("pred_iou_proj.", "024", 256, 256, 256, 1) | _linears("lang.Mlp.fc", "12", 768, 768, 32)
        rest |= {"type_embedding.weight": (3, 32), "criterion.contrastive_criterion.logit_scale": ()}
    return {f"decoder.{name}": shape for name, shape in shapes.items()} | rest


def random_tensors(shapes):
    generator = torch.Generator().manual_seed(0)
    tensors = {name: torch.rand(shape, generator=generator) for name, shape in shapes.items()}
    return {
        name: t + 0.5 if t.ndim == 1 and not name.endswith("bias") else (t - 0.5) / 20 for name, t in tensors.items()
    }


def outputs_last(state):
    """spconv 1's layout."""
    return {name: tensor.movedim(0, -1) if tensor.ndim == 5 else tensor for name, tensor in state.items()}


class OpenClipText(nn.Module):
    """A small text tower from torch's own attention, with OpenCLIP's names."""

    def __init__(self, width=128, outputs=768):
        super().__init__()
        torch.manual_seed(0)
        self.token_embedding, self.ln_final = nn.Embedding(len(WORDS), width), nn.LayerNorm(width)
        self.positional_embedding = nn.Parameter(torch.randn(12, width))
        self.text_projection = nn.Parameter(torch.randn(width, outputs) / 10)
        self.transformer = nn.ModuleDict({"resblocks": nn.ModuleList(self._block(width) for _ in range(2))})
        for parameter in self.requires_grad_(False).parameters():
            parameter += torch.randn_like(parameter) / 20

    @staticmethod
    def _block(width):
        mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})
        attention = nn.MultiheadAttention(width, width // 64)
        return nn.ModuleDict({"ln_1": nn.LayerNorm(width), "attn": attention, "ln_2": nn.LayerNorm(width), "mlp": mlp})

    def forward(self, text):
        tokens = [WORDS.index(word) for word in ["<s>", *text.split()[:10], "</s>"]]
        x = self.token_embedding(torch.tensor(tokens + [0] * (12 - len(tokens)))) + self.positional_embedding
        for block in self.transformer.resblocks:
            x = x + block.attn(*[block.ln_1(x)] * 3, attn_mask=torch.full((12, 12), -torch.inf).triu(1))[0]
            x = x + block.mlp.c_proj(nn.functional.gelu(block.mlp.c_fc(block.ln_2(x))))
        return self.ln_final(x)[len(tokens) - 1] @ self.text_projection

    def as_openclip_saves_it(self):
        return self.state_dict() | {"logit_scale": torch.tensor(4.6), "visual.trunk.stem.0.weight": torch.zeros(2)}

    def as_uniseg3d_saves_it(self):
        short = {"positional_embedding": "pe", "text_projection": "proj"}
        state = self.state_dict() | {"attn_mask": torch.full((12, 12), -torch.inf).triu(1)}
        return {f"lang.text_encoder.text_{short.get(name, name)}": tensor for name, tensor in state.items()}


def write_tokenizer(path, words=WORDS):
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "!"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [(word, words.index(word)) for word in ("<s>", "</s>")]
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=ends)
    tokenizer.save(str(path))
    return path
