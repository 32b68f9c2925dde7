"""Who may reach the viewer. Every request here goes to a server that the test has started on loopback."""

import http.client
import socket

import msgspec
import pytest
import viser
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sceneseg import SceneSegError
from sceneseg.viewer import server as module
from sceneseg.viewer.server import LocalServer


@pytest.fixture(scope="module")
def server():
    yield (server := LocalServer("127.0.0.1", 0, "test"))
    server.stop()


def get(server, host):
    connection = http.client.HTTPConnection("127.0.0.1", server.get_port(), timeout=10)
    connection.request("GET", "/", headers={"Host": host})
    (response := connection.getresponse()).read()
    connection.close()
    return response


def open_socket(server, origin):
    url, protocol = f"ws://127.0.0.1:{server.get_port()}", f"viser-v{viser.__version__}"
    return connect(url, origin=origin, subprotocols=[protocol], proxy=None, max_size=None)


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "localhost:9999", "LOCALHOST", "[::1]:8080"])
def test_this_machines_names_are_served_on_any_forwarded_port(server, host):
    response = get(server, host)
    policy = response.getheader("Content-Security-Policy")
    assert response.status == 200 and "frame-ancestors 'none'" in policy and "connect-src 'self'" in policy


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example:8080", "localhost; connect-src *", ""])
def test_other_names_are_refused(server, host):
    assert get(server, host).status == 403


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1", "http://127.0.0.1"])
def test_other_pages_cannot_connect(server, origin):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, origin)


def test_its_own_page_connects_but_gets_no_tunnel(server, monkeypatch):
    tunnels, asked, refuse = [], [], server._thread_executor.submit
    monkeypatch.setattr(viser._viser, "ViserTunnel", lambda *arguments: tunnels.append(arguments))
    monkeypatch.setattr(server._thread_executor, "submit", lambda job: asked.append(refuse(job)) or asked[-1])
    with open_socket(server, server.url) as page:
        assert page.recv(10)
        page.send(msgspec.msgpack.encode({"type": "ShareUrlRequest"}))
        for _ in range(200):
            if not asked:
                page.ping().wait(10)
    assert asked[0].result(10) is None and not tunnels and server.is_private


def test_a_busy_port_is_passed_over_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        monkeypatch.setattr(module, "USUAL_PORT", port := busy.getsockname()[1])
        with module.listen("127.0.0.1", None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1" and listener.getsockname()[1] != port
        with pytest.raises(SceneSegError, match=f"Port {port} is in use"):
            LocalServer("127.0.0.1", port, "test")
