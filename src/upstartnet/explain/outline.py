"""A model as indented text."""

import math
from collections.abc import Iterator
from io import StringIO
from itertools import groupby

from rich.console import Console, Group
from rich.text import Text
from rich.tree import Tree

from upstartnet.explain.branches import Branches
from upstartnet.explain.rules import Rule
from upstartnet.explain.sketch import effect_lines, profile_lines
from upstartnet.explain.units import base_texts
from upstartnet.explain.wording import (
    amount,
    bought,
    counted,
    edit_lines,
    floor_note,
    printable,
    quantity,
)
from upstartnet.fitted import Fitted
from upstartnet.model.network import Network

_ENDLESS = 1_000_000  # Columns of text: a line of the tree is never folded.
# A line of the tree, and the node whose lines hang from it.
_Entry = tuple[str, int | None]


def summary(fitted: Fitted) -> str:
    """What the model is and how large, in a sentence."""
    networks = fitted.networks
    kind = "A network" if len(networks) == 1 else f"A committee of {len(networks)} networks"
    task = counted(len(fitted.classes), "class", "classes")
    if fitted.is_regression:
        task = f"a number, by {fitted.loss.replace('_', ' ')} loss"
    if fitted.target is not None:
        task = f"{printable(fitted.target)} ({task})"
    nodes = counted(sum(network.wiring.n_nodes for network in networks), "node")
    effects = counted(sum(network.n_effects for network in networks), "effect")
    weights = counted(sum(network.n_weights for network in networks), "weight")
    depth = max(network.wiring.depths.max() for network in networks)
    told = f"{kind} for {task}: {effects}, {nodes}, depth {depth}, {weights}."
    if fitted.corrections:
        told += f" It is followed by {counted(len(fitted.corrections), 'correction')}."
    return told


def notes(fitted: Fitted) -> list[str]:
    """What a reviewer must know of the model: constraints, corrections, scale and edits."""
    told, link, columns = list(fitted.constraints), fitted.link, fitted.schema.columns
    if fitted.exposure is not None:
        name = columns[fitted.exposure].name
        told.append(f"It predicts a rate, which is multiplied by the exposure, {name}.")
    if fitted.offset is not None:
        told.append(f"The offset, {columns[fitted.offset].name}, is added to the score as it is.")
    bounds = ("at least", link.low), ("at most", link.high)
    if limits := [f"{word} {quantity(bound)}" for word, bound in bounds if math.isfinite(bound)]:
        answer = "prediction" if fitted.exposure is None else "rate"
        told.append(f"A {answer} is held to {' and '.join(limits)}.")
    if fitted.correction_settings:
        told.append(bought(fitted.correction_settings, fitted.loss))
    if scale := fitted.scale:
        told.append(
            f"It is a scorecard: {scale.offset:.1f} points mean even odds, and every "
            f"{scale.factor * math.log(2):.6g} more double the odds against "
            f"{fitted.classes[scale.positive]}."
        )
    return list(map(printable, [*told, *edit_lines(fitted.edits, fitted.loss)]))


def outline(
    fitted: Fitted,
    network: int | None,
    max_nodes: int,
    max_terms: int,
    max_effects: int = 40,
    whole: bool = False,
) -> Iterator[str]:
    """The lines of `upstartnet show`: effects, columns, then a tree or a committee's members."""
    branches = Branches(fitted, network or 0, max_nodes)
    yield from (summary(fitted), *notes(fitted))
    yield from effect_lines(fitted, network, max_effects, whole)
    yield from profile_lines(fitted, max_effects, whole)
    if network is None and len(fitted.networks) > 1:
        yield from ("", *_members(fitted))
        return
    yield from ("", *_tree(branches, max_terms))
    if note := floor_note(fitted.link.floor):
        yield from ("", note)


def _members(fitted: Fitted) -> Iterator[str]:
    """A line for each run of networks with the same vote."""
    for vote, run in groupby(range(len(fitted.votes)), fitted.votes.__getitem__):
        indices = list(run)
        networks = [fitted.networks[index] for index in indices]
        who = f"network {indices[0]}: {vote:.1%} of the vote"
        if len(indices) > 1:
            who = f"networks {indices[0]} to {indices[-1]}: each {vote:.1%} of the vote"
        nodes = _between([network.wiring.n_nodes for network in networks], "node")
        yield f"{who}, {nodes}, {_between([network.n_weights for network in networks], 'weight')}"


def _between(counts: list[int], noun: str) -> str:
    most = counted(max(counts), noun)
    return most if min(counts) == max(counts) else f"{amount(min(counts))} to {most}"


def _tree(branches: Branches, max_terms: int) -> list[str]:
    top = Tree("", hide_root=True)
    pending: list[tuple[Tree, _Entry]] = [(top, (f"node 0: {branches.training(0)}", 0))]
    for parent, (text, node) in pending:
        lines, entries = [text], []
        if node is not None and (rules := branches.rules(node)):
            entries = _rule_entries(branches, rules)
        elif node is not None:
            entries = _consultant_entries(branches, node)
            stem = "│   " if entries else "    "
            lines += [stem + line for line in _node_lines(branches, node, max_terms)]
        branch = parent.add(Group(*map(Text, lines)))
        pending += [(branch, entry) for entry in entries]
    drawn = StringIO()
    Console(file=drawn, width=_ENDLESS, color_system=None, force_jupyter=False).print(top)
    return drawn.getvalue().splitlines()


def _node_lines(branches: Branches, node: int, count: int) -> list[str]:
    """Its base, its `count` leading effects, and how it refers rows."""
    lines, effects = [], branches.effects_at(node)
    if isinstance(network := branches.network, Network):
        bases = base_texts(branches.fitted, node, network.nodes[node].bias)
        if len(bases) > 1:
            bases = [f"{b} for {label}" for b, label in zip(bases, branches.labels, strict=True)]
        lines.append(f"base {', '.join(bases)}")
    names = [printable(effect.name, 48) for effect in effects[:count]]
    if names and (rest := len(effects) - len(names)):
        names.append(f"and {counted(rest, 'more effect')}")
    return list(filter(None, [*lines, ", ".join(names), branches.routing(node)]))


def _consultant_entries(branches: Branches, node: int) -> list[_Entry]:
    consultants = branches.consultants(node)
    entries: list[_Entry] = [
        (f"node {below}, consultant for {branches.takes(below)}: {branches.training(below)}", below)
        for below in consultants
        if below in branches.shown
    ]
    if hidden := branches.hidden_under(consultants):
        entries.append((f"... {counted(hidden, 'more node')}", None))
    return entries


def _rule_entries(branches: Branches, rules: list[Rule]) -> list[_Entry]:
    entries: list[_Entry] = []
    told, wiring = set(), branches.wiring
    for rule, text in zip(rules, branches.rule_lines(rules), strict=True):
        below, errors = int(wiring.consultants[rule.branch]), wiring.errors[rule.branch]
        rows = counted(wiring.rows[rule.branch], "row")
        if rule.branch in told:
            entries.append((f"{text}, as above", None))
        elif below in branches.shown:
            entries.append((f"{text}  ({rows}; node {below} {branches.record(below)})", below))
        else:
            hidden = branches.hidden_under([below]) if below >= 0 else 0
            more = f" ... {counted(hidden, 'more node')}" if hidden else ""
            entries.append((f"{text}  ({rows}, {amount(errors)} wrong){more}", None))
        told.add(rule.branch)
    return entries
