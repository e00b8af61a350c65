"""The strip above the diagram that shows a whole network at once."""

from typing import NamedTuple

from upstartnet.explain.branches import Branches


class Span(NamedTuple):
    """A node's place in the strip, in shares of the root's rows."""

    node: int
    depth: int
    start: float
    share: float


def overview(branches: Branches) -> list[Span]:
    """Each consultant lies under the part of its parent whose rows it takes."""
    spans = [Span(0, 0, 0.0, 1.0)]
    for parent in spans:
        below = [node for node in branches.consultants(parent.node) if node in branches.shown]
        rows = max(branches.rows[parent.node], branches.rows[below].sum()) or 1.0
        start = parent.start
        for node in below:
            share = float(parent.share * branches.rows[node] / rows)
            spans.append(Span(node, parent.depth + 1, start, share))
            start += share
    return spans
