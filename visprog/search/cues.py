"""What a photo is likely to look like if a program says yes to it. This orders the work and decides nothing.

A cue is phrases joined by and, or and not. It is read off the modules' declared kinds and wording.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..errors import StepError
from ..language import Argument, Body, Constant, Formula, Operation, Program, Ref, Step
from ..language.operators import COMPARISON, IF, OPERATORS
from ..registry import Module
from ..values import Type
from ..values.convert import read_number, read_truth

# An embedding of "no helmet" is close to one of "helmet", so such words are no cue at all.
_NEGATION = re.compile(r"\b(no|not|none|nobody|nothing|never|neither|without)\b|n['\u2019]t\b", re.IGNORECASE)
_SLOT = re.compile(r"\{(\w+)[^}]*\}")
_WORDED = ("search", "match", "test", "question", "fact")  # the kinds whose own words say what is to be seen


@dataclass(frozen=True)
class Cue:
    kind: Literal["shows", "and", "or", "not"]
    parts: tuple["Cue", ...] = ()
    phrase: str = ""
    sought: bool = False  # the phrase names a thing that the program looks for
    vector: np.ndarray | None = field(default=None, compare=False)  # an example's, in place of the words

    def walk(self) -> Iterator["Cue"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @cached_property
    def things(self) -> list[str]:
        return list(dict.fromkeys(cue.phrase for cue in self.walk() if cue.sought))

    @cached_property
    def phrases(self) -> list[str]:
        """The things first."""
        return list(dict.fromkeys([*self.things, *(cue.phrase for cue in self.walk() if cue.phrase)]))

    def scores(self, odds: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each photo, the logarithm of a rough probability, from the log-odds of each phrase in it."""
        if self.kind == "shows":
            return -np.logaddexp(0, -odds[self.phrase])
        parts = np.array([part.scores(odds) for part in self.parts])
        if self.kind == "not":
            return np.log(-np.expm1(np.minimum(parts[0], -1e-12)))
        return parts.sum(0) if self.kind == "and" else parts.max(0)


def cue_for(program: Program, modules: Mapping[str, Module], request: str | None) -> Cue:
    """It has no phrases if the program looks for nothing that an embedding could show."""
    reader = _Reader(program, modules)
    cue = reader.cue(Ref(program.result), True)
    return _join("and", [cue, None if reader.negated else _shows(request or "")]) or Cue("and")


def _shows(phrase: str, sought: bool = False) -> Cue | None:
    phrase = " ".join(phrase.split())
    return Cue("shows", phrase=phrase, sought=sought) if phrase and not _NEGATION.search(phrase) else None


def _join(kind: Literal["and", "or"], cues: Iterable[Cue | None]) -> Cue | None:
    flat = (part for cue in cues if cue for part in (cue.parts if cue.kind == kind else [cue]))
    parts = tuple(dict.fromkeys(flat))
    return Cue(kind, parts) if len(parts) > 1 else next(iter(parts), None)


