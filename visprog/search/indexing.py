"""`visprog index`: look at every photo now, so that no later question has to."""

import logging
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..batch import Cluster, Item, progress_bar
from ..batch.cluster import on_ray
from ..batch.inputs.reading import Reader
from ..batch.inputs.sources import FPS
from ..engine import Engine
from ..errors import InferenceError, InputError, Unavailable, VisprogError
from ..index import STILL, Embedding, Index, Vectors
from ..runtime import Models
from ..runtime.models import LOOKS
from ..values import Image
from .question import Failures, find_photos

log = logging.getLogger("visprog")

_LONGEST = 1024  # more than a matcher looks at
_RAY_BLOCK = 16  # photos; a killed worker loses at most these
_ESTIMATE_AFTER = 8  # photos, not counting the first, which loads the models

Outcome = tuple[Item, Embedding | VisprogError]


@dataclass
class Indexed:
    """In photos and frames."""

    total: int
    failed: Failures
    added: int = 0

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
    models, index, items = engine.models, engine.models.index, find_photos(inputs, exclude, fps)
    roles, report = _roles(models, text), Indexed(len(items), Failures())
    if cluster:
        cluster.check(engine)
    todo = [item for item in items if _lacks(item, index.files.known(path_of(item)), models, roles)]
    log.info("%s of %s to look at.", f"{len(todo):,}", f"{len(items):,}")
    with progress_bar(progress and bool(todo), total=len(todo), desc="Indexing", unit="photo") as bar:

        def unseen() -> Iterator[Item]:
            """A file that the index has not seen under its name is read only when its turn comes."""
            for item in todo:
                if _lacks(item, index.files.content(path_of(item)), models, roles):
                    yield item
                else:
                    bar.update()

        outcomes = _on_ray(unseen(), engine, roles, cluster) if cluster else look_at(unseen(), models, roles)
        for item, outcome in outcomes:
            bar.update()
            if index.database.fault:
                break
            report.failed.note([item], outcome if isinstance(outcome, VisprogError) else None)
            if isinstance(outcome, Embedding):
                report.added += 1
                if report.added == 1:
                    started, size = time.monotonic(), index.size
                elif report.added == 1 + _ESTIMATE_AFTER:
                    _estimate(len(todo) - bar.n, time.monotonic() - started, index.size - size, index)
    if index.database.fault:
        raise VisprogError(index.database.fault)
    return report


def look_at(items: Iterable[Item], models: Models, roles: Sequence[str] = ()) -> Iterator[Outcome]:
    """Store each item's embedding and its looks by `roles`. The next is decoded while the models work."""
    vectors = vectors_of(models)

    def decode(item: Item) -> tuple[Image, str | None, float]:
        content, inputs = models.index.files.content(path_of(item)), reader.open(item)
        _ = inputs["image"].array
        return inputs["image"], content, time_of(reader.unchanged(item, inputs) or item)

    with Reader(models) as reader, ThreadPoolExecutor(1, "visprog-decode") as pool:
        begun = ((item, pool.submit(decode, item)) for item in items)
        ahead = next(begun, None)
        while ahead:
            (item, decoding), ahead = ahead, next(begun, None)
            try:
                image, content, scene = decoding.result()
                stored = vectors.get(content, scene)
                vector = stored.vector if stored else _embedded(image, models)
                for role in roles if scene == time_of(item) else ():  # a scene's first frame is enough
                    models.call(role, LOOKS[role], [image])
                embedding = Embedding(content or "", time_of(item), scene, vector)
                if content:
                    vectors.add([embedding])
                yield item, embedding
            except VisprogError as error:
                if not (decoding.exception() or isinstance(error, InferenceError)):
                    raise  # as when a model does not load, which would fail every photo
                yield item, error


def path_of(item: Item) -> str:
    return str(item.images[0])


def time_of(item: Item) -> float:
    return STILL if item.time is None else item.time


def vectors_of(models: Models) -> Vectors:
    return Vectors(models.index.database, models.index_key("matcher"))


def _embedded(image: Image, models: Models) -> np.ndarray:
    if max(image.width, image.height) > _LONGEST:
        image = Image(np.asarray(image.thumbnail(_LONGEST)))
    return models.compute("matcher", "embed_images", [image])[0]  # past the cache, or it is stored twice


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
            raise InputError(f"The {role} is not here yet. Run visprog doctor --fetch with the same --model.")
    return [role for role in roles if role != "detector" or models.call(role, "vocabulary") is not None]


def _lacks(item: Item, content: str | None, models: Models, roles: Sequence[str]) -> bool:
    embedding = content and vectors_of(models).get(content, time_of(item))
    if not embedding or embedding.scene != time_of(item):  # such a frame takes its scene's answers
        return not embedding
    return not models.index.seen_by(embedding.content, embedding.time) >= {*map(models.index_key, roles)}


def _estimate(left: int, seconds: float, size: int, index: Index) -> None:
    """From the seconds and bytes that the first photos took."""
    if (times := left / _ESTIMATE_AFTER) >= 1:
        needed, duration = size * times, tqdm.format_interval(seconds * times)
        log.info("The rest will take about %s, and %s MB of disk.", duration, f"{max(needed / 1e6, 1):,.0f}")
        if needed > (free := shutil.disk_usage(index.database.path).free):
            log.warning("Only %s MB is free. Set VISPROG_CACHE_DIR to a larger disk.", f"{free / 1e6:,.0f}")


def _on_ray(items: Iterable[Item], engine: Engine, roles: list[str], cluster: Cluster) -> Iterator[Outcome]:
    """Workers may be on other machines, so they send back what they saw, and only this process stores it."""

    def work(own: Engine, block: Sequence[Item]) -> Iterator[tuple[Outcome, dict[str, Any]]]:
        with tempfile.TemporaryDirectory() as folder:
            index = own.models.index = Index(Path(folder))
            for outcome in look_at(block, own.models, roles):
                yield outcome, index.rows() if outcome[0] is block[-1] else {}
            index.database.close()

    def crashed(item: Item) -> tuple[Outcome, dict[str, Any]]:
        return (item, InferenceError(f"{item.id} crashed its worker. Check or convert it.")), {}

    if todo := list(items):
        for outcome, rows in on_ray(cluster, engine, todo, _RAY_BLOCK, lambda e: partial(work, e), crashed):
            engine.models.index.merge(rows)
            yield outcome
