"""What a model remembers of its training file, and the spellings that it then accepts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from shell import predicted, run

import upstartnet

TREE = ("--unit", "sa", "--no-prune")


@pytest.fixture
def fit(tmp_path):
    def fit(text, *flags):
        run("fit", "-", "-t", "last", "-o", tmp_path / "model", *TREE, *flags, stdin=text)
        return tmp_path / "model"

    return fit


def answers(model, text, *flags):
    return predicted(model, "-", *flags, stdin=text)["prediction"].tolist()


def warned(model, text):
    return " ".join(run("predict", model, "-", stdin=text).stderr.split())


def test_listed_markers_stay_gaps(fit):
    rows = [f"{n},{'NA' if n % 2 else 'EU'},{'low' if n < 5 else 'high'}" for n in range(-10, 40)]
    text = "\n".join(["x,region,y", *rows, "-999,unknown,high"])
    model = fit(text, "--missing", "-999,unknown")
    new = "x,region\n-999,NA\n-999.0,unknown\nunknown,EU\n-998,EU"
    assert answers(model, new) == ["high", "high", "high", "low"]
    assert "Warning" not in warned(model, new)
    assert answers(model, "x,region\n-999,NA\nlost,NA", "--missing", "lost") == ["high", "high"]
    scored = run("evaluate", "-", "--model", model, stdin=f"{text}\n1,EU,unknown")
    assert "Skipped 1 row" in scored.stderr

    schema = upstartnet.load(model)._fitted.schema
    frame = pd.DataFrame({"x": [-999, 3], "region": ["NA", "unknown"]})
    for given in (frame, frame.astype(str), pd.concat([frame] * 9)):
        assert_array_equal(schema.encode(given)[:2], [[np.nan, 0], [3, np.nan]])
    assert_array_equal(schema.encode(numbers := np.array([[-999.0, -999.0]])), [[np.nan] * 2])
    assert numbers[0, 0] == -999


def test_a_date_order_that_was_given_is_kept(fit):
    rows = [f"{day}/{month}/2024,{month > 6}" for day in (1, 12) for month in range(1, 13)]
    model = fit("\n".join(["day,late", *rows]), "--date-order", "day-first")
    assert answers(model, "day\n02/11/2024\n11/02/2024") == ["True", "False"]
    assert upstartnet.load(model).predict(pd.DataFrame({"day": ["02/11/2024"]})) == ["True"]


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_the_decimal_mark_of_training_settles_a_lone_row(fit, separator):
    text = 'x|y\n"0,5"|low\n2|low\n900|low\n1.234|high\n8.000|high'
    model = fit(text.replace("|", separator), "--decimal", ",")
    assert answers(model, f"x{separator}id\n1.234{separator}a") == ["high"]
    assert answers(model, f'x{separator}id\n"1,234"{separator}a') == ["low"]
    assert "--decimal" in run("predict", model, "-", stdin="x|id\n1,234|a", status=1).stderr


@pytest.mark.parametrize("trained", [("yes", "no"), ("True", "False")])
def test_yes_and_no_match_in_any_spelling(fit, trained):
    model = fit("\n".join(["member,y", *[f"{trained[0]},in", f"{trained[1]},out"] * 3]))
    text = "member\nY\nn\nTRUE\nfalse\n1\n0\n YES \nNo"
    assert answers(model, text) == ["in", "out"] * 4
    assert not warned(model, text)
    with pytest.warns(UserWarning, match=f"write '{trained[0]}'"):
        upstartnet.load(model).predict(pd.DataFrame({"member": ["Y"]}))


def test_codes_match_without_their_zeros_and_a_new_level_is_spoken_of(fit):
    text = "\n".join(["zip,y", *["02134,a", "00501,b", "94110,c"] * 3])
    model = fit(text, "--categorical", "zip")
    assert answers(model, "zip\n2134\n501\n94110") == ["a", "b", "c"]
    assert "line 3: column 'zip' has '7', which the model has not" in warned(model, "zip\n501\n7")


def test_one_column_files(fit):
    model = fit("\n".join(["x,y", *(f"{n},{'low' if n < 20 else 'high'}" for n in range(40))]))
    assert answers(model, "x\n1,5\n30,25\n2") == ["low", "high", "low"]
    assert "line 3: skipped this empty line" in warned(model, "x\n1\n\n30\n")


def test_a_padded_footnote_is_spoken_of(fit):
    model = fit("id,b,c,y\nk,1,2,low\nk,5,6,high")
    assert "line 3 looks like a note" in warned(model, "id,b,c,y\nk,1,2,\nSource: a survey,,,")
    assert not warned(model, "id,b,c,y\nk,1,2,\nk,,,")


def test_having_an_identifier_is_learned(fit):
    rows = [f"C{n},yes" if n % 4 == 0 else ",no" for n in range(200)]
    assert answers(fit("\n".join(["cabin,y", *rows])), "cabin\nZ9\n?") == ["yes", "no"]
