"""Finding what a closed-set detector has no class for: proposals, judged by the matcher."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import Context, Image, Object, Objects, Query, canonical, plural

from .calibration import Likeness, fitted
from .crops import squared
from .matching import logit, logits, sigmoid, softmax
from .proposals import proposals, regions
from .tiles import swept
from .vocabulary import contrasts_for, indefinite

_CROP_WEIGHT, _PRESENCE_WEIGHT, _FIRST_BIAS, _OTHER_BIAS = 0.6, 0.8, -1.0, -0.5
_NESTED, _WHOLE = 0.7, 0.9
_PLAUSIBLE = -3.0  # in log odds: the phrase has about 200 rivals
_SIZE_RANGE = 8.0  # how many times larger or smaller than the surest instance another is expected to be
_MOST_ALIKE = {"fast": 0, "normal": 64, "thorough": 256}
_EXEMPLARS = 3
_MISSED = 0.1
_SURELY_MORE = 0.9
_COUNTS = 8  # how many of the VQA model's answers to "how many" are weighed


def find_by_matching(phrase: str, image: Image, context: Context, least: float = 0.01) -> Objects:
    """A region matches when the phrase fits it better than everyday alternatives do.

    The nearest thing to an absent object often passes that test, so the VQA model is also asked whether
    the image holds one at all. If it is less sure than `least`, nothing is searched. That vouches for the
    surest instance, and its count for the next ones. In a crowd, which it cannot count, others of that size
    and look need less evidence of their own.
    """
    presence = chance_present(phrase, image, context)
    context.tabulate(
        "Is it there at all?",
        [{"question": presence_question(phrase), "probability of yes": round(presence, 3)}],
    )
    items, fits = best_matches(proposals(image, context), phrase, context) if presence >= least else ([], [])
    if not items:
        return Objects(image, (), phrase, presence / 2)
    vouched = _PRESENCE_WEIGHT * float(np.clip(logit(presence), -5, 5))
    surest = float(sigmoid(_CROP_WEIGHT * fits[0] + vouched + _FIRST_BIAS))
    first, fit = replace(items[0], label=phrase, score=surest, kept=surest > 0.5), fitted(Likeness, context)
    exemplars, crowd = exemplars_of(items, fits), is_crowd(items, fits)
    at_least = (
        _chances_of_at_least(len(items) + 1, phrase, image, context) if first.kept and not crowd else None
    )

    def look(view: Image) -> list[Object]:
        others = items if view is image else []
        if first.kept and len(exemplars) > 1:  # one of a kind is not worth a search for more
            others = [*others, *of_a_size(first, view, others, context)]
        others, own = best_matches(others, phrase, context)
        evidence = _CROP_WEIGHT * np.array(own) + _OTHER_BIAS
        if crowd:
            alike = fit.bias + fit.slope * np.array(own) + fit.alike * likeness(others, exemplars, context)
            evidence = np.where([same_size(item, first) for item in others], alike, evidence)
        elif view is image and at_least is not None:
            evidence += _PRESENCE_WEIGHT * logit(at_least.take(range(len(others)), mode="clip"))
        chances = sigmoid(evidence + min(vouched, 0))
        return [
            first
            if item.id == first.id
            else replace(item, label=phrase, score=min(p, surest), kept=first.kept and p > 0.5)
            for item, p in zip(others, chances, strict=True)
        ]

    sweep = swept(image, look, context)
    kept = sum(item.kept for item in sweep.items)
    more = presence if not kept else 0.0 if at_least is None else float(at_least.take(kept, mode="clip"))
    short = bool(kept) and more > _SURELY_MORE
    if short:
        context.note(f"The VQA model counts more {plural(phrase)} than were found.")
    return Objects(
        image, tuple(sweep.items), phrase, max(more / 2, _MISSED), incomplete=sweep.incomplete or short
    )


def presence_question(phrase: str) -> str:
    return f"Is there {indefinite(phrase)} in the picture?"


def chance_present(phrase: str, image: Image, context: Context) -> float:
    return context.vqa.choose([Query(image, presence_question(phrase))], ("yes", "no"))[0]["yes"]


def _chances_of_at_least(most: int, phrase: str, image: Image, context: Context) -> np.ndarray:
    """By the VQA model, that there are at least 1, 2, ... `most`, given that there is one."""
    (answers,) = context.vqa.answer([Query(image, f"How many {plural(phrase)} are there?")], _COUNTS)
    counts = [(int(n), p) for answer, p in answers.items() if (n := canonical(answer)).isdecimal()]
    weights = np.array([sum(p for n, p in counts if n >= least) for least in range(1, most + 1)])
    return (weights + 0.02) / (weights[0] + 0.04)


def best_matches(items: Sequence[Object], phrase: str, context: Context) -> tuple[list[Object], list[float]]:
    """Best first and none within another, with the log odds that the phrase fits each.

    A tray of pills fits "pill" as well as any pill does, so what holds several matches is no match itself.
    """
    crops = [squared(item) for item in items]
    fits = logit(softmax(logits(crops, [phrase, *contrasts_for(phrase)], context))[:, 0])
    order = [int(n) for n in np.argsort(-fits)]

    def is_group(n: int) -> bool:
        if items[n].box.area > _WHOLE * items[n].image.box.area:  # it fits whatever the picture is of
            return any(fits[m] > _PLAUSIBLE and items[m].box.area < items[n].box.area / 4 for m in order)
        inner = [
            items[m]
            for m in order
            if fits[m] > max(_PLAUSIBLE, min(fits[n], 3.0) - 4)
            and items[m].box.area < items[n].box.area / 4
            and items[m].box.share_inside(items[n].box) > _NESTED
        ]
        return any(not (other.box & inner[0].box).area for other in inner[1:])

    chosen: list[int] = []
    for n in order:
        if not is_group(n) and not any(nested(items[n], items[m]) for m in chosen):
            chosen.append(n)
    return [items[n] for n in chosen], [float(fits[n]) for n in chosen]


def is_crowd(items: Sequence[Object], fits: Sequence[float]) -> bool:
    """Whether several of one size match on their own evidence, which makes more of that size likely."""
    sure = (item for item, fit in zip(items, fits, strict=True) if _CROP_WEIGHT * fit + _OTHER_BIAS > 0)
    return sum(same_size(item, items[0]) for item in sure) >= _EXEMPLARS


def exemplars_of(items: Sequence[Object], fits: Sequence[float]) -> list[Object]:
    """The surest instance, and the next few that are plausible and of about its size."""
    pairs = zip(items[1:], fits[1:], strict=True)
    return [items[0], *(item for item, fit in pairs if fit > _PLAUSIBLE and same_size(item, items[0]))][
        :_EXEMPLARS
    ]


def of_a_size(exemplar: Object, view: Image, known: Sequence[Object], context: Context) -> list[Object]:
    """More of the segmenter's regions, those nearest to the exemplar in size first."""
    fresh = [
        item
        for item in regions(view, context)
        if same_size(item, exemplar) and not any(item.is_same(other) for other in known)
    ]
    fresh.sort(key=lambda item: abs(np.log(item.box.area / exemplar.box.area)))
    return fresh[: _MOST_ALIKE[context.effort]]


def likeness(items: Sequence[Object], exemplars: Sequence[Object], context: Context) -> np.ndarray:
    """How like the surest instances each one looks, itself aside. About 0 for a doubtful likeness."""
    vectors = np.array(context.matcher.embed_images([squared(item) for item in (*items, *exemplars)]))
    cosines = vectors[: len(items)] @ vectors[len(items) :].T
    others = np.array([[not item.is_same(one) for one in exemplars] for item in items]).reshape(cosines.shape)
    return 10 * (np.max(cosines, axis=1, where=others, initial=0.0) - 0.8)


def same_size(item: Object, exemplar: Object) -> bool:
    return 1 / _SIZE_RANGE < item.box.area / exemplar.box.area < _SIZE_RANGE


def nested(item: Object, other: Object) -> bool:
    return max(item.box.share_inside(other.box), other.box.share_inside(item.box)) > _NESTED
