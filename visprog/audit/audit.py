"""Drawing a sample, giving its truths, and the total that follows."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..batch import Folder, Stale, outdated
from ..errors import InputError
from ..storage import write_atomic
from .estimate import Checked, Estimate
from .interval import corrected_total, missable_share
from .ledger import FIRST_FORMAT, Design, Ledger
from .population import Population, columns_of, read_population
from .sample import Drawn, State
from .sheet import TRUTH, readings

SHEET, PAGE = "audit.csv", "audit.html"


class Audit:
    def __init__(self, folder: str | Path | Folder) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        self.sheet_path = self.folder.path / SHEET

    @property
    def started(self) -> bool:
        tables = self.folder.database.select("SELECT 1 FROM sqlite_master WHERE name = 'audit'")
        return bool(tables) or self.folder.file(FIRST_FORMAT).exists()

    def columns(self) -> list[str]:
        """If the answers are records, the names of which `draw` needs one."""
        return columns_of(self.folder)

    def refusal(self) -> str | None:
        """Why this folder has no total to audit, if it has none."""
        causes = []
        for column in [*self.columns(), None]:
            try:
                read_population(self.folder, column)
                return None
            except InputError as error:
                causes.append(str(error))
        return causes[0]

    def draw(self, size: int, *, seed: int | None = None, column: str | None = None) -> list[Drawn]:
        """Draw a sample, or extend it to `size`. `column` is the name to total in a record."""
        if size < 1:
            raise InputError(f"A sample needs at least one item, not {size}. 40 is a fair start.")
        with self.folder.transaction() as database:
            ledger = Ledger(database, self.folder.path)
            old = ledger.design
            if not old or seed not in (None, old.seed) or column not in (None, old.column):
                if old and self.sheet_path.exists():
                    raise InputError(
                        f"The audit of {self.folder.path} began with another --seed or --column. Leave them "
                        f"out, or move {SHEET} away to begin again."
                    )
                ledger.design, ledger.entries = Design(seed=seed or 0, column=column), {}
                ledger.save()
            with self._current(size) as state:
                return state.sample

    def sample(self) -> list[Drawn]:
        """In the order of drawing; empty before the first draw."""
        if not self.started:
            return []
        with self._current() as state:
            return state.sample

    def record(self, item_id: str, truth: str, *, seen: str | None = None) -> None:
        """Give one item's truth. Empty text takes it back.

        `seen` is the truth that the person was shown. If someone has given another since, this is refused.
        """
        with self._current() as state:
            if item_id not in state.drawn:
                raise InputError(f"The item {item_id!r:.200} is not in the sample, so it takes no truth.")
            entry, truth = state.entries[item_id], state.read(item_id, truth.strip(), None, "")
            if seen is not None and entry.truth not in (seen, truth):
                now = f"given as {entry.truth}" if entry.truth else "taken back"
                raise Stale(
                    f"The truth of {item_id} was meanwhile {now}, in another tab or in {SHEET}. "
                    f"Yours ({truth or 'none'}) was not saved. Give it again to replace that."
                )
            entry.replaced = sorted({*entry.replaced, entry.truth} - {truth})
            entry.truth = truth
            state.sheet.set(item_id, TRUTH, truth)

    def estimate(self) -> Estimate:
        """From the truths up to the first that is missing: skipped items are seldom the easy ones."""
        with self._current() as state:
            population, entries, sample = state.population, state.entries, state.sample
        scope = self._scope(population)
        used = list(itertools.takewhile(lambda each: each.truth, sample))
        if len(used) < min(2, len(state.order)):
            fix = f"Fill in the truth column of {self.sheet_path}, and save it as CSV."
            cause = f"{sample[len(used)].id} has no truth yet. {fix}" if sample[len(used) :] else None
            raise InputError(cause or "A range needs two truths or more. Draw a larger sample.")
        answers = [entries[name].value for name in state.order]
        weight = np.array([entries[name].weight for name in state.order])
        truths = {n: readings(each.truth, population.yes_no, ".")[0] for n, each in enumerate(used)}
        cut = state.place(state.order[min(len(used), len(answers) - 1)])  # of the first that is not used
        given = [value for value in answers if value is not None]
        errors = [None if (answer := answers[n]) is None else truth - answer for n, truth in truths.items()]
        return Estimate(
            *corrected_total(answers, cut * weight, truths, population.yes_no),
            model_total=sum(given),
            items=len(answers),
            checked=tuple(Checked(d.id, d.answer, d.truth, e) for d, e in zip(used, errors, strict=True)),
            missable=missable_share(weight, len(used), weight[len(used) :]),
            yes_no=population.yes_no,
            whole=all(value.is_integer() for value in (*given, *truths.values())),
            unsure=sum(member.status == "unsure" for member in population.members.values()),
            unanswered=len(answers) - len(given),
            seed=state.design.seed,
            even=state.design.even,
            question=population.question,
            counted=population.counted,
            kind=population.kind,
            scope=scope,
            notes=tuple(state.notes(len(used))),
        )

    def page(self, estimate: Estimate | None = None) -> str:
        return (estimate or self.estimate()).page(str(self.folder.spec.root or ""), self.folder.program or "")

    def write_page(self, estimate: Estimate) -> Path:
        write_atomic(self.folder.path / PAGE, self.page(estimate))
        return self.folder.path / PAGE

    @contextlib.contextmanager
    def _current(self, size: int = 0) -> Iterator[State]:
        """The audit, brought up to `size` and up to date with the folder and the sheet, and then saved."""
        with self.folder.transaction() as database:
            ledger = Ledger(database, self.folder.path)
            if not ledger.design:
                raise InputError(
                    f"No sample has been drawn. Run: visprog audit {self.folder.path} --sample 40"
                )
            population = read_population(self.folder, ledger.design.column)
            state = State(ledger.design, ledger.entries, population, self.sheet_path, size)
            yield state
            if state.sheet.changed:  # before the commit: after a crash, the sheet's truths are read again
                state.sheet.write(self.sheet_path)
            if ledger.save():
                self.folder.delete([PAGE])

    def _scope(self, population: Population) -> str:
        """Words that limit a total which may not be the whole input's. A changed input has no total."""
        behind = outdated(self.folder)
        if set(behind.gone) >= population.members.keys() and not behind.new:
            return f"as the {population.kind} were when the batch ran (they are no longer there)"
        differences = {"changed": behind.changed, "gone": behind.gone}
        if causes := [f"{len(ids):,} {how} ({min(ids)})" for how, ids in differences.items() if ids]:
            self.folder.delete([PAGE])
            raise InputError(
                f"The {population.kind} are no longer those that the batch answered: {', '.join(causes)}. "
                "Resume the batch, and audit it again. The truths of the unchanged ones are kept."
            )
        if not self.folder.finished:
            return "so far (the batch has not finished)"
        return f"so far (leaving out {len(behind.new):,} that the batch has not seen)" if behind.new else ""
