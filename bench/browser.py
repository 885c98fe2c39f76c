"""Timing the viewer, the web app and Netron in one Chromium, with all servers on loopback."""

import gzip
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright
from playwright.sync_api import TimeoutError as PatienceError

NETRON_PATIENCE = 120.0
READY = "body[data-state=ready]"
WEB_APP = Path(__file__).resolve().parents[1] / "target/web"

# Python's own server, which neither compresses nor serves ranges.
STATIC = """
import functools, http.server, sys
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1])
http.server.ThreadingHTTPServer.request_queue_size = 64
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
print(f"http://127.0.0.1:{server.server_port}/{sys.argv[2]}", flush=True)
server.serve_forever()
"""

NETRON = """
import sys, netron
host, port = netron.start(sys.argv[1], address=("127.0.0.1", 0), browse=False)
print(f"http://{host}:{port}/", flush=True)
netron.wait()
"""

# Netron forbids `eval`, which Playwright's own ways of waiting need.
WATCH = """const timer = setInterval(() => {{
    if (!document.querySelector({ready!r})) return;
    clearInterval(timer);
    requestAnimationFrame(() => setTimeout(() => console.log("drawn")));
}}, 10);"""

# Scrolls once in every frame, to and fro, and gives the milliseconds from each frame to the next.
PAN = """async () => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())));
    const times = [await frame()];
    for (let step = 0; step < 60; step++) {
        const wheel = { deltaX: step % 20 < 10 ? 6 : -6, deltaY: step % 20 < 10 ? 30 : -30, bubbles: true };
        document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", wheel));
        times.push(await frame());
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""

# Does something, and gives the milliseconds until its result is drawn.
TIMED = """async () => {{
    const start = performance.now();
    {action};
    do await new Promise(requestAnimationFrame); while (document.body.dataset.state !== "ready");
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
}}"""


@cache
def chromium() -> Browser:
    # Netron's page would look for a newer version.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return sync_playwright().start().chromium.launch(executable_path=shutil.which("chromium"), args=[rules])


@contextmanager
def visit(command: Sequence[str | Path], ready: str) -> Iterator[tuple[Page, float]]:
    """Starts a server and opens the address that it prints. Gives the seconds until `ready` matches."""
    with chromium().new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as page:
        # Netron draws nothing until its cookie notice has been answered once.
        page.context.add_cookies([{"name": "consent", "value": "1", "url": "http://127.0.0.1"}])
        page.add_init_script(WATCH.format(ready=ready))
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                url = next(line.strip() for line in server.stdout or () if line.startswith("http"))
                with page.expect_console_message(lambda line: line.text == "drawn", timeout=NETRON_PATIENCE * 1000):
                    page.goto(url, wait_until="commit")
                yield page, time.perf_counter() - start
            finally:
                server.kill()


def view_command(binary: Path, model: Path) -> list[str | Path]:
    return [binary, "view", model, "--port", "0", "--no-browser"]


@contextmanager
def viewer(binary: Path, model: Path) -> Iterator[Page]:
    with visit(view_command(binary, model), f"{READY} [role=treeitem]") as (page, _):
        yield page


def press(page: Page, key: str) -> float:
    action = f"dispatchEvent(new KeyboardEvent('keydown', {{ key: '{key}' }}))"
    return float(page.evaluate(TIMED.format(action=action))) / 1000


def first_frame(binary: Path, model: Path) -> float:
    with visit(view_command(binary, model), READY) as (_, seconds):
        return seconds


def web_first_frame(model: Path) -> float:
    """On a first visit, so with loading and compiling the engine."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app").symlink_to(WEB_APP)
        Path(folder, model.name).symlink_to(model)
        with visit([sys.executable, "-c", STATIC, folder, f"app/?url=../{model.name}"], READY) as (_, seconds):
            return seconds


def web_code_bytes() -> int:
    """All but the examples, each file under gzip."""
    files = [path for path in WEB_APP.rglob("*") if path.is_file() and path.parent.name != "examples"]
    return sum(len(gzip.compress(path.read_bytes(), 6)) for path in files)


@cache
def netron_first_frame(model: Path) -> float:
    """One run. Giving up only understates its time, unless Netron would not even draw a small model."""
    try:
        with visit([sys.executable, "-c", NETRON, model], "body.default .node") as (_, seconds):
            return seconds
    except PatienceError:
        if model.stem == "resnet":
            sys.exit("Netron drew nothing. It stops working 180 days after a release: upgrade it.")
        return NETRON_PATIENCE


@cache
def pan_frame(binary: Path, model: Path) -> float:
    """The mean time of a frame of the flat view, at the zoom where that is longest."""
    with viewer(binary, model) as page:
        press(page, "f")
        press(page, "0")
        means = []
        while int(float(page.inner_text("#zoom").rstrip("%"))) < 200:
            means.append(statistics.mean(page.evaluate(PAN)) / 1000)
            press(page, "+")
            press(page, "+")
        return float(max(means))


def opening(binary: Path, model: Path) -> float:
    """The median time to open or close the attention of a repeated layer."""
    with viewer(binary, model) as page:
        page.get_by_role("treeitem").filter(has_text="self_attn").click()
        page.wait_for_selector(f"{READY} #selection:not([hidden])")
        return statistics.median(press(page, "Enter") for _ in range(7))


def searching(binary: Path, model: Path) -> float:
    """The slowest of a word that is everywhere, a rare name and a regular expression, until the results are drawn."""
    action = "Object.assign(document.getElementById('query'), {{ value: {!r} }}).dispatchEvent(new Event('input'))"
    with viewer(binary, model) as page:
        queries = "mul", "layers.17 q_proj", r"layers\.1\d/.*Softmax$"
        return max(float(page.evaluate(TIMED.format(action=action.format(query)))) for query in queries) / 1000
