import pytest

from core import SIGNATURES
from visprog import Value, module
from visprog.language import compile_program, format_expression, format_steps

CLASSIC = """BOX0=LOC(image=IMAGE,object='woman')
ANSWER0=COUNT(box=BOX0)
ANSWER1=EVAL(expr="'yes' if {ANSWER0} > 0 else 'no'")
FINAL_RESULT=RESULT(var=ANSWER1)"""


def compiled(text):
    return compile_program(text, SIGNATURES)


def modules(text):
    return [step.module for step in compiled(text).steps]


def test_an_expression_flattens_to_a_step_for_each_call_and_operator():
    assert format_steps(compiled('count(left_of(find("woman"), find("camel"))) > 1')).split("\n") == [
        'OBJECTS0 = find(phrase="woman", image=image)',
        'OBJECTS1 = find(phrase="camel", image=image)',
        "OBJECTS2 = the(objects=OBJECTS1)",
        "OBJECTS3 = left_of(objects=OBJECTS0, anchor=OBJECTS2)",
        "NUMBER0 = count(objects=OBJECTS3)",
        "TRUTH0 = NUMBER0 > 1",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('count(find("a")) + count(find(image=IMAGE, phrase="a"))', ["find", "count", "+"]),
        ('side(find("a")) == side(find("a"), "horizontal")', ["find", "the", "side", "=="]),
        ('find("a", left) | find("a", right)', ["find", "find", "|"]),
        ("x = 1\ny = 1.0\nz = True", ["constant"] * 3),
    ],
)
def test_only_true_repeats_are_merged(text, expected):
    assert modules(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('ask(find("a"), "Why?")', ["find", "the", "ask"]),
        ('ask(the(find("a")), "Why?")', ["find", "the", "ask"]),
        ('ask(image, "Why?")', ["ask"]),
        ('count(find("a"))', ["find", "count"]),
    ],
)
def test_the_is_inserted_once_where_one_object_is_needed(text, expected):
    assert modules(text) == expected


def test_a_classic_program_keeps_its_names_and_converts_to_one_expression():
    program = compiled(CLASSIC)
    assert list(program.by_name) == ["BOX0", "ANSWER0", "ANSWER1", "FINAL_RESULT"]
    assert format_expression(program, SIGNATURES) == '"yes" if COUNT(LOC(image, "woman")) > 0 else "no"'


def test_a_plug_in_that_keeps_its_arguments_type_stays_in_the_expression():
    @module
    def twice(value: Value) -> Value:
        return value

    signatures = SIGNATURES | {"twice": twice.signature}
    assert format_expression(compile_program("twice(2)", signatures), signatures) == "twice(2)"


def test_a_name_that_is_assigned_again_means_its_latest_value():
    program = compiled('x = find("a")\nx = largest(x)\ncount(x)')
    assert format_expression(program, SIGNATURES) == 'count(largest(find("a")))'


def test_a_step_that_the_result_does_not_need_is_not_among_its_modules():
    program = compiled('a = find("a")\nb = ask(image, "Why?")\nn = count(a)')
    assert program.modules == {"find", "count"}


@pytest.mark.parametrize(
    "text",
    [
        '```python\ncount(find("cup"))\n```',
        '~~~\ncount(find("cup"))\n~~~',
        '`count(find("cup"))`',
        'Question: How many (roughly)?\nProgram:\n    count(find("cup"))',
        'program: count(find("cup"))',
        "count(find(\u201ccup\u201d))",
        "count(\u00a0find(\u2018cup\u2019))\u200b",
        '\ufeff# cups\r\n\r\ncount(\r\n  find("cup"),\r\n)\r\n',
    ],
)
def test_a_pasted_program_compiles_like_a_clean_one(text):
    assert compiled(text) == compiled('count(find("cup"))')


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ('find("a \u201cstop\u201d sign")', "a \u201cstop\u201d sign"),
        ("find(\u2018dog\u2019s toy\u2019)", "dog\u2019s toy"),
    ],
)
def test_typography_inside_a_string_is_kept(text, phrase):
    assert dict(compiled(text).steps[0].arguments)["phrase"].value == phrase


@pytest.mark.parametrize("text", ["--0", "---0", "--True", "x = 0\n-x", "EVAL(expr='--0')"])
def test_repeated_minus_signs_print_as_the_same_steps(text):
    assert compiled(format_steps(compiled(text))) == compiled(text)
