"""Imports run in one direction."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import upstartnet

SOURCE = Path(upstartnet.__file__).parent
# Open to all.
PLUMBING = {
    "atomic",
    "compiling",
    "errors",
    "extras",
    "kernel_cache",
    "memory",
    "phrases",
    "workers",
}
RECORD = {"model", "table", "fitted"}
LIBRARY = RECORD | {
    "training",
    "model_file",
    "explain",
    "plot",
    "report",
    "scores",
    "export",
    "editing",
}
MAY_IMPORT = {
    "model": set(),
    "table": set(),
    "files": {"table"},
    "fitted": {"model", "table"},
    "scores": RECORD,
    "training": {"model", "fitted"},
    "model_file": RECORD,
    "explain": RECORD,
    "export": RECORD,
    "plot": RECORD | {"explain", "scores"},
    "editing": RECORD | {"explain", "files", "training"},
    "report": RECORD | {"editing", "explain", "plot", "scores"},
    "estimators": LIBRARY,
    "frean": {"estimators"},
    "dask": LIBRARY | {"estimators", "files"},
    "cli": {
        "dask",
        "editing",
        "estimators",
        "explain",
        "export",
        "files",
        "fitted",
        "report",
        "scores",
        "table",
    },
    "__init__": {"estimators", "frean"},
    "__main__": {"cli"},
}
PARTS = sorted(
    {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")}
)


def parts_imported_by(part):
    for path in [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = ((start + alias.name).split(".") for alias in node.names)
                yield from (name[1] for name in names if name[0] == "upstartnet" and name[1:])


@pytest.mark.parametrize("part", PARTS)
def test_a_part_imports_only_what_lies_below_it(part):
    allowed = MAY_IMPORT.get(part, set()) | PLUMBING | {part}
    assert set(parts_imported_by(part)) & set(PARTS) <= allowed


def test_the_allowed_imports_have_no_cycle():
    order = list(TopologicalSorter(MAY_IMPORT).static_order())
    assert order.index("model") < order.index("training") < order.index("cli")
