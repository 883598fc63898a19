import pytest

from scripted import ScriptedOpenDetector, ScriptedVQA, blobs, picture, scripted_engine

# The first person has a lantern on the head, the second one at the feet, and the third a cup.
CREW = [
    ("person", (10, 10, 40, 110)),
    ("lantern", (18, 12, 32, 24)),
    ("person", (42, 10, 72, 110)),
    ("lantern", (50, 95, 64, 107)),
    ("person", (120, 10, 150, 110)),
    ("cup", (135, 50, 148, 65)),
]


class SeesHats(ScriptedOpenDetector):
    """Takes a lantern for a hat, and a spoon for a bare head."""

    def embed_phrases(self, phrases):
        return super().embed_phrases(
            [{"hat": "lantern", "head": "spoon"}.get(each, each) for each in phrases]
        )


def lefts(program):
    result = scripted_engine(open_detector=SeesHats()).run(program, picture(CREW))
    return sorted(item.box.x0 for item in result.value)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ('having(find("person"), "lantern")', [10, 42]),
        ('having(find("person"), "cups")', [120]),
        ('having(find("person"), "blue cup")', []),
        ('lacking(find("person"), "cup")', [10, 42]),
        ('lacking(find("dog"), "cup")', []),
    ],
)
def test_a_thing_goes_to_its_owner(program, expected):
    assert lefts(program) == expected


def test_a_hat_is_sought_on_the_head():
    assert lefts('having(find("person"), "hat")') == [10]


HAT, BARE, HEADLESS = (
    [("person", (x, 10, x + 30, 110)), *[(kind, (x + 8, 12, x + 22, 24))] * bool(kind)]
    for x, kind in ((10, "lantern"), (70, "spoon"), (130, None))
)


@pytest.mark.parametrize(
    ("crew", "status", "answer"),
    [
        (HAT, "ok", "no"),
        (HAT + BARE, "ok", "yes"),
        (HAT + HEADLESS, "unsure", "no"),
        (HAT + BARE[1:], "unsure", "no"),
        (BARE[1:], "unsure", "no"),
        (HAT + BARE + HEADLESS, "ok", "yes"),
    ],
)
def test_someone_who_cannot_be_judged_makes_the_answer_unsure_if_it_hangs_on_them(crew, status, answer):
    engine = scripted_engine(open_detector=SeesHats())
    result = engine.run('exists(lacking(find("person"), "hat"))', picture(crew))
    assert (result.status, result.answer) == (status, answer)
    assert len(engine.run('having(find("person"), "hat")', picture(crew)).value) == (HAT[1] in crew)


def test_one_hat_is_not_worn_by_two():
    huddle = [("person", (10, 10, 40, 110)), ("person", (42, 10, 72, 110)), ("lantern", (39, 11, 43, 21))]
    engine = scripted_engine(open_detector=SeesHats())
    assert len(engine.run('having(find("person"), "hat")', picture(huddle)).value) == 1
    assert engine.run('exists(lacking(find("person"), "hat"))', picture(huddle)).status == "unsure"


def test_an_owner_of_a_few_pixels_is_not_judged():
    result = scripted_engine().run('count(lacking(find("dog"), "spoon"))', picture([("dog", (5, 5, 20, 20))]))
    assert (result.status, result.error) == (
        "unsure",
        "A dog is too small or hidden to be checked for the spoon.",
    )


def test_a_neighbour_is_greyed_out():
    vqa = ScriptedVQA()
    things = [("person", (10, 10, 60, 110)), ("dog", (60, 10, 110, 110))]
    scripted_engine(vqa=vqa).run('where(find("person") | find("dog"), "Is it asleep?")', picture(things))
    assert [len(blobs(query.image)) for query in vqa.calls] == [1, 1]


@pytest.mark.parametrize(
    "program",
    [
        'exists(lacking(find("person"), "lantern"))',
        'count(lacking(find("person"), "lantern")) > 0',
        'exists(find("person") - having(find("person"), "lantern"))',
    ],
)
def test_small_doubts_about_many_accuse_nobody(program):
    crowd = [("person", (x, 10, x + 12, 110)) for x in range(4, 190, 16)]
    vqa = ScriptedVQA({"Does the person have a lantern?": {"yes": 0.9, "no": 0.1}})
    result = scripted_engine(vqa=vqa).run(program, picture(crowd))
    assert result.answer == "no"
    assert 0.6 < result.confidence < 0.8


def test_a_check_of_nobody_says_so():
    result = scripted_engine().run('exists(lacking(find("dog"), "collar"))', picture(CREW))
    assert "No dog was found, so none was checked for the collar." in result.notes


@pytest.mark.parametrize(("colour", "wearers"), [("black", 3), ("red", 0), ("dark blue", 0)])
def test_a_worn_colour_is_chosen_among_its_rivals_though_the_model_says_yes_to_any(colour, wearers):
    answers = {"What color is the person wearing?": "black", f"Is the person wearing {colour}?": "yes"}
    engine = scripted_engine(vqa=ScriptedVQA(answers))
    assert engine.run(f'count(having(find("person"), "{colour}"))', picture(CREW)).value == wearers
