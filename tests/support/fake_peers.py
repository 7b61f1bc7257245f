"""Small HTTP servers on loopback: one that receives webhooks, and a proxy that fails on cue."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx


class Received(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Peer:
    """Answers with `answer(request)`: a status, headers and a body, or None to hang up."""

    def __init__(self, answer=lambda request: (204, {}, b""), tls=None):
        self.answer, self.received = answer, []
        peer = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                peer.received.append(request := Received(self.command, self.path, headers, body))
                if reply := peer.answer(request):
                    self.send_response(reply[0])
                    for name, value in {"content-length": len(reply[2]), **reply[1]}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(reply[2])

            do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Proxy(Peer):
    """Passes requests to `target`. Replace `answer` to fail, with or without calling `forward`."""

    def __init__(self, target):
        super().__init__(self.forward)
        self._http = httpx.Client(base_url=target, trust_env=False, verify=False, timeout=60)

    def forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        got = self._http.request(
            request.method, request.path, headers=headers, content=request.body
        )
        return got.status_code, {"content-type": got.headers.get("content-type", "")}, got.content
