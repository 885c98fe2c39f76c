"""Runs the example notebook in a real kernel, saves it, converts it to HTML, and uses that in Chromium."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[3]
TOUR = ROOT / "examples/tour.ipynb"
PATIENCE_MS = 60_000

# The page around the notebook would fetch these.
WITHOUT_CDN = [f"--HTMLExporter.{name}_url=data:text/javascript," for name in ("require_js", "mathjax")]


def outputs(notebook):
    return [output for cell in json.loads(notebook.read_text())["cells"] for output in cell.get("outputs", [])]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    convert = [sys.executable, "-m", "nbconvert", "--output-dir", folder]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    subprocess.run([*convert, "--to=notebook", "--execute", TOUR], env=environment, check=True)
    subprocess.run([*convert, "--to=html", *WITHOUT_CDN, folder / TOUR.name], check=True)
    return folder / TOUR.name


@pytest.fixture(scope="module")
def page(saved):
    """It is narrower than the pictures, and has the attribute `faults`: errors, and requests for the network."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 900}, offline=True)
        page.set_default_timeout(PATIENCE_MS)
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith("http") and page.faults.append(request.url))
        page.goto(saved.with_suffix(".html").as_uri())
        yield page


def test_the_example_stores_no_outputs():
    assert outputs(TOUR) == []


def test_nothing_warns_or_fails(saved):
    assert {output["output_type"] for output in outputs(saved)} == {"display_data", "execute_result"}


def test_pictures_fit_the_page_and_keep_their_proportions(page):
    measure = """images => images.map(({ width, height, naturalWidth, naturalHeight }) =>
        [width, (width / height) / (naturalWidth / naturalHeight)])"""
    pictures = page.locator(".jp-OutputArea img").evaluate_all(measure)
    assert len(pictures) == 4
    assert all(100 < width < 900 and stretch == pytest.approx(1, abs=0.02) for width, stretch in pictures), pictures


def test_the_viewer_works_without_kernel_or_network(page):
    page.locator("iframe").scroll_into_view_if_needed()
    viewer = page.frame_locator("iframe")
    viewer.locator("body[data-state=ready]").wait_for()
    viewer.get_by_role("searchbox").fill("layers.7/self_attn/Softmax")
    viewer.get_by_role("option").first.wait_for(state="attached")
    viewer.get_by_role("searchbox").press("Enter")
    inspector = viewer.get_by_role("complementary", name="Inspector")
    expect(inspector).to_contain_text("/model/layers.7/self_attn/Softmax", timeout=PATIENCE_MS)
    assert page.faults == []
