"""Putting the page together from its sections."""

from typing import Any

import jinja2
from markupsafe import Markup

from upstartnet import __version__
from upstartnet.explain import figures, outline, story, wording
from upstartnet.report import columns, mistakes, nodes, pricing, quality
from upstartnet.report.scored import Scored

# In the reader's order. A section is a function from `Scored` to the values that the template of
# its name needs, or to None if it has nothing to say. The template sets its own `title`.
SECTIONS = (
    *(quality.quality, pricing.bands, quality.cutoffs),
    *(columns.drivers, columns.effects, columns.columns, pricing.pricing),
    *(mistakes.mistakes, quality.groups, quality.drift, nodes.network),
)
UNLABELLED = (quality.drift, columns.drivers, columns.effects, columns.columns, nodes.network)
_FILTERS = (
    *(wording.amount, wording.chance, wording.counted, wording.floor_note, wording.percent),
    *(wording.grouped, wording.printable, wording.quantity, figures.figure, figures.tabulated),
    *(outline.notes, outline.summary, story.headline, story.grounds),
)


def render_report(scored: Scored, names: tuple[str, str]) -> str:
    """`names` are the model's and the table's."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {write.__name__: write for write in _FILTERS}
    fitted, sections = scored.fitted, []
    environment.globals.update(scored=scored, fitted=fitted, regression=fitted.is_regression)
    environment.globals.update(
        scores=scored.has_labels and scored.tested.scores, version=__version__
    )
    for section in SECTIONS if scored.has_labels else UNLABELLED:
        if (values := section(scored)) is not None:
            made: Any = environment.get_template(f"{section.__name__}.html").make_module(values)
            sections.append((section.__name__, made.title, Markup(made)))
    return environment.get_template("page.html").render(names=names, sections=sections)
