"""Follow-ups that edit, and answers that are ties."""

import pytest

from core import IMAGE
from scripted import picture, scripted_engine
from visprog import Correction, Image, InputError, load_trace

CUPS, SPOON = 'black_out(find("cup"))', 'black_out(find("spoon"))'
CUP, DOG = ("cup", (10, 20, 50, 60)), ("dog", (70, 20, 100, 50))


def is_black(result, x, y):
    return not result.image.array[y, x].any()


def test_an_edit_goes_on_from_the_last_edited_picture_with_its_corrections():
    engine = scripted_engine(CUPS, 'count(find("spoon"))', SPOON)
    first = engine.ask("Black out the cups", IMAGE)
    spared = next(item["id"] for item in first.objects if item["box"][0] == 70)
    first = first.rerun({first.trace.steps[0].name: Correction(remove=[spared])})
    between = engine.ask("How many spoons are there?", after=first)
    assert (between.answer, between.image) == ("1", None)
    restored = engine.restore(between.trace, IMAGE)
    assert restored.trace.last_edit == CUPS
    last = engine.ask("Also black out the spoon", after=between)
    assert [is_black(last, *point) for point in ((30, 40), (85, 35), (150, 80))] == [True, False, True]


@pytest.mark.parametrize("questions", [1, 2])
def test_a_drawn_box_stays_covered_through_questions_that_were_saved_and_restored(questions, tmp_path):
    engine = scripted_engine(*['count(find("spoon"))'] * questions, SPOON)
    result = engine.run('x = find("cup")\nblack_out(x)', IMAGE).rerun(
        {"x": Correction(add=[(5, 95, 40, 115)])}
    )
    for _ in range(questions):
        engine.ask("How many spoons are there?", after=result).save_trace(tmp_path / "trace.json")
        result = engine.restore(load_trace(tmp_path / "trace.json"), IMAGE)
    last = engine.ask("Also black out the spoon", after=result)
    assert all(is_black(last, *point) for point in ((30, 40), (20, 105), (150, 80)))


def test_a_follow_up_may_start_again_from_the_original_and_says_so():
    engine = scripted_engine(CUPS, f"image; {SPOON}")
    last = engine.ask("Black out the spoon instead", after=engine.ask("Black out the cups", IMAGE))
    assert [is_black(last, 30, 40), is_black(last, 150, 80)] == [False, True]
    assert f"This starts again from the original, without: {CUPS}" in last.notes


def test_after_several_edits_those_are_the_objects_of_the_last():
    engine = scripted_engine(f"{CUPS}; {SPOON}", "count(those)")
    first = engine.ask("Black out the cups and then the spoon", IMAGE)
    assert engine.ask("Count them", after=first).answer == "1"


def test_why_with_nothing_before_it_says_how_to_follow_up():
    with pytest.raises(InputError, match="earlier answer, and there is none"):
        scripted_engine("evidence").ask("Why?", IMAGE)


@pytest.mark.parametrize(
    ("extreme", "noun", "answer"),
    [
        ("max", "dog", "c.png"),
        ("max", "cup", "a tie: a.png and c.png"),
        ("max", "bus", "none"),
        ("min", "cup", "b.png"),
        ("min", "dog", "a tie: a.png and b.png"),
    ],
)
def test_a_tie_between_photos_or_nothing_to_choose_from_is_the_answer(extreme, noun, answer):
    photos = [
        Image(picture(things), f"{n}.png") for n, things in zip("abc", [[CUP], [], [CUP, DOG]], strict=True)
    ]
    result = scripted_engine().run(
        f'name({extreme}(images, key=lambda i: count(find("{noun}", i))))', *photos
    )
    assert (result.status, result.answer) == ("ok", answer)
    assert ("ties for" in result.explanation, "None of the photos" in result.explanation) == (
        "tie" in answer,
        answer == "none",
    )
    assert result.report()


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('count(max(find("cup"), key=lambda x: side(x) == "left"))', "2"),
        ('max(find("cup"), key=lambda x: count(inside(find("dog"), x)))', "none"),
        ('most_common(name(x) for x in largest(find("cup")) | find("spoon"))', "a tie: cup and spoon"),
        ('[name(x) for x in first(find("cup") | find("spoon"), 2, "right")]', "cup, spoon"),
        ('count(first(find("cup"), 5, "tallest"))', "2"),
        ('side(first(find("cup") | find("spoon"), 1, "shortest"))', "right"),
    ],
)
def test_ties_and_the_first_few_among_objects(program, answer):
    result = scripted_engine().run(program, IMAGE)
    assert sorted(result.answer.split(", ")) == answer.split(", ")


def test_what_photos_have_in_common():
    result = scripted_engine().run("in_common()", picture([CUP, DOG]), picture())
    assert result.answer == "cup"
