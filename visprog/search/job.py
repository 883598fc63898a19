"""`visprog search` from start to end: plan, order the photos, and run the program on each."""

import itertools
import logging
import math
import random
import textwrap
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ..batch import Item, progress_bar
from ..batch.inputs.reading import Reader
from ..batch.inputs.sources import FPS
from ..engine import Engine, Result
from ..errors import BackendError, InferenceError, InputError, VisprogError
from ..trace.pictures import record_picture
from ..values.convert import read_truth
from .cues import cue_for
from .likeness import Example, plan_likeness
from .ordering import Ordering
from .question import ASK_YES_OR_NO, PATIENCE, Failures, find_photos, plan_search, whole_videos

log = logging.getLogger("visprog")

_SKIM_SAMPLE = 50
_SURVEYED_A_MISS = 16  # after a block is surveyed, its best are checked until one in this many has missed


@dataclass(frozen=True)
class Hit:
    """A photo, frame or video that was not ruled out. Iterating over a search gives only the yeses."""

    id: str
    path: Path
    verdict: Literal["yes", "unsure"]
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
    yes: int = 0
    no: int = 0
    reused: int = 0  # frames that took the answer of one that barely differs
    unsure: list[str] = field(default_factory=list)  # ids
    failed: Failures = field(default_factory=Failures)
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
        if like and (question or program):
            raise InputError("--like takes the place of a question or a program. Give only one of them.")
        self.top, self.skim, self._once_a_file, self._progress = top, skim, once_a_file, progress
        items = find_photos(inputs, exclude, fps)
        if like:
            self.engine, self.plan, cue = plan_likeness(engine, like)
        else:
            self.engine, self.plan = engine, plan_search(engine, question, program)
            cue = cue_for(self.plan.program, engine.registry.modules, self.plan.question)
        # No frame can answer a program about time.
        self._items = whole_videos(items) if self.engine.needs_video(self.plan.program) else items
        self._ordering = Ordering(self.engine.models, self._items, cue)
        self.title = self.plan.question or "The photos for which a program says yes"
        self.coverage = Coverage(len(self._items))
        if question:
            log.info("Program:\n%s", textwrap.indent(self.plan.program.source.strip(), "    "))
        for warning in dict.fromkeys((*self.plan.misfits, *self.plan.notes)):
            log.warning("%s", warning)

    def __iter__(self) -> Iterator[Hit]:
        return (hit for hit in self.verdicts() if hit.verdict == "yes")

    def verdicts(self) -> Generator[Hit, None, None]:
        """The hits and the unsure photos, as they are decided."""
        found: list[Path] = []
        options = {"desc": "Checking", "total": len(self._items), "unit": "photo", "leave": False}
        with Reader(self.engine.models) as reader, progress_bar(self._progress, **options) as bar:
            for scene in self._skimmed(self.skim) if self.skim else self._likeliest():
                bar.update(len(scene))
                passed = self._once_a_file and scene[0].time is not None and Path(scene[0].images[0]) in found
                for hit in [] if passed else self._check(scene, reader):
                    bar.clear()  # the hit may be printed on the same terminal
                    yield hit
                    if hit.verdict == "yes":
                        found.append(hit.path)
                        if len(found) == self.top:
                            return
                        if self._once_a_file:
                            break

    def survey(self) -> Iterator[int]:
        """In place of checking them: ranks some more photos for `order` each time that it is advanced."""
        return self._ordering.survey()

    def order(self) -> list[Item]:
        """Those that were surveyed, likeliest first, and then the others."""
        return list(dict.fromkeys(itertools.chain(*self._ordering.scenes(), self._items)))

    def _likeliest(self) -> Iterator[list[Item]]:
        """Surveying and checking take turns, for as long as there are photos to survey."""
        for surveyed in self.survey():
            misses = 0
            for scene in self._ordering.scenes():
                before = self.coverage.yes
                yield scene
                misses += self.coverage.yes == before
                if misses * _SURVEYED_A_MISS >= surveyed:
                    break
        yield from self._ordering.scenes()

    def _skimmed(self, percent: float) -> Iterator[list[Item]]:
        list(self.survey())
        scenes, hits = list(self._ordering.scenes()), []
        first = math.ceil(len(scenes) * percent / 100)
        sample = random.Random(0).sample(scenes[first:], min(len(scenes) - first, _SKIM_SAMPLE))
        for scene in [*scenes[:first], *sample]:
            before = self.coverage.yes
            yield scene
            hits.append(self.coverage.yes > before)
        if unchecked := len(scenes) - first - len(sample):
            self.coverage.recall = _recall(sum(hits), sum(hits[first:]), len(sample), unchecked)

    def _check(self, scene: list[Item], reader: Reader) -> list[Hit]:
        """Run the first of a scene's frames. Each gets a hit, unless that failed or said no."""
        coverage, first = self.coverage, scene[0]
        try:
            inputs = reader.open(first)
        except VisprogError as error:
            coverage.failed.note(scene, error)
            return []
        result = self.engine.execute(self.plan, inputs, draw=False)
        if isinstance(result.failure, BackendError) and not isinstance(result.failure, InferenceError):
            raise result.failure  # it would go wrong with every photo
        coverage.reused += len(scene) - 1
        if result.status == "error":
            coverage.failed.note(scene, result.failure or VisprogError(result.error))
            return []
        coverage.failed.note(scene, None)
        said = read_truth(result.answer or "") if result.status == "ok" else None
        coverage.yes += len(scene) * (said is True)
        coverage.no += len(scene) * (said is False)
        coverage.unsure += [item.id for item in scene if said is None]
        only_text = result.status == "ok" and not coverage.yes + coverage.no
        if only_text and coverage.checked >= min(PATIENCE, coverage.total):
            raise InputError(f"Answers are text such as {result.answer!r}, not yes or no. {ASK_YES_OR_NO}")
        hit = Hit(first.id, Path(first.images[0]), "yes" if said else "unsure", result, first.time)
        alike = (replace(hit, id=item.id, time=item.time, reused=first.time) for item in scene[1:])
        return [] if said is False else [hit, *alike]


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
