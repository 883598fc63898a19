import pytest

from scripted import scripted_engine
from visprog.planner import Example
from visprog.planner.retrieval import StructureIndex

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
    assert StructureIndex(POOL).nearest(question, 1)[0] is POOL[position]


@pytest.mark.parametrize(
    ("question", "images", "draft"),
    [
        ("Are there more wine glasses than buses?", 1, 'count(find("wine glass")) > count(find("bus"))'),
        ("Who holds the umbrella?", 1, 'ask(image, "Who holds the umbrella?")'),
        (
            "There are exactly 9 mice in total.",
            2,
            'sum(count(find("mouse", i)) for i in images) == 9',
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
    question = "What color is the cup that is behind the pot behind the pan?"
    assert StructureIndex([short, long]).nearest(question, 1) == [long]
