import io
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.datasets import load_wine

from upstartnet import UpstartClassifier, plot
from upstartnet.errors import InputError
from upstartnet.explain.diagram import CARD_WIDTH, class_colour
from upstartnet.explain.shapes import node_curve
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def rendered_texts(ax):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Glyph")  # It depends on the machine's fonts.
        ax.figure.savefig(io.BytesIO(), format="png", dpi=50)
    return [text for text in ax.findobj(Text) if text.get_text() and text.get_visible()]


@pytest.mark.parametrize(
    ("n_classes", "kinds", "n_nodes"), [(2, [True], 1), (26, [True], 40), (3, [False, True], 5)]
)
@pytest.mark.parametrize("name", ["network", "levels", "curve", "contributions", "regions"])
def test_plots_draw_awkward_names_as_typed(random_model, ax, name, n_classes, kinds, n_nodes):
    model, X, y = random_model(2, n_classes, kinds, n_nodes=n_nodes, most_terms=20, tables=True)
    draw = {
        "network": lambda: plot.network(model, ax=ax),
        "levels": lambda: plot.curve(model, "</script>", ax=ax),
        "curve": lambda: plot.curve(model, "$x_1$", node=n_nodes - 1, ax=ax),
        "contributions": lambda: plot.contributions(model, X, 3, ax=ax),
        "regions": lambda: plot.regions(model, X, y, columns=["$x_1$", "</script>"], ax=ax),
    }[name]
    assert draw() is ax
    texts = rendered_texts(ax)
    assert any("$x_1$" in text.get_text() or "<" in text.get_text() for text in texts)
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
    assert min(text.get_fontsize() for text in texts) >= 4.5


def test_text_stays_on_its_card_when_the_figure_shrinks(random_model):
    ax = plot.network(random_model(0, 26, n_nodes=300)[0])
    ax.figure.set_size_inches(ax.figure.get_size_inches() * 0.7)
    ax.figure.draw_without_rendering()
    card = ax.transData.transform([[0, 0], [CARD_WIDTH, 0]])[:, 0]
    assert sum(text.get_text().startswith("Node") for text in ax.texts) == 30
    assert max(text.get_window_extent().width for text in ax.texts) < card[1] - card[0]
    pyplot.close(ax.figure)


def test_a_curve_is_the_models_own_log_odds(model_of):
    X = pd.DataFrame({"age": np.linspace(18, 90, 9)})
    factors = [terms.ramp_factors(0, 30.0, 40.0), terms.step_factors(0, 65.0)]
    weights = np.array([[0.0, 0.0], [2.0, -3.0]])
    made = terms.as_terms(np.concatenate(factors))
    layer = Layer(np.arange(2), made, weights, np.zeros(2), np.zeros(2))
    network = Network.from_layers(
        [layer, layer], np.zeros((0, 2)), True, consultant=[1, -1, -1, -1]
    )
    curve = node_curve(replace(model_of(X, [0, 1, 1] * 3, network)._fitted, profiles={}), 0, 1, 0)
    np.testing.assert_allclose(curve.places, [18, 30, 40, 65, 65, 90])
    np.testing.assert_allclose(curve.inherited[0] - curve.inherited[0, 0], [0, 0, 2, 2, -1, -1])
    np.testing.assert_allclose(curve.values, 2 * curve.inherited)


def test_a_rows_bars_add_up_to_its_score(random_model, ax):
    model, X, _ = random_model(0, most_terms=20)
    plot.contributions(model, X, 5, max_columns=1, ax=ax)
    widths = [bar.get_width() for bar in ax.patches]
    assert (len(widths), sum(widths)) == (3, pytest.approx(model.explain(X)[5].steps[-1].score))


def test_a_path_of_rules_is_drawn_whole(ax):
    X = pd.DataFrame({"age": [20, 30, 35, 50, 60, 70, 65], "job": [*"aaaaaab"]})
    model = UpstartClassifier("sa", prune=False).fit(X, [0, 0, 0, 1, 1, 1, 0])
    plot.contributions(model, X, 6, ax=ax)
    assert {text.get_text() for text in ax.get_yticklabels()} == {"age = 65", "job = b", "bias"}
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(model.predict_proba(X)[6, 0])


def test_a_curve_keeps_the_strong_and_the_common_levels_and_counts_the_rest(model_of, ax):
    X = pd.DataFrame({"town": [*(f"t{n}" for n in range(30))] * 2 + ["t29"] * 40 + [None] * 40})
    made = terms.as_terms(terms.level_factors(0, 20))
    layer = Layer(np.arange(2), made, np.array([[0.0], [1.0]]), np.zeros(2), np.zeros(2))
    model = model_of(X, np.arange(140) % 2, Network.from_layers([layer], np.zeros((0, 2)), True))
    plot.curve(model, "town", node=0, ax=ax)
    assert {"t20", "t29", "(missing)"} < {text.get_text() for text in ax.get_yticklabels()}
    assert ax.get_title("left") == "town at node 0 (16 of 31 levels)"


