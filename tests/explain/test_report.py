import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import need_program

from upstartnet.report.calibration import calibration_points
from upstartnet.report.page import render_report

SHAPES = {
    "root alone": {"n_nodes": 1},
    "300 nodes of 26 classes": {"n_nodes": 300, "n_classes": 26, "most_terms": 20},
    "a chain of two classes": {"n_nodes": 25, "n_classes": 2, "chain": True},
    "a committee": {"kinds": [False, True]},
}


def without_limits(term):
    return re.sub(r"(?:clip|min|max)\(([^,]+), [^)]+\)", r"\1", term)


def page_of(model, X, y):
    return render_report(model._fitted, X, y, ("</title>.upstart", "<b>.csv"))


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
def test_clicks_open_nodes_and_light_paths(random_model, opened, shape):
    model, X, y = random_model(2, **SHAPES[shape])
    network = model._fitted.networks[0]
    page = opened(page_of(model, X, y))
    assert page.locator(".node").count() == network.n_nodes
    page.locator(f'[data-node="{network.n_nodes - 1}"]').click()
    shown = page.locator("#panel > section:visible")
    assert shown.get_attribute("id") == f"node-{network.n_nodes - 1}"

    row = page.locator("[data-row]").last
    row.click()
    position = int(row.get_attribute("data-row")) - 1
    assert model.predict(X)[position] != y[position]
    visits = network.visits(model._fitted.schema.encode(X), np.array([position]))
    path = [visit.node for visit in visits]
    assert (lit(page, "node"), lit(page, "to")) == (path, path[1:])
    assert shown.inner_text().startswith(f"Row {position + 1} is {y[position]}")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    widest = "Math.max(...[...document.querySelectorAll('.node')].map(n => n.getBBox().width))"
    assert page.evaluate(widest) == page.locator(".box").first.evaluate("b => b.getBBox().width")


def test_a_node_opens_with_its_terms_and_curves_and_names_stay_text(random_model, opened, awkward):
    model, X, y = random_model(2, most_terms=20)
    page = opened(page_of(model, X, y))
    page.locator('[data-span="1"]').click()
    terms = page.locator("#node-1 .terms td:last-child").all_inner_texts()
    assert set(terms) == set(model.weights().query("node == 1")["term"].map(without_limits))
    assert page.locator("#node-1 polyline").count() > 0
    assert page.title() == "</title>.upstart on <b>.csv"
    assert page.locator("script").count() == 1
    for section in ("#confusion", "#importances"):
        assert all(name in page.locator(section).inner_text() for name in awkward)
    assert f"{model.score(X, y):.1%}" in page.locator(".tile").first.inner_text()


def test_only_the_training_table_gets_the_notice(random_model):
    model, X, y = random_model(0)
    notice = "the table that the model trained on"
    assert notice in page_of(model, X[::-1], y[::-1])
    assert notice not in page_of(model, X[1:], y[1:])
    assert notice not in page_of(model, X, y.replace("$x_1$", "a new class"))


def test_a_report_without_mistakes_says_so(random_model):
    model, X, _ = random_model(0)
    assert "There are none." in page_of(model, X, pd.Series(model.predict(X)))


def test_a_large_model_and_table_make_a_small_page(random_model):
    model, X, y = random_model(0, 60, n_rows=5000, n_nodes=500, most_terms=60)
    page = page_of(model, X, y)
    assert len(page.encode()) < 3e6
    assert len(re.findall("<tr[^>]* data-row=", page)) == 100
    assert "The 40 largest of 60 classes" in page
    assert "400 largest of 500 nodes" in page


def test_calibration_sets_stated_beside_observed_shares():
    stated = np.array([0.1, 0.1, 0.1, 0.1, 0.95, 1.0])
    points = calibration_points(np.column_stack([1 - stated, stated]), np.array([0, 0, 0, 1, 1, 1]))
    np.testing.assert_allclose(points, [[0.1, 0.975], [0.25, 1.0], [4, 2]])
