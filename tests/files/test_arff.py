import pandas as pd
import pytest

from upstartnet.errors import InputError
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles

HEADER = "@relation r\n@attribute x numeric\n@attribute y {low,'very high'}\n@data\n"
ROWS = "1.5,low\n?,'very high'\n0,low\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "t.arff").write_text(text)
        return read_training_table(str(path), ReadOptions(), Roles("y"))

    return read


FORMS = {
    "plain": HEADER + ROWS,
    "remarks": (HEADER + ROWS).replace("\n", " % it's {a, b}\n"),
    "tight remarks": (HEADER + ROWS).replace("\n", "%remark\n"),
    "range": HEADER.replace("numeric", "INTEGER [0, 39]") + ROWS,
    "levels below": HEADER.replace("y {low,", "y\n\n{ low ,\n") + ROWS,
    "levels against the name": HEADER.replace("y {", "y{") + ROWS,
    "levels without commas": HEADER.replace("low,", "low ") + ROWS,
    "unquoted spaces": (HEADER + ROWS).replace("'", ""),
    "double quotes": (HEADER + ROWS).replace("'", '"').replace(",", " , "),
    "tabs": (HEADER + ROWS.replace(",", "\t")).replace("e x ", "e\tx\t"),
    "tabs and unquoted spaces": HEADER + ROWS.replace(",", "\t").replace("'", ""),
    "spaces": HEADER + ROWS.replace(",", "  "),
    "sparse": HEADER + "{0 1.5}\n{ 0 ?, 1 'very high' }\n{}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_writing_reads_alike(read, form):
    table = read(FORMS[form])
    assert table.features.fillna(-1).to_dict("list") == {"x": [1.5, -1, 0]}
    assert (table.labels.tolist(), table.weights) == (["low", "very high", "low"], None)


def test_quoted_text_keeps_its_marks(read):
    header = HEADER.replace("x numeric", "'a %, b' string")
    table = read(header + "'it\\'s 5 %, {3}',low\nup 50%,'very high'\n'?',low\n")
    assert table.features["a %, b"].tolist()[:2] == ["it's 5 %, {3}", "up 50%"]


def test_a_weight_after_a_row(read):
    table = read(HEADER + "1,low,{2.5}\n2,'very high' { 3 }\n{0 4}, {0.5}\n5,low\n")
    assert table.weights.tolist() == [2.5, 3, 0.5, 1]
    assert table.features.to_dict("list") == {"x": [1, 2, 4, 5]}


@pytest.mark.parametrize(
    ("form", "text", "moment"),
    [
        ('"MM/dd/yyyy"', "03/04/2020", "2020-03-04"),
        ("yyyyMMdd", "20200304", "2020-03-04"),
        ("'dd MMM yy HH:mm Z'", "'04 Mar 20 09:30 +0100'", "2020-03-04 08:30"),
        ("\"yyyy-dd-MM'T'HH\"", "2020-04-03T09", "2020-03-04 09:00"),
        ("'yyyy-MM-dd HH:mm Z'", "'2020-03-04 09:30 EST'", "2020-03-04 14:30"),
        ("'yyyy-MM-dd HH:mm z'", "'2020-03-04 09:30 UTC'", "2020-03-04 09:30"),
        ("", "2020-03-04T09:30:00", "2020-03-04 09:30"),
    ],
)
def test_a_dates_declared_format(read, form, text, moment):
    table = read(HEADER.replace("numeric", f"date {form}") + f"{text},low\n?,'very high'\n")
    assert table.features["x"][0] == pd.Timestamp(moment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "1,middle\n", "line 8: column 'y' has 'middle'"),
        (HEADER + ROWS + "one,low\n", "line 8: column 'x' has 'one'"),
        (HEADER + ROWS + "1\n", "line 8: this row does not have one value"),
        (HEADER + ROWS + "{0 1, 2 5}\n", "line 8: this row does not have one value"),
        (HEADER + ROWS + "1,low,{-2}\n", "line 8: .* a weight must be"),
        (HEADER.replace("numeric", "relational") + ROWS, "line 2: an attribute must be"),
        (HEADER.replace("e x", "e y") + ROWS, "more than one column named 'y'"),
        (HEADER, "no rows"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_stray_commas_are_passed_over_aloud(read):
    with pytest.warns(UserWarning, match="t.arff: passed over commas"):
        table = read(HEADER + "1.5,low,\n?,,'very high'\n,0, ,low,,\n")
    assert table.features.equals(read(HEADER + ROWS).features)
    assert table.labels.tolist() == ["low", "very high", "low"]
