"""The whole table as the client sees it: partitions that it never holds, and passes over them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import Client, wait

from upstartnet.dask.partition import draw, encode, join, sums
from upstartnet.dask.survey import survey
from upstartnet.dask.tasks import Recipe, log, shared, task, total, unchanged
from upstartnet.estimators.fixed import Fixed
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.estimators.labels import read_class_weights
from upstartnet.fitted import LOG_LOSS
from upstartnet.table.schema import Schema
from upstartnet.training.rows import Sample

# What one task may gather. It is fixed, so that the model does not depend on the cluster.
WORKER_CELLS, _FEWEST_WORKER_ROWS = 10_000_000, 20_000
_CELLS_BESIDE_A_ROW, _CELLS_A_CLASS = 8, 3
_SHARE_OF_MEMORY_KEPT = 0.2
_SHARE_FOR_RARE_CLASSES = 0.25


def _memory_of(client: Client) -> float:
    """The bytes that the workers may use; some releases of Dask describe only a few of them."""
    limits = [worker["memory_limit"] or 0 for worker in client.scheduler_info()["workers"].values()]
    return min(limits, default=0) * len(client.nthreads())


@dataclass
class SpreadTable:
    """A surveyed table, as a recipe for each partition that has rows."""

    client: Client
    heading: TrainingInput  # With no rows.
    class_rows: np.ndarray  # A regression has one class.
    partitions: list[Recipe]
    fits_in_memory: bool = False  # As `Rows` asks: a task keeps nothing for the next pass.

    @classmethod
    def of(
        cls,
        client: Client,
        parts: list[Recipe],
        class_weight: Any,
        categorical: Any,
        loss: str,
        fixed: Fixed,
        declare: Callable[[Schema], Schema],
    ) -> "SpreadTable":
        """Check every row of the lazy features, labels and weights, and fit the schema."""
        given, forced = list(enumerate(parts)), shared(categorical)
        surveys = [part.task(survey, n, forced, loss) for n, part in given]
        whole = client.compute(total(surveys)).result()
        log.info("Pass: %s", "survey")
        classes, rows, weights = whole.classes()
        factors = read_class_weights(class_weight, classes, weights)
        classes = classes if loss == LOG_LOSS else np.zeros(0)
        fixed, schema = fixed.located(declare(whole.schema()))
        heading = TrainingInput(schema, classes, factors, whole.target, whole.weight, loss, fixed)
        once = shared(heading), shared(whole.lengths)
        partitions = [part.then(encode, n, *once) for n, part in given if whole.lengths[n]]
        n_bytes = 8 * rows.sum() * (len(whole.names) + 2)  # With a label and a weight.
        if n_bytes < _SHARE_OF_MEMORY_KEPT * _memory_of(client):
            kept = client.persist([partition.task(unchanged) for partition in partitions])
            partitions = [Recipe(unchanged, (partition,)) for partition in kept]
        return cls(client, heading, rows, partitions)

    @property
    def worker_rows(self) -> int:
        """About the most rows that are brought to one worker."""
        width = len(self.heading.schema.columns) + _CELLS_A_CLASS * (len(self.heading.classes) or 2)
        return max(WORKER_CELLS // (width + _CELLS_BESIDE_A_ROW), _FEWEST_WORKER_ROWS)

    @property
    def chances(self) -> np.ndarray:
        """For a row of each class to be drawn: all are 1 if the table fits on a worker."""
        rows, size = self.class_rows, self.worker_rows
        floors = _SHARE_FOR_RARE_CLASSES * size / len(rows) / np.maximum(rows, 1)
        return np.minimum(np.maximum(size / rows.sum(), floors), 1)

    def sample(self, seed: int, schema: Schema) -> Delayed:
        """The drawn rows, as one partition that some worker keeps."""
        chances = shared(self.chances)
        draws = [partition.task(draw, chances, seed) for partition in self.partitions]
        return self.client.persist(task(join, draws, shared(schema), float(self.chances.min())))

    def total(self, function: Callable[[np.ndarray, Sample], np.ndarray]) -> np.ndarray:
        return self.summed(sums, function, "sums")

    def summed(self, function: Callable[..., Any], argument: Any, purpose: str) -> Any:
        """The total of `function(partition, argument)`."""
        once = shared(argument)
        return self.run(total([part.task(function, once) for part in self.partitions]), purpose)

    def run(self, work: Delayed, purpose: str = "") -> Any:
        """The result of a task, which makes a pass over the table if it has a `purpose`."""
        wait(future := self.client.compute(work))  # Interrupted, `result` would log a traceback.
        result = future.result()
        if purpose:
            log.info("Pass: %s", purpose)
        return result
