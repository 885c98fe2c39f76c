"""The fixtures of the viewer's quick tests. Playwright runs once at a time, so here a browser lasts for one module."""

import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[2] / "viewer"))
from viewer.conftest import SCREEN, mode, model, serve, served, start, urls, viewer, visit
from web_site import Host, Site

__all__ = ["mode", "model", "serve", "served", "start", "urls", "viewer", "visit"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(**SCREEN)


@pytest.fixture
def hub():
    with Host() as server:
        yield server


@pytest.fixture
def site(hub):
    with Site(hub) as server:
        yield server
