"""The public functions of a C export, and the file around them."""

import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import NamedTuple

import numpy as np

from upstartnet.errors import InputError
from upstartnet.export.arrays import starts_of
from upstartnet.export.c import literals
from upstartnet.export.c.networks import Networks, function
from upstartnet.export.plan import Plan
from upstartnet.model.link import LARGEST_EXPONENT
from upstartnet.table.column import Column

_FRAME_BYTES = 256  # Allowed for registers and small variables on the stack.
_CLASSIFIER = """\
#define UPSTART_N_CLASSES $n_answers
extern const char *const upstart_classes[];
/* Fills the probabilities, unless given NULL, and returns the answer's index in upstart_classes. */
"""
_DATE = """\
/* A date's value in a row. Unlike a plain cast, it never rounds into the next hour. */
real upstart_date(int64_t seconds);"""


class Program(NamedTuple):
    source: str
    table_bytes: int
    stack_bytes: int


def write_c(plan: Plan, prefix: str, precision: str) -> Program:
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"The prefix {prefix!r} is not a C name. Use a letter, then letters, digits or _."
        )
    if precision not in ("double", "float"):
        raise InputError(f"The precision is 'double' or 'float', not {precision!r}.")
    prefix = prefix.rstrip("_")
    fitted, networks = plan.fitted, Networks(plan, precision)
    public = dict(_public_functions(plan, networks))
    declarations = _CLASSIFIER * (not fitted.is_regression) + ";\n".join(public) + ";"
    if precision == "float" and any(column.kind == "date" for column in fitted.schema.columns):
        declarations += "\n" + _DATE
    functions = [*networks.functions, _answering(plan, networks)]
    functions += [function(signature, statements) for signature, statements in public.items()]
    code = _with_runtime("\n\n".join(functions), declarations)

    spellings, level_tables = _level_tables(fitted.schema.columns)
    arrays = [
        literals.texts(f"{prefix}_columns", [column.name for column in fitted.schema.columns]),
        literals.texts(f"{prefix}_spellings", spellings, is_public=False),
    ]
    if not fitted.is_regression:
        arrays.append(literals.texts(f"{prefix}_classes", list(map(str, fitted.classes))))
    for name, values in (level_tables | networks.tables).items():
        arrays.append(literals.numbers(f"{prefix}_{name}", values, precision))

    real_bytes = 4 if precision == "float" else 8
    sizes = {
        "too_narrow": "FLT_MANT_DIG != 24" if precision == "float" else "DBL_MANT_DIG != 53",
        "bits": 8 * real_bytes,
        "n_columns": len(fitted.schema.columns),
        "n_answers": plan.n_answers,
        "n_scores": plan.n_scores,
        "leaf_size": plan.n_scores if fitted.corrections else plan.n_answers,
    }

    def finished(text: str) -> str:
        return _renamed(Template(text).safe_substitute(sizes), prefix, precision)

    # The arrays hold the user's text, so they go in last, when nothing more is replaced.
    head, tail = _read("frame.c").replace("$declarations", declarations).split("$body")
    tables = "\n".join(array.source for array in arrays)
    source = f"{finished(head)}{tables}\n{finished(code + tail)}"
    stack_bytes = real_bytes * (2 * networks.n_places + 3 * plan.n_answers) + _FRAME_BYTES
    return Program(source, sum(array.n_bytes for array in arrays), stack_bytes)


def _read(name: str) -> str:
    return (files("upstartnet.export.c") / name).read_text(encoding="ascii")


def _with_runtime(code: str, declarations: str) -> str:
    """`code`, after those parts of the runtime that it needs, since an unused one is a warning."""
    used = set(re.findall(r"upstart_\w+", re.sub(r"/\*.*?\*/", "", code + declarations)))
    used.add("upstart_level")
    parts = [code]
    for part in reversed(_read("runtime.c").strip().split("\n\n")[1:]):
        defined = re.search(r"upstart_\w+(?=[(;])", part)
        if defined and defined[0] in used:
            used.update(re.findall(r"upstart_\w+", part))
            parts.append(part)
    return "\n\n".join(reversed(parts))


