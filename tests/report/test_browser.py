"""Reports as a browser shows them, opened from a file."""

import pytest
from selenium.webdriver.common.by import By

from jaxcap.report import write_report
from tests.browser import open_cleanly
from tests.report.stored import gallery_of, pair, write_run


def open_with_its_pictures(browser, file):
    open_cleanly(browser, file)
    widths = [
        image.get_property("naturalWidth") for image in browser.find_elements(By.TAG_NAME, "img")
    ]
    assert widths
    assert all(widths)


@pytest.mark.parametrize("kind", ["change_run", "group_run"])
def test_a_report_opens_without_errors_or_requests(browser, request, kind):
    open_with_its_pictures(browser, request.getfixturevalue(kind).path / "report.html")


def test_html_in_a_caption_shows_as_text(browser, tmp_path):
    markup = '<b>bold</b> &amp; "><img src=absent.png> </td><script>document.title=1</script>'
    shown = pair(markup + "\x01", id_=markup, references=[markup])
    run = write_run(tmp_path / "run", gallery=gallery_of(shown), model={"name": markup})
    open_with_its_pictures(browser, write_report(run))
    for selector in (".caption", ".captions li", "h3", "code"):
        assert browser.find_element(By.CSS_SELECTOR, selector).text.startswith(markup)
    assert browser.find_elements(By.CSS_SELECTOR, "script, article b") == []
