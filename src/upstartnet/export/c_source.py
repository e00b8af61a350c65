"""A model as constant C tables, for the functions in `c_text` to walk."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import Template
from typing import Any, NamedTuple

import numpy as np

from upstartnet.errors import InputError
from upstartnet.export import c_literals, c_nodes, c_text
from upstartnet.export.c_literals import Array
from upstartnet.export.plan import Member, Plan
from upstartnet.export.splits import Splits, renumbered
from upstartnet.network.tables import DIFFERENCE, HOUR, RATIO
from upstartnet.table.column import Column

PRECISIONS = ("double", "float")
# Never narrowed to integers, whose conversion would cost more time than it saves space.
_REAL_TABLES = re.compile(r"ramp_(low|high|origin|slope)|weight|bias|lean|share|knot")
_SPANS = ("neuron", "ramp", "test", "weight", "knot", "exact")
_FRAME_BYTES = 256  # Allowed for registers and small variables on the stack.


class Program(NamedTuple):
    source: str
    table_bytes: int
    stack_bytes: int


def write_c(plan: Plan, prefix: str, precision: str) -> Program:
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"The prefix {prefix!r} is not a C name. Use a letter, then letters, digits or _."
        )
    if precision not in PRECISIONS:
        raise InputError(f"The precision is 'double' or 'float', not {precision!r}.")
    return _Writer(plan, prefix.rstrip("_"), precision).program()


class _Writer:
    """Fills the `tables`, and the `values` that the templates ask for."""

    def __init__(self, plan: Plan, prefix: str, precision: str) -> None:
        self.plan, self.single = plan, precision == "float"
        self.tables: c_nodes.Tables = defaultdict(list)
        self.tables.update({f"first_{name}": [0] for name in _SPANS})
        self.answers: list[np.ndarray] = []
        self.values: dict[str, Any] = {
            "p": prefix,
            "P": prefix.upper(),
            "real": precision,
            "f": "f" * self.single,
            "bits": 32 if self.single else 64,
            "too_narrow": "FLT_MANT_DIG != 24" if self.single else "DBL_MANT_DIG != 53",
            "n_columns": len(plan.fitted.schema.columns),
            "n_classes": plan.n_classes,
            "n_corrections": len(plan.fitted.corrections),
            "n_values": 1,
            "n_axes": 0,
        }

    def program(self) -> Program:
        fitted, values = self.plan.fitted, self.values
        public = dict(self._public_functions([self._add(member) for member in self.plan.members]))
        shares, places = np.unique(np.concatenate(self.answers).ravel(), return_inverse=True)
        self.tables.update(share=shares.tolist(), answer=places.tolist())
        if self.plan.nodes:
            values["n_axes"] = c_nodes.add_lookups(self.plan.nodes, self.tables)
        values |= self._optional_parts()
        values["declarations"] = self._filled("\n".join(public))
        body = self._filled(self._filled("\n".join([c_text.LEVEL, *public.values()])))
        for helper in reversed([c_text.SECONDS[values["real"]], *c_text.HELPERS]):
            helper = re.sub(r"\n +\n", "\n", self._filled(self._filled(helper)))
            if any(call in body for call in re.findall(r"(?m)^static \w+ (\w+\()", helper)):
                body = f"{helper}\n{body}"
        arrays = [
            c_literals.texts("columns", [column.name for column in fitted.schema.columns]),
            *[c_literals.texts("classes", [str(label) for label in fitted.classes])]
            * (not fitted.is_regression),
            *_level_tables(fitted.schema.columns),
            *(
                c_literals.numbers(name, numbers, self.single, not _REAL_TABLES.fullmatch(name))
                for name, numbers in self.tables.items()
                if re.search(rf"\b{values['p']}_{name}\[", body)
            ),
        ]
        head = self._filled("\n".join([c_text.HEAD, *(array.source for array in arrays)]))
        n_reals = values["n_values"] + values["n_axes"] + 3 * values["n_classes"]
        stack = n_reals * values["bits"] // 8 + 8 * values["n_axes"] + _FRAME_BYTES
        return Program(f"{head}\n{body}\n{c_text.TAIL}", sum(a.n_bytes for a in arrays), stack)

    def _filled(self, template: str) -> str:
        return Template(template).substitute(self.values)

    def _real(self, value: float) -> str:
        return c_literals.real(value, self.single)

    def _add(self, member: Member) -> list[str]:
        """Store a member. The statements set `scores`, or else add its vote to `total`."""
        tables, first_answer = self.tables, sum(map(len, self.answers))
        if member.splits:
            answer = f"${{p}}_follow(row, {self._add_splits(member.splits, member.answers)[0]})"
        else:
            root = len(tables["first_neuron"]) - 1
            for node in member.nodes:
                n_values = c_nodes.add_node(node, self.plan.factors, tables)
                self.values["n_values"] = max(self.values["n_values"], n_values)
                tables["target"] += renumbered(node.targets, root, first_answer).tolist()
            self.answers.append(member.answers)
            answer = f"${{p}}_descend(row, {root}, {int(member.cumulative)}, scores)"
        if not member.gives_scores:
            return [f"${{p}}_add_answer({answer}, {self._real(member.vote)}, total);"]
        steps = [c_text.CLEAR_SCORES, f"{answer};"]
        if not member.cumulative:
            steps = [f"end = {answer};", steps[0], "${p}_add_answer(end, 1, scores);"]
        if self.plan.corrections:
            tables["correction"] = self._add_splits(self.plan.corrections, self.plan.amounts)
            steps.append(c_text.CORRECT)
        return steps

    def _add_splits(self, splits: Splits, answers: np.ndarray) -> list[int]:
        """Store decision trees, and return their roots."""
        tables, first = self.tables, len(self.tables["split_column"])
        tables["split_column"] += splits.column.tolist()
        is_level = ~np.isnan(splits.level)
        tables["split_threshold"] += np.where(is_level, splits.level, splits.threshold).tolist()
        targets = renumbered(splits.targets, first, sum(map(len, self.answers)))
        tables["split_target"] += targets.ravel().tolist()
        tables["split_level"] += is_level.astype(int).tolist()
        self.answers.append(answers)
        return (first + splits.roots).tolist()

    def _optional_parts(self) -> dict[str, str]:
        """The pieces of code that only some models need."""
        sources = {min(source, HOUR) for source in self.tables["axis_source"]}
        readings = {
            DIFFERENCE: c_text.READ_DIFFERENCE,
            RATIO: c_text.READ_RATIO,
            HOUR: c_text.READ_DATE_PART,
        }
        return {
            "reading": "\n    ".join(text for key, text in readings.items() if key in sources),
            "add_tables": c_text.ADD_TABLES * bool(self.values["n_axes"]),
            "by_test": c_text.BY_TEST * any(node.test_factor for node in self.plan.nodes),
            "or_level": c_text.OR_LEVEL * any(self.tables["split_level"]),
        }

    def _public_functions(self, scoring: Sequence[list[str]]) -> Iterator[tuple[str, str]]:
        """Each function's declaration and definition, from the steps that score each member."""
        plan, fitted = self.plan, self.plan.fitted
        if fitted.is_regression:
            result = "return exp$f(scores[1]);" if fitted.has_log_link else "return scores[1];"
            yield _function("$real ${p}_predict(const $real *row)", scoring[0], result)
        else:
            signature = "int ${p}_predict(const $real *row, $real *probabilities)"
            declared, defined = _function(signature, self._voting(scoring), c_text.GIVE_CLASS)
            yield f"{c_text.CLASSIFIER}\n{declared}", defined
        if scale := plan.scale:
            lead = f"(scores[{scale.positive}] - scores[{1 - scale.positive}])"
            points = f"{self._real(scale.offset)} - {lead} * {self._real(scale.factor)}"
            signature = "long ${p}_points(const $real *row)"
            yield _function(signature, scoring[0], f"return lrint$f({points});")
        if self.single and any(column.kind == "date" for column in fitted.schema.columns):
            yield c_text.DATE_DECLARATION, c_text.DATE

    def _voting(self, scoring: Sequence[list[str]]) -> list[str]:
        steps = ["for (k = 0; k < $n_classes; k++) total[k] = 0;"]
        for member, own in zip(self.plan.members, scoring, strict=True):
            shares = 1 - member.floor, member.floor / self.plan.n_classes, member.vote
            softmax = f"${{p}}_add_softmax(scores, {', '.join(map(self._real, shares))}, total);"
            steps += own + [softmax] * member.gives_scores
        if cut := self.plan.cut:
            self.values |= {"positive": cut.positive, "threshold": self._real(cut.threshold)}
        return [*steps, c_text.CUT if cut else c_text.TOP_CLASS]


def _function(signature: str, steps: Sequence[str], ending: str) -> tuple[str, str]:
    body = "\n    ".join(steps)
    variables = {
        "scores": "$real scores[$n_classes] = {0};",
        "end = ": "int_fast32_t end;",
        "total": "$real total[$n_classes];\n    int answer;",
    }
    declared = "\n    ".join(text for name, text in variables.items() if name in body)
    parts = {"signature": signature, "variables": declared, "steps": body, "ending": ending}
    return f"{signature};", Template(c_text.FUNCTION).safe_substitute(parts)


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


def _level_tables(columns: Sequence[Column]) -> list[Array]:
    # The order of code points is that of UTF-8 bytes, in which the C function searches.
    groups = [sorted(_spellings(column).items()) for column in columns]
    entries = [entry for group in groups for entry in group]
    counts = {
        "codes": [code for _, code in entries],
        "first_spelling": np.cumsum([0, *map(len, groups)]).tolist(),
        "other_code": [len(column.levels) for column in columns],
    }
    spellings = c_literals.texts("spellings", [text for text, _ in entries], is_public=False)
    return [spellings, *(c_literals.numbers(name, each, False) for name, each in counts.items())]