def _renamed(code: str, prefix: str, precision: str) -> str:
    code = re.sub(r"\breal\b", precision, code)
    if precision == "float":
        code = re.sub(r"\b(exp|fabs|floor|lrint|nextafter)\(", r"\1f(", code)
    names = {"upstart_": f"{prefix}_", "UPSTART_": f"{prefix.upper()}_"}
    return re.sub(r"\b(upstart|UPSTART)_", lambda match: names[match[0]], code)


def _answering(plan: Plan, networks: Networks) -> str:
    """The function that fills `answers`, which start at 0, and leaves the last `scores`."""
    real, statements = networks.real, []
    for network, vote, link in plan.members:
        if link is None:
            statements.append(networks.scoring(network, "answers", vote))
            continue
        statements.append("for (int k = 0; k < $n_scores; k++) scores[k] = 0;")
        statements += map(networks.scoring, (network, *plan.fitted.corrections))
        if link.has_classes:
            shares = f"{real(link.floor)}, {real(vote)}"
            statements.append(f"upstart_add_{link.name}(scores, {shares}, answers);")
            continue
        number = "scores[0]"
        if link.name == "log":
            number = f"exp(upstart_held({number}, -INFINITY, {real(LARGEST_EXPONENT)}))"
        bounds = f"{real(link.low)}, {real(link.high)}"
        statements.append(f"answers[0] = upstart_held({number}, {bounds});")
    signature = "static void upstart_answer(const real *row, real *scores, real *answers)"
    return function(signature, [*statements, "(void)scores;"])


def _public_functions(plan: Plan, networks: Networks) -> Iterator[tuple[str, list[str]]]:
    """The signature and the statements of each."""
    fitted, real = plan.fitted, networks.real
    answering = [
        "real scores[$n_scores], answers[$n_answers] = {0};",
        "upstart_answer(row, scores, answers);",
    ]
    faults = [f"isnan(row[{index}])" for index in plan.required]
    if fitted.exposure is not None:
        faults.append(f"row[{fitted.exposure}] < 0")
    is_refused = " || ".join(faults)
    if fitted.is_regression:
        exposure = "" if fitted.exposure is None else f" * row[{fitted.exposure}]"
        refusal = [f"if ({is_refused}) return NAN;"] if faults else []
        ending = f"return answers[0]{exposure};"
        yield "real upstart_predict(const real *row)", [*refusal, *answering, ending]
        return
    points = ""
    if scale := fitted.scale:
        points = f"lrint({real(scale.offset)} + {real(plan.points_per_score)} * scores[0])"
    label = "upstart_top(answers, $n_answers)"
    if cut := plan.cut:
        measured = f"(real){points}" if cut.in_points else f"answers[{cut.label}]"
        label = f"{measured} >= {real(cut.threshold)} ? {cut.label} : {1 - cut.label}"
    share = "answers[k]"
    if faults:
        share, label = f"{is_refused} ? NAN : {share}", f"{is_refused} ? -1 : {label}"
    filling = f"for (int k = 0; probabilities && k < $n_answers; k++) probabilities[k] = {share};"
    signature = "int upstart_predict(const real *row, real *probabilities)"
    yield signature, [*answering, filling, f"return {label};"]
    if points:
        yield "long upstart_points(const real *row)", [*answering, f"return {points};"]


def _spellings(column: Column) -> dict[str, int]:
    """The texts that name each level."""
    if column.kind != "category":
        return {}
    spellings = dict(column.spellings)
    if column.holds == "booleans":
        for code, (level, value) in enumerate(zip(column.levels, column.level_values, strict=True)):
            others = level.lower(), level.upper(), f"{value:.0f}", f"{value:.1f}"
            spellings |= dict.fromkeys(others, code)
    if any("\0" in spelling for spelling in spellings):
        raise InputError(
            f"A level of {column.name!r} holds a NUL character, which ends a C string. "
            "Remove it from the table and fit again."
        )
    return spellings


def _level_tables(columns: Sequence[Column]) -> tuple[list[str], dict[str, np.ndarray]]:
    # The order of code points is that of UTF-8 bytes, in which the C function searches.
    groups = [sorted(_spellings(column).items()) for column in columns]
    entries = [entry for group in groups for entry in group]
    return [text for text, _ in entries], {
        "codes": np.array([code for _, code in entries], np.int64),
        "first_spelling": starts_of(groups),
        "other_code": np.array([len(column.levels) for column in columns]),
    }
