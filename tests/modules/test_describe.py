import pytest

from scripted import ScriptedVQA, picture, scripted_engine

PARK = [
    ("person", (10, 10, 40, 70)),
    ("person", (120, 10, 150, 70)),
    ("cup", (40, 30, 52, 42)),
    ("cup", (170, 95, 190, 115)),
    ("dog", (60, 85, 100, 115)),
]


def run(program, **backends):
    return scripted_engine(**backends).run(program, picture(PARK))


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('ask(image, "How many cups are there?") + 1', "3"),
        ('ask(find("dog"), "What is this?")', "dog"),
        ('choose(find("dog"), "What color is it?", ["red", "brown", "red"])', "brown"),
        ('query("color", find("dog"))', "brown"),
        ('query("kind", largest(find("cup")))', "cup"),
        ('count(same("color", find("cup") | find("dog"), largest(find("cup"))))', "1"),
        ('count(same("color", find("person") | find("dog"), leftmost(find("person"))))', "1"),
        ('count(filter(find("cup") | find("dog"), "brown"))', "1"),
        ('count(filter(find("cup") | find("dog"), "cups"))', "2"),
        ('count(where(find("person") | find("dog"), "Is this a dog?"))', "1"),
        ('count(find("person") - where(find("person"), "Is there a cup?"))', "1"),
        ('side(related(find("person"), "holding", find("cup")))', "left"),
        ('count(related(find("dog"), "holding", find("cup")))', "0"),
        ('count(where(find("bus"), "Is it yellow?"))', "0"),
    ],
)
def test_modules_reason_about_each_object(program, answer):
    assert run(program).answer == answer


def test_related_asks_only_about_pairs_that_touch_and_records_the_relation():
    vqa = ScriptedVQA()
    result = run('related(find("person"), "holding", find("cup"))', vqa=vqa)
    assert [query.question for query in vqa.calls] == ["Is the person holding a cup?"]
    assert [data["relation"] for *_, data in result.scene_graph.edges(data=True)] == ["holding"]


def test_answers_that_mean_the_same_share_their_probability():
    result = run('ask(image, "Cups?")', vqa=ScriptedVQA({"Cups?": {"3": 0.4, "2": 0.3, "two": 0.25}}))
    assert (result.answer, result.confidence) == ("2", 0.55)


def test_the_is_less_sure_between_two_candidates_and_unsure_with_none():
    assert run('side(find("person"))').confidence < 0.55 < 0.9 < run('side(find("dog"))').confidence
    missing = run('query("color", find("bus"))')
    assert (missing.status, missing.answer, missing.error) == ("unsure", None, "No bus was found.")


def test_choose_keeps_to_its_options_and_needs_some():
    vqa = ScriptedVQA({"How big?": {"3 feet": 0.6, "large": 0.3, "small": 0.1}})
    assert run('choose(image, "How big?", ["small", "large"])', vqa=vqa).answer == "large"
    assert "nothing to choose from" in run('choose(image, "How big?", [])').error


def test_a_declined_question_is_bad_input_with_no_answer():
    result = scripted_engine("decline()").ask("Who are you?", picture(PARK))
    assert (result.status, result.answer, result.failure.exit_code) == ("error", None, 2)
    assert "not a question about the image" in result.error


def test_an_open_question_about_an_absent_subject_says_so():
    vqa = ScriptedVQA({"Is there a cat in the picture?": "no", "Is there a dog in the picture?": "no"})
    assert run('ask(image, "What is the cat doing?")', vqa=vqa).error == "No cat was found."
    assert run('ask(image, "What is the dog doing?")', vqa=vqa).status == "ok"


@pytest.mark.parametrize(
    ("program", "whole"),
    [
        ('query("color", find("dog"))', ["What color is the dog?"]),
        ('query("color", largest(find("cup")))', []),
        ('matches(find("dog"), "brown")', []),
        ('[matches(x, "red") for x in find("cup")]', []),
        ('name(above(find("thing"), find("dog")))', ["What is above the dog?"]),
    ],
)
def test_the_whole_picture_is_asked_too_if_words_can_single_out_the_object(program, whole):
    vqa = ScriptedVQA()
    assert run(program, vqa=vqa).status == "ok"
    assert [query.question for query in vqa.calls if query.image.width == 200] == whole


def test_a_room_is_no_name_for_a_thing_that_the_detectors_know():
    vqa = ScriptedVQA(
        {
            "What is this?": {"kitchen": 0.5, "dog": 0.2},
            "What is below the person?": {"kitchen": 0.4, "dog": 0.3},
        }
    )
    program = 'name(below(find("thing") & find("dog"), leftmost(find("person"))))'
    assert run(program, vqa=vqa).answer == "dog"


def test_a_pair_of_adjectives_is_asked_as_one_question():
    vqa = ScriptedVQA({"Is the dog brown and white?": "yes"})
    assert run('matches(find("dog"), "brown white")', vqa=vqa).answer == "yes"


@pytest.mark.parametrize("program", ['ask(image, "How many?")', 'choose(image, "How many?", ["2", "3"])'])
def test_a_doubtful_answer_is_the_vqa_model_s_own(program):
    vqa, vlm = ScriptedVQA({"How many?": {"2": 0.2, "3": 0.1}}), ScriptedVQA({"How many?": "3"})
    result = scripted_engine(vqa=vqa, vlm=vlm).run(program, picture())
    assert (result.answer, vlm.calls) == ("2", [])


def test_two_spellings_of_one_answer_support_each_other():
    vqa = ScriptedVQA({"How many?": {"2": 0.4, "3": 0.3, "three": 0.2}})
    result = scripted_engine(vqa=vqa).run('ask(image, "How many?")', picture())
    assert (result.answer, result.confidence) == ("3", 0.5)
