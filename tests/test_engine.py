from types import SimpleNamespace

import pytest

from core import IMAGE, World, shown
from scripted import picture, scripted_engine
from visprog import BackendError, Correction, Engine, InputError, Scene, Settings
from visprog.planner import Plan


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda e: e.ask("  ", IMAGE), "The question is empty"),
        (lambda e: e.ask(IMAGE, "Why?"), "It comes before the images"),
        (lambda e: e.ask("Why?"), "from 1 to 64 images, not 0"),
        (lambda e: e.ask("Why?", *[IMAGE] * 65), "from 1 to 64 images, not 65"),
        (lambda e: e.ask("Why?", "absent.png"), "absent.png: no such file"),
        (lambda e: e.ask("Why?", IMAGE, votes=26), "from 1 to 25"),
        (lambda e: e.ask("Why?", IMAGE, method="magic"), "no method 'magic'"),
        (lambda e: e.ask("Why?", IMAGE, IMAGE, scene=Scene(())), "describes one image"),
        (lambda e: e.run(b"1", IMAGE), "A program is text"),
        (lambda e: Engine(Settings(), cache=False), "not both"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_asked(action, message):
    engine = scripted_engine()
    with pytest.raises(InputError, match=message):
        action(engine)
    assert not any(backend.calls for backend in engine.models.loaded.values())


def test_the_direct_method_asks_vqa_and_no_llm():
    engine = scripted_engine()
    result = engine.ask("How many cups?", IMAGE, method="direct")
    assert (result.answer, result.trace.method, list(result.trace.models)) == ("2", "direct", ["vqa"])
    assert not engine.models.loaded["llm"].calls


def test_two_images_are_left_and_right():
    engine = scripted_engine('count(find("cup", left)) - count(find("cup", right))')
    assert engine.ask("How many more?", picture([]), IMAGE).answer == "-2"


def test_a_failed_planner_still_leaves_a_trace_and_a_report():
    result = scripted_engine(BackendError("The server is down.")).ask("Why?", IMAGE)
    assert (result.status, result.error) == ("error", "The server is down.")
    assert "The run failed: the server is down." in result.report()
    with pytest.raises(InputError, match="no program to correct"):
        result.rerun()
    with pytest.raises(InputError, match="no program to follow up on"):
        result.engine.ask("And then?", after=result)


def test_steps_are_announced_as_they_finish():
    seen = []
    scripted_engine().ask("How many?", IMAGE, on_plan=lambda _: seen.append("plan"), on_step=seen.append)
    assert [seen[0], *(step.module for step in seen[1:])] == ["plan", "find", "count"]


@pytest.mark.parametrize(("least", "status"), [(0.7, "ok"), (0.71, "unsure")])
def test_below_the_minimum_confidence_a_run_is_unsure_and_keeps_its_answer(least, status):
    result = World(a=[0.7], settings={"min_confidence": least}).run('count(things("a"))')
    assert (result.status, result.answer, result.confidence) == (status, "1", 0.7)
    assert status == "ok" or "0.70, is below the minimum of 0.71" in result.error


def voting(*names, **settings):
    tables = {"two": {"Two.": 0.6}, "2": {"2": 0.9}, "3": {"3": 0.99}}
    replies = [f'say("{name}")' if name in tables else name for name in names]
    world = World(*replies, settings=settings, **tables)
    return world, world.ask(votes=len(names))


@pytest.mark.parametrize(
    ("names", "answer", "confidence", "chosen"),
    [
        (("3", "two", "2"), "Two.", 0.5, 1),
        (("two", "3"), "3", 0.495, 1),  # a tie goes to the more confident
        (('say("3") / 0', 'say("2") / 0', "2"), "2", 0.3, 2),  # failures abstain
        (('say("3") / 0', 'say("2") / 0'), None, None, 0),
    ],
)
def test_the_majority_wins_and_every_vote_is_recorded(names, answer, confidence, chosen):
    world, result = voting(*names)
    assert (result.answer, result.confidence) == (answer, confidence)
    assert [vote.chosen for vote in result.trace.votes] == [n == chosen for n in range(len(names))]
    assert result.program == result.trace.votes[chosen].program
    prompts = world.engine.models.loaded["llm"].calls
    assert [(p.seed, p.temperature > 0) for p in prompts] == [(n, n > 0) for n in range(len(names))]


def test_the_minimum_confidence_applies_to_the_vote_as_a_whole():
    assert voting("3", "two", "2", min_confidence=0.55)[1].status == "unsure"
    assert voting("two", "2", min_confidence=0.7)[1].status == "ok"


def test_a_follow_up_builds_on_the_earlier_objects_and_their_corrections():
    world = World(a=[1, 1, 1], f=[1, 1, 0])
    planning('a = things("a")\ncount(a)', 'count(passing(those, "f"))', engine=world.engine)
    first = world.ask().rerun({"a": Correction(remove=["a0"])})
    second = world.ask("And how many of those pass?", after=first)
    assert (first.answer, second.answer, shown(second, "those")) == ("2", "1", ["a1", "a2"])
    assert world.ran == ["a", "f"]
    assert world.engine.followed[1].program == 'count(things("a"))'


def test_those_is_every_set_that_the_answer_was_about():
    first = 'count(things("a") if 1 else things("c")) > count(things("b"))'
    world = World(a=[1, 1], b=[*[0] * 5, 1])
    planning(first, "count(those)", engine=world.engine)
    assert world.ask("How many in all?", after=world.ask()).answer == "3"


def test_a_follow_up_takes_no_new_image():
    engine = scripted_engine()
    with pytest.raises(InputError, match="about the earlier images"):
        engine.ask("And here?", IMAGE, after=engine.ask("How many?", IMAGE))


def planning(*plans, engine=None):
    """An engine whose planner gives these programs or plans in turn, and keeps what each followed."""
    engine, queue = engine or scripted_engine(), list(plans)
    engine.followed = []

    def plan(question, images, sample, earlier, still=False):
        engine.followed.append(earlier)
        text, fit = queue.pop(0) if isinstance(queue[0], tuple) else (queue.pop(0), {})
        text = f"those = {earlier.those}\n{text}" if "those" in text else text
        return Plan(engine.check(text, images), question, **fit)

    engine.planner = SimpleNamespace(plan=plan)
    return engine


def test_votes_on_an_edit_go_by_its_pixels():
    cups, spoon = 'black_out(find("cup"))', 'black_out(find("spoon"))'
    assert planning(spoon, cups, cups).ask("Hide them.", IMAGE, votes=3).program == cups


def test_the_plans_confidence_counts_until_a_person_edits_the_program():
    fit = {"confidence": 0.5, "misfits": ("It ignores red.",), "source": "Count them."}
    result = planning(("n = 1 + 1\nn * 2", fit)).ask("How many?", IMAGE)
    assert (result.status, result.confidence, result.notes) == (
        "ok",
        0.5,
        ["Not understood: It ignores red."],
    )
    assert (result.trace.plan.confidence, result.trace.plan.source) == (0.5, "Count them.")
    assert result.rerun({"n": 3}).confidence == result.engine.restore(result.trace, IMAGE).confidence == 0.5
    edited = result.rerun(program="3")
    assert (edited.confidence, edited.notes) == (1, [])


def test_an_edit_that_does_not_cover_the_request_gives_no_image():
    result = planning(('blur(find("cup"))', {"misfits": ("It ignores red.",)})).ask("Blur red cups.", IMAGE)
    assert (result.status, result.error, result.image) == ("unsure", "It ignores red.", None)
    assert result.rerun().image is None
    assert result.rerun(program='blur(find("red cup"))').image is not None


@pytest.mark.parametrize(
    ("program", "images", "those"),
    [
        ('ask(image, "Is it red?")', 1, ""),
        ('[side(x) == side(find("spoon")) for x in find("cup")]', 1, 'find("cup")'),
        ('[side(x) for x in find("cup") if area(x) > 1000]', 1, '[x for x in find("cup") if area(x) > 1000]'),
        ('sum(count(find("cup", i)) for i in images)', 3, '[find("cup", i) for i in images]'),
    ],
)
def test_a_follow_up_works_after_any_answer_and_why_keeps_the_subject(program, images, those):
    engine = planning(program, 'evidence = "Because."', "1")
    first = engine.ask("First?", *[IMAGE] * images)
    why = engine.ask("Why?", after=first)
    last = engine.ask("And?", after=why)
    assert engine.followed[1] == engine.followed[2]
    assert engine.followed[1].those == those
    assert [(each.question, each.answer) for each in last.trace.earlier] == [
        ("First?", first.answer),
        ("Why?", why.answer),
    ]
