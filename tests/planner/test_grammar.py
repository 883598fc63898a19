import random
from typing import Literal

import pytest
from grammars import END, accepts, matcher_for

from core import SIGNATURES
from scripted import scripted_engine
from visprog import INPUT, Engine, Image, Object, Objects, ProgramError, module
from visprog.language import compile_program
from visprog.planner.grammar import grammar

SHORT = (b"1", b"find(", b"image", b"left", b"spots(")


def sample(matcher, dice):
    """A random walk through the masks, which leans more and more to closing what it has opened."""
    matcher, text = matcher.deep_copy(), b""
    while len(text) < 1500:
        allowed = [n for n, bias in enumerate(matcher.compute_logit_bias()[: END + 1]) if bias]
        assert allowed, f"a dead end after {text}"
        ends = [word[n] for word in SHORT for n in range(1, len(word)) if text.endswith(word[:n])]
        closers = [n for n in (END, *b'")]', *ends, *(word[0] for word in SHORT)) if n in allowed]
        eager = dice.random() < (0.3 if len(allowed) > 100 else len(text) / 150)
        token = closers[0] if closers and eager else dice.choice(allowed)
        if token == END:
            return text.decode()
        assert matcher.consume_token(token), matcher.get_error()
        text += bytes([token])
    return None


@module
def imaged(image: Image = INPUT) -> int: ...
@module
def nothing() -> bool: ...
@module
def text(mode: Literal['a "list" | text', "é\\"], level: float = 1, flag: bool = False) -> str: ...
@module
def tags(objects: Objects | None, names: list[str], n: int, image: Image = INPUT) -> list[str]: ...
@module
def left_edge(target: Image | Object, others: Objects | None = None) -> Image: ...
@module
def needs_objects(objects: Objects) -> int: ...
@module
def spots() -> Objects: ...


ODD = [each.signature for each in (imaged, nothing, text, tags, left_edge, needs_objects)]
REGISTRIES = {
    "all": list(SIGNATURES.values()),
    "ask": [SIGNATURES["ask"]],
    "find and count": [SIGNATURES["find"], SIGNATURES["count"]],
    "no source of objects": [SIGNATURES[name] for name in ("count", "largest", "ask", "crop")],
    "odd": ODD,
    "odd with objects": [*ODD, spots.signature],
    **{each.name: [each] for each in ODD[:3]},
}


@pytest.mark.parametrize("name", REGISTRIES)
@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_whatever_the_grammar_produces_is_well_typed(name, inputs):
    offered, dice = REGISTRIES[name], random.Random(0)
    known = {"the": SIGNATURES["the"]} | {signature.name: signature for signature in offered}
    matcher = matcher_for(grammar(offered, inputs))
    texts = list(filter(None, (sample(matcher, dice) for _ in range(12))))
    assert len(texts) >= 6
    # The grammar does not know which variables are defined, so all are.
    known |= {"spots": spots.signature, "picture": SIGNATURES["picture"]}
    variables = "x = spots()\ny = spots()\nthose = spots()\ni = picture(1)\nevidence = 'none'"
    for each in texts:
        try:
            compile_program(f"{variables}\n{each}", known, inputs)
        except ProgramError as error:  # nor which picture an edit is made from
            assert "that edit is lost" in error.problem


@pytest.mark.parametrize(
    ("program", "valid"),
    [
        ("imaged() <= imaged(image) * 1.5", True),
        ("imaged() < 10 or not nothing() and (nothing()) != (imaged() >= 0)", True),
        ('text("a \\"list\\" | text", 0.5, True) if nothing() else "no"', True),
        ('text("é\\\\") == "x"', True),
        ("needs_objects(spots() - (spots() | spots())) - 1", True),
        ('tags(None, ["a", "b"], 3)', True),
        ("left_edge(left_edge(spots(), None))", True),
        ("invented()", False),
        ("imaged(left)", False),
        ("needs_objects(image)", False),
        ('text("other")', False),
        ('tags(None, ["a"], 1.5)', False),
        ('{"a": imaged(), "b": [needs_objects(x) for x in spots() if nothing()]}', True),
        ("max(spots(), key=lambda x: needs_objects(x))", True),
        ("sum(imaged(i) for i in images) % 2", True),
        ("all(spots())", False),
        ("left_edge(image); left_edge(spots()); imaged()", True),
        ("imaged(); imaged()", False),
        ('[{"a": needs_objects(x), "b": nothing()} for x in spots()]', True),
    ],
)
def test_names_that_start_alike_do_not_shut_out_valid_programs(program, valid):
    assert accepts(matcher_for(grammar(REGISTRIES["odd with objects"], 1)), program) == valid


def test_a_plug_ins_module_can_be_planned_with_at_once():
    @module(examples={"How bright is the photo?": "brightness(image)"})
    def brightness(image: Image) -> float:
        """Mean brightness, from 0 to 1."""

    prompt = scripted_engine(modules=[brightness]).planner.prompt("Is it a bright day?")
    assert "brightness(image) -> number" in prompt.instructions
    assert "Mean brightness, from 0 to 1." in prompt.instructions
    assert ("How bright is the photo?", "brightness(image)") in prompt.nearest
    assert accepts(matcher_for(prompt.grammar), "brightness(image) > 0.5")
    assert not accepts(matcher_for(prompt.grammar), 'COUNT(find("cup"))')


def test_the_grammar_is_the_same_whatever_the_wording():
    requests = [
        "Is the cup in front of the jar?",
        "Who is here?",
        "Get rid of the bin.",
        "Any cup that is not red?",
    ]
    for domain in (None, "clevr"):
        planner = Engine(domain=domain).planner
        assert len({planner.prompt(request).grammar for request in requests}) == 1


def test_a_module_is_offered_only_when_its_back_end_is_there():
    assert '"replace("' not in scripted_engine().planner.prompt("Replace the cup with a vase").grammar
    assert '"replace("' in scripted_engine(inpainter=object()).planner.prompt("Replace the cup").grammar
