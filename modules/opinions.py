"""A question put to the quick VQA model, and to the slower VLM as well where the first is in doubt."""

from collections import defaultdict
from collections.abc import Callable

from visprog import VQA, BackendError, Context, Image, Query, canonical

Answers = dict[str, float]

_SURE = {
    "fast": 0.0,
    "normal": 0.25,
    "thorough": 1.0,
}  # an answer that leads the next by this much stands alone
_ALTERNATIVES = 3


def weighed_answers(image: Image, question: str, context: Context) -> Answers:
    """Short answers with their probabilities, best first."""
    query = Query(image, question)
    return _weighed(lambda model: model.answer([query], _ALTERNATIVES)[0], context)


def weighed_choice(image: Image, question: str, options: tuple[str, ...], context: Context) -> Answers:
    """The probability of each option, best first."""
    query = Query(image, question)
    return _weighed(lambda model: model.choose([query], options)[0], context)


def _weighed(ask: Callable[[VQA], Answers], context: Context) -> Answers:
    first = ask(context.vqa)
    if lead(first) >= _SURE[context.effort] or context.backend("vlm") == context.backend("vqa"):
        return first
    try:
        other = ask(context.vlm)
    except BackendError as error:  # offline before its first use, say; the first answer is still an answer
        context.note(f"The VQA model was in doubt, and the VLM could not be asked. {error}")
        return first
    context.note("The VQA model was in doubt, so the VLM was asked too.")
    return mean(first, other)


def lead(answers: Answers) -> float:
    """How much likelier the best answer is than the next."""
    best, second = [*sorted(answers.values(), reverse=True), 0.0, 0.0][:2]
    return best - second


def mean(first: Answers, other: Answers) -> Answers:
    """Best first. An answer of `other` that means the same as one of `first` ("two", "2") counts for it."""
    spelling = {canonical(answer): answer for answer in reversed(first)}
    total: Answers = defaultdict(float)
    for answer, probability in (*first.items(), *other.items()):
        total[answer if answer in first else spelling.get(canonical(answer), answer)] += probability / 2
    return dict(sorted(total.items(), key=lambda entry: -entry[1]))
