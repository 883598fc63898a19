"""A question put to the quick VQA model, and to the slower VLM as well when it is in doubt."""

import math
from collections import defaultdict
from collections.abc import Callable

from visprog import VQA, BackendError, Context, Image, Object, Query, Uncertain, canonical

from .crops import view_of
from .senses import Sense

Answers = dict[str, float]

_ALTERNATIVES = 3
# The VLM is asked too if the best answer is less probable than this (see benchmarks/opinions.py).
_SURE = {"fast": 0.0, "normal": 0.35, "thorough": math.inf}


def weighed_answers(image: Image, question: str, context: Context) -> Answers:
    """Short answers with their probabilities, best first."""
    query = Query(image, question)
    return _weighed(lambda model: model.answer([query], _ALTERNATIVES)[0], context)


@Sense
def weighed_choice(
    target: Image | Object, question: str, options: tuple[str, ...], context: Context
) -> Answers:
    """The probability of each option, best first."""
    query = Query(view_of(target), question)
    return _weighed(lambda model: model.choose([query], options)[0], context)


def _weighed(ask: Callable[[VQA], Answers], context: Context) -> Answers:
    first = ask(context.vqa)
    sure = max(first.values(), default=0.0) >= _SURE[context.effort]
    if sure or context.backend("vlm") == context.backend("vqa"):
        return first
    try:
        other = ask(context.vlm)
    except BackendError as error:  # offline before its first use, say; the first answer is still an answer
        context.note(f"The VLM could not be asked. {error}")
        return first
    context.note("The VLM was asked too.")
    return mean(first, other)


def mean(first: Answers, other: Answers) -> Answers:
    """Best first. An answer of `other` that means the same as one of `first` ("two", "2") counts for it."""
    spelling = {canonical(answer): answer for answer in reversed(first)}
    total: Answers = defaultdict(float)
    for answer, probability in (*first.items(), *other.items()):
        total[answer if answer in first else spelling.get(canonical(answer), answer)] += probability / 2
    return dict(sorted(total.items(), key=lambda entry: -entry[1]))


def merged(answers: Answers) -> Uncertain[str]:
    """Answers that mean the same ("2" and "two") count as one, under the likelier spelling."""
    spelling: dict[str, str] = {}
    total: Answers = defaultdict(float)
    for answer, p in answers.items():
        name = spelling.setdefault(canonical(answer), answer)
        total[name] = min(total[name] + p, 1.0)
    return Uncertain.best(total or {"": 0.0})
