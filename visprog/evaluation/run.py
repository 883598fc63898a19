"""One evaluation, from a data set's files to its output folder."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..batch import Folder, Row, Spec, describe_engine, open_job, run_items, write_gallery
from ..batch.engines import check_same
from ..batch.store.spec import refusal
from ..engine import Engine
from ..errors import InputError, VisprogError
from ..registry.sources import package_digest
from ..runtime import model_records
from ..storage import write_atomic
from .datasets import Source, among_shipped, read_items, select, without_taught
from .datasets.formats import FORMATS
from .datasets.items import Item, by_image
from .measures import Measures
from .mode import Mode
from .scoring import rule
from .summary.figures import Summary, summarise
from .summary.panels import summary_panels
from .summary.text import title
from .task import Evaluation

SUMMARY_FORMAT = 1
SUMMARY = "summary.json"
_PACKAGES = ("visprog", "visprog_modules", "visprog_prompts")


def evaluate(
    engine: Engine,
    source: Source,
    out: str | Path,
    mode: Mode | None = None,
    *,
    limit: int | None = None,
    seed: int = 0,
    measures: Measures | None = None,
    progress: bool = True,
) -> Summary:
    """Run what `out` does not hold yet, and write its summary, predictions and results browser."""
    mode, measures = mode or Mode(), measures or Measures()
    if source.format == "coco" and not source.question and mode.program is None:
        raise InputError('Say what to count, with --question "How many pills are there?" or --program FILE.')
    if mode.program is not None:
        engine.check(mode.program)
    everything = read_items(source)
    items = select(everything, mode, limit, seed)
    items, taught = without_taught(items, engine.library) if mode.plans else (items, [])
    measures.check(items, mode)
    task, settings = Evaluation(engine, mode, everything, seed), _settings(engine, mode)
    contents = _digest((item.id, item.question, item.answer) for item in everything)
    description = {"data set": f"{source.format} {contents}", "mode": mode.label, "seed": seed, **settings}
    description |= {} if mode.program is None else {"program": mode.program.strip()}
    folder = Folder(out)
    before = folder.spec if folder.exists else None
    if before and folder.begun:
        if before.kind != "eval":
            raise InputError(refusal(folder.path, "command", before.kind, "eval", "Run visprog batch"))
        description = check_same(folder, description, engine)
    with open_job(folder, before):
        _prepare_resume(folder, items, Spec(kind="eval", description=description))
        try:
            run_items(folder, [task.runnable(item) for item in by_image(items)], task, progress=progress)
        except (VisprogError, KeyboardInterrupt):
            with contextlib.suppress(VisprogError):  # the first fault is the one to report
                write_gallery(folder, f"{source.path.name}: unfinished, {mode.label}", [])
            raise
        by_id = {row["id"]: row for row in folder.rows()}
        rows = [by_id[item.id] for item in items]
        summary: Summary = {
            "format": SUMMARY_FORMAT,
            "label": mode.label,
            "mode": asdict(mode),
            "data": _data(source, len(everything)) | {"limit": limit, "seed": seed},
            **summarise(rows),
            "measures": {},
            "rule": "" if mode.plan_only else rule(items),
            "models": _models(engine, rows),
            "settings": settings,
            "left_out": [item.id for item in taught],
            "among_shipped_examples": [i.id for i in among_shipped(items, engine.library) if mode.plans],
            "ids": [item.id for item in items],
        }
        if not mode.plan_only:
            form, predictions = FORMATS[source.format], [(item, by_id[item.id]["answer"]) for item in items]
            # The official formats have no room for a label, so the file's name carries it.
            prefix = "oracle-" if mode.oracle else "control-" if mode.other_clues else ""
            write_atomic(
                folder.path / f"{prefix}{form.predictions_file}", form.format_predictions(predictions)
            )
        try:
            if not mode.plan_only:
                summary["measures"].update(measures.take(engine, folder, items, seed, progress))
        finally:  # a measure that fails or is interrupted must not cost the run its summary
            write_atomic(folder.path / SUMMARY, json.dumps(summary, indent=1) + "\n")
            write_gallery(folder, title(summary), list(summary_panels(summary)))
    return summary


def _settings(engine: Engine, mode: Mode) -> dict[str, Any]:
    """What the answers depend on, besides the data."""
    settings = describe_engine(engine, ["llm"]) if mode.plan_only else describe_engine(engine)
    own = engine.library.own if mode.plans else []
    return settings | {
        "set of examples": f"{len(own)} {_digest((e.question, e.program) for e in own)}" if own else None,
        "set of plug-ins": sorted(map(os.path.basename, engine.settings.plugins)),
    }


def _prepare_resume(folder: Folder, items: Sequence[Item], spec: Spec) -> None:
    ids, code = {item.id for item in items}, [*map(package_digest, _PACKAGES)]
    rows = list(folder.rows()) if folder.exists else []
    if any(row["id"] not in ids for row in rows):
        raise InputError(
            f"{folder.path} already holds a larger sample, of {len(rows):,} items. "
            "Give the same --limit or a larger one, or choose another --out."
        )
    # The others' images, or the extras that they need, may be there by now.
    usable = {row["id"] for row in rows if not (row.get("unusable") or row.get("unavailable"))}
    same_code = not usable or folder.database.fact("code") == code
    if not same_code and len(rows) < len(ids):
        raise InputError(
            f"Cannot resume {folder.path}: visprog's code has changed since it began, and one score must not "
            "mix two versions. Choose another --out."
        )
    folder.set_spec(spec)
    if same_code:
        folder.keep("code", code)
        for row in rows:
            if row["id"] not in usable:
                folder.remove(row["id"])


def _data(source: Source, size: int) -> dict[str, Any]:
    path = Path(os.path.abspath(source.path))
    name = path.name if path.is_dir() else f"{path.parent.name}/{path.name}"
    name += f" {source.split}" if source.split else ""
    name += f", {source.half} half" if source.half else ""
    given = {"format": source.format, "path": str(source.path), "split": source.split, "half": source.half}
    return {"name": name, **given, "size": size}


def _models(engine: Engine, rows: Sequence[Row]) -> dict[str, Any]:
    roles = list(dict.fromkeys(role for row in rows for role in row["roles"]))
    return {role: record.model_dump() for role, record in model_records(engine.models, roles).items()}


def _digest(records: Iterable[Sequence[str | None]]) -> str:
    digest = hashlib.sha256()
    for record in records:
        digest.update(json.dumps(record).encode())
    return digest.hexdigest()[:12]
