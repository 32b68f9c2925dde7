"""A viser server that only its own page can use.

viser checks neither Origin nor Host, and lets any client ask for a public tunnel. It has no hook for that, so the
`websockets` server that it starts is given one here.
"""

import contextlib
import errno
import io
import ipaddress
import re
import socket
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from sceneseg.core.errors import SceneSegError

USUAL_PORT = 8080
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)
# Of the messages that its page makes within 50 ms, viser sends only the last. So that Enter cannot displace the last
# keystroke, a form waits for that time to pass.
_PATIENT_FORMS = b"""<script>addEventListener("submit", (event) => {
  const form = event.target;
  if (form.waited) return;
  event.preventDefault();
  event.stopPropagation();
  setTimeout(() => { form.waited = true; form.requestSubmit(); form.waited = false; }, 60);
}, true)</script>"""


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


class LocalServer(viser.ViserServer):
    """Answers only requests that name this machine and come from its own page, and opens no tunnel."""

    def __init__(self, host: str, port: int | None, label: str) -> None:
        listener, serve, guarded = listen(host, port), websockets.asyncio.server.serve, []
        address, port = listener.getsockname()[:2]
        self.is_private = ipaddress.ip_address(address).is_loopback
        self._names = {"localhost", host.lower()} | (set() if self.is_private else {socket.gethostname().lower()})
        shown = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}"

        def guarded_serve(handler: Callable, *_: object, process_request: Callable, **options: Any) -> Any:
            def screen(connection: ServerConnection, request: Request) -> Response | None:
                if not self._allows(request):
                    return connection.respond(HTTPStatus.FORBIDDEN, f"Open {self.url} instead.\n")
                if "Accept-Encoding" in request.headers:  # the page is packed already, and is to be added to
                    del request.headers["Accept-Encoding"]
                return process_request(connection, request)

            guarded.append(True)
            return serve(handler, sock=listener, process_request=screen, process_response=_finish, **options)

        with patch("websockets.asyncio.server.serve", guarded_serve), contextlib.redirect_stdout(io.StringIO()):
            super().__init__("127.0.0.1", 0, label, verbose=False)
        if not guarded:
            self.stop()
            listener.close()
            raise SceneSegError(f"viser {viser.__version__} cannot be kept from other pages. Install viser 1.1.")

    def _allows(self, request: Request) -> bool:
        """A foreign name in Host is a site that has pointed its DNS here. Any port will do, for SSH forwarding."""
        hosts, origins = ([value.lower() for value in request.headers.get_all(key)] for key in ("Host", "Origin"))
        if len(hosts) != 1 or not (found := _HOST.fullmatch(hosts[0])):
            return False
        name = found[1] or found[2]
        ours = (f"http://{hosts[0]}", f"https://{hosts[0]}")
        return (name in self._names or _is_address(name)) and all(origin in ours for origin in origins)

    def request_share_url(self, verbose: bool = True) -> None:
        return None

    def stop(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            super().stop()


def _finish(connection: ServerConnection, request: Request, response: Response) -> None:
    """No other page may frame ours, and no link (`?websocket=...`) may point ours at another server."""
    if response.status_code == HTTPStatus.OK:
        host = request.headers["Host"]
        own = f"'self' ws://{host} wss://{host} blob: data:"
        response.headers["Content-Security-Policy"] = f"frame-ancestors 'none'; connect-src {own}; img-src {own}"
        if response.headers["Content-Type"].startswith("text/html"):
            response.body = bytes(response.body) + _PATIENT_FORMS
            del response.headers["Content-Length"]
            response.headers["Content-Length"] = str(len(response.body))
