import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from painted_blocks import FURNISHED, build
from safetensors.torch import load_file, save_file
from tiny_image_model import PATCH, SIZE, write_image_model

from sceneseg.core.errors import SceneSegError
from sceneseg.core.segments import Segments
from sceneseg.core.vocabulary import KNOWN
from sceneseg.pipeline.naming import Namer
from sceneseg.vision import precision
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.checkpoints import DEFAULT_IMAGE_MODEL, find_checkpoint
from sceneseg.vision.encoder import Encoder, load_encoder, pool, unit
from sceneseg.vision.precision import Precision
from sceneseg.vision.prompts import embed_names, embed_prompts, shipped_names
from sceneseg.vision.reference import ReferenceTowers
from sceneseg.vision.towers import FastImageTower, FastTextTower

TEXTS = ["a photo of a red chair.", "table", "sofa " * 40]
IMAGES = np.random.default_rng(0).integers(0, 256, (2, SIZE, SIZE, 3), np.uint8)
BOTH = np.arange(2)
WHOLE = np.ones((2, (SIZE // PATCH) ** 2), np.float32)


@pytest.fixture
def folder(tmp_path):
    return write_image_model(tmp_path / "model")


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_the_fast_towers_match_transformers(tmp_path, family):
    checkpoint = find_checkpoint(str(write_image_model(tmp_path, family)))
    reference = ReferenceTowers(checkpoint, "cpu")
    images, texts = pool(reference, reference.encode(IMAGES), BOTH, WHOLE[:, :1]), unit(reference.embed(TEXTS))
    exact, fastest = Precision(torch.float32), Precision.fastest(torch.device("cpu"))
    others = Precision(torch.bfloat16), Precision(torch.float16), Precision(torch.float32, fastest.int8), fastest
    for numbers in (exact, *others):
        tolerance = 2e-3 if numbers is exact else 0.05
        tower = FastImageTower(checkpoint, "cpu", numbers)
        assert tower.dimensions == reference.dimensions
        np.testing.assert_allclose(pool(tower, tower.encode(IMAGES), BOTH, WHOLE), images, atol=tolerance)
        embedded = FastTextTower(checkpoint, "cpu", numbers).embed(TEXTS)
        np.testing.assert_allclose(unit(embedded), texts, atol=tolerance)


def test_a_model_without_a_twin_names_through_transformers(folder):
    config = json.loads((folder / "config.json").read_text())
    config["vision_config"]["hidden_act"] = "relu"
    (folder / "config.json").write_text(json.dumps(config))
    surface, blocks = build(FURNISHED)
    objects = Segments.from_owner(blocks - 1, np.ones(3, np.float32), ("chair",), np.ones((len(blocks), 1)))
    appearance = Appearance(surface, objects, image_model=folder)
    named = Namer(surface, objects, appearance).name_objects(["object"])
    assert isinstance(appearance.encoder.image_tower, ReferenceTowers) and len(named)
    np.testing.assert_allclose(np.linalg.norm(named.embeddings, axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_quantized_rows_are_within_half_a_step_and_use_all_levels(dtype):
    random = torch.Generator().manual_seed(0)
    rows = (torch.randn(300, 77, generator=random) * torch.logspace(-6, 6, 300)[:, None]).to(dtype)
    rows[0] = 0
    levels, steps = precision.quantize(rows)
    signed = levels.float() - 128
    assert ((signed * steps - rows.float()).abs() <= 0.501 * steps).all()
    assert set(signed[1:].abs().amax(1).tolist()) <= {126, 127} and not signed[0].any()
    assert torch.equal(steps.bfloat16().float(), steps)


def test_without_torchs_private_operators_there_is_no_8_bit_path(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object(), raising=False)
    monkeypatch.setattr(precision, "_int8_works", precision._int8_works.__wrapped__)
    assert not Precision.fastest(torch.device("cpu")).int8


def test_pooling_reads_only_the_masks_patches(folder):
    tower = FastImageTower(find_checkpoint(str(folder)), "cpu")
    patches, half = tower.encode(IMAGES), WHOLE * (np.arange(WHOLE.shape[1]) < 8)
    before = [pool(tower, patches, BOTH, shares) for shares in (half, WHOLE)]
    patches.values[:, 8:] *= -3
    np.testing.assert_array_equal(pool(tower, patches, BOTH, half), before[0])
    assert np.abs(pool(tower, patches, BOTH, WHOLE) - before[1]).max() > 0.05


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
    monkeypatch.setattr("huggingface_hub.model_info", refuse)


def test_no_network_names_the_model_and_the_way_out(offline):
    with pytest.raises(SceneSegError, match=r"someone/some-clip is needed.*--image-model.*SCENESEG_IMAGE_MODEL"):
        load_encoder("someone/some-clip").embed_texts(["chair"])
    with pytest.raises(SceneSegError, match="is no folder"):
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
    embed_names(encoder, KNOWN)
    assert "text_tower" not in vars(encoder), "run scripts/embed_vocabulary.py"
    assert (shipped_names(["chair", "tv"]) * embed_prompts(encoder, ["chair", "tv"])).sum(1).min() > 0.999
