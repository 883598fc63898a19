"""Drawing a sample, giving its truths, and the total that follows."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ..batch import Folder, Stale, outdated
from ..errors import InputError
from ..storage import write_atomic
from .estimate import Estimate
from .population import Population, columns_of, read_population
from .sample import AUDIT_FORMAT, Drawn, Ledger, Sample, read_ledger
from .sheet import TRUTH

SHEET, PAGE = "audit.csv", "audit.html"


class Audit:
    def __init__(self, folder: str | Path | Folder) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        self.sheet_path = self.folder.path / SHEET

    @property
    def started(self) -> bool:
        return read_ledger(self.folder) is not None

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
        with self.folder.transaction():
            old = read_ledger(self.folder)
            if not old or seed not in (None, old.seed) or column not in (None, old.column):
                if old and self.sheet_path.exists():
                    raise InputError(
                        f"The audit of {self.folder.path} began with another --seed or --column. Leave them "
                        f"out, or move {SHEET} away to begin again."
                    )
                self._keep(Ledger(format=AUDIT_FORMAT, seed=seed or 0, column=column))
            with self._current(size) as sample:
                return sample.drawn

    def sample(self) -> list[Drawn]:
        """In the order of drawing; empty before the first draw."""
        if not self.started:
            return []
        with self._current() as sample:
            return sample.drawn

    def record(self, item_id: str, truth: str, *, seen: str | None = None) -> None:
        """Give one item's truth. Empty text takes it back.

        `seen` is the truth that the person was shown. If someone has given another since, this is refused.
        """
        with self._current() as sample:
            if item_id not in sample.ids:
                raise InputError(f"The item {item_id!r:.200} is not in the sample, so it takes no truth.")
            entry, truth = sample.entries[item_id], sample.read(item_id, truth.strip())
            if seen is not None and entry.truth not in (seen, truth):
                now = f"given as {entry.truth}" if entry.truth else "taken back"
                raise Stale(
                    f"The truth of {item_id} was meanwhile {now}, in another tab or in {SHEET}. "
                    f"Yours ({truth or 'none'}) was not saved. Give it again to replace that."
                )
            entry.replaced = sorted({*entry.replaced, entry.truth} - {truth})
            entry.truth = truth
            sample.sheet.set(item_id, TRUTH, truth)

    def estimate(self) -> Estimate:
        with self._current() as sample:
            pass
        return Estimate(sample, self._scope(sample.population))

    def write_page(self, estimate: Estimate) -> Path:
        write_atomic(self.folder.path / PAGE, estimate.page(self.folder.spec.root, self.folder.program))
        return self.folder.path / PAGE

    @contextlib.contextmanager
    def _current(self, size: int = 0) -> Iterator[Sample]:
        """The sample, which is saved after the block."""
        with self.folder.transaction():
            if not (ledger := read_ledger(self.folder)):
                raise InputError(f"No sample was drawn. Run: visprog audit {self.folder.path} --sample 40")
            sample = Sample(ledger, read_population(self.folder, ledger.column), self.sheet_path, size)
            yield sample
            if sample.sheet.changed:  # before the commit: after a crash, the sheet's truths are read again
                sample.sheet.write(self.sheet_path)
            self._keep(ledger)

    def _keep(self, ledger: Ledger) -> None:
        if (stored := ledger.model_dump(exclude_defaults=True)) != self.folder.database.fact("audit"):
            self.folder.keep("audit", stored)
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
