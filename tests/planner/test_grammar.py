import random
from typing import Literal

import pytest
from grammars import END, accepts, matcher_for

from core import SIGNATURES
from scripted import scripted_engine
from visprog import INPUT, Engine, Image, Object, Objects, ProgramError, module
from visprog.language import compile_program
from visprog.planner.grammar import format_grammar, grammar_rules
from visprog.planner.library import THOSE
from visprog.planner.planner import Earlier
from visprog.planner.prompts import prompts_folder
from visprog.planner.replies import extract_program
from visprog.values import SCALARS, Type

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
def images(image: Image = INPUT) -> int: ...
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


ODD = [each.signature for each in (images, nothing, text, tags, left_edge, needs_objects)]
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
@pytest.mark.parametrize(("inputs", "results"), [(1, SCALARS), (2, set(Type))])
def test_whatever_the_grammar_produces_compiles(name, inputs, results):
    offered, dice = REGISTRIES[name], random.Random(0)
    known = {"the": SIGNATURES["the"]} | {signature.name: signature for signature in offered}
    matcher = matcher_for(format_grammar(grammar_rules(offered, inputs, results)))
    texts = list(filter(None, (sample(matcher, dice) for _ in range(30))))
    assert len(texts) >= 15
    for each in texts:
        program = extract_program(each, lambda found: compile_program(found, known, inputs))
        assert program.source == each
        assert program.type in results


@pytest.mark.parametrize(
    ("program", "valid"),
    [
        ("images() <= images(image) * 1.5", True),
        ("images() < 10 or not nothing() and (nothing()) != (images() >= 0)", True),
        ('text("a \\"list\\" | text", 0.5, True) if nothing() else "no"', True),
        ('text("é\\\\") == "x"', True),
        ("needs_objects(spots() - (spots() | spots())) - 1", True),
        ('tags(None, ["a", "b"], 3)', True),
        ("left_edge(left_edge(spots(), None))", True),
        ("invented()", False),
        ("images(left)", False),
        ("needs_objects(image)", False),
        ('text("other")', False),
        ('tags(None, ["a"], 1.5)', False),
        ("3", False),
    ],
)
def test_names_that_start_alike_do_not_shut_out_valid_programs(program, valid):
    assert (
        accepts(
            matcher_for(format_grammar(grammar_rules(REGISTRIES["odd with objects"], 1, set(Type)))), program
        )
        == valid
    )


@pytest.mark.parametrize(
    "domain", [None, *(path.stem for path in (prompts_folder() / "domains").glob("*.toml"))]
)
def test_every_shipped_example_is_valid_has_no_unused_step_and_can_be_written(domain, caplog):
    engine = Engine(domain=domain)
    library, matchers, faults = engine.library, {}, []
    shipped = [example for file in library.shipped.values() for example in file]
    assert len({example.question for example in shipped}) >= 120
    for example in library.of_domain if domain else [*shipped, *library.plugins]:
        earlier = Earlier("Any cups?", 'find("cup")', 'find("cup")') if THOSE in example.names else None
        try:
            text = (f"{THOSE} = {earlier.those}\n" if earlier else "") + example.program
            faults += [(example.origin, f"{s.name} is unused") for s in engine.check(text).unused()]
        except ProgramError as error:
            faults.append((example.origin, error.problem))
        grammar = engine.planner.prompt(example.question, example.images, earlier).grammar
        matchers[grammar] = matchers.get(grammar) or matcher_for(grammar)
        if not accepts(matchers[grammar], example.program):
            faults.append((example.origin, f"the grammar refuses {example.program}"))
    assert not faults
    assert "Skipped" not in caplog.text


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


CHAIN = "There is a red cube behind the ball; how many tiny things are left of it?"


@pytest.mark.parametrize(
    ("program", "valid"),
    [
        ('count(left_of(find("tiny thing"), behind(find("red cube"), find("ball"))))', True),
        ('exists(behind(left_of(find("tiny thing"), find("red cube")), find("ball")))', True),
        ('count(left_of(find("tiny thing"), behind(find("ball"), find("red cube"))))', False),
        ('count(left_of(find("tiny thing"), behind(find("cube"), find("ball"))))', False),
        ('count(left_of(find("tiny thing"), find("red cube")))', False),
        ('count(left_of(find("tiny thing"), find("red cube")) & find("ball"))', False),
        ('count(left_of(find("tiny thing"), find("red cube"))) == count(find("ball"))', False),
        ('count(right_of(find("tiny thing"), behind(find("red cube"), find("ball"))))', False),
    ],
)
def test_a_domain_holds_the_program_to_the_question_s_phrases_but_not_to_a_structure(program, valid):
    grammar = Engine(domain="clevr").planner.prompt(CHAIN).grammar
    assert accepts(matcher_for(grammar), program) == valid


def test_whatever_a_narrowed_grammar_produces_compiles():
    engine, dice = Engine(domain="clevr"), random.Random(0)
    matcher = matcher_for(engine.planner.prompt(CHAIN).grammar)
    texts = list(filter(None, (sample(matcher, dice) for _ in range(15))))
    assert len(texts) >= 5
    assert all("find" in engine.check(each).modules for each in texts)


def test_a_question_unlike_every_example_leaves_the_phrases_free():
    question = "Are there more cubes left of the ball than right of it, or is that not so?"
    program = 'count(left_of(find("cube"), find("ball"))) > count(right_of(find("cube"), find("ball")))'
    assert accepts(matcher_for(Engine(domain="clevr").planner.prompt(question).grammar), program)
