"""Asking about images and objects, and keeping the objects that fit."""

import re
from dataclasses import replace

from visprog import Absent, Context, Image, Object, Objects, Query, StepError, Uncertain, module

from . import perception
from .perception import attribute_values, worth_judging
from .perception.crops import view_of
from .perception.identifying import merged
from .perception.judging import WORTH_A_LOOK, answers_yes, best_described, option_chances
from .perception.presence import vqa_denies
from .perception.vocabulary import is_noun, tidy

_SUBJECT = re.compile(r"\s*(?:what|where|why|how)(?: \w+)? (?:is|are) the (\w+) \w+ing\b")
_ALTERNATIVES = 3
# Data sets write some questions with no question mark, and some as instructions.
_ASKING = re.compile(
    r"\?|^(what|which|who|whose|where|when|why|how|is|are|was|were|do|does|did|can|has|have"
    r"|answer|count|describe|find|give|identify|list|name|please|read|return|tell)\b",
    re.IGNORECASE,
)
_PROMINENCE = 0.25  # people more often mean a large object than a speck
_TEMPER = 0.5  # the models are far surer of their choice than they are right


@module(replay=True, kind="question")
def ask(target: Image | Object, question: str, context: Context) -> Uncertain[str]:
    """A short answer about an image or one object.

    When the subject of "What is the cat doing?" is plainly not there, the run says so, and is unsure.
    """
    if isinstance(target, Image):
        _require_subject(target, question, context)
    return merged(context.vqa.answer([Query(view_of(target), question)], _ALTERNATIVES)[0])


@module(planned=False, replay=True, kind="question")
def ask_directly(target: Image, question: str, context: Context) -> Uncertain[str]:
    """The VQA model's own answer, and no other model's: the baseline that programs are measured against.

    A statement gets a question mark, and must get yes or no.
    """
    if _ASKING.search(question):
        (answers,) = context.vqa.answer([Query(target, question)], _ALTERNATIVES)
    else:
        (answers,) = context.vqa.choose([Query(target, f"{question.rstrip('. ')}?")], ("yes", "no"))
    return Uncertain.best(answers or {"": 0.0})


@module(replay=True, kind="question")
def choose(target: Image | Object, question: str, options: list[str], context: Context) -> Uncertain[str]:
    """The option that answers the question best."""
    if not options:
        raise StepError('There is nothing to choose from. Give the options, as in ["open", "closed"].')
    names = tuple(dict.fromkeys(map(str, options)))
    return Uncertain.best(option_chances(target, question, names, context))


@module(replay=True, kind="attribute")
def query(attribute: str, target: Image | Object, context: Context) -> Uncertain[str]:
    """Its color, material, shape, size, kind or any other attribute.

    The VQA model is asked about its crop, and about the whole picture if words can single it out.
    """
    item = target if isinstance(target, Object) else Object(target, target.box, "picture")
    (result,) = attribute_values([item], attribute, context)
    context.observe(item, attribute, result.value, result.probability)
    return result


@module(name="filter", replay=True, kind="match")
def filter_(objects: Objects, phrase: str, context: Context) -> Objects:
    """Those that match a phrase."""
    objects = worth_judging(objects, context)
    return objects.judged(
        perception.matches(objects.candidates, phrase, context), f"{objects.description} that is {phrase}"
    )


@module(replay=True, kind="match")
def matches(target: Object, phrase: str, context: Context) -> Uncertain[bool]:
    """Whether the one object fits adjectives or a noun."""
    (fit,) = perception.matches([target], phrase, context, verify=True)
    return Uncertain.truth(fit)


@module(replay=True, kind="question")
def where(objects: Objects, question: str, context: Context) -> Objects:
    """Those for which the answer to a yes/no question is yes.

    The question is put to the VQA model on each object's own crop, with the others of the set greyed out.
    """
    return answers_yes(objects.plausible(WORTH_A_LOOK), question, context)


@module(replay=True, kind="extreme", says="{noun} that best fits {description!r}")
def pick(objects: Objects, description: str, context: Context) -> Objects:
    """The one that fits a free description best.

    The matcher ranks them, alone and in their surroundings, and the VQA model looks at the best few.
    """
    if not description.strip():
        raise StepError("The description is empty. Say what sets the object apart.")
    items = list(objects)
    if len(items) < 2:
        return objects
    fits = best_described(items, description, context) * objects.scores * objects.area**_PROMINENCE
    tempered = fits**_TEMPER
    shares = tempered / tempered.sum()
    best = int(shares.argmax())
    candidates = (replace(item, score=item.score * shares[n], kept=n == best) for n, item in enumerate(items))
    return Objects(objects.image, tuple(candidates), objects.description)


def _require_subject(image: Image, question: str, context: Context) -> None:
    """The VQA model names an activity for any animal, there or not. It and the detector must both miss it."""
    named = _SUBJECT.match(question.lower())
    if not named or not is_noun(subject := tidy(named[1]), context.detector.vocabulary() or ()):
        return
    if vqa_denies(subject, image, context) and not len(perception.search(subject, image, context)):
        raise Absent(f"No {subject} was found.")
