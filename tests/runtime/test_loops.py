"""Loops, records and many images, with the probabilities that they carry."""

import pytest

from core import IMAGE, World, position, shown
from scripted import picture, scripted_engine
from visprog import Context, Correction, Image, Object, Objects, Uncertain, Unsure, module
from visprog.runtime import steps as runtime_steps
from visprog.trace import parse_trace

RED, BLUE, SURE_RED = {"red": 0.8, "blue": 0.2}, {"blue": 0.9, "red": 0.1}, {"red": 1.0}
CUP, DOG = ("cup", (10, 20, 50, 60)), ("dog", (70, 20, 100, 50))
PHOTOS = [Image(picture(things), f"{n}.png") for n, things in enumerate([[CUP], [], [CUP, DOG]])]
PHOTOS.append(Image(picture(), "3.png"))


def world(a=(), hues=(), *replies, **tables):
    """hue(x) is the distribution at the object's position in `hues`; None where there is no telling."""
    made = World(*replies, a=a, **tables)

    @module(replay=True)
    def hue(target: Object, context: Context) -> Uncertain[str]:
        made.ran.append(target.id)
        if hues[position(target)] is None:
            raise Unsure("It is too dark.")
        context.record.roles.append("vqa")  # its doubt is a model's own, as with `query`
        result = Uncertain.best(hues[position(target)])
        context.observe(target, "color", result.value, result.probability)
        return result

    made.engine.registry.add(hue)
    return made


HUES = '[hue(x) for x in things("a")]'
REDS = '(hue(x) == "red" for x in things("a"))'


@pytest.mark.parametrize(
    ("program", "a", "hues", "answer", "confidence"),
    [
        (HUES, [1, 0.9], [RED, BLUE], "red, blue", 0.8 * 0.9 * 0.9),
        (HUES, [], [], "none", 1),
        (f"all{REDS}", [1] * 12, [RED] * 12, "yes", 0.8),  # twelve small doubts are no accusation
        (f"all{REDS}", [1, 1], [SURE_RED, BLUE], "no", 0.9),
        (f"all{REDS}", [1, 0.3], [SURE_RED, BLUE], "yes", 1 - 0.3 * 0.9),  # a rejected one, by its score
        (f"all{REDS}", [1, 0.1], [SURE_RED], "yes", 1 - 0.1 * 0.5),  # too faint to be looked at
        (f"all{REDS}", [1, 1], [None, BLUE], "no", 0.95),
        (f"any{REDS}", [1] * 12, [BLUE] * 12, "no", 0.9),
        (f"any{REDS}", [1, 1], [RED, RED], "yes", 1 - 0.2 * 0.2),
        (f"any{REDS}", [], [], "no", 1),
        (f"sum{REDS}", [1, 1], [RED, BLUE], "1", 0.8 * 0.9 + 0.2 * 0.1),
        ('count([x for x in things("a") if hue(x) != "red"])', [1, 1], [RED, BLUE], "1", 0.74),
        ('len(things("a"))', [0.9, 0.8], [], "2", 0.72),
        (f"len(distinct({HUES})) == 1", [1] * 12, [RED] * 12, "yes", 0.8),
        (f"distinct({HUES})", [1] * 3, [{"Two": 1}, {"one": 1}, {"2": 1}], "Two, one", 1),
        (f"most_common({HUES})", [1] * 3, [{"blue": 1}, SURE_RED, SURE_RED], "red", 1),
        (f"most_common({HUES})", [1] * 2, [{"blue": 1}, SURE_RED], "a tie: blue and red", 1),
        (f"least_common({HUES})", [1] * 3, [SURE_RED, {"blue": 1}, SURE_RED], "blue", 1),
        (f"tally({HUES})", [1] * 3, [{"blue": 1}, RED, SURE_RED], "red: 2, blue: 1", 0.8),
        (f'"blue" in {HUES}', [1] * 12, [RED] * 12, "no", 0.8),
        ('max(hue(x) for x in things("a"))', [1, 1], [{"3": 0.7, "9": 0.3}, {"5": 1}], "5", 0.7),
        ("min(2, 1, 3) + len([1, 2]) + sum([1, 2])", [], [], "6", 1),
        ('[c for c in ["red", "blue"] if c != "red"]', [], [], "blue", 1),
    ],
)
def test_probabilities_go_through_every_form(program, a, hues, answer, confidence):
    result = world(a, hues).run(program)
    assert (result.answer, result.error) == (answer, None)
    assert result.confidence == pytest.approx(confidence, abs=2e-3)
    assert parse_trace(result.trace.model_dump_json()).model_dump() == result.trace.model_dump()


