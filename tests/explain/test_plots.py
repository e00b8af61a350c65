import io
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from random_records import one_node

from upstartnet import UpstartClassifier, plot
from upstartnet.errors import InputError
from upstartnet.explain.diagram import CARD_WIDTH, class_colour
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def rendered_texts(ax):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Glyph")  # It depends on the machine's fonts.
        ax.figure.savefig(io.BytesIO(), format="png", dpi=50)
    return [text for text in ax.findobj(Text) if text.get_text() and text.get_visible()]


@pytest.mark.parametrize("kind", ["classes", "ltu"])
@pytest.mark.parametrize("name", ["network", "levels", "curve", "contributions", "regions"])
def test_plots_draw_awkward_names_as_typed(trained, ax, name, kind):
    model, X, y = trained(kind)
    draw = {
        "network": lambda: plot.network(model, ax=ax),
        "levels": lambda: plot.curve(model, "</script>", ax=ax),
        "curve": lambda: plot.curve(model, "$x_1$", node=0, ax=ax),
        "contributions": lambda: plot.contributions(model, X, 3, ax=ax),
        "regions": lambda: plot.regions(model, X, y, columns=["$x_1$", "</script>"], ax=ax),
    }[name]
    assert draw() is ax
    texts = rendered_texts(ax)
    assert any("$x_1$" in text.get_text() or "<" in text.get_text() for text in texts)
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
    assert min(text.get_fontsize() for text in texts) >= 4.5


def test_text_stays_on_its_card_when_the_figure_shrinks(drawn):
    ax = plot.network(drawn(0, "L", 26, n_nodes=60)[0])
    ax.figure.set_size_inches(ax.figure.get_size_inches() * 0.7)
    ax.figure.draw_without_rendering()
    card = ax.transData.transform([[0, 0], [CARD_WIDTH, 0]])[:, 0]
    assert sum(text.get_text().startswith("Node") for text in ax.texts) == 30
    assert max(text.get_window_extent().width for text in ax.texts) < card[1] - card[0]
    pyplot.close(ax.figure)


@pytest.mark.parametrize("kind", ["classes", "number", "card", "log link"])
def test_a_rows_bars_add_up_to_its_answer(trained, points, ax, kind):
    model, X, _ = trained(kind)
    plot.contributions(model, X, 5, max_columns=1, ax=ax)
    told, total = model.explain(X[5:6])[0], sum(bar.get_width() for bar in ax.patches)
    if kind == "card":
        assert total + told.points["(base)"] == points(model, X[5:6])
    else:
        base = told.steps[-1].bias if kind == "log link" else 0
        assert total + base == pytest.approx(told.steps[-1].score)


def test_a_path_of_rules_is_drawn_whole(ax):
    X = pd.DataFrame({"age": [20, 30, 35, 50, 60, 70, 65], "job": [*"aaaaaab"]})
    model = UpstartClassifier("sa", prune=False).fit(X, [0, 0, 0, 1, 1, 1, 0])
    plot.contributions(model, X, 6, ax=ax)
    assert {text.get_text() for text in ax.get_yticklabels()} == {"age = 65", "job = b", "base"}
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(model.predict_proba(X)[6, 0])


def test_a_curve_keeps_the_extreme_and_the_common_levels_and_counts_the_rest(model_of, ax):
    X = pd.DataFrame({"town": [*(f"t{n:02}" for n in range(30))] * 2 + ["t29"] * 40 + [None] * 40})
    values = np.r_[0, np.arange(30) % 2, 0.0]
    values[[1 + 20, 1 + 21]] = -0.01, 1.01
    table = Effect((Axis(Quantity(0), np.zeros(1), np.arange(30.0)),), values[:, None])
    plot.curve(model_of(X, np.arange(140) % 2, one_node([table])), "town", node=0, ax=ax)
    assert {"t20", "t21", "t29", "(missing)"} < {text.get_text() for text in ax.get_yticklabels()}
    assert ax.get_title("left") == "town at node 0 (16 of 31 levels)"


def test_a_curve_says_when_a_node_does_not_weigh_its_column(trained, ax):
    title = plot.curve(trained("consultant")[0], "age", node=1, ax=ax).get_title("left")
    assert title == "age at node 1, which does not weigh it"


@pytest.mark.parametrize("given", [False, True])
def test_a_curve_draws_the_profile(trained, ax, given):
    model, X, _ = trained("effects")
    rows = X[:50] if given else None
    profile = model.profile("age", rows).query("`class` == 'no'")
    line = plot.curve(model, "age", rows, ax=ax).lines[0]
    np.testing.assert_allclose(line.get_xydata(), profile[["band", "chance"]])
    assert any(text.get_text().endswith("%") for text in rendered_texts(ax))


@pytest.mark.parametrize(("kinds", "n_classes"), [("E", 2), ("E", 4), ("T", 2), ("EL", 3)])
def test_effects_get_a_panel_each_in_order(drawn, kinds, n_classes):
    model, _ = drawn(3, kinds, n_classes)
    figure = plot.effects(model, max_effects=8, figure=Figure((10, 9)))
    titles = ["".join(ax.get_title("left").split()) for ax in figure.axes]
    names = ["".join(name.split())[:20] for name in model.effects()["effect"][:8]]
    assert all(map(str.startswith, titles, names))
    assert len(titles) == len(names) > 1


def test_a_log_link_is_drawn_in_round_factors(trained):
    ax = plot.effects(trained("log link")[0], max_effects=1, figure=Figure()).axes[0]
    factors = [float(text.get_text()[1:]) for text in ax.get_yticklabels()]
    np.testing.assert_allclose(np.exp(ax.get_yticks()), factors)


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


@pytest.mark.parametrize("kind", ["effects", "number"])
def test_the_pruning_path_is_drawn_with_the_size_kept(trained, ax, kind):
    model, _, _ = trained(kind)
    path, kept = plot.pruning_path(model, ax=ax).lines
    np.testing.assert_array_equal(path.get_xydata(), model.pruning_path_[["effects", "log_loss"]])
    assert kept.get_xdata()[0] == len(model.effects())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model, X: plot.curve(model, "x00"), "Did you mean 'x0'"),
        (lambda model, X: plot.curve(model, 0, node=6), "no node 6"),
        (lambda model, X: plot.network(model, network=1), "no network 1"),
        (lambda model, X: plot.contributions(model, X, 120), "no row 120"),
        (lambda model, X: plot.contributions(model, X, node=9), "does not reach node 9"),
        (lambda model, X: plot.regions(model, X, columns=[0, 0]), "two different columns"),
        (lambda model, X: plot.regions(model, X, [1, 2]), "y has 2 labels"),
        (lambda model, X: plot.pruning_path(model), "prune=True"),
    ],
)
def test_bad_requests_name_their_fault(drawn, draw, message):
    model, X = drawn(0)
    with pytest.raises(InputError, match=message):
        draw(model, X)
