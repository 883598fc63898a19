import pytest

from scripted import TABLE, ScriptedVQA, picture, scripted_engine
from visprog import Correction, Image, Objects, module
from visprog.explanations import explain

ROOM = [*TABLE, ("person", (10, 70, 40, 110)), ("person", (50, 70, 80, 110))]
CUPS = 'find("cup")'
HATS = 'where(find("person"), "Is the person wearing a hat?")'


@module
def brightness(image: Image) -> float:
    """Mean brightness, from 0 to 1."""
    return 0.5


@module
def best(objects: Objects) -> Objects:
    """The best one."""
    return objects.top(1, by=objects.area)


def run(program, images=1, settings=None):
    vqa = ScriptedVQA({"Is the person wearing a hat?": {"yes": 0.99, "no": 0.01}})
    engine = scripted_engine(modules=[brightness, best], settings=settings, vqa=vqa)
    return engine.run(program, *[picture(ROOM), picture(ROOM[:1])][:images])


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (f'count({CUPS}) > count(find("spoon"))', "There are two cups and one spoon."),
        ('exists(find("spoon"))', "There is a spoon."),
        ('exists(find("dog"))', "There are no dogs."),
        (f'count({CUPS}) + count(find("person"))', "There are two cups and two people: four in all."),
        (f'count({CUPS}) - count(find("spoon"))', "There are two cups and one spoon: a difference of one."),
        (f"count({CUPS}) * 3", "There are two cups, and the calculation gives six."),
        (f'count(left_of({CUPS}, find("spoon")))', "There are two cups to the left of the spoon."),
        (
            f'exists(right_of({CUPS}, find("spoon")))',
            "There are two cups, but neither is to the right of the spoon.",
        ),
        (f'exists(above(find("spoon"), largest({CUPS})))', "The only spoon is not above the largest cup."),
        ('exists(left_of(find("dog"), find("spoon")))', "There are no dogs."),
        (f'exists(below(the(find("spoon")), largest({CUPS})))', "The spoon is below the largest cup."),
        (f'exists(above(the(find("spoon")), largest({CUPS})))', "The spoon is not above the largest cup."),
        (f'not exists(find("person") - {HATS})', "Both people are wearing a hat."),
        (f"count({HATS})", "There are two people wearing a hat."),
        (f'count({CUPS} - filter({CUPS}, "blue"))', "There are two cups that are not blue."),
        (f'count(filter({CUPS}, "red"))', "There are two red cups."),
        (f'count({CUPS} | find("spoon"))', "There are two cups and one spoon: three in all."),
        (f'count(on_side({CUPS}, "top"))', "There are two cups in the top half."),
        ('side(find("spoon"))', "The spoon is in the right half of the picture."),
        ('query("color", find("spoon"))', "The spoon is blue."),
        (
            f'query("color", leftmost({CUPS})) == query("color", rightmost({CUPS}))',
            "The leftmost cup and the rightmost cup are both red.",
        ),
        (
            f'count(same("color", {CUPS}, largest({CUPS})))',
            "The largest cup is red, and there is one other cup of the same color.",
        ),
        ('ask(find("spoon"), "Is it blue?")', "The spoon is blue."),
        (
            'ask(image, "What is the person holding?")',
            "Judging by the whole picture, the person is holding a cup.",
        ),
        ('ask(crop(find("spoon")), "Why?")', "Asked “Why?”, the model says “no” about the spoon."),
        (f'exists({CUPS}) or exists(find("dog"))', "There are two cups."),
        (
            f'count({CUPS}) if exists(find("dog")) else count(find("spoon"))',
            "There is one spoon but no dogs.",
        ),
        (CUPS, "There are two cups."),
        (f"count({CUPS} - largest({CUPS}))", "There is one cup other than the largest."),
        (
            'ask(image, "How many cups are in the image?") > 1 and ask(image, "Is there a dog?")',
            "Judging by the whole picture, there are two cups, and there is no dog.",
        ),
        (f'label({CUPS} | find("spoon"), ["cup", "spoon"])', "There are two cups and a spoon."),
        (
            f'blur({CUPS}, colorpop(find("spoon")))',
            "Everything but the spoon is turned grey, and the two cups are blurred.",
        ),
        ('erase(find("dog"))', "There are no dogs."),
        ("brightness(image)", "For the picture, “brightness” (mean brightness, from 0 to 1) gives 0.5."),
        (f"count(best({CUPS}))", "There is one cup picked by “best”."),
        ('side(find("dog"))', "No dogs were found, so the question cannot be answered."),
        (f"count({CUPS}) / 0", "Step 3 failed: cannot divide by zero."),
        (
            "BOX0=LOC(image=IMAGE,object='spoon')\nIMAGE0=CROP_LEFTOF(image=IMAGE,box=BOX0)\n"
            "BOX1=LOC(image=IMAGE0,object='cup')\nANSWER0=COUNT(box=BOX1)\n"
            "ANSWER1=EVAL(expr=\"'yes' if {ANSWER0} > 0 else 'no'\")\nFINAL_RESULT=RESULT(var=ANSWER1)",
            "There are two cups to the left of the spoon.",
        ),
        (
            "BOX0=LOC(image=IMAGE,object='TOP')\nIMAGE0=CROP(image=IMAGE,box=BOX0)\n"
            "BOX1=LOC(image=IMAGE0,object='cup')\nANSWER0=COUNT(box=BOX1)",
            "There are two cups in the top half.",
        ),
    ],
)
def test_the_sentence_names_objects_and_not_steps(program, text):
    assert run(program).explanation == text


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (
            'count(find("cup", left)) + count(find("cup", right)) == 3',
            "There are two cups in the left image and one in the right image: three in all.",
        ),
        ('ask(right, "Is there a dog?")', "Judging by the right image, there is no dog."),
        ('query("color", find("cup", right))', "The cup in the right image is red."),
    ],
)
def test_with_two_images_the_sentence_says_which(program, text):
    assert run(program, images=2).explanation == text


