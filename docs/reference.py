"""Write docs/api.md from the docstrings: `python docs/reference.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import upstartnet
from upstartnet.explain.explanation import Explanation

PAGE = Path(__file__).with_name("api.md")
MODULES = upstartnet, upstartnet.plot, upstartnet.export, upstartnet.dask
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
FIELD = re.compile(r"^(\S.*?)(?: : (.*))?\n((?: .*\n?)*)", re.MULTILINE)


def reference() -> str:
    parts = ["# API reference", "`python docs/reference.py` makes this page from the docstrings."]
    told: set[object] = set()
    for module in MODULES:
        parts += [f"## {module.__name__}", inspect.getdoc(module)]
        # A class comes before those that share its methods.
        for name in sorted(module.__all__, key=lambda name: not name.startswith("Upstart")):
            parts += entry(name, getattr(module, name), told)
    parts += ["## What `explain` returns", *entry("Explanation", Explanation, told, called=False)]
    return "\n\n".join(parts) + "\n"


def entry(name: str, thing: object, told: set[object], called: bool = True) -> Iterator[str]:
    yield f"### {name}"
    if called and not (inspect.isclass(thing) and issubclass(thing, Exception)):
        yield signature(name, thing)
    yield from prose(thing)
    methods = dict(own_methods(thing)) if inspect.isclass(thing) else {}
    if shared := [f"`{method}`" for method, function in methods.items() if function in told]:
        yield textwrap.fill(f"These methods are as above: {', '.join(shared)}.", 100)
    for method, function in methods.items():
        if function not in told:
            told.add(function)
            yield from (f"#### {name}.{method}", signature(method, function), *prose(function))


def own_methods(kind: type) -> Iterator[tuple[str, object]]:
    """The public ones that do not come from scikit-learn."""
    for name, function in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and function.__module__.startswith("upstartnet"):
            yield name, function


def signature(name: str, thing: object) -> str:
    whole = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    call = f"{name}{inspect.Signature(bare)}"
    return f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"


def prose(thing: object) -> Iterator[str]:
    """A NumPy-style docstring as Markdown."""
    if not (text := inspect.getdoc(thing)):
        raise SystemExit(f"{thing} is public, and has no docstring.")
    summary, *sections = SECTION.split(text)
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            yield f"```python\n{body.strip()}\n\n```"
        elif title in ("Parameters", "Attributes"):
            rows = [f"| {title[:-1]} | Type | Meaning |", "| --- | --- | --- |"]
            for name, kind, meaning in FIELD.findall(body):
                cells = f"`{name}`", kind, " ".join(meaning.split())
                rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
            yield "\n".join(rows)
        else:
            yield body.strip()


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
