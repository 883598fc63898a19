"""The same job on Ray Data. The driver plans and writes; each actor loads the models once and runs items."""

import contextlib
import logging
import os
import pickle
import socket
import sys
import warnings
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from ..engine import Engine
from ..errors import BackendError, InputError, VisprogError, require
from ..settings import Settings
from .crashes import watchdog
from .engines import whole_path
from .items import Item
from .output.records import Record
from .plans import StoredPlan
from .task import ProgramTask
from .worker import crash_record, work

_CHUNKS_A_BLOCK = 2  # so that decoding overlaps; a killed worker loses at most its block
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
            raise InputError(
                "Ray's workers load modules and back ends from settings. Put yours in a plug-in."
            )
        self.ray()

    def ray(self) -> ModuleType:
        os.environ.update(_QUIET_RAY)
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray Data sets off a false alarm on each run
        if not self.address:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on loopback
        require("ray.data", "ray", "--engine ray")
        return sys.modules["ray"]


def work_on_ray(items: Sequence[Item], task: ProgramTask, cluster: Cluster) -> Generator[Record, None, None]:
    """Like `work`: a record for each item, in order."""
    plans = _plan_all(items, task)
    size = max(1, min(task.chunk * _CHUNKS_A_BLOCK, len(items) // cluster.workers))
    # Items and records cross as bytes, since a path need not be valid text.
    blocks = [{"start": n, "items": pickle.dumps(items[n : n + size])} for n in range(0, len(items), size)]
    with connected(cluster) as ray:
        threads = cores_each(cluster)
        # A block at a time, or the first actor to start would queue up the others' share.
        pool = ray.data.ActorPoolStrategy(
            size=min(cluster.workers, len(blocks)), max_tasks_in_flight_per_actor=1
        )
        attempts = ray.remote(num_cpus=0)(_Attempts).remote()
        options = (portable(task.engine.settings), plans, task.chunk, task.pictures, threads, attempts)
        with warnings.catch_warnings():
            # Nothing else bounds the retries, without which an image that crashes a worker would never end.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            done = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
                _Actor,
                fn_constructor_args=options,
                batch_size=1,
                compute=pool,
                num_cpus=1,
                num_gpus=cluster.gpus,
                max_restarts=_RETRIES + 2 * len(items),
                max_task_retries=_RETRIES + size,
            )
        try:
            for row in done.iter_rows():
                outcome = pickle.loads(row["outcome"])
                if isinstance(outcome, VisprogError):
                    raise outcome
                yield outcome
        except ray.exceptions.RayError as error:
            cause = str(error).strip().split("\n")[-1]
            raise BackendError(f"Ray's workers failed: {cause}\nRun the same command to resume.") from error


_Plans = dict[tuple[str | None, int], StoredPlan | str]  # text says why there is no plan


def _plan_all(items: Sequence[Item], task: ProgramTask) -> _Plans:
    plans: _Plans = {}
    for key, item in {(item.question, len(item.images)): item for item in items}.items():
        try:
            plans[key] = task.plans(item)
        except InputError as error:
            plans[key] = str(error)
    return plans


class _Attempts:
    """Outlives the workers, and so can tell a restarted one what it died of."""

    def __init__(self) -> None:
        self.open: Counter[int | str] = Counter()  # by a block's position, or an item's id

    def begin(self, work: int | str) -> int:
        """How often it was begun before and not ended."""
        self.open[work] += 1
        return self.open[work] - 1

    def end(self, work: int | str) -> None:
        del self.open[work]


class _Actor:
    def __init__(
        self,
        settings: Settings,
        plans: _Plans,
        chunk: int,
        pictures: bool,
        threads: int | None,
        attempts: Any,
    ) -> None:
        if threads:  # Ray would give each actor one thread
            os.environ["OMP_NUM_THREADS"] = str(threads)
        self.settings, self.plans, self.chunk, self.pictures = settings, plans, chunk, pictures
        self.attempts, self.wait = attempts, sys.modules["ray"].get
        self.task: ProgramTask | None = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        """A fault travels as the last outcome, since Ray would wrap an exception in its traceback."""
        outcomes = []
        try:
            if self.task is None:
                self.task = ProgramTask(Engine(self.settings), self._plan, self.chunk, self.pictures)
            items = pickle.loads(batch["items"][0])
            again = self.wait(self.attempts.begin.remote(int(batch["start"][0])))
            with watchdog(self.task.engine, items) as progress:
                for record in (self._one_by_one if again else work)(items, self.task):
                    outcomes.append(pickle.dumps(_in_memory(_unless_stuck(record))))
                    progress()
        except VisprogError as error:
            outcomes.append(pickle.dumps(BackendError(str(error))))
        return {"outcome": outcomes}

    def _one_by_one(self, items: Sequence[Item], task: ProgramTask) -> Iterator[Record]:
        """For a block on which a worker died. The item that kills one again fails."""
        for item in items:
            if self.wait(self.attempts.begin.remote(item.id)):
                yield crash_record(item, task, "crashed or hung its worker")
            else:
                (record,) = map(_unless_stuck, work([item], task))
                self.wait(self.attempts.end.remote(item.id))
                yield record

    def _plan(self, item: Item) -> StoredPlan:
        plan = self.plans[item.question, len(item.images)]
        if isinstance(plan, str):
            raise InputError(plan)
        return plan


def _in_memory(record: Record) -> Record:
    files = {
        name: each.read_bytes() if isinstance(each, Path) else each for name, each in record.files.items()
    }
    return replace(record, files=files, scratch=None)


def _unless_stuck(record: Record) -> Record:
    if record.stuck:  # only a new process frees the model, and Ray starts one
        os._exit(1)
    return record


@contextlib.contextmanager
def connected(cluster: Cluster) -> Iterator[Any]:
    ray = cluster.ray()
    ours = not ray.is_initialized()
    try:
        if ours and cluster.address:
            _check_listening(cluster.address)
            ray.init(cluster.address, **_SILENT)
        elif ours:
            start_local_ray(cluster.workers)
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


def start_local_ray(workers: int) -> Any:
    """Start a cluster that stays on loopback and contacts no other host."""
    ray = Cluster().ray()
    # Without a dashboard, Ray's API server only gathers usage statistics. It asks cloud metadata
    # addresses where it is running even when those are off, and no option stops that.
    with (
        mock.patch("ray._private.node.Node.start_api_server"),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # if Ray was imported before
    ):
        return ray.init(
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


def cores_each(cluster: Cluster) -> int | None:
    """For a cluster on this machine. Ray's count honours a container's quota."""
    if cluster.address:
        return None
    cluster.ray()
    from ray._private.utils import get_num_cpus

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(allowed, int(get_num_cpus(override_docker_cpu_warning=True))) // cluster.workers)


def portable(settings: Settings) -> Settings:
    """Workers start in another folder, so paths must be absolute."""
    return replace(
        settings,
        plugins=tuple(map(os.path.abspath, settings.plugins)),
        concepts=tuple(os.path.abspath(os.path.expanduser(path)) for path in settings.concepts),
        examples=(),
        domain=settings.domain and whole_path(settings.domain),
        cache_dir=settings.cache_dir.absolute(),
    )
