"""Summing up a list, and picking one of several photos."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from visprog import (
    ALL_INPUTS,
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


def _by_frequency(items: Items, extreme: Callable[..., int]) -> Uncertain[Scalar]:
    """Values that tie share the probability, and the first of them is the answer."""
    items = _spelt_alike(items)
    if not items.value:
        raise Unsure(f"No {items.description} was found." if items.description else "The list is empty.")

    def winners(values: Sequence[Scalar]) -> list[Scalar]:
        counts = Counter(values)
        best = extreme(counts.values(), default=0)
        return [value for value, n in counts.items() if n == best]

    chances: dict[Scalar, float] = defaultdict(float)
    for reading, p in items.readings():
        tied = winners(reading)
        for value in tied:
            chances[value] += p / len(tied)
    return Uncertain(max(winners(items.value), key=lambda value: chances[value]), chances)


def _spelt_alike(items: Items) -> Items:
    """With one spelling for texts that mean the same, such as "Two" and "2"."""
    spellings: dict[str, Scalar] = {}

    def spell(value: Scalar) -> Scalar:
        return spellings.setdefault(canonical(to_text(value)), value)

    for value in items.value:
        spell(value)
    alike = (replace(item, value=item.value and item.value.map(spell)) for item in items.candidates)
    return Items.gather(alike, items.description, items.missed)
