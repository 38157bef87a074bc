"""A web server on the loopback interface that serves bytes, and can be made to misbehave."""

import re
import threading
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Site:
    url: str = ""
    files: dict = field(default_factory=dict)  # path to content
    # Path to what its next requests meet: an HTTP status, "cut" (half of what is left), or a URL.
    mishaps: dict = field(default_factory=dict)
    ranges: bool = True
    requests: list = field(default_factory=list)  # each as its path and its Range header


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, self.path[1:]
        site.requests.append((path, self.headers["Range"]))
        mishap = site.mishaps[path].pop(0) if site.mishaps.get(path) else None
        if isinstance(mishap, int):
            return self.answer(mishap)
        if mishap not in (None, "cut"):
            return self.answer(302, Location=mishap)
        if path not in site.files:
            return self.answer(404)
        body = site.files[path]
        size, tag = len(body), f'"{zlib.crc32(body)}"'
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        if not (asked and site.ranges and self.headers["If-Range"] in (None, tag)):
            return self.answer(200, body, mishap, ETag=tag)
        if (start := int(asked[1])) >= size:
            return self.answer(416, Content_Range=f"bytes */{size}")
        return self.answer(
            206, body[start:], mishap, Content_Range=f"bytes {start}-{size - 1}/{size}"
        )

    def answer(self, status, body=b"", cut=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_files():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.site = Site(f"http://127.0.0.1:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.site
        finally:
            server.shutdown()
            thread.join()
