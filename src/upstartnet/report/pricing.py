"""The report's sections for those who sign a model off: a card's bands, and a regression's lift."""

from typing import Any

from upstartnet.explain.wording import printable, quantity
from upstartnet.plot.pricing import draw_groups, draw_lorenz, draw_tenths
from upstartnet.report.charts import inline, new_chart
from upstartnet.report.scored import Scored
from upstartnet.scores.cutoffs import score_bands
from upstartnet.scores.pricing import furthest_off, pricing_scores

_MOST_COLUMNS = 12


def bands(scored: Scored) -> dict[str, Any] | None:
    lines = score_bands(scored.tested)
    return {"bands": lines} if lines else None


def pricing(scored: Scored) -> dict[str, Any] | None:
    if not scored.fitted.is_regression:
        return None
    told = pricing_scores(scored.tested, scored.X, scored.against)
    charts = {"lift": inline(draw_tenths(new_chart(), told["lift"]), "Rates by tenth.")}
    if told["gini"] is not None:
        charts["lorenz"] = inline(draw_lorenz(new_chart(), scored.tested), "The Lorenz curve.")
    if told["against"]:
        ax = draw_tenths(new_chart(), told["against"]["double_lift"])
        charts["against"] = inline(ax, "Actual, expected and present rates by tenth.")
    groups = {column["column"]: column["groups"] for column in told["actual_vs_expected"]}
    worst, pictures = furthest_off(told["actual_vs_expected"]), []
    for line in worst[:_MOST_COLUMNS]:
        caption = (
            f"Furthest off for {printable(line['group'], 40)}: {quantity(line['actual'])} where "
            f"{quantity(line['expected'])} was expected, by {abs(line['z']):.1f} standard errors."
        )
        chart = inline(draw_groups(new_chart(), groups[line["column"]], ""), caption)
        pictures.append((line["column"], "", chart, caption, ""))
    return told | {"charts": charts, "pictures": pictures, "worst": worst}
