"""The page of serve and the page of errors in real browsers, as `make test-browser` runs them."""

import json
import os
import re
import shutil
import signal

import pytest

import mlf

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = 390  # pixels
ENTER = "\ue007"


def test_the_page_names_no_other_address(server):
    reply = server("/")
    assert not re.search(rb"https?:|innerHTML", reply.json)
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


def chromium(webdriver):
    options, driver = webdriver.ChromeOptions(), shutil.which("chromedriver")
    assert driver and shutil.which("chromium"), "needs chromium and chromedriver on the PATH"
    options.binary_location = shutil.which("chromium")
    quiet = "disable-background-networking disable-component-update disable-sync disable-quic"
    for flag in f"headless disable-gpu no-first-run {quiet}".split():
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox(webdriver):
    options, driver = webdriver.FirefoxOptions(), shutil.which("geckodriver")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (driver and program):
        pytest.skip("needs firefox and geckodriver on the PATH")
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    """A browser with a screen as wide as a phone's."""
    if not os.environ.get("MLF_TEST_BROWSER"):
        pytest.skip("needs a browser; make test-browser runs it")
    with request.param(pytest.importorskip("selenium.webdriver")) as started:
        size = {"width": PHONE, "height": 800}
        started.browsing_context.set_viewport(context=started.current_window_handle, viewport=size)
        yield started


@pytest.fixture
def page(browser, eventually):
    class Page:
        def __call__(self, selector):
            return browser.find_element("css selector", selector)

        def all(self, selector):
            return browser.find_elements("css selector", selector)

        def open(self, server, path=""):
            browser.get(server.url + path)
            eventually(lambda: self("#model").text or self("#error").text)

        def tag(self, text=None):
            """Return the cells of each label that is given."""
            if text is not None:
                self("#text").clear()
                self("#text").send_keys(text)
            self("#tag").click()
            eventually(lambda: not re.search("Tagging…|finding the", self("body").text))
            return self.given()

        def given(self):
            rows = self.all("tr.given")
            return [[c.text for c in row.find_elements("css selector", "th, td")] for row in rows]

        def fits(self):
            return browser.execute_script("return document.documentElement.scrollWidth") <= PHONE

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
    if browser.name == "chrome":
        assert {entry["level"] for entry in browser.get_log("browser")} <= {"INFO"}


def test_markup_stays_text(page, browser, serving, released, tmp_path):
    tagger = mlf.load(released / "text.mlf")
    tagger.label_names_[tagger.label_names_.index("fish")] = MARKUP
    mlf.save(tagger, tmp_path / "m.mlf")
    page.open(serving(tmp_path / "m.mlf"))
    assert page.tag(f"trout hook </textarea>{MARKUP}")[0][0] == MARKUP
    assert browser.find_elements("css selector", "img") == []


def test_it_asks_for_the_token(page, serving, released, eventually):
    page.open(serving(released / "text.mlf", "sécret"))
    assert "needs its token" in page("#error").text
    page("#token").send_keys("sé")
    assert page.tag("trout hook") == [] and "wrong" in page("#error").text
    page("#token").send_keys("cret" + ENTER)
    eventually(lambda: page("#model").text)
    assert page.given() == [] and not page("#note").text
    assert page.tag("trout hook")[0][0] == "fish" and not page("#error").text


def test_a_model_of_columns_has_a_field_for_each(page, serving, released):
    page.open(server := serving(released / "mixed.mlf"))
    row = {"text": "trout", "weight": "1,5", "colour": "red", "length": "", "shop": ""}
    fields = {each.get_attribute("data-column"): each for each in page.all("[data-column]")}
    assert fields.keys() == row.keys() and not page("#text").is_displayed()
    for name, value in row.items():
        fields[name].send_keys(value)
    [line] = server.tag({"text": "trout", "weight": 1.5, "colour": "red"}, scores=True)
    expected = [[label, f"{line['scores'][label]:.2f}"] for label in line["labels"]]
    assert sorted(cells[:2] for cells in page.tag()) == expected != [] and page.fits()
    fields["length"].send_keys(MARKUP)
    assert page.tag() == [] and MARKUP in page("#error").text


def test_tags_come_before_their_reasons_and_go_with_their_text(
    page, serving, released, held, eventually
):
    page.open(server := serving(released / "text.mlf"))
    go, _ = held(server, explained=True)
    page("#text").send_keys("trout hook")
    page("#tag").click()
    [[label, _, why]] = eventually(page.given)
    assert (label, why) == ("fish", "finding the reasons…")
    go.set()
    eventually(lambda: page.all(".word"))
    page("#text").send_keys(" oven")
    assert page.given() == []


def test_a_hung_or_stopped_server_gets_a_sentence(page, browser, command, released):
    server, process = command(released / "text.mlf")
    page.open(server)
    assert page.tag("trout hook")
    browser.execute_script("""
        const timeout = window.AbortSignal.timeout.bind(window.AbortSignal);
        window.AbortSignal.timeout = () => timeout(2000);""")
    process.send_signal(signal.SIGSTOP)
    assert page.tag() == [] and page("#error").text.startswith("The server did not answer")
    process.kill()
    process.wait()
    assert page.tag() == [] and page("#error").text.startswith("The server cannot be reached")


def test_it_works_behind_a_proxy_until_the_server_stops(page, proxy, command, released):
    server, process = command(released / "text.mlf")
    page.open(proxy(server), "/mlf/")
    assert page.tag("trout hook")[0][0] == "fish"
    process.kill()
    process.wait()
    assert (
        page.tag() == [] and "a proxy replied in its place, with status 502" in page("#error").text
    )


def test_a_long_name_does_not_break_on_a_phone(page, serving, released, tmp_path):
    tagger = mlf.load(released / "text.mlf")
    tagger.label_names_ = ["bread", "wrong_notworking_notshowing", "rain"]
    mlf.save(tagger, tmp_path / "m.mlf")
    page.open(serving(tmp_path / "m.mlf"))
    page.tag("trout hook bait")
    heights = {name.size["height"] for name in page.all("tbody th bdi")}
    assert len(heights) == 1 and page.fits()


def test_the_page_of_errors_leads_to_rows_on_a_phone(page, browser, mlf_cli, tmp_path):
    name, text = "a_long_name_" * 8, "Words to read on a small screen. " * 8 + "x" * 200
    (tmp_path / "t.jsonl").write_text(json.dumps({"text": text, "labels": [name]}))
    (tmp_path / "p.jsonl").write_text(json.dumps({"labels": ["b"], "scores": {name: 0.2, "b": 1}}))
    mlf_cli("evaluate", "p.jsonl", "t.jsonl", "--report", "r.html")
    browser.get((tmp_path / "r.html").as_uri())
    label, f1 = page.all("tbody tr")[0].find_elements("css selector", "td")[:2]
    assert label.text == name and f1.rect["x"] + f1.rect["width"] <= PHONE and page.fits()
    page("td a").click()
    shown = page(":target .text")
    assert shown.text == text and shown.rect["width"] > 0.8 * PHONE
