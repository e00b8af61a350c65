"""Running the command line within the tests' own process."""

import io

import pandas as pd
from typer.testing import CliRunner

from upstartnet.cli.app import app


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def predicted(*arguments, **settings):
    text = run("predict", *arguments, **settings).stdout
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
