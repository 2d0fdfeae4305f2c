"""The page of `jaxcap serve` in Chromium, with a fake comparer and a tiny captioner."""

import json
import os
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import openpyxl
import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from jaxcap import InputError
from jaxcap.app import server
from jaxcap.app.page import Models
from jaxcap.decoding.consensus import Sentence
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.pretrained import load_pretrained
from tests.fake_comparer import MARKUP, FakeComparer, write_photo

pytestmark = pytest.mark.slow

SAFE = "A <i>dog</i> ${1+1} {{x}} on grass."
OWN = [SAFE.replace("A", f"A {words}") for words in ("small spotted", "large shaggy")]
PROPOSALS = []


def propose(model, features, groups):
    PROPOSALS.append(len(groups))
    return [[Sentence(SAFE, 0.1)] * 5 + [Sentence(own, 0.05)] * 3 for own in OWN[: len(groups)]]


@pytest.fixture(scope="module")
def models(toy_smolvlm):
    return Models(load_pretrained(toy_smolvlm), FakeComparer(), 0)


@pytest.fixture(scope="module")
def address(models, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("working"))
        patch.setenv("GRADIO_ALLOWED_PATHS", str(folder))  # As if left from another program.
        patch.setenv("GRADIO_TEMP_DIR", "")
        patch.setattr(CaptionModel, "propose", propose)
        patch.setattr("jaxcap.app.page.MAX_MEGABYTES", 1)
        with server.serving(models) as opened:
            yield opened
            (uploads := Path(os.environ["GRADIO_TEMP_DIR"])).joinpath("left.png").touch()
        assert not uploads.exists()


def fetch(url, **headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers)) as response:
        return response.read()


class Page:
    def __init__(self, browser, downloads):
        self.browser, self.downloads = browser, downloads
        behaviour = {"behavior": "allow", "downloadPath": str(downloads)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)

    def until(self, condition):
        ignored = [StaleElementReferenceException]
        return WebDriverWait(self.browser, 60, 0.3, ignored).until(lambda _: condition())

    def all(self, selector):
        return self.until(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))

    def shows(self, selector, *texts):
        self.until(lambda: tuple(each.text for each in self.all(selector)) == texts)

    def upload(self, where, *files):
        self.all(f"#{where} input[type=file]")[0].send_keys("\n".join(map(str, files)))

    def click(self, text):
        self.until(lambda: [b for b in self.all("button") if b.text == text])[0].click()

    def table(self, button, name):
        self.click(button)
        self.until((self.downloads / name).exists)
        sheet = openpyxl.load_workbook(self.downloads / name).active
        assert not any(cell.data_type == "f" for row in sheet for cell in row)
        return list(sheet.values)


def test_both_jobs(browser, address, tmp_path):
    browser.get_log("performance")
    browser.get(address)
    page = Page(browser, tmp_path)
    photos = [write_photo(tmp_path / "=a.png"), write_photo(tmp_path / "b.png", 204)]
    (broken := tmp_path / "notes.jpg").write_text("no image")

    page.upload("photos", *photos, broken)
    page.shows("#captions .caption", SAFE, SAFE)
    (warning,) = page.all("#captions .warning")
    fault = warning.text
    assert fault.startswith("Cannot read the image notes.jpg")
    assert tempfile.gettempdir() not in fault
    page.all("input[type=range]")[0].send_keys(Keys.END)
    page.shows("#captions .caption", *OWN)
    assert PROPOSALS == [2]
    rows = [
        ("=a.png", OWN[0], None),
        ("b.png", OWN[1], None),
        ("notes.jpg", None, fault),
    ]
    table = page.table("Download captions (Excel)", "captions.xlsx")
    assert table == [("image", "caption", "error"), *rows]

    page.click("Compare two photos")
    page.click("Compare")
    page.shows("#comparisons .warning", "Choose a before and an after photo.")
    (large := tmp_path / "large.png").write_bytes(bytes(2**21))
    for side, photo in {"before": photos[0], "after": large}.items():
        page.upload(side, photo)
        page.all(f"#{side} .file-preview")
    page.click("Compare")
    page.shows("#comparisons .warning", "large.png is over 1 MB. Save a smaller copy.")
    page.all("#after button[aria-label=Clear]")[0].click()
    page.upload("after", photos[1])
    page.all("#after .file-preview")
    page.click("Compare")
    page.shows(".pair li", "Probability of a change: 90%", f"1. Added: {MARKUP} (90%)")
    page.shows(".pair .caption", f"{MARKUP} appeared.")
    page.shows(".pair i", "1", "1")
    table = page.table("Download results (Excel)", "comparisons.xlsx")
    assert table[1][:5] == ("=a.png", "b.png", True, 0.9, f"{MARKUP} appeared.")

    page.click("Try a generated pair")
    page.shows(".pair h3", "scene1.png | scene1_later.png", "=a.png | b.png")
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {e["params"]["request"]["url"] for e in events if "request" in e["params"]}
    assert [url for url in urls if not url.startswith((address, "data:"))] == []
    browser.get("about:blank")


def test_it_serves_no_file_but_its_own(address, tmp_path):
    assert address.startswith("http://127.0.0.1:")
    own = Path(os.environ["GRADIO_TEMP_DIR"], "own.txt")
    for file in (own, Path("private.txt"), tmp_path / "private.txt"):
        file.write_text("text")
    url = f"{address}gradio_api/file={own}"
    assert fetch(url) == b"text"
    around = own.parent / os.path.relpath(tmp_path / "private.txt", own.parent)
    for name in ("private.txt", Path("private.txt").resolve(), tmp_path / "private.txt", around):
        for route in ("file=", "file/"):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                fetch(f"{address}gradio_api/{route}{name}")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(f"{address}gradio_api/file={address}")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(url, Host="elsewhere.invalid")


def test_a_port_in_use_gets_a_message(address, models, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    port = int(address.strip("/").rpartition(":")[2])
    with pytest.raises(InputError, match="Choose another --port"), server.serving(models, port):
        pass
