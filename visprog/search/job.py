"""`visprog search` from start to end: plan, order the photos, and run the program on each."""

import contextlib
import logging
import math
import random
import textwrap
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..batch.inputs.reading import Reader
from ..batch.inputs.sources import FPS
from ..batch.items import Item
from ..batch.progress import progress_bar
from ..engine import Engine, Result
from ..errors import BackendError, Declined, InferenceError, InputError, VisprogError
from ..trace.pictures import record_picture
from .cues import Cue, cue_for
from .likeness import Example, plan_likeness
from .ordering import Ordering
from .question import ASK_YES_OR_NO, PATIENCE, find_photos, plan_search, verdict, whole_videos

log = logging.getLogger("visprog")

_SKIM_SAMPLE = 50
_SURVEYED_A_MISS = 16  # after a block is surveyed, its best are checked until one in this many has missed


@dataclass(frozen=True)
class Hit:
    """A photo or frame that was checked. Iterating over a search gives only those whose verdict is yes."""

    id: str
    path: Path
    verdict: Literal["yes", "no", "unsure"]
    _run: Result = field(repr=False)
    time: float | None = None  # of a video's frame, in seconds
    reused: float | None = None  # the time of the frame that was run, if this one barely differs from it

    @property
    def result(self) -> Result:
        """The run, with its report. Its pictures are drawn now, which reads the photo."""
        return self._run.draw()

    @property
    def confidence(self) -> float | None:
        return self._run.confidence

    @property
    def explanation(self) -> str:
        return self._run.explanation

    @property
    def objects(self) -> list[dict[str, Any]]:
        return self._run.objects

    @property
    def notes(self) -> list[str]:
        return self._run.notes

    def picture(self, longest: int = 480) -> bytes:
        """A JPEG of the photo, with the boxes of the objects that the explanation names."""
        from ..report.marks import marked_picture  # a search that draws nothing does not pay for the import

        pictures = {name: record_picture(image, longest) for name, image in self._run.shown.items()}
        return marked_picture(self._run.trace.model_copy(update={"pictures": pictures}))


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

    def __str__(self) -> str:
        counts = f"{self.yes:,} yes, {self.no:,} no, {len(self.unsure):,} unsure, {len(self.failed):,} failed"
        return f"Checked {self.checked:,} of {self.total:,}: {counts}."


