"""The command that every benchmark shares, and writing its results into the docs."""

import argparse
import inspect
import sys
import textwrap
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from upstartnet.atomic import replacing

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Data:
    """The folder of tables, and how much of it to use."""

    folder: Path
    tables: list[str] | None = None
    shrink: int = 1  # Divides the rows of a generated table.

    @property
    def is_trial(self) -> bool:
        return self.tables is not None or self.shrink > 1

    def takes(self, name: str) -> bool:
        return self.tables is None or name in self.tables

    def paths(self, *groups: str) -> Iterator[Path]:
        for group in groups:
            for path in sorted((self.folder / group).iterdir()):
                is_table = path.suffix in (".csv", ".parquet")
                if is_table and path.stem not in ("rivals", "manifest") and self.takes(path.stem):
                    print(group, path.stem, file=sys.stderr)
                    yield path


class Section:
    """A heading over paragraphs and tables, and perhaps a few of those for the README."""

    def __init__(self, title: str, *blocks: str, headline: Iterable[str] = ()) -> None:
        self.blocks = [f"## {title}", *blocks]
        self.headline = list(headline)


def markdown(lines: Iterable[Mapping[str, object]]) -> str:
    """A table with a column for each key. A line that lacks a key has a blank there."""
    lines = list(lines)
    header = list({key: None for line in lines for key in line})
    cells = [[line.get(key, "") for key in header] for line in lines]
    rows = [header, ["---"] * len(header), *cells]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def _joined(blocks: Iterable[str]) -> str:
    def wrapped(paragraph: str) -> str:
        words = " ".join(paragraph.split())
        return textwrap.fill(words, 120, break_long_words=False, break_on_hyphens=False)

    return "\n\n".join(block if block.startswith("|") else wrapped(block) for block in blocks)


def _fill(page: Path, name: str, text: str) -> None:
    before, start, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    _, end, after = rest.partition(f"<!-- /{name} -->")
    if not end:
        raise SystemExit(f"{page} has no marks for the section {name}.")
    with replacing(page) as scratch:
        scratch.write_text(f"{before}{start}{text}\n\n{end}{after}", "utf-8")


def run(page: str, *measurements: Callable[[Data], Section]) -> None:
    """Each function fills the marks of its own name in `page`, on one thread unless it says."""
    by_name = {measure.__name__: measure for measure in measurements}
    script = f"python -m benchmarks.{Path(inspect.getfile(measurements[0])).stem}"
    parser = argparse.ArgumentParser(script, description=f"Rewrite sections of docs/{page}.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(by_name)}; by default all")
    parser.add_argument("--tables", nargs="+", help="only print, for these tables")
    parser.add_argument("--shrink", type=int, default=1, help="only print, for 1 / N of the rows")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(by_name):
        parser.error(f"{unknown.pop()} is none of {', '.join(by_name)}")
    data = Data(given.folder.resolve(), given.tables, given.shrink)
    warnings.simplefilter("ignore", UserWarning)  # Notes on the tables' columns and rare classes.
    for name in given.sections or by_name:
        start = time.perf_counter()
        with threadpool_limits(1):
            section = by_name[name](data)
        text = _joined([*section.blocks, f"`{script} FOLDER {name}` wrote this section."])
        print(text, _joined(section.headline), sep="\n\n")
        print(f"{name} took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
        if not data.is_trial:
            _fill(ROOT / "docs" / page, name, text)
            if section.headline:
                _fill(ROOT / "README.md", name, _joined(section.headline))
