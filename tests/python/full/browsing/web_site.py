"""Servers on this machine for the web app: one for its own files, and others that hold models."""

import mimetypes
import os
import re
from pathlib import Path

from web_server import Handler, Server

BUILT = Path(os.environ.get("OPSCOPE_WEB", Path(__file__).resolve().parents[4] / "target/web"))
SUB_PATH = "some/sub path"


class BrowserHandler(Handler):
    def answer(self, status, headers=(), body=b"", cut_after=None):
        media_type = mimetypes.guess_type(self.name.removesuffix(".wasm"))[0] or "application/octet-stream"
        headers = {"Content-Type": media_type, "Cache-Control": "no-store", **self.server.headers, **dict(headers)}
        return super().answer(status, headers, body, cut_after)


class Host(Server):
    """Lets other sites read its files, as the hub does."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = BrowserHandler
        self.headers = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "Content-Range"}

    def checksum(self, content):
        return len(content)


class Site(Host):
    """Has the app below a path, with no special header and no ranges. `hub` stands in for Hugging Face."""

    def __init__(self, hub):
        super().__init__()
        assert BUILT.exists(), f"{BUILT} is missing: run scripts/build-web"
        self.headers, self.serves_ranges = {}, False
        files = {path.relative_to(BUILT).as_posix(): path.read_bytes() for path in BUILT.rglob("*") if path.is_file()}
        files["index.html"] = re.sub(rb'(?<=name="hub" content=")[^"]*', hub.url.encode(), files["index.html"])
        self.files = {f"{SUB_PATH}/{name}": content for name, content in files.items()}
        self.page = f"{self.url}/{SUB_PATH.replace(' ', '%20')}/index.html"

    def unplug(self):
        """From now on every request fails, also on connections that are open."""
        self.intercept = lambda handler: setattr(handler, "close_connection", True) or True
