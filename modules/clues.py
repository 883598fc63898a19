"""The clue bottleneck (dCluB): the answer is chosen from a few stated clues, never from the image."""

import functools
import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from visprog import (
    BackendError,
    Context,
    Image,
    Prompt,
    Query,
    StepError,
    Turn,
    Uncertain,
    canonical,
    module,
    plural,
    singular,
)

from .captions import describe

_MOST_CANDIDATES = 20
_FEWEST_CLUES, _MOST_CLUES = 2, 3
_SPARE_ANSWERS = 4  # asked for beyond `top`, as some are only variants of a likelier one
_TRUTHS = ("no", "yes")
# Asked when the LLM gives too few usable sub-questions.
_GENERAL = ("What can be seen in the picture?", "What is the weather like?", "What is the place like?")


@module(planned=False, step="collect the likeliest answers")
def candidates(image: Image, question: str, top: int = 2, *, context: Context) -> list[str]:
    """The VQA model's likeliest answers, in alphabetical order so that their ranks stay hidden."""
    if not 1 <= top <= _MOST_CANDIDATES:
        raise StepError(f"top must be from 1 to {_MOST_CANDIDATES}, not {top}.")
    (answers,) = context.vqa.answer([Query(image, question)], top + _SPARE_ANSWERS)
    if top == len(_TRUTHS) and canonical(next(iter(answers), "")) in _TRUTHS:
        return list(_TRUTHS)
    distinct: list[str] = []
    for answer in answers:
        if not any(_is_variant(answer, other) or _is_variant(other, answer) for other in distinct):
            distinct.append(answer)
    return sorted(distinct[:top])


def _is_variant(answer: str, other: str) -> bool:
    """Such as "ski" of "skiing", or "dogs" of "brown dog". No clue could tell them apart."""
    words = [singular(word) for word in canonical(other).split()]
    stems = (singular(word).removesuffix("ing") or word for word in canonical(answer).split())
    return all(any(w.startswith(s) if s[2:].isalpha() else w == s for w in words) for s in stems)


@module(planned=False, step="gather visual clues")
def clues(image: Image, question: str, context: Context) -> list[str]:
    """Short statements of what is visible: a description, and the answers to the LLM's sub-questions."""
    reply = _complete("questions", question, context, _data()["questions"]["grammar"])
    written = (part.lstrip("-*0123456789.) ") for part in re.findall(r"[^?\n]+\?", reply))
    texts = [text for text in dict.fromkeys(written) if not _repeats(text, question)][:_MOST_CLUES]
    if len(texts) < _FEWEST_CLUES:
        context.note("The LLM asked too few usable sub-questions, so a general one was added.")
        texts += [text for text in _GENERAL if text not in texts and not _repeats(text, question)]
        del texts[_FEWEST_CLUES:]
    answers = [next(iter(said), "") for said in context.vqa.answer([Query(image, text) for text in texts])]
    statements = [_statement(text, answer, context) for text, answer in zip(texts, answers, strict=True)]
    rows = zip(texts, answers, statements, strict=True)
    context.tabulate("Clues", [{"sub-question": q, "answer": a, "clue": clue} for q, a, clue in rows])
    if context.effort == "fast":
        return statements
    try:
        return [describe(image, context).value, *statements]
    except BackendError as error:  # a plug-in's VQA model may be unable to write
        context.note(f"The clues lack a description of the picture. {error}")
        return statements


@module(
    planned=False,
    says="these clues best support the answer {value!r}: {clues:clauses}",
    step="choose the answer that the clues support best",
)
def judge(question: str, candidates: list[str], clues: list[str], context: Context) -> Uncertain[str]:
    """The candidate whose statement the clues support best. It sees no image and no VQA score."""
    options = sorted(set(map(str, candidates)))
    if not options or not clues:
        raise StepError("judge() needs at least one candidate and one clue.")
    statements = [_statement(question, option, context) for option in options]
    evidence = " ".join(map(str, clues))
    scores = context.entailment.entail([(evidence, statement) for statement in statements])
    rows = zip(options, statements, scores, strict=True)
    context.tabulate(
        "Scores", [{"candidate": o, "statement": s, "entailment": round(p, 4)} for o, s, p in rows]
    )
    # What the clues leave open is shared evenly, so clues that support no candidate give even odds.
    shares = [(score + max(1 - sum(scores), 0) / len(options)) / max(sum(scores), 1) for score in scores]
    return Uncertain.best(dict(zip(options, shares, strict=True)))


@functools.cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("clues.toml").read_text(encoding="utf-8"))


def _complete(task: str, question: str, context: Context, grammar: str) -> str:
    data = _data()[task]
    examples = tuple(Turn(*pair) for pair in data["examples"])
    drafts = (question, *(turn.assistant for turn in examples))
    reply = context.llm.complete(
        Prompt(question, data["instructions"], examples, grammar=grammar, drafts=drafts, max_tokens=80)
    )
    for note in reply.notes:
        context.note(note)
    return reply.text


def _statement(question: str, answer: str, context: Context) -> str:
    """The grammar sees to it that the answer is in it, and that only a "no" adds a denial."""
    own = re.findall(r"[\w'-]+", question)
    verbs = (plural(word) for word in _topics(question))  # "does it look" becomes "it looks"
    words = [own[0].lower() if own else "it", *own[1:], *verbs, *_data()["statement"]["words"].split()]
    said = {"yes": words, "no": ["no", "not"]}.get(canonical(answer), [answer])
    more = f'( " " word ){{0,{len(own) + 2}}}'
    grammar = (
        f'root ::= first {more} " " said {more} "."\n'
        f"first ::= {_any_of(word.capitalize() for word in words)}\n"
        f"word ::= {_any_of(words)}\n"
        f"said ::= {_any_of(said)}\n"
    )
    return _complete("statement", f"{question} {answer}", context, grammar).strip().split("\n")[0]


def _any_of(words: Iterable[str]) -> str:
    return " | ".join(json.dumps(word, ensure_ascii=False) for word in dict.fromkeys(words))


def _topics(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", text.lower()) if word not in _data()["filler"].split()]


def _repeats(sub_question: str, question: str) -> bool:
    """Whether it is the question again, perhaps in other words or in fewer."""
    own, asked = ({*map(singular, _topics(text))} for text in (sub_question, question))
    most = own < asked and 2 * len(own) >= len(asked)
    return own == asked or (most and _opening(sub_question) == _opening(question))


def _opening(question: str) -> str:
    """What sort of answer it asks for. "Can you see" asks for less than any other yes or no."""
    first = re.match(r"wh(?:ere|o|y|at)|how|can", question.lower().replace("which", "what"))
    return first[0] if first else ""
