import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from upstartnet import UpstartClassifier, memory
from upstartnet.errors import InputError
from upstartnet.files import parquet, writing
from upstartnet.files.batches import read_batches
from upstartnet.files.following import read_features
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles
from upstartnet.files.writing import table_writer
from upstartnet.table.schema import Column, Schema

pytestmark = pytest.mark.filterwarnings("ignore::upstartnet.table.text.ReadingNote")

ARFF = """% A comment
@RELATION\tweather
@attribute 'wind speed' integer
@attribute day date "yyyy-MM-dd"
@attribute cover {None, 1, 2}
@attribute kind {007, no}
@data
1.6,2024-01-02,None,007
% Another
?,2024-01-03,2,no
"""


def read(path, target="kind", ignore=(), **options):
    return read_training_table(str(path), ReadOptions(**options), Roles(target, ignore=ignore))


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    day = datetime.datetime(2024, 1, 2, 3, 4)
    for row in [[], [None, "Title"], [None, "x", "mixed", "day", "kind"]]:
        sheet.append(row)
    for row in [[None, 1.234, 1.234, day, 1], [], [None, 2, "2,5", day.date(), 2]]:
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    for asked in (None, "data", "2"):
        table = read(path, sheet=asked)
        assert table.features.to_dict("list") == {
            "x": [1.234, 2],
            "mixed": [1.234, 2.5],
            "day": [day, datetime.datetime(2024, 1, 2)],
        }
        assert table.labels.tolist() == [1, 2]
    assert next(read_batches(str(path), ReadOptions())).where(1).endswith("row 6")
    with pytest.raises(InputError, match=r"no sheet 'Dta'\. It has 'Sheet', 'Data'"):
        read(path, sheet="Dta")


def test_parquet_types(tmp_path):
    columns = {
        "count": [1, None],
        "price": [decimal.Decimal("1.250"), decimal.Decimal("2.5")],
        "day": [datetime.date(2024, 1, 2), None],
        "flag": [True, None],
        "code": pa.array(["01", "NA"]).dictionary_encode(),
        "nested": [[1], [2]],
        "kind": [True, False],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "no-suffix")
    with pytest.raises(InputError, match="'nested' holds list"):
        read(path)
    table = read(path, ignore=["nested"])
    assert table.features.iloc[0].tolist() == [1, 1.25, pd.Timestamp("2024-01-02"), True, "01"]
    assert table.features.iloc[1].isna().tolist() == [True, False, True, True, False]
    assert table.labels.tolist() == [True, False]


@pytest.mark.parametrize("kind", [pa.duration("ms"), pa.time32("ms")])
def test_durations_and_times_of_day_are_seconds(tmp_path, kind):
    waits = pa.array([1500, None], kind)
    pq.write_table(pa.table({"wait": waits, "kind": [0, 1]}), path := tmp_path / "t.parquet")
    np.testing.assert_array_equal(read(path).features["wait"].dt.total_seconds(), [1.5, np.nan])


def test_a_headerless_row_that_ends_empty_is_never_shifted(tmp_path):
    schema = Schema((Column("column_2", "number"), Column("column_3", "number")), True)

    def row(text):
        (path := tmp_path / "row.csv").write_text(text)
        frame = read_features(str(path), ReadOptions(header_rows=0), schema, "column_1")
        return frame.fillna(-1).to_numpy().tolist()

    assert row("0,5,6") == row("0,5,6,") == row("5,6") == [[5, 6]]
    assert row("5,") == row("0,5,?") == [[5, -1]]
    with pytest.raises(InputError, match="unclear whether they hold the target"):
        row("0,5,")


def test_a_large_row_group_comes_in_small_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1000)
    pq.write_table(pa.table({"x": np.arange(5000)}), path := tmp_path / "t.parquet")
    batches = list(read_batches(str(path), ReadOptions()))
    assert [len(cells.table) for cells in batches] == [1000] * 5
    assert batches[-1].where(999).endswith("row 5000")


def test_arff(tmp_path):
    (path := tmp_path / "weather.txt").write_text(ARFF)
    table = read(path)
    assert table.features.iloc[0].tolist() == [1.6, pd.Timestamp("2024-01-02"), "None"]
    assert table.labels.tolist() == ["007", "no"]
    path.write_text(ARFF + "1,2024-01-04,2,no,no\n")
    with pytest.raises(InputError, match="line 11: this row does not have one value"):
        read(path)


