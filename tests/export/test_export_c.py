"""The C file as C++, in single precision, and with other compilers."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from random_records import model_of, one_node, random_frame, random_network, random_tree
from support import need_program

from upstartnet.errors import InputError
from upstartnet.export import checking, planned, running, to_c
from upstartnet.export.c.source import write_c
from upstartnet.model.axis import HOUR, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link
from upstartnet.table.column import Column


@pytest.fixture(scope="module", params=["logit", "log"])
def model(request):
    rng, link = np.random.default_rng(0), Link(request.param)
    network, corrections = random_network(rng, link, n_nodes=6), (random_tree(rng, 1, 5),)
    return model_of([network], 2 * link.has_classes, corrections=corrections)


@pytest.mark.parametrize("precision", ["double", "float"])
def test_the_file_is_also_cpp(model, precision):
    flags = [
        "-std=c++11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        "-fsyntax-only",
        "-x",
        "c++",
        "-",
    ]
    source = to_c(model, precision=precision).encode()
    subprocess.run([need_program("g++"), *flags], input=source, check=True)


def test_float_agrees_and_has_no_double(model):
    need_program("cc")
    plan, X = planned(model), random_frame(np.random.default_rng(1), 2000)
    single, double = (write_c(plan, "upstart", precision) for precision in ("float", "double"))
    assert not re.search(r"\bdouble\b", single.source)
    assert single.table_bytes < 0.7 * double.table_bytes
    agreement = checking.check_c(plan, X, single.source, precision="float")
    assert agreement.passes
    assert 0 < np.median(agreement.differences) < 1e-6


def test_float_dates_keep_their_hours():
    need_program("cc")
    axis = Axis(Quantity(0, HOUR), np.arange(24.0))
    effect = Effect((axis,), (-1.0) ** np.arange(25)[:, None])
    model = model_of([one_node([effect])], columns=[Column("x0", "date", holds="dates")])
    hours = pd.date_range("1960-01-01", "2060-01-01", freq="2411h")
    X = pd.DataFrame({"x0": hours.union(hours - pd.Timedelta(seconds=1))})
    source = to_c(model, precision="float")
    assert not len(checking.check_c(planned(model), X, source, precision="float").faulty_rows)


def test_an_unknown_precision_is_refused(model):
    with pytest.raises(InputError, match="'double' or 'float'"):
        to_c(model, precision="half")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"C:\mingw\bin\gcc.exe -m64", [r"C:\mingw\bin\gcc.exe", "-m64"]),
        (r'"C:\Program Files\clang.exe" -g', [r"C:\Program Files\clang.exe", "-g"]),
    ],
)
def test_cc_may_be_a_windows_path(line, words):
    assert running.compiler_command(line) == words
