"""ODISE with random weights, under the names of its released checkpoints."""

import math

import numpy as np
import pytest
import torch
from captured import shots
from torch.nn import functional

from sceneseg.core.errors import SceneSegError
from sceneseg.papers.diff2scene.diffusion import MaskedClip
from sceneseg.papers.diff2scene.odise import geometric_mean, window_starts
from sceneseg.papers.diff2scene.odise_network import OdiseNetwork, OdiseShape, import_odise
from sceneseg.papers.diff2scene.teachers import TeacherSettings, load_teacher

TINY = OdiseShape((8, 8, 32, 24, 16, 16, 8, 8), 128, 32, 5, 1, 3, 16, 16, 24, (7, 16), 32)


def released_shapes(s):
    def linear(name, inputs, outputs, *kernel):
        return {f"{name}.weight": (outputs, inputs, *kernel), f"{name}.bias": (outputs,)}

    def norm(name, width=s.width):
        return {f"{name}.weight": (width,), f"{name}.bias": (width,)}

    def conv(name, inputs, outputs, size=1):
        return {f"{name}.weight": (outputs, inputs, size, size)} | norm(f"{name}.norm", outputs)

    def attention(name):
        return {f"{name}.in_proj_weight": (3 * w, w), f"{name}.in_proj_bias": (3 * w,)} | linear(
            f"{name}.out_proj", w, w
        )

    def feed(name, hidden):
        return linear(f"{name}.linear1", w, hidden) | linear(f"{name}.linear2", hidden, w)

    w, at, middle = s.width, "backbone.feature_extractor", s.features // 4
    shapes = linear(f"{at}.clip_project.linear", s.clip, s.context[1]) | linear(
        f"{at}.time_embed_project.linear", s.clip, s.time
    )
    shapes |= dict.fromkeys([f"{at}.clip_project.positional_embedding", f"{at}.alpha_cond"], (1, *s.context))
    shapes |= {
        f"{at}.time_embed_project.positional_embedding": (1, 1, s.time),
        f"{at}.alpha_cond_time_embed": (s.time,),
    }
    for tap, channels in enumerate(s.taps):
        at = f"backbone.feature_projections.{tap}.0"
        shapes |= conv(f"{at}.conv1", channels, middle) | conv(f"{at}.conv2", middle, middle, 3)
        shapes |= conv(f"{at}.conv3", middle, s.features)
        shapes |= conv(f"{at}.shortcut", channels, s.features) if channels != s.features else {}
    at = "sem_seg_head.pixel_decoder"
    shapes |= {f"{at}.transformer.level_embed": (3, w)} | linear(f"{at}.mask_features", w, w, 1, 1)
    shapes |= conv(f"{at}.adapter_1", s.features, w) | conv(f"{at}.layer_1", w, w, 3)
    for level in range(3):
        shapes |= linear(f"{at}.input_proj.{level}.0", s.features, w, 1, 1) | norm(f"{at}.input_proj.{level}.1")
    for layer in (f"{at}.transformer.encoder.layers.{i}" for i in range(s.encoder_layers)):
        shapes |= norm(f"{layer}.norm1") | norm(f"{layer}.norm2") | feed(layer, s.encoder_hidden)
        for part, outputs in {
            "sampling_offsets": 192,
            "attention_weights": 96,
            "value_proj": w,
            "output_proj": w,
        }.items():
            shapes |= linear(f"{layer}.self_attn.{part}", w, outputs)
    at = "sem_seg_head.predictor"
    shapes |= dict.fromkeys([f"{at}.query_feat.weight", f"{at}.query_embed.weight"], (s.queries, w))
    shapes |= {f"{at}.level_embed.weight": (3, w), f"{at}.post_mask_embed.logit_scale": ()} | norm(f"{at}.decoder_norm")
    for i in range(s.decoder_layers):
        cross, own, ffn = (
            f"{at}.transformer_{kind}_layers.{i}" for kind in ("cross_attention", "self_attention", "ffn")
        )
        shapes |= attention(f"{cross}.multihead_attn") | attention(f"{own}.self_attn") | feed(ffn, s.decoder_hidden)
        shapes |= norm(f"{cross}.norm") | norm(f"{own}.norm") | norm(f"{ffn}.norm")
    post = f"{at}.post_mask_embed"
    shapes |= norm(f"{post}.pool_proj.0") | linear(f"{post}.pool_proj.1", w, w) | norm(f"{post}.mask_embed.0")
    for i in range(3):
        shapes |= linear(f"{at}.mask_embed.layers.{i}", w, w) | linear(f"{post}.mask_embed.1.layers.{i}", w, w)
    if s.captions:
        return shapes | linear("word_head.text_proj", s.clip, w) | linear(f"{at}.class_embed", w, 2)
    return shapes | linear("category_head.text_proj", s.clip, w) | {"category_head.null_embed": (1, s.clip)}


