"""Captions, chart series and sums of the page, worked out again from the model and the rows."""

import csv
import html
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from random_records import one_node
from scipy.special import expit

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.report import columns, mistakes, nodes
from upstartnet.report.page import render_report
from upstartnet.report.scored import Scored

OF_EFFECTS = ["effects", "card", "log link", "number", "consultant", "corrections", "classes"]
SECTIONS = columns.effects, columns.columns, mistakes.mistakes, nodes.network
CAPTION = r"highest (.+) \((\S+)\) and lowest (.+) \((\S+)\)\."


@pytest.fixture(scope="module")
def reported(trained):
    """Makes the model, its rows, its page, and the axes of its charts by their descriptions."""
    made = {}

    def make(kind):
        if kind not in made:
            (model, X, y), charts = trained(kind), {}
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(columns, "inline", lambda ax, text: charts.update({text: ax}) or "")
                patch.setattr("upstartnet.report.page.SECTIONS", SECTIONS)
                page = render_report(Scored(model._fitted, X, y), ("m", "d"))
            made[kind] = model, X, y, page, charts
        return made[kind]

    return make


def figure(text):
    return float(re.sub(r"[x,%<>]| points?", "", text))


def texts(markup, tag):
    parts = re.findall(rf"<{tag}\b[^>]*>(.*?)(?=<t[dhr]\b|</t|</{tag}|$)", markup, re.S)
    return [html.unescape(part).strip() for part in parts]


def tables_of(page, node):
    """Each title of a node's section, with its lines of cells, the headings first."""
    section = page.partition(f'id="node-{node}"')[2].partition("</section>")[0]
    return {
        html.unescape(title): [texts(line, "t[dh]") for line in body.split("<tr>")[1:]]
        for title, body in re.findall(r"<h4>(.*?)</h4>(.*?)</table>", section, re.S)
    }


def shares_of(names, cell):
    """How much of each line of a table a cell takes, by the page's own instructions."""
    shares = np.zeros(len(names))
    if pd.isna(cell) or isinstance(cell, str):
        name = "(missing)" if pd.isna(cell) else cell
        shares[names.index(name if name in names else "(any other level)")] = 1
        return shares
    numbered = [(figure(name.split()[-1]), name) for name in names if name != "(missing)"]
    knots = [(knot, name) for knot, name in numbered if not name.startswith("exactly")]
    knots = [point for point in numbered if point not in knots and point[0] == cell] or knots
    places = [knot + 1e-9 * name.startswith("over") for knot, name in knots]
    for (_, name), unit in zip(knots, np.eye(len(knots)), strict=True):
        shares[names.index(name)] = np.interp(cell, places, unit)
    return shares


def cell_of(name, row):
    if name in row:
        return row[name]
    first, sign, second = name.split(" ")
    return row[first] - row[second] if sign == "-" else row[first] / (row[second] or np.nan)


def by_hand(tables, row, labels, scale):
    """A node's score for each class, from its section of the page alone."""
    scores = scale([figure(value) for _, value in tables["Base"][1:]])
    for title, (headings, *lines) in list(tables.items())[1:]:
        names = [line[0] for line in lines]
        if " \\ " not in headings[0]:
            values = scale([[figure(text) for text in line[1 : 1 + len(scores)]] for line in lines])
            scores = scores + shares_of(names, cell_of(title, row)) @ values
            continue
        first, second = (cell_of(name, row) for name in headings[0].split(" \\ "))
        values = scale([list(map(figure, line[1:])) for line in lines])
        place = labels.index(title.partition(", for ")[2]) if len(scores) > 1 else 0
        scores[place] += shares_of(names, first) @ values @ shares_of(headings[1:], second)
    return scores


@pytest.mark.parametrize("kind", [kind for kind in OF_EFFECTS if kind != "card"])
def test_any_row_can_be_added_up_from_the_nodes_tables(reported, kind):
    model, X, _, page, _ = reported(kind)
    fitted, rows = model._fitted, X[:25]
    scale, totals = np.log if kind == "log link" else np.array, [0] * len(rows)
    network, matrix = fitted.networks[0], fitted.schema.encode(rows)
    for visit in network.visits(matrix):
        tables = tables_of(page, visit.node)
        for row in visit.rows:
            totals[row] += by_hand(tables, rows.iloc[row], fitted.classes.tolist(), scale)
    scores = network.scores(matrix) * (-1 if kind == "effects" else 1)
    assert_allclose(totals, scores, atol=0.01 * scores.std())


def test_a_cards_table_gives_its_points(reported, points):
    model, X, _, page, _ = reported("card")
    section = page.partition('aria-label="Points"')[2].partition("</table>")[0]
    lines = [texts(line, "td") for line in section.split("<tr>")[2:]]

    def holds(band, cell):
        if isinstance(cell, str) or pd.isna(cell):
            return ("missing" if pd.isna(cell) else cell) in next(
                csv.reader([band], skipinitialspace=True)
            )
        limits = re.findall(r"(over|up to) (-?[\d,.]*\d)", band)
        return bool(limits) and all((cell > figure(end)) == (w == "over") for w, end in limits)

    totals = [
        int(lines[0][2]) + sum(int(p) for name, band, p, *_ in lines[1:] if holds(band, row[name]))
        for _, row in X[:50].iterrows()
    ]
    assert totals == points(model, X[:50]).tolist()


def in_units(fitted, scores):
    if fitted.scale:
        return scores * fitted.scale.factor * (1 - 2 * fitted.scale.positive)
    return -scores if len(fitted.classes) == 2 and fitted.positive == 0 else scores