class _Reader:
    """`wanted` is whether a value should be true, large or full, or else false, small or empty."""

    def __init__(self, program: Program, modules: Mapping[str, Module]) -> None:
        self.negated = False  # whether the request, too, must name something that is not to be there
        self._modules = modules
        self._steps = {inner.name: inner for step in program.steps for inner in step.walk()}
        self._members: dict[str, Argument | Operation] = {}  # what each loop's variable runs over
        self._cues: dict[tuple[str, bool], Cue | None] = {}

    def cue(self, value: Argument | Operation, wanted: bool) -> Cue | None:
        if isinstance(value, Formula):
            return self.cue(value.tree, wanted)
        if isinstance(value, Operation):
            return self._operator(value.operator, value.arguments, wanted)
        if not isinstance(value, Ref) or not (step := self._steps.get(value.name)):
            return None
        if (step.name, wanted) not in self._cues:
            operands = [operand for _, operand in step.arguments]
            self._cues[step.name, wanted] = (
                self._operator(step.module, operands, wanted) if step.operator else self._call(step, wanted)
            )
        return self._cues[step.name, wanted]

    def _signed(self, cue: Cue | None, wanted: bool) -> Cue | None:
        self.negated |= not wanted
        return cue if wanted or not cue else Cue("not", (cue,))

    def _call(self, step: Step, wanted: bool) -> Cue | None:
        module = self._modules[step.module]
        if (kind := module.meaning.kind) == "passing":
            return _join("and", (self.cue(value, wanted) for _, value in step.arguments))
        # "The car is not red" still needs a car, and a question about a crop needs what is cropped.
        given = {p.name for p in module.signature.parameters if p.single or p.types == {Type.IMAGE}}
        presupposed = [self.cue(value, True) for name, value in step.arguments if name in given]
        claimed = [self.cue(value, True) for name, value in step.arguments if name not in given]
        if kind in _WORDED and (words := self._words(step)):
            self.negated |= bool(_NEGATION.search(words))
            noun = self._noun(step.arguments[0][1]) if step.arguments else ""
            phrase = {"match": f"{words} {noun}", "test": f"{noun} {words}"}.get(kind, words)
            claimed.append(_shows(phrase, kind == "search"))
        return _join("and", [*presupposed, self._signed(_join("and", claimed), wanted)])

    def _words(self, step: Step) -> str:
        """The module's wording around its text arguments. A fact's is a clause, of which only those count."""
        meaning = self._modules[step.module].meaning
        texts = {name: text for name, value in step.arguments if isinstance(text := _constant(value), str)}
        if meaning.kind == "fact":
            return " ".join(texts.values())
        return _SLOT.sub(lambda slot: texts.get(slot[1], ""), meaning.says).strip()

    def _noun(self, value: Argument | Operation) -> str:
        """What was searched for, to give the objects that `value` is or is about."""
        if not isinstance(value, Ref):
            return ""
        if value.name in self._members:
            return self._noun(self._members[value.name])
        step = self._steps.get(value.name)
        if step and not step.operator and self._modules[step.module].meaning.kind == "search":
            return self._words(step)
        return next(filter(None, (self._noun(each) for _, each in step.arguments)), "") if step else ""

    def _operator(self, symbol: str, operands: Sequence[Argument | Operation], wanted: bool) -> Cue | None:
        if symbol == "not":
            return self.cue(operands[0], not wanted)
        if symbol in ("and", "&", "*", "or", "|", "+"):
            every = (symbol in ("and", "&", "*")) == wanted
            return _join("and" if every else "or", (self.cue(each, wanted) for each in operands))
        if symbol in ("without", "-", "/", "//"):
            self.negated = True  # a photo with more of the first tends to have more of the second too
            return self.cue(operands[0], wanted)
        if symbol in OPERATORS and OPERATORS[symbol].precedence == COMPARISON:
            return self._comparison(symbol, operands, wanted)
        if symbol == IF and (then := _truth(operands[0])) is not None:
            return self.cue(operands[1], wanted == then)
        if isinstance(body := operands[-1], Body):
            self._members[body.variable] = operands[0]
            inside = [self.cue(end, wanted) for end in (body.test, body.value) if end]
            return _join("and", [self.cue(operands[0], True), *inside])
        return _join("or", (self.cue(each, wanted) for each in operands))

    def _comparison(self, symbol: str, operands: Sequence[Argument | Operation], wanted: bool) -> Cue | None:
        constants = [_constant(each) for each in operands]
        if constants.count(None) == 2:
            if symbol[0] in "<>":
                return self.cue(operands[(symbol[0] == ">") != wanted], True)
            return _join("and", (self.cue(each, True) for each in operands))
        side = int(constants[0] is not None)
        varying, fixed = operands[side], constants[1 - side]
        if (truth := _truth(operands[1 - side])) is not None:
            return self.cue(varying, (truth == (symbol == "==")) == wanted)
        if isinstance(fixed, tuple) or (isinstance(fixed, str) and read_number(fixed) is None):
            options = fixed if isinstance(fixed, tuple) else [fixed]
            named = _join("or", (_shows(f"{option} {self._noun(varying)}") for option in options))
            claimed = self._signed(named, (symbol in ("==", "in")) == wanted)
            return _join("and", [self.cue(varying, True), claimed])
        try:  # a test that having none passes, as "fewer than three" does, favours photos with none
            passes_with_none = OPERATORS[symbol].function(*(each or 0 for each in constants))
        except (StepError, TypeError):
            return None
        return self.cue(varying, passes_with_none != wanted)


def _constant(value: Argument | Operation) -> Any:
    return value.value if isinstance(value, Constant) else None


def _truth(value: Argument | Operation) -> bool | None:
    if isinstance(constant := _constant(value), str):
        return read_truth(constant)
    return constant if isinstance(constant, bool) else None
