"""One Chromium for all tests. Any error on a page fails its test."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import onnx
import pytest
from playwright.sync_api import sync_playwright
from viewer_driver import Viewer, decoder

SCREEN = {"viewport": {"width": 1400, "height": 900}, "reduced_motion": "reduce"}


@pytest.fixture(scope="module")
def browser():
    """Playwright runs once at a time, and other modules start their own."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "decoder.onnx"
    onnx.save(decoder(), path)
    return path


@contextmanager
def running(opscope, *args, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([opscope, *map(str, args)], **pipes, **options) as server:
        try:
            server.url = server.stdout.readline().strip()
            assert server.url.startswith("http://"), server.stderr.read()
            yield server
        finally:
            server.kill()


@pytest.fixture
def start(opscope):
    """Runs the program with these arguments until the test ends. The process has the attribute `url`."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(running(opscope, *args, **options))


@pytest.fixture
def serve(start):
    return lambda *args: start("view", *args, "--port", 0, "--no-browser")


@pytest.fixture(scope="module")
def tab(browser):
    """Shared by the visits that need no settings of their own, since a window is slow to open."""
    return browser.new_page(**SCREEN)


@pytest.fixture
def visit(browser, tab):
    viewers = []

    def visit(url, **options):
        viewers.append(Viewer(browser.new_page(**SCREEN | options) if options or viewers else tab, url))
        return viewers[-1]

    yield visit
    for viewer in viewers:
        viewer.leave()
        if viewer.page is not tab:
            viewer.page.close()
    assert [error for viewer in viewers for error in viewer.errors] == []


@pytest.fixture(scope="session")
def urls(opscope, model):
    opscope("export", model, "-o", model.with_suffix(".html"))
    with running(opscope, "view", model, "--port", 0, "--no-browser") as server:
        yield {"served": server.url, "offline": model.with_suffix(".html").as_uri()}


@pytest.fixture(params=["served", "offline"])
def mode(request):
    return request.param


@pytest.fixture
def viewer(visit, urls, mode):
    return visit(urls[mode])


@pytest.fixture
def served(visit, urls):
    return visit(urls["served"])


@pytest.fixture
def show(opscope, serve, visit, mode, tmp_path):
    """Opens any model, served and offline."""

    def show(path):
        if mode == "served":
            return visit(serve(path).url)
        opscope("export", path, "-o", tmp_path / "page.html")
        return visit((tmp_path / "page.html").as_uri())

    return show
