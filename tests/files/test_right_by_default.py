"""Ordinary files and frames that are easy to misread."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.errors import InputError
from upstartnet.files import delimited
from upstartnet.files.following import read_features
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles
from upstartnet.table.inference import fit_schema
from upstartnet.table.sources import as_table

pytestmark = pytest.mark.filterwarnings("ignore::upstartnet.table.text.ReadingNote")
NAN = np.nan
ROWS = range(60)
THIS_YEAR = date.today().year


def schema_of(frame):
    return fit_schema(as_table(frame, for_fitting=True), np.ones(len(frame)))


def seconds(*days):
    return [pd.Timestamp(day).timestamp() for day in days]


@pytest.fixture
def read(tmp_path):
    def read(columns, **options):
        frame = pd.DataFrame(columns)
        frame = frame if "y" in frame else frame.assign(y=np.resize(["a", "b"], len(frame)))
        frame = frame if frame.shape[1] > 1 else frame.assign(x=frame.index % 7)
        frame.to_csv(tmp_path / "t.csv", index=False)
        return read_training_table(str(tmp_path / "t.csv"), ReadOptions(**options), Roles("y"))

    return read


@pytest.fixture(params=["file", "frame"])
def encoded(request, read, tmp_path):
    """New cells as a model that was trained on some others takes them, by either route."""

    def encoded(trained, new, name="c"):
        if request.param == "frame":
            schema = schema_of(pd.DataFrame({name: trained}))
            return schema.encode(pd.DataFrame({name: new}))[:, 0]
        schema = schema_of(read({name: trained}).features_as_typed())
        pd.DataFrame({name: new, "other": 1}).to_csv(path := tmp_path / "new.csv", index=False)
        return schema.encode(read_features(str(path), ReadOptions(), schema, None))[:, 0]

    return encoded


@pytest.mark.parametrize(
    ("targets", "loss"),
    [
        ([18 + row for row in ROWS], "auto"),
        ([95_000 + 500 * row for row in ROWS], "auto"),
        ([f"{row} kg" for row in ROWS], "auto"),
        (np.random.default_rng(0).normal(170, 7, 500).round().tolist(), "auto"),
        (np.random.default_rng(0).poisson(12, 2000).tolist(), "auto"),
        ([row % 20 for row in ROWS], "log_loss"),
        ([f"c{row % 25}" for row in ROWS], "log_loss"),
    ],
)
def test_over_twenty_numbers_are_a_regression(read, targets, loss):
    assert read({"y": targets * 4}).loss == loss


@pytest.mark.parametrize("form", ["{}", "{}.0", "{:02}", "4{:02}1"])
def test_numbers_that_may_be_codes_are_asked_about(read, form):
    with pytest.raises(InputError, match="--task"):
        read({"y": [form.format(1 + row % 26) for row in range(260)]})


def test_a_word_among_many_numbers_may_be_a_gap_or_a_class(read):
    with pytest.raises(InputError, match=r"'other'.*--missing.*--task classification"):
        read({"y": [*range(25), "other"] * 9})


@pytest.mark.parametrize(
    ("labels", "x", "classes"),
    [
        (["None", "Mild", "Severe"], 1, ["Mild", "None", "Severe"]),
        (["NA", "EU", "APAC"], 1, ["APAC", "EU", "NA"]),
        (["NA", "Europe", "Asia", ""], 1, ["Asia", "Europe", "NA"]),
        (["NA", "cat", "dog"], 1, ["cat", "dog"]),
        (["None", "cat", "dog"], "None", ["cat", "dog"]),
        (["None", "yes", "no", ""], 1, ["no", "yes"]),
        (["NA", "0", "1", ""], 1, [0, 1]),
    ],
)
def test_a_marker_may_be_a_label(read, labels, x, classes):
    assert read({"y": np.resize(labels, 12), "x": [x, *range(11)]}).classes == classes


def test_a_word_stays_apart_from_other_gaps(read, encoded):
    assert_array_equal(encoded(["NA", "EU", ""] * 4, ["EU", "NA", ""]), [0, 1, NAN])
    assert read({"c": ["None", "NA", "Brick"]}).features["c"].isna().tolist() == [0, 1, 0]
    spelled, empty = (read({"c": ["a", gap, "b"], "d": [gap, 1, 2]}) for gap in ("NA", ""))
    pd.testing.assert_frame_equal(spelled.features, empty.features)


@pytest.mark.parametrize("kind", [int, str])
def test_long_codes_stay_apart(encoded, kind):
    codes = [kind(10**17 + row % 4) for row in ROWS]
    assert_array_equal(encoded(codes, codes[:4]), range(4))
    ticks = [kind(10**18 + 10**9 * row) for row in ROWS]
    assert_array_equal(encoded(ticks, ticks[:1]), [1e18])


@pytest.mark.parametrize("years", [range(-85, -25), range(-95, 0), range(-20, 25), range(1, 8)])
def test_years_of_two_digits_stay_together(encoded, years):
    days = [date(THIS_YEAR + year, 3, 14) for year in years]
    spelled = [f"{day:%m/%d/%y}" for day in days]
    assert_array_equal(encoded(spelled, spelled), seconds(*days))
    assert_array_equal(encoded(days, spelled), seconds(*days))


def test_an_unclear_century_is_asked_about(read):
    columns = {"due": [f"14-Mar-{(THIS_YEAR + year) % 100:02}" for year in range(5, 35)]}
    with pytest.raises(InputError, match=r"'due'.*--first-year"):
        read(columns)
    assert read(columns, first_year=THIS_YEAR).features["due"][0].year == THIS_YEAR + 5


@pytest.mark.parametrize("name", ["date", "Order Date", "startDate", "date_of_birth"])
def test_a_spreadsheets_days_are_dates(encoded, name):
    days, moments = [45_000 + row for row in ROWS], seconds("2023-03-15 12:00", "2024-01-31")
    assert_array_equal(encoded(days, [45_000.5, 45_322], name), moments)
    assert_array_equal(encoded(days, [45_000.5, "2024-01-31"], name), moments)


@pytest.mark.parametrize("name", ["salary", "candidates", "sales_to_date", "SalesToDate"])
def test_other_numbers_of_that_size_are_not(encoded, name):
    assert encoded([45_000 + row for row in ROWS], [45_000], name) == 45_000


@pytest.mark.parametrize(
    ("trained", "new", "numbers"),
    [
        (["45:00", "1:05:00"], ["12:30", "0:45:00"], [750, 2700]),
        (["0:45:00", "1:05:00"], ["45:00"], [2700]),
        (["1:23.4", "1:25"], ["1:24"], [84]),
        (["45:00", "38:30:00"], ["45:00"], [162_000]),
        (["9:30", "14:00:15"], ["9:30"], [34_200]),
        (["18.00.00", "9.45.30"], ["12.03.20"], [43_400]),
        (["14.03.2020 18.00.00", "15.03.2020 9.30"], ["01.01.1970 0.01"], [60]),
        ([f"{row}.5 kg" for row in ROWS], ["100.05 kg", "3KG", "4"], [100.05, 3, 4]),
        ([f"{row},5°C" for row in range(-30, 30)], ["-0,25°C"], [-0.25]),
        ([f"{row} year{'s' * (row != 1)}" for row in ROWS], ["1 year", "70 years"], [1, 70]),
        ([f"EUR {row}.50" for row in ROWS], ["EUR 7"], [7]),
    ],
)
def test_times_and_units(encoded, trained, new, numbers):
    assert_allclose(encoded(trained, new), numbers)


@pytest.mark.parametrize(
    ("trained", "message"),
    [
        (["12:30", "1:05:00"], "hours or minutes"),
        ([f"{row}.5 {('kg', 'lb')[row % 2]}" for row in ROWS], "units 'kg', 'lb'"),
        ([f"{row}.5 kg" for row in ROWS], "'3 lb', which is not a number"),
    ],
)
def test_other_units_are_refused(encoded, trained, message):
    with pytest.raises(InputError, match=message):
        encoded(trained, ["3 lb"])


@pytest.mark.parametrize(
    "form", ["ID {}", "{}A|{}B", "{} High St|{} Oak Ave|{} Mill Rd|{} Elm Way"]
)
def test_codes_and_addresses_have_no_unit(read, form):
    cells = [part.format(row) for row in ROWS for part in form.split("|")]
    assert read({"c": cells}).features["c"].dtype == "category"


@pytest.mark.parametrize(
    ("footer", "n_rows"),
    [
        ([["Total", 1770, 3540]], 60),
        ([["", 1770, 3540]], 60),
        ([["Grand Total", "", 3540], ["Average", 29.5, 59]], 60),
        ([["Total", 12, 24]], 61),
        ([["合計", None, 3540]], 60),
        ([["Total", None, 3540], ["Printed in May", None, None]], 60),
        ([[None, None, 3540], ["Printed in May", None, None]], 60),
    ],
)
def test_totals_are_not_learned(read, footer, n_rows):
    rows = [["Shell", row, 2 * row] for row in ROWS]
    assert len(read(pd.DataFrame(rows + footer, columns=["firm", "x", "y"])).labels) == n_rows


def test_totals_under_several_batches(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 200)
    assert len(read({"x": [*ROWS, "Total"], "y": [*range(100, 160), 7770]}).labels) == 60


@pytest.mark.parametrize("code", [-200, -9, 9999, -99.9, 999.9])
def test_a_gap_code_in_the_target_is_asked_about(read, code):
    columns = {"y": [row + 0.5 for row in ROWS] + [code] * 5}
    with pytest.raises(InputError, match=f"line 62.*--missing={code}"):
        read(columns)
    assert len(read(columns, missing=(str(code),)).labels) == 60
    assert len(read(columns, missing=("",)).labels) == 65


def test_several_gap_codes_are_asked_about_together(read):
    with pytest.raises(InputError, match="--missing=9999,9998;"):
        read({"y": [row + 0.5 for row in ROWS] + [9998, 9999] * 3})


@pytest.mark.parametrize("step", [1, 5])
def test_a_scale_that_starts_a_step_below_zero_has_no_gap_code(read, step):
    targets = [step * row for row in ROWS] + [-step] * 5
    assert len(read({"y": targets}).labels) == 65


def test_many_zeros_are_no_gap_code(read):
    assert len(read({"y": [1000.5 + row for row in ROWS] + [0] * 30}).labels) == 90


@pytest.mark.parametrize(
    "form", [int, "{},5".format, "2020-01-01 0:{:02}".format, "0:{:02}".format]
)
def test_a_word_among_a_frames_measurements_is_a_gap(form):
    frame = pd.DataFrame({"c": ["unknown", *map(form, ROWS)]})
    schema = schema_of(frame)
    values = schema.encode(frame)[:, 0]
    assert np.isnan(values[0])
    assert (np.diff(values[1:]) > 0).all()
    assert schema.columns[0].kind != "category"
    with pytest.raises(InputError, match="'lost'"):
        schema.encode(pd.DataFrame({"c": ["lost"]}))


@pytest.mark.parametrize(
    "cells", [[["a"], ["b", "c"], []], [[1.0, None], [2.0]], [{"k": [1, 2]}, {"k": []}]]
)
def test_nested_cells_in_any_size_of_batch(cells):
    table = pa.table({"c": cells * 9})
    for frame in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        schema = schema_of(frame)
        assert_array_equal(schema.encode(frame[:3]), schema.encode(frame)[:3])


def workbook(path, write, **settings):
    with xlsxwriter.Workbook(path, settings) as book:
        book.add_worksheet("Notes")
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "h:mm"})
        sheet.write_row(1, 1, ["y", "x", "c"])
        for row in range(4):
            sheet.write_row(2 + row, 1, ["ab"[row % 2], row])
            write(sheet, row, (2 + row, 3), clock)
    return str(path)


@pytest.mark.parametrize("is_1904", [False, True])
def test_negative_and_long_times_in_a_workbook(tmp_path, is_1904):
    hours = [-6, 18, 30, -30]

    def write(sheet, row, place, clock):
        sheet.write_number(*place, hours[row] / 24, clock)

    path = workbook(tmp_path / "t.xlsx", write, date_1904=is_1904)
    times = read_training_table(path, ReadOptions(), Roles("y")).features["c"]
    assert times.tolist() == [timedelta(hours=hour) for hour in hours]


@pytest.mark.parametrize("value", ["", 0, 7])
def test_a_formula_needs_a_saved_value(tmp_path, value):
    def write(sheet, row, place, clock):
        sheet.write_formula(*place, "=3+4", None, value)

    path = workbook(tmp_path / "t.xlsx", write)
    assert list(read_training_table(path, ReadOptions(), Roles("y", ignore=["c"])).features) == [
        "x"
    ]
    if value:
        assert set(read_training_table(path, ReadOptions(), Roles("y")).features["c"]) == {7}
    else:
        with pytest.raises(InputError, match="row 3: column 'c' has a formula with no saved value"):
            read_training_table(path, ReadOptions(), Roles("y"))
