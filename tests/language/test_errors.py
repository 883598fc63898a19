import pytest

from core import SIGNATURES
from scripted import picture, scripted_engine
from visprog import ProgramError
from visprog.language import compile_program


def refusal(text, images=None):
    with pytest.raises(ProgramError) as caught:
        compile_program(text, SIGNATURES, images)
    return caught.value


def marked(error):
    """The text above the carets."""
    _, line, carets = str(error).split("\n")[:3]
    return line[carets.index("^") : len(carets)]


def test_an_error_gives_the_line_the_place_and_a_suggestion():
    text = "BOX0=LOC(image=IMAGE,object='cup'); ANSWER0=VQA(IMAGE,'Why?')\nANSWER1=COUNT(box=ANSWER0)"
    assert str(refusal(text)) == (
        "line 2: count() needs objects, but ANSWER0 is text\n"
        "    ANSWER1=COUNT(box=ANSWER0)\n"
        "                      ^^^^^^^\n"
        "Did you mean BOX0?"
    )


@pytest.mark.parametrize(
    ("text", "problem", "place", "hint"),
    [
        ('cuont(find("cup"))', "there is no module cuont", "cuont", "Did you mean count?"),
        ('detect("cup")', "there is no module detect", "detect", "Did you mean find?"),
        ('cups = find("cup")\ncount(cup)', "cup is not defined", "cup", "Did you mean cups?"),
        ("find(zebra)", "zebra is not defined", "zebra", '"zebra"'),
        ('count("cup")', 'count() needs objects, but "cup" is text', '"cup"', 'Did you mean find("cup")?'),
        ('find("cup") > 1', "'>' needs a number", 'find("cup")', 'Did you mean count(find("cup"))?'),
        ('not find("cup")', "'not' needs a truth value", 'find("cup")', 'Did you mean exists(find("cup"))?'),
        ('find("é猫", imge=image)', "find() has no argument imge", "imge=image", "Did you mean image?"),
        ("count()", "count() is missing its argument objects", "count()", "It is count(objects)"),
        ('count(find("a"), 2)', "too many arguments", "2", "It is count("),
        ('find("a", phrase="b")', "is given phrase twice", 'phrase="b"', "It is find("),
        ('side(find("a"), "up")', '"horizontal" | "vertical"', '"up"', ""),
        ("count", "count is a module, not a value", "count", "count(...)"),
        ('1 if True else find("a")', "'else', like the other branch,", 'find("a")', "count("),
        ('[find("a")]', "a list needs", 'find("a")', ""),
        ("None", "cannot be None", "None", ""),
        ('count(find("a")', "'(' was never closed", "(", "A line is an expression"),
        ('A=1\nEVAL(expr="{B} + 1")', "in the expression, B is not defined", '"{B} + 1"', ""),
        ('A=1\nEVAL(expr="A + 1")', "A is not a slot", '"A + 1"', "{A}"),
        ("A=1\nEVAL(expr=A)", "needs an expression in quotes", "A", ""),
        ('find("a") or __xor__', "__xor__ is not defined", "__xor__", ""),
        ('"\\ud800"', "half of a character", '"\\ud800"', ""),
    ],
)
def test_mistakes_are_named_and_marked(text, problem, place, hint):
    error = refusal(text)
    assert problem in error.problem
    assert marked(error) == place
    assert hint in error.hint
    assert error.line == text.count("\n") + 1


@pytest.mark.parametrize(
    ("text", "images", "problem"),
    [
        ('find("a")', 2, "there are two images, so say which"),
        ('find("a", left)', 1, "left is one of two images"),
        ('find("a") | find("a", RIGHT)', None, "right is one of two images"),
    ],
)
def test_the_inputs_must_fit_the_number_of_images(text, images, problem):
    assert problem in refusal(text, images).problem


def test_line_numbers_count_fences_and_headings():
    assert refusal("Question: Why?\nProgram:\n```python\nnothing\n```").line == 4


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("import os", "imports are not allowed"),
        ("from os import system", "imports are not allowed"),
        ('__import__("os")', "there is no module __import__"),
        ('open("x", "w")', "there is no module open"),
        ('eval("1")', "there is no module eval"),
        ("image.array", "attribute access is not allowed"),
        ('"".join([])', "attribute access is not allowed"),
        ("cups[0]", "indexing is not allowed"),
        ('f"{image}"', "f-strings are not allowed"),
        ("(lambda: 1)()", "only be the key"),
        ("[c for c in cups for d in cups]", "a loop has one"),
        ("while True: pass", "a line must be an expression or an assignment"),
        ("def f(): pass", "a line must be an expression or an assignment"),
        ("cups += cups", "a line must be an expression or an assignment"),
        ("a, b = 1, 2", "only one plain name"),
        ("count(*cups)", "not part of the language"),
        ("count(**cups)", "no argument **"),
        ("(x := 1)", "not part of the language"),
        ("9 ** 9 ** 9", "not part of the language"),
        ("1 << 99", "not part of the language"),
        ("{1: 2}", "names are text in quotes"),
        ('b"x"', "not part of the language"),
        ("1j", "not part of the language"),
        ("cups is None", "not part of the language"),
        ("""EVAL(expr="__import__('os')")""", "calls are not allowed"),
        ('EVAL(expr="{cups}.image")', "attribute access is not allowed"),
        ('EVAL(expr="import os")', "it must be one expression"),
    ],
)
def test_the_rest_of_python_is_refused_before_any_model_runs(line, problem):
    engine = scripted_engine()
    with pytest.raises(ProgramError) as caught:
        engine.run(f'cups = find("cup")\n{line}\ncount(cups)', picture())
    assert problem in caught.value.problem
    assert caught.value.line == 2
    assert not any(backend.calls for backend in engine.models.loaded.values())


@pytest.mark.parametrize("text", ["", "  \n", "# a comment", "```\n```", "Program:"])
def test_an_empty_program_says_so(text):
    assert "empty" in refusal(text).problem
