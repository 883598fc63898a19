"""Summing up a list, and picking one of several photos."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from visprog import (
    ALL_INPUTS,
    Context,
    Image,
    Images,
    Item,
    Items,
    Scalar,
    StepError,
    Uncertain,
    Unsure,
    canonical,
    module,
    to_text,
)

from .naming import contents


@module(replay=True, kind="summary", step="list the different values")
def distinct(items: Items) -> Items:
    """The different values in a list, the commonest first."""
    items = _spelt_alike(items)
    chances: dict[Scalar, float] = defaultdict(float)
    sizes: dict[int, float] = defaultdict(float)
    shown, right = tuple(value for value, _ in Counter(items.value).most_common()), 0.0
    for reading, p in items.readings():
        sizes[len(set(reading))] += p
        right += p * (set(reading) == set(shown))
        for value in dict.fromkeys(reading):
            chances[value] += p
    values = (*shown, *(value for value in chances if value not in shown))
    found = tuple(Item(Uncertain.of(v), None, min(chances[v], 1.0), v in shown) for v in values)
    return Items(shown, {shown: right}, found, items.description, sizes=Uncertain(len(shown), sizes))


@module(replay=True, kind="summary", step="take the most common value")
def most_common(items: Items) -> Uncertain[Scalar]:
    """The value that occurs most often in a list."""
    return _by_frequency(items, max)


@module(replay=True, kind="summary", step="take the least common value")
def least_common(items: Items) -> Uncertain[Scalar]:
    """The value that occurs least often in a list."""
    return _by_frequency(items, min)


@module(replay=True, kind="summary", step="count each value")
def tally(items: Items) -> dict[str, Uncertain[int]]:
    """How often each value occurs in a list, the commonest first."""
    items = _spelt_alike(items)

    def chances(value: Scalar) -> list[float]:
        judged = (item for item in items.candidates if item.value is not None)
        return [item.score * item.value.distribution.get(value, 0.0) for item in judged if item.value]

    counts = Counter(items.value).most_common()
    return {to_text(value): Uncertain.successes(chances(value), n) for value, n in counts}


@module(replay=True, kind="passing", step="take the other photo")
def other(image: Image, images: Images = ALL_INPUTS) -> Image:
    """The other of two photos."""
    rest = [each for each in images if each.slot != image.slot]
    if len(rest) != 1:
        raise StepError(f"other() needs two photos, not {len(images)}. Use picture(n) to say which.")
    return rest[0]


@module(replay=True, kind="passing", step="take the {n:th} photo")
def picture(n: int, images: Images = ALL_INPUTS) -> Image:
    """The n-th photo, counted from 1."""
    if not 1 <= n <= len(images):
        raise StepError(f"There is no photo {n}: the photos are numbered from 1 to {len(images)}.")
    return images[n - 1]


@module(replay=True, says="the photos have in common: {value}", step="list what is in every photo")
def in_common(images: Images = ALL_INPUTS, *, context: Context) -> Items:
    """The names of the things that are in every photo."""
    seen = [
        {item.value.value: item for item in contents(image, context=context) if item.value}
        for image in images
    ]
    shared = [[each[name] for each in seen] for name in seen[0] if all(name in each for each in seen)]
    return Items.gather(Item(min(sightings, key=lambda item: item.probability).value) for sightings in shared)


def _by_frequency(items: Items, extreme: Callable[..., int]) -> Uncertain[Scalar]:
    """A tie between texts is the answer. One between numbers or truth values leaves the run unsure."""
    items = _spelt_alike(items)
    if not items.value:
        raise Unsure(f"No {items.description} was found." if items.description else "The list is empty.")

    def winner(values: Sequence[Scalar]) -> Scalar:
        counts = Counter(values)
        tied = sorted((v for v, n in counts.items() if n == extreme(counts.values())), key=to_text)
        return tied[0] if len(tied) == 1 else f"a tie: {' and '.join(map(to_text, tied))}"

    answer = winner(items.value)
    if answer not in items.value and not isinstance(items.value[0], str):
        raise Unsure(f"There is {answer}.")
    chances: dict[Scalar, float] = defaultdict(float)
    for reading, p in items.readings():
        if reading:
            chances[winner(reading)] += p
    return Uncertain(answer, chances)


def _spelt_alike(items: Items) -> Items:
    """With one spelling for texts that mean the same, such as "Two" and "2"."""
    spellings: dict[str, Scalar] = {}

    def spell(value: Scalar) -> Scalar:
        return spellings.setdefault(canonical(to_text(value)), value)

    for value in items.value:
        spell(value)
    alike = (replace(item, value=item.value and item.value.map(spell)) for item in items.candidates)
    return Items.gather(alike, items.description, items.missed)
