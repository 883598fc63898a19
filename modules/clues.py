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
    with_article,
)

from .captions import describe
from .perception.opinions import weighed_answers

_MOST_CANDIDATES = 20
_FEWEST_CLUES, _MOST_CLUES = 2, 4
_SPARE_ANSWERS = 4  # asked for beyond `top`, as some are only variants of a likelier one
_TRUTHS = ("no", "yes")
_BLANK = "_"
_NOTHING = ("nothing", "nobody", "no one", "none")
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
    """Short statements of what is visible: the answers to the LLM's sub-questions, and a description."""
    reply = _complete("questions", question, context, _sub_question_grammar(question))
    written = (part.lstrip("-*0123456789.) ") for part in re.findall(r"[^?\n]+\?", reply))
    texts = [text for text in dict.fromkeys(written) if not _repeats(text, question)][:_MOST_CLUES]
    if len(texts) < _FEWEST_CLUES:
        context.note("The LLM asked too few usable sub-questions, so a general one was added.")
        texts += [text for text in _GENERAL if text not in texts and not _repeats(text, question)]
        del texts[_FEWEST_CLUES:]
    answers = [next(iter(weighed_answers(image, text, context)), "") for text in texts]
    statements = list(map(_clue, texts, answers))
    rows = zip(texts, answers, statements, strict=True)
    context.tabulate("Clues", [{"sub-question": q, "answer": a, "clue": clue} for q, a, clue in rows])
    if context.effort == "fast":
        return statements
    try:
        return [*statements, describe(image, context).value]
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
    if {canonical(option) for option in options} <= set(_TRUTHS):
        reply = _complete("claim", question, context, _claim_grammar(question))
    else:
        reply = _complete("statement", question, context, _data()["statement"]["grammar"])
    template = reply.strip().split("\n")[0]
    statements = [_statement(template, question, option) for option in options]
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


def _sub_question_grammar(question: str) -> str:
    """The forms, about things that the question names or that most pictures have."""
    data = _data()
    shapes = (
        " ".join(
            part.strip("{}") if part.startswith("{") else json.dumps(part)
            for part in re.split(r"(\{\w+\})", form["ask"])
        )
        for form in data["forms"]
    )
    words = [*_topics(question), *map(singular, _topics(question)), *data["things"]]
    # Free to spell a trait, a small model runs the rest of the question into one word.
    traits = data["traits"].split()
    nouns = [word for word in words if word not in traits and word not in data["links"].split()]
    return (
        f'root ::= form ( " " form ){{{_FEWEST_CLUES - 1},{_MOST_CLUES - 1}}}\n'
        f"form ::= {' | '.join(shapes)}\n"
        f'place ::= ( {_any_of(data["prepositions"])} ) " the " thing\n'
        f"trait ::= {_any_of(traits)}\n"
        'thing ::= ( word " " )? noun\n'
        f"word ::= {_any_of(words)}\n"
        f"noun ::= {_any_of(nouns)}\n"
    )


def _claim_grammar(question: str) -> str:
    """The question's words in any order, so that the LLM cannot add a "not" of its own."""
    data, own = _data()["claim"], re.findall(r"[\w'-]+", question)[1:]
    verbs = (plural(word) for word in _topics(question))  # "does it look" becomes "it looks"
    return (
        f'root ::= ( {_any_of(data["openings"].split())} ) ( " " word ){{1,{len(own) + 3}}} "."\n'
        f"word ::= {_any_of([*own, *verbs, *data['words'].split()])}\n"
    )


def _any_of(words: Iterable[str]) -> str:
    return " | ".join(map(json.dumps, dict.fromkeys(words)))


def _topics(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", text.lower()) if word not in _data()["filler"].split()]


def _clue(sub_question: str, answer: str) -> str:
    """The answer as a statement. An endpoint that ignores the grammar may have asked in none of the forms."""
    for form in _data()["forms"]:
        pattern = "(.+)".join(map(re.escape, re.split(r"\{\w+\}", form["ask"])))
        if match := re.fullmatch(pattern, sub_question):
            says = form.get("no", form["says"]) if canonical(answer) == "no" else form["says"]
            bare = singular(answer) != answer or answer in _NOTHING
            return says.format(
                *match.groups(), answer=answer, an_answer=answer if bare else with_article(answer)
            )
    return f"{sub_question} {answer}."


def _repeats(sub_question: str, question: str) -> bool:
    """Whether it is the question again, perhaps in other words."""
    return set(map(singular, _topics(sub_question))) == set(map(singular, _topics(question)))


def _statement(template: str, question: str, answer: str) -> str:
    if _BLANK in template:
        return template.replace(_BLANK, answer, 1)
    if template and canonical(answer) == "yes":
        return template
    if template and canonical(answer) == "no":
        denial, changed = re.subn(r"\b(is|are)\b", r"\1 not", template, count=1)
        return denial if changed else f"It is not true that {template[0].lower()}{template[1:]}"
    return f"{question} {answer.capitalize()}."