def write_checkpoint(path, shape=TINY, without=None):
    torch.manual_seed(0)
    weights = {key: 0.3 * torch.randn(size) for key, size in released_shapes(shape).items() if key != without}
    torch.save({"model": weights | {"criterion.empty_weight": torch.ones(3)}, "iteration": 9}, path)
    return weights


@pytest.fixture(scope="module")
def teacher(clip_folder, tmp_path_factory):
    diffusers = pytest.importorskip("diffusers")
    from transformers import CLIPTextConfig, CLIPTextModel

    folder = tmp_path_factory.mktemp("diffusion")
    write_checkpoint(folder / "odise.pth")
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    small = {"layers_per_block": 2, "norm_num_groups": 4}
    diffusers.AutoencoderKL(block_out_channels=[4, 4, 8, 8], **blocks, **small).save_pretrained(folder / "vae")
    unet = diffusers.UNet2DConditionModel(
        block_out_channels=[8, 8, 16, 16], cross_attention_dim=16, attention_head_dim=2, **small
    )
    unet.save_pretrained(folder / "unet")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    tokens = {"vocab_size": 9, "bos_token_id": 7, "eos_token_id": 8, "max_position_embeddings": 7}
    CLIPTextModel(CLIPTextConfig(**sizes, **tokens)).save_pretrained(folder / "text_encoder")
    teacher = load_teacher(TeacherSettings(str(folder / "odise.pth"), str(clip_folder), diffusion_model=str(folder)))
    teacher.window, teacher.short_side = 128, 120
    return teacher


def test_the_network_is_as_large_as_the_released_one():
    shapes = released_shapes(OdiseShape())
    assert sum(map(math.prod, shapes.values())) == 28_067_009
    with torch.device("meta"):
        assert sum(weight.numel() for weight in OdiseNetwork(OdiseShape()).parameters()) == 28_067_009


@pytest.mark.parametrize("captions", [False, True])
def test_importing_keeps_every_value(captions, tmp_path):
    shape = OdiseShape(**vars(TINY) | {"taps": (128, *TINY.taps[1:]), "captions": captions})
    weights = write_checkpoint(tmp_path / "odise.pth", shape)
    network = import_odise(tmp_path / "odise.pth")
    assert network.shape == shape
    given, kept = (
        torch.cat([w.flatten() for w in each.values()]).sort()[0] for each in (weights, network.state_dict())
    )
    assert torch.equal(given, kept)
    packed = weights["sem_seg_head.predictor.transformer_self_attention_layers.1.self_attn.in_proj_weight"]
    assert torch.equal(network.queries.decoder.layers[1].self_attn.k_proj.weight, packed[32:64])


