"""Loops, records, many images and the modules that are worded only by their declarations."""

from dataclasses import replace

import pytest

from scripted import ScriptedVQA, picture, scripted_engine
from visprog import INPUT, Box, Context, Image, Objects, Scene, SceneObject, module
from visprog.evaluation.truth import check_claims
from visprog.explanations import explain, narrate
from visprog.explanations.claims import Count

CARS = [
    ("car", "white", 30),
    ("car", "white", 20),
    ("car", "red", 36),
    ("car", "blue", 10),
    ("bus", "red", 24),
]
SCENE = Scene(
    tuple(
        SceneObject(Box(2 + 38 * n, 40, 2 + 38 * n + side, 40 + side), label, {"color": color})
        for n, (label, color, side) in enumerate(CARS)
    )
)
CUP, SPOON = ("cup", (10, 20, 50, 60)), ("spoon", (130, 70, 180, 90))
PHOTOS = [[CUP, ("cup", (70, 20, 100, 50))], [CUP, SPOON], [SPOON], [CUP], []]
COLORS = 'query("color", x) for x in find("car")'
TOLD = "Two cars are white, one is red and one is blue."


def in_scene(program):
    return scripted_engine().run(program, picture([]), scene=SCENE)


def on_photos(program, count):
    return scripted_engine().run(program, *map(picture, PHOTOS[:count]))


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (f"[{COLORS}]", TOLD),
        (f"tally({COLORS})", TOLD),
        (f'{{"n": count(find("bus")), "colors": [{COLORS}]}}', f"There is one bus; t{TOLD[1:]}"),
        (
            '[query("color", x) for x in find("white car") | find("bus")]',
            "Of the two white cars and the bus, two are white and one is red.",
        ),
        (
            'query("color", min([x for x in find("car") if not matches(x, "blue")], key=area))',
            "The car with the least area that is not blue is white.",
        ),
        (f"len(distinct({COLORS})) == 1", TOLD),
        ('most_common(query("color", x) for x in find("white car"))', "Both white cars are white."),
        ('[query("color", x) for x in find("dog")]', "There are no dogs."),
        ('{"cars": count(find("car")), "buses": count(find("bus"))}', "There are four cars and one bus."),
        (
            '{"bus": query("color", find("bus")), "dog": query("color", find("dog"))}',
            "The bus is red and there are no dogs.",
        ),
        ('all(matches(x, "red") for x in find("car"))', "Three cars are not red and one is red."),
        ('matches(find("bus"), "red")', "The bus is red."),
        ('matches(find("bus"), "car")', "The bus does not match “car”."),
        ('matches(find("dog"), "red")', "There are no dogs."),
        ('query("color", find("dog")) == "red"', "There are no dogs."),
        (
            'count([x for x in find("car") if query("color", x) != "white"])',
            "There are two cars that are not white.",
        ),
        (
            'len([x for x in find("car") if query("color", x) in ["red", "blue"]])',
            "There are two cars that are either red or blue.",
        ),
        (
            'count([x for x in find("car") if matches(x, "white") and area(x) > 500])',
            "There is one white car with an area of more than 500 pixels.",
        ),
        (
            'exists([x for x in find("car") if matches(x, "blue") and area(x) > 500])',
            "There are no blue cars with an area of more than 500 pixels.",
        ),
        ('query("color", max(find("car"), key=area))', "The car with the greatest area is red."),
        (
            'query("color", max(find("car"), key=lambda x: count(left_of(find("car"), x))))',
            "The car with the most cars left of it is blue.",
        ),
        (
            '[width(x) for x in find("white car")]',
            "One white car has a width of 30 pixels and one has a width of 20 pixels.",
        ),
        ('area(find("bus"))', "The area of the bus is 576 pixels."),
        ('query("color", nth(find("car"), 3, "left"))', "The third car from the left is red."),
        ('query("color", nth(find("car"), 2, "largest"))', "The second largest car is white."),
        ('name(nearest(find("car"), find("bus")))', "The car nearest to the bus is a car."),
        (
            'name(largest(find("blue car") | find("bus")))',
            "The largest of the blue car and the bus is a bus.",
        ),
        ('exists(larger(find("bus"), find("blue car")))', "There is a bus larger than the blue car."),
        (
            'count(between(find("car"), find("red car") | find("bus")))',
            "There is one car between the red car and the bus.",
        ),
        ('exists(find("spoon") | find("fork") | find("knife"))', "There are no spoons, forks or knives."),
        ('exists(find("spoon") | (find("bus") | find("knife")))', "There is a bus."),
        (
            'pixelate(find("bus"), black_out(find("red car")))',
            "The red car is blacked out and the bus is pixelated.",
        ),
    ],
)
def test_each_form_reads_naturally_and_claims_only_what_is_true(program, text):
    result = in_scene(program)
    assert result.explanation == text
    assert check_claims(result.trace, SCENE)["false"] == 0


