"""Putting the page together from its sections."""

from typing import Any

import jinja2
from markupsafe import Markup

from upstartnet import __version__
from upstartnet.explain import story, wording
from upstartnet.explain.branches import Branches
from upstartnet.report import checks, columns, mistakes, nodes, quality
from upstartnet.report.scored import Scored

# In the reader's order. A section is a function from `Scored` to the values that the template of
# its name needs, or to None if it has nothing to say. The template sets its own `title`.
SECTIONS = (
    *(quality.quality, checks.cutoffs, columns.drivers, columns.columns),
    *(mistakes.mistakes, checks.groups, checks.drift, nodes.network),
)


def render_report(scored: Scored, names: tuple[str, str]) -> str:
    """`names` are the model's and the table's."""
    fitted = scored.fitted
    Branches(fitted, scored.network, 1)  # It refuses a network that the model lacks.
    environment, sections = _environment(), []
    environment.globals.update(scored=scored, fitted=fitted, regression=fitted.is_regression)
    for section in SECTIONS:
        if (values := section(scored)) is not None:
            made: Any = environment.get_template(f"{section.__name__}.html").make_module(values)
            sections.append((section.__name__, made.title, Markup(made)))
    return environment.get_template("page.html").render(names=names, sections=sections)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(story=story, version=__version__)
    for write in (
        *(wording.amount, wording.chance, wording.counted, wording.floor_note),
        *(wording.percent, wording.printable, wording.quantity, wording.signed),
    ):
        environment.filters[write.__name__] = write
    return environment
