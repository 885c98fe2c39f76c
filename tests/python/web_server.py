"""A web server on this machine that serves ranges, stands in for the hub or a proxy, and misbehaves on request."""

import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


def environment(home, **variables):
    """The user's, without any setting for the hub or a proxy. A hub that no test has named has no valid address."""
    kept = {name: value for name, value in os.environ.items() if not re.search("^HF_|^HUGGING|_PROXY$", name.upper())}
    return {**kept, "HF_HOME": str(home), "HF_ENDPOINT": "http://127.0.0.1:0", **variables}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.name = unquote(urlsplit(self.path).path).lstrip("/")
        self.server.requests.append((self.command, self.path, self.headers))
        if not self.server.intercept(self):
            self.serve()

    do_HEAD = do_GET

    def serve(self, cut_after=None):
        content = self.server.files.get(self.name)
        if content is None:
            return self.answer(404, {"X-Repo-Commit": self.server.commit})
        headers = {"ETag": f'"{self.server.checksum(content)}"', "X-Repo-Commit": self.server.commit}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked or not self.server.serves_ranges:
            return self.answer(200, headers, content, cut_after)
        start, end = int(asked[1]), min(int(asked[2]) + 1, len(content))
        if start >= end:
            return self.answer(416, {"Content-Range": f"bytes */{len(content)}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(content)}"
        return self.answer(206, headers, content[start:end], cut_after)

    def answer(self, status, headers=(), body=b"", cut_after=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.server.sent += len(body[:cut_after])
            self.wfile.write(body[:cut_after])
        self.close_connection |= cut_after is not None
        return True

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`intercept` sees each request first, and returns true if it has dealt with it."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.checksums, self.sent = {}, [], {}, 0
        self.serves_ranges, self.commit, self.intercept = True, COMMIT, lambda _: False
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def checksum(self, content):
        if content not in self.checksums:
            self.checksums[content] = hashlib.sha256(content).hexdigest()
        return self.checksums[content]

    def add_repository(self, name, files, revision="main", is_listed=True):
        self.files |= {f"{name}/resolve/{revision}/{path}": content for path, content in files.items()}
        if is_listed:
            listing = {"siblings": [{"rfilename": path} for path in files]}
            self.files[f"api/models/{name}/revision/{revision}"] = json.dumps(listing).encode()

    def paths(self, method="GET"):
        return [path for used, path, _ in self.requests if used == method]

    def tokens(self):
        return {headers.get("authorization") for _, _, headers in self.requests}

    def handle_error(self, *_):
        """A client may hang up once it has what it needs."""

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()
