"""Requests with their right programs, and whether a plan means the same as one of them.

A file is blocks with a blank line between them. Only `Question` and one `Program` are needed.

    Earlier: Blur the faces
    Earlier program: blur(faces())
    Images: 1
    Question: Also black out the plates
    Program: blur(faces()); black_out(find("plate"))
    Program: blur(faces()); black_out(find("license plate"))

These make no difference: the order of edits, of a record's entries and of the sides of | & + and or; one
edit of a union against an edit of each part; the names in a record and of variables; case and plurals. Two
questions to a model count as the same if they share a word of their topic.
"""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from visprog import Engine, singular
from visprog.language import Program, format_expression
from visprog.planner import Earlier, Plan
from visprog.planner.retrieval import words_of
from visprog.values import Type

_OF_EACH = ("blur", "pixelate", "black_out", "erase", "tag", "emoji", "replace")  # not those of all else
_ASKING = ("ask", "read_off", "choose", "where", "shows", "pick")
_FILLERS = "a an and are does how in is it many much of on s the there this to was what which"


@dataclass(frozen=True)
class Case:
    request: str
    programs: list[Program]
    images: int
    earlier: Earlier | None

    def is_met_by(self, engine: Engine, plan: Plan) -> bool:
        planned, *right = (_meaning(each, engine) for each in (plan.program, *self.programs))
        return any(_alike(planned, each) for each in right)


def read(path: Path, engine: Engine) -> list[Case]:
    cases = []
    for block in path.read_text("utf-8").split("\n\n"):
        lines = [line.partition(": ") for line in block.splitlines() if not line.startswith("#")]
        fields = {name: value for name, _, value in lines}
        if "Question" in fields:
            images = int(fields.get("Images", 1))
            programs = [engine.check(text, images) for name, _, text in lines if name == "Program"]
            before = fields.get("Earlier program")
            earlier = _earlier(fields["Earlier"], engine.check(before, images), engine) if before else None
            cases.append(Case(fields["Question"], programs, images, earlier))
    return cases


def _earlier(question: str, program: Program, engine: Engine) -> Earlier:
    """As if it had been run, and its answer had been about its last set of objects."""

    def text(name: str | None) -> str:
        step = program.by_name.get(name or "")
        part = step and Program(program.steps, step.name, step.type)
        return format_expression(part, engine.registry.signatures) if part else ""

    sets = [step.name for step in program.steps if step.type is Type.OBJECTS]
    whole = format_expression(program, engine.registry.signatures)
    return Earlier(question, whole, text(sets[-1] if sets else None), text(program.edit))


def _meaning(program: Program, engine: Engine) -> frozenset[Any]:
    parts = set()
    for line in ast.parse(format_expression(program, engine.registry.signatures)).body:
        assert isinstance(line, ast.Expr)
        form = _form(line.value)
        united = form[0] in _OF_EACH and form[1][0] == "BitOr"
        parts |= {(form[0], each, *form[2:]) for each in form[1][1]} if united else {form}
    return frozenset(parts)


def _form(node: Any) -> Any:
    """A tree of tuples, with a frozenset wherever the order means nothing."""
    match node:
        case ast.Call(func=ast.Name(id=name), args=[target, ast.Constant(value=str(text)), *rest]) if (
            name in _ASKING
        ):
            words = words_of(text.replace("colour", "color"))
            topic = {singular(word) for word in words if word not in _FILLERS.split()}
            return name, _form(target), ("topic", frozenset(topic)), _form(rest)
        case ast.Call(func=ast.Name(id=name)):
            return name, *_form(node.args), frozenset(_form(node.keywords))
        case ast.BinOp(op=ast.Sub()):
            left, taken = _form(node.left), _operands("BitOr", node.right)
            return ("Sub", left[1], left[2] | taken) if left[0] == "Sub" else ("Sub", left, taken)
        case ast.BinOp(op=ast.BitOr() | ast.BitAnd() | ast.Add() | ast.Mult()) | ast.BoolOp():
            kind = type(node.op).__name__
            sides = node.values if isinstance(node, ast.BoolOp) else (node.left, node.right)
            return kind, frozenset().union(*(_operands(kind, side) for side in sides))
        case ast.Dict():
            return "record", frozenset(_form(node.values))
        case ast.Name(id=name) | ast.arg(arg=name):
            return (name if name in ("image", "images", "left", "right") else "variable",)
        case ast.Constant(value=str(text)):
            return "text", singular(
                text.strip().lower().replace("colour", "color").replace("licence", "license")
            )
        case ast.AST():
            kind = "ListComp" if isinstance(node, ast.GeneratorExp) else type(node).__name__
            return kind, *(_form(value) for _, value in ast.iter_fields(node))
        case list():
            return tuple(map(_form, node))
    return node


def _operands(kind: str, node: ast.expr) -> frozenset[Any]:
    form = _form(node)
    return form[1] if form[0] == kind else frozenset([form])


def _alike(first: Any, second: Any) -> bool:
    match first, second:
        case ("topic", ours), ("topic", theirs):
            return bool(ours & theirs)
        case tuple(), tuple():
            return len(first) == len(second) and all(map(_alike, first, second))
        case frozenset(), frozenset():
            pairs = ((first, second), (second, first))
            return all(any(_alike(a, b) for b in theirs) for ours, theirs in pairs for a in ours)
    return bool(first == second)
