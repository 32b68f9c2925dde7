"""Downloads that fail, against a stand-in for the hub on loopback."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub as hub
import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from sceneseg import SceneSegError
from sceneseg.cli.app import app
from sceneseg.vision.pretrained import REVISIONS, locate

NAME = "facebook/sam-vit-base"


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def point_at(port):
        monkeypatch.setattr(hub, "model_info", hub.HfApi(f"http://127.0.0.1:{port}", token=False).model_info)

    return point_at


@pytest.mark.parametrize(
    ("status", "cause"), [(429, "rate limit"), (503, "is down"), (404, "no public model"), (403, "refused")]
)
def test_the_servers_answer_is_the_cause(point_at, status, cause):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        point_at(server.server_port)
        with pytest.raises(SceneSegError, match=cause):
            locate(NAME)
        server.shutdown()
    assert any(REVISIONS[NAME] in path for path in asked)


@pytest.mark.parametrize(("offline", "cause"), [(False, "no connection"), (True, "offline mode")])
def test_no_connection_is_told_from_offline_mode(point_at, monkeypatch, offline, cause):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    with socket.socket() as closed:  # bound, but not listening
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1])
        with pytest.raises(SceneSegError, match=cause):
            locate(NAME)


def test_fetched_models_serve_a_machine_without_a_network(point_at, tmp_path, monkeypatch):
    (tmp_path / "hub").mkdir()
    (tmp_path / "blob").write_text("weights")
    (tmp_path / "hub/model.safetensors").symlink_to(tmp_path / "blob")  # as the hub's cache keeps files
    monkeypatch.setattr("sceneseg.pipeline.downloads.default_models", lambda: {NAME: tmp_path / "hub"})
    for _ in range(2):
        assert CliRunner().invoke(app, ["fetch", "-o", str(tmp_path / "stick")]).exit_code == 0
    (tmp_path / "blob").unlink()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("SCENESEG_MODELS", str(tmp_path / "stick"))
    assert (locate(NAME) / "model.safetensors").read_text() == "weights"
