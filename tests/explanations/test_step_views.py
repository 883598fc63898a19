from scripted import picture, scripted_engine
from visprog.explanations import filled_in, narrate, weakest_link
from visprog.explanations.narration import OPERATORS as WORDED
from visprog.language.operators import OPERATORS

PROGRAM = 'count(left_of(find("cup"), find("spoon"))) > 1 or exists(find("dog"))'


def trace_of(program):
    return scripted_engine().run(program, picture()).trace


def test_each_step_is_told_in_plain_words():
    assert list(narrate(trace_of(PROGRAM)).values())[:7] == [
        "Look for cups in the picture.",
        "Look for spoons in the picture.",
        "Take the spoon.",
        "Of the two cups, keep those to the left of the spoon.",
        "Count the cups to the left of the spoon.",
        "Check whether 2 is more than 1.",
        "Look for dogs in the picture.",
    ]


def test_every_built_in_module_and_operator_has_its_own_words():
    meanings = {name: item.meaning for name, item in scripted_engine().registry.modules.items()}
    wordless = ("one", "count", "existence", "reading", "refusal")
    assert not [
        name for name, m in meanings.items() if not (m.says or m.cases or m.step or m.kind in wordless)
    ]
    assert OPERATORS.keys() <= WORDED.keys()


def test_values_take_the_place_of_names():
    lines = [(line.call, line.value) for line in filled_in(trace_of(PROGRAM))]
    assert lines[3:7] == [
        ("left_of([2 cups], [1 spoon])", "2 cups"),
        ("count([2 cups])", "2"),
        ("2 > 1", "yes"),
        ('find("dog", image)', "skipped"),
    ]


def test_a_classic_expression_is_filled_in_too():
    trace = trace_of("B=LOC(image=IMAGE,object='cup')\nN=COUNT(box=B)\nA=EVAL(expr='({N} + 1) * 2')")
    assert filled_in(trace)[-1].call == "EVAL((2 + 1) * 2)"


def test_the_weakest_step_is_marked_with_the_other_answer():
    trace = trace_of('ask(image, "Is there a cup?")')
    assert [line.weakest for line in filled_in(trace)] == [True]
    assert weakest_link(trace) == "The next likeliest answer is “no” (5%)."
