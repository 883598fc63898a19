"""What a photo is likely to show, or to lack, if a program says yes to it. This only orders the work.

It is read off the modules' declared kinds and wording.
"""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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

Value = Argument | Operation


@dataclass
class Cue:
    """The more of its phrases a photo meets, the likelier it is, whether they are joined by and or by or."""

    phrases: dict[str, bool] = field(default_factory=dict)  # and whether each should be there
    things: list[str] = field(default_factory=list)  # those of them that the program looks for
    vector: np.ndarray | None = None  # an example's, in place of the one thing's name


def cue_for(program: Program, modules: Mapping[str, Module], request: str | None) -> Cue:
    reader = _Reader(program, modules)
    reader.read(Ref(program.result), True)
    if request and not reader.negated:
        reader.add(request, True)
    return reader.cue


class _Reader:
    """`wanted` is whether a value should be true, large or full, or else false, small or empty."""

    def __init__(self, program: Program, modules: Mapping[str, Module]) -> None:
        self.cue, self._modules = Cue(), modules
        self.negated = False  # whether the request, too, must name something that is not to be there
        self._steps = {inner.name: inner for step in program.steps for inner in step.walk()}
        self._members: dict[str, Value] = {}  # what each loop's variable runs over
        self._done: set[tuple[str, bool]] = set()

    def add(self, phrase: str, wanted: bool, sought: bool = False) -> None:
        cue, phrase, denied = self.cue, " ".join(phrase.split()), bool(_NEGATION.search(phrase))
        self.negated |= denied or not wanted
        if phrase and not denied:
            cue.phrases[phrase] = wanted or cue.phrases.get(phrase, False)
            if sought and phrase not in cue.things:
                cue.things.append(phrase)

    def read(self, value: Value | None, wanted: bool) -> None:
        if isinstance(value, Formula):
            self.read(value.tree, wanted)
        elif isinstance(value, Operation):
            self._operator(value.operator, value.arguments, wanted)
        elif isinstance(value, Ref) and value.name in self._steps and (value.name, wanted) not in self._done:
            self._done.add((value.name, wanted))
            if (step := self._steps[value.name]).operator:
                self._operator(step.module, [operand for _, operand in step.arguments], wanted)
            else:
                self._call(step, wanted)

    def _call(self, step: Step, wanted: bool) -> None:
        module = self._modules[step.module]
        kind = module.meaning.kind
        # "The car is not red" still needs a car, and a question about a crop needs what is cropped.
        needed = {p.name for p in module.signature.parameters if p.single or p.types == {Type.IMAGE}}
        for name, value in step.arguments:
            self.read(value, wanted or (name in needed and kind != "passing"))
        if kind in _WORDED and (words := self._words(step)):
            noun = self._noun(step.arguments[0][1]) if step.arguments else ""
            phrase = {"match": f"{words} {noun}", "test": f"{noun} {words}"}.get(kind, words)
            self.add(phrase, wanted, sought=kind == "search")

    def _words(self, step: Step) -> str:
        """The module's wording around its text arguments. A fact's is a clause, of which only those count."""
        meaning = self._modules[step.module].meaning
        texts = {name: text for name, value in step.arguments if isinstance(text := _constant(value), str)}
        if meaning.kind == "fact":
            return " ".join(texts.values())
        return _SLOT.sub(lambda slot: texts.get(slot[1], ""), meaning.says).strip()

    def _noun(self, value: Value) -> str:
        """What was searched for, to give the objects that `value` is or is about."""
        if not isinstance(value, Ref):
            return ""
        if value.name in self._members:
            return self._noun(self._members[value.name])
        step = self._steps.get(value.name)
        if step and not step.operator and self._modules[step.module].meaning.kind == "search":
            return self._words(step)
        return next(filter(None, (self._noun(each) for _, each in step.arguments)), "") if step else ""

    def _operator(self, symbol: str, operands: Sequence[Value], wanted: bool) -> None:
        if symbol in ("without", "-", "/", "//"):
            self.negated = True  # a photo with more of the first tends to have more of the second too
            self.read(operands[0], wanted)
        elif symbol in OPERATORS and OPERATORS[symbol].precedence == COMPARISON:
            self._comparison(symbol, operands, wanted)
        elif symbol == IF and (then := _truth(operands[0])) is not None:
            self.read(operands[1], wanted == then)
        elif isinstance(body := operands[-1], Body):
            self._members[body.variable] = operands[0]
            self.read(operands[0], True)
            self.read(body.test, wanted)
            self.read(body.value, wanted)
        else:
            for operand in operands:
                self.read(operand, wanted != (symbol == "not"))

    def _comparison(self, symbol: str, operands: Sequence[Value], wanted: bool) -> None:
        constants = [_constant(each) for each in operands]
        side = int(constants[0] is not None)
        varying, fixed = operands[side], constants[1 - side]
        if fixed is None:  # of two counts, only the greater need be there
            for operand in [operands[(symbol[0] == ">") != wanted]] if symbol[0] in "<>" else operands:
                self.read(operand, True)
        elif (truth := _truth(operands[1 - side])) is not None:
            self.read(varying, (truth == (symbol == "==")) == wanted)
        elif isinstance(fixed, tuple) or (isinstance(fixed, str) and read_number(fixed) is None):
            self.read(varying, True)
            for option in fixed if isinstance(fixed, tuple) else [fixed]:
                self.add(f"{option} {self._noun(varying)}", (symbol in ("==", "in")) == wanted)
        else:  # a test that having none passes, as "fewer than three" does, favours photos with none
            with contextlib.suppress(StepError, TypeError):
                self.read(varying, OPERATORS[symbol].function(*(each or 0 for each in constants)) != wanted)


def _constant(value: Value) -> Any:
    return value.value if isinstance(value, Constant) else None


def _truth(value: Value) -> bool | None:
    if isinstance(constant := _constant(value), str):
        return read_truth(constant)
    return constant if isinstance(constant, bool) else None
