import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import need_program

from upstartnet import UpstartClassifier
from upstartnet.report import columns
from upstartnet.report.mistakes import mistakes
from upstartnet.report.page import render_report
from upstartnet.report.quality import calibration_points
from upstartnet.report.scored import Scored
from upstartnet.scores import tested

SHAPES = {
    "root alone": {"n_nodes": 1},
    "100 nodes of 26 classes": {"n_nodes": 100, "n_classes": 26, "tables": False},
    "a chain with corrections": {"n_nodes": 12, "chain": True, "n_corrections": 2},
    "a committee": {"n_classes": 3, "kinds": [False, True]},
    "a regression": {"loss": "gamma"},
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


def without_digits(term):
    return re.sub(r"[\d.]+", "", term)


def page_of(model, X, y, **asked):
    return render_report(Scored(model._fitted, X, y, **asked), ("</title>.upstart", "<b>.csv"))


@pytest.fixture(autouse=True)
def few_charts(monkeypatch):
    """Drawing them is most of a report's time."""
    monkeypatch.setattr(columns, "_MOST_PAIRS", 1)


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
def test_the_page_works_at_both_widths_and_in_print(varied, opened, shape):
    model, X, y = varied(2, **SHAPES[shape])
    network = model._fitted.networks[0]
    page, last = opened(page_of(model, X, y, by=X.iloc[:, 3])), network.n_nodes - 1
    assert page.locator(".node").count() == network.n_nodes
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.locator(f'[data-node="{last}"]').press("Enter")
        assert page.locator("#panels > :visible").get_attribute("id") == f"node-{last}"
        assert page.evaluate("document.activeElement.id") == f"node-{last}"
        assert 0 <= page.locator(f"#node-{last} h3").bounding_box()["y"] < 780
        assert page.locator("#diagram").evaluate("d => d.scrollWidth <= d.clientWidth")
        assert page.evaluate(FITS)

    row = page.locator("[data-row]").last
    row.locator("summary").press("Enter")
    position = int(row.get_attribute("data-row")) - 1
    visits = network.visits(model._fitted.schema.encode(X), np.array([position]))
    path = [visit.node for visit in visits]
    assert (lit(page, "node"), lit(page, "to")) == (path, path[1:])
    assert row.locator(".legend").is_visible()
    assert page.evaluate(FITS)

    page.set_viewport_size({"width": 720, "height": 1000})
    page.emulate_media(media="print")
    assert page.locator("#panels > :visible").count() == network.n_nodes
    assert page.locator(".sum:visible").count() == page.locator("[data-row]").count()
    assert page.evaluate(FITS)


def test_a_network_of_rules_zooms_and_says_where_each_answer_leads(opened):
    X = pd.DataFrame(np.random.default_rng(0).integers(9, size=(400, 3)), columns=[*"abc"])
    y = X.sum(axis=1) // 5 % 2
    page = opened(page_of(UpstartClassifier("sa", prune=False).fit(X, y), X, y))
    fitting = page.locator(".box").first.bounding_box()["width"]
    page.get_by_text("Zoom in").click()
    assert page.locator(".box").first.bounding_box()["width"] == pytest.approx(1.6 * fitting, 0.02)
    for _ in range(60):
        if not page.locator(".open > .exits a").count():
            break
        page.locator(".open > .exits a").first.click()
    exits = page.locator(".open > .exits li").all_inner_texts()
    assert len(exits) > 1
    assert all(text.endswith("this answer is final") for text in exits)
    page.locator(".open [data-back]").press("Enter")
    assert page.evaluate("document.activeElement.matches('.node.open')")
    assert "(100%)" not in page.content()


def test_a_node_opens_with_all_its_terms_and_names_stay_text(varied, opened, awkward):
    model, X, y = varied(2, 3, most_terms=20)
    page = opened(page_of(model, X, y))
    page.locator('[data-node="1"]').click()
    terms = page.locator("#node-1 .terms td:last-child").all_inner_texts()
    listed = model.weights().query("node == 1")["term"]
    assert set(map(without_digits, terms)) == set(listed.map(without_digits))
    assert page.title() == "</title>.upstart on <b>.csv"
    assert page.locator("script").count() == 1
    for section in ("#confusion", "#importances", "#columns"):
        assert all(name in page.locator(section).text_content() for name in awkward)
    assert f"{model.score(X, y):.1%}" in page.locator(".tile").first.inner_text()
    chart = page.locator("#columns svg:visible").first
    assert chart.bounding_box()["width"] > 400
    assert "%" in chart.text_content()


def test_both_kinds_of_mistake_are_listed_with_pushes_that_add_up(varied):
    model, X, _ = varied(0, n_rows=600)
    said = model.predict(X)
    y, rare = pd.Series(said), pd.Series(said).value_counts().index[-1]
    y[said != rare], y[np.flatnonzero(said == rare)[:3]] = rare, next(s for s in said if s != rare)
    listed = mistakes(Scored(model._fitted, X, y, 0))["mistakes"]
    assert [each["told"].prediction for each in listed[:6]].count(rare) == 3
    for each in listed:
        assert sum(push for _, push, _ in each["pushes"]) == pytest.approx(
            each["told"].steps[-1].score
        )


def test_the_page_says_which_rows_it_has_or_that_it_cannot_tell(random_model):
    model, X, y = random_model(0, n_nodes=1, most_terms=2)
    assert "the table that the model trained on" in page_of(model, X[::-1], y[::-1])
    assert "cannot tell" in page_of(model, X[1:], y[1:])
    assert "never saw “a new class”" in page_of(model, X, y.replace("$x_1$", "a new class"))


def test_a_report_without_mistakes_says_so(random_model):
    model, X, _ = random_model(0)
    assert "There are none." in page_of(model, X, pd.Series(model.predict(X)))


def test_a_large_model_and_table_make_a_small_page(random_model):
    model, X, y = random_model(0, 60, n_rows=1000, n_nodes=420, most_terms=60)
    page = page_of(model, X, y)
    assert len(page.encode()) < 3e6
    assert len(re.findall(" data-row=", page)) == 20
    assert "The 40 largest of 60 classes" in page
    assert "400 largest of 420 nodes" in page


def test_calibration_sets_stated_beside_observed_shares():
    stated = np.array([0.1, 0.1, 0.1, 0.1, 0.95, 1.0])
    actual = np.array([0, 0, 0, 1, 1, 1])
    answers, weights = np.column_stack([1 - stated, stated]), np.array([1, 1, 1, 3, 1, 1])
    points = calibration_points(tested.Tested(np.arange(6), actual, answers, [0, 1], weights, 1))
    np.testing.assert_allclose(points, [[0.1, 0.975], [0.5, 1.0], [6, 2], [3, 2]])
