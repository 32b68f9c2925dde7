"""Who may reach the viewer. Every request here goes to a server that the test has started on loopback."""

import http.client
import socket

import pytest
from box_rooms import IDENTITY
from known_scene import ROOM, KnownScene

from sceneseg import Editor, SceneSegError
from sceneseg.viewer import server as module
from sceneseg.viewer.server import Server
from sceneseg.viewer.session import Session

JSON = {"Content-Type": "application/json"}
DELETE = '{"item": {"id": 0}}'


@pytest.fixture(scope="module")
def server():
    session = Session(ROOM.scan, IDENTITY, "room", lambda: Editor(KnownScene()))
    with Server(session, port=0) as server:
        session.open()
        yield server


def send(server, path="/", body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers)
    (response := connection.getresponse()).read()
    connection.close()
    return response


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "localhost:9999", "LOCALHOST", "[::1]:8080"])
def test_this_machines_names_are_served_on_any_forwarded_port(server, host):
    response = send(server, Host=host)
    policy = response.getheader("Content-Security-Policy")
    assert response.status == 200 and "frame-ancestors 'none'" in policy and "default-src 'self'" in policy


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example:8080", "localhost; connect-src *", ""])
def test_other_names_are_refused(server, host):
    assert send(server, "/drawing.bin", Host=host).status == 403
    assert send(server, "/api/delete", DELETE, Host=host, **JSON).status == 403


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1", "http://127.0.0.1"])
def test_other_pages_can_neither_read_nor_edit(server, origin):
    assert send(server, "/drawing.bin", Origin=origin).status == 403
    assert send(server, "/api/delete", DELETE, Origin=origin, **JSON).status == 403
    assert server.session.editor.result.reviewed is None


def test_a_form_cannot_edit(server):
    assert send(server, "/api/delete", DELETE, **{"Content-Type": "text/plain"}).status == 403
    assert send(server, "/api/state", "{}", Origin=server.url, **JSON).status == 200 and server.is_private


@pytest.mark.parametrize("path", ["/../server.py", "/server.py", "/textures/0", "/api/state"])
def test_only_the_page_is_served(server, path):
    assert send(server, path).status == 404


@pytest.mark.parametrize("body", ["[]", "{", '{"version": "1"}'])
def test_a_malformed_request_is_refused(server, body):
    assert send(server, "/api/state", body, **JSON).status == 400


def test_a_busy_port_is_passed_over_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        monkeypatch.setattr(module, "USUAL_PORT", port := busy.getsockname()[1])
        with module.listen("127.0.0.1", None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1" and listener.getsockname()[1] != port
        with pytest.raises(SceneSegError, match=f"Port {port} is in use"):
            module.listen("127.0.0.1", port)