def test_svmlight(tmp_path):
    (path := tmp_path / "rows.test").write_text("+1 3:0.5 10:2\n" * 70 + "# note\n-1 1:7 # last\n")
    table = read(path, target=None)
    assert list(table.features) == ["feature_1", "feature_3", "feature_10"]
    assert table.features.iloc[[0, -1]].to_numpy().tolist() == [[0, 0.5, 2], [7, 0, 0]]
    assert set(table.labels) == {"+1", "-1"}
    schema = Schema(tuple(Column(name, "number") for name in table.features), True)
    path.write_text("0 3:1 99:1\n")
    assert read_features(str(path), ReadOptions(), schema, "label").values.tolist() == [[0, 1, 0]]
    for row in ("1 3:x", "1 3:1 3:2", "1 -3:1", "x 3:1", "1 3"):
        path.write_text(f"0 qid:7 3:1\n\n{row}\n")
        with pytest.raises(InputError, match="line 3"):
            read(path, target=None)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.arff", "t.csv", "t.svm"])
@pytest.mark.parametrize("opening", [b"", b"PAR1\x15", b"PK\x03\x04", b"\x1f\x8b"])
def test_noise_is_refused(tmp_path, name, opening):
    (path := tmp_path / name).write_bytes(opening + np.random.default_rng(0).bytes(300))
    with pytest.raises(InputError, match=name):
        read(path)


def test_folders_and_globs(tmp_path):
    (tmp_path / "part10.csv").write_text("KIND;X\nb;2,5\n")
    pq.write_table(pa.table({"x": [1.5], "kind": ["a"]}), tmp_path / "part2.parquet")
    (tmp_path / "_SUCCESS").touch()
    for data in (tmp_path, tmp_path / "part*"):
        assert read(data).features["x"].tolist() == [1.5, 2.5]
    (tmp_path / "part11.csv").write_text("kind,z\nb,1\n")
    with pytest.raises(InputError, match="only one of them has 'x', 'z'"):
        read(tmp_path)


def test_partition_folders_become_columns(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "kind": ["a", "b c"]}), tmp_path, ["kind"])
    assert read(tmp_path).labels.tolist() == ["a", "b c"]


def test_too_large_a_table_is_refused_from_its_first_rows(tmp_path, monkeypatch):
    pq.write_table(pa.table({"x": [0, 1] * 50, "kind": [0, 1] * 50}), tmp_path / "1.parquet")
    (tmp_path / "2.parquet").write_bytes(b"never read" * 100_000)
    monkeypatch.setattr(memory, "memory_limit", lambda: 100_000)
    with pytest.raises(InputError, match=r"will not fit in memory.*--dask"):
        read(tmp_path)


def test_thousands_of_classes_are_read_and_refused_only_for_lack_of_memory(tmp_path, monkeypatch):
    rows = "".join(f"{n},c{n % 5000}\n" for n in range(15_000))
    (path := tmp_path / "t.csv").write_text(f"x,kind\n{rows}")
    table = read(path)
    assert table.labels.nunique() == 5000
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**9)
    with pytest.raises(InputError, match=r"5,000 classes need about 2\.4 GB"):
        UpstartClassifier().fit(table.features, table.labels)


def test_too_large_a_sparse_table_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "t.svm").write_text("".join(f"{n % 2} {n}:1\n" for n in range(50)))
    monkeypatch.setattr(memory, "MOST_SPARSE_CELLS", 1000)
    with pytest.raises(InputError, match="the limit is 1,000 cells"):
        read(path, target=None)


FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|'/c calc'!A0", "-2+3", ' =HYPERLINK("x")']
HARMLESS = ["+", "-", "-1", "-1e-05", "+ve", "007", "a,b", 'say "hi"', "a\nb", "x;=1"]


def written(path, texts):
    with table_writer(path) as write:
        write({"=name": texts[:1], "n": [-1.5]})
        write({"=name": texts[1:], "n": [-1.5] * (len(texts) - 1)})
    return path


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv.gz", "\t")])
def test_a_formula_in_delimited_output_stays_text(tmp_path, name, separator):
    frame = pd.read_csv(written(tmp_path / name, FORMULAS + HARMLESS), sep=separator, dtype=str)
    assert frame["'=name"].tolist() == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert set(frame["n"]) == {"-1.5"}


def test_workbooks_and_parquet_hold_the_exact_text(tmp_path):
    texts = FORMULAS + HARMLESS
    assert pq.read_table(written(tmp_path / "t.parquet", texts))["=name"].to_pylist() == texts
    cells = openpyxl.load_workbook(written(tmp_path / "t.xlsx", texts)).active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=name", *texts]]


def test_a_full_sheet_is_refused_and_leaves_the_earlier_file(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MOST_SHEET_ROWS", 3)
    (path := tmp_path / "t.xlsx").write_text("earlier")
    with pytest.raises(InputError, match="A sheet holds 3 rows"):
        written(path, HARMLESS)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
