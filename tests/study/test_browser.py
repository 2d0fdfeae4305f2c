"""The study as participants take it, opened from a file."""

import json

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser import open_cleanly
from tests.study.stored import number_of, write_model

PHOTOS = "[...document.querySelectorAll('#photos img')]"


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def look(browser):
    """The caption's first word, the photo that it describes, and another."""
    word, number = find(browser, "#caption").text.split()
    shown = browser.execute_script(f"return {PHOTOS}.map(image => image.src)")
    right = list(map(number_of, shown)).index(int(number)) + 1
    return word, right, right % len(shown) + 1


def save(browser, button, file):
    behaviour = {"behavior": "allow", "downloadPath": str(file.parent)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
    find(browser, button).click()
    WebDriverWait(browser, 30, 0.05).until(lambda _: file.exists() and file.stat().st_size)


def test_two_participants_from_the_first_question_to_their_scores(browser, study, models, tmp_path):
    """Both are right whenever the caption is that of `sharp`, and wrong otherwise."""
    study(*models, "--questions", 4, "--out", tmp_path)
    open_cleanly(browser, tmp_path / "study.html")
    sent, words = tmp_path / "sent", {1: [], 2: []}

    find(browser, "#participant").send_keys("1")
    find(browser, "#start").click()
    for number in range(1, 5):
        assert not find(browser, "#next").is_enabled()
        word, right, wrong = look(browser)
        words[1].append(word)
        find(browser, f"#photos button:nth-child({right if word == 'two' else wrong})").click()
        if number == 2:
            save(browser, "#save-early", sent / "early" / "answers-1.json")
            browser.refresh()
            assert find(browser, "#position").text == "Question 2 of 4"
            find(browser, "#back").click()
            assert look(browser)[0] == words[1][0]
            find(browser, "#next").click()
        find(browser, "#next").click()
    save(browser, "#save", sent / "answers-1.json")
    assert find(browser, "#text").get_property("value") == (sent / "answers-1.json").read_text()

    find(browser, "#restart").click()
    browser.switch_to.alert.accept()
    press(browser, "2", Keys.ENTER, Keys.ENTER, Keys.RIGHT, Keys.LEFT, "9")
    assert find(browser, "#position").text == "Question 1 of 4"
    for _ in range(4):
        word, right, wrong = look(browser)
        words[2].append(word)
        regretted, meant = (wrong, right) if word == "two" else (right, wrong)
        press(browser, str(regretted), Keys.RIGHT, Keys.LEFT, str(meant), Keys.ENTER)
    save(browser, "#save", sent / "answers-2.json")
    assert browser.get_log("browser") == []
    assert all(first != second for first, second in zip(*words.values(), strict=True))

    output, errors = study(sent, "--key", tmp_path / "key.json", "--json")
    assert json.loads(output)["models"] == {
        "plain": {"accuracy": 0, "hits": 0, "answers": 4, "participants": 2},
        "sharp": {"accuracy": 100, "hits": 4, "answers": 4, "participants": 2},
    }
    assert "an earlier save" in errors


def test_html_in_a_caption_shows_as_text_and_fits_a_phone(browser, study, data, tmp_path):
    markup = '</script><!--<script> <b>{{ 1 }}</b> &amp; "><img src=absent.png> ' + "雪w" * 40
    study(write_model(tmp_path / "run", markup, data), "--out", tmp_path)
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    open_cleanly(browser, tmp_path / "study.html")
    press(browser, Keys.ENTER)  # Without a number.
    assert find(browser, "#caption").text == markup
    assert browser.find_elements(By.CSS_SELECTOR, "#caption *") == []
    decoded = f"return Promise.all({PHOTOS}.map(i => i.decode().then(() => i.naturalWidth)))"
    assert browser.execute_script(decoded) == [16] * 4
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_browser_that_cannot_store_says_so_and_still_saves(browser, study, models, tmp_path):
    study(*models, "--questions", 1, "--out", tmp_path)
    open_cleanly(browser, tmp_path / "study.html")
    browser.execute_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    press(browser, "7", Keys.ENTER, "3", Keys.ENTER)
    assert find(browser, "#forgetful").is_displayed()
    save(browser, "#save", file := tmp_path / "answers-7.json")
    assert json.loads(file.read_text())["answers"] == {"1": 3}
