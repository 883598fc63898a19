import pytest

from core import IMAGE
from scripted import scripted_engine
from visprog import Completion, InputError, module


def misfits(request, program, images=1):
    return " ".join(scripted_engine(program).plan(request, images).misfits)


@pytest.mark.parametrize(
    ("request_", "program", "finding"),
    [
        ("Is it safe to swim here?", 'not exists(find("lifeguard"))', 'looks for "lifeguard"'),
        ("How many parked cars are there?", 'count(find("car"))', 'leaves out "parked"'),
        ("How many crates are there?", 'count(find("crane"))', 'looks for "crane"'),
        ("How many whte plates are there?", 'count(find("plate"))', 'leaves out "whte"'),
        ("Count the zorbish crates.", 'count(find("crate"))', 'leaves out "zorbish"'),
        ("Are there at least 3 bottles on the shelf?", 'count(find("bottle")) >= 3', 'leaves out "shelf"'),
        ("Are there exactly four cups?", 'exists(find("cup"))', '"four"'),
        ("Is there a person without a hat?", 'exists(having(find("person"), "hat"))', '"without"'),
        ("Is there a cup that isn't red?", 'exists(find("red cup"))', '"not"'),
        ("Blur the faces and licence plates", "blur(faces())", '"licence", "plates"'),
        ("Pixelate the faces", "cutout(faces())", '"pixelate"'),
        ("Make the background blurry around the cup", 'blur(find("cup"))', '"background"'),
        ("Is there a child on a bicycle?", 'exists(find("child") & find("bicycle"))', "to be two things"),
        ("Are there more cups than cups?", 'count(find("cup")) > count(find("cup"))', "against itself"),
    ],
)
def test_what_a_program_gets_wrong_is_named(request_, program, finding):
    assert finding in misfits(request_, program)


@pytest.mark.parametrize(
    ("request_", "program"),
    [
        ("How many crates are there? Return only a number.", 'count(find("crate"))'),
        ("Could you please count the whte knives for me?", 'count(find("white knife"))'),
        ("Is anybody not wearing a helmet?", 'exists(lacking(find("person"), "helmet"))'),
        ("Blur the tyres and licence plates", 'blur(find("tire") | find("license plate"))'),
        ("Make the background black and white, but not the cup", 'colorpop(find("cup"))'),
        ("Is the door open or not?", 'matches(find("door"), "open")'),
        ("Is the biggest cube rubber or metal?", 'query("material", largest(find("cube")))'),
        ("Are the two balls the same colour?", 'len(distinct(query("color", x) for x in find("ball"))) == 1'),
        ("How many red things are cubes?", 'count(find("red thing") & find("cube"))'),
        ("How many photos have a dog?", 'exists(find("dog"))'),
    ],
)
def test_a_right_program_passes(request_, program):
    assert misfits(request_, program) == ""


def test_a_finding_goes_back_as_a_repair():
    engine = scripted_engine('count(find("cup"))', 'count(find("red cup"))')
    plan = engine.plan("How many red cups are there?")
    assert (plan.program.source, plan.misfits, plan.confidence) == ('count(find("red cup"))', (), 1)
    assert 'leaves out "red"' in engine.models.loaded["llm"].calls[1].request


def test_a_finding_that_stands_is_said_and_lowers_the_confidence():
    result = scripted_engine('count(find("cup"))').ask("How many red cups are there?", IMAGE)
    assert result.answer == "2" and result.confidence < 0.5
    assert 'leaves out "red"' in " ".join(result.notes)


def test_an_edit_that_leaves_part_undone_gives_no_image():
    result = scripted_engine('blur(find("cup"))').ask("Blur the cups and the spoons", IMAGE)
    assert (result.status, result.image) == ("unsure", None)
    assert "spoons" in result.error


def test_the_planner_s_probability_enters_the_confidence():
    sure, unsure = (
        scripted_engine(Completion('count(find("cup"))', probability=p)).ask("How many cups?", IMAGE)
        for p in (1.0, 0.5)
    )
    assert unsure.confidence == pytest.approx(sure.confidence / 2, abs=1e-3)


def test_those_needs_an_earlier_answer():
    with pytest.raises(InputError, match="earlier answer"):
        scripted_engine('count(filter(those, "red"))').ask("And how many of those are red?", IMAGE)


@pytest.mark.parametrize("asked", ["Is the shelf bare?", "is the  SHELF bare", "Is the shelf bare?!"])
def test_a_taught_request_gets_the_latest_program_as_it_stands(tmp_path, asked):
    blocks = (
        f'Question: Is the shelf bare?\nProgram: not exists(find("{noun}"))\n' for noun in ("tin", "cup")
    )
    (tmp_path / "mine.txt").write_text("".join(blocks))
    engine = scripted_engine(settings={"examples": [tmp_path / "mine.txt"]})
    result = engine.ask(asked, IMAGE)
    assert (result.program, result.answer) == ('not exists(find("cup"))', "no")
    assert result.trace.plan.source == "Is the shelf bare?"
    assert not engine.models.loaded["llm"].calls


def test_a_taught_example_s_wording_may_stand_for_other_words(tmp_path):
    (tmp_path / "mine.txt").write_text('Question: Is the shelf bare?\nProgram: not exists(find("tin"))')
    engine = scripted_engine('not exists(find("tin"))', settings={"examples": [tmp_path / "mine.txt"]})
    assert engine.plan("Is that shelf bare now?").misfits == ()


@pytest.mark.parametrize(("first", "status"), [(0.95, "ok"), (0.6, "unsure")])
def test_a_planner_that_is_sure_overrules_a_word_that_seems_left_out(first, status):
    replies = (Completion('blur(find("cup"))', probability=p) for p in (first, 0.99))
    result = scripted_engine(*replies).ask("Blur the cups and leave the spoons alone", IMAGE)
    assert (result.status, result.image is not None) == (status, status == "ok")
    assert result.trace.plan.confidence < 0.8 and 'leaves out "spoons"' in " ".join(result.notes)


def test_a_repair_that_mends_nothing_does_not_replace_the_program():
    programs = ('blur(find("cup") - leftmost(find("cup")))', 'blur(find("cup"))')
    engine = scripted_engine(*(Completion(program, probability=0.95) for program in programs))
    plan = engine.plan("Blur the cups but the leftmost, and leave the spoons alone")
    assert (plan.program.source, plan.misfits) == (programs[0], ())


def test_no_planner_overrules_a_thing_that_was_never_mentioned():
    result = scripted_engine(Completion('erase(find("spoon"))', probability=1.0)).ask("Erase the cups", IMAGE)
    assert (result.status, result.image) == ("unsure", None)


def test_a_plug_in_that_the_request_names_is_not_passed_over_in_silence():
    @module
    def greenery() -> float:
        """The share of the picture that is plants."""

    engine = scripted_engine('share(find("greenery"))', "greenery()", modules=[greenery])
    assert engine.plan("How much greenery is there?").program.source == "greenery()"
