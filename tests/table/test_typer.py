from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells
from upstartnet.files.labels import known_classes, training_classes
from upstartnet.files.names import find_column, find_columns, matches
from upstartnet.files.options import ReadOptions
from upstartnet.files.roles import Plan, Roles
from upstartnet.table.numbers import Readings, plain_numbers
from upstartnet.table.schema import Column
from upstartnet.table.text import ReadingNote

MEASURES = [f"{n}.5" for n in range(40)]


def cells_of(texts, separator=",", **others):
    table = pa.table({"x": texts, **others})
    return Cells(table, "t.csv", lambda row: f"t.csv, line {row + 2}", separator=separator)


def guess(texts, separator=",", beside=(), **options):
    cells = cells_of(texts, separator, **dict(beside))
    return pd.Series(cells.typer(ReadOptions(**options)).guess("x", cells.table["x"]))


def follow(texts, column, separator=",", **options):
    cells = cells_of(texts, separator)
    return pd.Series(cells.typer(ReadOptions(**options)).follow("x", cells.table["x"], column))


def labels_of(texts):
    cells = cells_of(texts)
    classes = training_classes(cells, Plan.of(cells, Roles("x", categorical=["x"])), Counter(texts))
    return [classes[text] for text in texts]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("0202", 202),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("\u22123", -3),
        ("\uff11\uff12", 12),
        ("+1.5E+3", 1500),
        ("-$1,200.50", -1200.5),
        ("12,5 €", 12.5),
        ("45%", 0.45),
        ("($103.50)", -103.5),
        ("1,103.50-", -1103.5),
        ("$ (1,103.50)", -1103.5),
        ("(12,5 €)", -12.5),
        ("(45%)", -0.45),
        ("$1,200", 1200),
    ],
)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_number_with_one_reading_needs_no_context(text, number, separator):
    assert guess([text], separator).tolist() == [number]