@pytest.mark.parametrize("kind", OF_EFFECTS)
def test_a_panel_is_its_table_and_its_rows(reported, kind):
    model, X, y, _, charts = reported(kind)
    fitted, matrix = model._fitted, model._fitted.schema.encode(X)
    network, n_checked = fitted.networks[0], 0
    for effect in (e for e in network.nodes[0].effects if len(e.columns) == len(e.axes) == 1):
        (axis,), column = effect.axes, fitted.schema.columns[effect.columns[0]]
        text, ax = next((t, a) for t, a in charts.items() if t.startswith(f"{column.name}: Its"))
        cells = matrix[:, effect.columns[0]]
        turns = (
            np.r_[axis.knots, np.nextafter(axis.knots, np.inf)] if column.kind == "number" else []
        )
        heights = in_units(fitted, effect.at(np.r_[cells, turns]))
        line = 0 if kind != "classes" else [f"“{c}”" in text for c in fitted.classes].index(True)
        told = [figure(re.search(CAPTION, text)[group]) for group in (2, 4)]
        told = np.log(told) if kind == "log link" else told
        slack = 0.51 if kind in ("card", "number") else 0.005
        assert_allclose(told, [heights[:, line].max(), heights[:, line].min()], atol=slack)

        if column.kind == "number" and kind != "card":
            places, drawn = ax.lines[2 * line].get_data()
            assert places[0] <= np.nanmin(cells) < np.nanmax(cells) <= places[-1] + 1e-9
            assert_allclose(drawn, in_units(fitted, effect.at(places))[:, line], atol=1e-9)
            assert ax.get_ylim()[0] < drawn.min() <= drawn.max() < ax.get_ylim()[1]
        if column.name == "</script>":
            levels = [label.get_text() for label in ax.get_xticklabels()]
            sought = (
                fitted.classes[line if kind == "classes" else fitted.positive]
                if len(fitted.classes)
                else None
            )
            volumes = X.years if kind == "log link" else pd.Series(1.0, X.index)
            expected = network.answers(matrix)[
                :, list(fitted.classes).index(sought) if sought else 0
            ]
            sums = pd.DataFrame(
                {"a": y == sought if sought else y, "e": expected * volumes, "v": volumes}
            )
            sums = sums.groupby(X[column.name]).sum().loc[levels]
            (strip,) = ax.child_axes
            assert_allclose(
                strip.collections[1 + line].get_offsets()[:, 1], sums.a / sums.v, rtol=1e-6
            )
            assert_allclose(strip.lines[2 * line + 1].get_ydata(), sums.e / sums.v, rtol=1e-6)
            bars = np.array([bar[1, 1] for bar in strip.collections[0].get_segments()])
            assert_allclose(bars / bars.sum(), X[column.name].value_counts(True)[levels])
        n_checked += 1
    assert n_checked >= 3


@pytest.mark.parametrize("kind", [*OF_EFFECTS, "committee"])
def test_a_profiles_caption_is_true_of_all_training_rows(reported, kind):
    model, X, y, _, charts = reported(kind)
    for name in ("age", "</script>"):
        text = next(text for text in charts if text.startswith(f"{name}: The"))
        settings = [X.assign(**{name: value}) for value in np.unique(X[name])]
        if model._fitted.is_regression:
            means, slack = (
                np.array([model.predict(rows).mean() for rows in settings]),
                0.03 * y.std(),
            )
        else:
            label = [
                f"“{label}”" in text.partition(" is high")[0] for label in model.classes_
            ].index(True)
            means, slack = (
                100 * np.array([model.predict_proba(rows)[:, label].mean() for rows in settings]),
                2,
            )
        _, highest, _, lowest = re.search(CAPTION, text).groups()
        assert_allclose([figure(highest), figure(lowest)], [means.max(), means.min()], atol=slack)


@pytest.mark.parametrize("kind", [*OF_EFFECTS, "committee"])
def test_a_wrong_rows_pushes_give_its_answer(reported, points, kind):
    model, X, y, page, _ = reported(kind)
    listed = re.findall(r'<details class="mistake" data-row="(\d+)"(.*?)</details>', page, re.S)
    assert len(listed) == 20
    for row, body in listed:
        rows = X[int(row) - 1 : int(row)]
        pushes = [figure(text) for text in re.findall(r'<td class="number">(.*)', body)]
        if kind == "card":
            assert sum(pushes) == points(model, rows)
        elif model._fitted.is_regression:
            total = np.prod(pushes) if kind == "log link" else sum(pushes)
            assert total == pytest.approx(
                model.predict(rows)[0], rel=0.04, abs=5 * (kind == "number")
            )
        else:
            chances = model.predict_proba(rows)[0]
            said, true = chances.max(), chances[list(model.classes_).index(y[int(row) - 1])]
            floor = re.search(r"share ([\d.]+)% of", body)
            spread = float(floor[1]) / 100 / len(chances) if floor else 0
            if kind == "committee":
                assert sum(pushes) == pytest.approx(said - 0.5, abs=0.03)
            else:
                lead = (said - spread) / (said + true - 2 * spread)
                assert expit(sum(pushes)) == pytest.approx(lead, abs=0.007)


def test_a_caption_names_levels_that_tie(model_of):
    X, y = pd.DataFrame({"plan": [*"abc"] * 9}), pd.Series(np.arange(27) % 2, name="churn")
    table = Effect((Axis(Quantity(0), np.zeros(1), np.arange(3.0)),), np.c_[[0, 1.0, 1, -2, 0]])
    model = model_of(X, y, one_node([table]))
    assert columns.effects(Scored(model._fitted, X, y))["pictures"][0][3] == (
        "Its effect on the log-odds of churn “1” is highest for a and for b, which tie (+1.000) "
        "and lowest for c (-2.000)."
    )
