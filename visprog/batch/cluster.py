"""Work on Ray Data. Each worker loads the models once and runs items; only the driver writes."""

import contextlib
import logging
import os
import pickle
import socket
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ..engine import Engine
from ..errors import BackendError, InputError, VisprogError, require
from ..settings import Settings
from .crashes import watchdog
from .engines import whole_path
from .items import Item

Outcome = TypeVar("Outcome")
Work = Callable[[Sequence[Item]], Iterable[Outcome]]

_RETRIES = 3  # of a block, besides one for each of its items
_CONNECT_SECONDS = 10
_STORE_BYTES = 512 * 1024**2
_SILENT = {"logging_level": logging.ERROR, "log_to_driver": False}
_QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}


@dataclass(frozen=True)
class Cluster:
    address: str | None = None  # of a running cluster; None starts one on this machine
    workers: int = 2
    gpus: float = 0.0  # for each worker

    def check(self, engine: Engine) -> None:
        if engine.models.given or "Python" in engine.registry.origins.values():
            raise InputError("Ray's workers load modules and back ends by name. Put yours in a plug-in.")
        self.ray()

    def ray(self) -> ModuleType:
        os.environ.update(_QUIET_RAY)
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray Data sets off a false alarm on each run
        if not self.address:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on loopback
        require("ray.data", "ray", "--engine ray")
        return sys.modules["ray"]


def on_ray(
    cluster: Cluster,
    engine: Engine,
    items: Sequence[Item],
    size: int,
    start: Callable[[Engine], Work[Outcome]],
    crashed: Callable[[Item], Outcome],
) -> Generator[Outcome, None, None]:
    """The outcomes of the items, in order. A worker calls `start` once, and then takes `size` at a time.

    A block on which a worker died runs again one item at a time. One that then kills it too has `crashed`.
    """
    size = max(1, min(size, len(items) // cluster.workers))
    # Items and outcomes cross as bytes, since a path need not be valid text.
    blocks = [{"items": pickle.dumps(items[n : n + size])} for n in range(0, len(items), size)]
    with _connected(cluster) as ray, warnings.catch_warnings():
        # Nothing else bounds the retries, without which a worker that cannot start would be tried for ever.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        workers, attempts = min(cluster.workers, len(blocks)), ray.remote(num_cpus=0)(_Attempts).remote()
        done = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
            _Worker,
            fn_constructor_args=(_portable(engine.settings), _cores_each(cluster), start, attempts),
            batch_size=1,
            # A block at a time, or the first worker to start would queue up the others' share.
            compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1),
            num_cpus=1,
            num_gpus=cluster.gpus,
            max_restarts=_RETRIES + 2 * len(items),
            max_task_retries=_RETRIES + size,
        )
        try:
            for outcome in (pickle.loads(row["outcome"]) for row in done.iter_rows()):
                if isinstance(outcome, VisprogError):
                    raise outcome
                yield crashed(outcome) if isinstance(outcome, Item) else outcome
        except ray.exceptions.RayError as error:
            cause = str(error).strip().split("\n")[-1]
            raise BackendError(f"Ray's workers failed: {cause}\nRun the same command to resume.") from error


class _Attempts:
    """How often each piece of work was begun and not ended. It outlives the workers."""

    def __init__(self) -> None:
        self.open: Counter[str] = Counter()

    def count(self, name: str, change: int) -> int:
        self.open[name] += change
        return self.open[name]


class _Worker:
    def __init__(
        self, settings: Settings, cores: int | None, start: Callable[..., Any], attempts: Any
    ) -> None:
        if cores:  # Ray would give each worker one thread
            os.environ["OMP_NUM_THREADS"] = str(cores)
        self.started = cache(lambda: (engine := Engine(settings), start(engine)))
        self.count = lambda name, change: sys.modules["ray"].get(attempts.count.remote(name, change))

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        """A fault travels as the last outcome, since Ray would wrap an exception in its traceback."""
        items, outcomes = pickle.loads(batch["items"][0]), []
        try:
            engine, work = self.started()
            again = self.count(f"the block of {items[0].id}", 1) > 1
            with watchdog(engine, items) as progress:
                for outcome in self._one_by_one(items, work) if again else work(items):
                    outcomes.append(pickle.dumps(outcome))
                    progress()
        except VisprogError as error:
            outcomes.append(pickle.dumps(BackendError(str(error))))
        return {"outcome": outcomes}

    def _one_by_one(self, items: Sequence[Item], work: Work[Outcome]) -> Iterator[Outcome | Item]:
        for item in items:
            if self.count(item.id, 1) > 1:
                yield item
            else:
                yield from work([item])
                self.count(item.id, -1)


@contextlib.contextmanager
def _connected(cluster: Cluster) -> Iterator[Any]:
    ray = cluster.ray()
    ours = not ray.is_initialized()
    try:
        if ours and cluster.address:
            _check_listening(cluster.address)
            ray.init(cluster.address, **_SILENT)
        elif ours:
            _start_locally(ray, cluster.workers)
    except Exception as error:  # which is all that Ray raises when a busy machine starts it too slowly
        where = f"reach Ray at {cluster.address}" if cluster.address else "start Ray"
        raise BackendError(f"Cannot {where}: {error}") from error
    try:
        _check_room(cluster, ray.cluster_resources())
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        yield ray
    finally:
        if ours:
            ray.shutdown()


def _start_locally(ray: ModuleType, workers: int) -> None:
    """Start a cluster that stays on loopback and contacts no other host."""
    from unittest import mock  # slow to import

    # Without a dashboard, Ray's API server only gathers usage statistics. It asks cloud metadata
    # addresses where it is running even when those are off, and no option stops that.
    with (
        mock.patch("ray._private.node.Node.start_api_server"),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # if Ray was imported before
    ):
        ray.init(
            "local",
            num_cpus=workers,
            resources={"TPU": 0},  # on finding one, Ray would ask a metadata address about it
            include_dashboard=False,
            object_store_memory=_STORE_BYTES,
            **_SILENT,
        )


def _check_listening(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.hostname and place.port:
        socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()


def _check_room(cluster: Cluster, resources: dict[str, float]) -> None:
    """Ray would wait for ever for what the cluster does not have."""
    for kind, each in (("CPU", 1), ("GPU", cluster.gpus)):
        if resources.get(kind, 0) < each:
            raise InputError(
                f"A worker needs {each:g} {kind}, but the Ray cluster has {resources.get(kind, 0):g}. "
                "Add a node, or lower --gpus."
            )


def _cores_each(cluster: Cluster) -> int | None:
    """For a cluster on this machine. Ray's count honours a container's quota."""
    if cluster.address:
        return None
    cluster.ray()
    from ray._private.utils import get_num_cpus

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(allowed, int(get_num_cpus(override_docker_cpu_warning=True))) // cluster.workers)


def _portable(settings: Settings) -> Settings:
    """Workers start in another folder, so paths must be absolute."""
    return replace(
        settings,
        plugins=tuple(map(os.path.abspath, settings.plugins)),
        concepts=tuple(os.path.abspath(os.path.expanduser(path)) for path in settings.concepts),
        examples=(),
        domain=settings.domain and whole_path(settings.domain),
        cache_dir=settings.cache_dir.absolute(),
    )
