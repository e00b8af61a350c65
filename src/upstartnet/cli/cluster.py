"""`upstartnet fit --dask`: a cluster, and a fit on it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upstartnet.cli.command import flag, switch
from upstartnet.cli.console import progress, reporting_to, say, warn
from upstartnet.cli.options import Reading, Training
from upstartnet.cli.tables import announce_guess
from upstartnet.errors import InputError
from upstartnet.phrases import counted

_LOOPBACK = "127.0.0.1"
_LEAST_WORKER_BYTES = 10**9
_SECONDS_FOR_A_WORKER = 30
# Ctrl-C reaches the workers too, and each would print a traceback. They end with their parent.
_IGNORE_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
_SETTINGS = {
    # Dask's watch on itself serves the dashboard, and takes time from the workers.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    # Under Dask's own setting, glibc gives each small array back, at a cost in page faults.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 25,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 1 << 23,
}


@dataclass(frozen=True)
class Cluster:
    """Where to train."""

    dask: bool = switch("--dask", "Train on a local Dask cluster: for tables larger than memory.")
    scheduler: str | None = flag("ADDRESS", "Train on the Dask cluster at this address.")

    @property
    def wanted(self) -> bool:
        return self.dask or self.scheduler is not None


@contextmanager
def local_client(n_workers: int, memory_limit: int | str = "auto") -> Iterator[Any]:
    """Worker processes of one thread each, which no other machine can reach."""
    import dask
    from distributed import Client, LocalCluster

    # Even without a dashboard, the scheduler serves a few pages, by default on a fixed port.
    pages = {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    with (
        dask.config.set(_SETTINGS),
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, memory_limit=memory_limit, host=_LOOPBACK,
            dashboard_address=None, scheduler_kwargs=pages, silence_logs=logging.CRITICAL,
            preload=[_IGNORE_INTERRUPTS],
        ) as cluster,
        Client(cluster) as client,
    ):  # fmt: skip
        yield client


@contextmanager
def _joined_client(address: str) -> Iterator[Any]:
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address))
            client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {address}: {str(error).rstrip('.')}. Give the address of a running "
                "`dask scheduler` that has workers, such as tcp://HOST:8786."
            ) from None
        yield client


def _client(cluster: Cluster, jobs: int) -> Any:
    from distributed.system import MEMORY_LIMIT
    from joblib import effective_n_jobs

    if cluster.scheduler is not None:
        return _joined_client(cluster.scheduler)
    room = max(MEMORY_LIMIT // _LEAST_WORKER_BYTES, 1)
    return local_client(min(effective_n_jobs(jobs), room))


def fit_on_cluster(
    data: str, target: str | None, training: Training, reading: Reading, cluster: Cluster
) -> Any:
    """An ordinary fitted model, from a table that is never held whole."""
    from upstartnet.dask.estimators import DaskUpstartClassifier, DaskUpstartRegressor, refuse_unit
    from upstartnet.dask.files import is_parquet, open_files

    training.refuse(["networks"], "--dask or --scheduler, which train one network")
    refuse_unit(training.unit)
    if not is_parquet(data, reading.options) and cluster.scheduler is not None:
        raise InputError(
            "With --scheduler, DATA must be Parquet files that every worker sees at the same "
            "path. Convert it, or use --dask alone, which reads any table."
        )
    # After Ctrl-C there may be no time to close the cluster, so the files go first.
    with _client(cluster, training.jobs) as client, TemporaryDirectory() as scratch, _surviving():
        with progress("Reading", known_length=False):
            table = open_files(client, data, reading.options, training.roles(target), Path(scratch))
        announce_guess(training, table.loss)
        classes = f" of {counted(len(table.classes), 'class', 'classes')}" if table.classes else ""
        workers = counted(len(client.nthreads()), "worker")
        say(f"Training on {counted(table.n_rows, 'row')}{classes}, with {workers}.")
        estimator = DaskUpstartClassifier if table.classes else DaskUpstartRegressor
        model = estimator(**training.estimator(table).get_params(), client=client)
        with progress("Growing") as advance, reporting_to(advance):
            model._fit_partitions(table.partitions)
    for name, reason in model.ignored_columns_.items():
        say(f"Left out column {name!r}: {reason}.")
    if strays := model.settings_.get("held_in_rows"):
        warn(f"Held in at least {counted(len(strays), 'stray target')} that no column explains.")
    return model.to_local()


@contextmanager
def _surviving() -> Iterator[None]:
    """Say plainly when the cluster, and not the table, is at fault."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise InputError(
            "Workers died again and again on one task, most likely for lack of memory. Give each "
            "more (with --dask, lower --jobs), or write the files with smaller row groups."
        ) from None
    except CancelledError:
        raise InputError("The connection to the Dask scheduler was lost.") from None
