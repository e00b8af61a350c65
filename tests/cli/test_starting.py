"""What a fresh process compiles, and what it does with a cache that is damaged or unwritable."""

import os
import subprocess
import sys

import pytest
from shell import run

SMALL_KERNELS = """
from upstartnet.cli.command import as_command
from upstartnet.compiling import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def quadruple(x):
    return double(double(x))

@as_command
def command() -> None:
    print(quadruple(3))

command()
"""
PREDICTING = """
import sys, numpy, upstartnet
from upstartnet.cli.app import app
app(["predict", sys.argv[1], "example:iris", "--probabilities"], standalone_mode=False)
print("numba" in sys.modules, file=sys.stderr)
model = upstartnet.load(sys.argv[1])
for _ in range(1000):
    model.predict(numpy.ones((1, 4)))
print("numba" in sys.modules, file=sys.stderr)
"""


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "script.py").write_text(SMALL_KERNELS)
    return path


def test_a_small_prediction_needs_no_numba_and_repeated_ones_get_kernels(tmp_path):
    run("fit", "example:iris", "--output", model := tmp_path / "model")
    done = python("-c", PREDICTING, model)
    assert done.stderr.split() == ["False", "True"]
    assert done.stdout == run("predict", model, "example:iris", "--probabilities").stdout


def test_compiling_is_announced_once_and_a_damaged_cache_is_replaced(script, tmp_path):
    def announcements():
        done = python(script, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        assert done.stdout == "12\n"
        return done.stderr.count("compiling")

    assert announcements() == 1
    next(tmp_path.rglob("*quadruple*.nbi")).write_bytes(b"")
    next(tmp_path.rglob("*double*.nbc")).write_bytes(b"\x80\x04 cut short")
    assert [announcements(), announcements()] == [1, 0]


def test_an_unwritable_cache_is_named_with_the_remedy(script, tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file stands.
    (blocker := tmp_path / "__pycache__").touch()
    done = python(script, **dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(blocker)))
    assert done.stdout == "12\n"
    assert done.stderr.count(f"cannot be kept in {blocker}") == 1
    assert "Set NUMBA_CACHE_DIR" in done.stderr
    assert "First run" not in done.stderr
