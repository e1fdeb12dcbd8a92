"""A form in headless Chromium and Firefox: made-up clicks, the download, and its analysis."""

import csv
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from hexjax import study

COMMENT = '=1+1; @2 "très" <b>odd</b>, no?'


@pytest.fixture
def chromium(browser, tmp_path):
    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    yield browser
    assert browser.get_log("browser") == []


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    """It looks up no host, and downloads into `tmp_path`."""
    driver = shutil.which("geckodriver")
    if not driver or not (shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("this test needs firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as opened:
        yield opened


@pytest.mark.parametrize(("part", "means"), [(0, {1}), (1, {5, 2, 3})], ids=["pairs", "ratings"])
def test_round_trip_in_chromium(chromium, exported, tmp_path, part, means):
    round_trip(chromium, exported, tmp_path, part, means)


@pytest.mark.slow
def test_round_trip_in_firefox(firefox, exported, tmp_path):
    round_trip(firefox, exported, tmp_path, 0, {1})


def round_trip(browser, exported, tmp_path, part, means):
    page = exported.parts[part].forms[0]
    browser.get(page.as_uri())
    browser.find_element("id", "rater").send_keys("+p1")
    texts = [box.text for box in browser.find_elements("class name", "explanation")]
    items = browser.find_elements("css selector", "[data-item]")
    for at, item in enumerate(items):
        if part == 0:
            choice = "A" if texts[2 * at].startswith("Fact") else "B"
        else:
            choice = 5 if texts[at].startswith("Because") else 2
        item.find_element("css selector", f"[value='{choice}']").click()
    items[0].find_element("tag name", "textarea").send_keys(COMMENT)
    browser.refresh()
    browser.find_element("id", "save").click()
    assert "unanswered questions: 1, 2, 3, 4" in browser.find_element("id", "status").text

    saved = tmp_path / f"answers-{page.stem}.csv"
    WebDriverWait(browser, 30, 0.05).until(lambda _: saved.exists() and saved.stat().st_size)
    first = next(csv.DictReader(saved.read_text("utf-8-sig").splitlines()))
    assert (first["rater"], first["comment"]) == ("'+p1", "'" + COMMENT.replace(";", ";'"))
    analysis = study.analyse(exported.path, saved)
    assert {each.question for each in analysis.estimates} == {"confidence"}
    assert {each.mean for each in analysis.estimates} == means
    assert [(each.rater, each.text) for each in analysis.comments] == [("+p1", COMMENT)]
    assert browser.find_element("id", "status").text.startswith("Saved")
    browser.find_element("id", "rater").send_keys("b")
    assert browser.find_element("id", "status").text.startswith("Your answers have changed")

    browser.get(page.as_uri())
    assert len(browser.find_elements("css selector", ":checked")) == len(items)
    browser.find_element("id", "clear").click()
    browser.switch_to.alert.accept()
    browser.refresh()
    assert browser.find_elements("css selector", ":checked") == []
