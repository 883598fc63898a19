"""Finding what a closed-set detector has no class for: proposals, judged by the matcher."""

from dataclasses import replace

import numpy as np

from visprog import Context, Image, Object, Query, with_article

from .crops import squared
from .matching import logit, logits, sigmoid, softmax
from .proposals import proposals
from .vocabulary import contrasts_for

_CROP_WEIGHT, _PRESENCE_WEIGHT = 0.6, 0.8
_FIRST_BIAS, _OTHER_BIAS = -1.0, -0.5
_NESTED = 0.7


def find_by_matching(phrase: str, image: Image, context: Context, least: float = 0.01) -> list[Object]:
    """A region matches when the phrase fits it better than everyday alternatives do.

    The nearest thing to an absent object often passes that test, so the VQA model is also asked whether
    the image holds one at all. If it is less sure than `least`, nothing is searched.
    """
    question = f"Is there {with_article(phrase)} in the picture?"
    (presence,) = context.vqa.choose([Query(image, question)], ("yes", "no"))
    context.tabulate(
        "Is it there at all?", [{"question": question, "probability of yes": round(presence["yes"], 3)}]
    )
    if presence["yes"] < least:
        return []
    items = proposals(image, context)
    fits = softmax(logits([squared(item) for item in items], [phrase, *contrasts_for(phrase)], context))[:, 0]
    vouched = _PRESENCE_WEIGHT * float(np.clip(logit(presence["yes"]), -5, 5))
    found: list[Object] = []
    for position in np.argsort(-fits):
        item = items[position]
        if not any(max(item.box.share_inside(o.box), o.box.share_inside(item.box)) > _NESTED for o in found):
            # The VQA model vouches for one object, so the others need evidence of their own.
            support = min(vouched, 0) + _OTHER_BIAS if found else vouched + _FIRST_BIAS
            p = float(sigmoid(_CROP_WEIGHT * logit(fits[position]) + support))
            p = min(p, found[0].score) if found else p
            found.append(replace(item, label=phrase, score=p, kept=p > 0.5))
    return found
