import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstartnet.errors import InputError
from upstartnet.files import delimited
from upstartnet.files.batches import read_batches
from upstartnet.files.cells import joined
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles
from upstartnet.table.text import ReadingNote

pytestmark = pytest.mark.filterwarnings("ignore::upstartnet.table.text.ReadingNote")

CLEAN = 'size,town,kind\n1.5,"Oslo, east",a\n-20.25,Málaga,b\n,Málaga,a\n1200,Cork,b\n'
EXPECTED = [[1.5, "Oslo, east"], [-20.25, "Málaga"], [None, "Málaga"], [1200.0, "Cork"]]
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def saved(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, target="kind", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training_table(str(path), ReadOptions(**options), Roles(target))

    return read


def values(table):
    return table.features.astype(object).where(table.features.notna(), None).to_numpy().tolist()


FORMS = {
    "clean": CLEAN,
    "tabs": saved(ROWS, "\t"),
    "bars": saved(ROWS, "|"),
    "spaces": saved(ROWS, " ", quoting=csv.QUOTE_ALL),
    "decimal commas": saved(ROWS, ";").replace(".", ",").replace("1200", "1.200"),
    "quoted decimal commas": saved([[cell.replace(".", ",") for cell in row] for row in ROWS]),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Towns, 2024\n\n" + CLEAN,
    "padded title": "Towns,,\n,,\n" + CLEAN,
    "declared separator": "sep=;\n" + saved(ROWS, ";"),
    "empty rows": CLEAN.replace("b\n", "b\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "padding": "\n".join(" , ".join(f'"{cell}"' for cell in row) + " " for row in ROWS),
    "decomposed accent": CLEAN.replace("á", "a\u0301"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("block", [1, 1 << 20])
def test_every_way_of_saving_reads_alike(read, form, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", block)
    table = read(FORMS[form])
    assert list(table.features) == ["size", "town"]
    assert values(table) == EXPECTED
    assert table.labels.tolist() == list("abab")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_asked_for_and_then_read(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert values(read(CLEAN.encode(encoding), encoding=encoding)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n3,Cork\n", "line 7: this row has 2 cells"),
        (CLEAN + "3,Cork,a,more\n", "line 6: this row has 4 cells"),
        (CLEAN.replace("\n", ",\n") + "3,a,\n", "line 6: this row has 2 cells"),
        (CLEAN.replace("\n", ",\n") + "3,Cork,west,a\n", "line 6: this row has 4 cells"),
        (CLEAN.replace("Oslo, ", "Oslo\n") + "3\n", "line 7: this row has 1 cell,"),
        (CLEAN + '3,Cork,"a\n4,Cork,b\n', "line 6: a quote"),
        (CLEAN + '3,Cork,"a\n4,"Cork",b\n', "line 6: a quote"),
        (CLEAN + '3,Cork,"a', "line 6: a quote"),
        ("size,town,kind\n", "no rows"),
        ("", "is empty"),
        ("size,size,kind\n1,2,a\n", "more than one column named 'size'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(delimited, "LONGEST_LINE", 100)
    with pytest.raises(InputError, match="over 100 characters"):
        read("x" * 500)


def test_what_is_skipped_is_spoken_of(read):
    with pytest.warns(ReadingNote, match="above the table, from 'Towns'"):
        read("Towns\n" + CLEAN)
    with pytest.warns(ReadingNote, match="skipped 3 empty rows"):
        read(CLEAN.replace("a\n", "a\n\n") + "\n")
    with pytest.warns(ReadingNote, match="Skipped 1 row with no label, starting at .*line 6"):
        read(CLEAN + "3,Cork,?\n")
    with pytest.warns(ReadingNote, match="line 6 looks like a row of totals"):
        read(CLEAN + "Total,,\n")


def test_without_a_header_a_sparse_first_row_is_data(read):
    table = read(",,,a\n1,2,3,b\n4,5,6,a\n", target="last", header_rows=0)
    assert list(table.features) == ["column_1", "column_2", "column_3"]
    assert table.labels.tolist() == list("aba")


def test_without_a_header_last_passes_over_a_trailing_separator(read):
    table = read("1,a,\n2,b,\n", target="last", header_rows=0)
    assert (list(table.features), table.labels.tolist()) == (["column_1"], ["a", "b"])


@pytest.mark.parametrize("content", ["1.5,2,a\n3,4,b\n5,6,a\n", "t,t,a\nf,t,b\nt,f,a\n"])
def test_a_first_row_of_data_gets_a_warning(read, content):
    with pytest.warns(ReadingNote, match="--no-header"):
        read(content, target="3")


@pytest.mark.filterwarnings("error")
def test_numbered_names_and_an_unnamed_column_are_a_header(read):
    assert list(read("0,1,2,kind\n0,1,2,a\n1,0,2,b\n").features) == ["0", "1", "2"]
    assert list(read(",x,kind\n0.5,5,a\n1,6,b\n").features) == ["Unnamed: 0", "x"]


@given(
    st.lists(st.lists(st.text('ab,;"\n é', max_size=4), min_size=2, max_size=2), min_size=1),
    st.integers(1, 60),
)
def test_cells_and_lines_survive_any_cut_into_blocks(tmp_path_factory, rows, block):
    rows = [[str(number), *row] for number, row in enumerate(rows)]
    path = tmp_path_factory.mktemp("blocks") / "table.csv"
    path.write_text(saved([["n", "a", "b"], *rows]), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_SIZE", block)
        cells = joined(list(read_batches(str(path), ReadOptions(separator=",", skip_lines=0))))
    found = [[cell.strip() for cell in row.values()] for row in cells.table.to_pylist()]
    assert found == [[cell.strip() for cell in row] for row in rows]
    line = 1 + saved([["n"], *rows[:-1]]).count("\n")
    assert cells.where(len(rows) - 1).endswith(f"line {line}")


@pytest.mark.parametrize("late", ["7", "NA", " 7 ", "", "nan", '"1,234"', "$5", "1e3", "\n7"])
def test_parsing_straight_to_numbers_changes_nothing(read, late, monkeypatch):
    numbers = np.random.default_rng(0).normal(size=400).round(3)
    lines = [f'{x},{n % 3:03},"{n + 1},000",{"ab"[n % 2]}\n' for n, x in enumerate(numbers)]
    content = f'x,code,big,kind\n{"".join(lines)}{late},3+,"1,000",a\n'
    whole = read(content)
    assert whole.features["big"].iloc[1] == 2000
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 500)
    pd.testing.assert_frame_equal(read(content).features, whole.features, check_exact=True)
    quick = read(content.replace("3+", "3")).features
    pd.testing.assert_frame_equal(quick[["x", "big"]], whole.features[["x", "big"]])


def test_line_ends_in_quotes_and_padded_gaps_stay_with_the_quick_parser(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 500)
    monkeypatch.setattr(delimited._Parser, "_fitted", lambda *_: pytest.fail("parsed slowly"))
    rows = "".join(f"{n}.5,{'ab'[n % 2]},note\n" for n in range(400))
    content = f'x,kind,note\n0,a,"two\nlines"\n{rows} ,a,\n  ,b,\n'
    assert read(content).features["x"].isna().sum() == 2
    with pytest.raises(InputError, match="line 4: column 'x' has 'one'"):
        read(content.replace("0.5", "one", 1))
