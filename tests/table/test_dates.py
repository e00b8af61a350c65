from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstartnet.errors import InputError
from upstartnet.table import dates


def parse_dates(cells, *given, **named):
    return dates.parse_dates(pa.array(cells, pa.string()), *given, **named)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2020-03-14", "2020-03-14"),
        ("2020/3/14 09:05", "2020-03-14T09:05"),
        ("2020-03-14T09:05:07.25Z", "2020-03-14T09:05:07.25"),
        ("2020-03-14 01:00:00+05:30", "2020-03-13T19:30"),
        ("2020-03-14T23:00:00-0200", "2020-03-15T01:00"),
        ("14/03/2020", "2020-03-14"),
        ("3/14/20 12:30 AM", "2020-03-14T00:30"),
        ("3/14/99 12:30 pm", "1999-03-14T12:30"),
        ("03.04.2020", "2020-04-03"),
        ("14-MAR-20", "2020-03-14"),
        ("14MAR2020", "2020-03-14"),
        ("14MAR2020:09:30:00", "2020-03-14T09:30"),
        ("14/Mar/2020:09:30:00 +0100", "2020-03-14T08:30"),
        ("2021-07", "2021-07-01"),
        ("07/2021", "2021-07-01"),
        ("July 2021", "2021-07-01"),
        ("2021/07/12 3:30:00 PM GMT+8", "2021-07-12T07:30"),
        ("2021/07/12 3:30:00 pm GMT+5:30", "2021-07-12T10:00"),
        ("Jan 12, 2021 at 3:30 PM EST", "2021-01-12T20:30"),
        ("2021-07-12 15:30 CEST", "2021-07-12T13:30"),
        ("March 14th, 2020", "2020-03-14"),
        ("Sat, 14 Mar 2020 09:05:07 GMT", "2020-03-14T09:05:07"),
    ],
)
def test_usual_spellings(text, moment):
    times = parse_dates([None, text], "when").times
    np.testing.assert_array_equal(times, np.array(["NaT", moment], "M8[us]"))


@given(
    st.lists(st.datetimes(datetime(1700, 1, 1), datetime(2400, 1, 1)), max_size=5),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%m-%d-%Y %I:%M:%S.%f %p"]),
)
def test_written_moments_read_back(moments, layout):
    moments = [*moments, datetime(2020, 1, 31)]
    times = parse_dates([moment.strftime(layout) for moment in moments], "when").times
    assert times.tolist() == moments


@pytest.mark.parametrize(
    "cells",
    [
        ["2011-12", "2012-13"],
        ["2020"],
        ["1.2.3"],
        ["2020-01-01", "soon"],
        ["40-47-84"],
        ["12 abc 34"],
    ],
)
def test_other_text_is_not_dates(cells):
    assert parse_dates(cells, "when") is None


def test_doubtful_order_is_refused_unless_given():
    with pytest.raises(InputError, match=r"'when'.*'03/04/2020'.*day or the month"):
        parse_dates(["01/01/2020", "03/04/2020"], "when")
    assert parse_dates(["03/04/2020"], "when", day_first=False).times[0] == np.datetime64(
        "2020-03-04"
    )


@pytest.mark.parametrize("stray", ["02/30/2020", "13/01/2020"])
def test_an_impossible_or_reversed_date_is_named(stray):
    with pytest.raises(InputError, match=stray):
        parse_dates(["01/30/2020", "01/31/2020", stray], "when")
