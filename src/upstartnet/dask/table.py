"""The whole table as the client sees it: partitions that it never holds, and passes over them."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import Client, wait

from upstartnet.dask import drawing
from upstartnet.dask.partition import Branch, Encoding, encode
from upstartnet.dask.survey import survey
from upstartnet.dask.tasks import Recipe, log, shared, task, total, unchanged
from upstartnet.estimators.labels import read_class_weights
from upstartnet.network.layer import Layer
from upstartnet.units.softmax_unit import SEARCH_ROWS

# What one task may gather. It is fixed, so that the model does not depend on the cluster.
WORKER_CELLS = 10_000_000
_CELLS_BESIDE_A_ROW, _CELLS_A_CLASS = 8, 3
_SHARE_OF_MEMORY_KEPT = 0.2


def _memory_of(client: Client) -> float:
    """The bytes that the workers may use; some releases of Dask describe only a few of them."""
    limits = [worker["memory_limit"] or 0 for worker in client.scheduler_info()["workers"].values()]
    return min(limits, default=0) * len(client.nthreads())


@dataclass(frozen=True)
class SpreadTable:
    """A surveyed table, as a recipe for each partition that has rows."""

    client: Client
    encoding: Encoding
    target: str | None
    class_rows: np.ndarray
    class_totals: np.ndarray  # Of the sample weights times the class weights.
    partitions: list[Recipe]

    @classmethod
    def of(
        cls, client: Client, parts: list[Recipe], class_weight: Any, categorical: Any
    ) -> "SpreadTable":
        """Check every row of the lazy features, labels and weights, and fit the schema."""
        given, forced = list(enumerate(parts)), shared(categorical)
        surveys = [part.task(survey, n, forced) for n, part in given]
        found = client.compute(total(surveys)).result()
        log.info("%s: %s", "Table", "survey")
        classes, rows, weights = found.classes()
        factors = read_class_weights(class_weight, classes, weights)
        encoding = Encoding(found.schema(), classes, factors, found.lengths)
        once = shared(encoding)
        partitions = [part.then(encode, n, once) for n, part in given if found.lengths[n]]
        n_bytes = 8 * rows.sum() * (len(found.names) + 3)  # With an index, a label and a weight.
        if n_bytes < _SHARE_OF_MEMORY_KEPT * _memory_of(client):
            kept = client.persist([partition.task(unchanged) for partition in partitions])
            partitions = [Recipe(unchanged, (partition,)) for partition in kept]
        return cls(client, encoding, found.target, rows, weights * factors, partitions)

    @property
    def worker_rows(self) -> int:
        """The most rows that are brought to one worker."""
        width = len(self.encoding.schema.columns) + _CELLS_A_CLASS * len(self.class_rows)
        return max(WORKER_CELLS // (width + _CELLS_BESIDE_A_ROW), SEARCH_ROWS)

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Delayed]:
        """`function(partition, *arguments)`, lazily, for each partition."""
        once = [shared(argument) for argument in arguments]
        return [partition.task(function, *once) for partition in self.partitions]

    def samples(
        self, above: Mapping[Branch, Layer], quotas: Mapping[Branch, drawing.Quota], seed: int
    ) -> dict[Branch, Delayed]:
        """The rows drawn for each node, from one pass, each sample joined on some worker."""
        shares = self.each(drawing.draw, dict(above), quotas, seed)
        names = {branch: shared(branch) for branch in quotas}
        return {
            branch: task(drawing.join, [task(operator.getitem, share, name) for share in shares])
            for branch, name in names.items()
        }

    def run(self, work: Any, depth: int, purpose: str) -> Any:
        """The results of a task or a list of tasks, which make one pass over the table."""
        futures = self.client.compute(work)
        wait(futures)  # Interrupted, `gather` would log a traceback for each.
        results = self.client.gather(futures)
        log.info("%s: %s", f"Level {depth}", purpose)
        return results
