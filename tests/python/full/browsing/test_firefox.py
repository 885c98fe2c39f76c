"""The main paths of the served viewer, the offline file and the web app in Firefox, which Playwright cannot drive."""

import shutil

import onnx
import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from viewer_driver import SOFTMAX, decoder

COLOURS = """
const canvas = document.getElementById("canvas");
const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
copy.drawImage(canvas, 0, 0);
return new Set(new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size;
"""


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def run(self, script):
        return self.driver.execute_script(script, sandbox=None)

    def until(self, holds):
        Wait(self.driver, timeout=60).until(lambda _: holds(), message=self["#notice-text"].text)

    def reads(self, selector, text):
        self.until(lambda: text in self[selector].text)

    def settle(self):
        self.until(lambda: self["body"].get_attribute("data-state") == "ready")

    def visit(self, url):
        self.driver.navigate("about:blank")
        self.driver.navigate(url)
        self.settle()

    def choose(self, path):
        # Marionette gives files only to an input that the keyboard can reach.
        self.run("document.getElementById('file').hidden = false")
        self["#file"].send_keys(str(path))

    def find(self, query):
        self["#query"].clear()
        self["#query"].send_keys(query + Keys.ENTER)
        self.settle()

    def explore(self, name, has_engine=True):
        self.reads("#home", name)
        self.settle()
        assert self.run(COLOURS) > 50
        self.find(SOFTMAX)
        self.reads("#inspector", "float32[batch, 8, 8]")
        assert self["#selection"].is_displayed() and f"node={SOFTMAX}" in self.driver.get_url()
        if has_engine:
            self["#flat"].click()
            self.until(lambda: self["#flat"].get_attribute("aria-pressed") == "true")
            self.find("weight: head.weight")
            self.reads("#inspector", "deviation")
        assert not self["#notice"].is_displayed()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "firefox-esr is not on PATH"
    log = tmp_path_factory.mktemp("firefox") / "log"
    driver = Marionette(bin=program, app="fxdesktop", headless=True, port=0, gecko_log=str(log))
    try:
        driver.start_session()
        driver.set_window_rect(width=1400, height=900)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_the_viewer(firefox, urls, mode):
    firefox.visit(urls[mode])
    firefox.explore("decoder.onnx", has_engine=mode == "served")


def test_the_web_app_opens_a_file_offline_and_compares_another(firefox, site, model, tmp_path):
    firefox.visit(site.page)
    firefox.until(lambda: firefox.run("return navigator.serviceWorker.controller !== null"))
    site.unplug()
    firefox.visit(site.page)
    firefox.choose(model)
    firefox.explore("decoder.onnx")
    onnx.save(decoder(layers=5), tmp_path / "new.onnx")
    firefox["#open"].click()
    firefox["#add-newer"].click()
    firefox.choose(tmp_path / "new.onnx")
    firefox.reads("#rankings", "layers.4")


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_the_web_app_opens_an_address(firefox, site, hub, serves_ranges):
    model = decoder()
    model.doc_string = "long " * 100_000
    hub.serves_ranges = serves_ranges
    hub.add_repository("org/net", {"model.onnx": model.SerializeToString()})
    firefox.visit(f"{site.page}?url=hf://org/net")
    firefox.explore("net")


def test_the_web_app_outlives_a_refused_request(firefox, site, hub, model):
    hub.headers, hub.files["net.onnx"] = {}, model.read_bytes()
    firefox.visit(site.page)
    firefox["#address"].send_keys(f"{hub.url}/net.onnx{Keys.ENTER}")
    firefox.reads("#notice", "(CORS)")
    firefox["#examples a"].click()
    firefox.reads("#home", "llama.onnx.gz")
