"""The language is closed: what compiles prints, compiles again, and fails only with our own errors."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core import IMAGE, SIGNATURES
from scripted import ScriptedDetector, scripted_engine
from visprog import ProgramError, StepError, Unsure
from visprog.language import compile_program, format_expression, format_steps
from visprog.trace import parse_trace

quick = settings(max_examples=50, suppress_health_check=list(HealthCheck))

words = st.sampled_from(["two", "Yes.", "no", "red", "", "1,000", "{A}", "a xor b"]) | st.text(max_size=5)
numbers = st.integers(-3, 3) | st.sampled_from([0.5, -0.0, 1e15, 1e-320]) | st.floats(-1e15, 1e15)
literals = (words | numbers | st.booleans()).map(repr)
SCALAR_FORMS = [f"({{s}} {sign} {{s}})" for sign in "+ - * / // % == != < <= > >= and or ^".split()]  # noqa: SIM905
SCALAR_FORMS += ["(not {s})", "(-{s})", "({s} if {s} else {s})", "({s} < {s} <= {s})"]
SCALAR_FORMS += ["({s} in [{s}, 2])", "({s} not in ['red'])", "({s} and {s} and {s})"]
CALLS = ["count({o})", "exists({o})", "side({o})", "ask({o}, 'What color?')", "COUNT({o})", "RESULT({s})"]
OBJECT_FORMS = ["({o} | {o})", "({o} & {o})", "({o} - {o})", "({o} if {s} else {o})", "largest({o})"]
OBJECT_FORMS += ["left_of({o}, {o})", "the({o})"]
OBJECT_FORMS += ["[x for x in {o} if {l}]", "max({o}, key=lambda x: {l})", "min({o}, key=area)"]
LOOPS = [f"{name}({{l}} for x in {{o}})" for name in ("all", "any", "sum", "max", "most_common")]
LOOPS += ["len(distinct({l} for x in {o} if {l}))", "({s} in [{l} for x in {o}])", "len(tally([{s}, {s}]))"]
LOOPS += ["sum(count(find('cup', i)) + {s} for i in images)", "len({o})", "min({s}, {s})"]
FINDS = ["find('cup')", "find('spoon')", "find('dog')", "LOC(IMAGE, 'cup')"]


def expression(draw, kind, depth, names, calls=True):
    if kind == "l":  # a scalar inside a loop, which may use its variable; loops nest at most two deep
        inner = {"s": [*names["s"], "area(x)", "side(x)"], "o": [*names["o"], "x"]}
        return expression(draw, "s", min(depth, 1), inner, calls)
    if not depth or not draw(st.integers(0, 4)):
        leaves = st.sampled_from(FINDS) if kind == "o" else literals
        return draw(st.sampled_from(names[kind]) | leaves if names[kind] else leaves)
    forms = OBJECT_FORMS if kind == "o" else SCALAR_FORMS + (CALLS * 3 + LOOPS) * calls
    head, *rest = draw(st.sampled_from(forms)).split("{")
    return head + "".join(expression(draw, part[0], depth - 1, names, calls) + part[2:] for part in rest)


@st.composite
def programs(draw):
    names, lines = {"s": [], "o": []}, []
    for _ in range(draw(st.integers(1, 3))):
        kind = draw(st.sampled_from("sso"))
        if kind == "s" and names["s"] and draw(st.booleans()):
            slots = {"s": [f"{{{name}}}" for name in names["s"]]}
            formula = expression(draw, "s", 2, slots, calls=False).replace("'{A}'", "0")
            text = f"EVAL(expr={formula.replace(' ^ ', ' xor ')!r})"
        else:
            text = expression(draw, kind, 3, names)
        name = draw(st.sampled_from(["y", "NUMBER0", "OBJECTS1", "count", "TRUTH0"]))
        names = {k: [n for n in known if n != name] + [name] * (k == kind) for k, known in names.items()}
        lines.append(f"{name} = {text}")
    if draw(st.integers(0, 4)) == 4:
        lines.append(f"{{'a': {expression(draw, 's', 1, names)}, 'b': [side(x) for x in find('cup')]}}")
    return "\n".join(lines)


@quick
@given(programs())
def test_steps_print_as_text_that_compiles_to_the_same_steps(text):
    program = compile_program(text, SIGNATURES)
    assert compile_program(format_steps(program), SIGNATURES) == program


@quick
@given(programs())
def test_the_compact_form_gives_the_same_answer(text):
    engine = scripted_engine(settings={"cache": False})
    compact = format_expression(engine.check(text), SIGNATURES)
    first, second = (engine.run(each, IMAGE) for each in (text, compact))
    assert (first.status, first.answer) == (second.status, second.answer)


@quick
@given(programs(), st.sampled_from([0.75, 0.85, 0.999]))
def test_a_checked_program_fails_only_with_our_own_errors(text, score):
    result = scripted_engine(detector=ScriptedDetector(score), settings={"cache": False}).run(text, IMAGE)
    if result.failure:
        assert isinstance(result.failure, StepError | Unsure)
        assert result.failure.__cause__ is None  # not a stray exception that was wrapped
    assert parse_trace(result.trace.model_dump_json()).answer == result.answer


@quick
@given(
    st.lists(
        st.sampled_from([*"()[]{}=,.:'\"\\\n\t\0 `", " for x in ", "find", "image", "xor", "1"])
        | st.text(max_size=2)
    )
)
def test_any_text_compiles_or_is_refused_with_a_message(pieces):
    try:
        assert compile_program("".join(pieces), SIGNATURES).result
    except ProgramError as error:
        assert error.problem
