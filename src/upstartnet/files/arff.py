"""Weka's ARFF, dense or sparse. No library reads all that Weka itself opens."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple

import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.layout import require_distinct
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source
from upstartnet.table.text import note
from upstartnet.table.times import ZONES

_WEIGHT = "{weight}"
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_REMARK = re.compile(rf"(?<![^\s,{{])({_QUOTED})|(?<![^\s'\"}}])%.*")
_ATTRIBUTE = re.compile(rf"(?is)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|([a-z]+)\s*(.*))")
_WEIGHTED = re.compile(r"(.*\S)(?<!,)[\s,]+\{\s*([^\s{}]+)\s*\}")
_SPARSE_VALUE = re.compile(rf"(\d+)\s+({_QUOTED}|[^,]+?)\s*(?:,\s*|(?=\s\d+\s)\s*|$)")
# Commas divide values; where that gives too few, so do tabs, and then spaces.
_VALUES = [
    re.compile(rf"(?:^|\s*[{ends}]\s*)({_QUOTED}|[^{ends}]*)(?=\s*(?:[{ends}]|$))")
    for ends in (",", r",\t", r",\s")
]
# A run of one letter in a Java date format, or else any run of that letter, as Python's field.
_JAVA_RUNS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_JAVA_LETTERS = {
    java: f"%{own}" for java, own in zip("yMdDEHhmsSazZX", "YmdjaHIMSfpzzz", strict=True)
}


class _Attribute(NamedTuple):
    name: str
    read: Callable[[str], Any]  # Raises a ValueError or KeyError for a value that it cannot have.
    type: pa.DataType
    omitted: str = "0"  # Its value in a sparse row that leaves it out.


def read_arff(source: Source, options: ReadOptions) -> Iterator[Cells]:
    with source.text(options.encoding) as text:
        tidy = (_REMARK.sub(lambda m: m[1] or "", line) if "%" in line else line for line in text)
        lines = ((n, line) for n, line in enumerate(map(str.strip, tidy), 1) if line)
        declared = _declarations(lines, source.name)
        attributes = [_attribute(where, line, options) for where, line in declared]
        require_distinct([each.name for each in attributes], source.name)
        rows = {n: _row(f"{source.name}, line {n}", line, attributes) for n, line in lines}
    *columns, weights = list(zip(*rows.values(), strict=True)) or [()] * (len(attributes) + 1)
    table = {a.name: pa.array(cells, a.type) for a, cells in zip(attributes, columns, strict=True)}
    if any(weights):
        table[_WEIGHT] = pa.array([weight or "1" for weight in weights])
    where = locator(f"{source.name}, line", list(rows))
    yield Cells(pa.table(table), source.name, where, weight=_WEIGHT if any(weights) else None)


def _declarations(lines: Iterator[tuple[int, str]], source: str) -> list[list[str]]:
    """Each attribute's place and text, which may run over several lines."""
    found: list[list[str]] = []
    for number, line in lines:
        if line.lower().startswith("@data") and found:
            return found
        if line.lower().startswith("@attribute"):
            found.append([f"{source}, line {number}", line])
        elif found:
            found[-1][1] += f" {line}"
    raise InputError(f"{source} is not valid ARFF: it needs @attribute lines, and then @data.")


def _attribute(where: str, text: str, options: ReadOptions) -> _Attribute:
    found = _ATTRIBUTE.match(text)
    name, levels, kind, rest = found.groups() if found else ("", None, "", "")
    name = _unquoted(name)
    if levels is not None:
        readings = [_unquoted(v) for form in _VALUES for v in form.findall(levels.strip())]
        first = readings[0] if "," in levels else _unquoted(_VALUES[2].findall(levels.strip())[0])
        known = dict(zip(readings, readings, strict=True))
        return _Attribute(name, known.__getitem__, pa.dictionary(pa.int32(), pa.string()), first)
    if kind.lower() in ("numeric", "real", "integer"):
        return _Attribute(name, float, pa.float64())
    if kind.lower() not in ("string", "date"):
        raise InputError(
            f"{where}: an attribute must be numeric, string, date or a list of values."
        )
    if kind.lower() == "date" and options.trained.declared_dates and (form := _strptime_form(rest)):
        return _Attribute(name, lambda text: _moment(text, form), pa.timestamp("us"), "1970-01-01")
    return _Attribute(name, str, pa.string())


def _strptime_form(declared: str) -> str | None:
    """A Java date format as Python's, unless it has a field that Python lacks."""

    def field(found: re.Match[str]) -> str:
        return _JAVA_RUNS.get(found[0]) or _JAVA_LETTERS[found[2]] if found[2] else found[1]

    with suppress(KeyError):
        return re.sub(r"'([^']*)'|([A-Za-z])\2*", field, _unquoted(declared))
    return None


def _moment(text: str, form: str) -> datetime:
    try:
        moment = datetime.strptime(re.sub(r"\b[A-Z]{3,4}\b", _offset, text), form)
    except (ValueError, re.error):
        moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment


def _offset(name: re.Match[str]) -> str:
    """A zone's name as its offset, which Python reads in its place."""
    if (hours := ZONES.get(name[0].lower())) is None:
        return name[0]
    return timezone(timedelta(hours=hours)).tzname(None)[3:] or "Z"


def _unquoted(text: str) -> str:
    text = text.strip()
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t", "r": "\r"}.get(m[1], m[1]), text[1:-1])


def _row(where: str, line: str, attributes: list[_Attribute]) -> list[Any]:
    """The row's values, and then its weight or None."""
    weighted = _WEIGHTED.fullmatch(line) if line.endswith("}") else None
    line, weight = weighted.groups() if weighted else (line, None)
    if (texts := _texts(where, line, attributes)) is None:
        raise InputError(f"{where}: this row does not have one value for each attribute. Mend it.")
    row = []
    for attribute, text in zip(attributes, texts, strict=True):
        try:
            row.append(None if text.strip() in ("", "?") else attribute.read(_unquoted(text)))
        except (ValueError, KeyError):
            if "%" in text and attribute is attributes[-1]:  # A remark with no space before it.
                return _row(where, line.rpartition("%")[0], attributes)
            raise InputError(
                f"{where}: column {attribute.name!r} has {text.strip()[:80]!r}, which its "
                "@attribute line does not allow. Mend one of them."
            ) from None
    return [*row, weight]


def _texts(where: str, line: str, attributes: list[_Attribute]) -> list[str] | None:
    if line.startswith("{") and line.endswith("}"):
        given = {int(place): text for place, text in _SPARSE_VALUE.findall(line[1:-1].strip())}
        is_whole = not _SPARSE_VALUE.sub("", line[1:-1].strip())
        texts = [given.pop(place, each.omitted) for place, each in enumerate(attributes)]
        return texts if is_whole and not given else None
    if "'" not in line and '"' not in line and len(texts := line.split(",")) == len(attributes):
        return texts
    readings = [form.findall(line) for form in _VALUES]
    if whole := [texts for texts in readings if len(texts) == len(attributes)]:
        return whole[0]
    for texts in readings:  # To Weka a run of commas is one, and a comma at the end is none.
        if len(filled := [text for text in texts if text.strip()]) == len(attributes):
            note(f"{where.rpartition(', ')[0]}: passed over commas with no value between them.")
            return filled
    return None
