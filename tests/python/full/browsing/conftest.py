"""The fixtures of the viewer's quick tests, and a site for the web app."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "viewer"))
from viewer.conftest import browser, mode, model, serve, served, start, tab, urls, viewer, visit
from web_site import Host, Site

__all__ = ["browser", "mode", "model", "serve", "served", "start", "tab", "urls", "viewer", "visit"]


@pytest.fixture
def hub():
    with Host() as server:
        yield server


@pytest.fixture
def site(hub):
    with Site(hub) as server:
        yield server
