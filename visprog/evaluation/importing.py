"""CLEVR's questions and programs as in-context examples."""

from ..errors import InputError
from ..planner import Example
from .datasets import Source, read_items
from .datasets.items import sample


def clevr_examples(source: Source, limit: int | None = None, seed: int = 0) -> list[Example]:
    """Each distinct question once; with `limit`, a seeded sample of them."""
    distinct = {item.question: item for item in read_items(source) if item.program}
    if not distinct:
        raise InputError(f"{source.path} has no programs. CLEVR's test split has none; use train or val.")
    items = sample(list(distinct.values()), limit, seed)
    return [Example(item.question, item.gold_program() or "") for item in items]
