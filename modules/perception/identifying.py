"""What an object is called."""

from visprog import Context, Object, Query, Uncertain

from .crops import with_margin
from .judging import attribute_values, merged
from .opinions import weighed_answers
from .vocabulary import ANYTHING

_CANDIDATES = 5
_LABEL, _CROP = 0.2, 0.3  # the weights of two opinions; the whole picture's has the rest


def identify(item: Object, context: Context) -> Uncertain[str]:
    attributes = context.domain.attributes if context.domain else ()
    if noun := next((attribute.name for attribute in attributes if attribute.noun), None):
        return attribute_values([item], noun, context)[0]
    words = item.description.split()
    if context.scene or (ANYTHING.isdisjoint(words) and item.label not in ANYTHING):
        # Of "the red car or the blue car", the answer is not "car".
        own = len(words) < 4 and item.description.endswith(f" {item.label}")
        return Uncertain.of(item.description if own else item.label)
    (close,) = context.vqa.answer([Query(with_margin(item), "What is this?")], _CANDIDATES)
    labelled = {item.label: 1.0} if item.label not in ANYTHING else {}
    if len(words) < 4:  # nothing says where it is
        total = _LABEL + _CROP
        return merged(close, labelled, weights=(_CROP / total, _LABEL / total))
    question = f"What is {item.description.removeprefix('thing ')}?"
    overall = weighed_answers(item.image, question, context)
    context.note(f'The whole picture was asked too: "{question}"')
    # The more doubtful it is that this is the object meant, the less its own looks count.
    crop, label = _CROP * item.score, _LABEL * item.score
    return merged(overall, close, labelled, weights=(1 - crop - label, crop, label))
