"""Training and prediction on tables larger than memory, with Dask."""

from upstartnet.extras import require

require("distributed", "dask")
require("dask.dataframe", "dask")

from upstartnet.dask.classifier import DaskUpstartClassifier  # noqa: E402

__all__ = ["DaskUpstartClassifier"]
