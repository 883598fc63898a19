import pytest

from core import SIGNATURES
from visprog import ProgramError
from visprog.language import compile_program, format_expression, format_steps


@pytest.mark.parametrize(
    ("text", "images", "kind"),
    [
        ('{"men": count(find("man")), "colors": [query("color", x) for x in find("car")]}', 1, "record"),
        ('count([x for x in find("car") if query("color", x) != "white"])', 1, "number"),
        ('all(exists(having(x, "hat")) for x in find("man") | find("boy"))', 1, "truth"),
        ('len(distinct(query("color", x) for x in find("cup"))) == 1', 1, "truth"),
        ('most_common(query("color", x) for x in find("cup"))', 1, "text"),
        ('most_common(count(find("dog", i)) for i in images)', 5, "number"),
        ('tally(query("color", x) for x in find("cup"))', 1, "record"),
        ('name(max(find("car"), key=area))', 1, "text"),
        ('max(images, key=lambda i: count(find("dog", i)))', 64, "image"),
        ("[blur(faces(i), i) for i in images]", 3, "images"),
        ('[find("dog", i) for i in images]', 3, "objects"),
        ('any(exists(find("a", i)) and exists(find("b", other(i))) for i in images)', 2, "truth"),
        ('all(any(matches(x, "red") for x in find("cup", i)) for i in images)', 2, "truth"),
        ('count(find("a", picture(3)))', 4, "number"),
        ('tag(find("car"), color="red")', 1, "image"),
    ],
)
def test_each_form_is_typed_and_prints_as_it_was_written(text, images, kind):
    program = compile_program(text, SIGNATURES, images)
    assert (program.type, format_expression(program, SIGNATURES)) == (kind, text)
    assert compile_program(format_steps(program), SIGNATURES, images) == program


def test_a_loop_is_one_step_and_what_does_not_depend_on_its_member_stands_before_it():
    text = 'all(side(x) == side(find("bus")) for x in find("car"))'
    assert format_steps(compile_program(text, SIGNATURES)).split("\n") == [
        'OBJECTS0 = find(phrase="car", image=image)',
        'OBJECTS1 = find(phrase="bus", image=image)',
        "OBJECTS2 = the(objects=OBJECTS1)",
        "TEXT0 = side(target=OBJECTS2)",
        "LIST0 = [side(target=x) == TEXT0 for x in OBJECTS0]",
        "TRUTH0 = all(LIST0)",
    ]


def test_a_loops_variable_never_captures_a_step_of_the_same_name():
    program = compile_program('x = find("a")\ny = x\n[count(x | y) for x in find("b")]', SIGNATURES)
    assert format_expression(program, SIGNATURES) == '[count(x | find("a")) for x in find("b")]'


@pytest.mark.parametrize(
    ("text", "problem", "hint"),
    [
        ('count(find("dog"))', "there are 3 images, so say which", "for i in images"),
        ('find("dog", left)', "there are 3 images, so say which", "picture(n)"),
        ('find("dog", images)', "needs an image, but images is images", "each in turn"),
        ("any(a)", "any() needs a list, but a is objects", "Did you mean exists(a)?"),
        ("max(a)", "max() needs a list", "max(a, key=area)"),
        ("max(a, key=3)", "a key is a module's name", "key=area"),
        ("max(a, key=crop)", "a key needs a number", ""),
        ("[1 for x in 3]", "a loop needs objects or a list or images", ""),
        ("[1 for x in a if x]", "'if' needs a truth value", "exists(x)"),
        ("[1 for x, y in a]", "one plain variable", ""),
        ("[1 for x in a]\nx", "x is not defined", ""),
        ("[any(any(exists(x & y & z) for z in a) for y in a) for x in a]", "nest at most 2 deep", ""),
        ('{"a": a}', "a record needs", "count(a)"),
        ('{"a": 1, "a": 2}', 'the name "a" twice', ""),
        ("{}", "a record has from 1", ""),
    ],
)
def test_mistakes_are_named_before_any_model_loads(text, problem, hint):
    with pytest.raises(ProgramError) as caught:
        compile_program(f'a = find("a", picture(1))\n{text}', SIGNATURES, 3)
    assert problem in caught.value.problem
    assert hint in caught.value.hint
