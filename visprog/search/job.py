"""`visprog search` from start to end: plan, bring the index up to date, order the photos, verify each."""

import contextlib
import hashlib
import logging
import math
import random
import textwrap
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..batch.inputs.reading import Reader
from ..batch.inputs.sources import FPS, find_items
from ..batch.items import Item
from ..batch.progress import progress_bar
from ..engine import Engine, Result
from ..errors import BackendError, InferenceError, InputError, VisprogError
from .cues import cue_for
from .embedding import embed, key_of
from .index import Index, Key, Stored
from .question import ASK_YES_OR_NO, plan_search, verdict

log = logging.getLogger("visprog")

_PATIENCE = 5  # model failures in a row, or first answers that are no yes or no, before the search stops
_SKIM_SAMPLE = 50


@dataclass(frozen=True)
class Hit:
    path: Path
    result: Result  # the run that said yes, with its explanation and report
    time: float | None = None  # of a video's frame, in seconds
    reused: float | None = None  # the time of the frame that was run, if this one barely differs from it


@dataclass
class Coverage:
    """What a search has done so far, in photos and frames."""

    total: int = 0
    embedded: int = 0  # by this search; the index already had the others
    yes: int = 0
    no: int = 0
    reused: int = 0  # frames that took the answer of one that barely differs
    unsure: list[str] = field(default_factory=list)  # ids
    failed: dict[str, str] = field(default_factory=dict)  # the cause by id
    recall: tuple[float, float] | None = None  # after a skim: the estimate, and its 95% lower bound

    @property
    def checked(self) -> int:
        return self.yes + self.no + len(self.unsure) + len(self.failed)


