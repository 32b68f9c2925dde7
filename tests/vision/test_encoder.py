import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_image_model import LENGTH, PATCH, SIZE, write_image_model
from tokenizers import Tokenizer

from sceneseg.core.errors import SceneSegError
from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL, find_checkpoint
from sceneseg.vision.encoder import Encoder, load_encoder, unit
from sceneseg.vision.precision import Precision
from sceneseg.vision.priors import concepts
from sceneseg.vision.prompts import embed_names, prompts
from sceneseg.vision.towers import ImageTower, TextTower

TEXTS = ["a photo of a red chair.", "table", "sofa " * 40]
IMAGES = np.random.default_rng(0).integers(0, 256, (2, SIZE, SIZE, 3), np.uint8)
WHOLE = np.ones((2, (SIZE // PATCH) ** 2), np.float32)


@pytest.fixture
def folder(tmp_path):
    return write_image_model(tmp_path / "model")


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_towers_match_transformers(tmp_path, family):
    import transformers

    folder = write_image_model(tmp_path, family)
    reference, report = transformers.AutoModel.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(LENGTH)
    tokenizer.enable_padding(length=LENGTH)
    colours = transformers.image_utils
    mean, spread = (colours.OPENAI_CLIP_MEAN, colours.OPENAI_CLIP_STD) if family == "clip" else (0.5, 0.5)
    pixels = torch.tensor((IMAGES / 255 - mean) / spread).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        expected = reference(torch.tensor([tokenizer.encode(text).ids for text in TEXTS]), pixels)

    checkpoint = find_checkpoint(str(folder))
    exact, fastest = Precision(torch.float32), Precision.fastest(torch.device("cpu"))
    others = Precision(torch.bfloat16), Precision(torch.float16), Precision(torch.float32, fastest.int8), fastest
    for precision in (exact, *others):
        tolerance = 2e-3 if precision is exact else 0.05
        tower = ImageTower(checkpoint, "cpu", precision)
        pooled = tower.pool(tower.encode(IMAGES), np.arange(2), WHOLE)
        assert pooled.shape[1] == tower.dimensions
        np.testing.assert_allclose(pooled, expected.image_embeds, atol=tolerance)
        texts = unit(TextTower(checkpoint, "cpu", precision).embed(TEXTS))
        np.testing.assert_allclose(texts, expected.text_embeds, atol=tolerance)


def test_pooling_reads_only_the_masks_patches(folder):
    tower = ImageTower(find_checkpoint(str(folder)), "cpu")
    patches, half = tower.encode(IMAGES), WHOLE * (np.arange(WHOLE.shape[1]) < 8)
    before = [tower.pool(patches, np.arange(2), shares) for shares in (half, WHOLE)]
    patches.values[:, 8:] *= -3
    np.testing.assert_array_equal(tower.pool(patches, np.arange(2), half), before[0])
    assert np.abs(tower.pool(patches, np.arange(2), WHOLE) - before[1]).max() > 0.05


def test_a_later_run_takes_texts_from_the_disk_and_imports_no_model(folder):
    first = Encoder(str(folder), "cpu").embed_texts(TEXTS)
    script = (
        "import sys; from sceneseg.vision.encoder import load_encoder;"
        f"print(load_encoder().embed_texts({TEXTS[::-1]}).tolist());"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    settings = os.environ | {"SCENESEG_IMAGE_MODEL": str(folder)}
    output = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, check=True).stdout
    np.testing.assert_array_equal(json.loads(output)[::-1], first)


def test_other_weights_in_the_same_folder_get_their_own_embeddings(folder):
    first = Encoder(str(folder), "cpu").embed_texts(TEXTS)
    second = Encoder(str(write_image_model(folder, seed=1)), "cpu").embed_texts(TEXTS)
    assert np.abs(first - second).max() > 0.1


def test_odd_texts(folder):
    encoder = load_encoder(folder)
    assert encoder.embed_texts([]).shape == (0, 32)
    embedded = encoder.embed_texts(["", "椅子", "bad \udcff byte", "chair", "chair"])
    assert np.isfinite(embedded).all()
    np.testing.assert_array_equal(embedded[3], embedded[4])


@pytest.mark.parametrize("layout", ["shards", "pickle"])
def test_other_weight_layouts_give_the_same_model(folder, layout):
    expected = Encoder(str(folder), "cpu").embed_texts(TEXTS)
    tensors = {key: tensor.clone() for key, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    if layout == "pickle":
        torch.save(tensors, folder / "pytorch_model.bin")
    else:
        homes = {key: f"model-{i % 2}.safetensors" for i, key in enumerate(tensors)}
        for shard in set(homes.values()):
            save_file({key: tensors[key] for key in tensors if homes[key] == shard}, folder / shard)
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    np.testing.assert_array_equal(Encoder(str(folder), "cpu").embed_texts(TEXTS), expected)


def test_a_pickle_cannot_run_code(folder, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder / "model.safetensors").unlink()
    torch.save({"text_model.x": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(SceneSegError, match="more than weights"):
        load_encoder(folder).embed_texts(["chair"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", b"{", "config.json is damaged"),
        ("config.json", b'{"model_type": "bert"}', "type 'bert'"),
        ("model.safetensors", None, "missing"),
        ("model.safetensors", b"version https://git-lfs", "model.safetensors is damaged"),
        ("tokenizer.json", None, "missing"),
        ("tokenizer.json", b"[]", "tokenizer.json is damaged"),
    ],
)
def test_a_broken_folder_is_explained(folder, file, content, cause):
    (folder / file).unlink() if content is None else (folder / file).write_bytes(content)
    with pytest.raises(SceneSegError, match=f"{cause}.*--image-model"):
        load_encoder(folder).embed_texts(["a text that no cache holds", str(folder)])


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)


def test_no_network_names_the_model_and_the_way_out(offline):
    with pytest.raises(SceneSegError, match=r"someone/some-clip is needed.*--image-model.*SCENESEG_IMAGE_MODEL"):
        load_encoder("someone/some-clip").embed_texts(["chair"])
    with pytest.raises(SceneSegError, match="neither a folder nor a name"):
        load_encoder("/no/such/folder").embed_texts(["chair"])


def test_a_cached_model_needs_no_network(offline, tmp_path, monkeypatch):
    home = tmp_path / "models--someone--tiny"
    folder = write_image_model(home / "snapshots" / ("0" * 40))
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text("0" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert find_checkpoint("someone/tiny").folder == folder


def test_the_shipped_table_is_complete_and_current(offline):
    encoder = Encoder(DEFAULT_IMAGE_MODEL, "cpu")
    try:
        assert encoder.checkpoint.family == "siglip"
    except SceneSegError:
        pytest.skip("the default image model is not downloaded")
    embed_names(encoder, concepts())
    assert "text_tower" not in vars(encoder), "run scripts/embed_vocabulary.py"
    texts = prompts("chair")
    assert (unit(encoder.embed_texts(texts)) * unit(encoder.text_tower.embed(texts))).sum(1).min() > 0.999
