"""`visprog index`: look at every photo now, so that no later question has to."""

import contextlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..batch.cluster import Cluster, connected, cores_each, portable
from ..batch.inputs.sources import FPS
from ..batch.items import Item
from ..batch.progress import progress_bar
from ..engine import Engine
from ..errors import BackendError, InferenceError, InputError, Unavailable, VisprogError
from ..index import Index
from ..runtime import Models
from ..runtime.caching.shelves import LOOKS
from ..settings import Settings
from .embedding import Embedder, decoded, path_of, time_of, vectors_of
from .question import PATIENCE, find_photos

log = logging.getLogger("visprog")

_RAY_BLOCK = 16  # photos; a killed worker loses at most these
_ESTIMATE_AFTER = 8  # photos, not counting the first, which loads the models

Outcome = tuple[Item, VisprogError | None]


@dataclass
class Indexed:
    """In photos and frames."""

    total: int
    added: int = 0
    failed: dict[str, str] = field(default_factory=dict)  # the cause by id

    @property
    def had(self) -> int:
        """Those that the index had already, under this name or another."""
        return self.total - self.added - len(self.failed)


def index_photos(
    engine: Engine,
    inputs: Sequence[str | Path],
    *,
    text: bool = False,
    exclude: Sequence[str] = (),
    fps: float = FPS,
    cluster: Cluster | None = None,
    progress: bool = False,
) -> Indexed:
    """Store the looks that the index lacks; with `text`, the words too. Calling it again resumes."""
    models, items = engine.models, find_photos(inputs, exclude, fps)
    roles = _roles(models, text)
    if cluster:
        cluster.check(engine)
    contents, report = models.index.files.untouched({path_of(item) for item in items}), Indexed(len(items))
    # A file that the index has not seen under its name is read only when its turn comes.
    todo = [i for i in items if path_of(i) not in contents or _lacks(i, contents[path_of(i)], models, roles)]
    log.info("%s of %s to look at.", f"{len(todo):,}", f"{len(items):,}")
    options = {"desc": "Indexing", "total": len(todo), "unit": "photo", "leave": False}
    with progress_bar(progress and bool(todo), **options) as bar:

        def unseen() -> Iterator[Item]:
            for item in todo:
                if _lacks(item, models.index.content(path_of(item)) or "", models, roles):
                    yield item
                else:
                    bar.update()

        outcomes = _on_ray(unseen(), engine, roles, cluster) if cluster else _look(unseen(), models, roles)
        with models.index.files.together():
            _follow(outcomes, report, models.index, bar)
    if fault := models.index.database.fault:
        raise VisprogError(fault)
    return report


def _roles(models: Models, text: bool) -> list[str]:
    """Those whose looks are stored. A detector that needs phrases has none."""
    if not models.caching:
        raise InputError("Nothing is stored while the cache is off. Set cache = true, and index again.")
    roles = [role for role in LOOKS if (text if role == "ocr" else models.has(role))]
    for role in (*roles, "matcher"):
        if role in models.unavailable:
            raise Unavailable(models.unavailable[role])
        if role in models.given:
            raise InputError(f"A ready-made {role} has no name to store looks under. Put it in a plug-in.")
        if not models.lasts(role):  # only its download tells which weights it has
            raise InputError(f"The {role} has not been downloaded yet. Run: visprog doctor --fetch")
    return [role for role in roles if role != "detector" or models.call(role, "vocabulary") is not None]


def _lacks(item: Item, content: str, models: Models, roles: Sequence[str]) -> bool:
    embedding = vectors_of(models).get(content, time_of(item))
    if not embedding or embedding.scene != time_of(item):  # such a frame takes its scene's answers
        return not embedding
    return not models.index.has(content, time_of(item), [models.index_key(role) or "" for role in roles])