def test_a_curve_says_when_its_column_adds_nothing_by_itself(model_of):
    X = pd.DataFrame({"a": [1.0, 2.0], "b": [1.0, 2.0], "c": [1.0, 2.0], "gappy": [1.0, np.nan]})
    product = terms.as_terms(*terms.column_factors([0, 1], 1.5, 1.0).reshape(2, 1))
    made = np.concatenate([product, terms.as_terms(terms.missing_factors(3))])
    layer = Layer(np.arange(2), made, np.array([[0.0, 0.0], [1.0, 1.0]]), np.zeros(2), np.zeros(2))
    model = model_of(X, [0, 1], Network.from_layers([layer], np.zeros((0, 2)), True))
    titles = [
        plot.curve(model, name, node=0, ax=Figure().subplots()).get_title("left") for name in X
    ]
    assert titles[1:] == [
        "b at node 0, only in products",
        "c at node 0, which does not weigh it",
        "gappy at node 0",
    ]


@pytest.mark.parametrize("given", [False, True])
def test_a_curve_draws_the_profile(varied, ax, given):
    model, X, _ = varied(1)
    rows = X[:50] if given else None
    profile = model.profile("plain", rows).dropna()
    line = next(each for each in plot.curve(model, "plain", rows, ax=ax).lines if each.get_lw() > 2)
    second = profile[profile["class"] == model.classes_[1]]
    np.testing.assert_allclose(line.get_xydata(), second[["band", "chance"]])
    assert any(text.get_text().endswith("%") for text in rendered_texts(ax))


@pytest.mark.parametrize(
    "shape",
    [{}, {"n_classes": 4}, {"loss": "poisson"}, {"kinds": [False]}, {"kinds": [True, False]}],
    ids=str,
)
def test_effects_get_a_panel_each_in_order_and_on_one_scale(varied, shape):
    model, _, _ = varied(3, n_nodes=2, most_terms=4, **shape)
    figure = plot.effects(model, max_effects=9, figure=Figure((10, 9)))
    names = model.effects()["effect"][:9]
    assert len(figure.axes) == len(names) > 1
    assert all(
        ax.get_title("left")[:8] == f"{n}  "[:8] or len(n) < 7
        for ax, n in zip(figure.axes, names, strict=True)
    )
    assert len({ax.get_ylim() for ax in figure.axes if not ax.collections}) == 1
    assert not any(
        t.get_parse_math() for t in rendered_texts(figure.axes[0]) if "$" in t.get_text()
    )


def test_panels_have_round_factors_and_names_that_differ(varied):
    model = varied(3, loss="poisson", n_nodes=1)[0]
    schema = model._fitted.schema
    names = [f"Curricular units of term {n} (approved)" for n in range(4)]
    columns = tuple(replace(c, name=name) for c, name in zip(schema.columns, names, strict=True))
    model._adopt(replace(model._fitted, schema=replace(schema, columns=columns)))
    figure = plot.effects(model, max_effects=4, figure=Figure((10, 9)))
    for ax, name in zip(figure.axes, model.effects()["effect"], strict=False):
        assert ax.get_title("left").replace("\n", " ").startswith(name)
    factors = np.exp(next(ax for ax in figure.axes if not ax.collections).get_yticks())
    np.testing.assert_allclose(factors, [float(f"{factor:.2g}") for factor in factors])


def test_regions_are_coloured_by_the_class_predicted_there(ax):
    days = pd.date_range("2020-01-01", periods=100)
    X = pd.DataFrame({"day": days, "noise": np.arange(100) % 7})
    model = UpstartClassifier("sa").fit(X, np.arange(100) >= 50)
    shades = plot.regions(model, X, ax=ax).collections[0].get_array()
    for label, shade in enumerate([shades[0, 0], shades[0, -1]]):
        tint = (1 - shade[:3]) / (1 - np.array(to_rgb(class_colour(label))))
        assert np.ptp(tint) < 1e-9
    assert any("2020" in text.get_text() for text in rendered_texts(ax))
    dated = plot.curve(model, "day", ax=Figure().subplots())
    assert any("2020" in text.get_text() for text in rendered_texts(dated))


def test_regions_know_a_label_by_its_value_or_its_text():
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) // 10
    model = UpstartClassifier("sa").fit(X, y)
    for given in (y, y * 1.0, y.astype(str)):
        points = plot.regions(model, X, given, ax=Figure().subplots()).collections[1]
        expected = [to_rgb(class_colour(int(x >= 20))) for x, _ in points.get_offsets()]
        np.testing.assert_allclose(points.get_facecolors()[:, :3], expected)


def test_the_pruning_path_is_drawn_with_the_size_kept(ax):
    model = UpstartClassifier("sa").fit(*load_wine(return_X_y=True))
    path, kept = plot.pruning_path(model, ax=ax).lines
    np.testing.assert_array_equal(path.get_xydata(), model.pruning_path_[["nodes", "error"]])
    assert kept.get_xdata()[0] == model.n_nodes_


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model, X: plot.curve(model, "plan"), "Did you mean 'plain'"),
        (lambda model, X: plot.curve(model, 0, node=6), "no node 6"),
        (lambda model, X: plot.network(model, network=1), "no network 1"),
        (lambda model, X: plot.contributions(model, X, 120), "no row 120"),
        (lambda model, X: plot.contributions(model, X, node=9), "does not reach node 9"),
        (lambda model, X: plot.regions(model, X, columns=[0, 0]), "two different columns"),
        (lambda model, X: plot.regions(model, X, [1, 2]), "y has 2 labels"),
        (lambda model, X: plot.pruning_path(model), "prune=True"),
    ],
)
def test_bad_requests_name_their_fault(random_model, draw, message):
    model, X, _ = random_model(0)
    with pytest.raises(InputError, match=message):
        draw(model, X)
