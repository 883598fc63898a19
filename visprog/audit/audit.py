"""The sample of a batch's folder, and its truths.

The seed gives every id a place in one random order, and the sample is that order up to a cut. So a larger
sample extends a smaller one, and a photo that joins the folder later is as likely to be in it as any other.
"""

import contextlib
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock
from pydantic import BaseModel, ValidationError

from ..batch import Folder
from ..batch.output.folder import PROGRAM
from ..errors import InputError
from ..storage import read_text, write_atomic
from ..storage.files import write_error
from .estimate import Checked, Estimate
from .interval import corrected_total
from .population import Population, read_population
from .sheet import ANSWER, NOTE, TRUTH, Sheet, parse_truth, read_sheet

AUDIT_FORMAT = 1
SHEET, RECORD, PAGE = "audit.csv", "audit.json", "audit.html"
_UNFINISHED = "The batch has not finished, so this leaves out the photos that it has not reached. Resume it."
_FEW = 30


class _Record(BaseModel):
    format: int = AUDIT_FORMAT
    seed: int
    column: str | None = None
    cut: str = ""  # the place of the last item drawn
    drawn: dict[str, str] = {}  # each id, with the content that its truth is about

    def place(self, item_id: str) -> str:
        return hashlib.sha256(f"{self.seed} {item_id}".encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Drawn:
    id: str
    answer: str  # the model's own; empty if it gave none
    truth: str  # empty until it is given


@dataclass(frozen=True)
class _State:
    record: _Record
    population: Population
    sheet: Sheet

    @property
    def sample(self) -> list[Drawn]:
        members = self.population.members
        return [
            Drawn(name, members[name].answer, self.sheet.truth(name))
            for name in self.record.drawn
            if name in members
        ]


class Audit:
    def __init__(self, folder: str | Path | Folder) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        self.sheet_path = self.folder.path / SHEET

    @property
    def started(self) -> bool:
        return (self.folder.path / RECORD).exists()

    def draw(self, size: int, *, seed: int | None = None, column: str | None = None) -> list[Drawn]:
        """Draw a sample, or extend it to `size`. `column` is the name to total in a record."""
        if size < 1:
            raise InputError(f"A sample needs at least one item, not {size}. 40 is a fair start.")
        with self._locked():
            record = self._record() if self.started else _Record(seed=seed or 0, column=column)
            if seed not in (None, record.seed) or column not in (None, record.column):
                raise InputError(
                    f"The audit of {self.folder.path} began with another --seed or --column. Leave them out, "
                    f"or move {SHEET} and {RECORD} away to begin again."
                )
            return self._state(record, size).sample

    def sample(self) -> list[Drawn]:
        """In the order of drawing; empty before the first draw."""
        if not self.started:
            return []
        with self._locked():
            return self._state(self._record()).sample

    def record(self, item_id: str, truth: str) -> None:
        """Give one item's truth. Empty text takes it back."""
        with self._locked():
            state = self._state(self._record())
            if all(drawn.id != item_id for drawn in state.sample):
                raise InputError(
                    f"The item {item_id!r:.200} is not in the sample. Only drawn items take a truth."
                )
            if truth.strip():
                _value(Drawn(item_id, "", truth), state.population, "")
            state.sheet.set(item_id, TRUTH, truth.strip())
            state.sheet.write(self.sheet_path)

    def estimate(self) -> Estimate:
        """From the truths up to the first that is missing: skipped items are seldom the easy ones."""
        with self._locked():
            state = self._state(self._record())
        sample, population = state.sample, state.population
        members = population.members
        values = {
            each.id: _value(each, population, f" in {self.sheet_path}") for each in sample if each.truth
        }
        used = list(itertools.takewhile(lambda each: each.truth, sample))
        if len(used) < min(2, len(members)):
            fix = f"Fill in the truth column of {self.sheet_path}, and save it as CSV."
            cause = f"{sample[len(used)].id} has no truth yet. {fix}" if sample[len(used) :] else None
            raise InputError(cause or "An interval needs two truths or more. Draw more with --sample 40.")
        positions = {name: n for n, name in enumerate(members)}
        answers = [member.value for member in members.values()]
        truths = {positions[each.id]: values[each.id] for each in used}
        given = [value for value in answers if value is not None]
        errors = [None if (answer := answers[n]) is None else truth - answer for n, truth in truths.items()]
        unfinished = [_UNFINISHED] if self.folder.job["kept"].get("unfinished") else []
        return Estimate(
            *corrected_total(answers, truths, population.yes_no),
            model_total=sum(given),
            items=len(members),
            checked=tuple(Checked(d.id, d.answer, d.truth, e) for d, e in zip(used, errors, strict=True)),
            yes_no=population.yes_no,
            whole=all(value.is_integer() for value in (*given, *truths.values())),
            unsure=sum(member.status == "unsure" for member in members.values()),
            unanswered=len(answers) - len(given),
            seed=state.record.seed,
            question=" · ".join(filter(None, (population.question, state.record.column))) or None,
            notes=(*unfinished, *_notes(state, len(used))),
        )

    def write_page(self, estimate: Estimate) -> Path:
        program, path = self.folder.path / PROGRAM, self.folder.path / PAGE
        source = self.folder.job["description"].get("input folder", "")
        write_atomic(path, estimate.page(source, read_text(program).strip() if program.exists() else ""))
        return path

    def _record(self) -> _Record:
        path = self.folder.path / RECORD
        if not self.started:
            raise InputError(f"No sample has been drawn. Run: visprog audit {self.folder.path} --sample 40")
        try:
            record = _Record.model_validate_json(read_text(path, "audit record"))
        except ValidationError:
            raise InputError(
                f"{path} is damaged. Delete it and draw the same sample again; the truths in {SHEET} "
                "are kept."
            ) from None
        if record.format > AUDIT_FORMAT:
            raise InputError(
                f"{path} has format {record.format}; this visprog reads up to {AUDIT_FORMAT}. Upgrade it."
            )
        return record

    def _state(self, record: _Record, size: int = 0) -> _State:
        """Brings the sample up to `size`, and up to date with the folder, writing only what changed."""
        population, before = read_population(self.folder, record.column), record.model_copy(deep=True)
        order = sorted((record.place(name), name) for name in population.members)
        if size:
            record.cut = max(record.cut, order[:size][-1][0])
        names = [name for place, name in order if place <= record.cut]
        sheet, changed = read_sheet(self.sheet_path, {*names, *record.drawn}), False
        for name in names:
            member, content = population.members[name], record.drawn.get(name)
            if content and member.content and content != member.content and sheet.truth(name):
                earlier = sheet.rows[name].get(NOTE, "")
                sheet.set(
                    name,
                    NOTE,
                    f"{earlier} The truth was {sheet.truth(name)} before the photo changed.".strip(),
                )
                sheet.set(name, TRUTH, "")
            # Learning changes answers, and a spreadsheet only respells them.
            shown = sheet.rows.get(name, {}).get(ANSWER) or member.answer
            outdated = shown != member.answer and parse_truth(shown, population.yes_no) != member.value
            if name not in sheet.rows or outdated or content not in (None, member.content):
                sheet.set(name, ANSWER, member.answer)
                changed = True
        drawn = record.drawn | {name: population.members[name].content for name in names}
        record.drawn = {name: drawn[name] for name in sorted(drawn, key=record.place)}
        if changed:
            sheet.write(self.sheet_path)
        if record != before:
            write_atomic(self.folder.path / RECORD, record.model_dump_json(indent=1) + "\n")
        return _State(record, population, sheet)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        _ = self.folder.job  # before a lock is left in a folder that is not ours
        lock = filelock.FileLock(self.folder.path / ".audit.lock")
        try:
            lock.acquire()
        except OSError as error:
            raise write_error(self.folder.path, error) from error
        try:
            yield
        finally:
            lock.release()


def _value(drawn: Drawn, population: Population, where: str) -> float:
    value = parse_truth(drawn.truth, population.yes_no)
    answers = (member.value or 0 for member in population.members.values())
    if value is None or (value < 0 and all(answer >= 0 for answer in answers)):
        wanted = "yes or no" if population.yes_no else "a number" if value is None else "0 or more"
        raise InputError(f"The truth of {drawn.id}{where} is {drawn.truth!r:.80}. Give {wanted}.")
    return value


def _notes(state: _State, used: int) -> Iterator[str]:
    sample, members = state.sample, list(state.population.members.values())
    if waiting := [each.id for each in sample if not each.truth]:
        yield (
            f"Items of the sample with no truth yet: {len(waiting):,}, first {waiting[0]}. Only the {used:,} "
            "drawn before that one are used, since skipping items would bias the total."
        )
    if used < min(_FEW, len(members)):
        yield f"With fewer than {_FEW} truths the interval is rough. Draw more with --sample."
    if unanswered := sum(member.value is None for member in members):
        yield (
            f"Items that failed or have no answer: {unanswered:,}. They are estimated from the truths alone."
        )
    if unsure := sum(member.status == "unsure" and member.value is not None for member in members):
        yield f"Unsure answers: {unsure:,}. They are sampled and corrected like the others."
    if corrected := sum(member.corrected for member in members):
        yield (
            f"Items corrected by hand: {corrected:,}. They were not chosen at random, so count at the "
            "model's answers."
        )
    drawn = {each.id for each in sample}
    if others := [name for name in state.sheet.rows if name not in drawn and state.sheet.truth(name)]:
        yield (
            "Truths left out, for items that were not drawn or have left the folder: "
            f"{len(others):,}, first {others[0]}."
        )
