"""A network as SVG, for notebooks and the report. It needs no extra, and escapes all text."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from upstartnet.explain import diagram
from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import BASELINES, CARD_HEIGHT, CARD_WIDTH, PADDING, Card
from upstartnet.explain.outline import summary
from upstartnet.fitted import Fitted

_NOTEBOOK_NODES = 30
_LINK_PATH = "M{} L{} Q{} {} L{} Q{} {} L{}"


def network_svg(branches: Branches, linked: bool = False) -> Element:
    """If `linked`, each card is a link to `#node-N`, and the page decides the size."""
    cards = diagram.lay_out(branches)
    width, height = diagram.extent(cards)
    svg = Element("svg", width=str(width), height=str(height), viewBox=f"0 0 {width} {height}")
    svg.set("style", "font: 12px system-ui, sans-serif" + "; max-width: none" * (not linked))
    for card in sorted(cards.values(), key=lambda card: card.thickness):
        if card.node:
            points = (f"{x:g},{y:g}" for x, y in diagram.link(cards[card.parent], card))
            path = _add(svg, "path", class_="link", data_to=card.node, fill="none")
            _set(path, d=_LINK_PATH.format(*points), stroke=diagram.LINK)
            _set(path, stroke_width=card.thickness)
    for card in cards.values():
        _add_card(svg, card, linked)
    return svg


def markup(element: Element) -> str:
    return tostring(element, encoding="unicode")


def notebook_html(fitted: Fitted) -> str:
    """The model's summary above its network, or above a committee's first."""
    page = Element("div", style="font: 13px system-ui, sans-serif")
    aside = " Network 0:" if len(fitted.networks) > 1 else ""
    _add(page, "p", summary(fitted) + aside, class_="tex2jax_ignore mathjax_ignore")
    frame = _add(page, "div", class_="tex2jax_ignore mathjax_ignore")
    _set(frame, style="overflow: auto; max-height: 480px")
    frame.append(network_svg(Branches(fitted, 0, _NOTEBOOK_NODES)))
    return markup(page)


def _add_card(svg: Element, card: Card, linked: bool) -> None:
    group = _add(svg, "a" if linked else "g", class_="node", data_node=card.node)
    if linked:
        _set(group, href=f"#node-{card.node}")
    _set(group, transform=f"translate({card.x},{card.y})")
    box = _add(group, "rect", class_="box", width=CARD_WIDTH, height=CARD_HEIGHT, rx=8)
    _set(box, fill="#fff", stroke=diagram.RULE)
    _add(group, "rect", y=10, width=4, height=CARD_HEIGHT - 20, rx=2, fill=card.colour)
    _add(group, "text", card.title, x=PADDING, y=BASELINES[0], fill=diagram.INK, font_weight=600)
    _add(group, "text", card.record, x=PADDING, y=BASELINES[1], fill=diagram.FAINT, font_size=10.5)
    for text, y in zip(card.details, BASELINES[2:], strict=False):
        _add(group, "text", text, x=PADDING, y=y, fill=diagram.INK, font_size=11.5)
    if card.hidden:
        badge = _add(group, "text", card.hidden, x=CARD_WIDTH - 10, y=BASELINES[0])
        _set(badge, text_anchor="end", fill=diagram.FAINT, font_size=11)
        _add(badge, "title", "Nodes below this one that are not drawn")


def _add(parent: Element, tag: str, text: str | None = None, **attributes: Any) -> Element:
    element = SubElement(parent, tag)
    element.text = text
    _set(element, **attributes)
    return element


def _set(element: Element, **attributes: Any) -> None:
    for name, value in attributes.items():
        element.set(name.rstrip("_").replace("_", "-"), str(value))