@given(
    st.lists(st.text("0123456789.,+-e ", min_size=1, max_size=6) | st.just("NA"), max_size=3),
    st.sampled_from([".", ",", None]),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_the_cast_agrees_with_the_full_parse(texts, mark, number):
    for each in ([*texts, repr(number)], [repr(number).replace(".", ",")], ["1", *texts]):
        if (quick := plain_numbers(pa.chunked_array([each]), mark)) is not None:
            np.testing.assert_array_equal(quick, Readings.of(pa.array(each)).under(mark))


def test_thousands_or_decimals_is_settled_by_context_or_asked():
    assert guess(["1.234", "2,5"], ";").tolist() == [1234, 2.5]
    assert guess(["1,234", "2,5"], ";").tolist() == [1.234, 2.5]
    assert guess(["1.234"]).tolist() == [1.234]
    assert guess(["3.750"], ";", {"other": ["39,1"]}).tolist() == [3750]
    for text, separator in [("1,234", ","), ("1,234", ";"), ("1.234", ";")]:
        with pytest.raises(InputError, match=r"line 202: .*--decimal"):
            guess([""] * 200 + [text], separator)
    assert guess(["1,234"], ";", decimal=",").tolist() == [1.234]


def test_the_trained_range_settles_a_lone_row():
    assert follow(["1,234"], Column("x", "number", low=0, high=9), ";").tolist() == [1.234]
    assert follow(["1.234"], Column("x", "number", low=900, high=9000), "\t").tolist() == [1234]
    with pytest.raises(InputError, match="--decimal"):
        follow(["1,234"], Column("x", "number", low=0, high=9000), ";")


def test_markers():
    assert guess(["1", "?", "NA", "", "  ", "na"]).isna().tolist() == [False] + [True] * 5
    assert guess(["NA", "?", "none"], missing=("?",)).dropna().tolist() == ["NA", "none"]
    assert guess(["-999.0", "3"], missing=("-999",)).isna().tolist() == [True, False]
    region = Column("x", "category", ("EU", "NA"))
    assert follow(["NA", "?"], region).dropna().tolist() == ["NA"]


@pytest.mark.parametrize("stray", ["unknown", "-", "(3.5", "35-", "9:30", "inf", "1e999"])
def test_a_stray_among_measurements_is_refused(stray):
    with pytest.raises(InputError, match="line 42: column 'x' has"):
        guess([*MEASURES, stray])
    with pytest.raises(InputError, match="line 2: column 'x' has"):
        follow([stray], Column("x", "number"))


def test_what_turns_to_text_is_spoken_of():
    with pytest.warns(ReadingNote, match=r"'3\+' among its numbers"):
        assert guess(["0", "1", "2", "3+"]).tolist() == ["0", "1", "2", "3+"]


def test_levels_take_their_commonest_spelling():
    with pytest.warns(ReadingNote, match="read 'MALE' as 'male'"):
        assert set(guess(["MALE", "male", " male ", "male.", "\uff4dale"])) == {"male"}
    with pytest.warns(ReadingNote, match="kept them apart"):
        assert guess(["Aa", "AA", "aa"]).nunique() == 3
    column = Column("x", "category", ("1", "Male", "a", "A"))
    with pytest.warns(ReadingNote, match="'new', which the model has not seen"):
        assert follow(["MALE", "1.0", "A", "new"], column).tolist() == ["Male", "1", "A", "new"]


def test_padded_codes_are_numbers_with_a_warning():
    with pytest.warns(ReadingNote, match="'02134'.*--categorical"):
        assert guess(["94110", "02134"]).tolist() == [94110, 2134]


def test_dates():
    april = pd.Timestamp("2024-04-03")
    assert guess(["03/04/2024", "25/04/2024"])[0] == april
    assert guess(["04/03/2024"], date_order="month-first")[0] == april
    assert follow(["03/04/2024"], Column("x", "date", day_first=True))[0] == april
    assert follow(["NA"], Column("x", "date")).isna().all()
    with pytest.raises(InputError, match="--date-order"):
        follow(["03/04/2024"], Column("x", "date"))
    with pytest.raises(InputError, match=r"line 4: .*'0000-00-00' is not one.*--missing"):
        guess(["2024-01-01", "2024-01-02", "0000-00-00"])
    assert pd.isna(guess(["2024-01-01", "0000-00-00"], missing=("0000-00-00",))[1])
    with pytest.raises(InputError, match="line 3: column 'x' has '45370'"):
        follow(["2024-01-01", "45370"], Column("x", "date"))
    with pytest.raises(InputError, match="line 10: column 'x' has 'soon', which is not a date"):
        guess([f"2024-01-0{day}" for day in range(1, 9)] + ["soon"])


@pytest.mark.parametrize("labels", [["007", "7"], ["+", "-"], ["+1", "-1"], ["0.5", "1.5"] * 3])
def test_labels_stay_as_typed(labels):
    assert labels_of(labels) == labels


def test_plain_whole_labels_are_integers():
    assert labels_of(["10", "-2"]) == [10, -2]


@pytest.mark.parametrize("labels", [MEASURES * 9, [str(n) for n in range(50)], ["1,5", "2,7"]])
def test_a_continuous_target_is_refused(labels):
    with pytest.raises(InputError, match="--task regression"):
        labels_of(labels)


def test_labels_are_matched_to_a_models_classes():
    def known(texts, classes):
        return list(known_classes(texts, classes, "y").values())

    assert known(["1", "+1", "0.0"], [0.0, 1.0]) == [1.0, 1.0, 0.0]
    assert known(["TRUE", "false"], [False, True]) == [True, False]
    with pytest.warns(ReadingNote, match="no class 'other'"):
        assert known([">50k.", "other"], ["<=50K", ">50K"]) == [">50K", "other"]
    with pytest.raises(InputError, match="none of the model's classes"):
        known(["yes"], [0, 1])


def test_columns_are_found_by_name_respelling_or_place():
    names = ["Body Mass", "2", "a,b", "species"]
    asked = ["body_mass", "2", "3", "last", "FIRST"]
    found = [find_column(name, names, "t.csv", "--target") for name in asked]
    assert found == ["Body Mass", "2", "a,b", "species", "Body Mass"]
    assert find_columns(["a,b", "species, 1"], names, "", "") == ["a,b", "species", "Body Mass"]
    assert matches(["x", "X"], ["x"]) == {"x": "x"}
    with pytest.raises(InputError, match="Did you mean 'species'"):
        find_column("speces", names, "t.csv", "--target")
