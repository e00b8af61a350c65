"""A model as one SELECT."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from upstartnet import __version__
from upstartnet.errors import InputError
from upstartnet.export import sql_limits
from upstartnet.export.plan import Plan
from upstartnet.export.sql.cells import Cell
from upstartnet.export.sql.syntax import BREAK
from upstartnet.export.sql_dialects import TYPES, Dialect
from upstartnet.export.sql_effects import Effects
from upstartnet.export.sql_networks import LONGEST_SUM, Networks
from upstartnet.export.sql_stages import Stages
from upstartnet.export.sql_syntax import Sql, bracket, call, case, divided, join, whole
from upstartnet.model.scale import Scale
from upstartnet.network.effects import effects_by_node

LARGE_SIZE = 2_000  # Numbers in a model from which planning needs care,
_HUGE = 10  # and how many times more make that matter above being easy to read.
_HAVE_CATALOGS = ("spark", "snowflake", "bigquery")
_MOST_LABELS_NAMED = 10


def write_sql(plan: Plan, table: str, schema: str | None, name: str, keep: Sequence[str]) -> str:
    if name not in TYPES:
        raise InputError(f"The dialect is one of {', '.join(TYPES)}, not {name!r}.")
    fitted, labels = plan.fitted, plan.fitted.classes.tolist()
    columns = {index: fitted.schema.columns[index] for index in plan.columns}
    shares = [] if fitted.is_regression else sql_limits.probability_names(labels, name)
    outputs = [*keep, "prediction", *shares, *["points"] * bool(plan.scale)]
    path = _path(table, schema, name)
    sql_limits.check_columns([column.name for column in columns.values()], name)
    sql_limits.check_columns(outputs, name)
    sql_limits.check_texts([*map(str, labels), *(v for c in columns.values() for v in c.levels)])
    size = sql_limits.checked_size(plan, name)
    dialect = Dialect(name, size >= LARGE_SIZE, size >= _HUGE * LARGE_SIZE)
    stages, engine = Stages(dialect, [table]), dialect.engine
    inputs = {index: Cell(column, fitted.schema, engine) for index, column in columns.items()}
    cells = {
        index: stages.define("inputs", cell.column.name, exp.Var(this=cell.value), as_given=True)
        for index, cell in inputs.items()
    } or {-1: stages.define("inputs", "nothing_read", whole(0))}
    kept = [
        stages.define("inputs", f"kept_{name}", exp.Var(this=f"t.{engine.quoted(name)}"))
        for name in keep
    ]
    keys = {index: cell.keys for index, cell in inputs.items()}
    room = sql_limits.MOST_COLUMNS - len(kept) - len(cells) - 2 * plan.n_classes - 2
    networks = Networks(Effects(stages, fitted.schema.columns, cells, keys), plan, room)
    most = sql_limits.MOST_COLUMNS
    sql_limits.require_at_most(most - networks.room, most, "columns at once", name)
    answers = _number(networks) if fitted.is_regression else _class_and_shares(networks)
    sql_limits.require_at_most(stages.last + 1, sql_limits.MOST_STAGES, "stages", name)
    source = ".".join(engine.quoted(part) for part in path) + " AS t"
    query = _header(plan) + stages.select(dict(zip(outputs, kept + answers, strict=True)), source)
    sql_limits.check_length(query, name)
    return query.replace(BREAK, "\n    ")


def _path(table: str, schema: str | None, dialect: str) -> list[str]:
    has_catalog = isinstance(schema, str) and dialect in _HAVE_CATALOGS
    path = [] if schema is None else schema.split(".") if has_catalog else [schema]
    for part in (*path, table):
        sql_limits.check_name(part, dialect)
    return [*path, table]


def _header(plan: Plan) -> str:
    fitted, labels = plan.fitted, [str(label) for label in plan.fitted.classes]
    kind = "regression" if fitted.is_regression else "scorecard" if plan.scale else "classifier"
    counts = {
        "networks": len(fitted.networks) * (len(fitted.networks) > 1),
        "nodes": sum(network.n_nodes for network in fitted.networks),
        "effects": sum(effects_by_node(network).sum() for network in fitted.networks),
        "corrections": len(fitted.corrections),
        "columns read": len(plan.columns),
    }
    lines = [
        f"A {kind} for {fitted.target or 'the target'}, exported by upstartnet {__version__}",
        "Size: " + ", ".join(f"{what} {count}" for what, count in counts.items() if count),
    ]
    if scale := plan.scale:
        step = f"every {scale.factor * np.log(2):g} more points double the odds"
        lines.append(f"The chance is even at {scale.offset:g} points, and {step}")
        lines[-1] += f" against {labels[scale.positive]}"
    elif plan.members[0].cumulative:
        onward = ", and may send the row on to another" * (counts["nodes"] > 1)
        lines.append(f"A node adds its effects to a constant{onward}")
    if floor := plan.members[0].floor:
        lines.append(f"After the softmax, {floor:.3g} of the probability is spread evenly")
    if fitted.is_regression:
        lines.append(f"The prediction is {'exp(score)' if fitted.has_log_link else 'the score'}")
    elif cut := plan.cut:
        rule = f"where its probability is at least {cut.threshold}"
        lines.append(
            f"The prediction is {labels[cut.positive]} {rule}, or else {labels[1 - cut.positive]}"
        )
    else:
        named = ", ".join(labels) if len(labels) <= _MOST_LABELS_NAMED else f"{len(labels)} classes"
        lines.append(f"The prediction is the likeliest of {named}")
    # Nothing that a client could take for a quote, a parameter or the end of a statement.
    return "".join("-- " + re.sub(r"[^\w .,:()<>=+-]|:(?! )", "_", line) + ".\n" for line in lines)


def _label(label: Any, dialect: Dialect) -> Sql:
    if isinstance(label, float):
        return dialect.exactly_double(label)
    if isinstance(label, bool):
        return dialect.literal(label)
    return whole(label) if isinstance(label, int) else dialect.literal(str(label))


def _number(networks: Networks) -> list[Sql]:
    score = networks.answers(networks.plan.members[0])[1]
    return [call("exp", score) if networks.plan.fitted.has_log_link else score]


def _class_and_shares(networks: Networks) -> list[Sql]:
    plan, dialect = networks.plan, networks.dialect
    labels = [_label(label, dialect) for label in plan.fitted.classes.tolist()]
    points, scores = _scorecard(networks, plan.scale) if plan.scale else (None, None)
    shares = _votes(networks, scores)
    if cut := plan.cut:
        reaches = join(exp.GTE, shares[cut.positive], dialect.number(cut.threshold))
        prediction = case([(reaches, labels[cut.positive])], labels[1 - cut.positive])
    else:
        prediction = dialect.first_top(shares, labels)
    return [prediction, *shares, points] if plan.scale else [prediction, *shares]


def _scorecard(networks: Networks, scale: Scale) -> tuple[Sql, list[Sql]]:
    """The total of whole points, and the scores that follow from it alone."""
    card, effects, define = networks.plan.nodes[0], networks.effects, networks.stages.define
    per_score = np.where(card.labels == scale.positive, -scale.factor, scale.factor)
    addends = [whole(round(scale.offset + per_score @ card.bias))]
    for table in card.tables:
        points = np.rint(np.tensordot(per_score, table.values, 1)).astype(np.int64)
        name = f"points_{effects.name_of(table.quantities[0])}"
        addends.append(define("scorecard", name, effects.table(table.axes, points)))
    total = define("totals", "total_points", join(exp.Add, *addends))
    offset, factor = map(networks.dialect.exactly_double, (scale.offset, scale.factor))
    score = define("scores", "log_odds", divided(bracket(exp.Sub, offset, total), factor))
    return total, [networks.zero, score] if scale.positive else [score, networks.zero]


def _votes(networks: Networks, scores: list[Sql] | None) -> list[Sql]:
    """Each class's probability. Members run side by side, as many at a time as there is room."""
    plan, stages = networks.plan, networks.stages
    at_once = min(max(networks.room // (plan.n_classes + 2), 1), LONGEST_SUM)
    totals: list[list[Sql]] = [[] for _ in range(plan.n_classes)]
    for start in range(0, len(plan.members), at_once):
        for member in plan.members[start : start + at_once]:
            shares = scores or networks.answers(member)
            shares = networks.softmax(shares, member.floor) if member.gives_scores else shares
            for total, share in zip(totals, shares, strict=True):
                vote = networks.dialect.number(member.vote)
                total.append(share if member.vote == 1 else join(exp.Mul, share, vote))
        stages.advance()
        totals = [
            [stages.define("probabilities", f"p_{name}", join(exp.Add, *total))]
            for name, total in zip(networks.class_names, totals, strict=True)
        ]
        stages.advance()
    return [total[0] for total in totals]
