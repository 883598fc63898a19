"""`visprog audit`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..audit import Audit
from ..errors import InputError
from .options import AsJson
from .terminal import log, show, show_json


def audit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that visprog batch wrote.")],
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Draw N items into audit.csv, or extend the sample to N.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For the first draw; 0 by default.")] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The name to total in a record.")] = None,
    as_json: AsJson = False,
) -> None:
    """Total a batch's answers, with a 95% interval from a sample that you check."""
    job = Audit(folder)
    if sample is not None:
        drawn = job.draw(sample, seed=seed, column=column)
        waiting = sum(not each.truth for each in drawn)
        if len(drawn) != sample:
            why = "The folder has no more items" if len(drawn) < sample else "A sample never shrinks"
            log.warning("%s, so this one has %s.", why, f"{len(drawn):,}")
        log.info(
            "Fill in the truth column (%s to go), save as CSV, and run: visprog audit %s",
            f"{waiting:,}",
            shlex.quote(str(folder)),
        )
        if as_json:
            show_json({"sheet": str(job.sheet_path), "sample": len(drawn), "waiting": waiting})
        else:
            show(job.sheet_path)
        return
    if seed is not None or column is not None:
        raise InputError("--seed and --column are for drawing. Add --sample N, or leave them out.")
    estimate = job.estimate()
    page = job.write_page(estimate)
    if as_json:
        show_json(estimate.to_json() | {"page": str(page)})
        return
    for note in estimate.notes:
        log.warning("%s", note)
    for line in filter(None, (f"{estimate.sentence}.", estimate.basis, estimate.blind_spot, page)):
        show(line)