def _look(items: Iterable[Item], models: Models, roles: Sequence[str]) -> Iterator[Outcome]:
    """Each item, once all of it is stored, or with why it is not."""
    embed, vectors = Embedder(models), vectors_of(models)
    for item, photo in decoded(items, models):
        try:
            if isinstance(photo, VisprogError):
                yield item, photo
                continue
            if item.time is not None or not vectors.get(photo.content, time_of(item)):
                vectors.add([embed(item, photo)])
            for role in roles if photo.scene == time_of(item) else ():
                models.call(role, LOOKS[role], [photo.image])
        except InferenceError as error:
            yield item, InferenceError(f"{item.id}: {error}")
        else:
            yield item, None


def _follow(outcomes: Iterable[Outcome], report: Indexed, index: Index, bar: tqdm) -> None:
    """Count, estimate, and stop on what would go wrong with every photo."""
    faults, started, size = 0, 0.0, 0
    for item, error in outcomes:
        bar.update()
        if index.database.fault:
            return
        faults = faults + 1 if isinstance(error, InferenceError) else 0
        if faults == PATIENCE:
            raise BackendError(f"{error}\nIndexing stopped, since a model failed on one photo after another.")
        if error:
            report.failed[item.id] = str(error)
            if len(report.failed) <= PATIENCE:  # a lost drive must not fill the screen
                log.warning("%s", error)
            continue
        report.added += 1
        if report.added == 1:
            started, size = time.monotonic(), index.size
        elif report.added == 1 + _ESTIMATE_AFTER:
            _estimate(
                (bar.total - bar.n) / _ESTIMATE_AFTER, time.monotonic() - started, index.size - size, index
            )


def _estimate(times: float, seconds: float, size: int, index: Index) -> None:
    if times >= 1:
        needed, duration = size * times, tqdm.format_interval(seconds * times)
        log.info("The rest will take about %s, and %s MB of disk.", duration, f"{max(needed / 1e6, 1):,.0f}")
        if needed > (free := shutil.disk_usage(index.database.path).free):
            log.warning("Only %s MB is free. Set VISPROG_CACHE_DIR to a larger disk.", f"{free / 1e6:,.0f}")


def _on_ray(
    items: Iterator[Item], engine: Engine, roles: Sequence[str], cluster: Cluster
) -> Iterator[Outcome]:
    """Workers may be on other machines, so they send back what they saw, and only this process stores it."""
    with connected(cluster) as ray:
        worker = ray.remote(num_cpus=1, num_gpus=cluster.gpus)(_Worker)
        idle: list[Any] = []
        busy: dict[Any, Any] = {}  # the worker of each pending result
        try:
            while (block := [item for _, item in zip(range(_RAY_BLOCK), items, strict=False)]) or busy:
                if block:
                    each = (
                        idle.pop() if idle else worker.remote(portable(engine.settings), cores_each(cluster))
                    )
                    busy[each.look.remote(block, roles)] = each
                if not block or len(busy) == cluster.workers:
                    (finished,), _ = ray.wait(list(busy))
                    idle.append(busy.pop(finished))
                    if isinstance(result := ray.get(finished), VisprogError):
                        raise result
                    engine.models.index.merge(result[1])
                    yield from result[0]
        except ray.exceptions.RayError as error:
            cause = str(error).strip().split("\n")[-1]
            raise BackendError(f"Ray's workers failed: {cause}\nRun the same command to resume.") from error


class _Worker:
    def __init__(self, settings: Settings, threads: int | None) -> None:
        if threads:  # Ray would give each worker one thread
            os.environ["OMP_NUM_THREADS"] = str(threads)
        self.models = Engine(settings).models

    def look(self, items: Sequence[Item], roles: Sequence[str]) -> Any:
        """The outcomes and the rows to store. A fault is returned, since Ray would wrap it in a traceback."""
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Index(Path(folder))) as index:
            self.models.index = index
            try:
                return list(_look(items, self.models, roles)), index.rows()
            except VisprogError as error:
                return BackendError(str(error))
