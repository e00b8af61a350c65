"""A model as indented text."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from upstartnet.explain.branches import Branches
from upstartnet.explain.rules import Rule
from upstartnet.explain.sketch import sketch_lines
from upstartnet.explain.wording import amount, counted, floor_note, percent, printable, signed
from upstartnet.fitted import Fitted

_LEADING_COLUMNS = 6
_READABLE_TERMS = 12  # A root with more is also told column by column.
# A line of the tree, and the node whose lines hang from it.
_Entry = tuple[str, int | None]


def summary(fitted: Fitted) -> str:
    """What the model is and how large, in a sentence."""
    networks = fitted.networks
    kind = "A network" if len(networks) == 1 else f"A committee of {len(networks)} networks"
    task = counted(len(fitted.classes), "class", "classes")
    if fitted.target is not None:
        task = f"{printable(fitted.target)} ({task})"
    nodes = counted(sum(network.n_nodes for network in networks), "node")
    weights = counted(sum(network.n_weights for network in networks), "weight")
    depth = max(network.depths.max() for network in networks)
    return f"{kind} for {task}: {nodes}, depth {depth}, {weights}."


def leading_columns(fitted: Fitted, count: int) -> list[tuple[str, float]]:
    order = _by_importance(fitted)[:count]
    shares = [(fitted.schema.columns[i].name, float(fitted.importances[i])) for i in order]
    return [(printable(name, 40), share) for name, share in shares if share > 0]


def _by_importance(fitted: Fitted) -> list[int]:
    return np.argsort(-fitted.importances, kind="stable").tolist()


def outline(fitted: Fitted, network: int | None, max_nodes: int, max_terms: int) -> Iterator[str]:
    """The lines of `upstartnet show`: one network's tree, or else a committee's members."""
    branches = Branches(fitted, network or 0, max_nodes)
    yield summary(fitted)
    if columns := leading_columns(fitted, _LEADING_COLUMNS):
        yield "Leading columns: " + ", ".join(f"{name} {percent(s)}" for name, s in columns)
    if network is None and len(fitted.networks) > 1:
        yield from ("", *_members(fitted))
        return
    if note := floor_note(branches.network.floor):
        yield note
    yield from ("", *_tree(branches, max_terms))
    if max_terms and branches.network.cumulative and branches.n_terms(0) > _READABLE_TERMS:
        yield from sketch_lines(branches, _by_importance(fitted), max_terms)


def _members(fitted: Fitted) -> Iterator[str]:
    """A line for each run of networks with the same vote."""
    for vote, run in groupby(range(len(fitted.votes)), fitted.votes.__getitem__):
        indices = list(run)
        networks = [fitted.networks[index] for index in indices]
        who = f"network {indices[0]}: {vote:.1%} of the vote"
        if len(indices) > 1:
            who = f"networks {indices[0]} to {indices[-1]}: each {vote:.1%} of the vote"
        nodes = _between([network.n_nodes for network in networks], "node")
        yield f"{who}, {nodes}, {_between([network.n_weights for network in networks], 'weight')}"


def _between(counts: list[int], noun: str) -> str:
    most = counted(max(counts), noun)
    return most if min(counts) == max(counts) else f"{amount(min(counts))} to {most}"


def _tree(branches: Branches, max_terms: int) -> Iterator[str]:
    root = f"node 0: {counted(branches.rows[0], 'row')}, {branches.record(0)}"
    pending: list[tuple[str, str, _Entry]] = [("", "", (root, 0))]
    while pending:
        guide, indent, (text, node) = pending.pop()
        yield guide + text
        if node is None:
            continue
        rules = branches.rules(node)
        entries = _rule_entries(branches, rules) if rules else _consultant_entries(branches, node)
        if not rules:
            stem = "│  " if entries else "   "
            yield from (indent + stem + line for line in _term_lines(branches, node, max_terms))
        for place, entry in enumerate(reversed(entries)):
            fork, stem = ("├─ ", "│  ") if place else ("└─ ", "   ")
            pending.append((indent + fork, indent + stem, entry))


def _term_lines(branches: Branches, node: int, count: int) -> list[str]:
    terms = branches.leading_terms(node, count)
    weights = [signed(term.weight) for term in terms]
    labels = [branches.labels[term.label] for term in terms]
    widths = [max(map(len, texts), default=0) for texts in (weights, labels)]
    lines = [
        f"{weight:>{widths[0]}} for {label:<{widths[1]}}  {term.name}"
        for weight, label, term in zip(weights, labels, terms, strict=True)
    ]
    rest = branches.n_terms(node) - len(terms)
    if rest and lines:
        lines.append(f"and {counted(rest, 'more term')}")
    return lines


def _consultant_entries(branches: Branches, node: int) -> list[_Entry]:
    consultants = branches.consultants(node)
    entries: list[_Entry] = [
        (
            f"node {below}, consultant for {branches.labels[branches.checks(below)]}: "
            f"{counted(branches.rows[below], 'row')}, {branches.record(below)}",
            below,
        )
        for below in consultants
        if below in branches.shown
    ]
    if hidden := branches.hidden_under(consultants):
        entries.append((f"... {counted(hidden, 'more node')}", None))
    return entries


def _rule_entries(branches: Branches, rules: list[Rule]) -> list[_Entry]:
    entries: list[_Entry] = []
    told = set()
    for rule, text in zip(rules, branches.rule_lines(rules), strict=True):
        neuron = branches.network.neurons[rule.neuron]
        below, rows = int(neuron["consultant"]), counted(neuron["rows"], "row")
        if rule.neuron in told:
            entries.append((f"{text}, as above", None))
        elif below in branches.shown:
            entries.append((f"{text}  ({rows}; node {below} {branches.record(below)})", below))
        else:
            hidden = branches.hidden_under([below]) if below >= 0 else 0
            more = f" ... {counted(hidden, 'more node')}" if hidden else ""
            entries.append((f"{text}  ({rows}, {amount(neuron['errors'])} wrong){more}", None))
        told.add(rule.neuron)
    return entries
