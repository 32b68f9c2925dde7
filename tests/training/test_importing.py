"""`sceneseg import-checkpoint`, on random weights under the released names."""

import argparse

import huggingface_hub
import numpy as np
import pytest
import torch
from labelled import box_room
from numpy.testing import assert_allclose, assert_array_equal
from parity import seeded_checkpoint
from released import WORDS, OpenClipText, backbone_shapes, network_shapes, outputs_last, random_tensors, write_tokenizer
from typer.testing import CliRunner

import sceneseg
from sceneseg.cli.app import app
from sceneseg.core.errors import SceneSegError
from sceneseg.network.config import PAPER
from sceneseg.network.model import read_model
from sceneseg.papers.uniseg3d.class_table import TEMPLATES, build_class_table
from sceneseg.papers.uniseg3d.importing import import_checkpoint
from sceneseg.papers.uniseg3d.inference import refer
from sceneseg.training.start import read_backbone
from sceneseg.vision.encoder import load_encoder

TEXTS = ["a chair", "there is the table in the scene", "a photo of a wall " * 4]


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    def refuse(*arguments):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "model_info", refuse)


@pytest.fixture(scope="module")
def state():
    return random_tensors(network_shapes("UniSeg3D"))


def save(path, state):
    """With trainer objects, which a weights-only load refuses."""
    torch.save({"meta": {"epoch": 512}, "state_dict": state, "message_hub": argparse.Namespace(log=np.ones(3))}, path)
    return path


@pytest.fixture
def table(tmp_path):
    torch.save(torch.randn(20, 2, 768), tmp_path / "table.pth")
    return tmp_path / "table.pth"


@pytest.fixture(scope="module")
def imported(state, tmp_path_factory):
    """With its tower, and without a class table."""
    folder = tmp_path_factory.mktemp("import")
    checkpoint = save(folder / "best.pth", state | OpenClipText().as_uniseg3d_saves_it())
    _, notes = import_checkpoint(checkpoint, folder / "model", tokenizer=write_tokenizer(folder / "tokenizer.json"))
    return read_model(folder / "model"), notes


@pytest.mark.parametrize("layout", [dict, outputs_last])
def test_the_authors_semantic_labels_through_analyze(layout, shared_data, tmp_path):
    expected = np.load(shared_data / "parity/uniseg3d-expected.npz")
    torch.save(torch.tensor(expected["class_table"]), tmp_path / "table.pth")
    checkpoint = save(tmp_path / "model_best.pth", layout(seeded_checkpoint(shared_data)))
    arguments = ["import-checkpoint", checkpoint, "--class-table", tmp_path / "table.pth", "-o", tmp_path / "model"]
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    scan, superpoints = shared_data / "rooms/dense/scene0000_00/scan.ply", expected["superpoints"]
    scene = sceneseg.analyze(scan, model=tmp_path / "model", superpoints=superpoints, up="z", units="m", level=False)
    assert_array_equal(scene.segment().semantic, expected["semantic"][superpoints])


def test_the_tower_embeds_as_openclip_and_as_transformers(imported):
    from transformers import CLIPTextModelWithProjection

    folder, tower = imported[0].text_encoder, OpenClipText()
    expected = torch.stack([tower(text) for text in TEXTS]).numpy()
    assert_allclose(
        load_encoder(folder).embed_texts(TEXTS), expected, atol=0.1
    )  # in sixteen bits where the processor has them

    theirs, loading = CLIPTextModelWithProjection.from_pretrained(folder, output_loading_info=True)
    tokens = torch.tensor([[WORDS.index(word) for word in ("<s>", "a", "chair", "</s>", "!", "!")]])
    assert not any(loading.values())
    assert_allclose(theirs(tokens).text_embeds.detach()[0], expected[0], atol=1e-4)


def test_the_class_table_is_rebuilt_with_a_notice(imported):
    model, [note] = imported
    embeddings = load_encoder(model.text_encoder).embed_texts([template.format("chair") for template in TEMPLATES])
    average = (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).mean(0)
    assert "rebuilt" in note
    assert_allclose(model.network.semantic_head.table[4, 0], average / np.linalg.norm(average), atol=2e-3)
    assert torch.equal(model.network.instance_head.table, model.network.semantic_head.table[2:])


def test_synonyms_are_prototypes():
    def embed(texts):
        return np.array([[3 * ("sofa" in text), 4 * ("big couch" in text), 5 * ("tv" in text)] for text in texts])

    assert len(set(TEMPLATES)) == 14
    assert_allclose(build_class_table(["Sofa_or_big_couch", "TV"], embed), np.eye(3)[[[0, 1], [2, 2]]])


def test_an_imported_model_serves_every_task(imported):
    room = box_room()
    scene = sceneseg.analyze(room.scan, model=imported[0].folder, up="z", units="m")
    assert scene.segment().semantic.min() >= 0
    assert {item.name for item in scene.proposals()} <= set(imported[0].config.classes[2:])
    assert scene.click([room.scan.points[-1]], negative=[room.scan.points[0]]).mask[[-1, 0]].tolist() == [True, False]
    referred = refer(scene.segmenter.network.encoded[0], OpenClipText()("a chair").numpy()) > 0.4
    assert referred.any()
    assert_array_equal(scene.find("a chair")[0].mask, referred[scene.working.row_superpoints])


