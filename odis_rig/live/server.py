"""HTTP on loopback, for one browser that holds the token."""

import json
import os
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socket import SHUT_RDWR, socket
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl
from weakref import WeakSet

from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError, validate_call

from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.values import demand_of
from odis_rig.live.messages import Message
from odis_rig.live.transfers import MAX_UPLOAD_BYTES, Download

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = MAX_UPLOAD_BYTES * 3 // 2
"""This leaves room for an upload in Base64."""
_SHUTDOWN_POLL_S = 0.05
_PAGE = Path(__file__).with_name("page")
# Not from `mimetypes`, which on Windows follows the registry and may call a script plain text.
_PAGE_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_GUARD_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_ARGUMENTS = TypeAdapter(dict[str, JsonValue])


@dataclass(frozen=True)
class Picture:
    png: bytes
    readings: Mapping[str, object] = field(default_factory=dict)
    """These are sent in a header, so that they always belong to the picture on screen."""


Routes = Mapping[str, Callable[..., Picture | Download | Mapping[str, object] | None]]
"""Maps "GET /api/state" to a function, which takes the query or the JSON body as keywords."""


class LiveServer(ThreadingTCPServer):
    """The running server of the page, which `serve_rig` and `serve_cube` yield.

    It listens on 127.0.0.1 only.

    Attributes
    ----------
    port : int
        The port on which it listens.
    token : str
        The secret that every request for data or an action must carry. It is new at each start.
    """

    # Closing waits for every request: a thread left inside torch or numpy aborts Python's exit.
    allow_reuse_address = os.name != "nt"  # there it would let two servers share a port
    request_queue_size = 32

    def __init__(self, routes: Routes, port: int = 0) -> None:
        """Listen on `port`, or on any free one."""
        checked = validate_call(config=ConfigDict(allow_inf_nan=False))
        self.routes: Routes = {name: checked(function) for name, function in routes.items()}
        self.page_files = {f"/{path.name}": path for path in _PAGE.iterdir()}
        self.page_files["/"] = _PAGE / "index.html"
        self._connections: WeakSet[socket] = WeakSet()
        self.token = secrets.token_urlsafe(24)
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot serve the page on port {port}: {error.strerror}. Choose another --port, "
                "or leave it out."
            ) from None
        self.port = int(self.server_address[1])

    @property
    def url(self) -> str:
        """The page's address, including its token. Treat it as a password."""
        # The token is in the fragment, which a browser never sends to any server.
        return f"http://{LOOPBACK}:{self.port}/#{self.token}"

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Accept requests, each in a thread of its own."""
        Thread(target=self.serve_forever, args=[_SHUTDOWN_POLL_S], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
            for connection in self._connections:  # browsers hold spare ones open
                with suppress(OSError):
                    connection.shutdown(SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a page that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LiveServer
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if not self._from_our_page():
            self._refuse(HTTPStatus.FORBIDDEN, "Only the page that `odis live` serves may ask.")
        elif self.command == "GET" and (file := self.server.page_files.get(path)):
            self._send(HTTPStatus.OK, _PAGE_TYPES[file.suffix], file.read_bytes())
        elif not self._holds_token():
            self._refuse(
                HTTPStatus.UNAUTHORIZED,
                "This page's token is missing or old. Open the address that `odis live` printed.",
            )
        elif route := self.server.routes.get(f"{self.command} {path}"):
            self._answer(route, query)
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_: object) -> None:
        """Log nothing, because the requests for frames would fill the terminal."""

    def _from_our_page(self) -> bool:
        """Check Host against DNS rebinding, and Origin against scripts of other sites."""
        host = self.headers.get("Host")
        ours = {f"{name}:{self.server.port}" for name in (LOOPBACK, "localhost")}
        return host in ours and self.headers.get("Origin") in (None, f"http://{host}")

    def _holds_token(self) -> bool:
        given = self.headers.get("Authorization", "")
        return secrets.compare_digest(given.encode(), f"Bearer {self.server.token}".encode())

    def _answer(self, route: Callable[..., object], query: str) -> None:
        try:
            result = route(**(self._body() if self.command == "POST" else dict(parse_qsl(query))))
        except ValidationError as error:
            # For a union, the deepest error belongs to the member that was meant.
            fault = max(error.errors(), key=lambda one: len(one["loc"]))
            self._refuse(HTTPStatus.BAD_REQUEST, f"{_subject(fault['loc'])} {demand_of(fault)}.")
        except OdisError as error:
            status = (
                HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.CONFLICT
            )
            self._refuse(status, Message.of_error(error))
        except Exception:
            self._refuse(
                HTTPStatus.INTERNAL_SERVER_ERROR,
                "odis had an internal error. Its terminal shows the details.",
            )
            raise
        else:
            if isinstance(result, Picture):
                self._send(HTTPStatus.OK, "image/png", result.png, _json(result.readings))
            elif isinstance(result, Download):
                about = _json({"name": result.name, "notes": result.notes})
                self._send(HTTPStatus.OK, "application/octet-stream", result.content, about)
            else:
                self._send(HTTPStatus.OK, "application/json", _json(result).encode())

    def _body(self) -> Mapping[str, object]:
        length = self.headers.get("Content-Length", "0")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY_BYTES):
            raise InputError(f"A request may hold {MAX_BODY_BYTES} bytes at most. Shorten it.")
        return _ARGUMENTS.validate_json(self.rfile.read(int(length)) or b"{}")

    def _refuse(self, status: HTTPStatus, why: Message | str) -> None:
        message = Message(why, level="bad") if isinstance(why, str) else why
        self._send(status, "application/json", _json({"error": message}).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes, readings: str = "") -> None:
        self.send_response(status)
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), **_GUARD_HEADERS}
        for name, value in (headers | ({"X-Readings": readings} if readings else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _json(values: object) -> str:
    return json.dumps(values, default=asdict)


def _subject(place: tuple[int | str, ...]) -> str:
    """The page shows an option in backticks as the label of its control."""
    names = [part for part in place if isinstance(part, str)]
    return f"`{names[-1]}=`" if names else "The request"
