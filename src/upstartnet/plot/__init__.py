"""Pictures of a fitted model. All but `effects` draw on `ax`, or on new axes, and return them."""

from upstartnet.extras import require

require("matplotlib", "plot")

from upstartnet.plot.charts import contributions, pruning_path  # noqa: E402
from upstartnet.plot.columns import curve  # noqa: E402
from upstartnet.plot.maps import regions  # noqa: E402
from upstartnet.plot.panels import effects  # noqa: E402
from upstartnet.plot.pricing import actual_vs_expected, double_lift, lift, lorenz  # noqa: E402
from upstartnet.plot.tree import network  # noqa: E402

__all__ = [
    "actual_vs_expected",
    "contributions",
    "curve",
    "double_lift",
    "effects",
    "lift",
    "lorenz",
    "network",
    "pruning_path",
    "regions",
]