def test_each_noun_phrase_points_at_its_own_objects():
    explanation = explain(run(f'count(left_of({CUPS}, find("spoon")))').trace)
    labels = {item.id: item.label for item in explanation.cited}
    pointed = {span.text: [labels[i] for i in span.objects] for span in explanation.spans if span.objects}
    assert pointed == {"two cups": ["cup", "cup"], "the spoon": ["spoon"]}


def test_a_guessed_object_is_called_a_guess():
    text = run('side(where(find("spoon"), "Is the spoon red?"))').explanation
    assert text.endswith("Nothing was clearly a spoon that is red, so the likeliest candidate was used.")


def test_a_choice_among_equals_is_mentioned():
    assert "Two cups could be meant, and the likeliest was used" in run(f"side({CUPS})").explanation


def test_an_answer_below_the_minimum_confidence_is_called_unsure():
    result = run('ask(image, "What is it?")', settings={"min_confidence": 0.95})
    assert result.explanation.endswith("At 90% confidence, the answer is unsure.")


def test_a_fallback_is_mentioned():
    assert "went directly to the model" in scripted_engine("?").ask("Is there a cup?", picture()).explanation


def test_corrections_are_mentioned():
    result = run(f"count({CUPS})")
    found, counted = result.trace.steps
    fewer = result.rerun({found.name: Correction(remove=[found.output.items[0].id])})
    assert fewer.explanation == "There is one cup. A person removed one box."
    overridden = explain(result.rerun({counted.name: 5}).trace)
    assert overridden.text == "A person set the count to 5."


def test_a_long_chain_of_steps_gives_a_short_sentence():
    lines = [
        'S0 = find("cup")',
        *(f"S{n + 1} = S{n} | on_side(S{n}, 'top')" for n in range(60)),
        "count(S60)",
    ]
    assert len(run("\n".join(lines)).explanation) < 600


def test_an_answer_from_clues_gives_the_clues():
    class Doubting:
        def entail(self, pairs):
            return [0.9 if "not true" in statement else 0.1 for _, statement in pairs]

    engine = scripted_engine("It is cold.", entailment=Doubting())
    result = engine.run('judge("Is it cold?", ["yes", "no"], clues(image, "Is it cold?"))', picture())
    assert result.explanation.startswith("These clues best support the answer “no”: ")
    clues = next(step.output.value for step in result.trace.steps if step.module == "clues")
    assert clues and all(clue.lower().rstrip(".") in result.explanation.lower() for clue in clues)


CROWD = [("person", (5, 5, 30, 60)), ("person", (40, 5, 60, 50)), ("spoon", (130, 70, 180, 90))]


@pytest.mark.parametrize(
    ("program", "sentence"),
    [
        ('count(having(find("person"), "green"))', "There are two people wearing green."),
        ('count(lacking(find("person"), "green"))', "Both people are wearing green."),
        ('all(matches(x, "blue") for x in find("person"))', "Neither person is blue."),
        (
            '{"a": locate(find("spoon")), "b": query("color", find("spoon"))}',
            "The spoon is on the right and is blue.",
        ),
        ('matches(find("spoon"), "long red")', "The spoon is not long and red."),
        ('exists(find("bread"))', "There is no bread."),
        ('count(find("tv"))', "There are no TVs."),
        ('count(find("dog", crop(find("spoon"))))', "There are no dogs around the spoon."),
        ('ask(image, "Caption?")', "Asked “Caption?”, the model says “A cup of coffee”."),
        ('ask(find("spoon"), "What is on the spoon?")', "There is soup on the spoon."),
    ],
)
def test_sentences_are_ones_that_a_person_would_write(program, sentence):
    vqa = ScriptedVQA({"Caption?": "A cup of coffee.", "What is on the spoon?": "soup"})
    assert scripted_engine(vqa=vqa).run(program, picture(CROWD)).explanation == sentence


def test_the_photo_with_the_most_is_told_with_every_photos_count():
    photos = [Image(picture(CROWD[:n]), f"{n}.jpg") for n in (1, 2, 0)]
    result = scripted_engine().run('name(max(images, key=lambda i: count(find("person", i))))', *photos)
    assert (
        result.explanation == "The photo 2.jpg has the most people (two); 1.jpg has one and 0.jpg has none."
    )


def test_a_value_that_was_set_in_a_loop_is_told_by_its_object():
    result = scripted_engine().run('[query("color", x) for x in find("person")]', picture(CROWD))
    result = result.rerun({result.trace.steps[-1].rounds[1].value.ref: "red"})
    assert result.explanation.endswith("a person set the color of the second person to “red”.")


@pytest.mark.parametrize(
    ("sizes", "words"), [((1, 1, 0), "ties for the most"), ((0, 0, 0), "None of the photos")]
)
def test_a_tie_between_photos_is_said(sizes, words):
    program = 'name(max(images, key=lambda i: count(find("person", i))))'
    assert words in scripted_engine().run(program, *(picture(CROWD[:n]) for n in sizes)).explanation
