"""Training and prediction on tables larger than memory, with Dask."""

from upstartnet.extras import require

require("distributed", "dask")
require("dask.dataframe", "dask")

from upstartnet.dask.estimators import DaskUpstartClassifier, DaskUpstartRegressor  # noqa: E402

__all__ = ["DaskUpstartClassifier", "DaskUpstartRegressor"]
