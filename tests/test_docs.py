"""The examples in the README and the docs run, a page at a time, on generated customers."""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest
from shell import run
from sklearn.base import clone

import upstartnet

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The files that any page may take for granted, and the variables."""
    folder = tmp_path_factory.mktemp("given")
    customers = runpy.run_path(str(ROOT / "docs" / "customers.py"))["customers"]
    table, new = customers(900), customers(200, seed=1)
    table.to_csv(folder / "customers.csv", index=False)
    new.to_csv(folder / "new.csv", index=False)
    new.to_excel(folder / "new.xlsx", index=False)
    (folder / "data").mkdir()
    table.to_parquet(folder / "data" / "part.parquet")
    X, y = table.drop(columns="churn"), table["churn"]
    upstartnet.UpstartClassifier().fit(X, y).save(folder / "churn.upstart")
    return folder, X, y


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.split(line.removeprefix("python3 run.py "), comments=True)
        if words in (["python", "docs/customers.py"], ["python", "docs/portfolio.py"]):
            runpy.run_path(str(ROOT / words[1]), run_name="__main__")
        elif words[:1] == ["upstartnet"] and "--scheduler" not in words:  # The reader's cluster.
            run(*words[1:])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, given, tmp_path, monkeypatch, request):
    folder, X, y = given
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "work"))
    matplotlib.use("agg")
    examples = EXAMPLE.findall(text_of(page))
    if any("hmeq.parquet" in code for _, code in examples):
        shutil.copy(request.getfixturevalue("shared_data") / "real" / "hmeq.parquet", ".")
    names = {"__name__": "__main__", "upstartnet": upstartnet, "clone": clone}
    names |= {"X": X.copy(), "y": y, "model": upstartnet.load("churn.upstart")}
    for language, code in examples:
        if language == "sh":
            run_commands(code)
        elif code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, names, "", "", 0)
            session.globs |= {name: getattr(upstartnet, name) for name in upstartnet.__all__}
            assert not doctest.DocTestRunner().run(session).failed
        else:
            exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in LINK.findall(EXAMPLE.sub("", text_of(page))):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_is_that_of_todays_docstrings():
    made = runpy.run_path(str(ROOT / "docs" / "reference.py"))["reference"]()
    assert made == text_of(ROOT / "docs" / "api.md"), "Run python docs/reference.py."
