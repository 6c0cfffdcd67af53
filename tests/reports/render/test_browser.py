import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from boostbench.reports.analysis import matching
from boostbench.reports.pages import run, several_runs
from tests.reports import made_up

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
OVERFLOWING = """
document.querySelectorAll("details").forEach((details) => { details.open = true; });
const wide = (e) => e.getBoundingClientRect().right > innerWidth + 0.5
  || (e.clientWidth && e.scrollWidth > e.clientWidth + 1);
return [...document.querySelectorAll("html, body *")].filter(wide)
  .map((e) => e.outerHTML.slice(0, 120));
"""


def long_names(folder):
    cells = [made_up.cell(e, workload="W" * 120) for e in ("local", "an_engine_of_my_own_" * 3)]
    run.write(made_up.results(*cells, name="S" * 90, command="x" * 300), folder)


def two_runs(folder):
    runs = [matching.Run(f"run {n}", f"out/{n}", made_up.suite(["late"], seed=n)) for n in (1, 2)]
    unchecked = [
        matching.CrossRunParity(match, None, "No file.") for match in matching.matches(runs)
    ]
    several_runs.write(runs, unchecked, folder)


PAGES = {
    "1 cell": lambda folder: run.write(made_up.results(made_up.cell()), folder),
    "12 cells": lambda folder: run.write(made_up.suite(), folder),
    "200 cells": lambda folder: run.write(made_up.large(), folder),
    "failures": lambda folder: run.write(made_up.troubled(folder), folder),
    "long names": long_names,
    "two runs": two_runs,
}


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def visit(browser, folder, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get((folder / "report.html").as_uri())


def requests(browser):
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    return {url for params in sent if not (url := params["request"]["url"]).startswith("data:")}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_opens_offline_and_fits_a_phone(page, browser, tmp_path):
    PAGES[page](tmp_path)
    visit(browser, tmp_path, 390)
    assert browser.execute_script(OVERFLOWING) == []
    assert requests(browser) == {(tmp_path / "report.html").as_uri()}
    assert browser.get_log("browser") == []
    pictures = "return [...document.images].map((i) => i.naturalWidth > 0 && i.alt.length > 30)"
    assert set(browser.execute_script(pictures)) == {True}


@pytest.mark.parametrize("width", [390, 1200])
def test_tables_sort_by_number_with_blanks_last(width, browser, tmp_path):
    times = {"local": 9.0, "beam": 100.0, "spark": 0.5}
    cells = [made_up.cell(engine, [time] * 2) for engine, time in times.items()]
    run.write(made_up.results(made_up.failed("spark-ml"), *cells), tmp_path)
    visit(browser, tmp_path, width)
    table = browser.find_element(By.XPATH, "//table[.//button[.='warm']]")

    def engines():
        return [td.text for td in table.find_elements(By.CSS_SELECTOR, "[data-label=engine]")]

    warm = table.find_element(By.XPATH, ".//button[.='warm']")
    warm.click()
    assert engines() == ["spark", "local", "beam", "spark-ml"]
    warm.send_keys(Keys.ENTER)
    assert engines() == ["beam", "local", "spark", "spark-ml"]
    warm.click()
    table.find_element(By.XPATH, ".//button[.='engine']").click()
    assert engines() == ["beam", "local", "spark", "spark-ml"]
    assert [th.text for th in table.find_elements(By.CSS_SELECTOR, "[aria-sort]")] == ["engine"]
    assert browser.get_log("browser") == []