@pytest.mark.parametrize(
    ("program", "a", "hues", "message"),
    [
        (f"all{REDS}", [0.1], [], "No a was found. That leaves nothing to check."),
        (f"all{REDS}", [1, 1], [RED, None], "It is too dark."),
        (f"most_common({HUES})", [], [], "No a was found."),
        ('hue(max(things("a"), key=hue))', [], [], "No a was found."),
    ],
)
def test_what_cannot_be_judged_is_unsure_and_says_why(program, a, hues, message):
    result = world(a, hues).run(program)
    assert (result.status, result.error) == ("unsure", message)


def test_a_list_remembers_each_items_object_and_the_scene_graph_their_attributes():
    result = world([1, 0.9, 1], [RED, BLUE, None]).run(HUES)
    items = result.trace.steps[-1].output.items
    assert {i.object.id: (i.value and i.value.value, i.probability) for i in items} == {
        "a0": ("red", 0.8),
        "a1": ("blue", 0.81),
        "a2": (None, 1),
    }
    assert "Of 3, there is no answer for 1. It is too dark." in result.notes
    assert result.scene_graph.nodes["a1"]["attributes"] == {"color": "blue"}
    assert [(each["id"], each["value"]) for each in result.objects] == [
        ("a0", "red"),
        ("a2", None),
        ("a1", "blue"),
    ]


def test_each_answer_of_a_record_has_its_own_confidence():
    program = (
        '{"n": count(things("a")), "first": hue(things("b")), "gone": hue(things("c")), "all": ["x", "y"]}'
    )
    result = world([0.9], [RED], b=[0.6], c=[]).run(program)
    entries = result.trace.steps[-1].output.entries
    assert [entry.probability for entry in entries.values()] == [0.9, 0.48, None, 1]
    assert (result.answer, result.confidence) == ("n: 1; first: red; gone: unknown; all: x, y", 0.48)
    assert result.to_dict()["value"] == {"n": 1, "first": "red", "gone": None, "all": ["x", "y"]}


def test_what_does_not_depend_on_the_member_runs_once_and_its_doubt_counts_once():
    made = world([1] * 4, [SURE_RED] * 4, t={"red": 1.0}, b=[0.7])
    result = made.run('all(hue(x) == say("t") == hue(things("b")) for x in things("a"))')
    assert (made.ran.count("t"), made.ran.count("b"), result.confidence) == (1, 1, 0.7)


def test_the_highest_key_wins_with_the_chance_that_no_other_overtakes_it():
    result = world([1, 1, 1], [{"3": 0.7, "9": 0.3}, {"5": 1}, {"1": 1}]).run('b = max(things("a"), key=hue)')
    assert (shown(result, "b"), result.confidence) == (["a1"], 0.7)


def test_loops_nest():
    made = world([1] * 3, [SURE_RED, {"blue": 1}, SURE_RED])
    result = made.run('a = things("a")\nb = [x for x in a if count([y for y in a if hue(y) == hue(x)]) > 1]')
    assert shown(result, "b") == ["a0", "a2"]


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('sum(count(find("cup", i)) for i in images)', "4"),
        ('sum(count(find("cup")) for image in images)', "4"),
        ('[i for i in images if exists(find("cup", i))]', "0.png, 2.png, 3.png"),
        ('max(images, key=lambda i: count(find("cup", i)))', "3.png"),
        ('count([find("cup", i) for i in images])', "4"),
        ('count(find("dog", picture(3))) + len(images)', "5"),
        ('any(all(area(x) > 1000 for x in find("cup", i)) for i in images)', "yes"),  # one photo has no cup
        ('[blur(find("cup", i), i) for i in images]', "4 images"),
    ],
)
def test_many_images(program, answer):
    result = scripted_engine().run(program, *PHOTOS)
    assert (result.answer, result.error) == (answer, None)
    assert list(parse_trace(result.trace.model_dump_json()).inputs) == [f"image-{n}" for n in (1, 2, 3, 4)]