class Search:
    """Iterate over it for the hits, as they are found. Making it plans, and refuses bad input at once.

    `like` is a photo and a box in it, or None for its main object, to find more of in place of a question.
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
        like: Example | None = None,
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
        self._items = find_photos(inputs, exclude, fps)
        self.top, self.skim, self._once_a_file, self._progress = top, skim, once_a_file, progress
        if like and (question or program):
            raise InputError("--like takes the place of a question or a program. Give only one of them.")
        self.cue: Cue | None
        if like:
            self.engine, self.plan, self.cue = plan_likeness(engine, like)
        else:
            self.engine, self.plan = engine, plan_search(engine, question, program)
            self.cue = cue_for(self.plan.program, engine.registry.modules, self.plan.question)
        if self.engine.needs_video(self.plan.program):  # it is about time, so no frame can answer it
            self._items, self.cue = whole_videos(self._items), None
        self.title = self.plan.question or "The photos for which a program says yes"
        self.coverage = Coverage(len(self._items))
        self._faults = 0  # in a row
        if question:
            log.info("Program:\n%s", textwrap.indent(self.plan.program.source.strip(), "    "))
        for warning in dict.fromkeys((*self.plan.misfits, *self.plan.notes)):
            log.warning("%s", warning)

    def __iter__(self) -> Generator[Hit, None, None]:
        with contextlib.closing(self.verdicts()) as verdicts:
            yield from (hit for hit in verdicts if hit and hit.verdict == "yes")

    def verdicts(self) -> Generator[Hit | None, None, None]:
        """Every photo as it is decided, and None after other work, so that a caller can stop at any time."""
        self.coverage, given = Coverage(len(self._items)), 0
        found: set[Path] = set()
        options = {"desc": "Checking", "total": len(self._items), "unit": "photo", "leave": False}
        with Reader(self.engine.models) as reader, progress_bar(self._progress, **options) as bar:
            for scene in self._skimmed() if self.skim else self._likeliest():
                hits = [] if not scene or Path(scene[0].images[0]) in found else self._verify(scene, reader)
                bar.update(len(scene))
                if hits and hits[0].verdict == "yes":
                    bar.clear()  # the hit may be printed on the same terminal
                    if self._once_a_file:
                        found.add(hits[0].path)
                        del hits[1:]
                if not hits:
                    yield None
                for hit in hits:
                    yield hit
                    if hit.verdict == "yes" and (given := given + 1) == self.top:
                        return

    def order(self) -> list[list[Item]]:
        """All, likeliest first. Each entry is one photo, or frames that barely differ and share an answer."""
        if not (ordering := self._ordering()):
            return [[item] for item in self._items]
        for _ in ordering.survey():
            self.coverage.embedded = ordering.embedded
        return list(ordering.scenes())

    def _ordering(self) -> Ordering | None:
        return Ordering(self.engine.models, self._items, self.cue, self._fail) if self.cue else None

    def _likeliest(self) -> Iterator[list[Item]]:
        """Surveying and checking take turns, for as long as there are photos to survey."""
        if not (ordering := self._ordering()):
            yield from self.order()
            return
        coverage = self.coverage
        for surveyed in ordering.survey():
            coverage.embedded, misses = ordering.embedded, 0
            yield []
            for scene in ordering.scenes():
                before = coverage.yes
                yield scene
                if (misses := misses + (coverage.yes == before)) * _SURVEYED_A_MISS >= surveyed:
                    break
        yield from ordering.scenes()

    def _skimmed(self) -> Iterator[list[Item]]:
        scenes, coverage, hits = self.order(), self.coverage, []
        first = math.ceil(len(scenes) * (self.skim or 100) / 100)
        sample = random.Random(0).sample(scenes[first:], min(len(scenes) - first, _SKIM_SAMPLE))
        for scene in [*scenes[:first], *sample]:
            before = coverage.yes
            yield scene
            hits.append(coverage.yes > before)
        if unchecked := len(scenes) - first - len(sample):
            coverage.recall = _recall(sum(hits), sum(hits[first:]), len(sample), unchecked)

    def _verify(self, scene: list[Item], reader: Reader) -> list[Hit]:
        """A verdict for each frame of the scene, or none if it failed."""
        coverage, first = self.coverage, scene[0]
        try:
            inputs = reader.open(first)
        except VisprogError as error:
            self._fail(scene, str(error))
            return []
        result = self.engine.execute(self.plan, inputs, draw=False)
        self._screen(result)
        coverage.reused += len(scene) - 1
        if result.status == "error":
            self._fail(scene, f"{first.id}: {result.error}")
            return []
        said = verdict(result) if result.status == "ok" else None
        coverage.yes += len(scene) * (said is True)
        coverage.no += len(scene) * (said is False)
        coverage.unsure += [item.id for item in scene if said is None]
        word: Literal["yes", "no", "unsure"] = "unsure" if said is None else "yes" if said else "no"
        path = Path(first.images[0])
        return [Hit(i.id, path, word, result, i.time, None if i is first else first.time) for i in scene]

    def _screen(self, result: Result) -> None:
        """Stop on what would go wrong with every photo."""
        coverage, failure = self.coverage, result.failure
        if isinstance(failure, BackendError) and not isinstance(failure, InferenceError):
            raise failure
        faulty = isinstance(failure, InferenceError) and not isinstance(failure, Declined)
        self._faults = self._faults + 1 if faulty else 0
        if self._faults == PATIENCE:
            raise BackendError(
                f"{failure}\nThe search stopped, since a model failed on one photo after another."
            )
        unclear = result.status == "ok" and verdict(result) is None and not coverage.yes + coverage.no
        if unclear and coverage.checked + 1 >= min(PATIENCE, coverage.total):
            raise InputError(
                f"The answers are text such as {result.answer!r}, not yes or no. {ASK_YES_OR_NO}"
            )

    def _fail(self, items: Sequence[Item], cause: str) -> None:
        self.coverage.failed |= dict.fromkeys((item.id for item in items), cause)
        if len(self.coverage.failed) - len(items) < PATIENCE:  # a lost drive must not fill the screen
            log.warning("%s", cause)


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


def _recall(found: int, hits: int, sampled: int, unchecked: int) -> tuple[float, float]:
    """The share of all hits that were found, by the sample's rate and by Wilson's upper bound on that."""
    z = 1.645
    most = (hits + z * z / 2 + z * math.sqrt(hits * (1 - hits / sampled) + z * z / 4)) / (sampled + z * z)
    estimate, least = (found / (found + rate * unchecked) if rate else 1.0 for rate in (hits / sampled, most))
    return estimate, least
