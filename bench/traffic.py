"""Counting what opscope fetches, with a proxy on this machine."""

import os
import select
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def received_bytes(binary: Path, address: str) -> int:
    """All that servers send while the figure is drawn with an empty cache, with HTTP's headers and TLS."""
    sizes: list[int] = []

    class Tunnel(BaseHTTPRequestHandler):
        def do_CONNECT(self) -> None:
            host, port = self.path.rsplit(":", 1)
            with socket.create_connection((host, int(port))) as server, suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                other = {server: self.connection, self.connection: server}
                while chunk := (sender := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    sizes.append(len(chunk) if sender is server else 0)
                    other[sender].sendall(chunk)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        kept = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
        settings = {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_port}", "HF_HUB_CACHE": folder}
        subprocess.run([binary, "export", address, "-o", "out.svg"], cwd=folder, env=kept | settings, check=True)
        proxy.shutdown()
    if not sizes:
        raise RuntimeError("nothing went through the proxy, so nothing was measured")
    return sum(sizes)
