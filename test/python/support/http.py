"""A small HTTP server on loopback, for stand-ins of services that are out of reach."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    """Names are in lower case."""
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Response(NamedTuple):
    body: object = None
    """Bytes and text are sent as they are, anything else as JSON."""
    status: int = 200
    headers: dict | None = None


class _Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256


@contextmanager
def serve(answer):
    """Yield the URL of a server that calls `answer(Request)`: a `Response` is sent, None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            response = answer(Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body))
            if response is not None:
                # A client that has timed out is gone by now, which is what such a test wants.
                with suppress(BrokenPipeError, ConnectionResetError):
                    self._send(response)

        do_POST = do_GET

        def _send(self, response):
            body, kind = response.body, "text/html"
            if not isinstance(body, bytes | str):
                body, kind = json.dumps(body), "application/json"
            body = body.encode() if isinstance(body, str) else body
            self.send_response(response.status)
            for name, value in {"content-type": kind, "content-length": len(body), **(response.headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = _Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
