import shutil

import numpy as np
import pandas as pd
import pytest

import quantour as qt

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")
PHONE = {"width": 320, "height": 640}
ROWS = [0, 1, 2, 4, 5, 6, 7, 8]


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Return a function that opens a model's page, which must not fail or fetch anything."""
    page, events = browser.new_page(viewport=PHONE, offline=True), []
    for event in ("pageerror", "dialog", "console", "request"):
        page.on(event, lambda what: events.append(what))

    def open_(model):
        qt.export(model, path := tmp_path / "calculator.html")
        page.goto(path.as_uri())
        return page

    yield open_
    page.close()
    assert len(events) == 1, events


def enter(page, case, row):
    cells = pd.concat([case.X, case.Y], axis=1).astype(object).iloc[row]
    for name, cell in cells.items():
        text = cell.strftime("%Y-%m-%dT%H:%M") if type(cell) is pd.Timestamp else str(cell)
        control = page.locator(f'[name="{name}"]')
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(label="" if pd.isna(cell) else text)
        else:
            control.fill("" if pd.isna(cell) else text)


@pytest.mark.parametrize("name", ["distilled", "calibrated", "alone", "ellipse", "folds"])
def test_it_agrees_with_python(name, fitted, opened):
    model, X, Y = case = fitted(name)
    page, region = opened(model), model.predict_region(X)
    assert "Enter every result" in page.inner_text("#verdict")
    inside, outside = np.atleast_2d(region.contains(Y)), np.resize(region.extrapolated, len(Y))
    explained = model.explain(X, Y) if hasattr(model, "explain") else None
    for row in ROWS:
        enter(page, case, row)
        said = [word == "Inside" for word in page.inner_text("#verdict").split()[::4]]
        assert said == inside[:, row].tolist()
        assert page.is_visible("#extrapolated") == outside[row]
        assert page.is_visible("#joint") == (name != "ellipse")
        if explained is not None:
            shown = [page.inner_text("#centile"), *page.locator(".own").all_inner_texts()]
            expected = explained.filter(regex="centile$").iloc[row]
            shares = [float(text.split()[-1]) / 100 for text in shown]
            np.testing.assert_allclose(shares, expected, atol=0.001)


@pytest.mark.parametrize("name", ["distilled", "calibrated", "alone", "logs"])
def test_the_point_is_drawn_on_its_side_of_the_contour(name, fitted, opened):
    model, X, Y = case = fitted(name)
    margins = np.atleast_2d(model.predict_region(X).margin(Y))[-1]
    page, ordinary = opened(model), (Y > 0).all(axis=1) & (Y.index > 4)
    for row in np.flatnonzero(ordinary)[margins[ordinary].argsort()[[0, -1]]]:
        enter(page, case, row)
        page.evaluate("document.querySelector('.point')?.remove()")
        page.dispatch_event("body", "input")
        page.wait_for_selector(".point")
        covered = page.evaluate(
            """() => {
                const point = document.querySelector(".point");
                point.scrollIntoView();
                const box = point.getBoundingClientRect();
                const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
                return document.elementsFromPoint(x, y).some((each) => each.matches(".region"));
            }"""
        )
        assert covered == (margins[row] < 0)


def test_names_stay_text_and_fit_a_phone(fitted, opened):
    page = opened((case := fitted("distilled")).model)
    enter(page, case, 5)
    page.wait_for_selector(".point")
    assert page.locator("label span").all_inner_texts()[:5] == list(case.X)
    assert not page.locator("img, option b").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
