"""A network as SVG, for notebooks and the report. It needs no extra, and escapes all text."""

from html import escape

from upstartnet.explain import diagram
from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import CARD_HEIGHT, CARD_WIDTH, Card


def network_svg(branches: Branches, linked: bool = False) -> str:
    """If `linked`, each card is a link to `#node-N`."""
    cards = diagram.lay_out(branches)
    width, height = diagram.extent(cards)
    links = [
        f'<polyline class="link" data-to="{card.node}" fill="none" stroke="{diagram.LINK}" '
        f'stroke-width="{card.thickness}" points="{" ".join(f"{x},{y}" for x, y in card.link)}"/>'
        for card in cards[1:]
    ]
    style = "font: 12px system-ui, sans-serif; max-width: none"
    return (
        f'<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}" style="{style}" '
        f'stroke-linejoin="round">{"".join(links + [_card(card, linked) for card in cards])}</svg>'
    )


def _card(card: Card, linked: bool) -> str:
    tag, address = ("a", f' href="#node-{card.node}"') if linked else ("g", "")
    texts = "".join(
        f'<text x="{x}" y="{y}" font-size="{size}" fill="{colour}" font-weight="{weight}">'
        f"{escape(text)}</text>"
        for text, x, y, size, colour, weight in card.texts
    )
    return (
        f'<{tag} class="node" data-node="{card.node}"{address} '
        f'transform="translate({card.x},{card.y})"><rect class="box" width="{CARD_WIDTH}" '
        f'height="{CARD_HEIGHT}" rx="8" fill="#fff" stroke="{diagram.RULE}"/><rect y="10" '
        f'width="4" height="{CARD_HEIGHT - 20}" rx="2" fill="{card.colour}"/>{texts}</{tag}>'
    )
