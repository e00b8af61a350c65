"""Pictures of a fitted model. Each function draws on `ax`, or on a new figure, and returns it."""

from upstartnet.extras import require

require("matplotlib", "plot")

from upstartnet.plot.charts import contributions, curve, pruning_path  # noqa: E402
from upstartnet.plot.maps import regions  # noqa: E402
from upstartnet.plot.tree import network  # noqa: E402

__all__ = ["contributions", "curve", "network", "pruning_path", "regions"]
