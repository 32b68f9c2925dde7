import json
import stat

import pytest
import torch
from tiny_training import write_small_default

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.network.config import ONEFORMER3D, PAPER, ModelConfig
from sceneseg.network.folder import DEFAULT_FOLDER
from sceneseg.network.model import load_model, pick_device, read_model, save_model
from sceneseg.network.uniseg3d import UniSeg3D


@pytest.fixture
def folder(tmp_path):
    return write_small_default(tmp_path / "model")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(("architecture", "count"), [(PAPER, 18_976_641), (ONEFORMER3D, 17_515_048)])
def test_released_architectures_have_the_published_size(architecture, count):
    with torch.device("meta"):
        network = UniSeg3D(ModelConfig(architecture, tuple(SCANNET20), ("wall", "floor"), None, "", ""))
    assert sum(parameter.numel() for parameter in network.parameters()) == count


def test_round_trip(folder, tmp_path):
    model = read_model(folder)
    save_model(model, tmp_path / "copy")
    copy = read_model(tmp_path / "copy")
    assert (copy.config, copy.digest) == (model.config, model.digest)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "copy").iterdir()}
    assert len(modes) == 1  # the weights are as readable as any other new file


def test_a_model_is_shared_until_it_changes(folder):
    first = load_model(folder, "cpu")
    assert load_model(str(folder), "cpu") is first
    changed = read_model(folder)
    changed.network.backbone.stem.data += 1
    save_model(changed, folder)
    assert load_model(folder, "cpu").digest == changed.digest != first.digest


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("[1]"), "does not describe"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version https://git-lfs"), "damaged"),
        (lambda folder: edit_config(folder, format_version=99), "newer sceneseg"),
        (lambda folder: edit_config(folder, classes=["floor"]), "does not fit"),
        (lambda folder: edit_config(folder, architecture={"depth": 3}), "does not describe"),
    ],
)
def test_a_damaged_folder_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(SceneSegError, match=message) as error:
        load_model(folder)
    assert folder.name in str(error.value)


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(SceneSegError, match=name):
        pick_device(name)


def test_the_shipped_model_is_small_and_loads():
    assert (DEFAULT_FOLDER / "model.safetensors").stat().st_size < 16e6
    assert all(tensor.isfinite().all() for tensor in load_model(device="cpu").network.state_dict().values())
