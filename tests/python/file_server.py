"""An HTTP server on 127.0.0.1 that serves a folder, notes its requests, and misbehaves as it is told."""

import hashlib
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class FileServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), lambda *arguments: Handler(*arguments, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.has_ranges = self.has_tags = True
        self.longest_range = 2**62
        # Called with each request. It may wait, and may return a status, "drop" or "cut".
        self.mishap = lambda request: None
        # The first and the end position of each body.
        self.sent = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def bytes_sent(self):
        return sum(stop - first for first, stop in self.sent)

    def handle_error(self, request, address):
        """Clients hang up on purpose."""


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        mishap = self.server.mishap(self)
        self.close_connection |= mishap is not None
        path = Path(self.translate_path(self.path))
        if isinstance(mishap, int):
            self.send_error(mishap)
        elif not path.is_file():
            super().do_GET()
        elif mishap != "drop":
            self.send_bytes(path.read_bytes(), mishap == "cut")

    def send_bytes(self, data, is_cut):
        asked = self.server.has_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        first, stop = 0, len(data)
        if asked:
            first = int(asked[1])
            stop = min(int(asked[2]) + 1, len(data), first + self.server.longest_range)
            if first >= len(data):
                return self.send_error(416)
        self.server.sent.append((first, stop))
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {first}-{stop - 1}/{len(data)}")
        if self.server.has_tags:
            self.send_header("ETag", f'"{hashlib.md5(data).hexdigest()}"')
        self.send_header("Content-Length", str(stop - first))
        self.end_headers()
        self.wfile.write(data[first : (first + stop) // 2 if is_cut else stop])