class Search:
    """Iterate over it for the hits, as they are found. Making it plans, and refuses bad input at once.

    `skim` is a percentage: only that much of the order is checked, and a random sample of the rest.
    With `once_a_file`, a video's other frames are passed over after its first hit.
    """

    def __init__(
        self,
        engine: Engine,
        inputs: Sequence[str | Path],
        *,
        question: str | None = None,
        program: str | None = None,
        top: int | None = None,
        skim: float | None = None,
        exclude: Sequence[str] = (),
        fps: float = FPS,
        once_a_file: bool = False,
        progress: bool = False,
    ) -> None:
        if top is not None and top < 1:
            raise InputError(f"--top must be 1 or more, not {top}. Leave it out to check every photo.")
        if skim is not None and not 0 < skim <= 100:
            raise InputError(f"--skim is a percentage above 0 and up to 100, not {skim:g}. Try 25.")
        sources = find_items(
            [inputs] if isinstance(inputs, str | Path) else inputs, None, exclude=exclude, fps=fps
        )
        if odd := next((item for item in sources.items if len(item.images) != 1), None):
            raise InputError(f"The row {odd.id} names a pair of images, or none. Give one image a row.")
        self.engine, self.top, self.skim = engine, top, skim
        self._items = {key_of(item): item for item in sources.items}
        self._root, self._once_a_file, self._progress = sources.root, once_a_file, progress
        self.plan = plan_search(engine, question, program)
        self.cue = cue_for(self.plan.program, engine.registry.modules, self.plan.question)
        self.coverage = Coverage(len(self._items))
        self._faults: list[str] = []
        if question:
            log.info("Program:\n%s", textwrap.indent(self.plan.program.source.strip(), "    "))
        for warning in dict.fromkeys((*self.plan.misfits, *self.plan.notes)):
            log.warning("%s", warning)

    def __iter__(self) -> Generator[Hit, None, None]:
        scenes = self.order()
        first = len(scenes) if self.skim is None else math.ceil(len(scenes) * self.skim / 100)
        sample = random.Random(0).sample(scenes[first:], min(len(scenes) - first, _SKIM_SAMPLE))
        given, in_sample, in_all = 0, 0, 0
        found: set[Path] = set()
        with Reader() as reader, self._bar("Checking", first + len(sample)) as bar:
            for number, scene in enumerate([*scenes[:first], *sample]):
                path = Path(scene[0].images[0])
                result = None if self._once_a_file and path in found else self._verify(scene, reader)
                bar.update()
                if not result:
                    continue
                found.add(path)
                in_all, in_sample = in_all + 1, in_sample + (number >= first)
                for item in scene[:1] if self._once_a_file else scene:
                    bar.clear()  # the hit may be printed on the same terminal
                    yield Hit(path, result, item.time, None if item is scene[0] else scene[0].time)
                    if (given := given + 1) == self.top:
                        return
        if unchecked := len(scenes) - first - len(sample):
            self.coverage.recall = _recall(in_all, in_sample, len(sample), unchecked)

    def order(self) -> list[list[Item]]:
        """Likeliest first. Each entry is one photo, or frames that barely differ and so share an answer."""
        self.coverage = Coverage(len(self._items))
        if not self.cue:
            return [[item] for item in self._items.values()]
        models, phrases = self.engine.models, self.cue.phrases
        texts = np.array(models.call("matcher", "embed_texts", [f"a photo of {each}" for each in phrases]))
        with contextlib.closing(Index(index_path(self.engine))) as index:
            stored = self._updated(index)
            scenes: dict[Key, list[Item]] = {}
            ids = []
            for key, item in self._items.items():
                if entry := stored.get(key):
                    scene = scenes.setdefault((key[0], entry.scene), [])
                    ids += [] if scene else [entry.id]
                    scene.append(item)
            if not ids:
                return []
            scores = self.cue.scores(dict(zip(phrases, index.similarities(ids, texts).T, strict=True)))
        listed = list(scenes.values())
        return [listed[n] for n in np.argsort(-scores, kind="stable").tolist()]

    def _updated(self, index: Index) -> dict[Key, Stored]:
        stored = index.current(self._items, self._root)
        if new := [item for key, item in self._items.items() if key not in stored]:
            matcher = self.engine.models.backend("matcher")  # directly, or each vector would be stored twice
            with self._bar("Indexing", len(new)) as bar:
                for item, entry in embed(new, matcher, index):
                    if isinstance(entry, VisprogError):
                        self._fail([item], str(entry))
                    else:
                        stored[key_of(item)] = entry
                        self.coverage.embedded += 1
                    bar.update()
        return stored

    def _verify(self, scene: list[Item], reader: Reader) -> Result | None:
        """The result, if it is a yes."""
        coverage = self.coverage
        try:
            inputs = reader.open(scene[0])
        except VisprogError as error:
            self._fail(scene, str(error))
            return None
        result = self.engine.execute(self.plan, inputs)
        self._screen(result)
        said = verdict(result) if result.status == "ok" else None
        coverage.reused += len(scene) - 1
        if result.status == "error":
            self._fail(scene, f"{scene[0].id}: {result.error}")
        elif said is None:
            coverage.unsure += [item.id for item in scene]
        elif said:
            coverage.yes += len(scene)
        else:
            coverage.no += len(scene)
        return result if said else None

    def _screen(self, result: Result) -> None:
        """Stop on what would go wrong with every photo."""
        coverage, failure = self.coverage, result.failure
        if isinstance(failure, BackendError) and not isinstance(failure, InferenceError):
            raise failure
        self._faults = [*self._faults, str(failure)] if isinstance(failure, InferenceError) else []
        if len(self._faults) == _PATIENCE:
            raise BackendError(
                f"{failure}\nThe search stopped, since a model failed on one photo after another."
            )
        unclear = result.status == "ok" and verdict(result) is None and not coverage.yes + coverage.no
        if unclear and coverage.checked + 1 >= min(_PATIENCE, coverage.total):
            raise InputError(
                f"The answers are text such as {result.answer!r}, not yes or no. {ASK_YES_OR_NO}"
            )

    def _fail(self, items: Sequence[Item], cause: str) -> None:
        self.coverage.failed |= dict.fromkeys((item.id for item in items), cause)
        if len(self.coverage.failed) - len(items) < _PATIENCE:  # a lost drive must not fill the screen
            log.warning("%s", cause)

    def _bar(self, doing: str, total: int) -> tqdm:
        return progress_bar(self._progress, desc=doing, total=total, unit="photo", leave=False)


def search(
    question: str,
    *inputs: str | Path,
    top: int | None = None,
    exclude: Sequence[str] = (),
    fps: float = FPS,
    **settings: Any,
) -> Iterator[Hit]:
    """The photos and frames for which the answer is yes. `settings` are those of `Settings.load`."""
    return iter(Search(Engine(**settings), inputs, question=question, top=top, exclude=exclude, fps=fps))


def index_path(engine: Engine) -> Path | None:
    """None for a matcher that was given ready-made, since nothing says that the next one is the same."""
    if "matcher" in engine.models.given:
        return None
    name = hashlib.sha256(engine.models.key("matcher").encode()).hexdigest()[:16]
    return engine.settings.cache_dir / "search" / name / "index.sqlite"


def _recall(found: int, hits: int, sampled: int, unchecked: int) -> tuple[float, float]:
    """The share of all hits that were found, by the sample's rate and by Wilson's upper bound on that."""
    z = 1.645
    most = (hits + z * z / 2 + z * math.sqrt(hits * (1 - hits / sampled) + z * z / 4)) / (sampled + z * z)
    estimate, least = (found / (found + rate * unchecked) if rate else 1.0 for rate in (hits / sampled, most))
    return estimate, least
