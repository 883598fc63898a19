"""Comparing objects by an attribute or by size. An anchor is never in its own result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from visprog import Context, Object, Objects, Uncertain, canonical, module

from .perception import attribute_values, worth_judging
from .perception.ranking import by_size

Verdict = tuple[bool, float]  # as `query` would have it, and its probability


@module(replay=True, kind="likeness")
def same(attribute: str, objects: Objects, anchor: Object, context: Context) -> Objects:
    """The others that share the anchor's attribute."""
    description = f"{objects.description} with the {attribute} of the {anchor.label}"
    return _against(attribute, objects, anchor, context, description, wanted=True)


@module(replay=True, video="together", says="of another {attribute} than {anchor}")
def different(attribute: str, objects: Objects, anchor: Object, context: Context) -> Objects:
    """The others that do not share the anchor's attribute."""
    description = f"{objects.description} of another {attribute} than the {anchor.label}"
    return _against(attribute, objects, anchor, context, description, wanted=False)


@module(replay=True, video="together", says="of {attribute:a} that no other has")
def unique(attribute: str, objects: Objects, context: Context) -> Objects:
    """Those whose value of the attribute no other has."""
    objects = worth_judging(objects, context)
    verdicts = ((not twinned, 1 - p) for twinned, p in _twinned(attribute, objects, context))
    return _decided(objects, verdicts, f"{objects.description} with a {attribute} of its own")


@module(replay=True, video="together", says="of {attribute:a} that another has too")
def shared(attribute: str, objects: Objects, context: Context) -> Objects:
    """Those whose value of the attribute another has too."""
    objects = worth_judging(objects, context)
    description = f"{objects.description} with the {attribute} of another"
    return _decided(objects, _twinned(attribute, objects, context), description)


@module(replay=True, video="together", says="larger than")
def larger(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those larger than the anchor.

    The size attribute of a domain or a scene graph decides, and otherwise the pixels covered.
    """
    before = by_size([anchor, *objects.candidates], context, level=True)
    chances = (0.0 if item.is_same(anchor) else before(item, anchor) for item in objects.candidates)
    return objects.judged(chances, f"{objects.description} larger than the {anchor.label}")


@module(replay=True, video="together", says="smaller than")
def smaller(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those smaller than the anchor."""
    before = by_size([anchor, *objects.candidates], context, level=True)
    chances = (0.0 if item.is_same(anchor) else before(anchor, item) for item in objects.candidates)
    return objects.judged(chances, f"{objects.description} smaller than the {anchor.label}")


def _against(
    attribute: str, objects: Objects, anchor: Object, context: Context, description: str, wanted: bool
) -> Objects:
    objects = worth_judging(objects, context)
    own, *values = _values(attribute, [anchor, *objects.candidates], context)
    verdicts = []
    for item, value in zip(objects.candidates, values, strict=True):
        equal, p = _equal(own, value)
        verdicts.append((False, 0.0) if item.is_same(anchor) else (equal == wanted, p if wanted else 1 - p))
    return _decided(objects, verdicts, description)


def _twinned(attribute: str, objects: Objects, context: Context) -> list[Verdict]:
    """For each candidate, whether another of the set has its value."""
    items = objects.candidates
    values = _values(attribute, items, context)
    verdicts = []
    for item, value in zip(items, values, strict=True):
        others = [(o, *_equal(value, own)) for o, own in zip(items, values, strict=True) if o is not item]
        alone = math.prod(1 - other.score * p for other, _, p in others)
        verdicts.append((any(other.kept and equal for other, equal, _ in others), 1 - alone))
    return verdicts


def _values(attribute: str, items: Sequence[Object], context: Context) -> list[Uncertain[str]]:
    values = attribute_values(items, attribute, context)
    for item, value in zip(items, values, strict=True):
        context.observe(item, attribute, value.value, value.probability)
    return [value.map(canonical) for value in values]


def _equal(first: Uncertain[str], second: Uncertain[str]) -> Verdict:
    """Only the listed answers are compared, so each side is first scaled to a total of 1."""
    both = sum(p * second.distribution.get(outcome, 0.0) for outcome, p in first.distribution.items())
    total = sum(first.distribution.values()) * sum(second.distribution.values())
    return first.value == second.value, min(both / total, 1.0) if total else 0.0


def _decided(objects: Objects, verdicts: Iterable[Verdict], description: str) -> Objects:
    items = (
        replace(item, score=item.score * p, kept=item.kept and holds)
        for item, (holds, p) in zip(objects.candidates, verdicts, strict=True)
    )
    return replace(objects.with_candidates(items, description), missed=objects.missed / 2)
