from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from random_records import one_node

import upstartnet
from upstartnet.explain.effects import list_effects
from upstartnet.explain.outline import outline
from upstartnet.explain.panels import panel_of
from upstartnet.explain.points import points_of
from upstartnet.model.axis import DIFFERENCE, HOUR, MONTH, WEEKDAY, Axis, Quantity
from upstartnet.model.effect import Effect

RELEASED = sorted((Path(__file__).parents[1] / "released").glob("*/*.upstart"))
HEADINGS = ["node", "effect", "columns", "kind", "importance", "weights"]


def check_listing(model):
    frame, networks = model.effects(), model._fitted.networks
    assert list(frame) == ["network"] * (len(networks) > 1) + HEADINGS
    assert len(frame) == sum(network.n_effects for network in networks)
    assert frame["weights"].sum() == model.n_weights_
    assert frame["importance"].is_monotonic_decreasing
    assert frame["importance"].sum() == pytest.approx(1)


def table_of(quantity, knots, values, codes=()):
    axis = Axis(quantity, np.array(knots, float), np.array(codes, float))
    return Effect((axis,), np.array(values, float)[:, None])


def panels_of(model):
    return [panel_of(effect) for effect in list_effects(model._fitted)]


@pytest.mark.parametrize("kinds", ["E", "T", "L", "ETL"])
def test_every_effect_is_listed_once(drawn, kinds):
    check_listing(drawn(0, kinds, 3)[0])


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_is_listed_and_shown(path):
    model = upstartnet.load(path)
    check_listing(model)
    assert model.effects()["effect"][0][:20] in "\n".join(outline(model._fitted, None, 10, 5))
    assert upstartnet.plot.effects(model, max_effects=2, figure=Figure()).axes


@pytest.mark.parametrize("seed", range(6))
def test_every_slot_belongs_to_one_point(drawn, seed):
    fitted = drawn(seed)[0]._fitted
    for effect in (effect for node in fitted.networks[0].nodes for effect in node.effects):
        for side, axis in enumerate(effect.axes):
            points = points_of(effect, side, fitted.schema)
            assert sorted(slot for slots in points.members for slot in slots) == list(
                range(axis.n_slots)
            )
            assert len(set(points.names)) == len(points.names)


def test_dates_are_told_by_their_parts_and_in_days(model_of):
    start = pd.date_range("2024-01-01", periods=48, freq="7h")
    X = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(np.arange(48) % 5, "D")})
    effects = [
        table_of(Quantity(1, DIFFERENCE, 0), [0, 4 * 86_400], [-4, 4, 0]),
        table_of(Quantity(0, WEEKDAY), range(7), [0, 0, 0, 0, 0, 2, 2, 0]),
        table_of(Quantity(0, HOUR), [0, 23], [0, 0.1, 0]),
    ]
    model = model_of(X, np.arange(48) % 2, one_node(effects))
    assert model.effects()[["effect", "columns", "kind"]].values.tolist() == [
        ["end - start (days)", ("end", "start"), "difference"],
        ["weekday of start", ("start",), "weekday"],
        ["hour of start", ("start",), "hour"],
    ]
    assert "ramp(end - start (days), 0 to 4)" in set(model.weights()["term"])
    assert "UTC" in "\n".join(outline(model._fitted, None, 10, 5))
    days, weekdays, _ = panels_of(model)
    assert (days.places.tolist(), days.values.tolist()) == ([0, 4], [[-4, 4]])
    assert weekdays.names[weekdays.values.argmax()] == "Sat"
    assert weekdays.rows.tolist() == np.bincount(start.day_of_week).tolist()


def test_months_between_knots_are_not_said_to_have_no_rows(model_of):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=12, freq="MS")})
    table = table_of(Quantity(0, MONTH), [1, 6, 12], [0, 1, 0, 0])
    (curve,) = panels_of(model_of(X, np.arange(12) % 2, one_node([table])))
    assert (curve.names, curve.places.tolist()) == (["Jan", "Jun", "Dec"], [1, 6, 12])
    assert curve.rows.tolist() == [3, 6, 3]


def test_a_curve_covers_the_range_with_its_steps_and_a_code_beside_it(model_of):
    X = pd.DataFrame({"days": [*range(100), *[-9] * 100]})
    table = table_of(Quantity(0), [0, 40, 40, 60], [0, 1, 3, 2, -3, 0], [-9])
    (curve,) = panels_of(model_of(X, np.arange(200) % 2, one_node([table])))
    assert curve.names == ["0", "40", "over 40", "60", "99", "-9"]
    assert_allclose(curve.values, [[0, 1, 3, 2, 2, -3]])
    assert curve.rows.tolist() == [21, 20, 10, 49, 0, 100]


def test_a_map_is_blank_where_there_are_no_rows(model_of):
    X = pd.DataFrame({"a": [0.0, 0, 1, 1], "b": [0.0, 1, 1, 1]})
    axes = tuple(Axis(Quantity(column), np.arange(2.0)) for column in (0, 1))
    pair = Effect(axes, np.pad([[1.0, -1], [7, 2]], (0, 1))[..., None])
    model = model_of(X, np.arange(4) % 2, one_node([pair]))
    (mesh,) = upstartnet.plot.effects(model, figure=Figure()).axes[0].collections
    assert mesh.get_array().T.tolist() == [[1, -1], [None, 2]]
    text = "\n".join(outline(model._fitted, None, 1, 0))
    assert "on top of its columns' own effects" in text
    assert "+2.000" in text
    assert "+7.000" not in text
