"""Reports as a browser shows them, opened from a file."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from jaxcap.report import write_report
from tests.report.stored import gallery_of, pair, write_run

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and (driver := shutil.which("chromedriver"))):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given the driver's path, Selenium never starts its manager, which would download one.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def open_cleanly(browser, file):
    browser.get("about:blank")
    for log in ("browser", "performance"):  # Reading a log empties it.
        browser.get_log(log)
    browser.get(file.as_uri())
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [
        e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"
    ]
    assert [r["url"] for r in requests if not r["url"].startswith("data:")] == [file.as_uri()]
    widths = [
        image.get_property("naturalWidth") for image in browser.find_elements(By.TAG_NAME, "img")
    ]
    assert widths
    assert all(widths)


@pytest.mark.parametrize("kind", ["change_run", "group_run"])
def test_a_report_opens_without_errors_or_requests(browser, request, kind):
    open_cleanly(browser, request.getfixturevalue(kind).path / "report.html")


def test_html_in_a_caption_shows_as_text(browser, tmp_path):
    markup = '<b>bold</b> &amp; "><img src=absent.png> </td><script>document.title=1</script>'
    shown = pair(markup + "\x01", id_=markup, references=[markup])
    run = write_run(tmp_path / "run", gallery=gallery_of(shown), model={"name": markup})
    open_cleanly(browser, write_report(run))
    for selector in (".caption", ".captions li", "h3", "code"):
        assert browser.find_element(By.CSS_SELECTOR, selector).text.startswith(markup)
    assert browser.find_elements(By.CSS_SELECTOR, "script, article b") == []
