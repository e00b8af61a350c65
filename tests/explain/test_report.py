import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import need_program

from upstartnet import UpstartClassifier
from upstartnet.explain.diagram import CARD_WIDTH
from upstartnet.model.link import Link
from upstartnet.report import charts, columns, pricing
from upstartnet.report.mistakes import mistakes
from upstartnet.report.page import render_report
from upstartnet.report.quality import calibration_points
from upstartnet.report.scored import Scored
from upstartnet.scores import tested

SHAPES = {
    "many nodes and classes": {"kinds": "L", "n_nodes": 12, "n_classes": 12},
    "corrections": {"n_corrections": 2},
    "a committee": {"n_classes": 3, "kinds": "TE"},
    "a regression": {"n_classes": 0, "link": Link("log")},
}
# The least ratio of any text's colour to what lies behind it.
LEAST_CONTRAST = """() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = rgb => rgb.slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = element => {
    if (!element) return [255, 255, 255];
    const [r, g, b, a = 1] = parts(getComputedStyle(element).backgroundColor);
    return behind(element.parentElement).map((v, i) => v * (1 - a) + [r, g, b][i] * a);
  };
  const ink = e => parts(getComputedStyle(e)[e.closest("svg") ? "fill" : "color"]);
  return Math.min(...[...document.body.querySelectorAll(":not(script, title)")]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => light(behind(e)) / light(ink(e))));
}"""
FITS = "document.documentElement.scrollWidth <= innerWidth"
OPEN_NODE_IS_IN_FRAME = """() => {
  const [a, b] = [".node.open", "#diagram"]
    .map(s => document.querySelector(s).getBoundingClientRect());
  return a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
}"""


def labels_for(model, X):
    rng = np.random.default_rng(0)
    classes = model._fitted.classes
    return pd.Series(rng.choice(classes, len(X)) if len(classes) else rng.gamma(2, size=len(X)))


def page_of(model, X, y, **asked):
    return render_report(Scored(model._fitted, X, y, **asked), ("</title>.upstart", "<b>.csv"))


@pytest.fixture(autouse=True)
def few_charts(monkeypatch):
    """Drawing them is most of a report's time."""
    monkeypatch.setattr(columns, "_MOST_EFFECTS", 2)
    monkeypatch.setattr(columns, "_MOST_PROFILES", 1)
    monkeypatch.setattr(pricing, "_MOST_COLUMNS", 1)


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr(charts, "as_svg", lambda figure, description: "")


