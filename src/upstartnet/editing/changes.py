"""What an edit changed: in words, and in what the model still knows of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from upstartnet.editing.lines import BASE
from upstartnet.editing.table import effect_name, places_of
from upstartnet.editing.values import as_values, network_of
from upstartnet.explain.importance import as_shares
from upstartnet.explain.wording import number
from upstartnet.fitted import Fitted
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import Test
from upstartnet.phrases import counted

_MOST_LISTED = 8


def changes_of(
    fitted: Fitted, old_nodes: Sequence[Node], written: Network, filled: Network
) -> Iterator[str]:
    """`written` is the table with its blanks, and `old_nodes` has what each of its nodes was."""
    every_node = network_of(fitted).nodes
    yield from (f"Dropped node {i}." for i, node in enumerate(every_node) if node not in old_nodes)
    for old, node, full in zip(old_nodes, written.nodes, filled.nodes, strict=True):
        of_node = f" of node {every_node.index(old)}" * (len(every_node) > 1)
        if not np.array_equal(old.bias, node.bias):
            verb = "Fitted" if np.isnan(node.bias).any() else "Set"
            before, after = (_spelled(as_values(fitted, n.bias, True)) for n in (old, full))
            yield f"{verb} {BASE}{of_node}: from {before} to {after}."
        olds = {effect.quantities: effect for effect in old.effects}
        for effect, full_effect in zip(node.effects, full.effects, strict=True):
            name = effect_name(effect.quantities, fitted.schema) + of_node
            if (was := olds.pop(effect.quantities, None)) is None:
                yield f"Added {name}."
            elif changes := list(_changes_within(fitted, was, effect, full_effect)):
                yield f"Changed {name}: {'; '.join(changes)}."
        yield from (f"Dropped {effect_name(gone, fitted.schema)}{of_node}." for gone in olds)


def _changes_within(fitted: Fitted, old: Effect, written: Effect, filled: Effect) -> Iterator[str]:
    before, after = _by_place(fitted, old, old), _by_place(fitted, filled, written)
    if new := [place for place in after if place not in before]:
        yield f"new lines {_listed([f'[{place}]' for place in new])}"
    if n_gone := len(before.keys() - after.keys()):
        yield f"{counted(n_gone, 'line')} removed"
    set_by_hand = [
        f"[{place}]{f' from {_spelled(before[place])}' if place in before else ''} to {_spelled(v)}"
        for place, v in after.items()
        if not np.isnan(v).all() and not np.array_equal(v, before.get(place, np.nan))
    ]
    if set_by_hand:
        yield f"set {_listed(set_by_hand)}"
    if n_fitted := sum(np.isnan(values).sum() for values in after.values()):
        yield f"{counted(int(n_fitted), 'value')} fitted"


def _by_place(fitted: Fitted, effect: Effect, valued: Effect) -> dict[str, np.ndarray]:
    """The values of `valued`, at the places of `effect`."""
    values, by_place = as_values(fitted, valued.values), {}
    for places in product(*(side.items() for side in places_of(fitted, effect))):
        by_place[" & ".join(name for name, _ in places)] = values[tuple(s[0] for _, s in places)]
    return by_place


def _spelled(values: np.ndarray) -> str:
    return " / ".join("(fitted)" if np.isnan(value) else number(value, 5) for value in values)


def _listed(texts: list[str]) -> str:
    more = f" and {len(texts) - _MOST_LISTED:,} more" * (len(texts) > _MOST_LISTED)
    return ", ".join(texts[:_MOST_LISTED]) + more


def unmeasured(fitted: Fitted, network: Network) -> Fitted:
    """`fitted` with an edited network, and without all that only rows could tell of it.

    An effect's importance is the mean size of its values, over the rows that it has counts of.
    """
    nodes, of_effects, of_columns = [], [], np.zeros(len(fitted.schema.columns))
    for node in network.nodes:
        effects = []
        for effect in node.effects:
            tally = effect.tally and replace(effect.tally, expected=None)
            effects.append(replace(effect, tally=tally))
            sizes = np.abs(effect.values).mean(axis=-1)
            size = np.average(sizes, weights=tally.rows + 1e-300 if tally else None)
            of_effects.append(size * sum(node.branch_rows) * (fitted.offset not in effect.columns))
            of_columns[list(effect.columns)] += of_effects[-1] / len(effect.columns)
        of_effects += [0.0] * isinstance(node.router, Test)
        nodes.append(replace(node, effects=tuple(effects)))
    return replace(
        fitted,
        networks=(replace(network, nodes=tuple(nodes)),),
        importances=as_shares(of_columns),
        effect_importances=(as_shares(np.array(of_effects)),),
        spread=None,
        profiles={},
        histograms={},
    )
