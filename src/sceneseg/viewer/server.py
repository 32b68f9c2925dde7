"""A web server that only its own page can use."""

import contextlib
import errno
import ipaddress
import json
import re
import socket
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sceneseg.core.errors import SceneSegError
from sceneseg.viewer.actions import Actions
from sceneseg.viewer.session import Session, explain

USUAL_PORT = 8080
PAGE = Path(__file__).with_name("page")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)
_LARGEST_REQUEST = 1 << 20  # bytes
_JSON, _TEXT, _BYTES = "application/json", "text/plain; charset=utf-8", "application/octet-stream"
_TYPES = {".html": "text/html; charset=utf-8", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _is_address(name: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(name) is not None
    return False


def listen(host: str, port: int | None) -> socket.socket:
    """A listening socket. With no `port`, the usual one or the next that is free."""
    for attempt in [port] if port is not None else [*range(USUAL_PORT, USUAL_PORT + 20), 0]:
        try:
            family, _, _, _, address = socket.getaddrinfo(host, attempt, type=socket.SOCK_STREAM)[0]
            return socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise SceneSegError(f"Cannot listen on {host!r}: {error}. Give another --host or --port.") from error
    raise SceneSegError(f"Port {port} is in use. Give another --port, or none to have a free one chosen.")


class Server(ThreadingHTTPServer):
    """Serves a session from a thread of its own while it is used as a context manager."""

    def __init__(self, session: Session, host: str = "127.0.0.1", port: int | None = None) -> None:
        listener = listen(host, port)
        address, port = listener.getsockname()[:2]
        super().__init__((address, port or 0), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.session, self.actions = session, Actions(session)
        self.files = {f"/{path.name}": path for path in PAGE.iterdir() if path.suffix in _TYPES}
        self.files["/"] = PAGE / "index.html"
        self.is_private = ipaddress.ip_address(address).is_loopback
        self.names = {"localhost", host.lower()} | (set() if self.is_private else {socket.gethostname().lower()})
        shown = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}"
        self.closed = False

    def __enter__(self) -> "Server":
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed = True
        self.shutdown()
        self.server_close()
        self.session.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a page that was closed is no error
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send(self, content: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK, name: str = "") -> None:
        self.send_response(status)
        headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(content))}
        if name:
            headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name)}"
        if status != HTTPStatus.OK:  # the request's body may not have been read
            headers["Connection"] = "close"
        for header, value in headers.items():
            self.send_header(header, value)
        self.end_headers()
        self.wfile.write(content)

    def _refuse(self, status: HTTPStatus, text: str = "") -> None:
        self._send((text or status.phrase).encode(errors="replace"), _TEXT, status)

    def _is_ours(self) -> bool:
        """A foreign name in Host is a site that has pointed its DNS here. Any port will do, for SSH forwarding."""
        hosts, origins = ([value.lower() for value in self.headers.get_all(key, [])] for key in ("Host", "Origin"))
        if len(hosts) != 1 or not (found := _HOST.fullmatch(hosts[0])):
            return False
        name, ours = found[1] or found[2], (f"http://{hosts[0]}", f"https://{hosts[0]}")
        return (name in self.server.names or _is_address(name)) and all(origin in ours for origin in origins)

    def do_GET(self) -> None:
        session, path = self.server.session, self.path.partition("?")[0]
        drawing = session.listing.drawing
        texture = re.fullmatch(r"/textures/([0-9]{1,6})", path)
        if not self._is_ours():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} instead.")
        elif file := self.server.files.get(path):
            self._send(file.read_bytes(), _TYPES[file.suffix])
        elif path == "/drawing.json":
            self._send(json.dumps(session.describe()).encode(), _JSON)
        elif path == "/drawing.bin":
            self._send(drawing.vertices.tobytes() + drawing.triangles.astype("<u4").tobytes(), _BYTES)
        elif texture and int(texture[1]) < len(drawing.images):
            self._send(drawing.jpeg(int(texture[1])), "image/jpeg")
        else:
            self._refuse(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        """Only JSON is taken, which no other site's page can send without the server's leave."""
        actions, name = self.server.actions, self.path.removeprefix("/api/")
        if not self._is_ours() or self.headers.get_content_type() != _JSON:
            return self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} instead.")
        if self.server.closed:
            return self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "The viewer has stopped.")
        if name != "download" and name not in actions:
            return self._refuse(HTTPStatus.NOT_FOUND)
        if (request := self._read_request()) is None:
            return self._refuse(HTTPStatus.BAD_REQUEST)
        if name != "download":
            return self._send(json.dumps(actions.run(name, request)).encode(), _JSON)
        try:
            file_name, content = actions.download(request)
        except Exception as error:
            return self._refuse(HTTPStatus.CONFLICT, explain(error))
        self._send(content, _BYTES, name=file_name)

    def _read_request(self) -> dict[str, Any] | None:
        with contextlib.suppress(ValueError, RecursionError):
            if 0 < (length := int(self.headers.get("Content-Length", ""))) <= _LARGEST_REQUEST:
                request = json.loads(self.rfile.read(length))
                if isinstance(request, dict) and isinstance(request.get("version", 0), int):
                    return request
        return None