def test_another_checkpoint_is_refused(tmp_path):
    write_checkpoint(tmp_path / "cut.pth", without="sem_seg_head.predictor.decoder_norm.bias")
    torch.save({"weight": torch.ones(2)}, tmp_path / "other.pth")
    for name in ("cut.pth", "other.pth"):
        with pytest.raises(SceneSegError, match=f"{name} is not an ODISE checkpoint: it has no weights"):
            import_odise(tmp_path / name)


def test_the_taps_have_their_strides_and_hear_the_captioner(teacher):
    diffusion, window = teacher._frozen[0], torch.rand(1, 3, 128, 128)
    plain = diffusion.taps(window, torch.zeros(1, 7, 16), torch.zeros(1, 32))
    assert [128 // tap.shape[2] for tap in plain] == [4, 8, 64, 32, 16, 8, 8, 4]
    assert tuple(tap.shape[1] for tap in plain) == TINY.taps
    for caption, time in ((1, 0), (0, 1)):
        changed = diffusion.taps(window, caption * torch.randn(1, 7, 16), time * torch.randn(1, 32))
        assert [torch.equal(*pair) for pair in zip(plain, changed, strict=True)] == [True] * 2 + [False] * 4 + [
            True
        ] * 2


def test_the_teacher_gives_masks_and_names_also_after_saving(teacher, clip_folder, tmp_path):
    found = teacher.segment(shots().colors[2])
    assert (found.masks.shape, found.embeddings.shape, found.evidence.shape) == ((5, 15, 20), (5, 32), (5, 25))
    probabilities = teacher.classify(found.embeddings, found.evidence, ["chair", "sofa", "red table"])
    assert probabilities.shape == (5, 3) and (probabilities > 0).any(1).all() and (probabilities.sum(1) < 1).all()
    teacher.save(tmp_path / "teacher")
    again = load_teacher(TeacherSettings("teacher", str(clip_folder)), home=tmp_path)
    assert again.space == teacher.space


def test_a_mask_token_over_everything_is_the_class_token(clip_folder):
    clip, image = MaskedClip(clip_folder, torch.device("cpu")), torch.rand(1, 3, 64, 64)
    masks = torch.ones(2, 16, 16)
    masks[1, :, 6:] = -1
    embedded, whole = clip.embed_masks(image, masks), functional.normalize(clip.embed(image))[0]
    torch.testing.assert_close(embedded[0], whole, atol=1e-5, rtol=0)
    torch.testing.assert_close(clip.embed_masks(image, masks[1:])[0], embedded[1], atol=1e-5, rtol=0)
    assert embedded[1] @ whole < 0.9999


def test_the_geometric_mean_and_the_windows():
    diffusion, clip, null = (torch.tensor([row]).log() for row in ([0.6, 0.2], [0.1, 0.9], [0.2]))
    mixed = np.array([0.75**0.7 * 0.1**0.3, 0.25**0.3 * 0.9**0.7])
    said = geometric_mean(diffusion, clip, null, torch.tensor([0.3, 0.7]))
    np.testing.assert_allclose(said[0], 0.8 * mixed / mixed.sum(), rtol=1e-5)
    assert (window_starts(1408, 512), window_starts(1024, 512)) == ([0, 512, 896], [0, 512])


@pytest.mark.parametrize(("captions", "text"), [(False, "zebra"), (True, "a photo of a zebra.")])
def test_each_model_classifies_with_the_wording_that_it_was_trained_on(captions, text, clip_folder, tmp_path):
    write_checkpoint(tmp_path / "odise.pth", OdiseShape(**vars(TINY) | {"captions": captions}))
    teacher, seen = load_teacher(TeacherSettings(str(tmp_path / "odise.pth"), str(clip_folder))), []
    classify = teacher.network.classify
    teacher.network.classify = lambda masks, texts: seen.append(texts) or classify(masks, texts)
    teacher.classify(np.ones((1, 32), np.float32), np.ones((1, 25), np.float32), ["zebra"])
    np.testing.assert_array_equal(seen[0], teacher.encoder.embed_texts([text]))
