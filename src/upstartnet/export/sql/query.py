"""The whole query: a header, the cells, each member's values, and the answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from upstartnet import __version__
from upstartnet.errors import InputError
from upstartnet.export.plan import Plan
from upstartnet.export.sql import limits
from upstartnet.export.sql.cells import Cell, moments_of
from upstartnet.export.sql.dialect import Dialect
from upstartnet.export.sql.effects import Effects
from upstartnet.export.sql.engines import DIALECTS
from upstartnet.export.sql.layers import LayerValues
from upstartnet.export.sql.levels import TextCell
from upstartnet.export.sql.networks import NetworkScores
from upstartnet.export.sql.reasons import Reasons
from upstartnet.export.sql.steps import Steps
from upstartnet.export.sql.syntax import case, total
from upstartnet.export.sql.trees import tree_values
from upstartnet.fitted import AnyNetwork
from upstartnet.model.layers import LayerNetwork
from upstartnet.model.link import LARGEST_EXPONENT, Link
from upstartnet.model.network import Network
from upstartnet.table.column import Column

_HAVE_CATALOGS = ("spark", "snowflake", "bigquery")
_MOST_LABELS_NAMED = 10
# What a client could take for a quote, a parameter or the end of a statement, even in a comment.
_UNSAFE = re.compile(r"[^\w .,:()<>=+-]|:(?! )")
_LOWEST_EXPONENT = -600  # PostgreSQL raises an error on underflow.


def write_sql(plan: Plan, table: str, schema: str | None, name: str, keep: Sequence[str]) -> str:
    if name not in DIALECTS:
        raise InputError(f"The dialect is one of {', '.join(DIALECTS)}, not {name!r}.")
    fitted, labels = plan.fitted, plan.fitted.classes.tolist()
    columns = {index: fitted.schema.columns[index] for index in plan.columns}
    outputs = [*keep, "prediction", *limits.probability_names(labels, name)]
    outputs += ["points"] * bool(fitted.scale)
    outputs += [f"reason_{rank + 1}" for rank in range(plan.n_reasons)]
    limits.check_columns([column.name for column in columns.values()], name)
    limits.check_columns(outputs, name)
    limits.check_texts([*map(str, labels), *(s for c in columns.values() for s in c.spellings)])

    dialect = DIALECTS[name](limits.checked_size(plan, name))
    source = ".".join(map(dialect.quoted, _path(table, schema, name))) + " AS t"
    steps = Steps(dialect, table)
    cells = {index: _reader(column)(fitted, index, steps) for index, column in columns.items()}
    effects = Effects(steps, cells)
    kept = [steps.read(f"kept_{column}", f"t.{dialect.quoted(column)}") for column in keep]
    answers = _Answers(plan, effects, len(kept)).columns()
    query = _header(plan) + steps.select(dict(zip(outputs, kept + answers, strict=True)), source)
    limits.check_length(query, name)
    return query


def _reader(column: Column) -> type[Cell]:
    is_text = column.kind == "category" and column.holds == "text" and not moments_of(column)
    return TextCell if is_text else Cell


def _path(table: str, schema: str | None, dialect: str) -> list[str]:
    has_catalog = isinstance(schema, str) and dialect in _HAVE_CATALOGS
    path = [] if schema is None else schema.split(".") if has_catalog else [schema]
    for part in (*path, table):
        limits.check_name(part, dialect)
    return [*path, table]


def _header(plan: Plan) -> str:
    fitted, labels = plan.fitted, [str(label) for label in plan.fitted.classes]
    kind = "regression" if fitted.is_regression else "scorecard" if fitted.scale else "classifier"
    counts = {
        "networks": len(fitted.networks) * (len(fitted.networks) > 1),
        "nodes": sum(network.wiring.n_nodes for network in fitted.networks),
        "effects": sum(network.n_effects for network in fitted.networks),
        "corrections": len(fitted.corrections),
        "columns read": len(plan.columns),
    }
    lines = [
        f"A {kind} for {fitted.target or 'the target'}, exported by upstartnet {__version__}",
        "Size: " + ", ".join(f"{what} {count}" for what, count in counts.items() if count),
    ]
    if scale := fitted.scale:
        step = f"every {scale.factor * np.log(2):g} more points double the odds"
        lines.append(f"The chance is even at {scale.offset:g} points, and {step}")
        lines[-1] += f" against {labels[scale.positive]}"
    elif isinstance(fitted.networks[0], Network):
        onward = ", and may send the row on to another" * (counts["nodes"] > 1)
        lines.append(f"A node adds its effects to a constant{onward}")
    if fitted.is_regression:
        lines.append(f"The prediction is {'exp(score)' if fitted.has_log_link else 'the score'}")
        if fitted.exposure is not None:
            lines[-1] += f", times {fitted.schema.columns[fitted.exposure].name}"
    elif cut := plan.cut:
        lines.append(f"The prediction is {cut.rule(labels)}, or else {labels[1 - cut.label]}")
    else:
        named = ", ".join(labels) if len(labels) <= _MOST_LABELS_NAMED else f"{len(labels)} classes"
        lines.append(f"The prediction is the likeliest of {named}")
    return "".join("-- " + _UNSAFE.sub("_", line.replace("'", "")) + ".\n" for line in lines)


def _label(label: Any, dialect: Dialect) -> str:
    if isinstance(label, float):
        return dialect.real(label)
    return dialect.literal(label if isinstance(label, int) else str(label))


class _Answers:
    """Follows the lines at the top of `plan.py`."""

    def __init__(self, plan: Plan, effects: Effects, n_kept: int) -> None:
        self.plan = plan
        self.effects = effects
        self.steps = effects.steps
        self.dialect = effects.dialect
        self.labels = [str(label) for label in plan.fitted.classes]
        self.outputs = self.labels if plan.n_scores > 1 else [""]
        # Half of the spare columns are for names of effects and inputs, and half for members.
        spare = limits.MOST_COLUMNS - n_kept - len(effects.cells) - 3 * plan.n_answers
        self.room = max(spare // 2, 0)
        is_alone = len(plan.members) == 1
        self.networks = NetworkScores(effects, self.outputs, self.room if is_alone else 0)
        self.layers = LayerValues(effects, self.room)
        self.points = ""
        self.terms_per_score = 1.0

    def columns(self) -> list[str]:
        """The prediction, and any probabilities, points and reasons."""
        plan, answers = self.plan, self._votes()
        if (exposure := plan.fitted.exposure) is not None:
            answers = [f"{answers[0]} * {self.effects.cell(exposure)}"]
        towards = str(plan.reasons_for)
        if not plan.fitted.is_regression:
            if plan.n_reasons and plan.reasons_for is None:
                indices = list(map(str, range(plan.n_answers)))
                towards = self.steps.define("decided", "answered", self._decided(answers, indices))
            labels = [_label(label, self.dialect) for label in plan.fitted.classes.tolist()]
            answers = [self._decided(answers, labels), *answers, *filter(None, [self.points])]
        if plan.n_reasons:
            reasons = Reasons(plan, self.effects)
            answers += reasons.columns(self.networks.terms, self.terms_per_score, towards)
        return answers

    def _decided(self, probabilities: list[str], results: list[str]) -> str:
        """The one of `results` that belongs to the answered class."""
        if (cut := self.plan.cut) is None:
            return self.dialect.first_top(probabilities, results)
        measured = self.points if cut.in_points else probabilities[cut.label]
        reaches = f"{measured} >= {self.dialect.number(cut.threshold)}"
        return case([(reaches, results[cut.label])], results[1 - cut.label])

    def _votes(self) -> list[str]:
        """Members run side by side, as many at a time as there is room for."""
        plan, define = self.plan, self.steps.define
        at_once = min(max(self.room // (plan.n_answers + 2), 1), limits.LONGEST_SUM)
        stems = [f"p_{label}" for label in self.labels] or ["answer"]
        answers: list[str] = []
        for start in range(0, len(plan.members), at_once):
            addends = [[answer] for answer in answers] or [[] for _ in stems]
            for network, vote, link in plan.members[start : start + at_once]:
                values = self._card_scores() if plan.fitted.scale else self._corrected(network)
                values = self._linked(link, values) if link else values
                for parts, value in zip(addends, values, strict=True):
                    parts.append(value if vote == 1 else f"({value}) * {self.dialect.number(vote)}")
            self.steps.advance()
            sums = zip(stems, addends, strict=True)
            answers = [define("answers", stem, total(parts)) for stem, parts in sums]
            self.steps.advance()
        return answers

    def _values(self, network: AnyNetwork) -> list[str]:
        if isinstance(network, Network):
            return self.networks.of(network)
        if isinstance(network, LayerNetwork):
            return self.layers.of(network)
        return tree_values(self.effects, network)

    def _corrected(self, network: AnyNetwork) -> list[str]:
        scores, corrections = self._values(network), self.plan.fitted.corrections
        at_once = min(max(self.room, 1), limits.LONGEST_SUM)
        for start in range(0, len(corrections), at_once):
            self.steps.advance()
            amounts = list(map(self._values, corrections[start : start + at_once]))
            scores = [
                self.steps.define("corrected", f"score_{name}", total(addends))
                for name, *addends in zip(self.outputs, scores, *amounts, strict=True)
            ]
        return scores

    def _card_scores(self) -> list[str]:
        """A card's effects are written as whole points, and its score follows from their total."""
        plan, real, define = self.plan, self.dialect.real, self.steps.define
        (network,), scale = plan.fitted.networks, plan.fitted.scale
        assert scale is not None
        offset, per_score = real(scale.offset), real(plan.points_per_score)
        if card := _in_whole_points(plan, scale.offset):
            (self.points,) = self.networks.of(card, "points")
            self.terms_per_score = plan.points_per_score
            return [define("log_odds", "log_odds", f"({self.points} - {offset}) / {per_score}")]
        scores = self._corrected(network)
        points = f"CAST(ROUND({offset} + {per_score} * {scores[0]}) AS INTEGER)"
        self.points = define("totals", "total_points", points)
        return scores

    def _linked(self, link: Link, scores: list[str]) -> list[str]:
        dialect, define = self.dialect, self.steps.define
        if not link.has_classes:
            number = scores[0]
            if link.name == "log":
                number = f"EXP({dialect.held(number, _LOWEST_EXPONENT, LARGEST_EXPONENT)})"
            return [dialect.held(number, link.low, link.high)]
        if link.name == "logit":
            held = dialect.held(scores[0], _LOWEST_EXPONENT, -_LOWEST_EXPONENT)
            shares = [f"1 / (1 + EXP({sign}{held}))" for sign in ("", "-")]
        else:
            top = define("softmax_top", "top_score", dialect.greatest(*scores))
            leads = [dialect.held(f"{score} - {top}", _LOWEST_EXPONENT, np.inf) for score in scores]
            odds = [
                define("softmax_odds", f"odds_{label}", f"EXP({lead})")
                for label, lead in zip(self.labels, leads, strict=True)
            ]
            all_odds = define("softmax_sum", "all_odds", total(odds))
            shares = [f"{part} / {all_odds}" for part in odds]
        kept, even = map(dialect.number, (1 - link.floor, link.floor / len(shares)))
        return [f"{share} * {kept} + {even}" for share in shares] if link.floor else shares


def _in_whole_points(plan: Plan, offset: float) -> Network | None:
    """A scorecard whose score is its total; None unless it is one node of whole points."""
    (network,) = plan.fitted.networks
    if not isinstance(network, Network) or network.nodes[1:] or plan.fitted.corrections:
        return None
    (node,) = network.nodes
    tables = [offset + plan.points_per_score * node.bias]
    tables += [plan.points_per_score * effect.values for effect in node.effects]
    is_banded = all(
        len(axis.knots) == 1 or np.array_equal(axis.knots[::2], axis.knots[1::2])
        for effect in node.effects
        for axis in effect.axes
    )
    if not is_banded or any(np.abs(table - np.rint(table)).max() > 1e-8 for table in tables):
        return None
    bias, *points = (np.rint(table).astype(np.int64) for table in tables)
    effects = [replace(e, values=values) for e, values in zip(node.effects, points, strict=True)]
    return replace(network, nodes=(replace(node, bias=bias, effects=tuple(effects)),))
