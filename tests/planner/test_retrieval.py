import pytest

from scripted import scripted_engine
from visprog.planner import Example
from visprog.planner.retrieval import Index

POOL = [
    Example("Is there a cup on the table?", ""),
    Example("Are there more goats than hens?", ""),
    Example("How many red pens are left of the book?", ""),
    Example("How bright is the photo?", ""),
    Example("How sharp is the photo?", ""),
]


@pytest.mark.parametrize(
    ("question", "position"),
    [
        ("Are there more cups than tables?", 1),
        ("How many cups are left of the big table?", 2),
        ("How sharp is this picture?", 4),
    ],
)
def test_structure_counts_first_and_topic_breaks_ties(question, position):
    assert Index(POOL).ranked(question)[0] is POOL[position]


@pytest.mark.parametrize(
    ("question", "images", "draft"),
    [
        ("Are there more wine glasses than buses?", 1, 'count(find("wine glass")) > count(find("bus"))'),
        ("Who holds the umbrella?", 1, 'ask(image, "Who holds the umbrella?")'),
        (
            "There are exactly 9 mice in total.",
            2,
            'count(find("mouse", left)) + count(find("mouse", right)) == 9',
        ),
    ],
)
def test_the_first_draft_is_the_nearest_program_in_the_question_s_words(question, images, draft):
    assert scripted_engine().planner.prompt(question, images).drafts[0] == draft


def test_the_fixed_part_of_the_prompt_does_not_depend_on_the_question():
    first, second = map(scripted_engine().planner.prompt, ["How many cups?", "Erase the dog."])
    assert (first.instructions, first.core) == (second.instructions, second.core)
    assert first.nearest != second.nearest


def test_a_chain_of_relations_retrieves_one_as_long_whatever_the_relations():
    short = Example("What color is the jar that is behind the lamp?", "")
    long = Example("What shape is the box left of the pen in front of the mug?", "")
    assert (
        Index([short, long]).ranked("What color is the cup that is behind the pot behind the pan?")[0] is long
    )


@pytest.mark.parametrize(
    ("question", "offered"),
    [("Is the cup left of the plate?", True), ("Count the people to the right of the bus.", False)],
)
def test_the_is_offered_only_where_the_nearest_examples_use_it(question, offered):
    assert ('"the("' in scripted_engine().planner.prompt(question).grammar) == offered


@pytest.mark.parametrize(
    ("question", "offered"),
    [("Is there a cup that is not red?", True), ("Is there a cup that is red?", False)],
)
def test_only_a_negated_question_may_subtract_sets(question, offered):
    grammar = scripted_engine().planner.prompt(question).grammar
    assert (
        '" - "' in next(rule for rule in grammar.split("\n") if rule.startswith("objects ::="))
    ) == offered


@pytest.mark.parametrize(
    ("question", "offered", "barred"),
    [
        ("Is the cup in front of the jar?", "in_front_of", "left_of"),
        ("Is there a cup next to the jar?", "near", "above"),
    ],
)
def test_a_question_about_one_relation_is_not_offered_another(question, offered, barred):
    grammar = scripted_engine().planner.prompt(question).grammar
    assert f'"{offered}("' in grammar and f'"{barred}("' not in grammar


@pytest.mark.parametrize(
    ("question", "offered"),
    [
        ("what's the weather like lol", False),
        ("Who made this car?", False),
        ("Who is here?", False),
        ("Who are you?", True),
    ],
)
def test_a_question_that_is_plainly_about_the_picture_cannot_be_declined(question, offered):
    assert ('"decline("' in scripted_engine().planner.prompt(question).grammar) == offered
