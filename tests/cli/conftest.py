import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from box_rooms import box_room
from tiny_image_model import WIDTH, write_image_model

from sceneseg.cli.app import main
from sceneseg.core.options import Options


@pytest.fixture(scope="session")
def analysis(tmp_path_factory):
    """Tiny random models, whose labels mean nothing."""
    import torch

    from sceneseg.network.config import DEFAULT, ModelConfig
    from sceneseg.network.model import Model, save_model
    from sceneseg.network.uniseg3d import UniSeg3D

    folder = tmp_path_factory.mktemp("models")
    write_image_model(folder / "image")
    torch.manual_seed(0)
    tiny = replace(DEFAULT, channels=(16, 16), blocks=1, width=16, heads=2, layers=1, hidden=16, text_width=WIDTH)
    classes = ("wall", "floor", "cabinet", "table")
    config = ModelConfig(tiny, classes, classes[:2], str(folder / "image"), "none", "none", "default", 0.02, ())
    save_model(Model(config, UniSeg3D(config).eval()), folder / "masks")
    return Options(model=str(folder / "masks"), image_model=str(folder / "image"), quality="fast", device="cpu")


@pytest.fixture
def run(analysis, tmp_path, monkeypatch, capsys):
    """Runs `sceneseg` in this process and in an empty folder. An exception, which would be a traceback, is raised."""
    monkeypatch.chdir(tmp_path)

    def run(command, *words):
        models = ["--model", analysis.model, "--image-model", analysis.image_model, "--quality", "fast"]
        monkeypatch.setattr(sys, "argv", ["sceneseg", command, *(models if command != "export" else []), *words])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        code = ended.value.code
        return SimpleNamespace(failed=bool(code), out=out, err=err + (code if isinstance(code, str) else ""))

    return run


@pytest.fixture
def write_room(tmp_path):
    """Writes a small room that lies at negative x and y."""

    def write(name, seed=0):
        room = box_room(seed, spacing=0.08)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / name, np.hstack([room.points - [5, 5, 0], room.colors]))
        return room

    return write
