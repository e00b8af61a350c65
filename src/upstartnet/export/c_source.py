"""A model as constant C tables, for the functions in `c_text` to walk."""

import re
from collections import defaultdict
from collections.abc import Sequence
from string import Template

import numpy as np

from upstartnet.errors import InputError
from upstartnet.export import c_text
from upstartnet.export.c_nodes import Tables, add_node, clamped, end_nodes, most_drift, start_nodes
from upstartnet.export.plan import Plan, Splits, plan_of
from upstartnet.fitted import Fitted
from upstartnet.table.column import Column

_MOST_DRIFT = 1e-9  # In a score; a probability moves by half as much at most.
_LONGEST_LITERAL = 4095  # What C99 promises to compile.
_WHOLE_TYPES = ("uint8", "int8", "uint16", "int16", "int32")
# Never narrowed to integers, whose conversion would cost more time than it saves space.
_REAL_TABLES = {"origin", "slope", "least", "most", "weight", "bias", "lean", "share"}
# Without "?", which starts a trigraph, and "$", which the templates would read.
_PLAIN_BYTES = set(range(32, 127)) - set(b'"\\?$')


def write_c(fitted: Fitted, prefix: str) -> str:
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"The prefix {prefix!r} is not a C name. Use a letter, then letters, digits or _."
        )
    plan, columns = plan_of(fitted), fitted.schema.columns
    tables: Tables = defaultdict(list, used_column=plan.columns)
    factors = clamped(plan.factors)
    votes, n_values = _add_members(plan, factors, tables)
    drifts = [most_drift(member, factors) for member in plan.members if member.nodes]
    may_reorder = bool(drifts) and all(drift < _MOST_DRIFT for drift in drifts)
    functions = {
        c_text.SPLITS: any(member.splits for member in plan.members),
        c_text.NODES: any(member.nodes for member in plan.members),
        c_text.ADD_SOFTMAX: any(member.cumulative for member in plan.members),
        c_text.ADD_ANSWER: not all(member.cumulative for member in plan.members),
    }
    parts = [
        c_text.HEAD,
        _texts("columns", [column.name for column in columns]),
        _texts("classes", [str(label) for label in fitted.classes]),
        *_level_tables(columns),
        c_text.LEVEL,
        *(_numbers(name, values) for name, values in tables.items()),
        c_text.WALK,
        *(text for text, needed in functions.items() if needed),
        c_text.PREDICT.replace("$votes", "\n".join(f"        {line}" for line in votes)),
    ]
    prefix = prefix.rstrip("_")
    sizes = {"n_columns": len(columns), "n_classes": plan.n_classes, "n_values": n_values}
    return Template("\n".join(parts)).substitute(
        sizes,
        p=prefix,
        P=prefix.upper(),
        n_used=len(plan.columns),
        close=4 * _MOST_DRIFT,
        in_order=int(not may_reorder),
    )


def _add_members(plan: Plan, factors: np.ndarray, tables: Tables) -> tuple[list[str], int]:
    """Fill the tables; return the statements that vote, and the most values in a node."""
    votes, n_values, n_answers = [], 1, 0
    if has_nodes := any(member.nodes for member in plan.members):
        start_nodes(tables)
    for member in plan.members:
        if member.splits:
            root = len(tables["split_column"])
            _add_splits(member.splits, root, n_answers, tables)
            answer = f"${{p}}_follow(row, {root})"
        else:
            root = len(tables["first_neuron"]) - 1
            for node in member.nodes:
                n_values = max(n_values, add_node(node, factors, tables))
                tables["target"] += _renumbered(node.targets, root, n_answers)
            answer = f"${{p}}_descend(&walk, {root}, 0, (double[${{P}}_N_CLASSES]){{0}})"
        blend = f"{1 - member.floor!r}, {member.floor / plan.n_classes!r}"
        softmax = f"add_softmax(&walk, {root}, {blend}"
        call = softmax if member.cumulative else f"add_answer({answer}"
        votes.append(f"${{p}}_{call}, {member.vote!r}, total);")
        n_answers += len(member.answers)
    if has_nodes:
        end_nodes(tables)
        tables["gaps"], tables["gap"] = _pooled(np.array(tables["gap"]))
    if n_answers:
        answers = np.concatenate([member.answers.ravel() for member in plan.members])
        tables["share"], tables["answer"] = _pooled(answers)
    return votes, n_values


def _pooled(values: np.ndarray) -> tuple[list[float], list[int]]:
    """The distinct values, and the place of each value among them."""
    distinct, places = np.unique(values, return_inverse=True)
    return distinct.tolist(), places.tolist()


def _renumbered(targets: np.ndarray, root: int, first_answer: int) -> list[int]:
    return np.where(targets < 0, targets - first_answer, targets + root).ravel().tolist()


def _add_splits(splits: Splits, root: int, first_answer: int, tables: Tables) -> None:
    tables["split_column"] += splits.column.tolist()
    tables["split_threshold"] += splits.threshold.tolist()
    tables["split_is_level"] += splits.is_level.tolist()
    tables["split_target"] += _renumbered(splits.targets, root, first_answer)


def _spellings(column: Column) -> dict[str, int]:
    """The texts that name each level. C has no strings with a NUL inside."""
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


def _level_tables(columns: Sequence[Column]) -> list[str]:
    # The order of code points is that of UTF-8 bytes, in which the C function searches.
    groups = [sorted(_spellings(column).items()) for column in columns]
    entries = [entry for group in groups for entry in group]
    return [
        "static " + _texts("spellings", [spelling for spelling, _ in entries] or [""]),
        _numbers("codes", [code for _, code in entries]),
        _numbers("first_spelling", np.cumsum([0, *map(len, groups)]).tolist()),
        _numbers("other_code", [len(column.levels) for column in columns]),
    ]


def _texts(name: str, texts: Sequence[str]) -> str:
    return _array("char *const", name, [_string(text) for text in texts], 1)


def _string(text: str) -> str:
    encoded = text.encode()
    if len(encoded) > _LONGEST_LITERAL:
        return "(const char[]){" + "".join(f"'\\{byte:03o}', " for byte in encoded) + "0}"
    return '"' + "".join(chr(b) if b in _PLAIN_BYTES else f"\\{b:03o}" for b in encoded) + '"'


def _numbers(name: str, numbers: Sequence[float]) -> str:
    """A table of the narrowest type that holds `numbers` exactly."""
    values = np.array(numbers or [0], np.float64)
    with np.errstate(all="ignore"):
        for whole in () if name in _REAL_TABLES else _WHOLE_TYPES:
            if (values.astype(whole) == values).all():
                return "static " + _array(f"{whole}_t", name, [f"{v:.0f}" for v in values], 14)
        single = bool((values.astype(np.float32) == values).all())
    literals = [
        f"{v!r}{'f' * single}" if np.isfinite(v) else f"{v}".replace("inf", "INFINITY")
        for v in values.tolist()
    ]
    return "static " + _array("float" if single else "double", name, literals, 4)


def _array(kind: str, name: str, items: Sequence[str], a_line: int) -> str:
    lines = (", ".join(items[start : start + a_line]) for start in range(0, len(items), a_line))
    return f"const {kind} ${{p}}_{name}[] = {{\n    " + ",\n    ".join(lines) + "\n};\n"
