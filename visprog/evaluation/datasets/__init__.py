"""Reads a data set, and chooses the items that an evaluation runs."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...errors import InputError, choices_hint
from ...planner import Example, Library
from ...values import normalise
from ..mode import Mode
from .formats import FORMATS
from .items import Item, half_of, sample
from .source import Source

log = logging.getLogger("visprog")


def read_items(source: Source) -> list[Item]:
    if source.format not in FORMATS:
        raise InputError(f"There is no format '{source.format}'. {choices_hint(source.format, FORMATS)}")
    if not os.path.exists(source.path):
        raise InputError(f"{source.path} does not exist. Give the questions file or the data set's folder.")
    if source.images and not os.path.isdir(source.images):
        raise InputError(f"{source.images} is not a folder. --images takes the folder that holds the images.")
    if source.split and not os.path.isdir(source.path):
        raise InputError(f"--split chooses a file in a data set's folder, but {source.path} is a file.")
    if source.scenes and source.format != "clevr":
        raise InputError('--scenes is for the clevr format. In jsonl, give each item a "scene" file.')
    if source.categories and source.format != "coco":
        raise InputError("--category is for the coco format.")
    if source.question and "{}" not in source.question and source.format != "coco":
        raise InputError('--question needs {} where each item\'s own question goes, as in "Find {}".')
    items = half_of(FORMATS[source.format].read(source), source.half)
    if wording := source.question:
        items = [replace(item, question=wording.replace("{}", item.question)) for item in items]
    if not items:
        raise InputError(f"{source.path} holds no questions.")
    repeated, times = Counter(item.id for item in items).most_common(1)[0]
    if times > 1:
        raise InputError(f"In {source.path}, {times} items have the id '{repeated}'. Give each its own.")
    return items


def clevr_examples(source: Source, limit: int | None = None, seed: int = 0) -> list[Example]:
    """CLEVR's distinct questions as in-context examples; with `limit`, a seeded sample of them."""
    distinct = {item.question: item for item in read_items(source) if item.program}
    if not distinct:
        raise InputError(f"{source.path} has no programs. CLEVR's test split has none; use train or val.")
    items = sample(list(distinct.values()), limit, seed)
    return [Example(item.question, item.gold_program() or "") for item in items]


def select(items: Sequence[Item], mode: Mode, limit: int | None, seed: int) -> list[Item]:
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}.")
    if mode.plan_only:  # a group shares its sentence, and so its plan
        firsts = {(item.group or item.id, item.question): item for item in reversed(items)}
        items = list(firsts.values())[::-1]
    chosen = sample(items, limit, seed)
    if mode.gold_programs:
        _require([item for item in chosen if item.program is None], "gold program", "")
    if mode.true_scenes:
        _require([item for item in chosen if item.scene is None], "scene graph", " For CLEVR, give --scenes.")
    if not mode.plan_only:
        _check_images(chosen)
    return chosen


def without_taught(items: Sequence[Item], library: Library) -> tuple[list[Item], list[Item]]:
    """The items to run, and those left out because the user's examples give the planner their programs."""
    taught = _among(items, library.own)
    if len(taught) == len(items):
        raise InputError(
            "Every question to evaluate is among the examples given with --examples, so the planner would "
            "only copy them. Evaluate on other questions."
        )
    if taught:
        log.warning(
            'Left out %d of %d questions, which are among your --examples, such as %s: "%s"',
            *(len(taught), len(items), taught[0].id, taught[0].question),
        )
    ids = {item.id for item in taught}
    return [item for item in items if item.id not in ids], taught


def among_shipped(items: Sequence[Item], library: Library) -> list[Item]:
    """Common questions can match a shipped example by chance. They stay in, and the summary counts them."""
    shipped = [example for file in library.shipped.values() for example in file]
    return _among(items, [*shipped, *library.of_domain, *library.plugins])


def _among(items: Iterable[Item], examples: Iterable[Example]) -> list[Item]:
    questions = {normalise(example.question) for example in examples}
    return [item for item in items if normalise(item.question) in questions]


def _require(lacking: Sequence[Item], what: str, fix: str) -> None:
    if lacking:
        raise InputError(
            f"--oracle needs each item's {what}; {len(lacking):,} have none, such as {lacking[0].id}.{fix}"
        )


def _check_images(items: Sequence[Item]) -> None:
    paths = dict.fromkeys(path for item in items for path in item.images)
    missing = [path for path in paths if not os.path.isfile(path)]
    if len(missing) == len(paths):
        raise InputError(
            f"None of the images is there, such as {missing[0]}. Give their folder with --images, "
            "or measure the planner alone with --plan-only."
        )
    if missing:
        log.warning(
            "%d of %d images are missing, such as %s. Their questions count as wrong.",
            *(len(missing), len(paths), missing[0]),
        )
