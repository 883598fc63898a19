"""Whether a picture holds a thing at all. The look is weighed first, and a doubt goes to dearer judges."""

from collections.abc import Callable
from typing import NamedTuple

from visprog import Context, Image, Object, Objects, Query, logit, sigmoid

from .boxes import Proposals
from .crops import logits, squared
from .judging import chances_of_yes
from .vocabulary import indefinite
from .weighing import Evidence, weigh

_EXPECTED = 1.5  # in log odds: a miss would leak, so an edit that hides goes by fainter signs
_PLAIN_NO = 0.1


def matcher_opinion(best: Object, context: Context) -> float:
    """How much better the best box's crop fits its name than any object's does."""
    (scores,) = logits([squared(best, 1.3)], [best.label, "object"], context)
    return float(scores[0] - scores[1])


def vqa_opinion(best: Object, context: Context) -> float:
    return float(logit(chance_asked(best.label, best.image, context)))


class Judge(NamedTuple):
    name: str
    table: str  # of the weights for its opinion
    opinion: Callable[[Object, Context], float]
    doubtful: tuple[float, float]  # at normal effort, it is asked when the probability is between these


JUDGES = (
    Judge("matcher", "matched", matcher_opinion, (0.2, 0.95)),
    Judge("VQA model", "verified", vqa_opinion, (0.3, 0.85)),
)


def chance_seen(own: Proposals, overlooked: Objects | None, context: Context) -> float:
    """By the look alone. `overlooked` has a closed-set detector's candidates, if it knows the phrase."""
    if not own.items:
        return 0.0
    model = context.backend("open_detector")
    chance = float(weigh("presence", own.presence(), model))
    if overlooked is not None:
        chance = float(weigh("overlooked", overlooked_evidence(chance, overlooked), model))
    return float(sigmoid(logit(chance) + _EXPECTED)) if context.hiding else chance


def overlooked_evidence(chance: float, candidates: Objects) -> Evidence:
    best = max([0.01, *(item.score for item in candidates.candidates)])
    return {"seen": logit(chance), "detector": logit(best)}


def verified(chance: float, own: Proposals, context: Context) -> float:
    """After each judge that it was still doubtful enough for. In an edit that hides, none can lower it."""
    verdicts = {"open detector": chance}
    for judge in JUDGES if own.items and context.effort != "fast" else ():
        low, high = judge.doubtful if context.effort == "normal" else (0.01, 0.99)
        if low < chance < high:
            evidence = {"seen": float(logit(chance)), "opinion": judge.opinion(own.items[0], context)}
            weighed = float(weigh(judge.table, evidence, context.backend("open_detector")))
            chance = verdicts[f"with the {judge.name}"] = max(chance, weighed) if context.hiding else weighed
    if len(verdicts) > 1:
        title = f"Is there {indefinite(own.items[0].label)}?"
        context.tabulate(title, [{who: round(p, 2) for who, p in verdicts.items()}])
    return chance


def vqa_denies(phrase: str, image: Image, context: Context) -> bool:
    return chance_asked(phrase, image, context) < _PLAIN_NO


def chance_asked(phrase: str, image: Image, context: Context) -> float:
    return float(chances_of_yes([Query(image, f"Is there {indefinite(phrase)} in the picture?")], context)[0])
