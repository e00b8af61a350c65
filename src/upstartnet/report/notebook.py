"""What a notebook shows of a model."""

from html import escape
from importlib.util import find_spec

from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import network_svg
from upstartnet.explain.outline import notes, summary
from upstartnet.explain.sketch import effect_lines
from upstartnet.fitted import Fitted
from upstartnet.model.network import Network

_MOST_NODES, _MOST_EFFECTS = 30, 24


def notebook_html(fitted: Fitted) -> str:
    """Its summary, a panel for each effect, and its network, or a committee's first."""
    network = fitted.networks[0]
    parts = [f"<p>{escape(' '.join([summary(fitted), *notes(fitted)]))}</p>"]
    has_panels = len(fitted.networks) == 1 and isinstance(network, Network)
    if has_panels:
        parts.append(f'<div style="overflow: auto">{_panels(fitted)}</div>')
    if not has_panels or network.wiring.n_nodes > 1:
        diagram = network_svg(Branches(fitted, 0, _MOST_NODES))
        parts += ["<p>Network 0:</p>"] * (len(fitted.networks) > 1)
        parts.append(f'<div style="overflow: auto; max-height: 480px">{diagram}</div>')
    start = '<div class="tex2jax_ignore mathjax_ignore" style="font: 13px system-ui, sans-serif">'
    return f"{start}{''.join(parts)}</div>"


def _panels(fitted: Fitted) -> str:
    if find_spec("matplotlib") is None:
        text = "\n".join(effect_lines(fitted, None, _MOST_EFFECTS, False))
        return f"<pre>{escape(text)}</pre>"
    from upstartnet.plot.panels import effects_svg

    return effects_svg(fitted, _MOST_EFFECTS)