def test_a_tower_from_openclips_own_file(state, table, imported, tmp_path):
    torch.save(OpenClipText().as_openclip_saves_it(), tmp_path / "open_clip_pytorch_model.bin")
    write_tokenizer(tmp_path / "tokenizer.json")
    files = {"class_table": table, "text_encoder": tmp_path, "tokenizer": tmp_path}
    config, notes = import_checkpoint(save(tmp_path / "best.pth", state), tmp_path / "model", **files)
    assert (config.architecture.prototypes, notes) == (2, [])
    assert torch.equal(read_model(tmp_path / "model").network.semantic_head.table, torch.load(table))
    ours, theirs = (load_encoder(name) for name in (tmp_path / "model/text_encoder", imported[0].text_encoder))
    assert ours.checkpoint.fingerprint == theirs.checkpoint.fingerprint


def test_without_a_tokenizer(state, table, tmp_path):
    checkpoint = save(tmp_path / "best.pth", state | OpenClipText().as_uniseg3d_saves_it())
    with pytest.raises(SceneSegError, match=r"Without --class-table.*--tokenizer"):
        import_checkpoint(checkpoint, tmp_path / "model")
    other = write_tokenizer(tmp_path / "other.json", WORDS[3:] + WORDS[:1])
    with pytest.raises(SceneSegError, match="reads 15 tokens, but the tokenizer has 13"):
        import_checkpoint(checkpoint, tmp_path / "model", tokenizer=other)
    assert not (tmp_path / "model").exists()
    config, [note] = import_checkpoint(checkpoint, tmp_path / "model", class_table=table)
    assert config.text_encoder is None
    assert "--tokenizer" in note
    with pytest.raises(SceneSegError, match="already holds"):
        import_checkpoint(checkpoint, tmp_path / "model", class_table=table)


def test_oneformer3d(tmp_path):
    state = random_tensors(network_shapes("OneFormer3D"))
    state["decoder.out_sem.bias"][7] = 100
    config, notes = import_checkpoint(save(tmp_path / "one.pth", outputs_last(state)), tmp_path / "model")
    assert (config.architecture.prompts, config.text_encoder, notes) == (False, None, [])
    assert "CC BY-NC" in config.licence
    result = sceneseg.analyze(box_room().scan, model=tmp_path / "model", up="z", units="m").segment()
    assert {result.classes[label] for label in result.semantic} == {"door"}


@pytest.mark.parametrize("layout", [dict, outputs_last])
def test_sstnets_backbone(layout, tmp_path):
    state = random_tensors(backbone_shapes())
    torch.save({"model": layout(state) | {"linear.weight": torch.zeros(20, 32)}}, tmp_path / "sstnet.pth")
    ours = read_backbone(tmp_path / "sstnet.pth", PAPER)
    assert torch.equal(ours["top.inner.down.weight"][0b011], state["unet.u.conv.2.weight"][:, 0, 1, 1].T)
    shortcut = state["unet.blocks_tail.block0.i_branch.0.weight"].flatten()
    assert ours["top.tail.0.shortcut.weight"][5, 9] == shortcut[9 * 32 + 5]
    with pytest.raises(SceneSegError, match="--backbone"):
        import_checkpoint(tmp_path / "sstnet.pth", tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decoder.out_norm.bias": None}, r"lacks 1 of the network's tensors.*decoder\.norm\.bias"),
        ({"decoder.x_mask.0.weight": torch.zeros(256, 64)}, r"decoder\.x_mask\.0\.weight has the shape \[256, 64\]"),
        ({"input_conv.0.weight": torch.zeros(64, 3, 3, 3, 6)}, r"input_conv\.0\.weight has the shape"),
        ({"type_embedding.weight": torch.full((3, 32), torch.nan)}, "not finite"),
        ({"input_conv.0.weight": None}, "has no input_conv"),
        ({"input_conv.0.weight": None, "net3d.conv0p1s1.kernel": torch.zeros(1)}, "OpenScene"),
    ],
)
def test_a_wrong_checkpoint_is_named(change, message, state, table, tmp_path):
    changed = {name: tensor for name, tensor in (state | change).items() if tensor is not None}
    with pytest.raises(SceneSegError, match=rf"wrong\.pth.*{message}"):
        import_checkpoint(save(tmp_path / "wrong.pth", changed), tmp_path / "model", class_table=table)
    assert not (tmp_path / "model").exists()


def test_swapped_files_are_named(state, table, tmp_path):
    checkpoint = save(tmp_path / "best.pth", state)
    with pytest.raises(SceneSegError, match=r"table\.pth holds no named tensors"):
        import_checkpoint(table, tmp_path / "model", class_table=checkpoint)
    with pytest.raises(SceneSegError, match=r"best\.pth holds a dict, where a class table"):
        import_checkpoint(checkpoint, tmp_path / "model", class_table=checkpoint)
