"""A chat endpoint on loopback that does as a test tells it."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-0123456789"


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


def said(content, finish_reason="stop", *, delay=0, model="fake-1", refusal=None, **choice):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choices = [{"index": 0, "message": message, "finish_reason": finish_reason, **choice}]
    return Response({"model": model, "choices": choices}, delay=delay)


def failure(status, message="no", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


class FakeEndpoint(ThreadingHTTPServer):
    """Sends the responses in `script` first, and then whatever `respond(request)` returns."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = []
        self.respond = lambda request: said("1.0")
        self.requests, self.times, self.keys = [], [], set()
        self.lock, self.closing = threading.Lock(), threading.Event()

    def wait_for(self, count):
        deadline = time.monotonic() + 120
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"only {len(self.requests)} requests came"
            time.sleep(0.01)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.times.append(time.monotonic())
            server.keys.add(self.headers["Authorization"])
            response = server.script.pop(0) if server.script else None
        if self.path != "/v1/chat/completions":
            response = failure(404)
        response = response or server.respond(request)
        server.closing.wait(response.delay)
        body = response.body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(OSError):  # the client may have given up
            self.send_response(response.status)
            standard = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in (standard | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def fake_endpoint(monkeypatch, tmp_path):
    """Serve one, and make it the default, with a made-up key and a cache of the test's own."""
    with FakeEndpoint() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr("snellen.clients.chat._FIRST_WAIT", 0.01)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
