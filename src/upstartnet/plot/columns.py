"""How one column changes the answer."""

from typing import Any

from matplotlib.axes import Axes

from upstartnet.errors import InputError
from upstartnet.explain.branches import Branches
from upstartnet.explain.curves import Curve, profile_curve
from upstartnet.explain.names import find_column
from upstartnet.explain.panels import panel_of
from upstartnet.explain.profiles import profile_of
from upstartnet.explain.wording import counted, printable
from upstartnet.fitted import fitted_of
from upstartnet.plot.drawing import draw_alone
from upstartnet.plot.style import axes, finish

_MOST_LEVELS = 16


def curve(
    model: Any,
    column: str | int,
    X: Any = None,
    *,
    node: int | None = None,
    network: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `model.profile(column, X)`, for the six classes and 16 levels that move most.

    With `node`, or `network` of a committee, draw instead that node's own effect for the
    column. So it does, for the root, if the model has no profile and there is no `X`.
    """
    fitted = fitted_of(model, "drawn")
    index, at_node = find_column(fitted.schema, column), node is not None or network is not None
    if at_node and X is not None:
        raise InputError("A node's own curve does not depend on X. Pass X, or node, but not both.")
    title = printable(fitted.schema.columns[index].name, 48)
    if profile := None if at_node else profile_of(fitted, index, X):
        drawn = profile_curve(fitted, index, profile, X is None)
        if profile.tied_to >= 0:
            other = printable(fitted.schema.names[profile.tied_to], 32)
            title += f", which is tied to {other}"
    else:
        node, branches = node or 0, Branches(fitted, network or 0, 1)
        if not 0 <= node < branches.wiring.n_nodes:
            size = counted(branches.wiring.n_nodes, "node")
            raise InputError(f"There is no node {node}: the network has {size}, numbered from 0.")
        title += f" at node {node}" + f" of network {network or 0}" * (len(fitted.networks) > 1)
        reading = [effect for effect in branches.effects_at(node) if index in effect.columns]
        panels = [panel_of(effect) for effect in reading if len(effect.columns) == 1]
        curves = [panel for panel in panels if isinstance(panel, Curve)]
        if not curves:
            title += ", only with other columns" if reading else ", which does not weigh it"
            return finish(axes(ax), title)
        drawn = min(curves, key=lambda curve: curve.column != fitted.schema.columns[index])
    drawn = drawn.leading(_MOST_LEVELS)
    if drawn.n_hidden:
        title += f" ({len(drawn.names)} of {len(drawn.names) + drawn.n_hidden:,} levels)"
    if not (profile or at_node):
        title += "\nThe node's own curve; pass X for the whole model's."
    return draw_alone(axes(ax), fitted, drawn, title)
