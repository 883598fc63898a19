"""The reply to "Why?", and what a follow-up keeps of the answer before it."""

import pytest

from scripted import ScriptedDetector, ScriptedVQA, picture, picture_file, scripted_engine
from visprog import Correction
from visprog.cli import main
from visprog.explanations import numbered

PROGRAMS = {
    "How many cups and spoons are red?": 'count(where(find("cup") | find("spoon"), "Is it red?"))',
    "What is it?": 'ask(image, "What is it?")',
    "How many cups?": 'count(find("cup"))',
    "How many of those?": "count(those)",
    "How many of those are red?": 'count(filter(those, "red"))',
    "Why?": "evidence",
    "But why?": "evidence",
}


def test_why_tells_what_was_kept_and_left_out_with_the_answers_own_confidence():
    engine = scripted_engine(PROGRAMS, detector=ScriptedDetector(0.8))
    first = engine.ask("How many cups and spoons are red?", picture())
    why = engine.ask("Why?", after=first)
    for words in (
        "look for cups in the picture. It found two",
        "It kept two",
        "left out one",
        "closest call",
    ):
        assert words in why.answer
    assert f"the answer is {first.confidence:.0%} likely" in why.answer
    assert (why.confidence, why.objects, why.trace.pictures) == (
        first.confidence,
        first.objects,
        first.trace.pictures,
    )
    again = engine.ask("But why?", after=why)
    assert again.answer == why.answer == engine.restore(why.trace, picture()).answer
    assert engine.ask("How many of those?", after=again).answer == "2"


def test_why_gives_the_runner_up_of_a_models_answer():
    vqa = ScriptedVQA({"What is it?": {"tea": 0.5, "coffee": 0.3}})
    engine = scripted_engine(PROGRAMS, vqa=vqa)
    why = engine.ask("Why?", after=engine.ask("What is it?", picture()))
    assert "The model gave “tea” at 50%, against “coffee” at 30%" in why.answer


def test_the_command_line_follows_up_on_a_trace(tmp_path, scripted_environment, monkeypatch, capsys):
    photo, trace = str(picture_file(tmp_path / "table.png")), str(tmp_path / "trace.json")
    assert main(["ask", "How many cups are there?", photo, "--trace", trace]) == 0
    monkeypatch.setenv("SCRIPTED_REPLIES", '["evidence"]')
    assert main(["ask", "Why?", photo, "--after", trace]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("There are two cups. Step 1: look for cups")


@pytest.mark.parametrize("own", [False, True])
def test_a_restored_follow_up_keeps_an_inherited_correction_but_cannot_undo_it(own):
    engine = scripted_engine(PROGRAMS)
    first = engine.ask("How many cups?", picture())
    first = first.rerun({"OBJECTS0": Correction(remove=[first.objects[0]["id"]])})
    second = engine.ask("How many of those are red?", after=first)
    if own:
        second = second.rerun({second.steps[1]["name"]: Correction(add=[(120, 10, 150, 40)])})
    restored = engine.restore(second.trace, picture())
    assert (restored.answer, restored.trace.corrections) == (str(1 + own), second.trace.corrections)
    assert restored.undo().answer == "1" if own else restored.origin is None


def test_boxes_keep_their_numbers_through_corrections():
    result = scripted_engine().run('count(find("cup"))', picture())
    before = numbered(result.trace)
    result = result.rerun({"OBJECTS0": Correction(remove=[next(iter(before))], add=[(120, 10, 150, 40)])})
    assert before.items() < numbered(result.trace).items()
    assert sorted(numbered(result.trace).values()) == [1, 2, 3]