def test_other_is_the_other_of_two():
    program = 'any(exists(find("dog", i)) and not exists(find("cup", other(i))) for i in images)'
    engine = scripted_engine()
    assert [engine.run(program, PHOTOS[n], PHOTOS[2]).answer for n in (0, 1)] == ["no", "yes"]
    assert "other() needs two photos, not 4" in engine.run(program, *PHOTOS).error


def test_the_model_calls_of_a_loop_are_batched():
    engine, sizes = scripted_engine(), []
    vqa = engine.models.loaded["vqa"]
    answer = vqa.answer
    vqa.answer = lambda queries, top=1: sizes.append(len(queries)) or answer(queries, top)
    assert engine.run('[ask(i, "How many cups?") for i in images]', *PHOTOS).value == ("1", "0", "1", "2")
    assert sizes == [4]


def test_the_work_of_loops_is_bounded(monkeypatch):
    monkeypatch.setattr(runtime_steps, "MAX_LOOP_STEPS", 50)
    result = world([1] * 9, [RED] * 9).run('a = things("a")\n[any(hue(x) == hue(y) for y in a) for x in a]')
    assert (result.status, result.trace.steps[-1].status) == ("error", "failed")
    assert "more than 50 steps" in result.error


def test_a_failure_in_a_round_names_its_step_unless_the_candidate_was_rejected():
    program = 'sum(hue(x) + 1 for x in things("a"))'
    failed = world([1, 1], [{"2": 1}, RED]).run(program)
    assert failed.error == "A number is needed, but the text is 'red'.\nIn step x.1 = x.0 + 1"
    assert world([1, 0.3], [{"2": 1}, RED]).run(program).answer == "3"


def test_the_weakest_step_may_be_one_item():
    weakest = world([1, 1], [SURE_RED, RED]).run(f"all{REDS}").trace.weakest
    assert (weakest.step, weakest.value, weakest.answer) == ("LIST0[a1].0", "blue", "no")


def test_a_corrected_item_holds_when_another_box_is_removed():
    made = world([1] * 3, [RED] * 3)
    first = made.run(f"tally({HUES})")
    made.ran.clear()
    step = first.trace.by_name["LIST0"].rounds[1].value.ref
    second = first.rerun({step: "blue"})
    third = second.rerun({"OBJECTS0": Correction(remove=["a0"])})
    assert [each.value for each in (first, second, third)] == [
        {"red": 3},
        {"red": 2, "blue": 1},
        {"red": 1, "blue": 1},
    ]
    assert not made.ran


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('hue(things("a")) == "red"', "no"),
        ('exists(left_of(things("b"), things("a")))', "no"),
        ('not exists(left_of(things("b"), things("a")))', "yes"),
        ('hue(things("a")) or exists(things("b"))', "yes"),
        ('hue(things("a"))', None),
        ('count(left_of(things("b"), things("a")))', None),
    ],
)
def test_a_statement_about_something_absent_is_false_and_a_question_unsure(program, answer):
    result = world(b=[1]).run(program)
    assert result.answer == result.rerun().answer == answer
    assert "No a was found." in (result.error if answer is None else result.notes[0])


@pytest.mark.parametrize("name", ["len", "max", "min", "sum", "all", "any", "images"])
def test_a_module_or_variable_keeps_a_name_that_the_language_also_has(name):
    @module(name=name)
    def own(objects: Objects) -> int:
        return 7

    made = World(a=[1])
    assert made.run(f'{name} = things("a")\ncount({name})').answer == "1"
    assert scripted_engine(modules=[own]).run(f'{name}(find("cup"))', IMAGE).answer == "7"


def test_a_corrected_item_overrules_an_earlier_confirmation_of_the_loops_objects():
    first = world([1, 1], [RED, RED]).run('b = [x for x in things("a") if hue(x) == "red"]')
    assert shown(first.rerun({"b": Correction()}).rerun({"b[a1].0": "blue"}), "b") == ["a0"]
