"""The page in Chromium. `make test-browser` installs Selenium; without it only the first runs."""

import json
import os
import re
import shutil

import pytest

import mlf

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_page_names_no_other_address(server):
    reply = server("/")
    assert not re.search(rb"https?:|innerHTML", reply.json)
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    options, driver = webdriver.ChromeOptions(), shutil.which("chromedriver")
    assert driver and shutil.which("chromium"), "needs chromium and chromedriver on the PATH"
    options.binary_location = shutil.which("chromium")
    quiet = "disable-background-networking disable-component-update disable-sync disable-quic"
    for flag in f"headless disable-gpu no-first-run {quiet}".split():
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def page(browser, eventually):
    class Page:
        def __call__(self, selector):
            return browser.find_element("css selector", selector)

        def open(self, server):
            browser.get(server.url)
            eventually(lambda: self("#model").text or self("#error").text)

        def tag(self, text):
            """Return the cells of each label that is given."""
            self("#text").clear()
            self("#text").send_keys(text)
            self("#tag").click()
            eventually(lambda: self("#note").text != "Tagging…")
            rows = browser.find_elements("css selector", "tr.given")
            return [[c.text for c in row.find_elements("css selector", "th, td")] for row in rows]

    return Page()


def test_it_shows_labels_probabilities_and_words(page, browser, server):
    page.open(server)
    [line] = server.tag("Trout on a hook", scores=True, explain=True)
    [[label, probability, words]] = page.tag("Trout on a hook")
    assert (label, probability) == ("fish", f"{line['scores']['fish']:.2f}")
    assert words.startswith(line["explain"]["fish"][0][0])
    page.tag("форель")
    assert "only a guess" in page("#note").text
    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(each["name"].startswith(server.url) for each in loaded)
    assert browser.get_log("browser") == []


def test_markup_stays_text(page, browser, serving, released, tmp_path):
    tagger = mlf.load(released / "text.mlf")
    tagger.label_names_[tagger.label_names_.index("fish")] = MARKUP
    mlf.save(tagger, tmp_path / "m.mlf")
    page.open(serving(tmp_path / "m.mlf"))
    assert page.tag(f"trout hook </textarea>{MARKUP}")[0][0] == MARKUP
    assert browser.find_elements("css selector", "img") == []


def test_it_asks_for_the_token(page, serving, released):
    page.open(serving(released / "text.mlf", "sécret"))
    assert "needs its token" in page("#error").text
    page("#token").send_keys("sé")
    assert page.tag("trout hook") == [] and "wrong" in page("#error").text
    page("#token").send_keys("cret")
    assert page.tag("trout hook")[0][0] == "fish" and not page("#error").text


def test_a_model_of_columns_takes_a_row(page, serving, released):
    page.open(server := serving(released / "mixed.mlf"))
    row = json.loads(page("#text").get_attribute("value")) | {
        "text": "trout",
        "weight": 1,
        "length": 2,
    }
    assert (
        sorted(cells[0] for cells in page.tag(json.dumps(row)))
        == server.tag(row)[0]["labels"]
        != []
    )
    page.tag(json.dumps(row | {"weight": MARKUP}))
    assert MARKUP in page("#error").text