@pytest.fixture(scope="module")
def browser():
    program = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and fails the test if it logs anything or asks for any other file."""
    page, heard = browser.new_page(viewport={"width": 1280, "height": 900}), []
    path = tmp_path / "report.html"
    for event in ("console", "pageerror"):
        page.on(event, lambda message: heard.append(str(message)))
    page.on("request", lambda request: heard.append(request.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert heard == [path.as_uri()]


def lit(page, attribute):
    parts = page.locator(f".lit[data-{attribute}]").all()
    return sorted(int(part.get_attribute(f"data-{attribute}")) for part in parts)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_page_works_at_both_widths_and_in_print(drawn, opened, shape):
    model, X = drawn(2, **SHAPES[shape])
    network = model._fitted.networks[0]
    page = opened(page_of(model, X, labels_for(model, X), by=X.x2))
    last = network.wiring.n_nodes - 1
    assert page.locator(".node").count() == last + 1
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.locator(f'[data-node="{last}"]').press("Enter")
        assert page.locator("#panels > :visible").get_attribute("id") == f"node-{last}"
        assert page.evaluate("document.activeElement.id") == f"node-{last}"
        assert 0 <= page.locator(f"#node-{last} h3").bounding_box()["y"] < 780
        assert page.evaluate(FITS)

    row = page.locator("[data-row]").last
    row.locator("summary").press("Enter")
    position = int(row.get_attribute("data-row")) - 1
    visits = network.visits(model._fitted.schema.encode(X)[[position]])
    path = [visit[0] if isinstance(visit, tuple) else visit.node for visit in visits]
    assert (lit(page, "node"), lit(page, "to")) == (path, path[1:])
    assert row.locator(".legend").is_visible()
    assert page.evaluate(FITS)

    page.set_viewport_size({"width": 720, "height": 1000})
    page.emulate_media(media="print")
    assert page.locator("#panels > :visible").count() == last + 1
    assert page.locator(".sum:visible").count() == page.locator("[data-row]").count()
    assert page.evaluate(FITS)


@pytest.mark.usefixtures("no_charts")
def test_a_network_of_rules_zooms_and_says_where_each_answer_leads(opened):
    X = pd.DataFrame(np.random.default_rng(0).integers(9, size=(120, 3)), columns=[*"abc"])
    y = X.sum(axis=1) // 5 % 2
    page = opened(page_of(UpstartClassifier("sa", prune=False).fit(X, y), X, y))
    opening = page.locator(".box").first.bounding_box()["width"]
    assert opening == pytest.approx(CARD_WIDTH, abs=2)
    page.get_by_text("Zoom in").click()
    assert page.locator(".box").first.bounding_box()["width"] == pytest.approx(1.6 * opening, 0.02)
    for _ in range(60):
        if not page.locator(".open > .exits a").count():
            break
        parent = page.locator("#panels > .open").get_attribute("id")
        page.locator(".open > .exits a").first.click()
        assert page.evaluate(OPEN_NODE_IS_IN_FRAME)
    exits = page.locator(".open > .exits li").all_inner_texts()
    assert len(exits) > 1
    assert all(text.endswith("this answer is final") for text in exits)
    page.locator(".open [data-back]").press("Enter")
    assert page.evaluate("document.activeElement.matches('.node.open')")
    page.get_by_text("Zoom out").click()
    assert page.evaluate(OPEN_NODE_IS_IN_FRAME)
    page.go_back()
    page.wait_for_selector(f"#{parent}.open")
    assert "(100%)" not in page.content()


def test_names_stay_text(trained, opened, awkward):
    model, X, y = trained("classes")
    page = opened(page_of(model, X, y))
    assert page.title() == "</title>.upstart on <b>.csv"
    assert page.locator("script").count() == 1
    for section in ("#confusion", "#node-0"):
        assert all(name in page.locator(section).text_content() for name in awkward)
    assert f"{model.score(X, y):.1%}" in page.locator(".tile").first.inner_text()
    assert page.locator("#effects svg").first.bounding_box()["width"] > 400


@pytest.mark.parametrize("kind", ["effects", "consultant"])  # The first class is sought, or not.
@pytest.mark.usefixtures("no_charts")
def test_the_confusion_matrix_follows_the_slider(trained, opened, kind):
    model, X, y = trained(kind)
    page, sought = opened(page_of(model, X, y)), model._fitted.positive
    chances, actual = model.predict_proba(X)[:, sought], np.searchsorted(model.classes_, y)

    def errors_shown():
        threshold = float(re.search(r"threshold of ([\d.e-]+)", page.inner_text("output"))[1])
        said = np.where(chances >= threshold, sought, 1 - sought)
        cells = page.locator("#confusion :is(.right, .wrong)").all_inner_texts()
        assert cells == [f"{count:,}" for count in np.bincount(2 * actual + said, minlength=4)]
        assert f"recall of {np.mean(said[actual == sought] == sought):.1%}" in page.inner_text(
            "output"
        )
        return np.sum(said != actual)

    errors = [errors_shown()]
    for stop in ("0", "200", page.get_attribute("#threshold", "max")):
        page.fill("#threshold", stop)
        errors.append(errors_shown())
    page.get_by_text("Go to the cheapest").click()
    assert errors_shown() <= min(errors)


def test_both_kinds_of_mistake_are_listed(trained):
    model, X, _ = trained("effects")
    y = pd.Series(np.where(X.index < 12, np.where(model.predict(X) == "no", "yes", "no"), "no"))
    listed = mistakes(Scored(model._fitted, X, y, 0))["mistakes"]
    assert [mistake["told"].prediction for mistake in listed[:4]].count("no") == 2


@pytest.mark.usefixtures("no_charts")
def test_the_page_says_which_rows_it_has_or_that_it_cannot_tell(trained):
    model, X, y = trained("ltu")
    assert "the table that the model trained on" in page_of(model, X[::-1], y[::-1])
    page = page_of(model, X, y.replace("no", "a new class"))
    assert "cannot tell" in page
    assert "never saw “a new class”" in page


@pytest.mark.usefixtures("no_charts")
def test_a_large_model_makes_a_small_page(drawn):
    model, X = drawn(0, "T", 60, n_nodes=420)
    page = page_of(model, X, pd.Series(model.predict(X)))
    assert len(page.encode()) < 1e6
    assert "There are none." in page
    assert "The 40 largest of 60 classes" in page
    assert "400 largest of 420 nodes" in page


def test_calibration_sets_stated_beside_observed_shares():
    stated = np.array([0.1, 0.1, 0.1, 0.1, 0.95, 1.0])
    actual = np.array([0, 0, 0, 1, 1, 1])
    answers, weights = np.column_stack([1 - stated, stated]), np.array([1, 1, 1, 3, 1, 1])
    points = calibration_points(tested.Tested(np.arange(6), actual, answers, [0, 1], weights, 1))
    np.testing.assert_allclose(points, [[0.1, 0.975], [0.5, 1.0], [6, 2], [3, 2]])
