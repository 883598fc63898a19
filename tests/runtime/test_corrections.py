import pytest

from core import IMAGE, World, shown
from scripted import picture, scripted_engine
from visprog import Correction, InputError
from visprog.trace import parse_trace

PROGRAM = 'a = things("a")\nb = passing(a, "f")\nn = count(b)\nt = say("t")\nn + t'


@pytest.fixture
def world():
    return World(a=[1, 1, 1, 0.001], f=[1] * 20, t="ten")


@pytest.mark.parametrize(
    ("overrides", "answer", "ran"),
    [
        ({"a": Correction(remove=["a0"])}, "12", {"f"}),
        ({"a": Correction(keep=["a3"])}, "14", {"f"}),
        ({"a": Correction(add=[(100, 50, 120, 70)])}, "14", {"f"}),
        ({"b": Correction(remove=["a0", "a1"])}, "11", set()),
        ({"n": "seven"}, "17", set()),
        ({"t": 1}, "4", set()),
        ({}, "13", set()),
    ],
)
def test_a_correction_runs_only_the_steps_downstream(world, overrides, answer, ran):
    first = world.run(PROGRAM)
    world.ran.clear()
    second = first.rerun(overrides)
    assert (first.answer, second.answer) == ("13", answer)
    assert set(world.ran) == ran
    assert {step.name for step in second.trace.steps if step.corrected} == set(overrides)
    assert all(step.status == "done" for step in second.trace.steps)


def test_earlier_corrections_hold_through_later_ones_and_an_edited_program(world):
    result = (
        world.run(PROGRAM).rerun({"a": Correction(remove=["a0"])}).rerun({"a": Correction(remove=["a1"])})
    )
    world.ran.clear()
    edited = result.rerun(program='count(things("a")) * 100')
    assert (result.answer, edited.answer) == ("11", "100")
    assert edited.trace.program_edited
    assert not world.ran


@pytest.mark.parametrize("together", [False, True])
def test_a_corrected_set_follows_a_correction_upstream_of_it(world, together):
    late, early = {"b": Correction(remove=["a0"])}, {"a": Correction(remove=["a1"])}
    result = world.run(PROGRAM)
    result = result.rerun(late | early) if together else result.rerun(late).rerun(early)
    assert (shown(result, "a"), shown(result, "b"), result.answer) == (["a0", "a2"], ["a2"], "11")
    assert result.rerun().answer == "11"


def test_a_persons_verdict_is_never_reversed():
    settled = World(a=[0.45] * 4).run('a = things("a")\nexists(a)')
    corrected = settled.rerun({"a": Correction(remove=shown(settled, "a"))})
    assert (settled.answer, corrected.answer) == ("yes", "no")


def test_a_rerun_of_a_settled_run_gives_the_same_answer_without_running_a_step():
    world = World(a=[0.4] * 3)
    result = world.run('exists(things("a"))').rerun()
    assert (result.answer, world.ran) == ("yes", ["a"])


def test_drawing_a_box_rescues_an_unsure_run_on_the_image_that_the_step_looked_at():
    program = 'cups = find("cup", right)\nx = the(cups - cups)\nside(x)'
    unsure = scripted_engine().run(program, picture(), picture())
    rescued = unsure.rerun({"x": Correction(add=[(150, 10, 190, 50)])})
    assert (unsure.status, rescued.answer) == ("unsure", "right")
    assert rescued.trace.by_name["x"].output.items[0].picture == "right"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"aa": 1}, "no step aa. Did you mean a?"),
        ({"a": Correction(remove=["zz"])}, "no object with the id zz"),
        ({"a": Correction(add=[(500, 500, 600, 600)])}, "cover part of the image"),
        ({"a": Correction(add=[(1, 2, 3)])}, "must be x0, y0, x1, y1"),
        ({"a": Correction(add=[(0, 0, float("nan"), 9)])}, "must be x0, y0, x1, y1"),
        ({"a": 3}, "a is objects, so it cannot be set to 3"),
        ({"n": Correction()}, "n is a number, not objects"),
        ({"n": "lots"}, "A number is needed"),
        ({"n": -3}, "a whole number from 0 up, not -3"),
        ({"n": 2.5}, "a whole number from 0 up, not 2.5"),
        ({"n": None}, "cannot be set to None"),
        ({"t": float("inf")}, "out of range"),
        ({"t": "x" * 200_000}, "the limit is 100,000"),
    ],
)
def test_a_correction_that_does_not_fit_is_refused(world, overrides, message):
    with pytest.raises(InputError, match=message):
        world.run(PROGRAM).rerun(overrides)


