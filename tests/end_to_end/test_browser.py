"""The report and the MLflow UI, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import edgewise
from tests.helpers import server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
WORKSPACE, PATIENCE_MS = "browser", 90_000
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def sweep(requests):
    options = {"train_config": {"report": True, "epochs": 5}, "resources": {"runner": "local"}, "progress": False}
    space = {"space": {"model": ["GCN", "SAGE"]}}
    return edgewise.tune(requests["node_classification"], tune=space, workspace=WORKSPACE, **options)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        # No name resolves, so neither the browser nor the UI can reach beyond this machine.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=arguments) as browser:
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            page.set_default_timeout(PATIENCE_MS)
            yield page


def test_the_report_stands_alone_and_shows_its_charts(page, sweep):
    address, requested, complaints = Path(sweep["report"]).as_uri(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address)
    for key in ("trial-curves", "training-loss", "roc", "calibration", "map", "layers"):
        assert page.locator(f"#{key} svg .c0").first.bounding_box()["width"] > 0
    expect(page.locator("#verdict circle")).to_have_count(1 + len(sweep["baselines"]))
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert (requested, complaints) == ([address], [])


def test_the_mlflow_ui_shows_a_sweeps_children_and_its_report(page, sweep):
    with server("ui", "--workspace", WORKSPACE) as (_, announcement):
        page.goto(announcement["url"])
        names = page.locator(".ag-row [col-id*='Run Name']")
        expect(names).to_have_text([re.compile("Sweep")], timeout=PATIENCE_MS)
        names.locator("button").click()
        expect(names.filter(has_text=re.compile("model=(GCN|SAGE)"))).to_have_count(2, timeout=PATIENCE_MS)
        page.goto(announcement["url"].replace("?", f"/{sweep['run_id']}/artifacts?"))
        page.get_by_text("report.html", exact=True).click()
        report = page.frame_locator("iframe")
        # A trial click passes only if the chart is on screen and nothing covers it.
        report.locator("#verdict .model circle").click(trial=True)
        expect(report.locator("#ranking")).to_contain_text("winner")
