"""Naming objects, and matching them with names."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import INPUT, Context, Image, Item, Items, Object, Objects, StepError, Uncertain, module, softmax

from .perception import search
from .perception.crops import logits, squared
from .perception.identifying import identify
from .perception.vocabulary import rival_values, same_meaning, tidy

_DETECTOR_EVIDENCE = 4.0  # added to the matcher's logit for the name that an object was found under


@module(name="name", replay=True, cache=False, kind="attribute", says="name")
def name_(target: Image | Object, context: Context) -> Uncertain[str]:
    """What an object is called, or an image's file name.

    An object that was sought by name keeps it. In a domain the name is the value of the noun attribute. Any
    other is named by the VQA model, from its crop and from its place in the picture.
    """
    if isinstance(target, Image):
        return Uncertain.of(target.name)
    result = identify(target, context)
    context.observe(target, "name", result.value, result.probability)
    return result


@module(replay=True, says="{image} holds {value:a}", step="list what is in {image}")
def contents(image: Image = INPUT, *, context: Context) -> Items:
    """The names of the things in it, the most prominent first."""
    kinds: dict[str, list[Object]] = {}
    for item in sorted(search("thing", image, context), key=lambda item: -item.score * math.sqrt(item.area)):
        kinds.setdefault(item.label, []).append(item)
    surest = {kind: max(items, key=lambda item: item.score) for kind, items in kinds.items()}
    return Items.gather([Item(Uncertain(kind, {kind: item.score}), item) for kind, item in surest.items()])


@module(replay=True, kind="naming", step="name {objects} from a list")
def label(objects: Objects, names: list[str], context: Context) -> Objects:
    """Each with its best name.

    The matcher chooses, and the class that the detector gave an object counts as evidence. An object that
    fits its own class far better than any of the names is labelled "none of these", unless there is only
    one name.
    """
    names = _usable(names)
    items = []
    for item, fit in zip(objects, _fits(list(objects), names, context), strict=True):
        own = logits([squared(item)], [item.label], context)[0, 0] - _DETECTOR_EVIDENCE
        chances = fit if fit.max() >= own or len(names) == 1 else np.append(fit, own)
        items.append(_named(item, [*names, "none of these"], chances, context))
    return objects.with_candidates(items)


def best_of_each(objects: Objects, names: Sequence[str], context: Context) -> Objects:
    """As `label`, but each name keeps only the object that fits it best."""
    names = _usable(names)
    fits = _fits(list(objects), names, context)
    winners: dict[int, int] = {}
    for row in np.argsort(-fits.max(1), kind="stable"):
        winners.setdefault(int(fits[row].argmax()), int(row))
    return objects.with_candidates(
        _named(objects[row], names, fits[row], context) for row in winners.values()
    )


def selected(objects: Objects, queries: Sequence[str], context: Context) -> Objects:
    """For each query, the objects with that label, or else the one that fits it best."""
    queries = _usable(queries)
    chosen: dict[str, Object] = {}
    for query in queries if len(objects) else ():
        items = labelled(objects, query)
        if not items:
            shares = softmax(_fits(list(objects), [query], context)[:, 0])
            best = objects[int(shares.argmax())]
            items = [replace(best, score=best.score * shares.max())]
            context.note(f"Nothing is labelled '{query}', so the best match ({best.label}) was taken.")
        chosen = {item.id: item for item in items} | chosen
    return objects.with_candidates(chosen.values(), " or ".join(queries))


def labelled(objects: Objects, name: str) -> list[Object]:
    """Those with exactly that label, or else with a word for the same thing."""
    exact = [item for item in objects if tidy(item.label) == tidy(name)]
    return exact or [item for item in objects if tidy(item.label) in same_meaning(tidy(name))]


def _usable(names: Sequence[object]) -> list[str]:
    usable = list(dict.fromkeys(filter(None, (str(name).strip() for name in names))))
    if not usable:
        raise StepError("There are no names to choose from. Give at least one.")
    return usable


def _fits(items: Sequence[Object], names: Sequence[str], context: Context) -> np.ndarray:
    """A logit for each object (row) and name (column)."""
    fits = np.zeros((len(items), len(names)))
    for kind in dict.fromkeys(item.label for item in items):
        rows = [row for row, item in enumerate(items) if item.label == kind]
        # "Red" says little to the matcher; "red car" says much more.
        phrases = [f"{name} {kind}" if rival_values(name.lower()) else name for name in names]
        agrees = np.array([tidy(name) in same_meaning(tidy(kind)) for name in names])
        fits[rows] = logits([squared(items[row]) for row in rows], phrases, context)
        fits[rows] += _DETECTOR_EVIDENCE * agrees
    return fits


def _named(item: Object, names: Sequence[str], fit: np.ndarray, context: Context) -> Object:
    name, probability = names[int(fit.argmax())], float(softmax(fit).max())
    context.observe(item, "name", name, probability)
    return replace(item, label=name, description=name, score=item.score * probability)
