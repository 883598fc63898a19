import pytest

from scripted import ScriptedVQA, picture, scripted_engine
from visprog import BackendError

ASK = 'ask(image, "How many?")'


def run(program, first, second, effort="thorough"):
    vlm = second if isinstance(second, ScriptedVQA) else ScriptedVQA({"How many?": second})
    vlm.model = "larger"
    engine = scripted_engine(vqa=ScriptedVQA({"How many?": first}), vlm=vlm, settings={"effort": effort})
    return engine.run(program, picture()), vlm.calls


@pytest.mark.parametrize("program", [ASK, 'choose(image, "How many?", ["2", "3"])'])
@pytest.mark.parametrize(
    ("first", "effort", "answer"),
    [
        ({"2": 0.95, "3": 0.05}, "normal", "2"),
        ({"2": 0.55, "3": 0.45}, "normal", "2"),
        ({"2": 0.55, "3": 0.45}, "fast", "2"),
        ({"2": 0.9, "3": 0.1}, "thorough", "3"),
    ],
)
def test_the_vlm_is_always_asked_at_thorough_effort_and_the_trace_says_so(program, first, effort, answer):
    result, calls = run(program, first, {"3": 0.99}, effort)
    assert result.answer == answer
    assert bool(calls) == any("asked too" in note for note in result.notes) == (answer == "3")


@pytest.mark.parametrize(("effort", "answer"), [("normal", "3"), ("fast", "2")])
def test_a_doubtful_answer_gets_a_second_opinion(effort, answer):
    assert run(ASK, {"2": 0.2, "3": 0.1}, {"3": 0.9}, effort)[0].answer == answer


def test_two_spellings_of_one_answer_support_each_other():
    result, _ = run(ASK, {"2": 0.5, "3": 0.4}, {"three": 0.5, "four": 0.4})
    assert result.answer == "3" and result.trace.steps[0].probability == pytest.approx(0.45)


def test_without_the_vlm_the_first_answer_stands_with_a_note():
    class Offline(ScriptedVQA):
        def answer(self, queries, top=1):
            raise BackendError("Cannot download it.")

    result, _ = run(ASK, {"2": 0.5, "3": 0.4}, Offline())
    assert result.answer == "2" and "could not be asked. Cannot download it." in result.notes[0]