def stored(result):
    return parse_trace(result.trace.model_dump_json())


def test_removed_boxes_stay_in_the_trace_and_drawn_ones_are_a_persons(world):
    result = world.run(PROGRAM).rerun({"a": Correction(remove=["a0"])})
    step = result.rerun({"a": Correction(add=[(100, 50, 120, 70)])}).trace.by_name["a"]
    assert [item.id for item in step.removed] == ["a0"]
    assert [item.box for item in step.output.items if item.drawn] == [(100, 50, 120, 70)]
    assert step.notes == ["A person removed 1 box and drew 1 box."]
    assert [item.id for item in step.output.rejected] == ["a3"]
    assert result.rerun({"a": Correction(keep=["a0", "a3"])}).answer == "14"


def test_a_later_box_fix_wins_over_an_earlier_count(world):
    counted = world.run(PROGRAM).rerun({"n": 7})
    fixed = counted.rerun({"a": Correction(remove=["a0"])})
    assert (counted.answer, shown(counted, "a"), fixed.answer) == ("17", ["a0", "a1", "a2"], "12")
    assert "The value set for n was dropped, since a was corrected after it." in fixed.notes


def test_a_restored_object_goes_when_its_source_does_also_after_reopening():
    world = World(a=[0.9, 0.8], f=[0.9, 0.3])
    saved = world.run('a = things("a")\nb = passing(a, "f")\ncount(b)').rerun({"b": Correction(keep=["a1"])})
    reopened = world.engine.restore(stored(saved), IMAGE)
    assert (reopened.answer, reopened.confidence) == (saved.answer, saved.confidence) == ("2", 1)
    assert reopened.rerun({"a": Correction(remove=["a0", "a1"])}).answer == "0"


def test_every_turn_is_stored_replayed_and_can_be_undone(world):
    result = world.run(PROGRAM).rerun({"a": Correction(remove=["a0"]), "t": "one"})
    result = result.rerun(program=PROGRAM + " + 100").rerun({"a": Correction(add=[(100, 50, 120, 70)])})
    assert (result.trace.original.answer, result.trace.original.program) == ("13", PROGRAM)
    live, answers = world.engine.restore(stored(result), IMAGE), []
    assert live.trace.corrections == result.trace.corrections
    for _ in range(3):
        answers.append((live.answer, live.trace.program_edited))
        live = live.undo()
    assert (answers, live.answer) == ([("104", True), ("103", True), ("3", False)], "13")
    with pytest.raises(InputError, match="no correction to undo"):
        live.undo()


def test_a_trace_with_no_history_is_restored_from_its_corrected_steps(world):
    change = Correction(remove=["a0"], keep=["a3"], add=[(100, 50, 120, 70)])
    trace = stored(world.run(PROGRAM).rerun({"a": change, "t": "1"}))
    trace.corrections, trace.original = [], None
    restored = world.engine.restore(trace, IMAGE)
    assert (restored.answer, [c.step for c in restored.trace.corrections]) == ("5", ["a", "t"])


def test_a_box_that_is_not_found_again_is_mentioned_and_the_rest_replayed(world):
    trace = stored(world.run(PROGRAM).rerun({"a": Correction(remove=["a0", "a2"])}))
    restored = World(a=[1, 1], f=[1, 1], t="ten").engine.restore(trace, IMAGE)
    assert restored.answer == "11"
    assert "1 were not found again" in restored.notes[0]


def test_an_edited_program_says_which_corrections_it_dropped(world):
    result = (
        world.run(PROGRAM).rerun({"a": Correction(remove=["a0"]), "t": 5}).rerun(program='count(things("a"))')
    )
    assert [note for note in result.notes if "dropped" in note] == [
        "The correction of t was dropped, since the edited program has no such step. A person set this value."
    ]
    assert result.rerun(program=PROGRAM).answer == "12"


@pytest.mark.parametrize("change", [Correction(), Correction(remove=["a0"]), Correction(keep=["a2"])])
@pytest.mark.parametrize("last", ["count(a)", "exists(a)", "count(a) > 1", "a"])
def test_correcting_boxes_never_lowers_the_confidence(change, last):
    first = World(a=[0.99, 0.6, 0.4, 0.3]).run(f'a = things("a")\n{last}')
    assert first.confidence < first.rerun({"a": change}).confidence == 1