@pytest.mark.parametrize(
    ("program", "count", "text"),
    [
        (
            'sum(count(find("cup", i)) for i in images)',
            3,
            "There are two cups in the first image, one in the second image and none in the third image: "
            "three in all.",
        ),
        (
            'sum(count(find("cup", i)) for i in images)',
            5,
            "Two images have one cup, two have no cups and one has two cups: four in all.",
        ),
        (
            '[i for i in images if exists(find("spoon", i))]',
            5,
            "Three images have no spoons and two have a spoon.",
        ),
        (
            '[blur(find("cup", i), i) for i in images]',
            2,
            "The two cups in the left image are blurred, and the cup in the right image is blurred.",
        ),
        ('count([find("cup", i) for i in images])', 3, "There are three cups across the images."),
        ('ask(picture(3), "Is there a spoon?")', 3, "Judging by the third image, there is a spoon."),
    ],
)
def test_many_images_are_named_or_counted(program, count, text):
    assert on_photos(program, count).explanation == text


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Is it full?", "Both cups are full."),
        ("Would you drink it?", "Asked “Would you drink it?”, the model says “yes” about both cups."),
    ],
)
def test_answers_about_each_object_are_told_together(question, text):
    engine = scripted_engine(vqa=ScriptedVQA({question: "yes"}))
    assert engine.run(f'[ask(x, "{question}") for x in find("cup")]', picture()).explanation == text


@pytest.mark.parametrize(
    ("program", "told"),
    [
        (f"[{COLORS}]", "For each of the four cars, work out its color."),
        (
            '[x for x in find("car") if not matches(x, "red")]',
            "Of the four cars, keep those that are not red.",
        ),
        ('min(find("car"), key=width)', "Find the car with the least width."),
    ],
)
def test_a_loop_is_one_step_in_words(program, told):
    assert list(narrate(in_scene(program).trace).values())[1:] == [told]


def test_a_loop_s_phrases_point_at_their_own_objects_and_a_wrong_value_is_a_false_claim():
    trace = in_scene(f"[{COLORS}]").trace
    assert [len(span.objects) for span in explain(trace).spans if span.objects] == [2, 1, 1]
    repainted = SceneObject(SCENE.objects[0].box, "car", {"color": "green"})
    assert check_claims(trace, Scene((repainted, *SCENE.objects[1:])))["false"] == 1


@module(says="pill")
def pills(objects_seen: int, context: Context, image: Image = INPUT) -> Objects:
    context.note("“pill” was taught from 28 examples.", caveat=True)
    found = Objects.from_boxes(image, [(10 * n, 0, 10 * n + 8, 8) for n in range(objects_seen)], "pill")
    return replace(found, incomplete=True)


def test_an_incomplete_search_gives_at_least_and_a_module_s_caveat_is_said():
    explanation = explain(scripted_engine(modules=[pills]).run("count(pills(3))", picture()).trace)
    assert explanation.text == (
        "There are at least three pills. The search may have missed some. “pill” was taught from 28 examples."
    )
    assert isinstance(explanation.claims[0], Count) and not explanation.claims[0].exact


@pytest.mark.parametrize(
    ("plan", "caveat"),
    [
        ({"misfits": ["The program leaves out “red”."]}, "The program leaves out “red”."),
        ({"confidence": 0.3}, "The planner is only 30% sure that it understood the question."),
        ({"source": "How many mugs?"}, "The program was taken from the taught example “How many mugs?”"),
    ],
)
def test_doubts_about_the_plan_are_said(plan, caveat):
    trace = scripted_engine('count(find("cup"))').ask("How many cups?", picture()).trace
    trace.plan = trace.plan.model_copy(update={"confidence": 1.0, "misfits": [], "source": ""} | plan)
    assert explain(trace).text == f"There are two cups. {caveat}"


def test_an_edit_that_was_not_understood_says_that_nothing_was_done():
    text = scripted_engine('blur(find("cup"))').ask("Blur the cups and the spoon.", picture()).explanation
    assert text.startswith("Nothing was done, because the request was not fully understood. The program")
    assert text.count("spoon") == 1
