"""Serving a playground to browsers on this machine, for `ddpg play`."""

import json
import secrets
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from ...errors import UserError
from .playground import Playground

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 10_000


class Server(socketserver.ThreadingTCPServer):
    """Listens on a port, or on any that is free, from a thread, until it is stopped.

    Its address holds a secret, so that other pages in the browser cannot use it.
    """

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use

    def __init__(self, playground: Playground, port: int = 0) -> None:
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", "Ports run from 0 to 65535")
            raise UserError(f"Cannot listen on port {port}: {cause}. Choose another.") from None
        self.playground, self.secret_path = playground, f"/{secrets.token_urlsafe(12)}"
        self.address = f"http://{LOOPBACK}:{self.server_address[1]}{self.secret_path}"
        self.page = playground.page(self.secret_path)  # a tunnel may give it another port
        self.turn = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab that closed is no fault
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self._knows_the_secret():
            self._send(200, self.server.page, "text/html")

    def do_POST(self) -> None:
        if not self._knows_the_secret():
            return
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            self._send(413, f"A request states its length, of at most {MAX_REQUEST_BYTES:,} bytes")
            return
        asked = self.rfile.read(int(length))
        with self.server.turn:
            answer = self.server.playground.answer(asked)
        self._send(400 if "error" in answer else 200, json.dumps(answer), "application/json")

    def log_message(self, format: str, *args: Any) -> None:
        """A dozen requests a second would flood the shell or the cell."""

    def _knows_the_secret(self) -> bool:
        known = secrets.compare_digest(self.path.encode(), self.server.secret_path.encode())
        if not known:
            self.send_error(404, "Open the whole address that was printed")
        return known

    def _send(self, status: int, text: str, kind: str = "text/plain") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
