"""What stands above and beside a table: more header, row names, other sheets and folders."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shell import predicted, run

import upstartnet
from upstartnet.errors import InputError
from upstartnet.files.following import read_features
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles
from upstartnet.table.schema import Column, Schema
from upstartnet.table.text import ReadingNote

pytestmark = pytest.mark.filterwarnings("ignore::upstartnet.table.text.ReadingNote")

QUICK = ("--unit", "sa", "--no-prune")
FRAME = pd.DataFrame(
    {"x": np.arange(20) / 4, "town": ["p", "q"] * 10, "y": [*"ab"] * 5 + ["b"] * 10}
)
BODY = FRAME.to_csv(index=False, header=False)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(data, roles=None, **options):
    return read_training_table(data, ReadOptions(**options), Roles("y", **roles or {}))


def saved(text):
    with open("t.csv", "w", encoding="utf-8") as file:
        file.write(text)
    return "t.csv"


def assert_is_frame(table):
    assert table.features.to_dict("list") == FRAME[["x", "town"]].to_dict("list")
    assert table.labels.tolist() == FRAME["y"].tolist()


@pytest.mark.parametrize(
    "more",
    [
        "Open-Ended Response,Response,Response\n",
        "kg,,\n",
        'How much?,Where?,Why?\n"{""ImportId"":""QID1""}",{QID2},{QID3}\n',
        "c,d,d\n,,class\n",
        "continuous,discrete,discrete\n,,\n",
    ],
)
def test_more_rows_of_header(more):
    path, n_rows = saved(f"x,town,y\n{more}{BODY}"), more.count("\n") + 1
    assert_is_frame(read(path, header_rows=n_rows))
    with pytest.warns(ReadingNote, match=f"--header-rows {n_rows}"):
        read(path, {"ignore": ["x"]})


def test_a_first_header_row_may_name_only_groups_of_columns():
    path = saved("Survey\nx,,,y\nResponse,Red,Blue,Response\n" + "1,Red,Blue,a\n2,Red,,b\n" * 4)
    assert list(read(path, header_rows=2).features) == ["x", "Unnamed: 1", "Unnamed: 2"]
    with pytest.warns(ReadingNote, match="--header-rows"):
        read(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first", ["1,rare,c", "NA,,a", "#NULL!,p,a"])
def test_an_unusual_first_row_is_data(first):
    assert len(read(saved(f"x,town,y\n{first}\n{BODY}")).labels) == 21


SHUFFLED = FRAME.set_axis(np.random.default_rng(0).permutation(100)[:20])
WRITERS = {
    "write.table.txt": lambda path: SHUFFLED.to_csv(path, sep=" ", index_label=False, quoting=2),
    "named rows.tsv": lambda path: SHUFFLED.rename("car {}".format).to_csv(
        path, sep="\t", index_label=False
    ),
    "padded.txt": lambda path: SHUFFLED.to_csv(
        path, sep=" ", index_label=False, lineterminator=" \n"
    ),
    "to_csv.csv": SHUFFLED.to_csv,
    "stacked.csv": FRAME.set_axis([*range(10)] * 2).to_csv,
    "to_excel.xlsx": SHUFFLED.to_excel,
    "pandas.parquet": SHUFFLED.to_parquet,
    "dask.parquet": SHUFFLED.rename_axis("__null_dask_index__").to_parquet,
    "named.parquet": SHUFFLED.rename_axis("id").to_parquet,
    "range.parquet": FRAME.rename_axis("id").to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_row_names_are_left_out_but_can_be_kept(name):
    WRITERS[name](name)
    with pytest.warns(ReadingNote, match="row names"):
        table = read(name)
    assert_is_frame(table)
    run("fit", name, "-t", "y", "-o", "model", *QUICK)
    (column,) = table.set_aside
    answers = predicted("model", name, "--keep", column)
    assert answers["prediction"].tolist() == FRAME["y"].tolist()
    assert answers[column].nunique() >= 10


def test_a_named_index_is_a_column_when_asked_for():
    FRAME.set_index("y").to_parquet("target.parquet")
    assert_is_frame(read("target.parquet"))
    FRAME.set_index(["town", "x"]).assign(z=1).to_parquet("t.parquet")
    table = read("t.parquet", {"categorical": ["town"], "weight": "x"})
    assert (list(table.features), table.weights.tolist()) == (["z", "town"], FRAME["x"].tolist())


def test_a_model_that_uses_row_names_still_gets_them():
    SHUFFLED.to_csv("t.csv")
    schema = Schema((Column("Unnamed: 0", "number"),), True)
    assert read_features("t.csv", ReadOptions(), schema, "y").iloc[:, 0].tolist() == [
        *SHUFFLED.index
    ]


def test_only_some_parts_may_have_an_index():
    SHUFFLED[:7].to_parquet("1.parquet")
    FRAME[7:].to_parquet("2.parquet")
    assert_is_frame(read("*.parquet"))


def test_a_header_that_lacks_a_measurements_name_is_refused():
    with pytest.raises(InputError, match="this row has 3 cells"):
        read(saved(f"town,y\n{BODY}"))


def test_the_sheet_is_the_one_with_the_columns():
    with pd.ExcelWriter("t.xlsx") as book:
        about = pd.DataFrame({"column": ["x", "y"], "meaning": ["size", "label"]})
        about.to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2)
    with pytest.warns(ReadingNote, match="read sheet 'Data'"):
        assert_is_frame(read("t.xlsx"))
    schema = Schema((Column("x", "number"),), True)
    assert len(read_features("t.xlsx", ReadOptions(), schema, "absent")) == 20


def test_times_and_long_identifiers_in_a_sheet():
    book = openpyxl.Workbook()
    book.active.append(["id", "t", "y"])
    spans = [datetime.time(5, 30), datetime.timedelta(hours=26), 1.5, datetime.time(0)]
    for n, span in enumerate(spans):
        book.active.append([12345678901 + n, span, "ab"[n % 2]])
    book.active["B4"].number_format = "h:mm"
    book.save("t.xlsx")
    assert (read("t.xlsx").features["t"].dt.total_seconds() / 3600).tolist() == [5.5, 26, 36, 0]
    run("fit", "t.xlsx", "-t", "y", "-o", "model", *QUICK)
    assert predicted("model", "t.xlsx", "--keep", "id")["id"][0] == "12345678901"


def test_old_timestamps_of_96_bits_do_not_wrap():
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    table = pa.table({"day": days, "y": [0, 1]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("t.parquet").features["day"].to_numpy().tolist() == days


@pytest.mark.parametrize("data", ["run=1/table", "run=1/table/*/*.parquet", "run=1/table/town=*"])
def test_only_folders_within_data_are_columns(data):
    FRAME.to_parquet("run=1/table", partition_cols=["town"])
    assert list(read(data).features) == ["x", "town"]
    schema = Schema((Column("town", "category", ("p", "q")),), True)
    assert set(read_features("run=1/table/town=q", ReadOptions(), schema, "y")["town"]) == {"q"}


def test_svmlight_indices_in_any_order():
    table = read_training_table(saved("1 qid:3 10:2 9:1\n0 9:5\n"), ReadOptions(), Roles())
    assert table.features.to_dict("list") == {"feature_9": [1, 5], "feature_10": [2, 0]}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_infinity_may_be_listed_as_a_gap(name):
    frame = FRAME.assign(x=[np.inf, *FRAME["x"][1:]])
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    assert "--missing=inf" in run("fit", name, "-t", "y", "-o", "model", status=1).stderr
    run("fit", name, "-t", "y", "-o", "model", "--missing", "inf", *QUICK)
    model = upstartnet.load("model")
    expected = model.predict(frame.replace(np.inf, np.nan)).tolist()
    assert model.predict(frame).tolist() == expected
    assert predicted("model", name)["prediction"].tolist() == expected
